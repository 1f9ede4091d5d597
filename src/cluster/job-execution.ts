import { setTimeout as sleep } from "node:timers/promises";
import { launch, load } from "../agent/launch.js";
import { type CheckedSetup, configure } from "../agent/run-options.js";
import type { AgentRun } from "../agent/services.js";
import type { Human, HumanAnswer } from "../human/question.js";
import type { RunResult } from "../run/lifecycle.js";
import type { RunEvent } from "../run/reporting/events.js";
import type { Store } from "../store/store.js";
import { describeError, type StopReason, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import type { Secrets } from "../util/secrets.js";
import { readAnswers, takeAnswer } from "./answers.js";
import { applyBudget } from "./budget.js";
import type { Connection } from "./connection.js";
import { ProgressReporter } from "./progress-reporter.js";
import { valkeyRateLimiter } from "./rate-limiter.js";
import { RunFolder } from "./run-folder.js";
import { claimInterval, gracePeriod, maxCrashes, maxRestarts } from "./scripts.js";
import { createServedRun, type Servable, type ServedRun } from "./servable.js";
import { detailsSchema, parseRecord, type RunOutcome, type RunRecord } from "./status.js";
import type { Lease } from "./valkey-run-store.js";
import { ValkeyStore } from "./valkey-store.js";

/** What all jobs of a worker share. */
export interface WorkerContext {
  readonly connection: Connection;
  /** In milliseconds. */
  readonly lockDuration: number;
  /** The secrets that the worker knew before any run, including the password of Valkey. */
  readonly secrets: Secrets;
  readonly servable: Servable;
  readonly options: CheckedSetup;
  /** How long a finished run is kept, in milliseconds. 0 is for ever. */
  readonly keep: number;
  /** Aborts when the worker must hand its runs back. */
  readonly closing: AbortSignal;
  readonly onEvent?: (event: RunEvent) => void;
  /** The job whose run has crashed workers and is on its last attempt. A worker takes one such run at a time. */
  suspect?: JobExecution;
}

/**
 * The state in which a job leaves its run. A "suspect" run is queued for its last attempt, and a "busy" run has another
 * worker. The job must be retried soon in both cases.
 */
export type JobResult = "queued" | "suspect" | "busy" | "waiting" | "stopped" | "lost";

type RunStop = RunOutcome & { readonly reason: StopReason | "failed" };

/** One attempt at a run by one worker: from taking its job until the run stops, is handed back, or is lost. */
export class JobExecution {
  readonly #worker: WorkerContext;
  readonly #id: string;
  readonly #lease: Lease;
  readonly #store: Store;
  readonly #stop = new AbortController();
  readonly #unanswered = new Set<string>();
  #run: AgentRun | undefined;
  #folder: RunFolder | undefined;
  /** The submitted limits that this kind of run does not take. */
  #refused: string[] | undefined;
  #hasStarted = false;
  #isCancelled = false;
  /** The first error from Valkey, or the loss of the lease. The run is then retried, and does not count as failed. */
  #valkeyError: unknown;

  constructor(worker: WorkerContext, id: string) {
    this.#worker = worker;
    this.#id = id;
    this.#lease = { key: worker.connection.key("lease", id), token: newId() };
    const onFailure = (error: unknown): void => {
      this.#valkeyError ??= error;
    };
    this.#store = new ValkeyStore(worker.connection, { lease: this.#lease, onFailure });
  }

  /** Rejects only on an error from Valkey, so that BullMQ retries. `lastError` is what it last rejected with. */
  async execute(lastError?: string): Promise<JobResult> {
    const worker = this.#worker;
    const handBack = (): void => this.#stop.abort();
    worker.closing.addEventListener("abort", handBack);
    try {
      let claimed = await this.#claim();
      // Runs that crashed together are kept apart on their last attempt, so that only the cause of the crash fails.
      if (claimed === "suspect" && !worker.suspect) {
        worker.suspect = this;
        claimed = await this.#claim("last");
      }
      if (typeof claimed === "string") return claimed === "over" ? "stopped" : (claimed as JobResult);
      const progress = new ProgressReporter(this.#lease.token, this.#scrub, (args) => this.#report(args));
      const stop = await this.#attempt(claimed, progress, lastError).catch((error) => this.#toFailure(error));
      const result = await this.#release(progress, stop);
      if (result === "stopped") this.#folder?.releaseIfUnused();
      return result;
    } finally {
      worker.closing.removeEventListener("abort", handBack);
      this.#clearSuspect();
    }
  }

  /** Returns the run's Valkey hash, or why this worker cannot have it. It waits out a silent worker's grace period. */
  async #claim(attempt = ""): Promise<unknown> {
    const { lockDuration, closing } = this.#worker;
    for (;;) {
      const claimed = await this.#call("claim", [lockDuration, gracePeriod(lockDuration), attempt]);
      if (claimed !== "silent") return claimed;
      if (closing.aborted) return "busy";
      await sleep(claimInterval);
    }
  }

  /** Undefined if the run was cancelled before it started, or is handed back. */
  async #attempt(claimed: unknown, progress: ProgressReporter, lastError?: string): Promise<RunStop | undefined> {
    const record = parseRecord(this.#id, claimed);
    if (record.cancel) return undefined;
    if (record.crashes >= maxCrashes || record.restarts >= maxRestarts) throw workerLostError(record, lastError);
    if (this.#worker.closing.aborted) return undefined;
    const { reason, output, warnings, ...rest } = await this.#launch(record, progress);
    const isHandedBack = reason === "aborted" && !this.#isCancelled;
    return isHandedBack ? undefined : { reason, output, warnings: [...warnings], details: detailsSchema.parse(rest) };
  }

  #toFailure(error: unknown): RunStop {
    const warnings = this.#run?.reporter.warnings;
    return { reason: "failed", warnings, refused: this.#refused, error: describeError(error) };
  }

  readonly #scrub = (text: string): string => (this.#run ?? this.#worker).secrets.scrub(text);

  #clearSuspect(): void {
    if (this.#worker.suspect === this) this.#worker.suspect = undefined;
  }

  async #launch(record: RunRecord, progress: ProgressReporter): Promise<RunResult & { output: unknown }> {
    const { servable, options, connection } = this.#worker;
    const [id, store] = [this.#id, this.#store];
    const isSaved = await store.run(id).exists();
    const served = await createServedRun(servable, options);
    const { execution } = served;
    const { run } = execution;
    const { budget: changes, ...limits } = record.settings;
    this.#refused = Object.keys(limits).filter((name) => !served.optionNames.includes(name));
    const folder = this.#setUp(run, record, isSaved);
    await progress.flush({ folder: folder.name });

    const answers = await readAnswers(connection, id);
    for (const question of answers.keys()) await this.#takeAnswer(question);
    this.#forwardEvents(served, progress, answers);
    this.#resetCrashCountsOnProgress(run, record, progress);
    reportFiles(run, record, folder, progress);

    if (isSaved) await load(execution, id, store);
    applyBudget(run, record.isFresh || !isSaved ? changes : undefined, options.budget);
    // Like the `answers` option, so that the run itself warns if it no longer asks one of these questions.
    for (const question of run.services.questions.open) {
      const answer = await this.#takeAnswer(question.id);
      if (answer !== undefined) run.services.questions.answer(answer, question.id);
    }
    return launch(execution, served.launchInput(record, isSaved), { store, signal: this.#stop.signal });
  }

  /** Gives the run the worker's options, and its own id, folder and rate limiter. */
  #setUp(run: AgentRun, record: RunRecord, isSaved: boolean): RunFolder {
    const { options, connection, lockDuration, secrets } = this.#worker;
    this.#run = run;
    run.secrets.addAll(secrets);
    configure(run, { ...options, budget: undefined });
    const folder = new RunFolder(run.services.workspace.path, connection.queue.name, this.#id, record, isSaved);
    this.#folder = folder;
    folder.assertHasItsFiles();
    configure(run, { workspace: folder.path, human: this.#withValkeyAnswers(run.services.questions.human) });
    run.identity = { id: this.#id, started: new Date(record.submitted).toISOString() };
    run.isUnattended = true;
    run.rateLimiter = valkeyRateLimiter(connection, lockDuration, this.#lease, () => this.#stop.abort());
    return folder;
  }

  #forwardEvents(served: ServedRun, progress: ProgressReporter, answers: ReadonlyMap<string, HumanAnswer>): void {
    const { run } = served.execution;
    const { questions } = run.services;
    served.messages$?.subscribe((message) =>
      progress.add({ type: "message", message, run: this.#id, time: Date.now() }),
    );
    run.reporter.events$.subscribe((event) => {
      // For its subscribers, a run that moves to another worker has not ended.
      const isMoving =
        event.type === "runEnd" && (this.#valkeyError || (event.reason === "aborted" && !this.#isCancelled));
      if (event.type === "delivery" || isMoving) return;
      progress.add(event);
      if (event.type === "runStart") {
        this.#hasStarted = true;
        // Journalled now, so that an answer is kept if the run stops again before it reaches that question.
        for (const { id } of questions.open) {
          const answer = answers.get(id);
          if (answer !== undefined) questions.answer(answer, id);
        }
        progress.follow(run);
        // At once, so that Valkey has it before the first step's entries.
        void progress.flush({ isFresh: 0, name: run.name });
      }
      this.#worker.onEvent?.(event);
    });
  }

  /** Any finished step resets `crashes`. A finished action or node resets `restarts` too. */
  #resetCrashCountsOnProgress(run: AgentRun, { crashes, restarts }: RunRecord, progress: ProgressReporter): void {
    const unsubscribe = run.journal.subscribe(({ path }) => {
      if (path === undefined || !run.isRunning) return;
      const isOutermost = !path.includes("/");
      if (isOutermost) unsubscribe();
      if (restarts > 0 || crashes > 0) void progress.flush({ crashes: 0, ...(isOutermost && { restarts: 0 }) });
      if (isOutermost || restarts < maxRestarts - 1) this.#clearSuspect();
    });
  }

  /** Takes an answer from Valkey, or else asks the team's own `human`. It never asks at the worker's console. */
  #withValkeyAnswers(own: Human | undefined): Human {
    return async (question) => {
      const answer = (await this.#takeAnswer(question.id)) ?? (await own?.(question));
      if (answer === undefined || answer === null) this.#unanswered.add(question.id);
      return answer;
    };
  }

  #takeAnswer(question: string): Promise<HumanAnswer | undefined> {
    return takeAnswer(this.#worker.connection, this.#id, this.#lease.token, question);
  }

  async #report(args: (string | number)[]): Promise<void> {
    const reply = await this.#call("report", args).catch((error) => {
      this.#valkeyError ??= error;
      return "lost";
    });
    this.#isCancelled ||= reply === "cancel";
    if (reply) this.#stop.abort();
  }

  /** Without a `stop`, the run goes back to the queue. */
  async #release(progress: ProgressReporter, stop: RunStop | undefined): Promise<JobResult> {
    const { reason, ...outcome } = stop ?? {};
    await progress.end(reason && !this.#valkeyError ? { outcome: JSON.stringify(outcome) } : {});
    if (this.#valkeyError) {
      if ((await this.#call("giveUp", [])) === "lost") return "lost";
      throw this.#valkeyError;
    }
    // If the run has not started, any answer may still be needed.
    const open = this.#hasStarted && this.#run?.services.questions.open.map(({ id }) => [id, true]);
    const lists = [open ? Object.fromEntries(open) : false, [...this.#unanswered]];
    const args = [reason ?? "", this.#worker.keep, ...lists.map((list) => JSON.stringify(list))];
    return (await this.#call("release", args)) as JobResult;
  }

  #call(script: "claim" | "report" | "giveUp" | "release", args: (string | number)[]): Promise<unknown> {
    return this.#worker.connection.runScript(script, this.#id, [this.#lease.token, ...args]);
  }
}

/** Keeps `hasFiles` up to date, so that a worker without the run's folder can refuse the run. */
function reportFiles(run: AgentRun, { hasFiles }: RunRecord, folder: RunFolder, progress: ProgressReporter): void {
  let reported = hasFiles;
  run.journal.subscribe(() => {
    if (!run.isRunning || run.savedWorkspace === undefined || folder.hasFiles === reported) return;
    reported = !reported;
    void progress.flush({ hasFiles: Number(reported) });
  });
}

function workerLostError({ crashes }: RunRecord, lastError: string | undefined): TroupeError {
  const [times, work] = crashes >= maxCrashes ? [maxCrashes, "a step"] : [maxRestarts, "an action or a node"];
  const what = `The run lost its worker ${times} times in a row without finishing ${work}.`;
  const why = lastError
    ? `The last error was: ${lastError}`
    : "Its code may crash the process, run out of memory, or block it for longer than a lock lasts. Look at the workers' logs.";
  return new TroupeError("WORKER_LOST", `${what} ${why} Then resume it.`);
}
