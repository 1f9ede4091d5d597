import { everyone, type Message, oneself } from "../agent/message.js";
import { type Diagram, entryId } from "../diagram/diagram.js";
import { RunHistory } from "../history/run-history.js";
import { RunProgress } from "../history/run-progress.js";
import { isTeam } from "../history/saved.js";
import type { SavedQuestion } from "../human/pending-questions.js";
import type { Answer } from "../llm/answer.js";
import type { Entry, EntryValues } from "../run/entries.js";
import { nameOf, parentOf, segmentOf } from "../run/paths.js";
import type { StoredRun } from "../store/store.js";
import type { RoleState } from "../team/role-state.js";
import type { TeamState } from "../team/team-state.js";
import { Routing } from "../team/validation/routing.js";
import type { UnderWay } from "./live.js";
import { textOfFields, textsOfNode } from "./node-output.js";
import { Said, type Step } from "./step.js";
import { Steps } from "./steps.js";
import type { StepView, Update } from "./view.js";

const kinds: Record<string, StepView["kind"]> = {
  action: "action",
  node: "node",
  call: "call",
  answer: "answer",
  tool: "tool",
  exec: "tool",
  cell: "tool",
};
const mostEdges = 2000;
/** A shorter wait is only the time that Troupe itself takes. */
const notableWait = 20;

/** A run as the page shows it: its conversation and its steps, made from the journal's entries one by one. */
export class Trace {
  readonly chronicle: RunHistory;
  readonly tally: RunProgress;
  readonly steps: Steps;
  readonly messages = new Map<string, Said>();
  /** How much of each stage's history is in the conversation. */
  readonly #shown = new WeakMap<TeamState, number>();
  /** The firings of each node, or of those in a graph, by `keyOf` each step that they lie in. */
  readonly #firings = new Map<string, Step[]>();
  readonly #switches: ReadonlySet<string>;
  #diagram: Diagram | undefined;
  /** When a process was last known to be running it. */
  #time: number;
  /** When that process started. Undefined after a stop. */
  #started: number | undefined;
  #spentBefore = 0;

  constructor(stored: StoredRun) {
    this.chronicle = new RunHistory(stored);
    const { saved, entries, isWhole, team: director } = this.chronicle;
    this.tally = new RunProgress(saved);
    this.steps = new Steps(isTeam(saved) ? "action" : "node");
    const nodes = (!isTeam(saved) && saved.diagram?.nodes) || [];
    this.#switches = new Set(nodes.flatMap(({ id, kind }) => (kind === "switch" ? id : [])));
    const time = this.tally.updated;
    this.#time = time;
    if (isTeam(saved)) this.#showHistory(director, "");
    else {
      this.#say(new Said({ id: entryId, label: "input", content: textOfFields(saved.input), time }));
      for (const step of isWhole ? [] : saved.steps)
        if (step.n < (entries[0]?.n ?? Infinity)) this.#note({ ...step, time } as Entry);
    }
    for (const entry of entries) this.take(entry);
    for (const question of this.tally.questions) if (!this.steps.at(question.path)) this.#ask(question, time);
  }

  /** A new object whenever it has changed. */
  get diagram(): Diagram | undefined {
    const { saved, team: director } = this.chronicle;
    const { members: seats } = director;
    if (!isTeam(saved)) return saved.diagram;
    if (this.#diagram?.nodes.length !== seats.size + 1)
      this.#diagram = new Routing(director, director.history[0]?.send_to).diagram(mostEdges);
    return this.#diagram;
  }

  get clock(): NonNullable<Update["clock"]> {
    const spent = this.#spentBefore + this.#time - (this.#started ?? this.#time);
    return { spent, since: this.#started && this.#time };
  }

  take(entry: Entry): void {
    const { kind, time, took } = entry;
    if (kind === "start") {
      // A run that starts without having stopped was killed.
      this.#stop();
      this.interrupt();
      this.steps.resume(time);
      this.#started = time;
    }
    // An answer that took no time may have been saved for a killed run, from outside.
    if (this.#started && (kind !== "answer" || took)) this.#time = time;
    this.chronicle.apply(entry);
    this.tally.take(entry);
    this.#note(entry);
  }

  interrupt(): void {
    this.steps.interrupt(this.#time);
  }

  /** Shows a step that has begun, unless its entry is there already. */
  takeUnderWay(path: string, { start }: UnderWay): Step | undefined {
    const known = this.steps.at(path);
    if (known && !known.isOpen && (known.end as number) >= start.time) return undefined;
    const kind = start.type === "callStart" ? "call" : start.type === "toolStart" ? "tool" : "node";
    if (known?.isOpen && known.kind === kind && (known.title ?? known.from)) return known;
    const step = this.steps.begin(path, start.time, kind);
    if (start.type === "nodeStart") this.#wake(step, start.from ?? []);
    else step.title = start.type === "callStart" ? start.model : start.tool;
    if (start.type === "toolStart") step.input = start.arguments;
    const action = step.lineage.find(({ role }) => role !== undefined);
    if (action && start.node === action.node && start.action) {
      action.title = start.action;
      this.steps.touch(action);
    }
    return step;
  }

  #stop(): void {
    if (this.#started) this.steps.stop(this.#time);
    [this.#spentBefore, this.#started] = [this.clock.spent, undefined];
  }

  #note(entry: Entry): void {
    const { kind, path, time, value, took = 0 } = entry;
    const stage = this.chronicle.teamAt(path);
    const within = parentOf(path ?? "");
    const about = (value as { path: string } | undefined)?.path as string;
    switch (kind) {
      case "start":
        for (const seat of stage?.members.values() ?? []) this.#beginAction(seat, within, time);
        return;
      case "turn":
        for (const name of (value as EntryValues["turn"]).roles)
          this.#beginAction(stage?.members.get(name), within, time);
        return;
      case "message":
      case "deliver":
        if (stage) this.#showHistory(stage, within, time);
        return;
      case "stop":
        this.#stop();
        return;
      case "question":
        this.#ask(value as SavedQuestion, time);
        return;
      case "withdrawn": {
        const step = this.steps.at(about);
        if (step?.isOpen) this.steps.finish(step, "unfinished", time);
        return;
      }
      case "queued":
        this.steps.begin(about, time - took, "call").waits.push({ from: time - took, to: time, on: "endpoint" });
        return;
      case "retry": {
        const { reason, wait } = value as EntryValues["retry"];
        const step = this.steps.begin(about, time, "call");
        step.retries.push({ time, reason, wait });
        step.waits.push({ from: time, to: time + wait, on: "retry" });
        return;
      }
      case "charge": {
        const { model } = value as EntryValues["charge"];
        if (entry.usage) this.steps.begin(about, time, "call").failedTries.push({ model, usage: entry.usage });
        return;
      }
      case "error":
        this.#finish(about, (value as EntryValues["error"]).kind, entry, "failed");
        return;
      // These are for recovery alone.
      case "failure":
      case "input":
      case "content":
      case "again":
      case "image":
      case "order":
      case "model":
      case "specs":
      case "spent":
      case "usage":
        return;
    }
    // A nested team notes the states of its roles for recovery alone.
    if (path === undefined || (kind === "step" && nameOf(path) === "states")) return;
    const step = this.#finish(path, kind, entry, "done");
    if (kind === "call") step.title = (value as Answer).model;
    if (kind === "node") this.#showOutput(step, value);
    if (kind !== "action") return;
    const { role, action = "no action", reply, sent = [], more } = value as EntryValues["action"];
    Object.assign(step, { role, title: action });
    for (const message of sent) this.#showMessage(message, step, time);
    if (reply) this.#showMessage(more ? { ...reply, send_to: [oneself] } : reply, step, time);
    if (more) this.#beginAction(stage?.members.get(role), within, time);
  }

  #finish(path: string, kind: string, entry: Entry, state: "done" | "failed"): Step {
    const step = this.steps.begin(path, entry.time - (entry.took ?? 0), kinds[kind] ?? "other");
    step.entry = entry;
    if (kind === "call") step.title ??= "model";
    if (kind === "answer") step.title = "answer";
    if (kind === "node" && !step.from) this.#wake(step, entry.from ?? []);
    this.steps.finish(step, state, entry.time);
    return step;
  }

  #beginAction(seat: RoleState | undefined, within: string, time: number): void {
    if (!seat?.turn || seat.turn.finished) return;
    const { role, turn } = seat;
    const step = this.steps.begin(`${within && `${within}/`}${segmentOf(seat.nextStep)}`, time, "action");
    if (step.role !== undefined) return;
    const known = role.mode === "by_order" ? role.actions[turn.taken] : role.actions.length === 1 && role.actions[0];
    const title = known ? known.name : "turn";
    Object.assign(step, { role: role.name, round: turn.round, title, news: turn.news.map(({ id }) => id) });
    const woken = Math.max(this.messages.get(turn.news[0]?.id ?? "")?.fields.time ?? time, this.#started ?? 0);
    if (turn.taken === 0 && time - woken >= notableWait) step.waits.push({ from: woken, to: time, on: "turn" });
  }

  #ask({ path, prompt, approval }: SavedQuestion, time: number): void {
    const step = this.steps.begin(path, time, "answer");
    Object.assign(step, { state: "waiting", title: "answer", input: prompt });
    if (approval && step.parent) step.parent.input = JSON.stringify(approval.arguments);
  }

  #wake(step: Step, from: readonly string[]): void {
    const outer = step.lineage.find(({ role }) => role !== undefined)?.news;
    const news = from.flatMap((id) => {
      if (id === entryId) return outer ?? entryId;
      const last = this.#nearestFiring(id, step.parent, step.start);
      return last?.said.length ? last.said.map(({ fields }) => fields.id) : (last?.news ?? []);
    });
    Object.assign(step, { from, news: [...new Set(news)] });
  }

  /** From the inside out, since the units of a fan-out all have nodes of the same ids. */
  #nearestFiring(id: string, within: Step | undefined, before: number): Step | undefined {
    const last = this.#firings.get(keyOf(id, within))?.findLast(({ end = Infinity }) => end <= before);
    return last ?? (within && this.#nearestFiring(id, within.parent, before));
  }

  #showOutput(step: Step, value: unknown): void {
    const node = step.node as string;
    for (const [index, content] of (this.#switches.has(node) ? [] : textsOfNode(value)).entries()) {
      if (content.trim() !== "")
        this.#say(new Said({ id: `${step.id}/${index}`, label: step.path, content, time: step.end }, step));
    }
    for (const { index } of `${node}.`.matchAll(/\./g)) {
      // A node around it has a firing of its own.
      if (index <= (step.parent?.node?.length ?? 0)) continue;
      for (const { parent } of step.lineage) {
        const key = keyOf(node.slice(0, index), parent);
        this.#firings.get(key)?.push(step) ?? this.#firings.set(key, [step]);
      }
    }
  }

  #showHistory(stage: TeamState, within: string, time?: number): void {
    for (let index = this.#shown.get(stage) ?? 0; index < stage.history.length; index++) {
      const message = stage.history[index] as Message;
      const said = this.#showMessage(message, within === "" ? undefined : this.steps.begin(within, time ?? 0), time);
      const label = within === "" ? String(index + 1) : undefined;
      said.fields = { ...said.fields, label, round: stage.roundOf.get(message) || undefined, to: addressesIn(message) };
      this.steps.changes.push(said);
    }
    this.#shown.set(stage, stage.history.length);
  }

  #showMessage(message: Message, step: Step | undefined, time: number | undefined): Said {
    const { id, content, data, cause_by: cause, sent_from } = message;
    const isData = (data !== undefined && content === JSON.stringify(data)) || undefined;
    const fields = { id, content, cause, to: addressesIn(message), isData, round: step?.round, time };
    return this.messages.get(id) ?? this.#say(new Said(fields, step, sent_from || undefined));
  }

  #say(said: Said): Said {
    this.messages.set(said.fields.id, said);
    this.steps.changes.push(said);
    return said;
  }
}

function keyOf(node: string, within: Step | undefined): string {
  return JSON.stringify([node, within?.path]);
}

function addressesIn({ send_to }: Message): readonly string[] | undefined {
  return send_to.join() === everyone ? undefined : send_to;
}
