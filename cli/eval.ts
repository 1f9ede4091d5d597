import { existsSync } from "node:fs";
import { holdsSecret } from "../src/config/mcp-secrets.js";
import {
  command,
  contains,
  type EvalOptions,
  type EvalReport,
  type EvalTarget,
  evaluate,
  exact,
  judge,
  readReport,
  type Scorer,
} from "../src/evals/index.js";
import { defaultDollars, defaultStorage } from "../src/evals/options.js";
import { toStopReason } from "../src/util/errors.js";
import { isRecord } from "../src/util/json.js";
import { didYouMean } from "../src/util/validate.js";
import { type BudgetFlags, budgetArguments, doubleSpentCaps, toCaps } from "./budget.js";
import { EvalProgressView } from "./eval-progress.js";
import { describeReport } from "./eval-report.js";
import { importFile, isYaml, type LoadFlags, loadServable } from "./load.js";
import { commandLine, printResult, reportFailure, reserveStandardOutput, say, shortPath, usageError } from "./print.js";
import { type SandboxFlags, sandboxConfig } from "./run-flags.js";

export interface EvalFlags
  extends LoadFlags,
    SandboxFlags,
    BudgetFlags,
    Pick<EvalOptions, "storage" | "baseline" | "repeat" | "concurrency" | "failIfWorse" | "output"> {
  readonly scorer?: string[];
  readonly ignoreCase?: boolean;
  readonly judge?: string;
  readonly judgeModel?: string;
  readonly command?: string;
  readonly threshold?: string[];
  readonly nRound?: number;
  readonly json?: boolean;
}

interface EvalModule extends Pick<EvalOptions, "setup"> {
  readonly default?: unknown;
  readonly scorers?: unknown;
}

const builtInScorers = new Map(Object.entries({ exact, contains }));

/** `troupe eval`. Returns the exit code. */
export async function runEval(file: string, cases: string, flags: EvalFlags): Promise<number> {
  if (flags.json) reserveStandardOutput();
  const { storage = defaultStorage(), baseline, repeat, concurrency, failIfWorse, output } = flags;
  const budget = { dollars: defaultDollars, ...toCaps(flags) };
  const progress = new EvalProgressView(storage);
  try {
    const loaded: EvalModule = isYaml(file, flags)
      ? { default: await loadServable(file, flags) }
      : await importFile(file);
    if (!loaded.default)
      throw usageError(`${file}: its default export must be a team, a role, a graph or a function that returns one.`);
    const scorers = await chooseScorers(file, loaded, flags);
    const report = await evaluate<never, unknown, unknown>(loaded.default as EvalTarget<never>, {
      ...{ cases, scorers, storage, baseline, repeat, concurrency, failIfWorse, output, budget },
      thresholds: parseThresholds(flags.threshold ?? [], Object.keys(scorers)),
      n_round: flags.nRound,
      config: sandboxConfig(flags),
      setup: loaded.setup,
      signal: abortOnInterrupt(progress),
      onProgress: (state) => progress.onProgress(state),
      onRow: (row) => progress.onRow(row),
      onEvent: (event) => progress.onEvent(event),
    }).finally(() => progress.end());
    printResult(flags.json ? JSON.stringify(report) : describeReport(report));
    printEnding(report, progress, output);
    if (report.reason === "done") return report.passed ? 0 : 1;
    printResumeCommand(storage, report.reason === "budget" ? doubleSpentCaps(budget, report.usage) : {});
    return report.reason === "aborted" ? 130 : 3;
  } catch (error) {
    const saved = progress.hasStarted && existsSync(storage) ? readReport(storage) : undefined;
    const exitCode = reportFailure(error, flags.json && { ...saved, reason: "failed" });
    if (saved) printResumeCommand(storage, {});
    return exitCode;
  }
}

/** Those that the module exports, and those that the flags name. */
async function chooseScorers(file: string, loaded: EvalModule, flags: EvalFlags): Promise<Record<string, Scorer>> {
  const all = new Map<string, unknown>();
  function add(scorers: unknown, source: string): void {
    if (!isRecord(scorers)) throw usageError(`${source} must export scorers, an object of named functions.`);
    for (const [name, scorer] of Object.entries(scorers)) {
      if (all.has(name))
        throw usageError(`There are two scorers named ${name}. Take out that of ${source}, or rename it.`);
      all.set(name, scorer);
    }
  }
  if (loaded.scorers !== undefined) add(loaded.scorers, file);
  for (const name of flags.scorer ?? []) {
    const builtIn = builtInScorers.get(name);
    if (builtIn) add({ [name]: builtIn({ ignoreCase: flags.ignoreCase }) }, "--scorer");
    else if (existsSync(name)) add((await importFile<EvalModule>(name)).scorers, name);
    else
      throw usageError(
        `--scorer takes exact, contains or a module, not "${name}".${didYouMean(name, builtInScorers.keys())}`,
      );
  }
  if (flags.ignoreCase && !flags.scorer?.some((name) => builtInScorers.has(name)))
    throw usageError("--ignore-case is for --scorer exact and --scorer contains.");
  if (flags.judge !== undefined) add({ judge: judge(flags.judge, { config: flags.judgeModel }) }, "--judge");
  else if (flags.judgeModel !== undefined) throw usageError("--judge-model needs --judge.");
  if (flags.command !== undefined) add({ command: command(flags.command) }, "--command");
  return Object.fromEntries(all) as Record<string, Scorer>;
}

/** One with a name goes over one without. */
function parseThresholds(given: readonly string[], scorers: readonly string[]): Record<string, number> {
  const parsed = given.map((text) => {
    const [, name, number, percent] = /^(?:(.+)=)?\s*(\d+\.?\d*|\.\d+)(%?)$/.exec(text.trim()) ?? [];
    if (number === undefined) throw usageError(`--threshold takes a score such as 0.8 or exact=0.8, not "${text}".`);
    if (scorers.length === 0) throw usageError("--threshold needs a scorer, such as --scorer exact.");
    return { name: name?.trim(), value: Number(number) / (percent ? 100 : 1) };
  });
  return Object.fromEntries([
    ...parsed.flatMap(({ name, value }) => (name ? [] : scorers.map((each) => [each, value]))),
    ...parsed.flatMap(({ name, value }) => (name ? [[name, value]] : [])),
  ]);
}

function abortOnInterrupt(progress: EvalProgressView): AbortSignal {
  const controller = new AbortController();
  const interrupt = (): void => {
    if (controller.signal.aborted) process.exit(130);
    controller.abort();
    progress.say("Stopping and saving. Press Ctrl-C again to exit at once.");
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  // With an empty event loop, Node would exit silently.
  process.once("beforeExit", () => {
    progress.say("error: A case can never finish: its code awaits a promise that nothing will settle.", "red");
    controller.abort();
  });
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!toStopReason(error)) throw error;
  });
  return controller.signal;
}

function printEnding(report: EvalReport, progress: EvalProgressView, output: string | undefined): void {
  const { reason, counts, error, storage, warnings, failures } = report;
  const why: Partial<Record<typeof reason, string>> = {
    budget: "the budget is spent",
    aborted: "it was interrupted",
    unavailable: `the model could not be reached for some cases. ${error?.message.replace(/\.$/, "")}`,
    waiting: `${counts.waiting} of the runs wait for a person. Give their team a human option that answers`,
  };
  say("");
  for (const { message } of warnings) progress.warn(message);
  for (const failure of failures) say(`failed: ${failure}`, "red");
  if (reason !== "done") say(`Stopped (${reason}): ${why[reason]}.`, "yellow");
  say(`Saved in ${shortPath(storage)}. The rows are in ${output ?? "its rows.jsonl"}.`, "dim");
}

/** The command as it was given, with its folder and any caps that it needs in order to go on. */
function printResumeCommand(storage: string, caps: BudgetFlags): void {
  const added = ["--storage", storage, ...budgetArguments(caps)];
  const isReplaced = (word = ""): boolean => word.startsWith("--") && added.includes(word.replaceAll("_", "-"));
  const words = process.argv.slice(2).flatMap((word, at, all) => {
    if (isReplaced(word.replace(/=.*/s, "")) || isReplaced(all[at - 1])) return [];
    const [, start, name = "", value = ""] = /^((?:--var=)?(\w+)=)(.*)$/s.exec(word) ?? [];
    return start && holdsSecret(name, value) ? `${start}...` : word;
  });
  say(`To resume: ${commandLine([...words, ...added])}`);
}
