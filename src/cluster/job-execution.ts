import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import type { runSetupSchema } from "../agent/run-options.js";
import { configure } from "../agent/run-options.js";
import type { Human, HumanAnswer } from "../human/question.js";
import type { RunEvent } from "../run/reporting/events.js";
import { describeError, type StopReason, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import type { Secrets } from "../util/secrets.js";
import { answersOf, takeAnswer } from "./answers.js";
import { restoreWithBudget } from "./budget.js";
import type { Connection } from "./connection.js";
import { gateOn } from "./rate-limiter.js";
import { Reports } from "./reports.js";
import { RunFolder } from "./run-folder.js";
import { claimInterval, graceOf, mostCrashes, mostRestarts } from "./scripts.js";
import { type Performer, performerOf, type Servable } from "./servable.js";
import { detailsSchema, type Outcome, type RunRecord, recordOf } from "./status.js";
import { type Lease, ValkeyStore } from "./valkey-store.js";

/** What all shifts of a worker have in common. */
export interface WorkerContext {
  readonly link: Connection;
  /** In milliseconds. */
  readonly lockDuration: number;
  /** Those that the worker knew of before any run, with the password of Valkey. */
  readonly secrets: Secrets;
  readonly servable: Servable;
  readonly options: z.output<typeof runSetupSchema>;
  /** How long a finished run is kept, in milliseconds. 0 is for ever. */
  readonly keep: number;
  /** Fires when the worker is to hand its runs back. */
  readonly closing: AbortSignal;
  readonly onEvent?: (event: RunEvent) => void;
  /** The one run here that may be what kills workers. */
  suspect?: JobExecution;
}

/** Where a shift leaves its run. A "suspect" one is queued and a "busy" one is another's. Both need a look a little later. */
export type Left = "queued" | "suspect" | "busy" | "waiting" | "stopped" | "lost";

type Ending = Outcome & { readonly reason: StopReason | "failed" };

/** One worker's time with one run: from taking its job until the run stops, is handed back, or is lost. */
export class JobExecution {
  readonly #place: WorkerContext;
  readonly #id: string;
  readonly #lease: Lease;
  readonly #store: ValkeyStore;
  readonly #stop = new AbortController();
  readonly #unanswered = new Set<string>();
  #performer: Performer | undefined;
  #folder: RunFolder | undefined;
  #refused: string[] | undefined;
  #hasStarted = false;
  #isCancelled = false;
  #failure: unknown;

  constructor(place: WorkerContext, id: string) {
    this.#place = place;
    this.#id = id;
    this.#lease = { key: place.link.keyOf("lease", id), token: newId() };
    this.#store = new ValkeyStore(place.link, id, this.#lease);
  }

  /** Rejects only over trouble with Valkey, for BullMQ to try again. `lastTrouble` is what it last rejected with. */
  async work(lastTrouble?: string): Promise<Left> {
    const place = this.#place;
    const handBack = (): void => this.#stop.abort();
    place.closing.addEventListener("abort", handBack);
    try {
      let claimed = await this.#claim();
      // Runs that died together are kept apart on their last try, so that only the guilty one fails.
      if (claimed === "suspect" && !place.suspect) {
        place.suspect = this;
        claimed = await this.#claim("last");
      }
      if (typeof claimed === "string") return claimed === "over" ? "stopped" : (claimed as Left);
      const reports = new Reports(this.#lease.token, this.#scrub, (args) => this.#report(args));
      const ending = await this.#attempt(claimed, reports, lastTrouble).catch((error) => this.#failureOf(error));
      const left = await this.#release(reports, ending);
      if (left === "stopped") this.#folder?.releaseIfUnused();
      return left;
    } finally {
      place.closing.removeEventListener("abort", handBack);
      this.#clearSuspicion();
    }
  }

  /** Gives the run's hash, or why it is not this worker's. A worker that has fallen silent is waited for. */
  async #claim(attempt = ""): Promise<unknown> {
    const { lockDuration, closing } = this.#place;
    for (;;) {
      const claimed = await this.#call("claim", [lockDuration, graceOf(lockDuration), attempt]);
      if (claimed !== "silent") return claimed;
      if (closing.aborted) return "busy";
      await sleep(claimInterval);
    }
  }

  async #attempt(claimed: unknown, reports: Reports, lastTrouble: string | undefined): Promise<Ending | undefined> {
    const record = recordOf(this.#id, claimed);
    if (record.cancel) return undefined;
    if (record.crashes >= mostCrashes || record.restarts >= mostRestarts) throw crashed(record, lastTrouble);
    if (this.#place.closing.aborted) return undefined;
    const { reason, output, warnings, ...rest } = await this.#play(record, reports);
    const isHandedBack = reason === "aborted" && !this.#isCancelled;
    return isHandedBack ? undefined : { reason, output, warnings: [...warnings], details: detailsSchema.parse(rest) };
  }

  #failureOf(error: unknown): Ending {
    const warnings = this.#performer?.run.reporter.warnings;
    return { reason: "failed", warnings, refused: this.#refused, error: describeError(error) };
  }

  readonly #scrub = (text: string): string => (this.#performer?.run ?? this.#place).secrets.scrub(text);

  #clearSuspicion(): void {
    if (this.#place.suspect === this) this.#place.suspect = undefined;
  }

  async #play(record: RunRecord, reports: Reports): ReturnType<Performer["play"]> {
    const { servable, options, link, lockDuration, secrets, onEvent } = this.#place;
    const id = this.#id;
    const saved = await this.#store.loadIfSaved();
    const performer = await performerOf(servable);
    this.#performer = performer;
    const { run } = performer;
    run.secrets.addAll(secrets);
    const { budget: changes, ...limits } = record.settings;
    this.#refused = Object.keys(limits).filter((name) => !performer.takes.includes(name));
    const { budget: most, ...setup } = options;
    configure(run, setup);
    const folder = new RunFolder(run.services.workspace.path, link.queue.name, id, record, saved !== undefined);
    this.#folder = folder;
    folder.assertHasItsFiles();
    await reports.flush({ folder: folder.name });
    configure(run, { workspace: folder.path, human: this.#humanBefore(run.services.questions.human) });
    Object.assign(run, {
      store: this.#store,
      isUnattended: true,
      rateLimiter: gateOn(link, lockDuration, this.#lease, () => this.#stop.abort()),
      identity: { id, started: new Date(record.submitted).toISOString() },
    });

    const answers = await answersOf(link, id);
    for (const question of answers.keys()) await this.#takeAnswer(question);

    performer.onMessage((message) => reports.add({ type: "message", message, run: id, time: Date.now() }));
    run.reporter.events$.subscribe((event) => {
      // To those who follow it, a run that changes hands has not ended.
      const changesHands =
        event.type === "runEnd" && (this.#hasLost || (event.reason === "aborted" && !this.#isCancelled));
      if (event.type === "delivery" || changesHands) return;
      reports.add(event);
      if (event.type === "runStart") {
        this.#hasStarted = true;
        // Into the journal, so that an answer is kept if the run stops again before it gets to that question.
        for (const question of run.services.questions.open) {
          const answer = answers.get(question.id);
          if (answer !== undefined) run.services.questions.answer(answer, question.id);
        }
        reports.follow(run);
        // At once, so that it is there before any work is.
        void reports.flush({ isFresh: 0, name: run.name });
      }
      onEvent?.(event);
    });
    const stopFollowing = run.journal.subscribe(({ path }) => {
      if (path === undefined || !run.isRunning) return;
      const isOutermost = !path.includes("/");
      if (isOutermost) stopFollowing();
      if (record.restarts > 0 || record.crashes > 0)
        void reports.flush({ crashes: 0, ...(isOutermost && { restarts: 0 }) });
      if (isOutermost || record.restarts < mostRestarts - 1) this.#clearSuspicion();
    });
    let { hasFiles } = record;
    run.journal.subscribe(() => {
      if (!run.isRunning || run.savedWorkspace === undefined || folder.hasFiles === hasFiles) return;
      hasFiles = !hasFiles;
      void reports.flush({ hasFiles: Number(hasFiles) });
    });

    const restore = saved && (() => performer.restore(saved));
    restoreWithBudget(run, restore, record.isFresh || !saved ? changes : undefined, most);
    // As `answers` does for a run in a folder, so that the run itself says if it no longer asks one of these.
    for (const question of run.services.questions.open) {
      const answer = await this.#takeAnswer(question.id);
      if (answer !== undefined) run.services.questions.answer(answer, question.id);
    }
    return performer.play(record, this.#stop.signal);
  }

  get #hasLost(): boolean {
    return Boolean(this.#store.failure ?? this.#failure);
  }

  /** An answer that has come by way of Valkey, or else the team's own `human`. Never the worker's console. */
  #humanBefore(own: Human | undefined): Human {
    return async (question) => {
      const answer = (await this.#takeAnswer(question.id)) ?? (await own?.(question));
      if (answer === undefined || answer === null) this.#unanswered.add(question.id);
      return answer;
    };
  }

  #takeAnswer(question: string): Promise<HumanAnswer | undefined> {
    return takeAnswer(this.#place.link, this.#id, this.#lease.token, question);
  }

  async #report(args: (string | number)[]): Promise<void> {
    const reply = await this.#call("report", args).catch((error) => {
      this.#failure ??= error;
      return "lost";
    });
    this.#isCancelled ||= reply === "cancel";
    if (reply) this.#stop.abort();
  }

  /** Without an ending, the run goes back to the queue. */
  async #release(reports: Reports, ending: Ending | undefined): Promise<Left> {
    const { reason, ...outcome } = ending ?? {};
    await reports.end(reason && !this.#hasLost ? { outcome: JSON.stringify(outcome) } : {});
    if (this.#hasLost) {
      if ((await this.#call("giveUp", [])) === "lost") return "lost";
      throw this.#store.failure ?? this.#failure;
    }
    // Unless the run has started, no answer is known to be of no more use.
    const open = this.#hasStarted && this.#performer?.run.services.questions.open.map(({ id }) => [id, true]);
    const lists = [open ? Object.fromEntries(open) : false, [...this.#unanswered]];
    const args = [reason ?? "", this.#place.keep, ...lists.map((list) => JSON.stringify(list))];
    return (await this.#call("release", args)) as Left;
  }

  #call(script: "claim" | "report" | "giveUp" | "release", args: (string | number)[]): Promise<unknown> {
    return this.#place.link.onRun(script, this.#id, [this.#lease.token, ...args]);
  }
}

function crashed({ crashes }: RunRecord, lastTrouble: string | undefined): TroupeError {
  const [times, work] = crashes >= mostCrashes ? [mostCrashes, "a step"] : [mostRestarts, "an action or a node"];
  const what = `The run lost its worker ${times} times in a row without finishing ${work}.`;
  const why = lastTrouble
    ? `The last trouble was: ${lastTrouble}`
    : "Its code may crash the process, run out of memory, or block it for longer than a lock lasts. Look at the workers' logs.";
  return new TroupeError("WORKER_LOST", `${what} ${why} Then resume it.`);
}
