// A role with a tool of your own.
//   npx troupe run examples/custom-tool.ts "Where is order 1042?"
import { Action, Role, Team, tool } from "troupe";
import { z } from "zod";

const orders = new Map([
  [1041, "delivered on Monday"],
  [1042, "at the depot in Leeds, and due on Friday"],
]);

const findOrder = tool({
  name: "find_order",
  description: "Says where an order is, given its number.",
  input: z.object({ number: z.int() }),
  run: ({ number }) => `Order ${number} is ${orders.get(number) ?? "unknown"}.`,
});

const help = new Action({ name: "Help", instruction: "Help this customer.", tools: [findOrder] });

export const idea = "Where is order 1042?";
export default new Team().hire(new Role({ name: "Sam", profile: "Support agent", actions: [help] }));
