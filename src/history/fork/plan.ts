import type { Message } from "../../agent/message.js";
import type { Fields } from "../../graph/keys.js";
import { roundsDone } from "../../team/scheduler.js";
import { isSameJson } from "../../util/json.js";
import type { RunHistory } from "../run-history.js";
import { isTeam, publishedMessages } from "../saved.js";
import type { SavedStep } from "../saved-step.js";
import { StepTree } from "../step-tree.js";
import { StepCut } from "./cut-steps.js";
import { cutTeam } from "./cut-team.js";
import { assertUpdatesFit, editNodeRun } from "./edit-node.js";
import { editFields, editMessage } from "./edit-value.js";
import type { ForkChanges } from "./inherit.js";
import { findNodeRun, listNodeRuns } from "./node-runs.js";
import { refusal } from "./refusal.js";

export interface ForkPoint {
  readonly round?: number;
  readonly node?: string;
  /** `what` is a message's number, a node run or "input". */
  readonly edits: readonly { readonly what: string; readonly text: string }[];
}

/** A message's number, a node run, or a graph's input. */
type EditTarget = number | SavedStep | "input";

/** What a fork keeps and changes of a run. For a team, it applies all entries to the `RunHistory`. */
export class ForkPlan implements ForkChanges {
  /** The fork point, in words. */
  readonly at: string;
  readonly dropped: ReadonlySet<number>;
  readonly values = new Map<number, unknown>();
  readonly messages = new Map<string, Message>();
  /** What the edited messages said before. */
  readonly edited: { id: string; was: string }[] = [];
  readonly editedNodes: string[];
  /** A graph's input, if it is edited. */
  readonly input: Fields | undefined;
  /** Warnings for the user. */
  readonly notes: string[] = [];
  readonly #history: RunHistory;
  readonly #warn = (text: string): void => void this.notes.push(text);

  constructor(history: RunHistory, { round, node, edits }: ForkPoint) {
    const { saved, entries } = history;
    this.#history = history;
    const graph = isTeam(saved) ? undefined : saved;
    const tree = new StepTree(saved, entries);
    const nodeRuns = listNodeRuns(tree);
    if (round !== undefined && node !== undefined) throw refusal("Give --round or --node, and not both.");
    if (round !== undefined && graph)
      throw refusal(`--round is for a team, and this is a run of the graph ${graph.name}. Fork it with --node.`);
    if (node !== undefined && !graph && nodeRuns.length === 0)
      throw refusal("--node is for a graph, and none ran in this team. Fork it with --round.");

    const rerun = node === undefined ? undefined : findNodeRun(nodeRuns, node, this.#warn);
    const targets = this.#findTargets(edits, nodeRuns);
    const editedRuns = [...targets.keys()].filter((target) => typeof target === "object");
    const editedMessages = [...targets.keys()].filter((target) => typeof target === "number");
    // Without one, the edits themselves say where the fork begins.
    const hasPoint = round !== undefined || rerun !== undefined;
    this.editedNodes = [...editedRuns.map(({ path }) => path), ...(hasPoint && targets.has("input") ? ["input"] : [])];

    const cut = new StepCut(rerun, hasPoint ? [] : editedRuns, graph?.diagram);
    if (!graph) for (const action of tree.root.children) cut.cutIfChanged(action);
    else if (hasPoint || !targets.has("input")) cut.cutChildren(tree.root);
    else for (const step of tree.root.children) if (step.path !== "attachments" || step.node) cut.drop(step);
    const messages = new Set(hasPoint ? [] : editedMessages);
    this.dropped = graph ? cut.dropped : cutTeam(history, { round, messages, dropped: cut.dropped });
    if (round !== undefined) this.#assertRound(round);

    const names = [...targets.keys()].map(describeTarget);
    const afterEdits = names.length > 0 ? `the edit of ${names.join(" and ")}` : "the end";
    this.at = round !== undefined ? `round ${round}` : rerun ? `node ${rerun.path}` : afterEdits;
    for (const [target, text] of targets) {
      if (typeof target === "number") this.#editMessage(target, text, rerun);
      else if (target === "input") this.input = editFields(graph?.input ?? {}, text, "The input");
      else {
        this.#assertEditable(target);
        editNodeRun(target, text, { values: this.values, diagram: graph?.diagram, warn: this.#warn });
      }
    }
    const editedInput = Object.entries(this.input ?? {}).filter(([key, to]) => !isSameJson(graph?.input[key], to));
    for (const parent of new Set([tree.root, ...editedRuns.flatMap(({ parent }) => parent ?? [])]))
      assertUpdatesFit(parent.children, parent === tree.root ? editedInput : [], this);
    const lost = entries.filter(({ n, kind, path }) => kind === "message" && !path && this.dropped.has(n)).length;
    if (lost > 0)
      this.#warn(`Messages that came from outside after this point are left out (${lost}). Give them again if needed.`);
  }

  /** The new text of each thing that is edited. */
  #findTargets(edits: ForkPoint["edits"], nodeRuns: readonly SavedStep[]): Map<EditTarget, string> {
    const isGraph = !isTeam(this.#history.saved);
    const targets = new Map<EditTarget, string>();
    for (const { what, text } of edits) {
      const isMessage = !isGraph && /^\d+$/.test(what);
      if (!isGraph && !isMessage && nodeRuns.length === 0)
        throw refusal(`"${what}" is not a message. A team's messages are named by number, and the idea is usually 1.`);
      const isInput = isGraph && what === "input";
      const target = isMessage ? Number(what) : isInput ? what : findNodeRun(nodeRuns, what, this.#warn);
      if (targets.has(target)) throw refusal(`${what} is edited twice. Give it one --edit.`);
      targets.set(target, text);
    }
    return targets;
  }

  #assertRound(round: number): void {
    const { team } = this.#history;
    const last = Math.max(team.round, team.isIdle ? 0 : roundsDone(team) + 1);
    if (Number.isInteger(round) && round >= 1 && round <= last) return;
    const valid = last === 0 ? "No round has begun" : `Give one from 1 to ${last}`;
    throw refusal(`The run has no round ${round}. ${valid}, or leave --round out to copy the whole run.`);
  }

  #editMessage(number: number, text: string, rerun: SavedStep | undefined): void {
    const { team, entries } = this.#history;
    const { history } = team;
    const message = history[number - 1];
    if (!message) {
      const valid = history.length === 0 ? "It is empty" : `Give one from 1 to ${history.length}, as "n" in team.json`;
      throw refusal(`The history has no message ${number}. ${valid}.`);
    }
    const source = entries.find((entry) => publishedMessages(entry).some(({ id }) => id === message.id));
    if (this.dropped.has(source?.n ?? 0)) throw this.#afterForkPoint(`Message ${number}`);
    // The kept steps of that role's action are found by their requests, which the edit would change.
    const action = rerun?.ancestors.at(-1);
    const role = action && this.#history.memberAt(action.path)?.role;
    if (role?.memory.has(message))
      throw refusal(
        `${role.name} has read message ${number}, so its graph cannot resume from the middle. Use --round, or --edit alone.`,
      );
    // With the names that it had then, since the fork inherits any later migration.
    const original = (source && publishedMessages(source).find(({ id }) => id === message.id)) ?? message;
    this.messages.set(message.id, editMessage(original, text, `Message ${number}`, this.#warn));
    this.edited.push({ id: message.id, was: message.content });
  }

  #assertEditable(step: SavedStep): void {
    if (this.dropped.has(step.result?.n ?? 0)) throw this.#afterForkPoint(step.path);
    const finished = step.ancestors.find(({ result }) => result && !this.dropped.has(result.n));
    if (finished)
      throw refusal(
        `${step.path} is inside ${finished.path}, whose result is kept, so nothing would read the edit. Use --edit alone.`,
      );
  }

  #afterForkPoint(what: string): Error {
    const remedy = "Fork from a later point, or leave this edit out.";
    return refusal(`${what} is made again in a fork from ${this.at}, so it cannot be edited. ${remedy}`);
  }
}

function describeTarget(target: EditTarget): string {
  return typeof target === "object" ? target.path : target === "input" ? "the input" : `message ${target}`;
}
