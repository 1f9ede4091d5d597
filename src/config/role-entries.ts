import { isMinified } from "../util/class-names.js";
import { type StopReason, TroupeError } from "../util/errors.js";
import { didYouMean, listOf, normalizeName } from "../util/validate.js";
import type { Layer } from "./layer.js";

type Entry = Layer["roles"][number];

/** The entries under `roles:`. It keeps track of whom they have matched. */
export class RoleEntries {
  readonly #entries: readonly Entry[];
  readonly #warn: (message: string) => void;
  readonly #unmatched: Set<Entry>;
  readonly #names = new Set<string>();
  /** The roles that have no entry, and whose class has lost its name. */
  readonly #minified = new Set<string>();

  constructor(entries: readonly Entry[], warn: (message: string) => void) {
    this.#warn = warn;
    this.#entries = entries;
    this.#unmatched = new Set(entries);
  }

  /** Those with the name, class or profile of a role. */
  matching(role: { readonly name: string; readonly profile: string }): Entry[] {
    if (this.#entries.length === 0) return [];
    const hasClassName = !isMinified(role.constructor);
    const names = [role.name, role.profile, ...(hasClassName ? [role.constructor.name] : [])].map(normalizeName);
    const found = this.#entries.filter((entry) => names.includes(normalizeName(entry.role)));
    for (const entry of found) this.#unmatched.delete(entry);
    if (role.name) this.#names.add(role.name);
    if (found.length === 0 && !hasClassName) this.#minified.add(role.name);
    return found;
  }

  /** Call it once the roles are checked. It refuses an entry that may be meant for a class that was minified. */
  assertNoneLost(): void {
    const [entry] = this.#unmatched;
    if (!entry || this.#minified.size === 0) return;
    const roles = listOf(this.#minified);
    const what = `${entry.origin}: "${entry.role}" under roles: matches nobody, and may be the class of ${roles}, whose name was minified.`;
    const remedy = `Write the role's name or profile there. If it is meant for another team, add an entry for ${roles} too, which needs no llm.`;
    throw new TroupeError("INVALID_CONFIG", `${what} ${remedy}`);
  }

  /** Reports each entry that has matched nobody, unless the run may have ended before its roles were checked. */
  warnOfUnmatched(reason: StopReason | "failed"): void {
    if (reason === "failed" || reason === "aborted") return;
    for (const { origin, role } of this.#unmatched) {
      const what = `"${role}" under roles: is not the name, class or profile of any role or node that uses a model here.`;
      this.#warn(`${origin}: ${what}${didYouMean(role, this.#names) || ` Those are: ${listOf(this.#names)}.`}`);
    }
  }
}
