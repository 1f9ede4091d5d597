import { z } from "zod";
import { lenient, lenientNumber } from "./events.js";

/** The fields of `usage` in which gateways say what a request cost. */
export const costSchema = z.object({
  cost: lenient(z.union([z.number(), z.object({ total_cost: z.number() }).transform((cost) => cost.total_cost)])),
  cost_details: lenient(z.object({ upstream_inference_cost: lenientNumber })),
  is_byok: lenient(z.boolean()),
  cost_in_usd_ticks: lenientNumber,
});

/** xAI's unit. */
const ticksPerDollar = 1e10;

/** In US dollars. Undefined unless the server says. */
export function billedCost(usage: z.infer<typeof costSchema>): number | undefined {
  const { cost, cost_details, is_byok, cost_in_usd_ticks } = usage;
  if (cost_in_usd_ticks) return cost_in_usd_ticks / ticksPerDollar;
  if (!is_byok) return cost ?? undefined;
  // With the user's own key for the vendor, OpenRouter's `cost` is only its fee.
  const upstream = cost_details?.upstream_inference_cost;
  return upstream ? (cost ?? 0) + upstream : undefined;
}
