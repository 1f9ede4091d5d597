import { TroupeError } from "../../src/index.js";
import type { Evidence } from "../checks/evidence.js";
import type { ProjectFolder } from "../project/folder.js";
import { mainLanguage } from "../project/source.js";
import { Edits } from "./edits.js";
import {
  type Failure,
  type ListedPackage,
  type Manager,
  packageEvidence,
  type RequestedPackage,
  ScriptFailure,
} from "./manager.js";
import { isBuiltIn } from "./names.js";
import { npm } from "./npm.js";
import { pip } from "./pip.js";

export interface InstallOptions {
  /** Packages to add to the manifest, each with a version if it matters. */
  readonly add?: readonly string[];
  /** Set if only the tests or tools need them. */
  readonly dev?: boolean;
  /** The language that they are for. By default the project's main one. */
  readonly language?: string;
}

export interface Installed {
  /** The manifests and lock files that have changed. They must be committed. */
  readonly written: string[];
  /** Absent if there was nothing to do. */
  readonly evidence?: Evidence;
}

const managers = new Map(Object.entries({ python: pip, javascript: npm, typescript: npm }));

/**
 * Adds packages to the manifest, installs every listed package that is missing, and pins the new entries. If nothing is
 * missing, it runs no installer and needs no network.
 */
export async function installPackages(folder: ProjectFolder, options: InstallOptions = {}): Promise<Installed> {
  const { add = [], dev = false } = options;
  const paths = await folder.paths();
  const language = options.language?.toLowerCase() ?? languageFor(paths);
  const chosen = managers.get(language ?? "");
  const refuse = (status: Evidence["status"], summary: string) => ({
    written: [],
    evidence: packageEvidence(status, { summary }),
  });
  if (add.length > 0 && !chosen)
    return refuse(
      "unverified",
      "Only npm and pip packages can be installed. Write the project's manifest first, or do without.",
    );
  const wanted = new Map<string, RequestedPackage>();
  for (const text of add) {
    const one = chosen?.parse(text.trim());
    if (!one)
      return refuse("failed", `${JSON.stringify(text)} is not a package. Give a name, such as ${chosen?.example}.`);
    if (!isBuiltIn(one.name, language)) wanted.set(one.name.toLowerCase(), one);
  }

  const written: string[] = [];
  const found: Evidence[] = [];
  for (const manager of [npm, pip]) {
    const edits = new Edits(folder);
    const added = manager === chosen ? [...wanted.values()] : [];
    const evidence = await installWith(manager, { folder, edits, paths, added, dev }).catch(asEvidence);
    // Remove a package that does not exist. One that is only unavailable here stays listed, since the code needs it.
    if (evidence?.status === "failed") await edits.undo();
    written.push(...edits.written);
    if (evidence) found.push(evidence);
  }
  const [evidence] = ["failed", "unverified", "passed"].flatMap((status) =>
    found.filter((each) => each.status === status),
  );
  return { written, ...(evidence && { evidence }) };
}

function languageFor(paths: readonly string[]): string | undefined {
  const hasNpm = paths.includes("package.json");
  const hasPip = paths.some((path) => /^(requirements.*\.txt|pyproject\.toml)$/.test(path));
  const main = mainLanguage(paths);
  return main && managers.has(main) ? main : hasNpm ? "javascript" : hasPip ? "python" : main;
}

interface Job {
  readonly folder: ProjectFolder;
  readonly edits: Edits;
  readonly paths: readonly string[];
  readonly added: readonly RequestedPackage[];
  readonly dev: boolean;
}

async function installWith(manager: Manager, { folder, edits, paths, added, dev }: Job): Promise<Evidence | undefined> {
  if (added.length > 0) await manager.add(folder, edits, added, dev);
  const survey = () => manager.survey(folder, edits, [...new Set([...paths, ...edits.written])]);
  const before = await survey();
  if (!before) return undefined;
  if (before.flaw) return packageEvidence(before.flaw.isNew ? "failed" : "unverified", before.flaw);

  const { missing } = before;
  const failure = missing.length > 0 ? await before.install().catch((error) => notRun(error, missing)) : undefined;
  // Also after a failure, since it restores the bundled tools.
  const after = missing.length > 0 ? await survey() : before;
  if (failure) return packageEvidence(isCausedByChange(failure, missing) ? "failed" : "unverified", failure);
  if (after?.missing.length)
    return packageEvidence("unverified", {
      summary: `The installer ended well, but left out ${packageNames(after.missing)}. Install that in the project yourself.`,
    });
  const pinned = (await after?.pin(added)) ?? [];
  const done = [
    missing.length > 0 && `Installed ${packageNames(missing)}.`,
    pinned.length > 0 && `Pinned ${pinned.join(", ")}.`,
  ];
  return done.some(Boolean) ? packageEvidence("passed", { summary: done.filter(Boolean).join(" ") }) : undefined;
}

function packageNames(packages: readonly ListedPackage[]): string {
  const names = [...new Set(packages.map(({ name }) => name))];
  return names.length > 12 ? `${names.slice(0, 10).join(", ")} and ${names.length - 10} more` : names.join(", ");
}

/** A package that was listed before and is not in the registry may be private, so this change is not the cause. */
function isCausedByChange({ cause, summary }: Failure, missing: readonly ListedPackage[]): boolean {
  const words = summary.toLowerCase().replace(/[_.]/g, "-");
  const named = missing.filter(({ name }) => {
    const loose = name.toLowerCase().replace(/[^a-z\d@/]/g, "-");
    return new RegExp(`(?<![\\w-])${loose}(?![\\w-])`).test(words);
  });
  return cause === "manifest" && (named.length > 0 ? named : missing).some(({ isNew }) => isNew);
}

function notRun(error: unknown, missing: readonly ListedPackage[]): Failure {
  if (!(error instanceof TroupeError && ["NO_CONSENT", "MISSING_DEPENDENCY", "INVALID_CONFIG"].includes(error.code)))
    throw error;
  const why =
    error.code === "NO_CONSENT"
      ? 'That needs the network. Pass --allow-network, or put "allow_network: true" under "sandbox:" in the config.'
      : error.message;
  return { cause: "machine", summary: `Not installed: ${packageNames(missing)}. ${why}` };
}

/** Without a sandbox, or with a manifest that is not text, the rest of the work can still continue. */
function asEvidence(error: unknown): Evidence {
  if (error instanceof ScriptFailure)
    return packageEvidence("unverified", { summary: error.message, output: error.output });
  if (error instanceof TroupeError && ["NO_SANDBOX", "BAD_PATH"].includes(error.code))
    return packageEvidence("unverified", { summary: `No packages were installed. ${error.message}` });
  throw error;
}
