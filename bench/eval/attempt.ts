import { join } from "node:path";
import { type Team, type TeamOptions, type TeamResult, TroupeError, type Usage } from "troupe";
import { isUsageError } from "../../src/run/errors.js";
import { type Grade, grade } from "./hidden-tests.js";
import type { Task } from "./tasks.js";

/** One way to get a task done. Its team leaves the project in `<workspace>/<task.name>/`. */
export interface Arm {
  team(task: Task, options: TeamOptions): Team;
  /** What the team itself thinks of its work. */
  verdict?(result: TeamResult): string | undefined;
}

export interface Attempt extends Grade {
  readonly models: readonly string[];
  readonly usage: Usage;
  /** Without the hidden tests. */
  readonly seconds: number;
  readonly verdict?: string;
  /** The code of the error that ended the run, or why it stopped early. */
  readonly error?: string;
}

/** These say nothing about the model, and every later task would meet them too. */
export function isSetupError(error: unknown): error is TroupeError {
  return isUsageError(error);
}

/** Runs one arm on one task, with its workspace and saved run in `folder`, and grades what it leaves. */
export async function attempt(arm: Arm, task: Task, folder: string, config?: TeamOptions["config"]): Promise<Attempt> {
  const workspace = join(folder, "workspace");
  const team = arm.team(task, { config, workspace, storage: join(folder, "storage") });
  const models = new Set<string>();
  const watching = team.events$.subscribe((event) => {
    if (event.type === "callStart") models.add(event.model);
  });
  const start = performance.now();
  const spent = (): Pick<Attempt, "models" | "usage" | "seconds"> => ({
    models: [...models],
    usage: team.usage,
    seconds: Math.round(performance.now() - start) / 1000,
  });

  let result: TeamResult;
  try {
    result = await team.run({ idea: task.idea });
  } catch (error) {
    if (isSetupError(error) || !(error instanceof TroupeError)) throw error;
    return { ...spent(), passed: false, error: error.code, failure: error.message };
  } finally {
    watching.unsubscribe();
  }
  if (result.reason !== "done") return { ...spent(), passed: false, error: result.reason.toUpperCase() };
  return { ...spent(), verdict: arm.verdict?.(result), ...(await grade(task, join(workspace, task.name))) };
}
