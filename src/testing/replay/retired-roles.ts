import { isRetired } from "../../run/recovery/renames.js";
import { renameRole } from "../../team/migration/rename.js";
import { placeholderRole } from "../../team/persistence/rebuild.js";
import type { TeamState } from "../../team/team-state.js";
import type { RecordedSession, Recording } from "./recording.js";

/** Today's team lacks the roles that were retired. Placeholders publish what they did, in their place in the hiring order. */
export function addRetiredRoles(team: TeamState, { history: { migrations } }: Recording): void {
  const { roles } = team;
  for (const migration of migrations.all.toReversed()) {
    for (const [index, saved] of migration.before.entries()) {
      if (!isRetired(migration, saved.name) || roles.some(({ name }) => name === saved.name)) continue;
      const {
        name,
        watch,
        watchGiven,
        addresses,
        class: className,
      } = renameRole(saved, migrations.after(migration.n - 1));
      roles.splice(index, 0, placeholderRole({ name, watch, watchGiven, addresses, class: className, actions: [] }));
    }
  }
  if (roles.length === team.members.size) return;
  team.trackFields();
  for (const member of team.members.values()) member.readFromRole();
  team.setAbsent([...team.members.keys()]);
  for (const role of roles) team.add(role);
}

export function retiredBefore({ start }: RecordedSession, { history: { migrations } }: Recording): string[] {
  return migrations.all
    .filter(({ n }) => n < start.n)
    .flatMap((migration) => Object.keys(migration.roles).filter((name) => isRetired(migration, name)));
}
