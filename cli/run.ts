import { launch, load } from "../src/agent/launch.js";
import { runOptionsSchema } from "../src/agent/run-options.js";
import type { AgentRun } from "../src/agent/services.js";
import { holdsSecret, isSecretName } from "../src/config/mcp-secrets.js";
import { doubleSteps, suggestedRounds } from "../src/history/resume-command.js";
import type { RunResult, Store, Usage } from "../src/index.js";
import { TroupeError, toStopReason } from "../src/util/errors.js";
import { publicUrl, type Secrets } from "../src/util/secrets.js";
import { hideUserFolders } from "../src/util/user-folders.js";
import { checkOptions, listOf } from "../src/util/validate.js";
import { budgetArguments, doubleSpentCaps, toCaps } from "./budget.js";
import type { LiveInspector } from "./inspect.js";
import { loadFile } from "./load.js";
import { type CommandResult, printStopReason, toExitCode } from "./outcome.js";
import {
  commandLine,
  describeUsage,
  printResult,
  reportFailure,
  reserveStandardOutput,
  say,
  shortStorage,
} from "./print.js";
import { showProgress } from "./progress.js";
import { type RunFlags, sandboxConfig } from "./run-flags.js";
import { type RunTarget, toRunTarget } from "./run-target.js";
import { openStoreFlag, storeArguments } from "./store.js";

/** What is known of the run so far, for the report of a failure. */
interface RunState {
  secrets?: Secrets;
  usage?: Usage;
  storage: string | false;
  inspector?: LiveInspector;
}

/** `troupe run`. Returns the exit code. */
export function runFile(file: string, idea: string | undefined, flags: RunFlags): Promise<number> {
  return runCommand(async () => toRunTarget(await loadFile(file, flags), idea, flags), ["run", file], flags);
}

/** Runs the target, prints why it stopped, and returns the exit code. `command` starts the line that resumes it. */
export async function runCommand(
  loadTarget: () => Promise<RunTarget>,
  command: readonly string[],
  flags: RunFlags,
): Promise<number> {
  if (flags.json) reserveStandardOutput();
  const state: RunState = { storage: false };
  const exitCode = await runAndReport(loadTarget, command, flags, state);
  if (state.storage && exitCode !== 130) await state.inspector?.keepOpen();
  else await state.inspector?.close();
  return exitCode;
}

async function runAndReport(
  loadTarget: () => Promise<RunTarget>,
  command: readonly string[],
  flags: RunFlags,
  state: RunState,
): Promise<number> {
  try {
    const target = await loadTarget();
    const { run } = target.execution;
    state.secrets = run.secrets;
    const store = await openStoreFlag(flags, { create: flags.recoverPath === undefined });
    // The module may have given its team a database.
    state.inspector = await startInspectorIfAsked(flags, store ?? (run.store?.folder ? undefined : run.store?.store));
    run.reporter.events$.subscribe((event) => {
      state.inspector?.onEvent(event);
      if (event.type === "runStart") state.storage = event.storage;
      if (event.type === "runEnd") state.usage = event.usage;
    });
    const outcome = target.summarize(await launchTarget(target, command, flags, store, state.inspector));
    const { result, text, limitWasChosen, nextRounds = flags.nRound } = outcome;
    if (flags.json) printResult(JSON.stringify(result));
    else if (text !== "") printResult(text);
    printStopReason(outcome);
    const nextBudget = result.reason === "budget" ? doubleSpentCaps(run.ledger.caps, result.usage) : undefined;
    if (result.reason !== "done")
      printResumeCommand(command, result.storage, { ...flags, ...nextBudget, nRound: nextRounds }, run.secrets, result);
    return toExitCode(result, limitWasChosen);
  } catch (error) {
    const { usage, storage } = state;
    const exitCode = reportFailure(error, flags.json && { reason: "failed", error, usage, storage });
    const isOutOfSteps = error instanceof TroupeError && error.code === "STEP_LIMIT";
    const maxSteps = isOutOfSteps ? doubleSteps(error.message) : flags.maxSteps;
    if (storage) printResumeCommand(command, storage, { ...flags, maxSteps }, state.secrets);
    return exitCode;
  }
}

async function startInspectorIfAsked(flags: RunFlags, store?: Store): Promise<LiveInspector | undefined> {
  if (!flags.inspect && flags.port !== undefined)
    throw new TroupeError("INVALID_ARGUMENT", "--port is the inspector's. Add --inspect.");
  if (flags.inspect && flags.storage === false)
    throw new TroupeError("INVALID_ARGUMENT", "--inspect shows the saved run, so it cannot go with --no-storage.");
  return flags.inspect ? (await import("./inspect.js")).startLiveInspector(flags, store) : undefined;
}

/** Starts or resumes the target as the flags say. The studio starts its runs here too. */
export async function launchTarget(
  target: RunTarget,
  command: readonly string[],
  flags: RunFlags,
  store?: Store,
  inspector?: Pick<LiveInspector, "withPageAnswers">,
): Promise<CommandResult> {
  const { execution } = target;
  const { run } = execution;
  const given = { store, storage: flags.storage, recoverPath: flags.recoverPath, workspace: flags.workspace };
  const { recoverPath, ...options } = checkOptions(runOptionsSchema, given, "The command");
  const progress = showProgress(target.people);
  run.reporter.events$.subscribe((event) => progress.onEvent(event));
  target.messages$?.subscribe((message) => progress.onMessage(message));
  const { signal, restoreSignals } = abortOnInterrupt(run);
  try {
    if (recoverPath !== undefined) {
      await load(execution, recoverPath, store);
      say(`Resuming ${recoverPath}. So far: ${describeUsage(run.ledger.usage)}`);
    }
    const input = target.launchInput();
    if (inspector && !(options.storage ?? store ?? run.store)) {
      const message = "--inspect shows the saved run, and this team is not saved. Add --storage storage/team.";
      throw new TroupeError("INVALID_ARGUMENT", message);
    }
    // Each flag replaces one cap, and the run keeps its others.
    const caps = toCaps(flags);
    const budget = caps && { ...run.ledger.caps, ...caps };
    const human = inspector?.withPageAnswers(run.services.questions.human);
    const words = [...command, ...unsavedArguments(flags, mayBeSecret)].map(hideUserFolders);
    const config = sandboxConfig(flags);
    return await launch(execution, input, { ...options, config, budget, human, signal, command: words });
  } finally {
    // The inspector stays open until the next Ctrl-C.
    if (inspector) restoreSignals();
  }
}

/** A signal that aborts on Ctrl-C and SIGTERM, and when the run can never finish. */
export function abortOnInterrupt(run: AgentRun): { signal: AbortSignal; restoreSignals(): void } {
  const working = new Set<string>();
  run.reporter.events$.subscribe((event) => {
    const name = event.node ?? event.role ?? "";
    if (event.type === "turnStart" || event.type === "nodeStart") working.add(name);
    if (event.type === "turnEnd" || event.type === "nodeEnd") working.delete(name);
  });
  const controller = new AbortController();
  const interrupt = (): void => {
    if (controller.signal.aborted) process.exit(130);
    controller.abort();
    say("\nStopping and saving. Press Ctrl-C again to exit at once.");
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  // With an empty event loop, Node would exit silently.
  process.once("beforeExit", () => {
    say(`error: ${listOf(working)} can never finish: an action awaits a promise that nothing will settle.`, "red");
    controller.abort();
  });
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!toStopReason(error)) throw error;
  });
  const restoreSignals = (): void => void process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  return { signal: controller.signal, restoreSignals };
}

function printResumeCommand(
  command: readonly string[],
  storage: string | false,
  flags: RunFlags,
  secrets: Secrets | undefined,
  result?: RunResult,
): void {
  if (!storage) {
    say("This run was not saved, so it cannot be resumed.");
    return;
  }
  const words = [
    ...[...command, "--recover-path", shortStorage(storage), ...storeArguments(flags)],
    ...(result?.reason === "limit" ? ["--n-round", String(flags.nRound || suggestedRounds)] : []),
    ...(flags.maxSteps ? ["--max-steps", String(flags.maxSteps)] : []),
    ...budgetArguments(flags),
    ...unsavedArguments(
      flags,
      (name, value) => holdsSecret(name, value) || Boolean(secrets?.isSavedDifferently(value)),
    ),
  ];
  say(`To resume: ${commandLine(words)}`);
}

/** Stricter than for the terminal, since a saved run may be shared. */
function mayBeSecret(name: string, value: string): boolean {
  return isSecretName(name) || (value.includes("://") && publicUrl(value) !== value);
}

/** The flags that a resume needs again. A secret variable has "..." for its value. */
function unsavedArguments(flags: RunFlags, isSecret: (name: string, value: string) => boolean): string[] {
  return [
    ...(flags.workspace ? ["--workspace", flags.workspace] : []),
    ...(flags.allowNetwork ? ["--allow-network"] : []),
    ...(flags.allowUnsandboxed ? ["--allow-unsandboxed"] : []),
    ...(flags.allowMcpCommands ? ["--allow-mcp-commands"] : []),
    ...(flags.inspect ? ["--inspect"] : []),
    ...(flags.functions ? ["--functions", flags.functions] : []),
    ...(flags.var ?? []).flatMap((pair) => [
      "--var",
      isSecret(pair.replace(/=.*/s, ""), pair.replace(/^\w+=/, "")) ? pair.replace(/=.*/s, "=...") : pair,
    ]),
    ...(process.env.TROUPE_CONFIG ? ["--config", process.env.TROUPE_CONFIG] : []),
  ];
}
