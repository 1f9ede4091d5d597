import { isDeepStrictEqual } from "node:util";
import { nameRemedy } from "../../util/class-names.js";
import { TroupeError } from "../../util/errors.js";
import type { Member } from "../member.js";
import { addressesOfSaved, type SavedRole, saveRole } from "./saved-role.js";

/** The names of one kind in a team, in the order of the code, and those of them that a minifier gave. */
interface Names {
  readonly all: readonly string[];
  readonly minified: ReadonlySet<string>;
}

const nothingChanged = "Nothing was changed.";

const kinds = {
  roles: (roles: readonly SavedRole[]) => roles.map(({ name }) => name),
  actions(roles: readonly SavedRole[]) {
    const own = roles.flatMap(({ actions }) => actions.map(({ name }) => name));
    const watched = roles.flatMap(({ watch, minified }) => watch.filter((name) => minified?.includes(name)));
    return [...own, ...watched.filter((name) => !own.includes(name))];
  },
};

/**
 * Refuses a saved run whose minified names may mean something else in this build. `saved` has the names that any
 * migration gives, and `undelivered` gives the JSON of the messages that have yet to be routed.
 */
export function assertSameNames(
  saved: readonly (SavedRole & { absent?: boolean })[],
  hired: readonly Member[],
  undelivered: () => string,
  place: string,
): void {
  const [before, now] = [saved.filter(({ absent }) => !absent), hired.map(saveRole)];
  if (now.length === 0 || ![...before, ...now].some(({ minified }) => minified)) return;
  const changes = Object.entries(kinds).flatMap(([kind, list]) => {
    const [old, today] = [before, now].map((roles): Names => {
      const marked = new Set(roles.flatMap(({ minified = [] }) => minified));
      return { all: list(roles), minified: new Set(list(roles).filter((name) => marked.has(name))) };
    }) as [Names, Names];
    return hasChanged(old, today) ? [{ kind, old, today }] : [];
  });
  if (changes.length > 0) {
    const what = changes.map(
      ({ kind, old, today }) => `the ${kind} ${quoted(old)}, and this build has ${quoted(today)}`,
    );
    const renames = changes.flatMap(({ kind, old, today }) =>
      old.minified.size > 0 ? [[kind, guess(old, today)]] : [],
    );
    const remedies = [
      changes.some(({ today }) => today.minified.size > 0) && `${nameRemedy}.`,
      renames.length > 0
        ? `Say which old name is which with migrate. If their order is as it was: migrate: ${JSON.stringify(Object.fromEntries(renames))}`
        : "Use the saved names.",
    ];
    const problem = `${place} has ${what.join(". It has ")}. Names of minified classes differ from build to build, so these cannot be matched.`;
    throw new TroupeError("INVALID_SAVE", [problem, nothingChanged, ...remedies].filter(Boolean).join(" "));
  }
  for (const role of before) assertSameAddress(role, now, undelivered, place);
}

function hasChanged(old: Names, today: Names): boolean {
  if (today.minified.size === 0) {
    // With no new name, what is missing was removed.
    const hasNew = today.all.some((name) => !old.all.includes(name));
    return hasNew && [...old.minified].some((name) => !today.all.includes(name));
  }
  // In order, since two classes may have each other's former names.
  const inDoubt = ({ all }: Names): string[] =>
    all.filter((name) => old.minified.has(name) || today.minified.has(name));
  return !isDeepStrictEqual(inDoubt(old), inDoubt(today));
}

/** Pairs the old names with those at their places today. */
function guess(old: Names, today: Names): Record<string, string> {
  const pairs = old.all.flatMap((name, index) => {
    const other = old.all.length === today.all.length ? today.all[index] : undefined;
    return old.minified.has(name)
      ? [[name, other === undefined || today.minified.has(other) ? "NEW NAME" : other]]
      : [];
  });
  return Object.fromEntries(pairs);
}

function quoted({ all }: Names): string {
  return all.map((name) => `"${name}"`).join(", ") || "none";
}

/** A message that was sent to a role's class must still reach that role, and no other. */
function assertSameAddress(role: SavedRole, now: readonly SavedRole[], undelivered: () => string, place: string): void {
  const { name, class: address } = role;
  const today = now.find((each) => each.name === name);
  if (!address || !today || today.class === address) return;
  const isMinified = role.minified?.includes(address) || today.minified?.includes(today.class ?? "");
  const others = now.filter((each) => each.class === address);
  if (!isMinified || (addressesOfSaved(today).includes(address) && others.length === 0)) return;
  if (!undelivered().includes(JSON.stringify(address))) return;
  const what = `${place} has an undelivered message to "${address}", which was the class of ${name} in another build.`;
  const free = others.map((other) => ` Give the class of ${other.name} a static name, since it is "${address}" now.`);
  const remedy = `Give ${name} the option addresses: ["${address}"], and address roles by their names.${free.join("")}`;
  throw new TroupeError("INVALID_SAVE", `${what} ${nothingChanged} ${remedy}`, { role: name });
}
