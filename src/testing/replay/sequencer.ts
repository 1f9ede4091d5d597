import type { Message } from "../../agent/message.js";
import { type Entry, isContainer } from "../../run/entries.js";
import { ancestorsOf, outermostOf, parentOf } from "../../run/paths.js";
import type { Run } from "../../run/run.js";
import { comparable } from "./compare.js";
import { OpenSteps } from "./open-steps.js";
import { append, type RecordedEvent, type RecordedSession, type Recording } from "./recording.js";

/** A step of today's run that is held back. One with no recorded event is held until the run stops. */
interface HeldStep {
  readonly path: string;
  readonly event: RecordedEvent | undefined;
  resolve(): void;
  reject(pause: unknown): void;
}

type Publish = (message: Message) => void;

/** Lets today's steps end in the order in which the saved ones did, and stops the run where the saved one stopped. */
export class Sequencer {
  /** The events that have happened again. */
  readonly matched = new Set<RecordedEvent>();
  readonly #recording: Recording;
  readonly #run: Run;
  readonly #held = new Set<HeldStep>();
  /** The turns that each role has yet to take in this session, last first. */
  readonly #turns = new Map<string, RecordedEvent[]>();
  #steps = new OpenSteps();
  #chargedEntries = 0;
  /** Set in a session of an eager team that stopped early. Its roles are stopped one by one. */
  #stopsGradually = false;

  constructor(recording: Recording, run: Run) {
    this.#recording = recording;
    this.#run = run;
  }

  /** Every step's body must run through this. */
  runStep<T>(path: string, kind: string, body: () => Promise<T>): Promise<T> {
    return this.#steps.run(path, isContainer(kind), body);
  }

  /** Resolves when this event is next, and rejects if the run stops first. */
  hold(path: string, event: RecordedEvent | undefined): Promise<void> {
    const released = new Promise<void>((resolve, reject) => this.#held.add({ path, event, resolve, reject }));
    this.#steps.notify();
    return this.#run.cancellation.unlessAborted(released);
  }

  /** In a fork, a role may have started later than its messages came, or not at all. */
  holdTurn(role: string): Promise<void> | undefined {
    const event = this.#turns.get(role)?.pop();
    return event || this.#stopsGradually ? this.hold("", event) : undefined;
  }

  /** An eager team starts no role after a failure, so the failure waits for all that the saved run started. */
  async holdFailure(path: string): Promise<void> {
    if (this.#stopsGradually && parentOf(path) === "") await this.hold(path, undefined).catch(() => {});
  }

  /** Runs one session. `publish` is for a team's messages from outside. */
  async runSession<T>(
    session: RecordedSession,
    launch: (signal: AbortSignal) => Promise<T>,
    publish: Publish = () => {},
  ): Promise<T> {
    const steps = new OpenSteps();
    this.#steps = steps;
    this.#held.clear();
    this.#turns.clear();
    this.#stopsGradually = this.#recording.stoppedEarly(session) && session.start.value.schedule === "eager";
    for (const event of session.events.toReversed())
      if (event.entry.kind === "turn") append(this.#turns, event.entry.value.roles[0] ?? "", event);
    const unsubscribe = this.#matchTeamEntries(session, publish);
    const controller = new AbortController();
    const stop = (): void => {
      controller.abort();
      steps.notify();
    };
    steps.io.start();
    try {
      const running = steps.io.track("", () => launch(controller.signal)).finally(stop);
      const [result] = await Promise.all([running, this.#release(session, controller.signal, publish).finally(stop)]);
      return result;
    } finally {
      steps.io.stop();
      unsubscribe();
    }
  }

  /** Adds what the saved run had spent by an entry, so that `ctx.usage` is as it was. */
  chargeUpTo(n: number): void {
    for (const { usage } of this.#recording.history.entries.slice(this.#chargedEntries, n))
      if (usage) this.#run.ledger.add(usage);
    this.#chargedEntries = Math.max(this.#chargedEntries, n);
  }

  /** Matches a team's own entries as today's run makes them. Returns the way to stop. */
  #matchTeamEntries({ events }: RecordedSession, publish: Publish): () => void {
    const indexes = new Map<string, number[]>();
    for (const [index, { path, entry }] of [...events.entries()].reverse())
      if (path === "") append(indexes, entryKey(entry), index);
    return this.#run.journal.subscribe((entry) => {
      const index = entry.path === undefined ? indexes.get(entryKey(entry))?.pop() : undefined;
      if (index === undefined) return;
      this.matched.add(events[index] as RecordedEvent);
      this.#steps.notify();
      if (entry.kind !== "start" && entry.kind !== "deliver") return;
      // At once, or the next turn would begin without them.
      for (let next = index + 1; events[next]?.kind === "message"; next++) this.#publish(events[next], publish);
    });
  }

  /** Does nothing for an event of another kind. */
  #publish(event: RecordedEvent | undefined, publish: Publish): void {
    if (event?.entry.kind !== "message") return;
    if (!this.matched.has(event)) publish(event.entry.value.message);
    this.matched.add(event);
  }

  /** Releases the held steps one by one. Returns when the run is to be stopped, or has stopped. */
  async #release(session: RecordedSession, stopped: AbortSignal, publish: Publish): Promise<void> {
    const { events } = session;
    const steps = this.#steps;
    const end = events.at(-1)?.entry.n ?? session.start.n;
    const lastTurn = events.findLast(({ kind }) => kind === "turn");
    const lastIndexes = new Map(events.map(({ path }, index) => [outermostOf(path), index]));

    for (let index = 0; ; ) {
      await steps.settle();
      await this.#run.resumeOrder.draining;
      if (stopped.aborted) return;
      const next = this.#earliestHeld(end);
      while (this.#isPast(events[index])) index++;
      const expected = events[index];
      // No role started after the last turn, because one had already been stopped. The journal does not say when.
      const isStopping = this.#stopsGradually && (!lastTurn || this.matched.has(lastTurn));
      if (isStopping && this.#pause(({ path }) => (lastIndexes.get(outermostOf(path)) ?? -1) < index, end)) continue;

      if (next?.event && next.event.entry.n <= (expected?.entry.n ?? end)) {
        this.chargeUpTo(next.event.entry.n);
        this.matched.add(next.event);
        this.#held.delete(next);
        next.resolve();
      } else if (expected?.kind === "message") this.#publish(expected, publish);
      else if (!expected && this.#recording.stoppedEarly(session)) return;
      else if (this.#held.size === 0) await steps.nextChange();
      else if (!(await steps.waitWhileBusy(expected?.path ?? "", this.#heldPaths))) {
        // The expected event will not come. Skip to the next that can.
        if (!next) return;
        for (; events[index] !== next.event; index++) this.#publish(events[index], publish);
      }
    }
  }

  get #heldPaths(): string[] {
    return [...this.#held].map(({ path }) => path);
  }

  /** Whether it has happened, or no longer can. */
  #isPast(event: RecordedEvent | undefined): boolean {
    if (!event) return false;
    if (this.matched.has(event)) return true;
    const containers = [...(isContainer(event.kind) ? [event.path] : []), ...ancestorsOf(event.path)];
    return (
      containers.some((path) => this.#steps.isClosed(path)) && ![...this.#held].some((held) => held.event === event)
    );
  }

  #earliestHeld(end: number): HeldStep | undefined {
    let earliest: HeldStep | undefined;
    for (const held of this.#held)
      if (held.event && held.event.entry.n <= (earliest?.event?.entry.n ?? end)) earliest = held;
    return earliest;
  }

  /** Stops the held steps that `matches` picks and that have no event up to `end`. Says whether there were any. */
  #pause(matches: (held: HeldStep) => boolean, end: number): boolean {
    const paused = [...this.#held].filter((held) => (held.event?.entry.n ?? Infinity) > end && matches(held));
    for (const held of paused) {
      this.#held.delete(held);
      held.reject(this.#run.pause("ABORTED", "The saved run stopped here."));
    }
    return paused.length > 0;
  }
}

/** The same for a saved entry of a team and for today's. */
function entryKey({ kind, value }: Entry): string {
  return kind === "start" ? kind : `${kind} ${comparable(kind === "message" ? value.message : value)}`;
}
