import { protocolOf } from "../../agent/runnable.js";
import type { Role } from "../role.js";
import { Team } from "../team.js";

export function isTeamOrRole(value: unknown): value is Team | Role {
  const kind = protocolOf(value)?.kind;
  return kind === "team" || kind === "role";
}

/** Wherever a team is served or run from a file, a role counts as a team of one. */
export function toTeam(value: Team | Role): Team {
  return protocolOf(value)?.kind === "team" ? (value as Team) : new Team().hire(value as Role);
}
