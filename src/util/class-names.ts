import { TroupeError } from "./errors.js";

/** A role, action or graph. Unless it is given a name, it has that of its class. */
interface NamedInstance {
  readonly name: string;
}

class LongUnlessMinified {}

/**
 * The names that a minifier gives. If it has not seen Troupe's own code, it may still have seen the program's, and
 * then only the names count that no author would give a class.
 */
const minifiedName = LongUnlessMinified.name.length <= 3 ? /^[\w$]{0,3}$/ : /^[a-z_$][\w$]?$/;

export const nameRemedy = 'Give each a name in the options of its constructor, as in { name: "Draft" }';

/** Whether a minifier has named this class, so that the next build may name it differently. */
export function isMinified(Class: NamedInstance): boolean {
  // A static field `name` is writable, and is the author's.
  return minifiedName.test(Class.name) && !Object.getOwnPropertyDescriptor(Class, "name")?.writable;
}

/** Whether it has its name from a minified class. */
export function hasMinifiedName({ name, constructor: Class }: NamedInstance): boolean {
  return name === Class.name && isMinified(Class);
}

/** For what `migrate` cannot rename. Under the next build's names, its saved steps would be lost or taken for another's. */
export function refuseMinifiedName(instance: NamedInstance, what: string): void {
  if (!hasMinifiedName(instance)) return;
  const problem = `${what} is named "${instance.name}" after its minified class, so another build could not resume this run.`;
  throw new TroupeError("INVALID_ARGUMENT", `${problem} Give it a name in the options of its constructor.`);
}
