import { type Observable, Subject, type Subscription } from "rxjs";
import { everyone, type Message, nobody } from "../agent/message.js";
import type { Delivery, Place } from "../run/reporting/events.js";
import type { Reporter } from "../run/reporting/reporter.js";
import { didYouMean, listOf } from "../util/validate.js";
import type { RoleState } from "./role-state.js";

/** A message on its way to the roles. */
export interface Envelope {
  readonly message: Message;
  /** It stands `at` this place of this history. */
  readonly history: readonly Message[];
  readonly at: number;
  /** The role whose action returned it. That one has it already, and is not woken by it. */
  readonly author?: RoleState;
  /** What each role did with it. Collected only for those who listen to events. */
  deliveries?: [role: string, outcome: Delivery][];
}

/** In a smaller team, it is cheaper for each role to copy the messages at once. */
const minRolesToShareHistory = 16;

/** Carries a team's messages: first to every role, at once, and then to the user's subscribers. */
export class Bus {
  readonly messages$: Observable<Message>;
  readonly #reporter: Reporter;
  /** One value is a whole delivery, since RxJS allocates for each value and subscriber. */
  readonly #toRoles = new Subject<readonly Envelope[]>();
  readonly #toUsers = new Subject<Message>();
  /** What the roles have, and subscribers have yet to hear of. */
  readonly #unreported: [Envelope, Place][] = [];
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #addresses = new Set([everyone, nobody]);

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
    this.messages$ = reporter.guarded(this.#toUsers);
  }

  get hasListeners(): boolean {
    return this.#reporter.listening || this.#toUsers.observed;
  }

  /** Roles receive in the order in which they were added. */
  add(member: RoleState): void {
    const { name } = member.role;
    const subscription = this.#toRoles.subscribe((envelopes) => {
      const isLarge = this.#subscriptions.size >= minRolesToShareHistory;
      for (const { message, history, at, author, deliveries } of envelopes) {
        const outcome = member === author ? "known" : member.receive(message, isLarge ? history : undefined, at);
        deliveries?.push([name, outcome]);
      }
    });
    this.remove(name);
    this.#subscriptions.set(name, subscription);
    for (const address of member.addresses) this.#addresses.add(address);
  }

  remove(name: string): void {
    this.#subscriptions.get(name)?.unsubscribe();
  }

  /** From now on, a message to this address raises a warning. */
  forget(address: string): void {
    this.#addresses.delete(address);
  }

  /** `place` is that of the events. Without one, only the roles hear of the messages. */
  send(envelopes: readonly Envelope[], place: Place | undefined): void {
    if (place && this.#reporter.listening) for (const envelope of envelopes) envelope.deliveries = [];
    this.#toRoles.next(envelopes);
    if (!place) return;
    if (!this.hasListeners) {
      for (const { message } of envelopes) this.#checkAddresses(message);
      return;
    }
    // A Subject is re-entrant, so what a subscriber publishes waits its turn. RxJS's queueScheduler would do that too,
    // but has one queue for the whole process, in which one team's subscribers would hold up another's.
    const isReporting = this.#unreported.length > 0;
    for (const envelope of envelopes) this.#unreported.push([envelope, place]);
    if (isReporting) return;
    for (const [envelope, at] of this.#unreported) this.#report(envelope, at);
    this.#unreported.length = 0;
  }

  /** Tells subscribers of a message, and no role. */
  announce(message: Message): void {
    this.#toUsers.next(message);
  }

  #report({ message, deliveries = [] }: Envelope, place: Place): void {
    for (const [role, outcome] of deliveries)
      this.#reporter.emit({ ...place, role }, { type: "delivery", messageId: message.id, outcome });
    this.#checkAddresses(message);
    this.announce(message);
  }

  #checkAddresses(message: Message): void {
    for (const address of message.send_to) if (!this.#addresses.has(address)) this.#warnOfAddress(message, address);
  }

  #warnOfAddress({ sent_from, cause_by }: Message, address: string): void {
    const valid = [...this.#addresses].filter((known) => known !== "Role");
    const what = `A message from ${sent_from || "outside"} (${cause_by}) is addressed to "${address}", which nobody has.`;
    const place = sent_from ? { role: sent_from, action: cause_by } : {};
    this.#reporter.warn(
      place,
      "UNKNOWN_ADDRESS",
      `${what}${didYouMean(address, valid)} Valid addresses: ${listOf(valid)}.`,
    );
  }
}
