import type { Command } from "commander";
import * as flags from "./flags.js";

export function addDraftCommand(program: Command, exitWith: (code: number) => void): void {
  flags
    .addBudgetFlags(program.command("draft"))
    .summary("have the model write a workflow from a sentence")
    .description(
      "The model writes a workflow from a sentence. It is checked, saved as a new file, and not run. It uses at most 30,000 tokens unless you give --max-tokens.",
    )
    .argument("[sentence]", "what the workflow should do")
    .option("--output <file>", "the new file (default: workflows/ and a name that the model chooses)")
    .option("--attempts <attempts>", "the maximum number of designs (default: 4)", flags.positiveInteger(4))
    .option("--recover-path <path>", "resume a draft that has stopped")
    .addOption(flags.storeOption())
    .option(...flags.jsonFlag)
    .action(async (sentence, options) => exitWith(await (await import("./draft.js")).draft(sentence, options)));
}
