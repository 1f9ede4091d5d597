import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../run/entries.js";
import { combineRenames, isRetired, newName, type Renames } from "../run/recovery/renames.js";
import { applyMigration } from "../team/migration/apply.js";
import type { MigrateEntry, PendingMigration } from "../team/migration/entry.js";
import { renameRoles } from "../team/migration/rename.js";
import { placeholderRole } from "../team/persistence/rebuild.js";
import { type SavedRole, saveRole } from "../team/persistence/saved-role.js";
import type { RoleState } from "../team/role-state.js";
import type { TeamState } from "../team/team-state.js";
import { isTeam, type SavedSnapshot } from "./saved.js";

/** The migrations of a saved run. Its snapshot has only the latest names, and each entry has those of its time. */
export class Migrations {
  /** Oldest first. */
  readonly all: PendingMigration[];
  /** Set if the snapshot is migrated, and a kill kept that entry out of the journal. */
  readonly isInterrupted: boolean;
  readonly #latestRoles: readonly SavedRole[];
  /** The team's members just before each one that has been applied. */
  readonly #applied: { n: number; renames: Renames; members: ReadonlyMap<string, RoleState> }[] = [];

  constructor(saved: SavedSnapshot, entries: readonly Entry[]) {
    this.all = entries.flatMap((entry) => (entry.kind === "migrate" ? { ...entry.value, n: entry.n } : []));
    this.#latestRoles = isTeam(saved) ? saved.roles : [];
    const pending = isTeam(saved) ? saved.migration : undefined;
    // A fork has other numbers.
    const isWritten = this.all.some((each) => isDeepStrictEqual({ ...each, n: 0 }, { ...pending, n: 0 }));
    this.isInterrupted = pending !== undefined && !isWritten;
    if (pending && !isWritten) this.all.push(pending);
  }

  /** The roles as they were at the entry with this number. */
  rolesAt(n: number): readonly SavedRole[] {
    return this.all.find((each) => each.n > n)?.before ?? this.#latestRoles;
  }

  /** What was renamed after the entry with this number. */
  after(n: number): Renames {
    return combineRenames(this.all.filter((each) => each.n > n));
  }

  /** The name that the snapshot has for a role of that entry's time. Undefined if it was retired. */
  latestName(role: string, n: number): string | undefined {
    const renames = this.after(n);
    const name = newName(renames.roles, role);
    return isRetired(renames, name) ? undefined : name;
  }

  apply(team: TeamState, n: number, entry: MigrateEntry): void {
    // One that was added since the run was opened is newer than the snapshot.
    const later = this.all.some((each) => each.n === n) ? this.rolesAt(n) : [];
    this.#applied.push({ n, renames: entry, members: new Map(team.members) });
    this.#replaceRoles(team, entry, [...renameRoles(entry.before, entry), ...later]);
  }

  /** A team inside an unfinished action has its own roles. Only its later entries show whether they were renamed too. */
  applyToNested(team: TeamState, { kind, value }: Entry): void {
    const named = kind === "turn" ? value.roles : kind === "action" ? [value.role] : [];
    if (this.#applied.length === 0 || named.every((name) => team.members.has(name))) return;
    const { roles, actions } = combineRenames(this.#applied.map(({ renames }) => renames));
    const renames = { roles: Object.fromEntries(Object.entries(roles).filter(([, to]) => to !== null)), actions };
    this.#replaceRoles(team, renames, renameRoles(team.roles.map(saveRole), renames));
  }

  #replaceRoles(team: TeamState, renames: Renames, saved: readonly SavedRole[]): void {
    const roles = new Map(saved.map((role) => [role.name, role]));
    applyMigration(team, renames, (name) => placeholderRole(roles.get(name) ?? { name, watch: [], actions: [] }));
  }

  /** The member, as of the entry with this number, that a path names. An action's path outlasts a rename. */
  memberAt(team: TeamState, role: string, n: number): RoleState | undefined {
    const members = (!team.nesting && this.#applied.find((each) => each.n > n)?.members) || team.members;
    const earlier = this.#applied.filter((each) => team.nesting || each.n <= n).map(({ renames }) => renames);
    return members.get(role) ?? members.get(newName(combineRenames(earlier).roles, role));
  }
}
