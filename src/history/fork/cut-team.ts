import type { Message } from "../../agent/message.js";
import type { Entry } from "../../run/entries.js";
import { outermostOf, roleAt } from "../../run/paths.js";
import { newName } from "../../run/recovery/renames.js";
import type { TeamState } from "../../team/team-state.js";
import type { RunHistory } from "../run-history.js";
import { stepPath } from "../step-tree.js";

export interface TeamForkPoint {
  /** The first round to run again. */
  readonly round?: number;
  /** The numbers of the edited messages. The roles that read them answer again. */
  readonly messages: ReadonlySet<number>;
  /** Entries that are already left out, because they depend on a changed node. */
  readonly dropped: ReadonlySet<number>;
}

/** Applies all entries to `history`, and gives the numbers of those that a fork of the team leaves out. */
export function cutTeam(history: RunHistory, point: TeamForkPoint): Set<number> {
  const { team } = history;
  const cut = new TeamCut(history, point);
  const dropped = new Set<number>();
  const edited: Message[] = [];
  for (const entry of history.entries) {
    const isKept = cut.keeps(entry);
    const published = team.history.length;
    const before = entry.kind === "start" && cut.hasDiverged ? roleFingerprints(team) : undefined;
    history.apply(entry);
    if (!isKept) dropped.add(entry.n);
    // The fork lacks what the user did to a role before this start, so the role's later changes would not fit its state.
    for (const [name, after] of before ? roleFingerprints(team) : []) if (before?.get(name) !== after) cut.stop(name);
    // A role joins at a start, with the idea already in its memory.
    for (const [name, { role }] of entry.kind === "start" ? team.members : [])
      if (edited.some((message) => role.memory.has(message))) cut.affected.add(name);
    for (const [index, message] of team.history.slice(published).entries()) {
      if (isKept && !point.messages.has(published + index + 1)) continue;
      if (isKept) edited.push(message);
      for (const [name, member] of team.members)
        if (member.route(message) !== "elsewhere" || name === message.sent_from) cut.affected.add(name);
    }
  }
  return dropped;
}

/** For each role, a text that changes with its memory and its state. */
function roleFingerprints({ members }: TeamState): Map<string, string> {
  return new Map(
    [...members].map(([name, { role, data }]) => [name, `${role.memory.size} ${JSON.stringify(data.value)}`]),
  );
}

class TeamCut {
  /** Set from the first thing that the fork does again. */
  hasDiverged = false;
  /** Roles that have received something which the fork changes. Their open turn has not seen it, but their next will. */
  readonly affected = new Set<string>();
  /** Roles of which no further action is kept. */
  readonly #stopped = new Set<string>();
  /** Set once something that the fork lacks has affected the whole team. */
  #isTeamStopped = false;
  /** For each action, whether the steps inside it are kept. */
  readonly #keepsChildren = new Map<string, boolean>();
  readonly #history: RunHistory;
  readonly #point: TeamForkPoint;

  constructor(history: RunHistory, point: TeamForkPoint) {
    this.#history = history;
    this.#point = point;
  }

  stop(role: string): void {
    this.hasDiverged = true;
    this.affected.add(role);
    this.#stopped.add(role);
  }

  keeps(entry: Entry): boolean {
    const { kind, value } = entry;
    const path = stepPath(entry);
    if (path) return this.#keepsStep(entry, path);
    if (kind === "migrate")
      for (const names of [this.affected, this.#stopped])
        for (const name of [...names]) names.add(newName(value.roles, name));
    if (kind === "turn") {
      const runsAgain = this.#isTeamStopped || value.round >= (this.#point.round ?? Infinity);
      for (const role of value.roles) if (runsAgain || this.affected.has(role)) this.stop(role);
      return value.roles.some((role) => !this.#stopped.has(role));
    }
    if (kind === "deliver") {
      if (value.role !== undefined) return !this.#isTeamStopped && !this.#stopped.has(value.role);
      this.#isTeamStopped ||= [...this.#stopped].some((name) => this.#history.team.members.get(name)?.turn);
      return !this.#isTeamStopped;
    }
    if (kind !== "message" && kind !== "hire") return true;
    // Any running action may have caused it, so each runs again, with its recorded calls.
    this.#isTeamStopped ||= this.hasDiverged;
    return !this.#isTeamStopped;
  }

  #keepsStep(entry: Entry, path: string): boolean {
    const action = outermostOf(path);
    const role = this.#history.memberAt(action)?.role.name ?? roleAt(action);
    const keepsChildren = this.#keepsChildren.get(action) ?? !this.#stopped.has(role);
    this.#keepsChildren.set(action, keepsChildren);
    const isDropped = this.#point.dropped.has(entry.n);
    const isActionResult = entry.path === action;
    if (isDropped || (isActionResult && this.#isTeamStopped)) this.stop(role);
    return isActionResult ? !this.#stopped.has(role) : !isDropped && keepsChildren;
  }
}
