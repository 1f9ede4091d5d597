import { entriesOf, isTeam } from "../history/saved.js";
import type { RunReader } from "../store/store.js";
import { detailOf } from "./detail.js";
import { type Access, damagedAt, type Source } from "./source.js";
import { Trace } from "./trace.js";
import type { QuestionView, RunSummary, StepDetail } from "./view.js";

export interface WatchOptions {
  readonly source: Source;
  /** The words of a troupe command as a line for a shell. */
  commandLine(words: string[]): string;
}

/** One run that a page has open, kept up with its journal. */
export class Watch {
  readonly access: Access;
  summary: RunSummary;
  /** A new one whenever the run had to be read anew. Undefined if it cannot be read, or has not begun. */
  trace: Trace | undefined;
  readonly #commandLine: WatchOptions["commandLine"];
  #more: RunReader["more"] | undefined;
  #refreshing: Promise<void> | undefined;

  constructor(summary: RunSummary, { source, commandLine }: WatchOptions) {
    this.access = source.open(summary);
    this.summary = summary;
    this.#commandLine = commandLine;
  }

  get questions(): QuestionView[] {
    return (this.trace?.tally.questions ?? []).map(({ path, ...question }) => ({
      ...question,
      step: this.trace?.steps.at(path)?.id ?? path,
      locked: this.access.lockOn(question.id),
    }));
  }

  get notes(): string[] {
    const { live, toResume } = this.access;
    const isPartial = this.trace?.chronicle.isWhole === false && this.summary.state !== "running";
    return [
      ...(isPartial ? ["Its journal does not go back to its start, so earlier steps are not shown."] : []),
      ...(live?.warnings ?? []),
      ...(toResume ? [`To carry on: ${this.#commandLine(toResume)}`] : []),
    ];
  }

  refresh(): Promise<void> {
    this.#refreshing ??= this.#catchUp()
      .catch((error) => {
        const { key, location } = this.summary;
        [this.trace, this.#more] = [undefined, undefined];
        this.summary = { ...damagedAt(location, error), key };
      })
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  detail(id: string): StepDetail | undefined {
    const step = this.trace?.steps.byId.get(id);
    if (!this.trace || !step) return undefined;
    const { live, toFork } = this.access;
    const { saved, isWhole } = this.trace.chronicle;
    const node = step.lineage.find(({ kind }) => kind === "node");
    const round = isTeam(saved) ? step.lineage.at(-1)?.round : undefined;
    const point = node ? ["--node", node.path] : round ? ["--round", String(round)] : undefined;
    const fork = isWhole && point && toFork ? this.#commandLine([...toFork, ...point]) : undefined;
    const question = this.trace.tally.questions.find(({ path }) => path === step.path);
    const prompt = live?.asked.get(question?.id ?? "")?.question.messages;
    return { ...detailOf(this.trace, step), fork, ...(prompt && { prompt }) };
  }

  async #catchUp(): Promise<void> {
    // First, so that a run which is said to have stopped is all there.
    const summary = await this.access.summary();
    if (summary.state === "damaged") throw summary.error;
    const added = await this.#more?.();
    const entries = this.trace && added && entriesOf(this.trace.chronicle.saved, added);
    // What users change between runs is in the snapshot alone.
    const isRecast = entries?.some(({ kind, value }) => kind === "start" && Object(value).cast);
    if (entries && !isRecast && this.trace?.chronicle.entries.length)
      for (const entry of entries) this.trace.take(entry);
    else if (entries?.length !== 0) {
      const glimpse = await this.access.peek();
      [this.trace, this.#more] = [glimpse && new Trace(glimpse), glimpse?.more];
    }
    this.summary = summary;
    // Unless it has gone on since it was looked at.
    if (summary.state !== "running" && !entries?.length) this.trace?.interrupt();
  }
}
