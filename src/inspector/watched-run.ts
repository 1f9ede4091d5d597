import { setTimeout as sleep } from "node:timers/promises";
import { isTeam, parseEntries } from "../history/saved.js";
import type { HumanAnswer } from "../human/question.js";
import type { RunReader } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import { stepDetail } from "./detail.js";
import { damagedSummary, type RunAccess, type RunSource } from "./source.js";
import { Trace } from "./trace.js";
import type { QuestionView, RunSummary, StepDetail } from "./view.js";

export interface InspectorOptions {
  readonly source: RunSource;
  /** Turns the arguments of a troupe command into a line for a shell. */
  commandLine(args: string[]): string;
}

/** In milliseconds: how long a caller waits for a run that has been read before, and when the page is told of the delay. */
const maxRefreshWait = 500;
const slowRefresh = 3000;

/** One run that a page has open, kept up to date with its journal. */
export class WatchedRun {
  readonly access: RunAccess;
  summary: RunSummary;
  /** A new one whenever the run had to be read again. Undefined if it cannot be read, or has not begun. */
  trace: Trace | undefined;
  readonly #commandLine: InspectorOptions["commandLine"];
  readonly #source: RunSource;
  #readMore: RunReader["readNewRecords"] | undefined;
  #refreshing: { readonly done: Promise<void>; readonly since: number } | undefined;
  /** Why the store failed at the last refresh. */
  #failure: string | undefined;
  #answering: Promise<unknown> = Promise.resolve();

  constructor(summary: RunSummary, { source, commandLine }: InspectorOptions) {
    this.access = source.open(summary);
    this.summary = summary;
    this.#source = source;
    this.#commandLine = commandLine;
  }

  get questions(): QuestionView[] {
    return (this.trace?.progress.questions ?? []).map(({ path, ...question }) => ({
      ...question,
      step: this.trace?.steps.at(path)?.id ?? path,
      locked: this.access.lockReason(question.id),
      needsResume: this.#resumeCommand && true,
    }));
  }

  get notes(): string[] {
    const resumeCommand = this.#resumeCommand;
    const hasPlaceholder = resumeCommand?.some((word) => word.endsWith("=..."));
    const isPartial = this.trace?.history.isComplete === false && this.summary.state !== "running";
    return [
      ...(isPartial ? ["Its journal does not go back to its start, so earlier steps are not shown."] : []),
      ...(this.access.live?.warnings ?? []),
      ...(hasPlaceholder ? ['A variable that may be a secret is not saved. Put its value in place of "...".'] : []),
      ...(resumeCommand ? [`To resume: ${this.#commandLine(resumeCommand)}`] : []),
    ];
  }

  /** Why the run cannot be kept up to date at the moment. */
  get outage(): string | undefined {
    const isSlow = this.#refreshing && performance.now() - this.#refreshing.since > slowRefresh;
    return this.#source.outage ?? this.#failure ?? (isSlow ? "The store does not answer." : undefined);
  }

  get #resumeCommand(): string[] | undefined {
    const resume = this.trace?.resume;
    const command = resume && this.access.resumeCommand(resume.words);
    const { reason = "running", usage } = this.summary;
    return command && [...command, ...resume.limits(reason, usage)];
  }

  /** Reads what is new. If the store is slow, it returns early with the run as it was last seen. */
  refresh(): Promise<void> {
    const done = this.#startRefresh();
    return this.trace ? Promise.race([done, sleep(maxRefreshWait, undefined, { ref: false })]) : done;
  }

  /** Takes one answer at a time, so that of two for one question the second is refused. */
  answer(id: string, answer: HumanAnswer): Promise<void> {
    const { outage } = this;
    if (outage) throw new TroupeError("STORAGE_FAILED", `${outage} Your answer was not sent.`);
    const answered = this.#answering.then(async () => {
      await this.#refreshing?.done;
      await this.#startRefresh();
      const question = this.questions.find((each) => each.id === id);
      if (!question) throw new TroupeError("INVALID_ARGUMENT", "That question is no longer open.");
      // The only text that the page takes for a tool call is the reason for refusing it.
      const isReason = typeof answer === "string" && question.approval;
      await this.access.answer(id, isReason ? { approved: false, reason: answer } : answer);
    });
    this.#answering = answered.catch(() => {});
    return answered;
  }

  detail(id: string): StepDetail | undefined {
    const step = this.trace?.steps.byId.get(id);
    if (!this.trace || !step) return undefined;
    const { live, forkCommand } = this.access;
    const { saved, isComplete } = this.trace.history;
    const node = step.lineage.find(({ kind }) => kind === "node");
    const round = isTeam(saved) ? step.lineage.at(-1)?.round : undefined;
    const point = node ? ["--node", node.path] : round ? ["--round", String(round)] : undefined;
    const fork = isComplete && point && forkCommand ? this.#commandLine([...forkCommand, ...point]) : undefined;
    const question = this.trace.progress.questions.find(({ path }) => path === step.path);
    const prompt = live?.questions.get(question?.id ?? "")?.question.messages;
    return { ...stepDetail(this.trace, step), fork, ...(prompt && { prompt }) };
  }

  #startRefresh(): Promise<void> {
    this.#refreshing ??= {
      since: performance.now(),
      done: this.#catchUp()
        .catch((error) => this.#fail(error))
        .finally(() => {
          this.#refreshing = undefined;
        }),
    };
    return this.#refreshing.done;
  }

  #fail(error: unknown): void {
    const isOutage = error instanceof TroupeError && error.code === "STORAGE_FAILED";
    this.#readMore = undefined;
    this.#failure = isOutage ? error.message : undefined;
    if (isOutage) return;
    const { key, location } = this.summary;
    this.trace = undefined;
    this.summary = { ...damagedSummary(location, error), key };
  }

  async #catchUp(): Promise<void> {
    // First, so that all entries of a stopped run are read.
    const summary = await this.access.summary();
    if (summary.state === "damaged") throw summary.error;
    const added = await this.#readMore?.();
    const history = this.trace?.history;
    const entries = history && added && parseEntries(history.saved, added, { reader: history.reader });
    // What the user adds to a role between runs is only in the snapshot, and so are a graph's limits.
    const isGraph = history && !isTeam(history.saved);
    const needsSnapshot = entries?.some(({ kind, value }) => kind === "start" && (value.cast || isGraph));
    if (entries && !needsSnapshot && this.trace?.history.entries.length)
      for (const entry of entries) this.trace.apply(entry);
    else if (entries?.length !== 0) {
      const reader = await this.access.peek();
      [this.trace, this.#readMore] = [reader && new Trace(reader), reader?.readNewRecords];
    }
    this.summary = summary;
    this.#failure = undefined;
    // New entries mean that the summary may be out of date.
    if (summary.state !== "running" && !entries?.length) this.trace?.tree.interrupt();
  }
}
