import { statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { type RunSetup, runSetupSchema, signalSchema } from "../agent/run-options.js";
import type { Budget } from "../run/budget/ledger.js";
import type { RunEvent } from "../run/reporting/events.js";
import { realPath } from "../store/workspace-folders.js";
import { TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { checkOptions, didYouMean, functionOf, listOf } from "../util/validate.js";
import type { CheckedCase, EvalCase } from "./cases/case.js";
import { readCases } from "./cases/read.js";
import { rowsName } from "./report/read.js";
import type { EvalRow, SavedEvalReport } from "./report/schema.js";
import { needsExpected, type Scorer } from "./scorer.js";

/** How far an eval has come. */
export interface EvalProgress extends Pick<SavedEvalReport, "counts" | "usage"> {
  /** How many rows have ended. */
  readonly ended: number;
  /** How many rows the eval has: one for each repetition of each case. */
  readonly total: number;
}

/** The options of `evaluate`. Those that it shares with `run` are given to every run. */
export interface EvalOptions<Output = unknown, Input = unknown, Expected = unknown, Name extends string = string>
  extends Omit<RunSetup, "budget" | "workspace"> {
  /** A list, or a .jsonl, .json, .yaml, .csv or .tsv file. */
  readonly cases: string | readonly EvalCase<Input, Expected>[];
  /** The functions that score each output, by name. Without any, the cases only run, as a batch. */
  readonly scorers?: { readonly [Key in Name]: Scorer<NoInfer<Output>, NoInfer<Input>, NoInfer<Expected>> };
  /** The eval's folder. An unfinished eval in it is resumed. By default a new one in `storage/evals`. */
  readonly storage?: string;
  /** The folder of an earlier eval, to compare with and to reuse calls from. It is not changed. */
  readonly baseline?: string;
  /** The budget of all cases and scorers together, over all resumes. By default $3. */
  readonly budget?: Budget;
  /** How often each case is run. By default once. */
  readonly repeat?: number;
  /** How many cases run at a time. By default 4. */
  readonly concurrency?: number;
  /** For a team or a workflow: the maximum number of rounds of each case. */
  readonly n_round?: number;
  /** The lowest mean of each score with which the eval passes. */
  readonly thresholds?: { readonly [Key in NoInfer<Name>]?: number };
  /** Set to fail if a score is worse than in the baseline by more than noise. */
  readonly failIfWorse?: boolean;
  /** Whether a failed run is scored too, for example by its files. By default it gets 0 from each scorer. */
  readonly scoreFailed?: boolean;
  /** A .csv or .jsonl file to write the rows to. */
  readonly output?: string;
  /** Fills a new, empty workspace before a case runs. */
  setup?(each: CheckedCase<NoInfer<Input>, NoInfer<Expected>> & { readonly workspace: string }): unknown;
  /** Cancels the eval. It can be resumed from its folder. */
  readonly signal?: AbortSignal;
  /** Called once the eval has started, and then as each row ends. */
  onProgress?(progress: EvalProgress): void;
  /** Called with each row as it ends. It is awaited, and an error in it stops the eval. */
  onRow?(row: EvalRow): unknown;
  /** Given the events of every run. */
  onEvent?(event: RunEvent): void;
}

export const defaultDollars = 3;
const maxRows = 1_000_000;
const path = z.string().min(1);
const scorerName = z
  .string()
  .refine((name) => name.trim() !== "" && !(name in Object.prototype), "choose another name");

/** A new folder. The random part keeps evals apart that start together. */
export function defaultStorage(): string {
  return `storage/evals/${new Date().toISOString().slice(0, 19).replaceAll(":", "-")}-${newId().slice(0, 6)}`;
}

const optionsSchema = runSetupSchema.omit({ workspace: true }).extend({
  cases: z.union([path, z.array(z.unknown())], "expected a list of cases, or the path of a file"),
  scorers: z.record(scorerName, functionOf<Scorer>(), "expected an object of named functions").default({}),
  storage: path.default(defaultStorage),
  baseline: path.optional(),
  repeat: z.int().positive().default(1),
  concurrency: z.int().positive().max(1000).default(4),
  n_round: z.int().positive().optional(),
  thresholds: z.record(z.string(), z.number().nonnegative()).default({}),
  failIfWorse: z.boolean().default(false),
  scoreFailed: z.boolean().default(false),
  output: path.regex(/\.(csv|jsonl)$/i, "expected a file that ends in .csv or .jsonl").optional(),
  setup: functionOf<NonNullable<EvalOptions["setup"]>>().optional(),
  signal: signalSchema,
  onProgress: functionOf<(progress: EvalProgress) => void>().optional(),
  onRow: functionOf<NonNullable<EvalOptions["onRow"]>>().optional(),
  onEvent: functionOf<(event: RunEvent) => void>().optional(),
});

export type CheckedOptions = Omit<z.output<typeof optionsSchema>, "cases"> & { readonly cases: readonly CheckedCase[] };

/** Reads the cases, and raises every mistake in the options. */
export function checkEvalOptions(given: unknown): CheckedOptions {
  const options = checkOptions(optionsSchema, given, "evaluate()");
  const { scorers, thresholds, storage, baseline, output, repeat } = options;
  const refuse = (message: string): never => {
    throw new TroupeError("INVALID_ARGUMENT", message);
  };
  const names = Object.keys(scorers);
  for (const name of Object.keys(thresholds).filter((each) => !names.includes(each)))
    refuse(
      `There is a threshold for "${name}", and no such scorer.${didYouMean(name, names)} The scorers are: ${listOf(names)}.`,
    );
  if (options.failIfWorse && (baseline === undefined || names.length === 0))
    refuse("To fail if it is worse, an eval needs a baseline and a scorer.");
  if (baseline !== undefined && isSamePath(baseline, storage))
    refuse(
      `${storage} is both the storage and the baseline, which would be overwritten. Give the new eval its own folder.`,
    );
  if (output !== undefined) {
    const inputs = [options.cases, ...[storage, baseline].map((folder) => folder && resolve(folder, rowsName))];
    if (inputs.some((file) => typeof file === "string" && isSamePath(file, output)))
      refuse(`The output would overwrite ${output}, which the eval needs. Give it another name.`);
    if (statSync(output, { throwIfNoEntry: false })?.isDirectory()) refuse(`The output ${output} is a folder.`);
  }

  const cases = readCases(options.cases);
  if (cases.length * repeat > maxRows) refuse(`That is ${cases.length * repeat} runs, and the limit is ${maxRows}.`);
  const needing = names.find((name) => needsExpected in Object(scorers[name]));
  const lacking = needing === undefined ? [] : cases.filter(({ expected }) => expected === undefined);
  if (lacking[0]) {
    const others = Object.keys(lacking[0].metadata);
    const hint =
      others.length > 0 ? `Fill it in, or rename one of the other fields: ${listOf(others)}.` : "Fill it in.";
    const ids = lacking.map(({ id }) => id);
    refuse(`The scorer ${needing} needs "expected", which these cases lack: ${listOf(ids, 5)}. ${hint}`);
  }
  return { ...options, cases };
}

function isSamePath(a: string, b: string): boolean {
  return realPath(resolve(a)) === realPath(resolve(b));
}
