import { z } from "zod";
import { summarySchema } from "../../run/context/summaries.js";

/** In the `start` entry of a thread's exchange: what it has from its thread, besides what the snapshot tells of its roles. */
export const exchangeStartSchema = z.object({
  /** Absent if there is no limit. */
  maxHistory: z.int().optional(),
  handedTo: z.string().optional(),
  summaries: z.array(summarySchema).optional(),
  /** Set if a model refused the exchange before it. */
  followsRefusal: z.boolean().optional(),
});
export type ExchangeStart = z.infer<typeof exchangeStartSchema>;
