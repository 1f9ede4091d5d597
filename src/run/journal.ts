import { withinSizeLimit } from "../store/errors.js";
import { RepeatWriter } from "../store/repeats.js";
import type { RunStore } from "../store/store.js";
import type { Entry, FinishedStep, NewEntry } from "./entries.js";
import { lastSlashIn } from "./paths.js";

interface ResultNode {
  finished?: FinishedStep;
  children?: Map<string, ResultNode>;
}

/**
 * All that has happened in a run, in order. State changes only by following it, through the same listeners
 * in a live run and in a resume, so the two cannot differ.
 */
export class Journal {
  /** The number of the newest entry. */
  length = 0;
  /** Why the store takes no more entries, or soon will not. Nothing new may start until it is attached again. */
  failure: unknown;
  readonly #results: ResultNode = {};
  readonly #used = new WeakSet<FinishedStep>();
  /** Replaced on each change, so that a listener may unsubscribe while it is called. */
  #listeners: readonly ((entry: Entry) => void)[] = [];
  readonly #conceal: (json: string) => string;
  #store: RunStore | undefined;
  #repeats = new RepeatWriter();
  /** Set once an entry was not written, since no later one may be written before it. */
  #hasGap = false;
  /** Entries made while no store could take them. Undefined in a run that is not saved. */
  #unwritten: Entry[] | undefined = [];
  /** The records that a loaded snapshot counts, and that a kill kept out of the store. */
  #missing: string[] = [];

  constructor(conceal: (json: string) => string) {
    this.#conceal = conceal;
  }

  get hasUnwritten(): boolean {
    return Boolean(this.#unwritten?.length);
  }

  /** Returns the way to unsubscribe. */
  subscribe(listener: (entry: Entry) => void): () => void {
    this.#listeners = [...this.#listeners, listener];
    return () => {
      this.#listeners = this.#listeners.filter((other) => other !== listener);
    };
  }

  /** Writes an entry and applies it. It never throws over the store: see `failure`. */
  append({ kind, path, value, usage, prompt, from, stamp }: NewEntry, began?: number): Promise<void> | undefined {
    const time = Date.now();
    const took = (began && time - began) || undefined;
    // Every field is named, since V8 is faster when all entries have one shape.
    const fields = { n: this.length + 1, time, took, kind, path, value, usage, prompt, from, stamp };
    const entry = fields satisfies Record<keyof Entry, unknown> as Entry;
    const written = this.#unwritten && this.#write(entry);
    this.apply(entry);
    return written;
  }

  /** Applies an entry that is already stored. */
  apply(entry: Entry): void {
    const { n, kind, path, value } = entry;
    this.length = n;
    if (path !== undefined) this.setResult({ n, kind, path, value });
    if (kind === "discard") for (const discarded of value) this.deleteResult(discarded);
    for (const listener of this.#listeners) listener(entry);
  }

  /** Call it once the store is open, before anything else is saved there. */
  async writeMissing(store: RunStore | undefined): Promise<void> {
    for (const record of this.#missing.splice(0)) await store?.append(record);
  }

  /** From now on entries go to this store, starting with any that had to wait. It may say that it has the earlier ones. */
  async attach(store: RunStore | undefined, hasEarlier = false): Promise<void> {
    const waiting = this.#unwritten ?? [];
    this.#store = store;
    if (!hasEarlier || this.failure) this.#repeats = new RepeatWriter();
    this.failure = undefined;
    this.#hasGap = false;
    this.#unwritten = store ? [] : undefined;
    await Promise.all(waiting.map((entry) => this.#write(entry)));
  }

  detach(): void {
    this.#store = undefined;
  }

  /** Sets `failure` if the answers of so many calls could not be saved. Those in flight are still written. */
  reserve(calls: number): void {
    try {
      if (!this.failure) this.#store?.reserve?.(calls);
    } catch (error) {
      this.failure = error;
    }
  }

  /** Starts over from a snapshot that includes this many entries. */
  reset(length: number, missing: string[]): void {
    this.#missing = missing;
    this.length = length;
    this.#results.children = undefined;
    this.#repeats = new RepeatWriter();
    this.#unwritten = [];
  }

  /** Keeps a step's result. The results of the steps inside it are no longer needed. */
  setResult(finished: FinishedStep): void {
    const node = this.#findOrCreate(finished.path);
    node.finished = finished;
    node.children = undefined;
  }

  /** The result of a step, if it has one. It then counts as used. */
  useResult(path: string): FinishedStep | undefined {
    const finished = this.#find(path)?.finished;
    if (finished) this.#used.add(finished);
    return finished;
  }

  wasUsed(step: FinishedStep): boolean {
    return this.#used.has(step);
  }

  /** What earlier attempts at this step finished, marked as unused. Unchanged code uses all of it again. */
  beginAttempt(path: string): FinishedStep[] | undefined {
    if (!this.#find(path)) return undefined;
    const earlier = this.finishedWithin(path);
    for (const step of earlier) this.#used.delete(step);
    return earlier;
  }

  /** The finished steps inside an unfinished one, or with "" in the whole run, oldest first. */
  finishedWithin(path: string): FinishedStep[] {
    const collect = (node: ResultNode): FinishedStep[] =>
      node.finished ? [node.finished] : [...(node.children?.values() ?? [])].flatMap(collect);
    const node = this.#find(path);
    return node ? collect(node).sort((a, b) => a.n - b.n) : [];
  }

  /** Frees a result, as when its scheduler has taken it into its own state. */
  deleteResult(path: string): void {
    const slash = lastSlashIn(path);
    this.#find(path.slice(0, Math.max(slash, 0)))?.children?.delete(path.slice(slash + 1));
  }

  #find(path: string): ResultNode | undefined {
    let node: ResultNode | undefined = this.#results;
    // Most paths have one segment, and `split` is slow.
    if (!path.includes("/")) return path === "" ? node : node.children?.get(path);
    for (const name of path.split("/")) node = node?.children?.get(name);
    return node;
  }

  #findOrCreate(path: string): ResultNode {
    const slash = lastSlashIn(path);
    const parent = slash < 0 ? this.#results : this.#findOrCreate(path.slice(0, slash));
    const name = path.slice(slash + 1);
    parent.children ??= new Map();
    const node = parent.children.get(name) ?? { finished: undefined, children: undefined };
    parent.children.set(name, node);
    return node;
  }

  #write(entry: Entry): Promise<void> | undefined {
    if (!this.#store || this.#hasGap) return void this.#unwritten?.push(entry);
    try {
      const record = withinSizeLimit("an entry of the journal", () => this.#conceal(JSON.stringify(entry)));
      return this.#store.append(this.#repeats.shorten(record))?.catch((error) => this.#fail(entry, error));
    } catch (error) {
      if (entry.prompt === undefined) return this.#fail(entry, error);
      // The answer may fit without its prompt, which a resume does not need.
      this.failure ??= error;
      this.#repeats = new RepeatWriter();
      return this.#write({ ...entry, prompt: undefined });
    }
  }

  #fail(entry: Entry, error: unknown): undefined {
    this.failure ??= error;
    this.#hasGap = true;
    this.#unwritten?.push(entry);
  }
}
