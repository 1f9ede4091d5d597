import type { Message } from "../../agent/message.js";
import type { Fields } from "../../graph/keys.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import { roleAt } from "../../run/paths.js";
import { roundsDone } from "../../team/scheduler.js";
import { isSameJson } from "../../util/json.js";
import type { RunHistory } from "../run-history.js";
import { isTeam } from "../saved.js";
import { StepCut } from "./cut-steps.js";
import { cutTeam } from "./cut-team.js";
import { assertUpdatesFit, editFiring } from "./edit-firing.js";
import { editedFields, editedMessage } from "./edit-value.js";
import type { Changes } from "./inherit.js";
import { refusal, type SavedStep, Steps, stepsAround } from "./steps.js";

export interface ForkPoint {
  readonly round?: number;
  readonly node?: string;
  /** `what` is a message's number, a firing or "input". */
  readonly edits: readonly { readonly what: string; readonly text: string }[];
}

/** What a fork keeps and changes of a run. It plays the chronicle to its end. */
export class Plan implements Changes {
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
  /** What the user should know. */
  readonly notes: string[] = [];
  readonly #chronicle: RunHistory;
  readonly #note = (text: string): void => void this.notes.push(text);

  constructor(chronicle: RunHistory, { round, node, edits }: ForkPoint) {
    const { saved, entries } = chronicle;
    this.#chronicle = chronicle;
    const graph = isTeam(saved) ? undefined : saved;
    const steps = new Steps(entries, graph !== undefined);
    if (round !== undefined && node !== undefined) throw refusal("Give --round or --node, and not both.");
    if (round !== undefined && graph)
      throw refusal(`--round is for a team, and this is a run of the graph ${graph.name}. Fork it with --node.`);
    if (node !== undefined && !graph && steps.firings.length === 0)
      throw refusal("--node is for a graph, and none ran in this team. Fork it with --round.");

    const anew = node === undefined ? undefined : steps.firing(node, this.#note);
    const targets = new Map<number | SavedStep | "input", string>();
    for (const { what, text } of edits) {
      const isMessage = !graph && /^\d+$/.test(what);
      if (!graph && !isMessage && steps.firings.length === 0)
        throw refusal(`"${what}" is no message. A team's messages go by their numbers; the idea is usually 1.`);
      const target = isMessage ? Number(what) : graph && what === "input" ? what : steps.firing(what, this.#note);
      if (targets.has(target)) throw refusal(`${what} is edited twice. Give it one --edit.`);
      targets.set(target, text);
    }
    const firings = [...targets.keys()].filter((target) => typeof target === "object");
    const numbers = [...targets.keys()].filter((target) => typeof target === "number");
    const isChosen = round !== undefined || anew !== undefined;

    this.editedNodes = [...firings.map(({ path }) => path), ...(isChosen && targets.has("input") ? ["input"] : [])];

    const cut = new StepCut(anew, isChosen ? [] : firings, graph?.diagram);
    if (!graph) for (const action of steps.root.children) cut.change(action);
    else if (isChosen || !targets.has("input")) cut.within(steps.root);
    else for (const step of steps.root.children) if (step.path !== "attachments" || step.node) cut.drop(step);
    const messages = new Set(isChosen ? [] : numbers);
    this.dropped = graph ? cut.dropped : cutTeam(chronicle, { round, messages, dropped: cut.dropped });
    if (round !== undefined) this.#assertRound(round);

    const names = [...targets.keys()].map((target) =>
      typeof target === "object" ? target.path : target === "input" ? "the input" : `message ${target}`,
    );
    const afterEdits = names.length > 0 ? `the edit of ${names.join(" and ")}` : "the end";
    this.at = round !== undefined ? `round ${round}` : anew ? `node ${anew.path}` : afterEdits;
    for (const [target, text] of targets) {
      if (typeof target === "number") this.#editMessage(target, text, anew);
      else if (target === "input") this.input = editedFields(graph?.input as Fields, text, "The input");
      else {
        this.#assertEditable(target);
        editFiring(target, text, { values: this.values, diagram: graph?.diagram, note: this.#note });
      }
    }
    const inputKeys = Object.keys(this.input ?? {}).filter((key) => !isSameJson(graph?.input[key], this.input?.[key]));
    for (const parent of new Set([steps.root, ...firings.flatMap(({ parent }) => parent ?? [])]))
      assertUpdatesFit(parent.children, parent === steps.root ? inputKeys : [], this);
    const lost = entries.filter(({ n, kind, path }) => kind === "message" && !path && this.dropped.has(n)).length;
    if (lost > 0)
      this.#note(`Messages that came from outside after this point are left out (${lost}). Give them again if needed.`);
  }

  #assertRound(round: number): void {
    const stage = this.#chronicle.team;
    const last = Math.max(stage.round, stage.isIdle ? 0 : roundsDone(stage) + 1);
    if (Number.isInteger(round) && round >= 1 && round <= last) return;
    const valid = last === 0 ? "It has played none" : `Give one from 1 to ${last}`;
    throw refusal(`The run has no round ${round}. ${valid}, or leave --round out to copy the whole run.`);
  }

  #editMessage(number: number, text: string, anew: SavedStep | undefined): void {
    const { team: director, entries } = this.#chronicle;
    const { history, members: seats } = director;
    const message = history[number - 1];
    if (!message) {
      const valid = history.length === 0 ? "It is empty" : `Give one from 1 to ${history.length}, as "n" in team.json`;
      throw refusal(`The history has no message ${number}. ${valid}.`);
    }
    const source = entries.find((entry) => messagesIn(entry).some(({ id }) => id === message.id));
    if (this.dropped.has(source?.n ?? 0)) throw this.#tooLate(`Message ${number}`);
    // The steps that are kept of that role's action are matched by what it asks, which the edit would change.
    const action = anew && (stepsAround(anew).at(-1) as SavedStep);
    const seat = action && seats.get(roleAt(action.path));
    if (seat?.role.memory.has(message))
      throw refusal(
        `${seat.role.name} has read message ${number}, so its graph cannot go on from the middle. Use --round, or --edit alone.`,
      );
    this.messages.set(message.id, editedMessage(message, text, `Message ${number}`, this.#note));
    this.edited.push({ id: message.id, was: message.content });
  }

  #assertEditable(step: SavedStep): void {
    if (this.dropped.has(step.result?.n ?? 0)) throw this.#tooLate(step.path);
    const finished = stepsAround(step).find(({ result }) => result && !this.dropped.has(result.n));
    if (finished)
      throw refusal(
        `${step.path} lies inside ${finished.path}, whose result is kept, so nothing would read the edit. Use --edit alone.`,
      );
  }

  #tooLate(what: string): Error {
    const remedy = "Fork from a later point, or leave this edit out.";
    return refusal(`${what} is made anew in a fork from ${this.at}, so it cannot be edited. ${remedy}`);
  }
}

function messagesIn({ kind, value }: Entry): Message[] {
  if (kind === "message") return [(value as EntryValues["message"]).message];
  const { reply = [], sent = [] } = kind === "action" ? (value as EntryValues["action"]) : {};
  return sent.concat(reply);
}
