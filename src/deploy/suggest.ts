import { newName } from "../run/recovery/renames.js";
import type { Migration } from "../team/migration/migration.js";
import { renameRoles } from "../team/migration/rename.js";
import type { SavedRole } from "../team/persistence/saved-role.js";

type Named = { readonly name: string };
type SavedAction = SavedRole["actions"][number];

/** Guesses what was renamed or removed, beyond what `given` says. Undefined if nothing was. */
export function suggestMigration(
  saved: readonly (SavedRole & { absent?: boolean; joined?: boolean })[],
  today: readonly SavedRole[],
  given: Migration = {},
): Migration | undefined {
  const before = renameRoles(saved, { roles: { ...given.roles }, actions: { ...given.actions } });
  const gone = missingFrom(today, before).filter(({ absent, joined }) => !absent && !joined);
  const renamed = pair(gone, missingFrom(before, today), roleLikeness);
  // With no role left, it is another team's run.
  if (gone.length === before.length && Object.keys(renamed).length === 0) return undefined;
  const roles = { ...Object.fromEntries(gone.map(({ name }) => [name, null])), ...renamed };

  const [savedActions, todaysActions] = [before, today].map((all) => all.flatMap(({ actions }) => actions));
  const actions: Record<string, string> = {};
  for (const role of before) {
    const now = today.find(({ name }) => name === newName(renamed, role.name));
    const added = missingFrom(savedActions ?? [], now?.actions ?? []);
    Object.assign(actions, pair(missingFrom(todaysActions ?? [], role.actions), added, actionLikeness));
  }
  if (gone.length + Object.keys(actions).length === 0) return undefined;
  const merged = { roles: { ...given.roles, ...roles }, actions: { ...given.actions, ...actions } };
  return { ...given, ...Object.fromEntries(Object.entries(merged).filter(([, names]) => Object.keys(names).length)) };
}

function missingFrom<Item extends Named>(list: readonly Named[], items: readonly Item[]): Item[] {
  return items.filter((item) => !list.some(({ name }) => name === item.name));
}

/** The most alike first. Two that have nothing in common are a pair only if there are no others. */
function pair<Item extends Named>(
  gone: readonly Item[],
  added: readonly Item[],
  likeness: (a: Item, b: Item) => number,
): Record<string, string> {
  const all = gone.flatMap((from) => added.map((to) => ({ from: from.name, to: to.name, score: likeness(from, to) })));
  const pairs = new Map<string, string>();
  for (const { from, to, score } of all.sort((a, b) => b.score - a.score))
    if ((score > 0 || all.length === 1) && !pairs.has(from) && ![...pairs.values()].includes(to)) pairs.set(from, to);
  return Object.fromEntries(pairs);
}

function countSame(pairs: readonly [unknown, unknown][]): number {
  return pairs.filter(([a, b]) => a !== undefined && String(a) === String(b)).length;
}

function actionLikeness(a: SavedAction, b: SavedAction): number {
  return countSame((["name", "instruction", "tools"] as const).map((key) => [a[key], b[key]]));
}

function roleLikeness(a: SavedRole, b: SavedRole): number {
  const fields = countSame((["class", "profile", "goal", "desc", "is_human"] as const).map((key) => [a[key], b[key]]));
  const actions = a.actions.flatMap((one) => b.actions.map((other) => actionLikeness(one, other)));
  return actions.reduce((sum, score) => sum + score, fields);
}
