import type { Message } from "../../agent/message.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import { outermostOf, roleAt } from "../../run/paths.js";
import type { TeamState } from "../../team/team-state.js";
import type { RunHistory } from "../run-history.js";
import { stepPathOf } from "./steps.js";

export interface TeamPoints {
  /** The first round to be played anew. */
  readonly round?: number;
  /** The places in the history, from 1, of messages whose readers answer anew. */
  readonly messages: ReadonlySet<number>;
  /** Entries that are left out already, as they follow from a node. */
  readonly dropped: ReadonlySet<number>;
}

/** Plays a chronicle to its end, and gives the numbers of the entries that a fork of the team leaves out. */
export function cutTeam(chronicle: RunHistory, points: TeamPoints): Set<number> {
  const stage = chronicle.team;
  const cut = new TeamCut(stage, points);
  const dropped = new Set<number>();
  const edited: Message[] = [];
  for (const entry of chronicle.entries) {
    const isKept = cut.keeps(entry);
    const published = stage.history.length;
    const before = entry.kind === "start" && cut.isPast ? standingsOf(stage) : undefined;
    chronicle.apply(entry);
    if (!isKept) dropped.add(entry.n);
    // What the user did to a role between two runs is not in the fork, so neither is what the role made of it.
    for (const [name, standing] of before ? standingsOf(stage) : []) if (before?.get(name) !== standing) cut.stop(name);
    // A role takes its seat at a start, with the idea in its memory already.
    for (const [name, { role }] of entry.kind === "start" ? stage.members : [])
      if (edited.some((message) => role.memory.has(message))) cut.touched.add(name);
    for (const [index, message] of stage.history.slice(published).entries()) {
      if (isKept && !points.messages.has(published + index + 1)) continue;
      if (isKept) edited.push(message);
      for (const [name, seat] of stage.members)
        if (seat.route(message) !== "elsewhere" || name === message.sent_from) cut.touched.add(name);
    }
  }
  return dropped;
}

function standingsOf({ members: seats }: TeamState): Map<string, string> {
  return new Map(
    [...seats].map(([name, { role, data }]) => [name, `${role.memory.size} ${JSON.stringify(data.value)}`]),
  );
}

class TeamCut {
  /** Set from the first thing that the fork does anew. */
  isPast = false;
  /** Roles that know of something which the fork changes. A turn under way has not seen it, but their next has. */
  readonly touched = new Set<string>();
  /** Roles of which no further action is kept. */
  readonly #stopped = new Set<string>();
  /** Set once the whole team has met with something that the fork lacks. */
  #isOver = false;
  /** For each action, whether the steps inside it are kept. */
  readonly #actions = new Map<string, boolean>();
  readonly #stage: TeamState;
  readonly #points: TeamPoints;

  constructor(stage: TeamState, points: TeamPoints) {
    this.#stage = stage;
    this.#points = points;
  }

  stop(role: string): void {
    this.isPast = true;
    this.touched.add(role);
    this.#stopped.add(role);
  }

  keeps(entry: Entry): boolean {
    const { kind, value } = entry;
    const path = stepPathOf(entry);
    if (path) return this.#keepsStep(entry, path);
    if (kind === "turn") {
      const { round, roles } = value as EntryValues["turn"];
      const isAnew = this.#isOver || round >= (this.#points.round ?? Infinity);
      for (const role of roles) if (isAnew || this.touched.has(role)) this.stop(role);
      return roles.some((role) => !this.#stopped.has(role));
    }
    if (kind === "deliver") {
      const { role } = value as EntryValues["deliver"];
      if (role !== undefined) return !this.#isOver && !this.#stopped.has(role);
      this.#isOver ||= [...this.#stopped].some((name) => this.#stage.members.get(name)?.turn);
      return !this.#isOver;
    }
    if (kind !== "message" && kind !== "hire") return true;
    // Any action under way may have been behind it, so each runs again, on its recorded calls.
    this.#isOver ||= this.isPast;
    return !this.#isOver;
  }

  #keepsStep({ n, path: own }: Entry, path: string): boolean {
    const action = outermostOf(path);
    const role = roleAt(action);
    if (!this.#actions.has(action)) this.#actions.set(action, !this.#stopped.has(role));
    const isCut = this.#points.dropped.has(n);
    if (isCut || (own === action && this.#isOver)) this.stop(role);
    return own === action ? !this.#stopped.has(role) : !isCut && (this.#actions.get(action) as boolean);
  }
}
