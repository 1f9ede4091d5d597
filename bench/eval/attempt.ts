import { join } from "node:path";
import { type Team, type TeamOptions, type TeamResult, TroupeError } from "troupe";
import { z } from "zod";
import { isUsageError } from "../../src/util/errors.js";
import type { Task } from "./cases.js";
import { commitAll } from "./git.js";
import { grade } from "./hidden-tests.js";
import { layOut } from "./lay-out.js";

export interface Folders {
  /** The task's repository, or else an empty folder. */
  readonly project: string;
  /** For an arm that does not work in `project`. */
  readonly workspace: string;
}

/** One way to do a task: an arm of the experiment. */
export interface Arm {
  team(task: Task, folders: Folders, options: TeamOptions): Team;
  /** The folder of its result, if that is not `project`, and the team's own verdict. */
  delivered?(result: TeamResult, folders: Folders): Promise<{ folder: string; verdict?: string }>;
}

export const attemptSchema = z.object({
  passed: z.boolean(),
  verdict: z.string().optional(),
  /** The code of the error that ended the run, or why it stopped early. */
  error: z.string().optional(),
  /** What the error or the hidden tests said. */
  failure: z.string().optional(),
  models: z.array(z.string()),
  usage: z.object({ calls: z.number(), inputTokens: z.number(), outputTokens: z.number() }),
  /** Without the hidden tests. */
  seconds: z.number(),
});
export type Attempt = z.infer<typeof attemptSchema>;

const outages = ["MODEL_UNAVAILABLE", "RATE_LIMITED", "QUOTA_EXHAUSTED", "BAD_KEY", "DOWNLOAD_FAILED"];

/** These errors say nothing about the model's skill, and every later task would get them too. */
export function isSetupError(error: unknown): error is TroupeError {
  return isUsageError(error) || (error instanceof TroupeError && outages.includes(error.code));
}

/** Runs one arm on one task, with its files and saved run in `folder`, and grades what it leaves, even after an error. */
export async function attempt(arm: Arm, task: Task, folder: string, config?: TeamOptions["config"]): Promise<Attempt> {
  const folders = { project: layOut(task, join(folder, "project")), workspace: join(folder, "workspace") };
  if (task.repository) await commitAll(folders.project);
  const team = arm.team(task, folders, { config, storage: join(folder, "storage") });
  const models = new Set<string>();
  const watching = team.events$.subscribe((event) => {
    if (event.type === "callStart") models.add(event.model);
  });
  const start = performance.now();
  const ending = await team
    .run({ idea: task.idea })
    .catch((error) => (error instanceof TroupeError && !isSetupError(error) ? error : Promise.reject(error)))
    .finally(() => watching.unsubscribe());
  const spent = { models: [...models], usage: team.usage, seconds: Math.round(performance.now() - start) / 1000 };

  if (ending instanceof TroupeError) {
    const { passed } = await grade(task, folders.project);
    return { passed, error: ending.code, failure: ending.message, ...spent };
  }
  const { folder: work = folders.project, verdict } = (await arm.delivered?.(ending, folders)) ?? {};
  const error = ending.reason === "done" ? undefined : ending.reason.toUpperCase();
  return { ...(await grade(task, work)), verdict, error, ...spent };
}
