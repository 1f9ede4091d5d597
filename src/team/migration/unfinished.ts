import { followRenames } from "../../agent/renames/renamed-steps.js";
import type { NewEntry } from "../../run/entries.js";
import { nameOf, outermostOf, segmentOf } from "../../run/paths.js";
import type { TeamState } from "../team-state.js";
import { renameEntry } from "./rename.js";

/** Lets the actions that were unfinished at a migration find their saved steps. Call it once the team is loaded. */
export function followMigratedActions(team: TeamState): void {
  const { run } = team;
  const migrated = [...team.members.values(), ...team.absent.values()].flatMap(({ turn }) => turn?.migrated ?? []);
  if (migrated.length === 0 && !run.renamedSteps) return;
  const byPath = new Map(migrated.map((action) => [segmentOf(action.step), action]));
  followRenames(run, {
    renamesAt: (path) => byPath.get(outermostOf(path)),
    namesIn: (parent) =>
      [...run.journal.finishedWithin(parent), ...run.services.questions.saved]
        .filter(({ path }) => path.startsWith(`${parent}/`))
        .map(({ path }) => nameOf(outermostOf(path.slice(parent.length + 1)))),
    roles: () => team.roles,
  });
}

/** A saved entry of a team inside an action, with today's names. An old name that this team still has is its own. */
export function renameNestedEntry({ run, roles: members }: TeamState, entry: NewEntry): NewEntry {
  const renames = run.renamedSteps?.renamesAt(entry.path ?? "");
  if (!renames) return entry;
  const without = <To>(names: Record<string, To>, own: readonly { name: string }[]): Record<string, To> =>
    Object.fromEntries(Object.entries(names).filter(([from]) => !own.some(({ name }) => name === from)));
  const ownActions = members.flatMap(({ actions }) => actions);
  return renameEntry(entry, { roles: without(renames.roles, members), actions: without(renames.actions, ownActions) });
}
