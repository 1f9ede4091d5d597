import { Subject } from "rxjs";
import type { Message } from "../agent/message.js";
import type { AgentRun } from "../agent/services.js";
import { trackFields } from "../agent/state/role-data.js";
import type { ConfigScope } from "../config/precedence.js";
import type { EntryValues, NewEntry } from "../run/entries.js";
import { joinPath, parentOf } from "../run/paths.js";
import type { Place } from "../run/reporting/events.js";
import { TroupeError } from "../util/errors.js";
import { Bus, type Envelope } from "./bus.js";
import type { TeamSettings } from "./entries.js";
import { Handoffs } from "./handoffs/handoffs.js";
import type { Member } from "./member.js";
import { builtInFields, type SavedRole } from "./persistence/saved-role.js";
import { RoleState } from "./role-state.js";

/** Where a team is that runs inside a step of another's run. */
export interface Nesting {
  /** Its entries have paths below this one. */
  readonly path: string;
  /** The node that it runs in, if it does. */
  readonly place?: Pick<Place, "node">;
  /** Its roles' configs start from this. */
  readonly outer?: ConfigScope;
}

/** A team's history and roles. It is a reducer over the journal, in a live run and in a resume alike. */
export class TeamState {
  readonly run: AgentRun;
  readonly nesting: Nesting | undefined;
  readonly bus: Bus;
  /** Fires when a message from outside has reached the roles. */
  readonly arrivals$ = new Subject<void>();
  /** Stops following the journal. */
  readonly unsubscribe: () => void;
  readonly members = new Map<string, RoleState>();
  /** Saved roles that the program no longer hires. They hear and do nothing, and are saved as they were. */
  readonly absent = new Map<string, RoleState>();
  /** How many turns each renamed or retired role had. A new role of that name counts on, so that no path is used twice. */
  formerTurns = new Map<string, number>();
  readonly handoffs: Handoffs = new Handoffs(this);
  history: Message[] = [];
  /** The round in which each message of the history was published. */
  readonly roundOf = new Map<Message, number>();
  /** The latest round that has begun. */
  round = 0;
  schedule: TeamSettings["schedule"] = "rounds";
  limit: TeamSettings["limit"] | undefined;
  /** The ideas of all calls so far, oldest first. */
  ideas: Message[] = [];
  /** Whether the run has once come to its end since the latest idea. Until then, the same idea is that one again. */
  isIdeaFinished = false;
  /** Set while saved entries are applied, of which users are not told again. It gives the role for a saved one. */
  recovery: ((saved: SavedRole) => Member) | undefined;
  /** Set if a saved entry did not fit the snapshot. The team is then half loaded, and must not run or be saved. */
  loadError: unknown;
  #nestedEntries = 0;

  constructor(run: AgentRun, nesting?: Nesting) {
    this.run = run;
    this.nesting = nesting;
    this.bus = new Bus(run.reporter);
    this.unsubscribe = run.journal.subscribe((entry) => this.apply(entry));
  }

  /** In hiring order. */
  get roles(): Member[] {
    return [...this.members.values()].map(({ role }) => role);
  }

  get isIdle(): boolean {
    for (const member of this.members.values()) if (member.hasWork) return false;
    return true;
  }

  /** The roles that have news or an open turn. */
  get woken(): RoleState[] {
    const woken: RoleState[] = [];
    for (const member of this.members.values()) if (member.hasWork) woken.push(member);
    return woken;
  }

  /** With the node that the team runs in, if it does. */
  placeOf(place: Place): Place {
    return this.nesting ? { ...this.nesting.place, ...place } : place;
  }

  add(role: Member): RoleState {
    const member = new RoleState(role, this.run);
    member.turns = this.formerTurns.get(role.name) ?? 0;
    const before = this.absent.get(role.name);
    if (before) {
      this.absent.delete(role.name);
      this.trackFields(role);
      member.load(before.progress).writeToRole();
    }
    this.members.set(role.name, member);
    this.bus.add(member);
    this.handoffs.update(role);
    return member;
  }

  /** From now on, a change to a field of these roles is saved. `newRoles` are about to be added. */
  trackFields(...newRoles: Member[]): void {
    trackFields([...this.roles, ...newRoles], builtInFields);
  }

  setAbsent(names: readonly string[]): void {
    for (const name of names) {
      const member = this.members.get(name);
      if (member) this.absent.set(name, member);
      this.members.delete(name);
      this.bus.remove(name);
    }
    this.handoffs.update();
  }

  /** Empties the team, for a saved run to take its place. */
  clear(): void {
    this.setAbsent([...this.members.keys()]);
    this.absent.clear();
    this.roundOf.clear();
    this.history = [];
  }

  /** The only way to change a running team: the entry comes back through `apply`. */
  record<Kind extends "message" | "hire" | "turn" | "deliver">(
    kind: Kind,
    value: EntryValues[Kind],
  ): Promise<void> | undefined {
    const path = this.nesting && joinPath(this.nesting.path, `${kind} ${this.#nestedEntries + 1}`);
    return this.run.journal.append({ kind, path, value } as NewEntry);
  }

  apply({ kind, path = "", value }: NewEntry): void {
    if (this.nesting ? parentOf(path) !== this.nesting.path : path.includes("/")) return;
    if (kind === "message" || kind === "turn" || kind === "deliver") this.#nestedEntries += 1;
    switch (kind) {
      case "start":
        this.schedule = value.schedule ?? this.schedule;
        this.limit = value.limit;
        this.setAbsent(value.absent ?? []);
        break;
      case "hire": {
        const member = this.members.get(value.role.name) ?? this.add(this.recovery?.(value.role) as Member);
        member.load({ data: JSON.parse(value.state), memory: value.remembered }).joined = true;
        break;
      }
      case "message":
        this.#send([this.#addToHistory(value.message, value.round)]);
        this.arrivals$.next();
        break;
      case "turn":
        this.#beginTurns(value);
        break;
      case "action":
        this.#member(value.role).commit(value);
        // A nested team has no snapshot of its own, so it needs its entries.
        if (!this.nesting) this.run.journal.deleteResult(path);
        break;
      case "deliver":
        this.#deliver(value.role === undefined ? this.members.values() : [this.#member(value.role)]);
        break;
      case "stop":
        // An end that only the journal has is that of a process which died before it could give the result.
        if (!this.recovery) this.isIdeaFinished ||= value.reason === "done";
    }
  }

  #member(name: string): RoleState {
    const member = this.members.get(name);
    if (member) return member;
    throw new TroupeError(
      "INVALID_SAVE",
      `The journal names the role "${name}", which team.json lacks. Put it back there.`,
    );
  }

  #beginTurns({ round, roles }: EntryValues["turn"]): void {
    this.round = Math.max(this.round, round);
    const isNews = (message: Message): boolean => (this.roundOf.get(message) ?? 0) < round;
    for (const name of roles) this.#member(name).beginTurn(round, isNews);
  }

  #deliver(members: Iterable<RoleState>): void {
    const envelopes: Envelope[] = [];
    for (const member of members) {
      const { turn } = member;
      if (!turn) continue;
      for (const message of turn.outbox.splice(0)) envelopes.push(this.#addToHistory(message, turn.round));
      if (!turn.finished) continue;
      if (turn.reply) envelopes.push(this.#addToHistory(turn.reply, turn.round, member));
      member.endTurn();
    }
    this.#send(envelopes);
  }

  #addToHistory(message: Message, round: number, author?: RoleState): Envelope {
    this.roundOf.set(message, round);
    this.handoffs.apply(message);
    return { message, history: this.history, at: this.history.push(message) - 1, author };
  }

  #send(envelopes: readonly Envelope[]): void {
    this.bus.send(envelopes, this.recovery ? undefined : this.placeOf({ round: this.round }));
  }
}
