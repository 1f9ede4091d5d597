import { holdsSecret } from "../src/config/mcp-secrets.js";
import type { RunEvent, Usage } from "../src/index.js";
import { pauseOf, TroupeError } from "../src/util/errors.js";
import { listOf } from "../src/util/validate.js";
import { budgetWords } from "./budget.js";
import type { Attendant } from "./inspect.js";
import { loadFile } from "./load.js";
import {
  graphPlayer,
  type Played,
  type Player,
  type RunFlags,
  sandboxConfigOf,
  teamPlayer,
  workflowPlayer,
} from "./players.js";
import { commandLine, printResult, reportFailure, reserveStandardOutput, say, shortPath } from "./print.js";
import { exitCodeOf, sayWhy } from "./verdict.js";

interface Seen {
  usage?: Usage;
  storage: string | false;
  attendant?: Attendant;
}

/** `troupe run`. Gives the exit code. */
export function runFile(file: string, idea: string | undefined, flags: RunFlags): Promise<number> {
  const load = async (): Promise<Player> => {
    const loaded = await loadFile(file, flags);
    if ("team" in loaded) return teamPlayer(loaded, idea, flags);
    return "graph" in loaded ? graphPlayer(loaded, idea, flags) : workflowPlayer(loaded, idea, flags);
  };
  return runPlayer(load, ["run", file], flags);
}

/** Runs something, says why it stopped, and gives the exit code. `command` is how the line that resumes it begins. */
export async function runPlayer(
  load: () => Promise<Player>,
  command: readonly string[],
  flags: RunFlags,
): Promise<number> {
  if (flags.json) reserveStandardOutput();
  const seen: Seen = { storage: false };
  const exitCode = await runAndReport(load, command, flags, seen);
  if (seen.storage && exitCode !== 130) await seen.attendant?.linger();
  else await seen.attendant?.close();
  return exitCode;
}

async function runAndReport(
  load: () => Promise<Player>,
  command: readonly string[],
  flags: RunFlags,
  seen: Seen,
): Promise<number> {
  try {
    const player = await load();
    seen.attendant = await attendantFor(flags);
    const played = await play(player, flags, seen.attendant, (event) => {
      seen.attendant?.onEvent(event);
      if (event.type === "runStart") seen.storage = event.storage;
      if (event.type === "runEnd") seen.usage = event.usage;
    });
    const { result, text, limitWasChosen, nextBudget, nextRounds = flags.nRound } = played;
    if (flags.json) printResult(JSON.stringify(result));
    else if (text !== "") printResult(text);
    sayWhy(played);
    if (result.reason !== "done")
      sayHowToResume(command, result.storage, { ...flags, ...nextBudget, nRound: nextRounds }, result);
    return exitCodeOf(result, limitWasChosen);
  } catch (error) {
    const { usage, storage } = seen;
    const exitCode = reportFailure(error, flags.json && { reason: "failed", error, usage, storage });
    const isOutOfSteps = error instanceof TroupeError && error.code === "STEP_LIMIT";
    const most = isOutOfSteps ? Number(/within (\d+) steps/.exec(error.message)?.[1]) * 2 || undefined : flags.maxSteps;
    if (storage) sayHowToResume(command, storage, { ...flags, maxSteps: most });
    return exitCode;
  }
}

async function attendantFor(flags: RunFlags): Promise<Attendant | undefined> {
  if (!flags.inspect && flags.port !== undefined)
    throw new TroupeError("INVALID_ARGUMENT", "--port is the inspector's. Add --inspect.");
  if (flags.inspect && flags.storage === false)
    throw new TroupeError("INVALID_ARGUMENT", "--inspect shows the saved run, so it cannot go with --no-storage.");
  return flags.inspect ? (await import("./inspect.js")).attend(flags) : undefined;
}

function play(
  player: Player,
  flags: RunFlags,
  attendant: Attendant | undefined,
  note: (event: RunEvent) => void,
): Promise<Played> {
  const { storage, workspace } = flags;
  const working = new Set<string>();
  const onEvent = (event: RunEvent): void => {
    const who = event.node ?? event.role ?? "";
    if (event.type === "turnStart" || event.type === "nodeStart") working.add(who);
    if (event.type === "turnEnd" || event.type === "nodeEnd") working.delete(who);
    note(event);
  };
  const controller = new AbortController();
  const interrupt = (): void => {
    if (controller.signal.aborted) process.exit(130);
    controller.abort();
    say("\nStopping and saving. Press Ctrl-C again to exit at once.");
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  // With nothing left to wait for, Node would exit without a word.
  process.once("beforeExit", () => {
    say(`error: ${listOf(working)} can never finish: an action awaits a promise that nothing will settle.`, "red");
    controller.abort();
  });
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!pauseOf(error)) throw error;
  });
  const config = sandboxConfigOf(flags);
  return player({ storage, workspace, config, signal: controller.signal }, onEvent, attendant).finally(() => {
    if (attendant) process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  });
}

function sayHowToResume(
  command: readonly string[],
  storage: string | false,
  flags: RunFlags,
  result?: Played["result"],
): void {
  if (!storage) {
    say("This run was not saved, so it cannot be resumed.");
    return;
  }
  const words = [
    ...[...command, "--recover-path", shortPath(storage)],
    ...(result?.reason === "limit" ? ["--n-round", String(flags.nRound || 10)] : []),
    ...(flags.maxSteps ? ["--max-steps", String(flags.maxSteps)] : []),
    ...budgetWords(flags),
    ...(flags.workspace ? ["--workspace", flags.workspace] : []),
    ...(flags.allowNetwork ? ["--allow-network"] : []),
    ...(flags.allowUnsandboxed ? ["--allow-unsandboxed"] : []),
    ...(flags.allowMcpCommands ? ["--allow-mcp-commands"] : []),
    ...(flags.inspect ? ["--inspect"] : []),
    ...(flags.functions ? ["--functions", flags.functions] : []),
    ...(flags.var ?? []).flatMap((pair) => [
      "--var",
      holdsSecret(pair.replace(/=.*/s, ""), pair.replace(/^\w+=/, "")) ? pair.replace(/=.*/s, "=...") : pair,
    ]),
    ...(process.env.TROUPE_CONFIG ? ["--config", process.env.TROUPE_CONFIG] : []),
  ];
  say(`To carry on: ${commandLine(words)}`);
}
