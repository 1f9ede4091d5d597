import { setImmediate as nextTick } from "node:timers/promises";
import type { Message } from "../../agent/message.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import { isContainer } from "../../run/entries.js";
import { ancestorsOf, outermostOf, parentOf } from "../../run/paths.js";
import type { Run } from "../../run/run.js";
import { comparable } from "./compare.js";
import type { RecordedStep, Recording, Session } from "./recording.js";

/** A step of today's that is held back. One with no cue has no turn, and waits for the stop. */
interface Waiter {
  readonly path: string;
  readonly cue: RecordedStep | undefined;
  release(): void;
  refuse(pause: unknown): void;
}

/** How long what should come next is waited for, in milliseconds: in any case, and while its own code is at work. */
const shortPatience = 200;
const longPatience = 10_000;

function keyOf({ kind, value }: Entry): string {
  return kind === "start" ? kind : `${kind} ${comparable(kind === "message" ? Object(value).message : value)}`;
}

/** Lets today's steps end in the order in which the saved ones did, and stops the run where the saved one stopped. */
export class Sequencer {
  /** The cues that have happened again. */
  readonly met = new Set<RecordedStep>();
  readonly #tape: Recording;
  readonly #run: Run;
  readonly #waiting = new Set<Waiter>();
  /** The steps under way, each with how many are under way inside it. */
  readonly #open = new Map<string, number>();
  /** The steps in which nothing more will start. */
  readonly #closed = new Set<string>();
  readonly #waitedOut = new Set<string>();
  /** The turns that each role has yet to take in this sitting, last first. */
  readonly #turns = new Map<string, RecordedStep[]>();
  #charged = 0;
  /** Set in a sitting of an eager team that was cut short. */
  #windsDown = false;
  #onChange = (): void => {};

  constructor(tape: Recording, run: Run) {
    this.#tape = tape;
    this.#run = run;
  }

  /** Keeps track of a step while `work` lasts. */
  async watch<T>(path: string, holdsOthers: boolean, work: () => Promise<T>): Promise<T> {
    const count = (change: number): void => {
      const inside = this.#open.get(parentOf(path));
      if (inside !== undefined) this.#open.set(parentOf(path), inside + change);
      this.#onChange();
    };
    if (holdsOthers) this.#open.set(path, 0);
    else this.#closed.add(path);
    count(1);
    try {
      return await work();
    } finally {
      this.#open.delete(path);
      if (holdsOthers) this.#closed.add(path);
      count(-1);
    }
  }

  /** Resolves when it is this cue's turn, and rejects if the run stops first. */
  turnOf(path: string, cue: RecordedStep | undefined): Promise<void> {
    const turn = new Promise<void>((release, refuse) => this.#waiting.add({ path, cue, release, refuse }));
    this.#onChange();
    return this.#run.cancellation.unlessAborted(turn);
  }

  /** A fork may have woken a role later than its news came, or not before it stopped. */
  turnOfRole(role: string): Promise<void> | undefined {
    const cue = this.#turns.get(role)?.pop();
    return cue || this.#windsDown ? this.turnOf("", cue) : undefined;
  }

  /** A failure keeps an eager team from waking further roles, so it waits for all that the saved run woke. */
  async turnToFail(path: string): Promise<void> {
    if (this.#windsDown && parentOf(path) === "") await this.turnOf(path, undefined).catch(() => {});
  }

  /** Plays one sitting. `publish` is for a team's messages from outside. */
  async conduct<T>(
    sitting: Session,
    play: (signal: AbortSignal) => Promise<T>,
    publish: (message: Message) => void = () => {},
  ): Promise<T> {
    for (const known of [this.#waiting, this.#closed, this.#waitedOut, this.#turns]) known.clear();
    for (const cue of sitting.cues.filter(({ kind, path }) => kind === "turn" && path === "").reverse()) {
      const [role = ""] = (cue.entry.value as EntryValues["turn"]).roles;
      if (!this.#turns.get(role)?.push(cue)) this.#turns.set(role, [cue]);
    }
    const stopFollowing = this.#follow(sitting, publish);
    const controller = new AbortController();
    const playing = play(controller.signal).finally(() => {
      controller.abort();
      this.#onChange();
    });
    const leading = this.#lead(sitting, controller.signal, publish).finally(() => controller.abort());
    const [result] = await Promise.all([playing, leading]).finally(stopFollowing);
    return result;
  }

  /** Adds what the saved run had spent by an entry, so that `ctx.usage` is as it was. */
  chargeUpTo(n: number): void {
    for (const { usage } of this.#tape.history.entries.slice(this.#charged, n)) if (usage) this.#run.ledger.add(usage);
    this.#charged = Math.max(this.#charged, n);
  }

  /** Ticks off a team's own entries as today's run makes them. */
  #follow({ cues }: Session, publish: (message: Message) => void): () => void {
    const places = new Map<string, number[]>();
    for (let at = cues.length - 1; at >= 0; at--) {
      const { path, entry } = cues[at] as RecordedStep;
      if (path !== "") continue;
      const same = places.get(keyOf(entry)) ?? [];
      same.push(at);
      places.set(keyOf(entry), same);
    }
    return this.#run.journal.subscribe((entry) => {
      const at = entry.path === undefined ? places.get(keyOf(entry))?.pop() : undefined;
      if (at === undefined) return;
      this.met.add(cues[at] as RecordedStep);
      this.#onChange();
      // At once, or the next turn would begin without them.
      for (let next = at + 1; /^(start|deliver)$/.test(entry.kind) && cues[next]?.kind === "message"; next++)
        this.#publish(cues[next] as RecordedStep, publish);
    });
  }

  #publish(cue: RecordedStep, publish: (message: Message) => void): void {
    if (!this.met.has(cue)) publish((cue.entry.value as EntryValues["message"]).message);
    this.met.add(cue);
  }

  async #lead(sitting: Session, over: AbortSignal, publish: (message: Message) => void): Promise<void> {
    const { cues } = sitting;
    const isCutShort = this.#tape.isCutShort(sitting);
    const end = cues.at(-1)?.entry.n ?? sitting.start.n;
    const lastTurn = cues.findLast(({ kind }) => kind === "turn");
    this.#windsDown = isCutShort && (sitting.start.value as EntryValues["start"]).schedule === "eager";
    const lastIn = new Map(cues.map(({ path }, at) => [outermostOf(path), at]));
    let hasStrayed = false;

    for (let at = 0; ; ) {
      // A step that fails takes a tick of its own to do so.
      for (let ticks = 0; ticks < 3; ticks++) await nextTick();
      await this.#run.resumeOrder.draining;
      if (over.aborted) return;
      const next = this.#earliest(end);
      while (cues[at] && this.#isPast(cues[at] as RecordedStep)) at++;
      const expected = cues[at];
      // No role was woken after the last turn, because one had already been stopped. The journal does not say when.
      const isWindingDown = this.#windsDown && (!lastTurn || this.met.has(lastTurn));
      if (isWindingDown && this.#pause(({ path }) => (lastIn.get(outermostOf(path)) ?? -1) < at, end)) continue;

      if (next?.cue && next.cue.entry.n <= (expected?.entry.n ?? end)) {
        this.chargeUpTo(next.cue.entry.n);
        this.met.add(next.cue);
        this.#waiting.delete(next);
        next.release();
      } else if (expected?.kind === "message") this.#publish(expected, publish);
      else if (!expected && isCutShort) return;
      else if (this.#waiting.size === 0) await this.#change();
      else if (!(await this.#comes(expected, hasStrayed))) {
        if (!next) return;
        hasStrayed = true;
        for (; cues[at] !== next.cue; at++)
          if (cues[at]?.kind === "message") this.#publish(cues[at] as RecordedStep, publish);
      }
    }
  }

  /** Whether it has happened, or no longer can. */
  #isPast(cue: RecordedStep): boolean {
    const { path, kind } = cue;
    if (this.met.has(cue)) return true;
    const isOver = [...(isContainer(kind) ? [path] : []), ...ancestorsOf(path)].some((at) => this.#closed.has(at));
    return isOver && ![...this.#waiting].some((waiter) => waiter.cue === cue);
  }

  #earliest(end: number): Waiter | undefined {
    let earliest: Waiter | undefined;
    for (const waiter of this.#waiting)
      if (waiter.cue && waiter.cue.entry.n <= (earliest?.cue?.entry.n ?? end)) earliest = waiter;
    return earliest;
  }

  /** Stops those of these steps that have no turn up to `end`, and says whether there were any. */
  #pause(isMeant: (waiter: Waiter) => boolean, end: number): boolean {
    const meant = [...this.#waiting].filter((waiter) => (waiter.cue?.entry.n ?? Infinity) > end && isMeant(waiter));
    for (const waiter of meant) {
      this.#waiting.delete(waiter);
      waiter.refuse(this.#run.pause("ABORTED", "The saved run stopped here."));
    }
    return meant.length > 0;
  }

  /** Waits for today's code, which may be reading a file or sleeping. False if it did nothing more. */
  async #comes(expected: RecordedStep | undefined, hasStrayed: boolean): Promise<boolean> {
    const path = expected?.path ?? "";
    const around = [path, ...ancestorsOf(path)].find((at) => this.#open.has(at)) ?? "";
    const isAtWork =
      this.#open.get(around) === 0 &&
      !this.#waitedOut.has(around) &&
      ![...this.#waiting].some((waiter) => waiter.path === around);
    if (await this.#change(isAtWork ? longPatience : hasStrayed ? 1 : shortPatience)) return true;
    if (isAtWork) this.#waitedOut.add(around);
    return false;
  }

  #change(within?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = within === undefined ? undefined : setTimeout(resolve, within, false);
      this.#onChange = () => {
        clearTimeout(timer);
        resolve(true);
      };
    });
  }
}
