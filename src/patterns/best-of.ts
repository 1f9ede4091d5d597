import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { sampleConfig } from "../config/sampling.js";
import type { LlmOptions } from "../config/schema.js";
import { check, checkOptions, functionOf } from "../util/validate.js";

/** From 0 to 1, alone or with whatever else the scoring found. */
export type Score = number | { readonly score: number };

export interface Attempt<Candidate, Result extends Score = Score> {
  /** Counts from 0. */
  readonly index: number;
  /** For `ctx.ask`. Undefined for the first draft, and later a config that gives a fresh sample. */
  readonly config: { readonly llm: LlmOptions } | undefined;
  /** The best candidate so far. */
  readonly best: Candidate | undefined;
  /** What `score` gave for `best`. */
  readonly result: Result | undefined;
}

export interface BestOfOptions<Candidate, Result extends Score = Score> {
  /** The most candidates to generate, the first draft included. By default 5. */
  readonly samples?: number;
  /** Gives undefined if the attempt led to nothing usable. */
  generate(attempt: Attempt<Candidate, Result>): Candidate | undefined | Promise<Candidate | undefined>;
  /** A score of 1 ends the search. */
  score(candidate: Candidate): Result | Promise<Result>;
}

/** `result` is what `score` gave for `best`, and `attempts` how often `generate` was called. */
export type BestOfResult<Candidate, Result extends Score = Score> = { readonly attempts: number } & (
  | { readonly best: Candidate; readonly result: Result }
  | { readonly best: undefined; readonly result: undefined }
);

const optionsSchema = z.object({
  samples: z.int().positive().default(5),
  generate: functionOf(),
  score: functionOf(),
});
const scoreSchema = z.number("expected a number from 0 to 1, or an object with such a score").min(0).max(1);

/** Drafts once, then takes fresh samples until one scores 1 or `samples` is reached. Of equal scores the earliest wins. */
export async function bestOf<Candidate, Result extends Score>(
  options: BestOfOptions<Candidate, Result>,
): Promise<BestOfResult<Candidate, Result>> {
  const { samples } = checkOptions(optionsSchema, options, "bestOf()");
  const seen: Candidate[] = [];
  let leader: { best: Candidate; result: Result } | { best: undefined; result: undefined } = {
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
      ...leader,
    });
    if (candidate === undefined || seen.some((other) => isDeepStrictEqual(other, candidate))) continue;
    seen.push(candidate);
    const result = await options.score(candidate);
    const score = check(scoreSchema, typeof result === "object" ? result?.score : result, "The score in bestOf()");
    if (score > highest) [highest, leader] = [score, { best: candidate, result }];
  }
  return { ...leader, attempts };
}
