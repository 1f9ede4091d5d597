// The shop's database. Yours would be a SQL client.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { z } from "zod";

const orderSchema = z.object({ number: z.int(), customer: z.string(), item: z.string(), status: z.string() });
type Order = z.infer<typeof orderSchema>;

const samples: Order[] = [
  { number: 1042, customer: "customer-1", item: "kettle", status: "shipped, and due on Friday" },
  { number: 1057, customer: "customer-1", item: "teapot", status: "delivered" },
  { number: 1063, customer: "customer-2", item: "toaster", status: "delivered" },
];

export class Shop {
  constructor(readonly file: string) {}

  ordersOf(customer: string): Order[] {
    return this.#read().filter((order) => order.customer === customer);
  }

  /** False if the customer has no such order. */
  refund(customer: string, number: number): boolean {
    const orders = this.#read();
    const order = orders.find((each) => each.customer === customer && each.number === number);
    if (!order) return false;
    order.status = "refunded";
    writeFileSync(this.file, JSON.stringify(orders));
    return true;
  }

  #read(): Order[] {
    return orderSchema.array().parse(existsSync(this.file) ? JSON.parse(readFileSync(this.file, "utf8")) : samples);
  }
}
