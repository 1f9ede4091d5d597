import type { Execution } from "../../../src/index.js";
import type { ProjectFolder } from "../../project/folder.js";
import { cut } from "../../text.js";
import { summarizeOutput } from "../evidence.js";
import { inSandbox, shellQuote, withArguments } from "./command-line.js";
import { findCrash, findMissingResource } from "./crash-cause.js";
import { pluralize, type TrialOutcome, withoutPositions } from "./outcome.js";
import type { CommandTrial } from "./trial.js";

type Run = CommandTrial["runs"][number];

/** "refused" means that the program rejected its input. With "unclear", either the program or the input is wrong. */
interface CommandResult {
  readonly is: "ran" | "refused" | "unclear" | "crashed";
  readonly why: string;
}

const timeout = 30;
const timeToShow = 4;
/** What a program prints when it catches every error, including its own bugs. */
const caughtBug =
  /^.*\b(error|exception)\b.*(has no attribute|is not (defined|a function|callable|subscriptable)|required positional argument|positional arguments? but|unexpected keyword argument|Cannot read properties of|values to unpack).*/im;
const badData =
  /invalid literal|could not convert|does not match format|Invalid isoformat|JSONDecodeError|SyntaxError: .*JSON/;

/** Runs each command line of a trial, all in the same working folder and home folder. */
export async function tryCommand(copy: ProjectFolder, trial: CommandTrial): Promise<TrialOutcome> {
  for (const { path, text } of trial.files) {
    // A file that the model names may belong to the project, or may not be writable.
    const write = async () => (await copy.files.exists(path)) || copy.files.write(path, text);
    await write().catch((error) => (error?.code === "BAD_PATH" ? undefined : Promise.reject(error)));
  }
  const tried: (CommandResult & { command: string; output: string })[] = [];
  for (const run of trial.runs) {
    const command = withArguments(trial.start, run.args) + (run.inputFile ? ` < ${shellQuote(run.inputFile)}` : "");
    const execution = await copy.exec(inSandbox(command), {
      input: run.input,
      timeout: trial.needs ? timeToShow : timeout,
      maxOutput: 10_000,
      env: { SDL_VIDEODRIVER: "dummy", SDL_AUDIODRIVER: "dummy", QT_QPA_PLATFORM: "offscreen" },
    });
    const given = [
      ...(run.input ? [`Standard input:\n${cut(run.input, 0, 300)}`] : []),
      ...trial.files
        .filter(({ path }) => command.includes(path))
        .map(({ path, text }) => `${path}:\n${cut(text, 0, 300)}`),
    ];
    tried.push({
      ...(await classifyExit(copy, trial, run, execution)),
      command,
      output: [...given, summarizeOutput(execution)].join("\n\n"),
    });
  }

  const those = (kind: CommandResult["is"]) => tried.filter(({ is }) => is === kind);
  const [ran, refused, unclear, crashed] = [those("ran"), those("refused"), those("unclear"), those("crashed")];
  const check = "command";
  if (crashed[0]) {
    const { command, output, why } = crashed[0];
    const problems = crashed.map((each) => `${each.command} ${withoutPositions(each.why)}`);
    return { check, status: "failed", summary: `The command crashed: ${why}`, command, output, problems };
  }
  const doubt = unclear[0] ?? (ran.length ? undefined : refused[0]);
  if (doubt) {
    const why = doubt.is === "refused" ? (trial.gap ?? doubt.why) : doubt.why;
    return {
      check,
      status: "unverified",
      summary: `The command could not be tried: ${why}.`,
      command: doubt.command,
      output: doubt.output,
    };
  }
  const command = ran.map((each) => each.command).join("\n");
  if (trial.gap)
    return {
      check,
      status: "unverified",
      summary: `The command was only started with no arguments: ${trial.gap}.`,
      command,
    };
  const notes = [
    ...new Set(ran.map(({ why }) => why)),
    refused.length ? `It refused ${refused.map((each) => each.command).join(" and ")}.` : "",
  ];
  return {
    check,
    status: "passed",
    summary: [`${pluralize(ran.length, "command line")} ran with no error.`, ...notes].filter(Boolean).join(" "),
    command,
  };
}

async function classifyExit(
  copy: ProjectFolder,
  { needs }: CommandTrial,
  run: Run,
  execution: Execution,
): Promise<CommandResult> {
  const { exitCode, stdout, stderr, stoppedBy } = execution;
  const crash = findCrash(execution) ?? (run.args.length > 0 || run.input ? findCaughtBug(execution, run) : undefined);
  const lack = (crash || exitCode !== 0) && !stoppedBy ? await findMissingResource(copy, execution) : undefined;
  if (lack) return { is: "unclear", why: lack };
  if (crash && /^(EOFError|click\.exceptions\.Abort)|ERR_USE_AFTER_CLOSE|NoSuchElementException/.test(crash))
    return run.input
      ? { is: "ran", why: "It took all the input, and asked for more." }
      : { is: "unclear", why: "it asks for input, and was given none" };
  if (crash) {
    const why = cut(crash, 0, 200);
    return mayBeInput(crash, stderr, run)
      ? { is: "unclear", why: `it raised an error at the input that the model chose, which may be invalid (${why})` }
      : { is: "crashed", why };
  }
  if (needs)
    return {
      is: "unclear",
      why: `it started with no error, but it needs a ${needs}, and the sandbox has none. Start it yourself`,
    };
  if (stoppedBy)
    return { is: "unclear", why: `it had not ended at the limit on ${stoppedBy}, and may wait for a person` };
  const message = (stderr.trim() || stdout.trim()).split("\n");
  const isRefusal =
    exitCode !== 0 || /^\W*(usage|error|invalid|unknown (command|option))\b/i.test(stdout.trim() || stderr.trim());
  if (!isRefusal) return { is: "ran", why: message[0] ? "" : "A line printed nothing." };
  const what = run.args.length > 0 || run.input ? "the arguments that the model chose" : "to run with no arguments";
  return { is: "refused", why: `it refused ${what} (${cut(message.at(-1) || `exit code ${exitCode}`, 0, 200)})` };
}

/** Ignores text that the program only echoes from its arguments or its input files. */
function findCaughtBug({ stdout, stderr }: Execution, { args, input }: Run): string | undefined {
  const lines = [stderr, stdout.trim().includes("\n") ? "" : stdout].join("\n");
  const [line, , sign = ""] = caughtBug.exec(lines) ?? [];
  return [input, ...args].some((text) => text.includes(sign)) ? undefined : line;
}

/** Whether correct code could raise this uncaught error for bad arguments. */
function mayBeInput(crash: string, stderr: string, { args, input }: Run): boolean {
  const lastFrame = stderr.slice(Math.max(stderr.lastIndexOf('  File "'), 0));
  if (/argv/.test(lastFrame) && /^(IndexError|ValueError)/.test(crash)) return true;
  if (args.length === 0 && !input) return false;
  const isNamed = args.some((arg) => crash.includes(`'${arg}'`) || crash.includes(`/${arg}'`));
  const isRaised =
    /^\s*(raise|(if .*)?throw new) (?!NotImplemented)/m.test(lastFrame) &&
    /^(\w+\.)*(?!Import|ModuleNot|Syntax|Reference|Attribute|Type|Key)\w*(Error|Exception)(:|$)/.test(crash);
  return (
    badData.test(crash) ||
    isRaised ||
    (isNamed && /^(KeyError|FileNotFoundError|\w+ADirectoryError)|ENOENT/.test(crash))
  );
}
