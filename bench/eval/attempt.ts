import type { Message, Team } from "troupe";
import { type EvalOptions, type EvalRow, evaluate, type ScorerInput } from "troupe/evals";
import { z } from "zod";
import type { Task } from "./cases.js";
import { commitAll } from "./git.js";
import { grade } from "./hidden-tests.js";
import { layOut } from "./lay-out.js";
import { assertGraded, benchOptions } from "./shared.js";

export interface Folders {
  /** The task's repository, or else an empty folder. */
  readonly project: string;
  readonly workspace: string;
}

/** One way to do a task: an arm of the experiment. */
export interface Arm {
  /** Where it is given the project, if not in its workspace. */
  projectIn?(workspace: string): string;
  team(task: Task, project: string): Team;
  /** The folder of its result, if that is not `project`, and the team's own verdict. */
  delivered?(history: readonly Message[], folders: Folders): Promise<{ folder: string; verdict?: string }>;
}

/** One arm on one task: a case of the eval. */
export interface Trial {
  readonly id: string;
  readonly arm: Arm;
  readonly task: Task;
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

interface TrialOptions<T> extends Pick<EvalOptions, "config" | "signal"> {
  /** A new folder. */
  readonly storage: string;
  onAttempt(trial: T, attempt: Attempt, row: EvalRow): void;
}

/** Evaluates the trials in order, and grades what each leaves, even after an error. */
export async function runTrials<T extends Trial>(
  trials: readonly T[],
  { onAttempt, ...options }: TrialOptions<T>,
): Promise<void> {
  const byId = new Map(trials.map((trial) => [trial.id, trial]));
  const trialOf = (id: string): T => byId.get(id) as T;
  const projectOf = (id: string, workspace: string): string => trialOf(id).arm.projectIn?.(workspace) ?? workspace;
  const verdicts = new Map<string, string | undefined>();

  async function hiddenTests({ id, workspace, history, error }: ScorerInput) {
    const { arm, task } = trialOf(id);
    const project = projectOf(id, workspace);
    const hasFailed = error && error.code !== "LIMIT";
    const delivered = hasFailed ? undefined : await arm.delivered?.(history, { project, workspace });
    verdicts.set(id, delivered?.verdict);
    const { passed, failure } = await grade(task, delivered?.folder ?? project);
    return { score: passed, reason: failure };
  }

  await evaluate(
    { forCase: ({ id, workspace }) => trialOf(id).arm.team(trialOf(id).task, projectOf(id, workspace)) },
    {
      ...benchOptions,
      ...options,
      cases: trials.map(({ id, task }) => ({ id, input: task.idea })),
      scorers: { hiddenTests },
      scoreFailed: true,
      async setup({ id, workspace }) {
        const { task } = trialOf(id);
        const project = layOut(task, projectOf(id, workspace));
        if (task.repository) await commitAll(project);
      },
      onRow(row) {
        assertGraded(row);
        const { id, status, scores, reasons, error, models, usage, seconds } = row;
        const failure = status === "failed" ? error?.message : reasons.hiddenTests;
        const graded = { passed: scores.hiddenTests === 1, verdict: verdicts.get(id), error: error?.code, failure };
        onAttempt(trialOf(id), { ...graded, models, usage, seconds }, row);
      },
    },
  );
}
