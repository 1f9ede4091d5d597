import { protocol } from "../agent/runnable.js";
import { type Migration, setMigration } from "../team/migration/migration.js";
import { isTeamOrRole, toTeam } from "../team/nested/to-team.js";
import { markAsUsed, unsharedTeam } from "../team/nested/unshared-team.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { TroupeError } from "../util/errors.js";

/** A team or a role, which is copied for each call, or a function that makes a new one. */
export type TeamSource = Team | Role | (() => Team | Role | Promise<Team | Role>);

/** Gives the way to make a team that no other thread shares. */
export function teamMaker(source: TeamSource, migrate?: Migration): () => Promise<Team> {
  async function make(): Promise<Team> {
    const made = typeof source === "function" ? await source() : source;
    if (!isTeamOrRole(made))
      throw new TroupeError("INVALID_ARGUMENT", "The function given to new Threads() must return a Team or a Role.");
    return unsharedTeam(toTeam(made), made === source);
  }
  let hasSample = false;
  return async () => {
    // Only a second call shows which roles the function shares between threads.
    if (!hasSample) await make();
    hasSample = true;
    const team = await make();
    markAsUsed(team);
    if (migrate) setMigration(team[protocol].execution().state, migrate, true);
    return team;
  };
}
