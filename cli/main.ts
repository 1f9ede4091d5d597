#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError, type CommandOptions, Option } from "commander";
import { defaultMemoryPath } from "../src/memory/long-term-memory.js";
import { flushSpans } from "../src/run/reporting/tracing.js";
import { messageOf } from "../src/util/errors.js";
import { addClusterCommands } from "./cluster-commands.js";
import { runCompany } from "./company.js";
import { initConfig, showConfig } from "./config.js";
import { addEvalCommand } from "./eval-command.js";
import * as flags from "./flags.js";
import { manageMemory } from "./memory.js";
import { flush, printResult, reportFailure, say } from "./print.js";
import { runFile } from "./run.js";
import { addServeCommand } from "./serve-command.js";
import { addStudioCommands } from "./studio-commands.js";
import { validateFiles } from "./validate.js";

const { version } = createRequire(import.meta.url)("troupe/package.json") as { version: string };

/** MetaGPT's guides write `--n_round` and its parser `--n-round`, so both are accepted. */
function withHyphens(words: string[]): string[] {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.map((word, index) =>
    index < end ? word.replace(/^--\w[\w-]*(?==|$)/, (flag) => flag.replaceAll("_", "-")) : word,
  );
}

let exitCode = 0;
const exitWith = (code: number): void => {
  exitCode = code;
};

const program = new Command("troupe")
  .description('Runs teams of LLM agents. Try: troupe "Create a 2048 game"')
  .configureOutput({ writeOut: printResult })
  .version(version)
  .exitOverride()
  .configureHelp({ showGlobalOptions: true })
  .option("--config <file>", "a config file, which overrides the default ones")
  .option("--log-level <level>", "write a JSON log to standard error: trace, debug, info or warn")
  .option("--init-config", "write a starter config to ~/.troupe/config2.yaml, unless one is there")
  .on("option:init-config", () => {
    initConfig();
    throw new CommanderError(0, "troupe.initConfig", "");
  })
  // Through the environment, so that a module's own Config.default() and Team see them too.
  .on("option:config", (file: string) => Object.assign(process.env, { TROUPE_CONFIG: file }))
  .on("option:log-level", (level: string) => Object.assign(process.env, { TROUPE_LOG: level }));

/** A command with the flags that every run takes. */
function runningCommand(name: string, options?: CommandOptions): Command {
  return flags
    .addBudgetFlags(program.command(name, options))
    .option(...flags.roundsFlag)
    .option("--recover-path <path>", "resume a saved run: its folder or its team.json, or its name in --store")
    .option(
      "--storage <folder>",
      "where to save the run (default: storage/team, or storage/ and the graph's name); in --store, its name (default: its id)",
    )
    .addOption(flags.storeOption())
    .option("--no-storage", "do not save the run")
    .option("--workspace <folder>", "the folder for the run's files (default: workspace)")
    .option(...flags.networkFlag)
    .option(...flags.unsandboxedFlag)
    .option("--inspect", "watch the run in a browser, and answer its questions there")
    .option(...flags.portFlag)
    .option(...flags.noOpenFlag)
    .option("--json", "print the result as one JSON object");
}

runningCommand("build", { isDefault: true })
  .summary('the software company; the word "build" may be left out')
  .description(
    'The software company writes, tests and commits a project. Its budget is $3 unless you give one. The word "build" may be left out.',
  )
  .argument("[idea]", "what to build; with --project-path, a new requirement or a bug report")
  .option("--project-name <name>", "the folder of a new project, in the workspace")
  .option("--project-path <folder>", "an existing git repository to change, on a new branch")
  .option("--inc", "change an existing project; --project-path implies it")
  .option("--no-inc", "make a new project")
  .option("--implement", "write the code (default)")
  .option("--no-implement", "stop after the documents")
  .option("--code-review", "review the change once, if the model is capable (default)")
  .option("--no-code-review", "do not review")
  .option("--run-tests", "write and run tests, and fix what fails (default)")
  .option("--no-run-tests", "leave the project unverified")
  .option(
    "--max-fixes <times>",
    "how often a failure goes back to be fixed (default: 3)",
    flags.numberParser(/^\d+$/, "a whole number, such as 3"),
  )
  .option("--reqa-file <file>", "a file of the existing project to write tests for, even if it does not change")
  .option("--human <role>", "take this role yourself, such as Architect; may be repeated", flags.collect)
  .addOption(new Option("--max-auto-summarize-code <times>").hideHelp())
  .action(async (idea, options) =>
    exitWith(await runCompany(idea, options, [...program.commands.map((each) => each.name()), "help"])),
  );

runningCommand("run")
  .description("run a team, a graph or a workflow")
  .argument(
    "<file>",
    "a .yaml workflow, or a .ts or .js module whose default export is a team, a role or a graph, or makes one",
  )
  .argument(
    "[idea]",
    "what it should do; for a graph with several inputs, a JSON object (default: the module's export named idea)",
  )
  .option(...flags.stepsFlag)
  .option(...flags.sendToFlag)
  .option(...flags.varFlag)
  .option(...flags.functionsFlag)
  .option("--attach <file>", "for a workflow: a file that goes with the task; may be repeated", flags.collect)
  .option(...flags.mcpFlag)
  .action(async (file, idea, options) => exitWith(await runFile(file, idea, options)));

program
  .command("init")
  .description("write a small project that runs and has a test")
  .argument("[folder]", "a new or empty one", ".")
  .action(async (folder) => (await import("./init.js")).initProject(folder));

program
  .command("validate")
  .description("find mistakes in a team, a graph or a workflow, with no model call")
  .argument("<file...>", "modules and .yaml workflows")
  .option(...flags.varFlag)
  .option(...flags.functionsFlag)
  .option("--send-to <address...>", "who will get the idea (default: everyone)")
  .option("--mermaid", "print it as a Mermaid diagram")
  .option("--json", "print the findings as one JSON object")
  .action(async (files, options) => exitWith(await validateFiles(files, options)));

program
  .command("runs")
  .description("list, delete and prune the saved runs")
  .argument("[folder]", "where they are (default: storage); in --store, the start of their names")
  .option("--delete <run...>", "delete these runs, named as in the list")
  .option(
    "--prune <age>",
    "delete the finished runs and threads that were last used longer ago, such as 30d",
    flags.seconds,
  )
  .option("--unfinished", "with --prune, also delete those that wait for a person or could be resumed")
  .option("--dry-run", "only show what --prune would delete")
  .addOption(flags.storeOption())
  .addOption(flags.redisOption())
  .option(...flags.queueFlag)
  .option("--json", "print the list as one JSON object")
  .action(async (folder, options) => exitWith(await (await import("./runs.js")).manageRuns(folder, options)));

program
  .command("inspect")
  .description("show live and finished runs in a browser")
  .argument("[folder]", "a run, or a folder of runs (default: storage); in --store, the start of their names")
  .addOption(flags.storeOption())
  .addOption(flags.redisOption())
  .option(...flags.queueFlag)
  .option(...flags.portFlag)
  .option(...flags.noOpenFlag)
  .action(async (folder, options) => (await import("./inspect.js")).inspect(folder, options));

program
  .command("replay")
  .description("run today's code against a saved run, with no model call, and show the first difference")
  .argument("<file>", "the module or workflow")
  .argument("<folder>", "the saved run, which is not changed")
  .addOption(flags.storeOption())
  .option("--workspace <folder>", "the folder that has a workflow's attachments (default: workspace)")
  .option(...flags.varFlag)
  .option(...flags.functionsFlag)
  .option(...flags.jsonFlag)
  .action(async (file, folder, options) =>
    exitWith(await (await import("./replay.js")).replayFile(file, folder, options)),
  );

program
  .command("check")
  .description("say what today's code would do to each unfinished run, with no model call")
  .argument("<file>", "the module or workflow")
  .argument(
    "[folder]",
    "a run, or a folder of runs, which are not changed (default: the file's own store, or storage); in --store, the start of their names",
  )
  .addOption(flags.storeOption())
  .option("--migrate <json>", "a migration to try, in place of the team's own")
  .option("--all", "check finished runs too, which a new message may continue")
  .option(...flags.varFlag)
  .option(...flags.functionsFlag)
  .option(...flags.jsonFlag)
  .action(async (file, folder, options) =>
    exitWith(await (await import("./check.js")).checkFile(file, folder, options)),
  );

program
  .command("fork")
  .description("make a new run from a round or node of a saved one")
  .argument("<folder>", "the saved run, which is not changed")
  .option("--round <round>", "for a team: the first round to run again", flags.positiveInteger(3))
  .option("--node <node>", "the first node to run again; NAME#2 is its second run")
  .option(
    "--edit <WHAT=TEXT>",
    "change a message, by its number, or a node's output; @FILE reads the text; may be repeated",
    flags.collect,
  )
  .option("--storage <folder>", "where to save the new run (default: beside the original)")
  .addOption(flags.storeOption())
  .option(...flags.jsonFlag)
  .action(async (folder, options) => exitWith(await (await import("./fork.js")).forkRun(folder, options)));

program
  .command("export")
  .description("copy a run from a database or from Valkey to a folder")
  .argument("<id>", "its name in --store, or the id of a submitted run")
  .argument("[folder]", "a new or empty one (default: storage/ and that name)")
  .addOption(flags.storeOption())
  .addOption(flags.redisOption())
  .option(...flags.queueFlag)
  .option(...flags.jsonFlag)
  .action(async (id, folder, options) => (await import("./export.js")).exportToFolder(id, folder, options));

program
  .command("config")
  .description("show the merged config, redacted, with the file that each value came from")
  .option("--check", "try each configured model with a few small requests, and say what it supports")
  .option("--json", "print it as one JSON object")
  .action(async (options) => exitWith(await showConfig(options)));

program
  .command("memory")
  .description("list, search and delete long-term memories")
  .argument("[namespace]", "whose memories, usually a role's name (default: list the namespaces)")
  .option("--path <file>", "the store", defaultMemoryPath)
  .option("--search <words>", "only those that match, best first")
  .option("--limit <entries>", "the maximum number to show", flags.positiveInteger(20), 100)
  .option("--delete <id...>", "erase these entries")
  .option("--clear", "erase all entries of the namespace")
  .option(...flags.jsonFlag)
  .action(manageMemory);

addStudioCommands(program, exitWith);
addServeCommand(program, exitWith);
addEvalCommand(program, exitWith);
addClusterCommands(program, exitWith);

// `printResult` handles its own errors, and the run need not stop for lost progress.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await program.parseAsync(withHyphens(process.argv.slice(2)), { from: "user" });
} catch (error) {
  if (error instanceof CommanderError) exitCode = error.exitCode === 0 ? 0 : 2;
  else exitCode = reportFailure(error);
}

await flushSpans().catch((error) => say(`warning: The last spans were not exported (${messageOf(error)}).`, "yellow"));

// A user's module may have left a timer or a socket open.
const wasWritten = await flush();
process.exit(exitCode || (wasWritten ? 0 : 1));
