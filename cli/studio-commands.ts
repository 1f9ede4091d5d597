import type { Command } from "commander";
import { addDraftCommand } from "./draft-command.js";
import * as flags from "./flags.js";

export function addStudioCommands(program: Command, exitWith: (code: number) => void): void {
  program.command("studio-job", { hidden: true }).action(async () => (await import("./studio-job.js")).studioJob());
  program
    .command("studio")
    .description("edit workflows and work with runs in a browser")
    .argument("[file...]", "modules and .yaml workflows below this folder (default: every workflow below it)")
    .option(...flags.varFlag)
    .option(...flags.functionsFlag)
    .option(...flags.networkFlag)
    .option(...flags.unsandboxedFlag)
    .option(...flags.mcpFlag)
    .addOption(flags.storeOption())
    .option(...flags.portFlag)
    .option(...flags.noOpenFlag)
    .action(async (files, options) => (await import("./studio.js")).studio(files, options));
  addDraftCommand(program, exitWith);
}
