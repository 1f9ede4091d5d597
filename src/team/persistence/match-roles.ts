import type { StoredRun } from "../../store/store.js";
import { TroupeError } from "../../util/errors.js";
import { tryJson } from "../../util/json.js";
import { listOf } from "../../util/validate.js";
import type { Member } from "../member.js";
import { addressesOfSaved, type SavedRole, savedRoleSchema } from "./saved-role.js";

export type Rebuild = (saved: SavedRole) => Member;
type Listed = SavedRole & { readonly joined?: boolean; readonly absent?: boolean };

/**
 * The role for each saved one, and which of them are absent. The program's own roles are those that it hires now,
 * or all if it hires none. Roles that joined during the run are rebuilt, if they are plain data.
 */
export function matchRoles(
  saved: readonly Listed[],
  hired: ReadonlyMap<string, Member>,
  rebuild: Rebuild,
  stored: StoredRun,
): { roles: Map<string, Member>; absent: Map<string, SavedRole> } {
  const place = stored.snapshotLocation;
  const present = saved.filter(({ absent }) => !absent).map(({ name }) => name);
  if (new Set(present).size < present.length)
    throw new TroupeError(
      "INVALID_SAVE",
      `${place} has two roles of one name. Nothing was changed. Rename or remove one.`,
    );

  // An absent role may have been hired again since the snapshot.
  const notHired = [...new Map(saved.map((role) => [role.name, role])).values()].filter(({ name }) => !hired.has(name));
  const joinedEarlier = notHired.length > 0 ? hiresIn(stored) : new Set();
  const isAbsent = ({ name, joined, absent }: Listed): boolean =>
    Boolean(absent) || (hired.size > 0 && !joined && !joinedEarlier.has(name));

  const missing = notHired.filter((role) => role.needs && !isAbsent(role));
  if (missing.length > 0) {
    const what = missing.map(({ name, needs }) => `the role ${name}, which needs ${needs}`).join("; and ");
    throw new TroupeError(
      "MISSING_ROLE",
      `${place} has ${what}. Hire a role of that name before loading it, or rename or retire it with migrate.`,
      {
        role: missing[0]?.name,
      },
    );
  }
  const roles = new Map(hired);
  // An absent role still takes part in the entries that follow the snapshot.
  for (const role of notHired) roles.set(role.name, rebuild({ ...role, addresses: addressesOfSaved(role) }));
  const absent = notHired.filter(isAbsent);
  if (absent.length > 0 && hired.size > 0 && !saved.some(({ name }) => hired.has(name))) {
    const what = `${place} has the roles ${listOf(present)}, and none of them is hired.`;
    const remedy = "Hire the team that made it, give the path of this team's run, or rename its roles with migrate.";
    throw new TroupeError("MISSING_ROLE", `${what} ${remedy}`, { role: present[0] });
  }
  return { roles, absent: new Map(absent.map((role) => [role.name, savedRoleSchema.parse(role)])) };
}

/** A snapshot without `joined` leaves it to the journal to say who was hired during the run. */
function hiresIn({ journal }: StoredRun): Set<unknown> {
  const entries = journal?.records.filter((record) => record.includes('"kind":"hire"')).map(tryJson) ?? [];
  return new Set(entries.map((entry) => (Object(entry).kind === "hire" ? Object(entry).value?.role?.name : undefined)));
}
