import { oneself } from "../agent/message.js";
import { type Diagram, entryId } from "../diagram/diagram.js";
import { ResumeCommand } from "../history/resume-command.js";
import { RunHistory } from "../history/run-history.js";
import { RunProgress } from "../history/run-progress.js";
import { isTeam, parseEntries } from "../history/saved.js";
import { StepTree, stepPath } from "../history/step-tree.js";
import { answerSchema } from "../llm/answer.js";
import type { Entry, EntryValues } from "../run/entries.js";
import { joinPath, nameOf, nodeAt, parentOf } from "../run/paths.js";
import type { StoredRun } from "../store/store.js";
import { initialStates } from "../team/nested/nested-team.js";
import type { RoleState } from "../team/role-state.js";
import { Routing } from "../team/validation/routing.js";
import { Conversation } from "./conversation.js";
import type { LiveStep } from "./live.js";
import { fieldsToMarkdown } from "./node-output.js";
import { TraceMessage, type TraceStep } from "./trace-step.js";
import { TraceSteps } from "./trace-steps.js";
import type { Update } from "./view.js";

const maxEdges = 2000;
/** In milliseconds. A shorter wait is only the time that Troupe itself takes. */
const minWait = 20;

/** A run as the page shows it: its conversation and its steps, made from the journal's entries one by one. */
export class Trace {
  readonly history: RunHistory;
  readonly progress: RunProgress;
  readonly tree: StepTree;
  readonly steps: TraceSteps;
  readonly conversation: Conversation;
  readonly resume: ResumeCommand;
  /** The entry with which it began as a fork, if it did. */
  fork: Entry<"fork"> | undefined;
  #diagram: Diagram | undefined;

  constructor(stored: StoredRun) {
    this.history = new RunHistory(stored);
    const { saved, entries, isComplete, team } = this.history;
    this.progress = new RunProgress(saved);
    this.resume = new ResumeCommand(saved);
    this.tree = new StepTree(saved);
    this.steps = new TraceSteps(this.tree);
    this.conversation = new Conversation(this.steps, isTeam(saved) ? undefined : saved.diagram);
    const time = this.progress.updated;
    if (isTeam(saved)) this.conversation.addHistory(team, "");
    else {
      this.conversation.add(
        new TraceMessage({ id: entryId, label: "input", content: fieldsToMarkdown(saved.input), time }),
      );
      // The results that only the snapshot has.
      const earlier = isComplete ? [] : saved.steps.filter(({ n }) => n < (entries[0]?.n ?? Infinity));
      const records = earlier.map((step) => JSON.stringify({ ...step, time }));
      for (const entry of parseEntries(saved, {
        run: saved.run.id,
        records,
        locateRecord: () => stored.snapshotLocation,
      }))
        this.#show(entry);
    }
    for (const entry of entries) this.apply(entry);
    for (const value of this.progress.questions)
      if (!this.steps.at(value.path)) this.#show({ n: this.progress.length, time, kind: "question", value });
  }

  /** A new object whenever it has changed. */
  get diagram(): Diagram | undefined {
    const { saved, team } = this.history;
    if (!isTeam(saved)) return saved.diagram;
    if (this.#diagram?.nodes.length !== team.members.size + 1)
      this.#diagram = new Routing(team, team.history[0]?.send_to).diagram(maxEdges);
    return this.#diagram;
  }

  get clock(): NonNullable<Update["clock"]> {
    const own = this.tree.sessions.filter(({ start }) => start.n > (this.fork?.n ?? 0));
    const spent = own.reduce((sum, { start, lastActive }) => sum + lastActive - start.time, 0);
    return { spent, since: own.length > 0 ? this.tree.openSession?.lastActive : undefined };
  }

  apply(entry: Entry): void {
    this.history.apply(entry);
    this.progress.apply(entry);
    this.resume.apply(entry);
    if (entry.kind === "fork") this.fork = entry;
    this.#show(entry);
  }

  /** Shows a step that has begun, unless its entry is there already. */
  showLiveStep(path: string, { start }: LiveStep): TraceStep | undefined {
    const known = this.steps.at(path);
    if (known && (known.attempt.end ?? -Infinity) >= start.time) return undefined;
    const kind = start.type === "callStart" ? "call" : start.type === "toolStart" ? "tool" : "node";
    if (known?.isOpen && known.kind === kind && (known.title ?? known.from)) return known;
    const step = this.steps.begin(path, start.time, kind);
    if (start.type === "nodeStart") this.conversation.setTriggers(step, start.from ?? []);
    else step.title = start.type === "callStart" ? start.model : start.tool;
    if (start.type === "toolStart") step.input = start.arguments;
    const action = step.lineage.find(({ role }) => role !== undefined);
    if (action && start.node === action.node && start.action) {
      action.title = start.action;
      this.steps.changes.push(action);
    }
    return step;
  }

  #show(entry: Entry): void {
    const { kind, path = "", time, value } = entry;
    // Only a resume needs it.
    if (kind === initialStates.kind && nameOf(path) === initialStates.name) return;
    this.tree.apply(entry);
    // Values have no attempts in the tree. These two are shown, because the user's own code asks for them.
    if (kind === "now" || kind === "random") this.tree.finish(path, kind, entry);
    const step = this.steps.at(stepPath(entry) ?? "");
    if (step?.entry === entry) this.#showEnd(step, entry);

    const team = this.history.teamAt(path);
    const teamPath = parentOf(path);
    switch (kind) {
      case "start":
        for (const member of team?.members.values() ?? []) this.#beginAction(member, teamPath, time);
        break;
      case "turn":
        for (const name of value.roles) this.#beginAction(team?.members.get(name), teamPath, time);
        break;
      case "action":
        if (value.more) this.#beginAction(team?.members.get(value.role), teamPath, time);
        break;
      case "message":
      case "deliver":
        if (team) this.conversation.addHistory(team, teamPath, time);
        break;
      case "began":
        this.#showBegan(value, time);
        break;
      case "question":
        if (step) showQuestion(step, value);
    }
  }

  #showBegan({ path, node = "", action }: EntryValues["began"], time: number): void {
    const step = this.steps.begin(path, time);
    if (action && step.role !== undefined) step.title = action;
    // No other entry says that a nested step is a node, until it ends.
    for (const each of step.lineage.toReversed()) {
      const isNode = each.kind === "other" && `${node}.`.startsWith(`${nodeAt(each.path, each.node)}.`);
      if (isNode) this.steps.begin(each.path, time, "node");
    }
  }

  #showEnd(step: TraceStep, { kind, value, from = [], time }: Entry): void {
    if (step.kind === "call") step.title = answerSchema.safeParse(value).data?.model ?? step.title ?? "model";
    if (step.kind === "answer") step.title = "answer";
    if (step.kind === "node" && !step.from) this.conversation.setTriggers(step, from);
    if (kind === "node") this.conversation.addNodeOutput(step, value);
    if (kind !== "action") return;
    const { role, action = "no action", reply, sent = [], more } = value;
    step.role = role;
    step.title = action;
    for (const message of sent) this.conversation.addMessage(message, step, time);
    if (reply) this.conversation.addMessage(more ? { ...reply, send_to: [oneself] } : reply, step, time);
  }

  #beginAction(member: RoleState | undefined, teamPath: string, time: number): void {
    if (!member?.turn || member.turn.finished) return;
    const { role, turn } = member;
    const step = this.steps.begin(joinPath(teamPath, member.nextStep), time, "action");
    if (step.role !== undefined) return;
    const action = role.mode === "by_order" ? role.actions[turn.taken] : role.actions.length === 1 && role.actions[0];
    step.role = role.name;
    step.round = turn.round;
    step.title = action ? action.name : "turn";
    step.news = turn.news.map(({ id }) => id);
    const received = this.conversation.messages.get(turn.news[0]?.id ?? "")?.fields.time ?? time;
    const ready = Math.max(received, this.tree.openSession?.start.time ?? 0);
    if (turn.taken === 0 && time - ready >= minWait) step.waitForTurn = { from: ready, to: time, on: "turn" };
  }
}

function showQuestion(step: TraceStep, { prompt, approval }: EntryValues["question"]): void {
  step.title = "answer";
  step.input = prompt;
  if (approval && step.parent) step.parent.input = JSON.stringify(approval.arguments);
}
