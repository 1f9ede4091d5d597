// A support desk: triage, two specialists, a refund that needs approval, and a guard. chat.ts talks to it.
import { Action, guard, Role, Team, tool } from "troupe";
import { z } from "zod";
import type { Shop } from "./shop.js";

declare module "troupe" {
  interface RunContext {
    userId: string;
  }
  interface RunServices {
    shop: Shop;
  }
}

// The user's id comes from the program, so the model cannot ask about another customer.
const listOrders = tool({
  name: "list_orders",
  description: "Lists the customer's orders, with their numbers and where they are.",
  run: (_, { context, services }) => services.shop.ordersOf(context.userId).map(({ customer, ...order }) => order),
});

const refund = tool({
  name: "refund",
  description: "Pays the customer back for one order.",
  input: z.object({ order: z.int().describe("the order's number") }),
  approval: true,
  run: ({ order }, { context, services }) =>
    services.shop.refund(context.userId, order) ? `Order ${order} is refunded.` : `The customer has no order ${order}.`,
});

// An instruction follows every message, so it must also suit one that only says thanks.
const answer = "Answer the customer's last message in one or two sentences.";
const track = `${answer} Use your tools, and invent nothing.`;
const pay = `${answer} If it asks for a refund, first find the order's number with list_orders, and then call refund.`;
const cardNumber = /\b(?:\d[ -]?){15,16}\b/;

export const idea = "Where is my kettle?";

export default function supportTeam(): Team {
  return new Team({ use: [guard({ input: (text) => !cardNumber.test(text) })] }).hire([
    new Role({
      name: "Triage",
      goal: "Pass each request to the right colleague",
      actions: [new Action({ name: "Route", instruction: "Pass the customer to the right colleague." })],
      handoffs: ["Orders", "Billing"],
    }),
    new Role({
      name: "Orders",
      goal: "Say where an order is, and when it comes",
      actions: [new Action({ name: "Track", instruction: track, tools: [listOrders] })],
      handoffs: ["Billing"],
    }),
    new Role({
      name: "Billing",
      goal: "Refund orders",
      actions: [new Action({ name: "Refund", instruction: pay, tools: [listOrders, refund] })],
      handoffs: ["Orders"],
    }),
  ]);
}
