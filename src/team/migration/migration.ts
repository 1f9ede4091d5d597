import { z } from "zod";
import { actionName, type Message } from "../../agent/message.js";
import type { AgentRun } from "../../agent/services.js";
import { newName, renamesSchema } from "../../run/recovery/renames.js";
import { TroupeError } from "../../util/errors.js";
import { didYouMean, listOf } from "../../util/validate.js";
import type { Member } from "../member.js";
import { type SavedRole, savedRoleSchema } from "../persistence/saved-role.js";
import type { TeamState } from "../team-state.js";
import type { MigrateEntry, PendingMigration } from "./entry.js";

/** How today's team differs from that of a saved run. It does nothing to a run that has none of the old names. */
export interface Migration {
  /** From old names to new ones. `null` retires a role. */
  readonly roles?: Readonly<Record<string, string | null>>;
  /** From old names to new ones. */
  readonly actions?: Readonly<Record<string, string>>;
  /** Roles that remember the whole history if they are new to the run. Those messages do not trigger them. */
  readonly history?: readonly string[];
}

export const migrationSchema = z.strictObject({
  ...renamesSchema.partial().shape,
  history: z.array(z.string()).readonly().optional(),
});

interface MigrationState {
  /** The `migrate` option, for the next load. */
  given?: Migration;
  /** The one that the latest load made, and the id of that run. A thread goes on under another. */
  made?: { readonly run: string; readonly entry: PendingMigration };
}

// Registered, since the command may check a team that another copy of this package made.
const stateKey = Symbol.for("troupe.migration");

export function migrationOf(run: AgentRun): MigrationState {
  const holder: AgentRun & { [stateKey]?: MigrationState } = run;
  holder[stateKey] ??= {};
  return holder[stateKey];
}

/** The migration that was made when this run was loaded. */
export function madeMigration(run: AgentRun): PendingMigration | undefined {
  const { made } = migrationOf(run);
  return made?.run === run.identity.id ? made.entry : undefined;
}

/** Takes the `migrate` of a call of `run`. With `isLoading`, that call loads a saved run. */
export function setMigration(team: TeamState, migration: Migration, isLoading: boolean): void {
  const { roles, absent, history, run } = team;
  checkMigration(migration, roles);
  const unhired = [...absent.values()].flatMap(({ saved }) => saved ?? []);
  if (!isLoading && planMigration(migration, unhired, history, "The run")) {
    const remedy = "Give it along with recoverPath, or to new Team().";
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `migrate applies when a run is loaded, and this one already is. ${remedy}`,
    );
  }
  migrationOf(run).given = migration;
}

/** Refuses a migration that does not fit today's team, whichever run it is for. */
export function checkMigration({ roles = {}, actions = {}, history = [] }: Migration, hired: readonly Member[]): void {
  const roleNames = new Set(hired.map(({ name }) => name));
  const actionNames = new Set(hired.flatMap((role) => role.actions.map(({ name }) => name)));
  // Code may publish a cause that is no role's action.
  const causes = new Set([...actionNames, ...hired.flatMap(({ watch }) => watch.map(actionName))]);
  const refuse = (what: string): never => {
    throw new TroupeError("INVALID_ARGUMENT", `migrate: ${what}`);
  };
  function assertExists(kind: string, name: string, valid: ReadonlySet<string>): void {
    const hint = didYouMean(name, valid) || ` It has ${listOf(valid)}.`;
    if (!valid.has(name)) refuse(`the team has no ${kind} "${name}".${hint}`);
  }
  for (const name of [...Object.values(roles), ...history]) if (name !== null) assertExists("role", name, roleNames);
  for (const name of Object.values(actions)) assertExists("action", name, causes);
  // Otherwise a new run would have the old name too, and be migrated at its first resume.
  const remedy = "Take it out of the team, or out of migrate.";
  for (const name of Object.keys(roles))
    if (roleNames.has(name)) refuse(`the team still has the role ${name}. ${remedy}`);
  for (const name of Object.keys(actions))
    if (actionNames.has(name)) refuse(`the team still has the action ${name}. ${remedy}`);
}

/** The part of a migration that a run with these roles and messages needs. Undefined if it needs none. */
export function planMigration(
  migration: Migration,
  saved: readonly SavedRole[],
  messages: readonly Pick<Message, "cause_by">[],
  place: string,
): MigrateEntry | undefined {
  const byName = new Map(saved.map((role) => [role.name, role]));
  const hasAction = (action: string): boolean =>
    saved.some(({ actions }) => actions.some(({ name }) => name === action)) ||
    messages.some(({ cause_by }) => cause_by === action);
  const rolePairs = Object.entries(migration.roles ?? {}).filter(([from]) => byName.has(from));
  const actionPairs = Object.entries(migration.actions ?? {}).filter(([from]) => hasAction(from));
  if (rolePairs.length + actionPairs.length === 0) return undefined;

  const roles = Object.fromEntries(rolePairs);
  for (const [from, to] of rolePairs) {
    const other = [...byName.keys()].find((name) => name !== from && newName(roles, name) === to);
    if (other === undefined) continue;
    const what = `${place} has both ${from} and ${other}, and two roles cannot become one.`;
    const remedy = `Nothing was changed. For this run, retire one: migrate: { roles: { ${JSON.stringify(from)}: null } }.`;
    throw new TroupeError("INVALID_SAVE", `${what} ${remedy}`, { role: from });
  }
  const before = [...byName.values()].map((role) => savedRoleSchema.parse(role));
  return { roles, actions: Object.fromEntries(actionPairs), before };
}
