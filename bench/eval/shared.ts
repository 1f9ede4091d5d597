// What the eval of coding tasks and that of data questions have in common.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type ErrorCode, TroupeError } from "troupe";
import type { EvalRow } from "troupe/evals";

/** One case at a time, so that its seconds are its own. No budget, since a stop would look like a failure of the arm. */
export const benchOptions = { concurrency: 1, budget: Infinity };

/** Throws for a row that says nothing about the model's skill, as after an outage. Later ones would end the same way. */
export function assertGraded({ status, error, scorerErrors }: EvalRow): void {
  const [scorerError] = Object.values(scorerErrors);
  if (scorerError) throw new TroupeError("ACTION_FAILED", `The grader failed: ${scorerError}`);
  const isGraded = status === "done" || (status === "failed" && error?.code !== "INVALID_ARGUMENT");
  if (!isGraded) throw new TroupeError(error?.code as ErrorCode, error?.message ?? status);
}

/** A new folder for an eval. It is inside `keep`, if that is given, so that its cases can be moved there. */
export class Scratch {
  readonly storage: string;
  readonly #keep: string | undefined;

  constructor(keep: string | undefined) {
    if (keep !== undefined) mkdirSync(keep, { recursive: true });
    this.storage = mkdtempSync(join(keep ?? tmpdir(), "troupe-eval-"));
    this.#keep = keep;
  }

  /** Moves a case's files and saved run to the folder that its id names in `keep`, beside any that is there. */
  keep({ id, run }: EvalRow): void {
    if (this.#keep === undefined || run === undefined) return;
    const wanted = join(this.#keep, id);
    let folder = wanted;
    for (let number = 2; existsSync(folder); number++) folder = `${wanted}-${number}`;
    mkdirSync(dirname(folder), { recursive: true });
    renameSync(dirname(join(this.storage, run)), folder);
  }

  remove(): void {
    rmSync(this.storage, { recursive: true, force: true });
  }
}

/** Runs a command. An error of Troupe's, such as a mistake in the config or an outage, ends it with exit code 2. */
export async function runCommand(command: () => Promise<void>): Promise<void> {
  try {
    await command();
  } catch (error) {
    if (!(error instanceof TroupeError)) throw error;
    console.error(error.message);
    process.exitCode = 2;
  }
}
