import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { sampleConfig } from "../config/sampling.js";
import type { LlmOptions } from "../config/schema.js";
import { check, checkOptions, functionOf } from "../util/validate.js";

/** From 0 to 1, alone or with whatever else the scoring found. */
export type Score = number | { readonly score: number };

export interface Attempt<Candidate, SubtaskResult extends Score = Score> {
  /** Counts from 0. */
  readonly index: number;
  /** For `ctx.ask`. Undefined for the first draft, and later a config that gives a fresh sample. */
  readonly config: { readonly llm: LlmOptions } | undefined;
  /** The best candidate so far. */
  readonly best: Candidate | undefined;
  /** What `score` gave for `best`. */
  readonly result: SubtaskResult | undefined;
}

export interface BestOfOptions<Candidate, SubtaskResult extends Score = Score> {
  /** The most candidates to generate, the first draft included. By default 5. */
  readonly samples?: number;
  /** Gives undefined if the attempt led to nothing usable. */
  generate(attempt: Attempt<Candidate, SubtaskResult>): Candidate | undefined | Promise<Candidate | undefined>;
  /** A score of 1 ends the search. */
  score(candidate: Candidate): SubtaskResult | Promise<SubtaskResult>;
}

/** `result` is what `score` gave for `best`, and `attempts` how often `generate` was called. */
export type BestOfResult<Candidate, SubtaskResult extends Score = Score> = { readonly attempts: number } & (
  | { readonly best: Candidate; readonly result: SubtaskResult }
  | { readonly best: undefined; readonly result: undefined }
);

const optionsSchema = z.object({
  samples: z.int().positive().default(5),
  generate: functionOf(),
  score: functionOf(),
});
const scoreSchema = z.number("expected a number from 0 to 1, or an object with such a score").min(0).max(1);

/** Drafts once, then takes fresh samples until one scores 1 or `samples` is reached. Of equal scores the earliest wins. */
export async function bestOf<Candidate, SubtaskResult extends Score>(
  options: BestOfOptions<Candidate, SubtaskResult>,
): Promise<BestOfResult<Candidate, SubtaskResult>> {
  const { samples } = checkOptions(optionsSchema, options, "bestOf()");
  const seen: Candidate[] = [];
  let current: { best: Candidate; result: SubtaskResult } | { best: undefined; result: undefined } = {
    best: undefined,
    result: undefined,
  };
  let highest = -1;
  let attempts = 0;
  while (attempts < samples && highest < 1) {
    const index = attempts++;
    const candidate = await options.generate({
      index,
      config: index === 0 ? undefined : sampleConfig(index),
      ...current,
    });
    if (candidate === undefined || seen.some((other) => isDeepStrictEqual(other, candidate))) continue;
    seen.push(candidate);
    const result = await options.score(candidate);
    const score = check(scoreSchema, typeof result === "object" ? result?.score : result, "The score in bestOf()");
    if (score > highest) [highest, current] = [score, { best: candidate, result }];
  }
  return { ...current, attempts };
}
