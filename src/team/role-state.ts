import { everyone, type Message } from "../agent/message.js";
import { MessageList } from "../agent/message-list.js";
import type { Delivery } from "../run/events.js";
import type { Run } from "../run/run.js";
import { copyJson } from "../util/json.js";
import { applyEdit } from "../util/text-diff.js";
import type { TeamEntries } from "./entries.js";
import { setState } from "./fields/tracked-fields.js";
import type { SavedRole } from "./persistence/saved-role.js";
import type { Role } from "./role.js";

export interface Turn {
  readonly round: number;
  readonly news: readonly Message[];
  /** How many actions have finished. */
  taken: number;
  finished: boolean;
  /** The action to take next, where that was settled before the run was imported. */
  next?: string;
  /** What the latest action returned. */
  reply?: Message;
  /** What finished actions have published, until it is delivered. */
  outbox: Message[];
  /** What arrived during the turn. It waits, so that an action's history stands still. */
  held: Message[];
}

/** A role's place in one environment: its addresses, its inbox, and how far its turn has come. */
export class RoleState {
  readonly role: Role;
  readonly addresses: ReadonlySet<string>;
  /** Finds another role of its environment. */
  readonly roleNamed: (name: string) => Role | undefined;
  turn: Turn | undefined;
  /** How many turns it has begun. */
  turns = 0;
  /** The last committed `role.state` and changed fields, as JSON. Like `plan`, it is as it is saved: with keys blanked. */
  state = "{}";
  /** The last committed `role.plan`, as JSON. Empty if it has none. */
  plan = "";
  /** While an action runs: how much of the memory is committed. */
  committedLength: number | undefined;
  /** Set if it was hired after the run had begun, so that a program that resumes the run need not hire it. */
  joined = false;
  /** What a saved run says of a role that the program no longer hires. */
  saved: SavedRole | undefined;
  readonly #run: Run;
  readonly #watch: ReadonlySet<string>;
  #inbox = new MessageList();

  constructor(role: Role, run: Run, roleNamed: RoleState["roleNamed"]) {
    this.#run = run;
    this.role = role;
    this.roleNamed = roleNamed;
    this.addresses = new Set([role.name, role.constructor.name, ...role.addresses]);
    this.#watch = new Set(role.watch);
  }

  /** The remembered messages that will wake it. */
  get inbox(): readonly Message[] {
    return this.#inbox.items;
  }

  set inbox(messages: readonly Message[]) {
    this.#inbox = new MessageList([...messages]);
  }

  get hasWork(): boolean {
    return this.turn !== undefined || this.#inbox.size > 0;
  }

  /** The name of the step that the next action will be. */
  get nextStep(): string {
    return `${this.role.name}#${this.turns}.${(this.turn?.taken ?? 0) + 1}`;
  }

  /** The routing rules. */
  route({ send_to, cause_by }: Pick<Message, "send_to" | "cause_by">): Delivery {
    let isHeard = false;
    // By index, since iterating a frozen list allocates, and this runs for every role and message.
    for (let index = 0; index < send_to.length; index++) {
      const address = send_to[index] as string;
      if (address === everyone) isHeard = true;
      else if (this.addresses.has(address)) return "addressed";
    }
    if (!isHeard) return "elsewhere";
    return this.#watch.has(cause_by) ? "watched" : "remembered";
  }

  receive(message: Message, history?: readonly Message[], at?: number): Delivery {
    const verdict = this.route(message);
    if (verdict === "elsewhere") return verdict;
    if (this.turn) this.turn.held.push(message);
    else if (!this.role.memory.append(message, history, at)) return "known";
    else if (verdict !== "remembered") this.#inbox.push(message, history, at);
    return verdict;
  }

  begin(round: number, isNews: (message: Message) => boolean): void {
    const isAllNews = this.inbox.every(isNews);
    const news = Object.freeze(isAllNews ? this.inbox : this.inbox.filter(isNews));
    this.inbox = isAllNews ? [] : this.inbox.filter((message) => !isNews(message));
    this.turns += 1;
    this.turn = { round, news, taken: 0, finished: false, outbox: [], held: [] };
  }

  commit({ action, reply, sent = [], remembered = [], state, plan, more }: TeamEntries["action"]): void {
    const turn = this.turn as Turn;
    this.rollBackMemory();
    for (const message of remembered) this.role.memory.append(message);
    if (reply) this.role.memory.append(reply);
    if (state) this.state = applyEdit(this.state, state);
    if (plan) {
      this.plan = applyEdit(this.plan, plan);
      this.#showPlan();
    }
    if (action !== undefined) turn.reply = reply;
    for (const message of sent) turn.outbox.push(message);
    turn.next = undefined;
    turn.taken += 1;
    turn.finished = !more;
  }

  /** Ends a finished turn, and takes in what arrived during it. */
  end(): void {
    const held = this.turn?.held ?? [];
    this.turn = undefined;
    for (const message of held) this.receive(message);
  }

  /** Goes on from where another seat of the same name was. */
  takeOver({ role, state, plan, inbox, turns, turn }: RoleState): void {
    Object.assign(this, { state, plan, inbox, turns, turn });
    const remembered = role.memory.get();
    this.role.memory.truncate(0);
    for (const message of remembered) this.role.memory.append(message);
    this.showCommitted();
  }

  /** Gives the role its state, fields and plan as the journal has them. */
  showCommitted({ isRollBack = false } = {}): void {
    // Always a new object, since code of a failed action may still hold the old one.
    setState(this.role, this.#run.revealed(JSON.parse(this.state)), { isRollBack });
    this.#showPlan();
  }

  #showPlan(): void {
    const plan = this.plan === "" ? undefined : this.#run.revealed(JSON.parse(this.plan));
    Object.assign(this.role, { plan: plan && copyJson(plan, "The plan", { freeze: true }) });
  }

  rollBackMemory(): void {
    if (this.committedLength !== undefined) this.role.memory.truncate(this.committedLength);
    this.committedLength = undefined;
  }
}
