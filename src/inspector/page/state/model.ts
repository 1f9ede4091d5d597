import type { Diagram, DiagramNode } from "../../../diagram/diagram.js";
import type { Charge } from "../../../run/budget/ledger.js";
import type { MessageView, QuestionView, RunSummary, StepView, Update } from "../../view.js";

export interface Stream {
  readonly text: string;
  readonly reasoning: string;
}

/** Which actor triggered which. In a team, `cause` is the message's. */
export interface Trigger {
  readonly from: string;
  readonly to: string;
  readonly cause?: string;
}

export const triggerKey = ({ from, to, cause }: Trigger): string => `${from}\n${to}\n${cause}`;

/** The messages by which one actor has triggered another. */
export interface MessageFlow extends Trigger {
  readonly count: number;
  /** When the page saw the last one pass. Zero if that was before it connected. */
  readonly seen: number;
}

export interface Actor {
  readonly hue: number;
  /** Indexes in `RunModel.messages`. */
  readonly messages: number[];
  readonly steps: Map<string, StepView>;
  /** Goes up when one of its steps changes. */
  revision: number;
}

const hues = [275, 165, 45, 340, 235, 125, 310, 200, 85, 15];

export const isTurn = ({ kind }: StepView): boolean => kind === "action" || kind === "node";
/** How long a step has taken, without the time in which its run was stopped. */
export const stepDuration = ({ start, end, waits = [] }: StepView, now = start): number =>
  waits.reduce((rest, { on, from, to }) => (on === "stopped" ? rest - (to - from) : rest), (end ?? now) - start);
const isOpen = ({ state }: StepView): boolean => state === "running" || state === "waiting";

/** The state of a run, made from one connection's updates. It changes in place, so that an update costs only what it holds. */
export class RunModel {
  run: RunSummary;
  clock: Update["clock"];
  origin: Update["origin"];
  outage: Update["outage"];
  diagram: Diagram = { nodes: [], edges: [] };
  nodes = new Map<string, DiagramNode>();
  questions: readonly QuestionView[] = [];
  notes: readonly string[] = [];
  readonly messages: MessageView[] = [];
  readonly messageIndexes = new Map<string, number>();
  readonly steps = new Map<string, StepView>();
  readonly open = new Map<string, StepView>();
  /** The actions and nodes that have failed or are unfinished. */
  readonly halted = new Map<string, StepView>();
  readonly streams = new Map<string, Stream>();
  /** The most recent comes last. */
  readonly flows = new Map<string, MessageFlow>();
  readonly actors = new Map<string, Actor>();
  /** Goes up when any step changes. */
  revision = 0;
  private readonly children = new Map<string, string[]>();
  private coloredActors = 0;

  constructor(first: Update) {
    this.run = first.run;
    this.apply(first);
  }

  apply(update: Update): void {
    ({ run: this.run, clock: this.clock, questions: this.questions, notes: this.notes } = update);
    ({ origin: this.origin, outage: this.outage } = update);
    if (update.diagram) this.setDiagram(update.diagram);
    for (const message of update.messages ?? []) this.putMessage(message);
    for (const step of update.steps ?? []) this.putStep(step, update.reset ? 0 : Date.now());
    for (const { step, text = "", reasoning = "", reset } of update.streams ?? []) {
      const old = reset ? undefined : this.streams.get(step);
      if (this.open.has(step))
        this.streams.set(step, { text: (old?.text ?? "") + text, reasoning: (old?.reasoning ?? "") + reasoning });
    }
  }

  actor(id: string): Actor {
    let actor = this.actors.get(id);
    if (!actor) {
      const isPlain = id === "" || ["port", "group"].includes(this.nodes.get(id)?.kind ?? "");
      const hue = isPlain ? -1 : (hues[this.coloredActors++ % hues.length] as number);
      actor = { hue, messages: [], steps: new Map(), revision: 0 };
      this.actors.set(id, actor);
    }
    return actor;
  }

  childSteps(id: string): StepView[] {
    return (this.children.get(id) ?? []).flatMap((child) => this.steps.get(child) ?? []);
  }

  /** What a step has paid for, with all the steps inside it and the tries that broke off. */
  chargesWithin({ id, usage, failedTries = [] }: StepView): Charge[] {
    const inside = this.childSteps(id).flatMap((child) => this.chargesWithin(child));
    return failedTries.map((each) => each.usage).concat(usage ?? [], inside);
  }

  hasChildren(id: string): boolean {
    return this.children.has(id);
  }

  /** The steps around this one, outermost first. */
  ancestors({ parent }: StepView): StepView[] {
    const outer = parent === undefined ? undefined : this.steps.get(parent);
    return outer ? [...this.ancestors(outer), outer] : [];
  }

  /** What triggered a step: one for each node or message. */
  triggers({ actor: to, from, news = [] }: StepView): Trigger[] {
    if (from) return from.map((node) => ({ from: node, to }));
    const messages = news.flatMap((id) => this.messages[this.messageIndexes.get(id) ?? -1] ?? []);
    return messages.map(({ actor, cause }) => ({ from: actor, to, cause }));
  }

  /** Whether `actor` is `selected`, or is in that group, or is a node of that role's graph. */
  isWithin(actor: string | undefined, selected: string): boolean {
    if (actor === undefined) return false;
    const node = this.nodes.get(actor);
    return actor === selected || (node ? this.isWithin(node.parent, selected) : actor.startsWith(`${selected}.`));
  }

  private setDiagram(diagram: Diagram): void {
    this.diagram = diagram;
    this.nodes = new Map(diagram.nodes.map((node) => [node.id, node]));
    for (const { id } of diagram.nodes) this.actor(id);
  }

  private putMessage(message: MessageView): void {
    const index = this.messageIndexes.get(message.id) ?? this.messages.length;
    if (index === this.messages.length) this.actor(message.actor).messages.push(index);
    this.messageIndexes.set(message.id, index);
    this.messages[index] = message;
  }

  private putStep(step: StepView, seen: number): void {
    const old = this.steps.get(step.id);
    if (!old && step.parent !== undefined) {
      const siblings = this.children.get(step.parent) ?? [];
      siblings.push(step.id);
      this.children.set(step.parent, siblings);
    }
    if (!old || this.triggers(old).length === 0) this.countFlows(step, seen);
    if (old && old.actor !== step.actor) {
      this.actor(old.actor).steps.delete(step.id);
      this.actor(old.actor).revision += 1;
    }
    this.steps.set(step.id, step);
    this.actor(step.actor).steps.set(step.id, step);
    this.actor(step.actor).revision = ++this.revision;
    if (isTurn(step) && (step.state === "failed" || step.state === "unfinished")) this.halted.set(step.id, step);
    else this.halted.delete(step.id);
    if (isOpen(step)) this.open.set(step.id, step);
    else {
      this.open.delete(step.id);
      this.streams.delete(step.id);
    }
  }

  private countFlows(step: StepView, seen: number): void {
    for (const trigger of this.triggers(step)) {
      const key = triggerKey(trigger);
      const count = (this.flows.get(key)?.count ?? 0) + 1;
      this.flows.delete(key);
      this.flows.set(key, { ...trigger, count, seen });
    }
  }
}
