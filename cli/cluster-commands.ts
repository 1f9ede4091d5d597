import type { Command } from "commander";
import * as flags from "./flags.js";

/** The commands that work on Valkey. Their modules are loaded only when one is used. */
export function addClusterCommands(program: Command, exitWith: (code: number) => void): void {
  const client = (): Promise<typeof import("./cluster.js")> => import("./cluster.js");
  const command = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .helpGroup("On many machines:")
      .addOption(flags.redisOption())
      .option(...flags.queueFlag);
  const commandWithWait = (usage: string, description: string): Command =>
    command(usage, description)
      .option("--wait", "show the run until it stops, and print its result")
      .option(...flags.jsonFlag);
  const commandWithLimits = (usage: string, description: string): Command =>
    flags
      .addBudgetFlags(commandWithWait(usage, description))
      .option(...flags.roundsFlag)
      .option(...flags.stepsFlag);

  flags
    .addBudgetFlags(
      command("worker <file>", "serve a team, a graph or a workflow to those who submit runs"),
      "any one run",
    )
    .option("--concurrency <runs>", "how many runs it has at once (default: 10)", flags.positiveInteger(10))
    .option("--keep <time>", "how long a finished run is kept, or forever (default: 7d)", flags.seconds)
    .option("--lock <time>", "how long it may be silent before its runs go to others (default: 8s)", flags.seconds)
    .option("--workspace <folder>", "holds a folder for the files of each run (default: workspace)")
    .option(...flags.varFlag)
    .option(...flags.functionsFlag)
    .option(...flags.networkFlag)
    .option(...flags.unsandboxedFlag)
    .option(...flags.mcpFlag)
    .action(async (file, options) => (await import("./worker.js")).serveFile(file, options));

  commandWithLimits("submit <idea>", "start a run on the workers, and print its id")
    .option("--id <id>", "submitted again with the same idea, it gives the same run (default: a random one)")
    .option(...flags.sendToFlag)
    .action(async (idea, options) => exitWith(await (await client()).submit(idea, options)));

  commandWithWait("answer <id> <text>", "answer the question of a submitted run")
    .option("--question <id>", "which one, if several are open")
    .option("--refuse", "refuse an approval or a review, with the text as the reason")
    .option("--edit", "approve a tool call with other arguments, which the text gives as JSON")
    .action(async (id, text, options) => exitWith(await (await client()).answer(id, text, options)));

  command("cancel <id>", "stop a submitted run")
    .option(...flags.jsonFlag)
    .action(async (id, options) => exitWith(await (await client()).cancel(id, options)));

  commandWithLimits("resume <id>", "resume a submitted run that has stopped").action(async (id, options) =>
    exitWith(await (await client()).resume(id, options)),
  );
}
