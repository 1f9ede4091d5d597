import { everyone, type Message } from "../agent/message.js";
import { type Diagram, entryId } from "../diagram/diagram.js";
import type { TeamState } from "../team/team-state.js";
import { nodeOutputTexts } from "./node-output.js";
import { TraceMessage, type TraceStep } from "./trace-step.js";
import type { TraceSteps } from "./trace-steps.js";

/** The messages of a run's teams and the outputs of its nodes, in the order in which they were made. */
export class Conversation {
  readonly messages = new Map<string, TraceMessage>();
  readonly #steps: TraceSteps;
  /** How much of each team's history has been added. */
  readonly #added = new WeakMap<TeamState, number>();
  /** The runs of each node, or of the nodes in a nested graph, under a key for each step around them. */
  readonly #nodeRuns = new Map<string, TraceStep[]>();
  readonly #switches: ReadonlySet<string>;

  constructor(steps: TraceSteps, diagram: Diagram | undefined) {
    this.#steps = steps;
    this.#switches = new Set(diagram?.nodes.flatMap(({ id, kind }) => (kind === "switch" ? id : [])));
  }

  add(message: TraceMessage): TraceMessage {
    this.messages.set(message.fields.id, message);
    this.#steps.changes.push(message);
    return message;
  }

  addMessage(message: Message, step: TraceStep | undefined, time: number | undefined): TraceMessage {
    const { id, content, data, cause_by: cause, sent_from } = message;
    const isData = (data !== undefined && content === JSON.stringify(data)) || undefined;
    const names = [...(message.files ?? []).map(({ name }) => name), ...(message.images ?? []).map(() => "image")];
    const attachments = names.length > 0 ? names : undefined;
    const fields = { id, content, attachments, cause, to: recipients(message), isData, round: step?.round, time };
    return this.messages.get(id) ?? this.add(new TraceMessage(fields, step, sent_from || undefined));
  }

  /** Adds what is new in the history of the team that runs in the step at `path`. */
  addHistory(team: TeamState, path: string, time?: number): void {
    const first = this.#added.get(team) ?? 0;
    for (const [offset, message] of team.history.slice(first).entries()) {
      const added = this.addMessage(message, path === "" ? undefined : this.#steps.begin(path, time ?? 0), time);
      const label = path === "" ? String(first + offset + 1) : undefined;
      added.fields = { ...added.fields, label, round: team.roundOf.get(message) || undefined, to: recipients(message) };
      this.#steps.changes.push(added);
    }
    this.#added.set(team, team.history.length);
  }

  addNodeOutput(step: TraceStep, value: unknown): void {
    const { node = "", path: label, attempt } = step;
    for (const [index, content] of (this.#switches.has(node) ? [] : nodeOutputTexts(value)).entries()) {
      if (content.trim() !== "")
        this.add(new TraceMessage({ id: `${step.id}/${index}`, label, content, time: attempt.end }, step));
    }
    for (const { index } of `${node}.`.matchAll(/\./g)) {
      // An enclosing node has a run of its own.
      if (index <= (step.parent?.node?.length ?? 0)) continue;
      for (const { parent } of step.lineage) {
        const key = nodeKey(node.slice(0, index), parent);
        if (!this.#nodeRuns.get(key)?.push(step)) this.#nodeRuns.set(key, [step]);
      }
    }
  }

  /** Finds the messages that triggered a node run, from the nodes that did. */
  setTriggers(step: TraceStep, from: readonly string[]): void {
    const actionNews = step.lineage.find(({ role }) => role !== undefined)?.news;
    const news = from.flatMap((id) => {
      if (id === entryId) return actionNews ?? entryId;
      const last = this.#nearestRun(id, step.parent, step.attempt.start);
      return last?.messages.length ? last.messages.map(({ fields }) => fields.id) : (last?.news ?? []);
    });
    step.from = from;
    step.news = [...new Set(news)];
  }

  /** From the inside out, since the units of a fan-out all have nodes with the same ids. */
  #nearestRun(id: string, within: TraceStep | undefined, before: number): TraceStep | undefined {
    const last = this.#nodeRuns
      .get(nodeKey(id, within))
      ?.findLast(({ attempt }) => (attempt.end ?? Infinity) <= before);
    return last ?? (within && this.#nearestRun(id, within.parent, before));
  }
}

function nodeKey(node: string, within: TraceStep | undefined): string {
  return JSON.stringify([node, within?.path]);
}

function recipients({ send_to }: Message): readonly string[] | undefined {
  return send_to.join() === everyone ? undefined : send_to;
}
