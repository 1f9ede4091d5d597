import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { sampleConfig } from "../config/sampling.js";
import type { LlmOptions } from "../config/schema.js";
import { check, checkOptions, functionOf } from "../util/validate.js";

/** A number from 0 to 1, or an object that has one as `score`. */
export type Score = number | { readonly score: number };

/** What `generate` is told about the current attempt of `bestOf`. */
export interface Attempt<Candidate, Result extends Score = Score> {
  /** The number of this attempt, from 0. */
  readonly index: number;
  /** The config to pass to `ctx.ask`, so that it samples a new answer. Undefined for the first draft. */
  readonly config: { readonly llm: LlmOptions } | undefined;
  /** The best candidate so far. */
  readonly best: Candidate | undefined;
  /** What `score` returned for `best`. */
  readonly result: Result | undefined;
}

/** The options of `bestOf`. */
export interface BestOfOptions<Candidate, Result extends Score = Score> {
  /** The maximum number of candidates, including the first draft. By default 5. */
  readonly samples?: number;
  /** Returns undefined if the attempt produced nothing usable. */
  generate(attempt: Attempt<Candidate, Result>): Candidate | undefined | Promise<Candidate | undefined>;
  /** A score of 1 ends the search. */
  score(candidate: Candidate): Result | Promise<Result>;
}

/** `result` is what `score` returned for `best`. `attempts` is the number of calls to `generate`. */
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

/** Generates candidates until one scores 1 or `samples` is reached. The earliest wins a tie. */
export async function bestOf<Candidate, Result extends Score>(
  options: BestOfOptions<Candidate, Result>,
): Promise<BestOfResult<Candidate, Result>> {
  const { samples } = checkOptions(optionsSchema, options, "bestOf()");
  const seen: Candidate[] = [];
  let current: { best: Candidate; result: Result } | { best: undefined; result: undefined } = {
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
