import { z } from "zod";

/** Each run has this many turns, and each turn is two steps: an action and its model call. */
export const turns = 6;
export const stepsInRun = turns * 2;
export const replyBytes = 1024;

/** What a worker tells the benchmark. */
export const noteSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("runStart"), run: z.string(), time: z.number() }),
  z.object({ type: z.literal("cpu"), milliseconds: z.number() }),
]);
export type Note = z.infer<typeof noteSchema>;

export const turnLabel = (run: string, turn: number): string => `${run} turn ${turn}`;
