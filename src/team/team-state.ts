import type { Observable } from "rxjs";
import type { z } from "zod";
import { everyone, type Message, nobody } from "../agent/message.js";
import { Runtime } from "../agent/services.js";
import type { Entry } from "../run/journal.js";
import { parentOf } from "../run/paths.js";
import type { Step } from "../run/step.js";
import { Subject } from "../run/subject.js";
import { TroupeError } from "../util/errors.js";
import { check, didYouMean, listOf } from "../util/validate.js";
import { type TeamEntries, teamEntries } from "./entries.js";
import { trackFields } from "./fields/tracked-fields.js";
import { builtInFields } from "./persistence/saved-role.js";
import type { Role } from "./role.js";
import { RoleState } from "./role-state.js";

interface Post {
  readonly message: Message;
  /** The seat whose action returned it. That one has it already, and is not woken by it. */
  readonly author?: RoleState;
  /** Its place in the history. */
  readonly at: number;
}

/** The bus and all who sit on it. Its state is what the journal's entries add up to, live and in recovery alike. */
export class TeamState {
  readonly runtime: Runtime;
  /** Stops following the journal. */
  readonly leave: () => void;
  readonly members = new Map<string, RoleState>();
  /** Saved roles that the program no longer hires. They hear and do nothing, and are saved as they were. */
  readonly absent = new Map<string, RoleState>();
  history: Message[] = [];
  /** The round in which each message of the history was published. */
  readonly roundOf = new Map<Message, number>();
  /** The latest round that has begun. */
  round = 0;
  schedule: "rounds" | "eager" = "rounds";
  /** While set, what passes on the bus happened before the stop, and users are not told again. */
  isRecovering = false;
  /** Told of work that arrives from outside a turn. */
  onArrival: (() => void) | undefined;
  readonly #bus = new Subject<Post>();
  readonly #published = new Subject<Message>();
  readonly messages$: Observable<Message>;
  readonly #addresses = new Set([everyone, nobody]);
  #queue: Post[] = [];
  #isDraining = false;
  readonly #within: Step | undefined;
  #recorded = 0;

  /** With `within`, it plays inside that step of another's run, and its entries have paths below it. */
  constructor(runtime = new Runtime(), within?: Step) {
    this.runtime = runtime;
    this.#within = within;
    this.messages$ = runtime.reporter.guarded(this.#published);
    this.#bus.subscribe((post) => this.members.forEach((seat) => void this.#offer(seat, post)));
    this.leave = runtime.journal.follow((entry) => this.#isOwn(entry.path) && this.#follow(entry));
  }

  /** For a stage within a step: takes in what an earlier try at that step had recorded. */
  catchUp(): void {
    const { journal } = this.runtime;
    this.isRecovering = true;
    for (const { kind, path, value } of journal.finishedWithin((this.#within as Step).path)) {
      if (!this.#isOwn(path) || !Object.hasOwn(teamEntries, kind)) continue;
      journal.replay(path);
      if (kind !== "action") this.#recorded += 1;
      const schema: z.ZodType = teamEntries[kind as keyof TeamEntries];
      this.#follow({ kind, path, value: check(schema, value, `The saved ${path} is damaged`, "INVALID_SAVE") });
    }
    this.isRecovering = false;
    for (const seat of this.members.values()) seat.showCommitted();
  }

  #isOwn(path = ""): boolean {
    return parentOf(path) === (this.#within?.path ?? "");
  }

  /** In hiring order. */
  get roles(): Role[] {
    return [...this.members.values()].map(({ role }) => role);
  }

  get isIdle(): boolean {
    for (const seat of this.members.values()) if (seat.hasWork) return false;
    return true;
  }

  add(role: Role): RoleState {
    const seat = new RoleState(role, this.runtime, (name) => this.members.get(name)?.role);
    const before = this.absent.get(role.name);
    if (before) {
      this.absent.delete(role.name);
      this.trackFields(role);
      seat.takeOver(before);
    }
    this.members.set(role.name, seat);
    for (const address of seat.addresses) this.#addresses.add(address);
    return seat;
  }

  /** From now on, a change to a field of these roles is saved. `newcomers` are about to be seated. */
  trackFields(...newcomers: Role[]): void {
    trackFields([...this.roles, ...newcomers], builtInFields);
  }

  setAbsent(names: readonly string[]): void {
    for (const name of names) {
      const seat = this.members.get(name);
      if (seat) this.absent.set(name, seat);
      this.members.delete(name);
    }
  }

  /** Empties the stage, for a saved run to take its place. */
  clear(): void {
    this.members.clear();
    this.absent.clear();
    this.roundOf.clear();
    this.history = [];
  }

  record<Kind extends keyof TeamEntries>(kind: Kind, value: TeamEntries[Kind]): Promise<void> | undefined {
    return this.runtime.journal.append({ kind, path: this.#within?.pathOf(`${kind} ${++this.#recorded}`), value });
  }

  #follow({ kind, path, value }: Pick<Entry, "kind" | "path" | "value">): void {
    if (kind === "start") this.setAbsent((value as TeamEntries["start"]).absent ?? []);
    else if (kind === "message") {
      const { message, round } = value as TeamEntries["message"];
      this.#enqueue(message, round);
    } else if (kind === "turn") {
      const { round, roles } = value as TeamEntries["turn"];
      this.round = Math.max(this.round, round);
      for (const name of roles) this.#named(name).begin(round, (message) => (this.roundOf.get(message) ?? 0) < round);
    } else if (kind === "action") {
      const action = value as TeamEntries["action"];
      this.#named(action.role).commit(action);
      // A stage within a step has no snapshot of its own, so its entries are all that it is.
      if (!this.#within) this.runtime.journal.forget(path as string);
    } else if (kind === "deliver") {
      const { role } = value as TeamEntries["deliver"];
      for (const seat of role === undefined ? this.members.values() : [this.#named(role)]) this.#collect(seat);
    }
    this.#drain();
    if (kind === "message") this.onArrival?.();
  }

  #named(name: string): RoleState {
    const seat = this.members.get(name);
    if (seat) return seat;
    throw new TroupeError(
      "INVALID_SAVE",
      `The journal names the role "${name}", which team.json lacks. Put it back there.`,
    );
  }

  #collect(seat: RoleState): void {
    const { turn } = seat;
    if (!turn) return;
    for (const message of turn.outbox.splice(0)) this.#enqueue(message, turn.round);
    if (!turn.finished) return;
    if (turn.reply) this.#enqueue(turn.reply, turn.round, seat);
    seat.end();
  }

  #enqueue(message: Message, round: number, author?: RoleState): void {
    this.#queue.push({ message, author, at: this.history.push(message) - 1 });
    this.roundOf.set(message, round);
  }

  // A Subject is re-entrant: a publish from inside a subscriber would overtake the message that caused it.
  #drain(): void {
    if (this.#isDraining || this.#queue.length === 0) return;
    this.#isDraining = true;
    for (const post of this.#queue) {
      this.#bus.next(post);
      if (this.isRecovering) continue;
      this.#checkAddresses(post.message);
      this.announce(post.message);
    }
    this.#queue = [];
    this.#isDraining = false;
  }

  /** Tells subscribers of a message, and no role. */
  announce(message: Message): void {
    this.#published.next(message);
  }

  #offer(seat: RoleState, { message, author, at }: Post): void {
    const outcome = seat === author ? "known" : seat.receive(message, this.history, at);
    const { reporter } = this.runtime;
    if (reporter.listening && !this.isRecovering) {
      reporter.emit(
        { ...this.#within?.inherited, role: seat.role.name, round: this.round },
        { type: "delivery", messageId: message.id, outcome },
      );
    }
  }

  #checkAddresses({ send_to, sent_from, cause_by }: Message): void {
    for (const address of send_to) {
      if (this.#addresses.has(address)) continue;
      const valid = [...this.#addresses].filter((known) => known !== "Role");
      const what = `A message from ${sent_from || "outside"} (${cause_by}) is addressed to "${address}", which nobody has.`;
      const place = sent_from ? { role: sent_from, action: cause_by } : {};
      this.runtime.reporter.warn(
        place,
        "UNKNOWN_ADDRESS",
        `${what}${didYouMean(address, valid)} Valid addresses: ${listOf(valid)}.`,
      );
    }
  }
}
