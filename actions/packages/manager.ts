import type { z } from "zod";
import type { Execution } from "../../src/index.js";
import { type Evidence, outputOf } from "../checks/evidence.js";
import type { ProjectFolder } from "../project/folder.js";
import type { Edits } from "./edits.js";

/** A package to add. */
export interface Wanted {
  readonly name: string;
  /** What follows the name: a version or a range, and in Python the extras. It may be empty. */
  readonly version: string;
}

/** A package that a manifest lists. */
export interface Listed {
  readonly name: string;
  /** Whether the base commit lacks this entry. */
  readonly isNew: boolean;
}

/** Why the packages are not there. */
export interface Failure {
  /** "manifest" is one that lists what does not exist or does not fit together. */
  readonly cause: "manifest" | "machine";
  readonly summary: string;
  readonly command?: string;
  readonly output?: string;
}

export interface Survey {
  readonly missing: readonly Listed[];
  /** Set if a manifest cannot be read. */
  readonly flaw?: { readonly summary: string; readonly isNew: boolean };
  install(): Promise<Failure | undefined>;
  /** Gives new entries the version that is installed. Tells those that it has changed. */
  pin(added: readonly Wanted[]): Promise<string[]>;
}

/** One package manager. */
export interface Manager {
  /** Undefined for a flag, a path, an address or anything else that is not a package of the registry. */
  parse(text: string): Wanted | undefined;
  readonly example: string;
  add(folder: ProjectFolder, edits: Edits, wanted: readonly Wanted[], dev: boolean): Promise<void>;
  /** Undefined if the project has nothing for this manager. */
  survey(folder: ProjectFolder, edits: Edits, paths: readonly string[]): Promise<Survey | undefined>;
}

export const secondsToInstall = 1200;

/** One of our own scripts could not do its work. */
export class ScriptFailure extends Error {
  readonly output: string;

  constructor(what: string, run: Execution) {
    super(what);
    this.output = outputOf(run);
  }
}

/** What a script has printed as its last line. */
export function resultOf<T>(run: Execution, schema: z.ZodType<T>, what: string): T {
  if (run.exitCode !== 0) throw new ScriptFailure(what, run);
  return schema.parse(JSON.parse(run.stdout.trim().split("\n").at(-1) ?? ""));
}

export function evidenceOf(status: Evidence["status"], found: Omit<Failure, "cause">): Evidence {
  const { summary, command, output } = found;
  return { check: "packages", status, summary, ...(command && { command }), ...(output && { output }) };
}
