import type { Entry } from "../run/entries.js";
import { nameOf, nodeAt } from "../run/paths.js";
import type { MessageView, StepDetail, StepView, Wait } from "./view.js";

const toolName = /^(?:[0-9a-f]{16}#\d+|tool) (.*) [0-9a-f]{12}#\d+$/;
const mostNews = 100;

/** One try at a step. It is made when the first thing inside it is heard of, and learns what it is as more is. */
export class Step {
  readonly id: string;
  readonly path: string;
  readonly parent: Step | undefined;
  readonly children: Step[] = [];
  kind: StepView["kind"];
  /** Set once it is known better than from its path. */
  title: string | undefined;
  /** For an action. */
  role: string | undefined;
  round: number | undefined;
  state: StepView["state"] = "running";
  start: number;
  end: number | undefined;
  /** Its result or its error. */
  entry: Entry | undefined;
  /** What a tool or a person was given, while there is no entry to tell. */
  input: string | undefined;
  /** Of earlier tries that it has been resumed after. */
  readonly errors: string[] = [];
  readonly retries: StepDetail["retries"][number][] = [];
  readonly failedTries: NonNullable<StepView["failedTries"]>[number][] = [];
  readonly waits: Wait[] = [];
  /** All the stops of its run, if it was carried on after one. */
  stops: readonly Wait[] = [];
  from: readonly string[] | undefined;
  news: readonly string[] | undefined;
  /** What it added to the conversation. */
  readonly said: Said[] = [];

  constructor(id: string, path: string, parent: Step | undefined, start: number) {
    this.id = id;
    this.path = path;
    this.parent = parent;
    this.start = start;
    this.kind = toolName.test(nameOf(path)) ? "tool" : "other";
    parent?.children.push(this);
  }

  get isOpen(): boolean {
    return this.state === "running" || this.state === "waiting";
  }

  get error(): string | undefined {
    return this.state === "failed" ? Object(this.entry?.value).message : undefined;
  }

  get isTurn(): boolean {
    return this.kind === "action" || this.kind === "node";
  }

  /** Itself and the steps that it lies in, innermost first. */
  get lineage(): Step[] {
    return [this, ...(this.parent?.lineage ?? [])];
  }

  /** The id of the innermost node that it is or lies in. */
  get node(): string | undefined {
    const outer = this.parent?.node;
    return this.kind === "node" ? nodeAt(this.path, outer) : outer;
  }

  get actor(): string {
    if (this.kind === "node") return this.node as string;
    return this.role ?? this.parent?.actor ?? nameOf(this.path).replace(/#\d.*/, "");
  }

  get view(): StepView {
    const { id, kind, state, start, end, from } = this;
    const name = nameOf(this.path);
    const plain = toolName.exec(name)?.[1] ?? name.replace(/ [0-9a-f]{8,}(#\d+)?$|#\d+(?=\.|$)/g, "");
    // Open to the end of the timeline, since nobody knows when the answer will come.
    const own = kind === "answer" ? [{ from: start, to: end ?? Date.now(), on: "person" } as const] : this.waits;
    const stops = this.stops.map((stop) => ({ ...stop, to: Math.min(stop.to, end ?? Infinity) }));
    const waits = [...own, ...stops.filter(({ from, to }) => start <= from && from < to && to < Infinity)];
    return {
      id,
      parent: this.parent?.id,
      kind,
      title: this.title ?? plain,
      actor: this.actor,
      round: this.lineage.find(({ round }) => round !== undefined)?.round,
      state,
      start,
      end,
      usage: this.entry?.usage,
      failedTries: this.failedTries.length > 0 ? this.failedTries : undefined,
      waits: waits.length > 0 ? waits : undefined,
      from,
      news: this.news?.slice(0, mostNews),
    };
  }
}

/** A message of the conversation. */
export class Said {
  fields: Omit<MessageView, "actor" | "step">;
  readonly #step: Step | undefined;
  readonly #sender: string | undefined;

  /** Without a `sender`, it is from the step's actor. */
  constructor(fields: Said["fields"], step?: Step, sender?: string) {
    this.fields = fields;
    this.#step = step;
    this.#sender = sender;
    step?.said.push(this);
  }

  get view(): MessageView {
    return { ...this.fields, actor: this.#sender ?? this.#step?.actor ?? "", step: this.#step?.id };
  }
}
