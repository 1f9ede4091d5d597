import type { Command } from "commander";
import * as flags from "./flags.js";

export function addEvalCommand(program: Command, exitWith: (code: number) => void): void {
  flags
    .addBudgetFlags(program.command("eval"), "the whole eval")
    .summary("run a team, role, graph or workflow on many cases, score it, and compare it with a baseline")
    .description("Runs a file on many cases, and scores it. It spends at most $3 unless you give --investment.")
    .argument(
      "<file>",
      "a .yaml workflow, or a module whose default export is what to run; it may export scorers and setup",
    )
    .argument("<cases>", "a .jsonl, .json, .yaml, .csv or .tsv file of cases, each with an input")
    .option("--scorer <name>", "exact, contains, or a module that exports scorers; may be repeated", flags.collect)
    .option("--ignore-case", "for exact and contains")
    .option("--judge <criteria>", "have a model score whether the output meets these criteria")
    .option("--judge-model <name>", "the judge's entry under models: in the config (default: the config's llm)")
    .option("--command <line>", "score whether this exits with 0 in the sandbox, in the case's workspace")
    .option(
      "--storage <folder>",
      "the eval's folder; an unfinished eval in it is resumed (default: new, in storage/evals)",
    )
    .option("--baseline <folder>", "an earlier eval, to compare with and to reuse calls from")
    .option("--repeat <times>", "how often each case is run (default: 1)", flags.positiveInteger(3))
    .option("--concurrency <cases>", "how many cases run at a time (default: 4)", flags.positiveInteger(8))
    .option("--threshold <[NAME=]SCORE>", "exit with 1 if this mean, or any, is lower; may be repeated", flags.collect)
    .option("--fail-if-worse", "exit with 1 if a score is worse than in the baseline by more than noise")
    .option("--output <file>", "write the rows to a .csv or .jsonl file")
    .option(...flags.roundsFlag)
    .option(...flags.varFlag)
    .option(...flags.functionsFlag)
    .option(...flags.networkFlag)
    .option(...flags.unsandboxedFlag)
    .option(...flags.mcpFlag)
    .option("--json", "print the report as one JSON object")
    .action(async (file, cases, options) => exitWith(await (await import("./eval.js")).runEval(file, cases, options)));
}
