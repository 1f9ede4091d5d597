import { z } from "zod";

const taskSchema = z.object({
  id: z.int(),
  instruction: z.string(),
  /** The ids of the tasks that must be done first. */
  needs: z.array(z.int()).readonly(),
  /** The name of the action that does it, if the role has several. */
  action: z.string().optional(),
  /** In "review" it has a result, which a person has yet to accept. */
  status: z.enum(["open", "review", "done", "failed"]),
  /** The content of what its action returned. */
  result: z.string().optional(),
  data: z.unknown().optional(),
});
/** One task of a plan, with its status and result. */
export type Task = Readonly<z.infer<typeof taskSchema>>;

export const planSchema = z.object({
  goal: z.string(),
  /** In the order in which they run. */
  tasks: z.array(taskSchema).readonly(),
  /** The tasks that failed. Each had the plan revised. */
  failures: z.array(taskSchema.pick({ instruction: true, result: true })).readonly(),
  /** How often a person sent it or one of its tasks back. */
  objections: z.int().nonnegative().optional(),
  /** Set while a person has yet to accept it. */
  inReview: z.literal(true).optional(),
  /** What a person wants changed, until it has been revised. */
  feedback: z.string().optional(),
});
/** The goal and the tasks of a "plan_and_act" turn. */
export type Plan = Readonly<z.infer<typeof planSchema>>;

/** The task that an action is to do. */
export interface CurrentTask extends Task {
  /** The goal, the plan with its results so far, and this task, as text for a model. */
  readonly prompt: string;
}
