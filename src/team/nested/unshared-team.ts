import { protocol } from "../../agent/runnable.js";
import { TroupeError } from "../../util/errors.js";
import type { Role } from "../role.js";
import type { Team } from "../team.js";

/** A role that a function returns twice was made outside it. Call the function once for nothing, so that runs get only copies. */
const returnedRoles = new WeakSet<Role>();
/** Teams and roles that hold the state of a run. */
const used = new WeakSet<Team | Role>();

/** The team itself, or a copy if other runs would share it or one of its roles. */
export function unsharedTeam(team: Team, isInstance: boolean): Team {
  const reused = [team, ...team.roles].find((part) => used.has(part));
  if (reused) {
    const what = `The function gave ${reused === team ? "the same team" : `the role ${(reused as Role).name}`} twice.`;
    throw new TroupeError("INVALID_ARGUMENT", `${what} It holds what its last run did, so make a new one each time.`);
  }
  const isShared = isInstance || team.roles.some((role) => returnedRoles.has(role));
  for (const role of team.roles) returnedRoles.add(role);
  return isShared ? team[protocol].copy() : team;
}

export function markAsUsed(team: Team): void {
  for (const part of [team, ...team.roles]) used.add(part);
}
