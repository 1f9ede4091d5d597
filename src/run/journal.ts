import { z } from "zod";
import type { RunStore } from "../store/store.js";
import { chargeSchema } from "./budget/ledger.js";

export const entrySchema = z.object({
  /** Counts from 1 through the whole run. */
  n: z.int().positive(),
  time: z.number(),
  kind: z.string(),
  /** Present if the entry is the result of a step. */
  path: z.string().optional(),
  value: z.unknown().optional(),
  usage: chargeSchema.optional(),
  /** What was asked. It is kept for people to read; recovery does not need it. */
  prompt: z.unknown().optional(),
  /** How many milliseconds before `time` its step began. Like `from`, it is only for people. */
  took: z.number().optional(),
  /** The nodes that set a node off. */
  from: z.array(z.string()).optional(),
  /** Of a workspace: shows that the run used that very folder, so that a fork may copy it. */
  stamp: z.string().optional(),
});
export type Entry = z.infer<typeof entrySchema>;

export const finishedStepSchema = entrySchema.pick({ n: true, kind: true, value: true }).extend({ path: z.string() });
export type FinishedStep = z.infer<typeof finishedStepSchema>;

interface StepNode {
  finished?: FinishedStep;
  children?: Map<string, StepNode>;
}

/**
 * All that has happened in a run, in order. State changes only by following it, through the same listeners
 * in a live run and in recovery, so the two cannot drift apart.
 */
export class Journal {
  /** The number of the newest entry. */
  length = 0;
  /** Why the store takes no more entries, or soon will not. Nothing new may start until it is attached again. */
  failure: unknown;
  readonly #steps: StepNode = {};
  readonly #replayed = new WeakSet<FinishedStep>();
  readonly #listeners = new Set<(entry: Entry) => void>();
  readonly #scrub: (text: string) => string;
  #store: RunStore | undefined;
  /** Set once an entry was not written, since no later one may overtake it. */
  #hasGap = false;
  /** Entries made while no store could take them. Undefined in a run that is not saved. */
  #unwritten: Entry[] | undefined = [];

  constructor(scrub: (text: string) => string) {
    this.#scrub = scrub;
  }

  get hasUnwritten(): boolean {
    return Boolean(this.#unwritten?.length);
  }

  /** Returns the way to stop following. */
  follow(listener: (entry: Entry) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Writes an entry and applies it. It never throws over the store: see `failure`. */
  append(fields: Omit<Entry, "n" | "time" | "took">, began?: number): Promise<void> | undefined {
    const time = Date.now();
    const entry = { n: this.length + 1, time, took: (began && time - began) || undefined, ...fields };
    const written = this.#write(entry);
    this.apply(entry);
    return written;
  }

  /** Applies an entry that is already stored. */
  apply(entry: Entry): void {
    const { n, kind, path, value } = entry;
    this.length = n;
    if (path !== undefined) this.remember({ n, kind, path, value });
    if (kind === "discard") for (const discarded of value as string[]) this.forget(discarded);
    for (const listener of this.#listeners) listener(entry);
  }

  /** From now on entries go to this store, starting with any that had to wait. */
  async attach(store: RunStore | undefined): Promise<void> {
    const waiting = this.#unwritten ?? [];
    this.#store = store;
    this.failure = undefined;
    this.#hasGap = false;
    this.#unwritten = store ? [] : undefined;
    await Promise.all(waiting.map((entry) => this.#write(entry)));
  }

  /** Sets `failure` if the answers of so many calls could not be saved. Those under way are still written. */
  reserve(calls: number): void {
    try {
      if (!this.failure) this.#store?.reserve?.(calls);
    } catch (error) {
      this.failure = error;
    }
  }

  /** Starts over from a snapshot that includes this many entries. */
  reset(length: number): void {
    this.length = length;
    this.#steps.children = undefined;
    this.#unwritten = [];
  }

  detach(): void {
    this.#store = undefined;
  }

  /** Keeps a step's result for replay. What happened inside the step is no longer needed. */
  remember({ n, kind, path, value }: FinishedStep): void {
    let node = this.#steps;
    for (const name of path.split("/")) {
      node.children ??= new Map();
      const child = node.children.get(name) ?? {};
      node.children.set(name, child);
      node = child;
    }
    node.finished = { n, kind, path, value };
    node.children = undefined;
  }

  /** The result of a step, if it has one. */
  replay(path: string): FinishedStep | undefined {
    const finished = this.#find(path.split("/"))?.finished;
    if (finished) this.#replayed.add(finished);
    return finished;
  }

  /** What an earlier try at this step finished. A faithful replay asks for all of it again. */
  beginReplay(path: string): FinishedStep[] {
    const earlier = this.#find(path.split("/")) ? this.finishedWithin(path) : [];
    for (const step of earlier) this.#replayed.delete(step);
    return earlier;
  }

  wasReplayed(step: FinishedStep): boolean {
    return this.#replayed.has(step);
  }

  /** The finished steps inside an unfinished one, or with "" in the whole run, oldest first. */
  finishedWithin(path: string): FinishedStep[] {
    const collect = (node: StepNode): FinishedStep[] =>
      node.finished ? [node.finished] : [...(node.children?.values() ?? [])].flatMap(collect);
    return collect(this.#find(path === "" ? [] : path.split("/")) ?? {}).sort((a, b) => a.n - b.n);
  }

  /** Frees a result that its scheduler has taken into its own state. */
  forget(path: string): void {
    const names = path.split("/");
    this.#find(names.slice(0, -1))?.children?.delete(names.at(-1) as string);
  }

  #find(names: string[]): StepNode | undefined {
    return names.reduce<StepNode | undefined>((node, name) => node?.children?.get(name), this.#steps);
  }

  #write(entry: Entry): Promise<void> | undefined {
    const fail = (error: unknown): undefined => {
      this.failure ??= error;
      this.#hasGap = true;
      this.#unwritten?.push(entry);
    };
    if (!this.#store || this.#hasGap) return void this.#unwritten?.push(entry);
    try {
      return this.#store.append(this.#scrub(JSON.stringify(entry)))?.catch(fail);
    } catch (error) {
      if (entry.prompt === undefined) return fail(error);
      // The answer may fit without its prompt, which recovery does not need.
      this.failure ??= error;
      return this.#write({ ...entry, prompt: undefined });
    }
  }
}
