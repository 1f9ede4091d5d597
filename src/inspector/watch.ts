import type { HumanAnswer } from "../human/question.js";
import { answerSaved } from "../record/answer.js";
import { entriesOf, isTeam } from "../record/saved.js";
import { TroupeError } from "../run/errors.js";
import type { Glimpse } from "../run/store.js";
import { detailOf } from "./detail.js";
import type { Live } from "./live.js";
import { damagedAt, type Shelf, summaryOf } from "./shelf.js";
import { Trace } from "./trace.js";
import type { QuestionView, RunSummary, StepDetail } from "./view.js";

export interface WatchOptions {
  readonly shelf: Shelf;
  readonly live?: Live;
  /** The words of a troupe command as a line for a shell. */
  commandLine(words: string[]): string;
}

const elsewhere = "The run is asking where it was started. To answer here, start it with --inspect.";

/** One run that a page has open, kept up with its journal. */
export class Watch {
  summary: RunSummary;
  /** A new one whenever the run had to be read anew. Undefined if it cannot be read. */
  trace: Trace | undefined;
  readonly #options: WatchOptions;
  #glimpse: Pick<Glimpse, "more" | "isOwned"> | undefined;
  #refreshing: Promise<void> | undefined;

  constructor(summary: RunSummary, options: WatchOptions) {
    this.summary = summary;
    this.#options = options;
  }

  /** Set if this process runs it. */
  get live(): Live | undefined {
    const { live } = this.#options;
    return live?.run === this.summary.key ? live : undefined;
  }

  get questions(): QuestionView[] {
    const isLocked = this.summary.state === "running" && !this.live;
    return (this.trace?.tally.questions ?? []).map(({ path, ...question }) => ({
      ...question,
      step: this.trace?.steps.at(path)?.id ?? path,
      locked: isLocked ? elsewhere : undefined,
    }));
  }

  get notes(): string[] {
    const { state, reason, location } = this.summary;
    const chronicle = this.trace?.chronicle;
    const canGoOn = state === "killed" || (state === "stopped" && reason !== "done");
    return [
      ...(chronicle && !chronicle.isWhole && state !== "running"
        ? ["Its journal does not go back to its start, so earlier steps are not shown."]
        : []),
      ...(this.live?.warnings ?? []),
      ...(canGoOn ? [`To carry on: ${this.#options.commandLine(["run", "FILE", "--recover-path", location])}`] : []),
    ];
  }

  refresh(): Promise<void> {
    this.#refreshing ??= this.#catchUp()
      .catch((error) => {
        const { key, location } = this.summary;
        [this.trace, this.#glimpse] = [undefined, undefined];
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
    const { saved, isWhole } = this.trace.chronicle;
    const node = step.lineage.find(({ kind }) => kind === "node");
    const round = isTeam(saved) ? step.lineage.at(-1)?.round : undefined;
    const point = node ? ["--node", node.path] : round ? ["--round", String(round)] : undefined;
    const fork = isWhole && point ? this.#options.commandLine(["fork", this.summary.location, ...point]) : undefined;
    const question = this.trace.tally.questions.find(({ path }) => path === step.path);
    const prompt = this.live?.asked.get(question?.id ?? "")?.question.messages;
    return { ...detailOf(this.trace, step), fork, ...(prompt && { prompt }) };
  }

  async answer(id: string, answer: HumanAnswer): Promise<void> {
    const { state, location } = this.summary;
    const asked = this.live?.asked.get(id);
    if (asked) return asked.answer(answer);
    if (state !== "running") return answerSaved(this.#options.shelf.source.storeAt(location), id, answer);
    throw new TroupeError("STORAGE_IN_USE", this.live ? "That question is no longer open." : elsewhere);
  }

  async #catchUp(): Promise<void> {
    // First, or a run that stops just after its journal was read would be taken for killed.
    const wasOwned = await this.#glimpse?.isOwned();
    const added = await this.#glimpse?.more();
    const entries = this.trace && added && entriesOf(this.trace.chronicle.saved, added);
    // What users change between runs is in the snapshot alone.
    const isRecast = entries?.some(({ kind, value }) => kind === "start" && Object(value).cast);
    if (entries && !isRecast) for (const entry of entries) this.trace?.take(entry);
    else await this.#read();
    const trace = this.trace as Trace;
    const { key, location } = this.summary;
    this.summary = { ...summaryOf(trace.tally, location, Boolean(wasOwned || (await this.#glimpse?.isOwned()))), key };
    if (this.summary.state === "killed") trace.interrupt();
  }

  /** From where it is now, since a newer run may have moved it aside. */
  async #read(): Promise<void> {
    const { shelf } = this.#options;
    const runs = await shelf.list();
    const now = runs.find(({ key }) => key === this.summary.key);
    const there = runs.find(({ location }) => location === this.summary.location);
    if (!now && there && there.state !== "damaged" && this.summary.state !== "damaged")
      throw new TroupeError("INVALID_SAVE", `Another run has taken its place in ${there.location}.`);
    this.summary = now ?? this.summary;
    const { more, isOwned, ...stored } = await shelf.source.storeAt(this.summary.location).peek();
    this.trace = new Trace(stored);
    this.#glimpse = { more, isOwned };
  }
}
