import { type RunResult, runUntilStop, type StartOptions } from "../run/lifecycle.js";
import type { StepInterceptor } from "../run/step.js";
import { defaultStore, selectRunStore } from "../store/select-store.js";
import type { RunStore, Store, StoredRun } from "../store/store.js";
import { type StopReason, TroupeError } from "../util/errors.js";
import { type CheckedRunOptions, configure } from "./run-options.js";
import type { AgentRun, AgentStep, Services } from "./services.js";

/** The run of a team or a graph. `launch` calls its methods in this order. */
export interface RunExecution<Input, Result extends RunResult> {
  readonly run: AgentRun;
  /** Takes in a saved run. It checks the snapshot and the entries first, so that refusing them changes nothing. */
  restore(stored: StoredRun): void;
  /** Checks that take time, before the store is opened. */
  prepare?(input: Input): Promise<void>;
  /** Takes in the input. If it throws, nothing has been written. */
  begin(input: Input): StartOptions;
  /** The state as a document, in pieces. */
  snapshot(): Iterable<string>;
  /** Starts steps until none is left or one throws. */
  schedule(root: AgentStep, input: Input): Promise<StopReason>;
  result(stop: RunResult): Result;
}

export interface LaunchOptions extends CheckedRunOptions {
  readonly interceptor?: StepInterceptor;
  /** The words of the `troupe` command that starts it, saved for the line that resumes it. */
  readonly command?: string[];
}

/** The one way to start a run or to resume it: for teams, roles, graphs, workers, tests and the command. */
export async function launch<Input, Result extends RunResult>(
  execution: RunExecution<Input, Result>,
  input: Input,
  options: LaunchOptions = {},
): Promise<Result> {
  const { run } = execution;
  const { recoverPath, answers = {}, store = run.store?.store ?? defaultStore, onEvent } = options;
  run.assertStopped("start again");
  assertNotValidating();
  const subscription = onEvent && run.reporter.events$.subscribe(onEvent);
  try {
    if (recoverPath !== undefined && !hasUnsavedInput(run, recoverPath, store))
      await load(execution, recoverPath, store);
    for (const [id, answer] of Object.entries(answers)) run.services.questions.answer(answer, id);
    const storage = options.storage ?? (options.store && run.store?.store !== store ? run.identity.id : undefined);
    if (storage !== undefined) moveTo(run, selectRunStore(storage, run.name, run.store, store));
    for (const secret of store.secrets?.() ?? []) run.secrets.add(secret);
    configure(run, options);
    run.reporter.startLog();
    if (execution.prepare) await execution.prepare(input);
    return execution.result(await start(execution, input, options));
  } finally {
    subscription?.unsubscribe();
  }
}

/** Loads a saved run. It then goes on in the place that it came from. */
export async function load(
  execution: Pick<RunExecution<never, RunResult>, "run" | "restore">,
  name: string,
  store = execution.run.store?.store ?? defaultStore,
): Promise<void> {
  const { run } = execution;
  run.assertStopped("load a saved run");
  const saved = store.run(name, { runnableName: run.name });
  const stored = await saved.load();
  // Again, since it may have been started meanwhile.
  run.assertStopped("load a saved run");
  execution.restore(stored);
  run.store = saved;
}

/** Saves the run in another place from now on, or nowhere. */
export function moveTo(run: AgentRun, store: RunStore | undefined): void {
  run.savedWorkspace = run.services.workspace.savedFrom(store?.folder ?? ".");
  run.store = store;
}

async function start<Input>(
  execution: RunExecution<Input, RunResult>,
  input: Input,
  options: LaunchOptions,
): Promise<RunResult> {
  const { run } = execution;
  const { workspace } = run.services;
  // Again, since loading took time. The workspace of a run that has started meanwhile must not be released.
  run.assertStopped("start again");
  const begin = (): StartOptions => {
    run.services.user.checkUnsavedOptions();
    const started = execution.begin(input);
    workspace.acquire((run.caller?.run.services as Services | undefined)?.workspace);
    return { ...started, settings: { ...started.settings, command: options.command } };
  };
  const schedule = (root: AgentStep): Promise<StopReason> => {
    // At the stop, since until then an action may run a role that no check has seen.
    run.onStop((reason) => run.services.models.precedence.roleEntries.warnOfUnmatched(reason));
    return execution.schedule(root, input);
  };
  try {
    return await runUntilStop(run, { begin, schedule, snapshot: () => execution.snapshot() }, options);
  } finally {
    workspace.release();
  }
}

/** Whether this is that saved run, with an answer or message given since, which loading it again would drop. */
function hasUnsavedInput({ status, journal, store: saved }: AgentRun, name: string, store: Store): boolean {
  return status !== "new" && journal.hasUnwritten && saved?.store === store && saved.isAt(name);
}

function assertNotValidating(): void {
  if (!process.env.TROUPE_VALIDATING) return;
  const remedy = "Export the team, and leave running it to `troupe run` or to another file.";
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `It starts a run when it is imported, so it cannot be validated. ${remedy}`,
  );
}
