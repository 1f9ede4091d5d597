import { type Attempt, errorMessage, isOpen } from "../history/saved-step.js";
import type { Session } from "../history/step-tree.js";
import type { Entry, StepKind } from "../run/entries.js";
import { nameOf, nodeAt } from "../run/paths.js";
import { clip } from "../util/text.js";
import type { MessageView, StepView, Wait } from "./view.js";

const toolName = /^(?:[0-9a-f]{16}#\d+|tool) (.*) [0-9a-f]{12}#\d+$/;
export const maxNews = 100;
const maxErrorLength = 500;

/** The kinds of step that the page draws in a way of their own. Any other is shown as "other". */
const viewKinds: Partial<Record<string, StepView["kind"]>> = {
  action: "action",
  node: "node",
  call: "call",
  answer: "answer",
  tool: "tool",
  exec: "tool",
  cell: "tool",
} satisfies Partial<Record<StepKind, StepView["kind"]>>;

/** An attempt at a step, with what the page shows of it besides. */
export class TraceStep {
  readonly attempt: Attempt;
  readonly id: string;
  readonly path: string;
  readonly parent: TraceStep | undefined;
  /** By default it is made from the path. */
  title: string | undefined;
  /** For an action, like the next two. */
  role: string | undefined;
  round: number | undefined;
  waitForTurn: Wait | undefined;
  /** What a tool or a person was given, while there is no entry that has it. */
  input: string | undefined;
  /** The nodes that triggered it, and the ids of the messages that did. */
  from: readonly string[] | undefined;
  news: readonly string[] | undefined;
  /** What it added to the conversation. */
  readonly messages: TraceMessage[] = [];
  readonly #sessions: readonly Session[];

  constructor(attempt: Attempt, parent: TraceStep | undefined, sessions: readonly Session[]) {
    this.attempt = attempt;
    this.path = attempt.step.path;
    this.id = attempt.number === 1 ? this.path : `${this.path}/~${attempt.number}`;
    this.parent = parent;
    this.#sessions = sessions;
  }

  get kind(): StepView["kind"] {
    const { kind } = this.attempt.step;
    if (kind === undefined) return toolName.test(nameOf(this.path)) ? "tool" : "other";
    return viewKinds[kind] ?? "other";
  }

  /** Its result or its error. */
  get entry(): Entry | undefined {
    return this.attempt.entry;
  }

  get isOpen(): boolean {
    return isOpen(this.attempt);
  }

  get isTurn(): boolean {
    return this.kind === "action" || this.kind === "node";
  }

  /** Itself and the steps around it, innermost first. */
  get lineage(): TraceStep[] {
    return [this, ...(this.parent?.lineage ?? [])];
  }

  /** The id of the innermost node that it is, or is inside. */
  get node(): string | undefined {
    return this.attempt.step.node ?? this.parent?.node;
  }

  get actor(): string {
    const { node } = this.attempt.step;
    // The graphs of two roles may have nodes of the same name.
    if (node !== undefined && this.lineage.some(({ role }) => role !== undefined))
      return `${this.parent?.actor}.${nodeAt(this.path, undefined)}`;
    return node ?? this.role ?? this.parent?.actor ?? nameOf(this.path).replace(/#\d.*/, "");
  }

  get view(): StepView {
    const { id, kind, from } = this;
    const { state, start, end, annotations } = this.attempt;
    const name = nameOf(this.path);
    const readableName = toolName.exec(name)?.[1] ?? name.replace(/ [0-9a-f]{8,}(#\d+)?$|#\d+(?=\.|$)/g, "");
    const failedTries = annotations.flatMap(({ kind, value, usage }) =>
      kind === "charge" && usage ? { model: value.model, usage } : [],
    );
    const error = errorMessage(this.attempt);
    const waits = [...this.#ownWaits(), ...this.#stops()];
    return {
      id,
      parent: this.parent?.id,
      kind,
      title: this.title ?? readableName,
      actor: this.actor,
      round: this.lineage.find(({ round }) => round !== undefined)?.round,
      state,
      start,
      end,
      error: error && clip(error, maxErrorLength),
      usage: this.entry?.usage,
      failedTries: failedTries.length > 0 ? failedTries : undefined,
      waits: waits.length > 0 ? waits : undefined,
      from,
      news: this.news?.slice(0, maxNews),
    };
  }

  #ownWaits(): Wait[] {
    const { start, end = Date.now(), annotations } = this.attempt;
    if (this.kind === "answer") return [{ from: start, to: end, on: "person" }];
    if (this.waitForTurn) return [this.waitForTurn];
    return annotations.flatMap(({ kind, value, time, took = 0 }): Wait[] => {
      if (kind === "queued") return [{ from: time - took, to: time, on: "endpoint" }];
      return kind === "retry" ? [{ from: time, to: time + value.wait, on: "retry" }] : [];
    });
  }

  /** The times during this step in which no process ran it. */
  #stops(): Wait[] {
    const { start, end = Infinity, wasResumed } = this.attempt;
    return (wasResumed ? this.#sessions : []).flatMap(({ lastActive: from }, index): Wait[] => {
      const next = this.#sessions[index + 1];
      const to = next ? Math.min(next.start.time, end) : from;
      return start <= from && from < to ? [{ from, to, on: "stopped" }] : [];
    });
  }
}

/** A message of the conversation. */
export class TraceMessage {
  fields: Omit<MessageView, "actor" | "step">;
  readonly #step: TraceStep | undefined;
  readonly #sender: string | undefined;

  /** Without a `sender`, it is from the step's actor. */
  constructor(fields: TraceMessage["fields"], step?: TraceStep, sender?: string) {
    this.fields = fields;
    this.#step = step;
    this.#sender = sender;
    step?.messages.push(this);
  }

  get view(): MessageView {
    return { ...this.fields, actor: this.#sender ?? this.#step?.actor ?? "", step: this.#step?.id };
  }
}
