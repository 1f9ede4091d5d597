import { messageOf, TroupeError } from "./errors.js";

/** Throws the error for optional packages that did not load. `user` is the feature that needs them. */
export function throwMissingDependency(user: string, packages: string, cause: unknown): never {
  const message = `${user} needs ${packages.replaceAll(" ", ", ")}, which did not load (${messageOf(cause).split("\n")[0]}).`;
  throw new TroupeError("MISSING_DEPENDENCY", `${message} To install: npm install ${packages}`, { cause });
}
