import type { Message } from "../../agent/message.js";
import { RunHistory } from "../../history/run-history.js";
import { hasEdits, isTeam } from "../../history/saved.js";
import type { SavedStep, StepEnd } from "../../history/saved-step.js";
import { StepTree } from "../../history/step-tree.js";
import { type Entry, isContainer, isEffect, type RunStatus } from "../../run/entries.js";
import { nameOf, outermostOf, parentOf, roleAt } from "../../run/paths.js";
import { isRetired, newName, type Renames } from "../../run/recovery/renames.js";
import type { StoredRun } from "../../store/store.js";
import { renameEntry, renameMessage } from "../../team/migration/rename.js";
import { type StopReason, TroupeError } from "../../util/errors.js";
import { SavedDelegations } from "./delegations.js";

/** How a saved run ended. "unfinished" means that it was killed, or is still running. */
export type Ending = StopReason | "failed" | "unfinished";

/** Something that must happen again in a replay: the end of a step, or an entry of the team itself. */
export interface RecordedEvent {
  readonly entry: Entry;
  readonly kind: string;
  /** Empty for an entry of the team itself. */
  readonly path: string;
  /** The latest round that had begun. */
  readonly round: number;
  /** Set for a step that failed. */
  readonly error?: StepEnd["error"];
  /** Set if it need not happen again, because the saved run itself may not have used it after a resume. */
  readonly isOptional?: boolean;
}

/** One call of `run`. Those of a graph are replayed as one, since it starts over each time. */
export interface RecordedSession {
  readonly start: Entry<"start">;
  readonly ending: Ending;
  /** The messages that were published before it began. */
  readonly initialMessages: readonly Message[];
  /** The roles that were new, or had been changed since the last stop. */
  readonly changedRoles: readonly { name: string; state?: string; memory?: readonly Message[] }[];
  readonly events: RecordedEvent[];
}

/** A saved run, prepared for replay. */
export class Recording {
  readonly history: RunHistory;
  readonly sessions: RecordedSession[] = [];
  /** In the order in which they ended. */
  readonly steps: RecordedEvent[] = [];
  /** All that its migrations have renamed. Events have the latest names, and paths those of their time. */
  readonly renames: Renames | undefined;
  readonly delegations: SavedDelegations;
  readonly #tree: StepTree;
  readonly #byPath = new Map<string, RecordedEvent[]>();
  readonly #byParent = new Map<string, RecordedEvent[]>();

  constructor(stored: StoredRun, folder: string) {
    this.history = new RunHistory(stored);
    const { entries, isComplete, saved } = this.history;
    this.#tree = new StepTree(saved, entries);
    this.delegations = new SavedDelegations(this.#tree, entries);
    const refuse = (why: string): TroupeError =>
      new TroupeError("INVALID_SAVE", `${folder} cannot be replayed: ${why}. Make a new run to replay.`);
    if (!stored.journal) throw refuse("it has no journal.jsonl, which holds the requests");
    if (!isComplete || this.#tree.sessions.length === 0)
      throw refuse("its journal does not go back to the start of the run");
    if (entries.length < saved.run.entries) throw refuse("the end of its journal is missing");
    if (entries.some(({ kind, value }) => kind === "fork" && hasEdits(value)))
      throw refuse(
        "it is a fork with an edited message, node or input, so what it holds no longer follows from the code",
      );

    const { migrations } = this.history;
    this.renames = migrations.all.length > 0 ? migrations.after(0) : undefined;
    this.#readEvents();
    if (!isTeam(saved)) this.sessions = [{ ...this.lastSession, events: this.steps }];
  }

  get lastSession(): RecordedSession {
    return this.sessions.at(-1) as RecordedSession;
  }

  /** A path has several if a failed request was made again. */
  stepsAt(path: string): readonly RecordedEvent[] {
    return this.#byPath.get(path) ?? [];
  }

  /** The names of the steps directly inside a step, finished or not. */
  namesIn(path: string): string[] {
    return this.#tree.at(path)?.children.map((child) => nameOf(child.path)) ?? [];
  }

  /** Whether the step is in an action of a role that was retired, so that today's code cannot take it. */
  isOfRetiredRole(path: string): boolean {
    const { renames } = this;
    return renames !== undefined && isRetired(renames, newName(renames.roles, roleAt(outermostOf(path))));
  }

  /** The effects directly inside a step. */
  effectsIn(path: string): readonly RecordedEvent[] {
    return this.#byParent.get(path) ?? [];
  }

  /** The result of a step of any kind, unless it failed. */
  resultAt(path: string): Entry | undefined {
    const result = this.#tree.at(path)?.result;
    return result?.kind === "failure" ? undefined : result;
  }

  /** Whether today's code may go on past the end of a session. A team's round limit holds for the replay too. */
  stoppedEarly({ ending }: RecordedSession): boolean {
    return ending !== "done" && !(ending === "limit" && isTeam(this.history.saved));
  }

  #readEvents(): void {
    const { history } = this;
    const ends = new Map(this.#tree.ends.filter((end) => this.#isUsed(end)).map((end) => [end.entry, end]));
    const group = ({ kind, step }: StepEnd): string => `${kind} ${outermostOf(step.path)}`;
    const lastSessions = new Map([...ends.values()].map((end) => [group(end), end.session]));
    // What happens while the run is stopped belongs to the next session.
    let next: RecordedEvent[] = [];
    let events = next;
    for (const entry of history.entries) {
      const { kind } = entry;
      if (entry.kind === "start") {
        events = this.#startSession(entry, next);
        next = [];
      } else history.apply(entry);
      if (kind === "stop") events = next;
      const { round } = history.team;
      if (isTeamEvent(entry)) events.push({ entry: this.#withLatestNames(entry), kind, path: "", round });
      const end = ends.get(entry);
      if (!end || !this.#isReplayed(end)) continue;
      const { path } = end.step;
      const isOptional = kind === "failure" || (lastSessions.get(group(end)) ?? 0) > end.session;
      const event = { entry: this.#withLatestNames(entry), kind: end.kind, path, round, error: end.error, isOptional };
      events.push(event);
      this.steps.push(event);
      append(this.#byPath, path, event);
      if (!isContainer(end.kind)) append(this.#byParent, parentOf(path), event);
    }
  }

  #withLatestNames(entry: Entry): Entry {
    return this.renames ? renameEntry(entry, this.history.migrations.after(entry.n)) : entry;
  }

  /** Gives the list for the session's events. */
  #startSession(start: Entry<"start">, earlier: readonly RecordedEvent[]): RecordedEvent[] {
    const { members } = this.history.team;
    const sizes = new Map([...members].map(([name, { role }]) => [name, role.memory.size]));
    this.history.apply(start);
    const renames = this.history.migrations.after(start.n);
    const memoryOf = (name: string): Message[] | undefined =>
      members
        .get(name)
        ?.role.memory.get()
        .map((message) => renameMessage(message, renames));
    const changedRoles = (start.value.cast ?? []).map(({ name, state, memory }) => ({
      name: newName(renames.roles, name),
      state,
      memory: sizes.get(name) === memory ? undefined : memoryOf(name),
    }));
    // If the last session was killed, the journal does not say that its last messages came after that.
    const previous = this.sessions.at(-1)?.events ?? [];
    const trailing = previous.splice(previous.findLastIndex(({ kind }) => kind !== "message") + 1);
    const initialMessages = [...trailing, ...earlier].flatMap(({ entry }) =>
      entry.kind === "message" ? entry.value.message : [],
    );
    const events = earlier.filter(({ kind }) => kind !== "message");
    const ending = toEnding(this.#tree.sessions[this.sessions.length]?.stop?.value.reason);
    this.sessions.push({ start, ending, initialMessages, changedRoles, events });
    return events;
  }

  /** A container's error comes from today's code, and a result that a resumed run had discarded was not used. */
  #isUsed({ entry, kind, step }: StepEnd): boolean {
    return !(entry.kind === "error" && isContainer(kind)) && !step.wasDiscarded(entry.n, this.#lastStart);
  }

  /** False inside an effect, which is served whole, and for an error after which a resumed run tried again. */
  #isReplayed({ entry, step, session }: StepEnd): boolean {
    if (step.ancestors.length > 0 && this.isOfRetiredRole(step.path)) return false;
    const finished = [step, ...step.ancestors].filter(
      (each) => each.result && !each.wasDiscarded(each.result.n, this.#lastStart),
    );
    const isWhole = (each: SavedStep): boolean =>
      this.delegations.hides(each, step) ?? (finished.includes(each) && isEffect(each.result?.kind ?? ""));
    if (step.ancestors.some(isWhole)) return false;
    if (entry.kind !== "error" || session >= this.#tree.sessions.length - 1) return true;
    return finished.some((each) => (each === step ? each.result?.kind === "failure" : each.resultSession === session));
  }

  get #lastStart(): number {
    return this.#tree.sessions.at(-1)?.start.n ?? 0;
  }
}

/** The entries by which a team's scheduler orders its work. */
function isTeamEvent({ kind, path }: Entry): boolean {
  return path === undefined && (kind === "start" || kind === "message" || kind === "turn" || kind === "deliver");
}

function toEnding(status: RunStatus | undefined): Ending {
  return status === undefined || status === "new" || status === "running" ? "unfinished" : status;
}

export function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
