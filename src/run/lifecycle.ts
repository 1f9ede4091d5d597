import { messageOf, type StopReason, TroupeError, toStopReason } from "../util/errors.js";
import { messageToSave } from "../util/user-folders.js";
import type { Usage } from "./budget/ledger.js";
import type { StartValue } from "./entries.js";
import type { Warning } from "./reporting/events.js";
import { Tracer, tracedRun } from "./reporting/tracing.js";
import { activeRuns, enclosingPositions, type Run, withPosition } from "./run.js";
import { Saver } from "./saver.js";
import { Step, type StepInterceptor } from "./step.js";

/** The fields that the result of every run has. */
export interface RunResult {
  /** Why the run stopped. */
  readonly reason: StopReason;
  /** Set if the run is done and what it made is a failure, such as code whose tests do not pass. It says why. */
  readonly failure?: string;
  /** The calls, tokens and cost of the whole run, over all its resumes. */
  readonly usage: Usage;
  /** The folder to resume from, or false if the run is not saved. */
  readonly storage: string | false;
  /** Every distinct warning of the run, so that none is lost when nobody listened. */
  readonly warnings: readonly Warning[];
}

export interface StartOptions {
  /** They go into the `start` entry. */
  readonly settings?: Partial<StartValue>;
  /** Set if nothing else has changed since the last stop, so that a long run needs no new snapshot. */
  readonly isSnapshotCurrent?: boolean;
}

/** What the kernel needs of a team or a graph. */
export interface RunHooks<Services> {
  /** Sets the work up, before the first snapshot, so that a saved run always has its input. */
  begin(): StartOptions;
  /** Starts steps until none is left or one throws. */
  schedule(root: Step<Services>): Promise<StopReason>;
  /** The scheduler's state as a document, in pieces. Called only if the run has a store. */
  snapshot(): Iterable<string>;
}

export interface StopOptions {
  readonly signal?: AbortSignal;
  readonly interceptor?: StepInterceptor;
}

type Stop = { reason: StopReason } | { reason: "failed"; error: unknown };

/** Starts a run or continues it, until it stops, and says why it did. */
export async function runUntilStop<Services>(
  run: Run<Services>,
  hooks: RunHooks<Services>,
  { signal, interceptor }: StopOptions = {},
): Promise<RunResult> {
  run.assertStopped("start again");
  const { secrets, reporter } = run;
  [run.caller] = enclosingPositions();
  run.caller?.run.beforeInnerRun?.();
  run.phase = "starting";
  const unfollow = run.cancellation.follow(signal, () => run.pause("ABORTED", "The run was cancelled."));
  try {
    run.tracer = Tracer.ifSetUp(run.identity.id, secrets.scrub, (message) => reporter.warn({}, "CONFIG", message));
    const root = new Step(run, { interceptor });
    const reason = await withPosition({ run }, () => tracedRun(run, () => startAndStop(root, hooks)));
    return resultOfRun(run, reason);
  } catch (error) {
    throw secrets.scrubError(error);
  } finally {
    unfollow();
    run.phase = "stopped";
  }
}

export function resultOfRun({ ledger, store, reporter }: Run, reason: StopReason): RunResult {
  return { reason, usage: ledger.usage, storage: store?.location ?? false, warnings: reporter.warnings };
}

async function startAndStop<Services>(root: Step<Services>, hooks: RunHooks<Services>): Promise<StopReason> {
  const { run } = root;
  const { store, journal, reporter } = run;
  const saver = new Saver(store, journal, () => hooks.snapshot());
  run.saver = saver;
  const enclosing = activeRuns().flatMap((active) => active.store ?? []);
  const { settings, isSnapshotCurrent } = await saver.open(run.identity, enclosing, () => hooks.begin());
  let stop: Stop;
  try {
    const context = run.context === run.recordedContext ? undefined : run.context;
    await saver.start({ context, ...run.ledger.start(), ...run.unsavedOptions, ...settings }, isSnapshotCurrent);
    reporter.emit({}, { type: "runStart", storage: store?.location ?? false });
    reportStoreWarnings(run);
    run.phase = "scheduling";
    stop = { reason: await hooks.schedule(root) };
    run.phase = "stopping";
  } catch (error) {
    run.phase = "stopping";
    stop = run.isPause(error) ? { reason: toStopReason(error) as StopReason } : { reason: "failed", error };
  }
  await run.cleanUp(stop.reason);

  const message = store && "error" in stop ? messageToSave(run.secrets.scrub(messageOf(stop.error))) : undefined;
  await journal.append({ kind: "stop", value: { reason: stop.reason, error: errorCode(stop), message } });
  const saveError = await saver.close();
  // The first failure is the one to act on. Trouble with saving must not hide it.
  if (saveError && !("error" in stop)) stop = { reason: "failed", error: saveError };
  else if (saveError && errorCode(stop) !== "STORAGE_FAILED") reporter.warn({}, "RECOVERY", messageOf(saveError));

  reporter.emit({}, { type: "runEnd", reason: stop.reason, error: errorCode(stop), usage: run.ledger.usage });
  if ("error" in stop) throw stop.error;
  return stop.reason;
}

function reportStoreWarnings({ store, reporter }: Run): void {
  for (const warning of store?.warnings?.splice(0) ?? []) {
    reporter.warn({}, "RECOVERY", warning);
    // The result would tell of it only after the run has been paid for.
    if (!reporter.listening) reporter.notice({}, warning);
  }
}

function errorCode(stop: Stop): TroupeError["code"] | undefined {
  return "error" in stop && stop.error instanceof TroupeError ? stop.error.code : undefined;
}
