import type { z } from "zod";
import type { Execution } from "../../src/index.js";
import { type Evidence, summarizeOutput } from "../checks/evidence.js";
import type { ProjectFolder } from "../project/folder.js";
import type { Edits } from "./edits.js";

/** A package to add. */
export interface RequestedPackage {
  readonly name: string;
  /** What follows the name: a version or a range, and in Python the extras. It may be empty. */
  readonly version: string;
}

/** A package that a manifest lists. */
export interface ListedPackage {
  readonly name: string;
  /** Whether the base commit lacks this entry. */
  readonly isNew: boolean;
}

/** Why the packages are not installed. */
export interface Failure {
  /** "manifest" means that it lists a package that does not exist, or conflicting versions. */
  readonly cause: "manifest" | "machine";
  readonly summary: string;
  readonly command?: string;
  readonly output?: string;
}

export interface Survey {
  readonly missing: readonly ListedPackage[];
  /** Set if a manifest cannot be read. */
  readonly flaw?: { readonly summary: string; readonly isNew: boolean };
  install(): Promise<Failure | undefined>;
  /** Pins new entries to the installed version. Returns those that it changed. */
  pin(added: readonly RequestedPackage[]): Promise<string[]>;
}

/** One package manager. */
export interface Manager {
  /** Undefined for a flag, a path, an address or anything else that is not a package of the registry. */
  parse(text: string): RequestedPackage | undefined;
  readonly example: string;
  add(folder: ProjectFolder, edits: Edits, wanted: readonly RequestedPackage[], dev: boolean): Promise<void>;
  /** Undefined if the project has nothing for this manager. */
  survey(folder: ProjectFolder, edits: Edits, paths: readonly string[]): Promise<Survey | undefined>;
}

export const secondsToInstall = 1200;

/** One of Troupe's own scripts failed. */
export class ScriptFailure extends Error {
  readonly output: string;

  constructor(what: string, run: Execution) {
    super(what);
    this.output = summarizeOutput(run);
  }
}

/** Parses the last line that a script printed. */
export function parseScriptResult<T>(run: Execution, schema: z.ZodType<T>, what: string): T {
  if (run.exitCode !== 0) throw new ScriptFailure(what, run);
  return schema.parse(JSON.parse(run.stdout.trim().split("\n").at(-1) ?? ""));
}

export function packageEvidence(status: Evidence["status"], found: Omit<Failure, "cause">): Evidence {
  const { summary, command, output } = found;
  return { check: "packages", status, summary, ...(command && { command }), ...(output && { output }) };
}
