import type { Diagram, DiagramNode } from "../../../diagram/diagram.js";
import type { MessageView, QuestionView, RunSummary, StepView, Update } from "../../view.js";

export interface Stream {
  readonly text: string;
  readonly reasoning: string;
}

/** Who woke whom. In a team, `cause` is the message's. */
export interface Waking {
  readonly from: string;
  readonly to: string;
  readonly cause?: string;
}

export const keyOf = ({ from, to, cause }: Waking): string => `${from}\n${to}\n${cause}`;

/** Messages that one actor has woken another with. */
export interface Flow extends Waking {
  readonly count: number;
  /** When the page saw the last one pass. Zero if that was before it connected. */
  readonly seen: number;
}

export interface Actor {
  readonly hue: number;
  /** Places in `RunModel.messages`. */
  readonly messages: number[];
  readonly steps: Map<string, StepView>;
  /** Goes up when one of its steps changes. */
  revision: number;
}

const hues = [275, 165, 45, 340, 235, 125, 310, 200, 85, 15];

export const isTurn = ({ kind }: StepView): boolean => kind === "action" || kind === "node";
/** How long a step has taken, without the time in which its run was stopped. */
export const tookOf = ({ start, end, waits = [] }: StepView, now = start): number =>
  waits.reduce((rest, { on, from, to }) => (on === "stopped" ? rest - (to - from) : rest), (end ?? now) - start);
const isOpen = ({ state }: StepView): boolean => state === "running" || state === "waiting";

/** What a connection's updates add up to. It changes in place, so that an update costs only what it holds. */
export class RunModel {
  run: RunSummary;
  clock: Update["clock"];
  diagram: Diagram = { nodes: [], edges: [] };
  nodes = new Map<string, DiagramNode>();
  questions: readonly QuestionView[] = [];
  notes: readonly string[] = [];
  readonly messages: MessageView[] = [];
  readonly placeOf = new Map<string, number>();
  readonly steps = new Map<string, StepView>();
  readonly open = new Map<string, StepView>();
  readonly streams = new Map<string, Stream>();
  /** The most recent comes last. */
  readonly flows = new Map<string, Flow>();
  readonly actors = new Map<string, Actor>();
  /** Goes up when any step changes. */
  revision = 0;
  private readonly children = new Map<string, string[]>();
  private colored = 0;

  constructor(first: Update) {
    this.run = first.run;
    this.apply(first);
  }

  apply(update: Update): void {
    ({ run: this.run, clock: this.clock, questions: this.questions, notes: this.notes } = update);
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
      const hue = isPlain ? -1 : (hues[this.colored++ % hues.length] as number);
      actor = { hue, messages: [], steps: new Map(), revision: 0 };
      this.actors.set(id, actor);
    }
    return actor;
  }

  inside(id: string): StepView[] {
    return (this.children.get(id) ?? []).flatMap((child) => this.steps.get(child) ?? []);
  }

  hasInside(id: string): boolean {
    return this.children.has(id);
  }

  /** The steps around this one, outermost first. */
  around({ parent }: StepView): StepView[] {
    const outer = parent === undefined ? undefined : this.steps.get(parent);
    return outer ? [...this.around(outer), outer] : [];
  }

  /** What set a step off: one for each node or message. */
  wakingsOf({ actor: to, from, news = [] }: StepView): Waking[] {
    if (from) return from.map((node) => ({ from: node, to }));
    const messages = news.flatMap((id) => this.messages[this.placeOf.get(id) ?? -1] ?? []);
    return messages.map(({ actor, cause }) => ({ from: actor, to, cause }));
  }

  /** Whether `actor` is `chosen`, or lies in that group. */
  isWithin(actor: string | undefined, chosen: string): boolean {
    return actor !== undefined && (actor === chosen || this.isWithin(this.nodes.get(actor)?.parent, chosen));
  }

  private setDiagram(diagram: Diagram): void {
    this.diagram = diagram;
    this.nodes = new Map(diagram.nodes.map((node) => [node.id, node]));
    for (const { id } of diagram.nodes) this.actor(id);
  }

  private putMessage(message: MessageView): void {
    const place = this.placeOf.get(message.id) ?? this.messages.length;
    if (place === this.messages.length) this.actor(message.actor).messages.push(place);
    this.placeOf.set(message.id, place);
    this.messages[place] = message;
  }

  private putStep(step: StepView, seen: number): void {
    const old = this.steps.get(step.id);
    if (!old && step.parent !== undefined) {
      const siblings = this.children.get(step.parent) ?? [];
      siblings.push(step.id);
      this.children.set(step.parent, siblings);
    }
    if (!old || this.wakingsOf(old).length === 0) this.countFlows(step, seen);
    if (old && old.actor !== step.actor) {
      this.actor(old.actor).steps.delete(step.id);
      this.actor(old.actor).revision += 1;
    }
    this.steps.set(step.id, step);
    this.actor(step.actor).steps.set(step.id, step);
    this.actor(step.actor).revision = ++this.revision;
    if (isOpen(step)) this.open.set(step.id, step);
    else {
      this.open.delete(step.id);
      this.streams.delete(step.id);
    }
  }

  private countFlows(step: StepView, seen: number): void {
    for (const waking of this.wakingsOf(step)) {
      const key = keyOf(waking);
      const count = (this.flows.get(key)?.count ?? 0) + 1;
      this.flows.delete(key);
      this.flows.set(key, { ...waking, count, seen });
    }
  }
}
