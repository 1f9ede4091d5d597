// How packages are loaded, so that Troupe works in a bundle too. tests/project/packages.test.ts enforces it:
// - An optional package is loaded only by `loadOptional` or `importOptional`. Elsewhere, import only its types.
// - A dependency is loaded by `import`, or by `lazy` where it must be both lazy and synchronous.
// - No module looks for a file beside itself.
import { messageOf, TroupeError } from "./errors.js";
import packages from "./packages.cjs";

/** Dependencies that are loaded on first use, and Troupe's own package.json. */
export const { lazy } = packages;

/** Resolves from this module, or from the bundle that has it. It is made so that no bundler rewrites its calls. */
function installed(): NodeJS.Require {
  // A CommonJS bundle has no import.meta.url.
  return process.getBuiltinModule("node:module").createRequire(import.meta.url ?? __filename);
}

// yaml, undici and pino are CommonJS. Without this, every user of esbuild's ESM output would need a banner.
if (!packages.canRequire()) globalThis.require = installed();

/** A bundler may give the half-loaded exports of a copy that has failed before. */
const withoutCopy = new Set<string>();

/**
 * Loads an optional package, or a path in it: the installed one, or else the bundle's copy. `feature` is what needs it,
 * and `install` lists the packages to install for that. Call it on first use, or at the top of a lazily imported module.
 */
export function loadOptional<Module>(name: string, feature: string, install = packageOf(name)): Module {
  try {
    return installed()(name);
  } catch (cause) {
    const copy = withoutCopy.has(name) ? undefined : packages.bundledCopy(name);
    if (copy) return copy as Module;
    withoutCopy.add(name);
    throw missingDependency(name, feature, install, cause);
  }
}

/** The same for a package that cannot be required, since it has a top-level await. It is never bundled. */
export async function importOptional<Module>(
  name: string,
  feature: string,
  install = packageOf(name),
): Promise<Module> {
  try {
    return (await packages.importAtRunTime(name)) as Module;
  } catch (cause) {
    throw missingDependency(name, feature, install, cause);
  }
}

function packageOf(name: string): string {
  return name.split("/", name.startsWith("@") ? 2 : 1).join("/");
}

function missingDependency(name: string, feature: string, install: string, cause: unknown): TroupeError {
  const [why = ""] = messageOf(cause).split("\n");
  const isAbsent = why.startsWith("Cannot find") && why.includes(`'${name}'`);
  const what = `${feature} needs ${packageOf(name)}, which ${isAbsent ? "is not installed" : `did not load (${why})`}.`;
  const remedy = `In the folder of your program or its bundle, run: npm install ${install}`;
  return new TroupeError("MISSING_DEPENDENCY", `${what} ${remedy}`, { cause });
}
