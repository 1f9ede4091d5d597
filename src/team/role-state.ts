import { logOf } from "../agent/memory.js";
import { actionName, everyone, type Message, userRequirement } from "../agent/message.js";
import { MessageList } from "../agent/state/message-list.js";
import type { OwnChanges } from "../agent/state/own-changes.js";
import { readRoleData, writeRoleData } from "../agent/state/role-data.js";
import type { Plan } from "../agent/state/task.js";
import type { EntryValues } from "../run/entries.js";
import type { Delivery } from "../run/reporting/events.js";
import type { Run } from "../run/run.js";
import type { Member } from "./member.js";
import type { MigratedAction } from "./migration/entry.js";
import type { SavedRole } from "./persistence/saved-role.js";
import { SavedValue } from "./persistence/saved-value.js";

export interface Turn {
  readonly round: number;
  readonly news: readonly Message[];
  /** How many actions have finished. */
  taken: number;
  finished: boolean;
  /** The action to take next, where that was settled before the run was imported. */
  next?: string;
  migrated?: MigratedAction;
  /** What the latest action returned. */
  reply?: Message;
  /** What finished actions have published, until it is delivered. */
  outbox: Message[];
  /** What arrived during the turn. It waits, so that an action's history does not change while it runs. */
  held: Message[];
}

/** How far a role has come, as a snapshot or an entry has it. */
export interface RoleProgress {
  readonly data?: unknown;
  readonly plan?: unknown;
  readonly memory?: readonly Message[];
  readonly inbox?: readonly Message[];
  readonly turns?: number;
  readonly turn?: Turn;
}

/** A role's state in one team: its inbox, its turn, and what its actions have committed. */
export class RoleState {
  readonly role: Member;
  readonly addresses: ReadonlySet<string>;
  /** `role.state` with its changed fields, and `role.plan`, as they were last committed. */
  readonly data: SavedValue;
  readonly plan: SavedValue;
  turn: Turn | undefined;
  /** How many turns it has begun. */
  turns = 0;
  /** While an action runs: how much of the memory is committed. */
  committedLength: number | undefined;
  /** Set if it was hired after the run had begun, so that a program that resumes the run need not hire it. */
  joined = false;
  /** What a saved run says of a role that the program no longer hires. */
  saved: SavedRole | undefined;
  /** Whether an idea that is sent to everyone wakes it. Handoffs change that. */
  wakesOnIdea: boolean;
  /** Whether it remembers a message for another role, since that role may hand the conversation to it. */
  overhears: ((message: Pick<Message, "send_to" | "cause_by">) => boolean) | undefined;
  readonly #watch: ReadonlySet<string>;
  #inbox = new MessageList();

  constructor(role: Member, run: Run) {
    this.role = role;
    this.addresses = new Set([role.name, role.constructor.name, ...role.addresses]);
    this.data = new SavedValue(run, `${role.name}'s state`, {});
    this.plan = new SavedValue(run, "The plan", undefined);
    this.#watch = new Set(role.watch.map(actionName));
    this.wakesOnIdea = this.#watch.has(userRequirement);
  }

  /** The remembered messages that will wake it. */
  get inbox(): readonly Message[] {
    return this.#inbox.items;
  }

  get hasWork(): boolean {
    return this.turn !== undefined || this.#inbox.size > 0;
  }

  /** The name of the step that the next action will be. */
  get nextStep(): string {
    return this.turn?.migrated?.step ?? `${this.role.name}#${this.turns}.${(this.turn?.taken ?? 0) + 1}`;
  }

  get progress(): RoleProgress {
    const { data, plan, role, inbox, turns, turn } = this;
    return { data: data.value, plan: plan.value, memory: role.memory.get(), inbox, turns, turn };
  }

  /** Replaces the parts that are given. The role's own `state` and `plan` change only at `writeToRole`. */
  load({ data, plan, memory, inbox, turns = this.turns, turn = this.turn }: RoleProgress): this {
    if (data !== undefined) this.data.set(data);
    if (plan !== undefined) this.plan.set(plan);
    if (memory) logOf(this.role.memory).replace(memory);
    if (inbox) this.#inbox = new MessageList([...inbox]);
    this.turns = turns;
    this.turn = turn;
    return this;
  }

  /** The routing rules. */
  route({ send_to, cause_by }: Pick<Message, "send_to" | "cause_by">, wakesOnIdea = this.wakesOnIdea): Delivery {
    let isHeard = false;
    // By index, since iterating a frozen list allocates, and this runs for every role and message.
    for (let index = 0; index < send_to.length; index++) {
      const address = send_to[index] as string;
      if (address === everyone) isHeard = true;
      else if (this.addresses.has(address)) return "addressed";
    }
    if (!isHeard) return this.overhears?.({ send_to, cause_by }) ? "remembered" : "elsewhere";
    return (cause_by === userRequirement ? wakesOnIdea : this.#watch.has(cause_by)) ? "watched" : "remembered";
  }

  /** The message stands `at` that place of `history`, if those are given. */
  receive(message: Message, history?: readonly Message[], at?: number): Delivery {
    const delivery = this.route(message);
    if (delivery === "elsewhere") return delivery;
    if (this.turn) this.turn.held.push(message);
    else if (!logOf(this.role.memory).append(message, history, at)) return "known";
    else if (delivery !== "remembered") this.#inbox.push(message, history, at);
    return delivery;
  }

  beginTurn(round: number, isNews: (message: Message) => boolean): void {
    const { inbox } = this;
    const isAllNews = inbox.every(isNews);
    const news = Object.freeze(isAllNews ? inbox : inbox.filter(isNews));
    this.#inbox = new MessageList(isAllNews ? [] : inbox.filter((message) => !isNews(message)));
    this.turns += 1;
    this.turn = { round, news, taken: 0, finished: false, outbox: [], held: [] };
  }

  commit({ action, reply, sent, remembered, state, plan, more }: EntryValues["action"]): void {
    const turn = this.turn as Turn;
    const memory = logOf(this.role.memory);
    this.rollBackMemory();
    if (remembered) for (const message of remembered) memory.append(message);
    if (reply) memory.append(reply);
    if (state) this.data.apply(state);
    if (plan) {
      this.plan.apply(plan);
      this.#showPlan();
    }
    if (action !== undefined) turn.reply = reply;
    if (sent) for (const message of sent) turn.outbox.push(message);
    turn.next = undefined;
    turn.migrated = undefined;
    turn.taken += 1;
    turn.finished = !more;
  }

  /** Ends a finished turn, and takes in what arrived during it. */
  endTurn(): void {
    const held = this.turn?.held ?? [];
    this.turn = undefined;
    for (const message of held) this.receive(message);
  }

  /** Commits the role's state and fields as they are, such as what the user has done to them between runs. */
  readFromRole(): void {
    this.data.set(readRoleData(this.role));
  }

  /** Gives the role its state, fields and plan as the journal has them. Names the fields that a rollback had to leave. */
  writeToRole(rollBack?: OwnChanges): string[] {
    this.#showPlan();
    return writeRoleData(this.role, this.data.reveal(), rollBack);
  }

  rollBackMemory(): void {
    if (this.committedLength !== undefined) logOf(this.role.memory).truncate(this.committedLength);
    this.committedLength = undefined;
  }

  #showPlan(): void {
    Object.assign(this.role, { plan: this.plan.reveal() as Plan | undefined });
  }
}
