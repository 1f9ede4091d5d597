import { isTeam, parseEntries } from "../history/saved.js";
import type { RunReader } from "../store/store.js";
import { stepDetail } from "./detail.js";
import { damagedSummary, type RunAccess, type RunSource } from "./source.js";
import { Trace } from "./trace.js";
import type { QuestionView, RunSummary, StepDetail } from "./view.js";

export interface InspectorOptions {
  readonly source: RunSource;
  /** Turns the arguments of a troupe command into a line for a shell. */
  commandLine(args: string[]): string;
}

/** One run that a page has open, kept up to date with its journal. */
export class WatchedRun {
  readonly access: RunAccess;
  summary: RunSummary;
  /** A new one whenever the run had to be read again. Undefined if it cannot be read, or has not begun. */
  trace: Trace | undefined;
  readonly #commandLine: InspectorOptions["commandLine"];
  #readMore: RunReader["readNewRecords"] | undefined;
  #refreshing: Promise<void> | undefined;

  constructor(summary: RunSummary, { source, commandLine }: InspectorOptions) {
    this.access = source.open(summary);
    this.summary = summary;
    this.#commandLine = commandLine;
  }

  get questions(): QuestionView[] {
    return (this.trace?.progress.questions ?? []).map(({ path, ...question }) => ({
      ...question,
      step: this.trace?.steps.at(path)?.id ?? path,
      locked: this.access.lockReason(question.id),
    }));
  }

  get notes(): string[] {
    const { live, resumeCommand } = this.access;
    const isPartial = this.trace?.history.isComplete === false && this.summary.state !== "running";
    return [
      ...(isPartial ? ["Its journal does not go back to its start, so earlier steps are not shown."] : []),
      ...(live?.warnings ?? []),
      ...(resumeCommand ? [`To resume: ${this.#commandLine(resumeCommand)}`] : []),
    ];
  }

  refresh(): Promise<void> {
    this.#refreshing ??= this.#catchUp()
      .catch((error) => {
        const { key, location } = this.summary;
        [this.trace, this.#readMore] = [undefined, undefined];
        this.summary = { ...damagedSummary(location, error), key };
      })
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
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

  async #catchUp(): Promise<void> {
    // First, so that all entries of a stopped run are read.
    const summary = await this.access.summary();
    if (summary.state === "damaged") throw summary.error;
    const added = await this.#readMore?.();
    const history = this.trace?.history;
    const entries = history && added && parseEntries(history.saved, added, { reader: history.reader });
    // What the user adds to a role between runs is only in the snapshot.
    const rolesChanged = entries?.some(({ kind, value }) => kind === "start" && value.cast);
    if (entries && !rolesChanged && this.trace?.history.entries.length)
      for (const entry of entries) this.trace.apply(entry);
    else if (entries?.length !== 0) {
      const reader = await this.access.peek();
      [this.trace, this.#readMore] = [reader && new Trace(reader), reader?.readNewRecords];
    }
    this.summary = summary;
    // New entries mean that the summary may be out of date.
    if (summary.state !== "running" && !entries?.length) this.trace?.tree.interrupt();
  }
}
