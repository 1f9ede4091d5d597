import { z } from "zod";
import type { Plan, Task } from "../../agent/state/task.js";
import { listOf, normalizeName } from "../../util/validate.js";

/** What a model writes of a task. */
export type Draft = Pick<Task, "id" | "instruction" | "needs" | "action">;

export function draftSchema(
  actions: readonly string[],
  most: number,
  before: readonly Task[],
  mayRewrite: boolean,
): z.ZodType<{ tasks: Draft[] }> {
  const task = z.object({
    id: z.int().min(0),
    instruction: z.string().trim().min(1),
    needs: z.array(z.int()).default([]).describe("ids of earlier tasks that it builds on, so [] for the first task"),
    ...(actions.length > 1 && { action: z.enum(actions) }),
  }) as z.ZodType<Draft>;
  // A revision may repeat the finished tasks, or say that nothing is left to do.
  const finished = before.filter(({ status }) => status === "done").length;
  const tasks = z
    .array(task)
    .min(finished > 0 ? 0 : 1)
    .max(most + finished);
  // Once only: a model that gets the order wrong twice will not get it right, and `inWrittenOrder` then settles it.
  let wasTold = false;
  return z.object({ tasks }).superRefine((draft, issues) => {
    const merged = merge(before, draft.tasks, mayRewrite);
    if (typeof merged !== "string" || wasTold) return;
    wasTold = true;
    issues.addIssue(merged);
  });
}

/** The drafts as a chain that follows the finished tasks, whatever ids and needs they were given. */
export function inWrittenOrder(before: readonly Task[], drafts: readonly Draft[]): Task[] {
  const tasks = before.filter(({ status }) => status === "done");
  const fresh = drafts.filter((draft) => !tasks.some(({ instruction }) => isSame(instruction, draft.instruction)));
  for (const { instruction, action } of fresh) {
    const id = Math.max(0, ...tasks.map((task) => task.id)) + 1;
    tasks.push({ id, instruction, needs: tasks.slice(-1).map((task) => task.id), action, status: "open" });
  }
  return tasks;
}

/**
 * The drafted tasks with those that are already done, in an order in which they can run; or what is wrong with them.
 * A finished task stays finished unless it, or one that it needs, has been rewritten.
 */
export function merge(before: readonly Task[], given: readonly Draft[], mayRewrite = true): Task[] | string {
  const done = new Map(before.filter(({ status }) => status === "done").map((task) => [task.id, task]));
  const drafts = mayRewrite ? given : renumbered(done, given);
  const ids = drafts.map(({ id }) => id);
  const repeated = ids.find((id, index) => ids.indexOf(id) !== index);
  if (repeated !== undefined) return `Two tasks have the id ${repeated}`;
  const waiting: Draft[] = [...[...done.values()].filter(({ id }) => !ids.includes(id)), ...drafts];
  for (const { id, needs } of waiting) {
    const unknown = needs.find((need) => !waiting.some((task) => task.id === need));
    if (unknown !== undefined) return `Task ${id} needs task ${unknown}, which is not in the plan`;
  }

  const ordered = new Map<number, Task>();
  while (waiting.length > 0) {
    const next = waiting.findIndex(({ needs }) => needs.every((need) => ordered.has(need)));
    if (next < 0) {
      const [{ id, needs }] = waiting as [Draft];
      const later = listOf(needs.filter((need) => !ordered.has(need)).map(String));
      return `The tasks wait for each other in a circle. Task ${id} needs ${later}, which cannot be done before it`;
    }
    const { id, instruction, needs, action } = waiting.splice(next, 1)[0] as Draft;
    const earlier = done.get(id);
    const stands =
      earlier &&
      isSame(earlier.instruction, instruction) &&
      needs.every((need) => ordered.get(need)?.status === "done");
    ordered.set(id, stands ? earlier : { id, instruction, needs, action, status: "open" });
  }
  return [...ordered.values()];
}

/** A model often counts from 1 again. Taken at its word, it would have finished tasks done a second time. */
function renumbered(done: ReadonlyMap<number, Task>, drafts: readonly Draft[]): Draft[] {
  const fresh = drafts.filter(({ id, instruction }) => !isSame(done.get(id)?.instruction, instruction));
  if (!fresh.some(({ id }) => done.has(id))) return fresh;
  const offset = Math.max(...done.keys()) + 1 - Math.min(...fresh.map(({ id }) => id));
  return fresh.map((draft, index) => {
    const isFresh = (need: number): boolean =>
      fresh.slice(0, done.has(need) ? index : undefined).some(({ id }) => id === need);
    return {
      ...draft,
      id: draft.id + offset,
      needs: draft.needs.map((need) => (isFresh(need) ? need + offset : need)),
    };
  });
}

export function withTask(plan: Plan, id: number, change: Partial<Task>): Plan {
  return { ...plan, tasks: plan.tasks.map((task) => (task.id === id ? { ...task, ...change } : task)) };
}

/** A model that repeats a task may not repeat its capitals and full stop. */
function isSame(one: string | undefined, other: string): boolean {
  const bare = (text: string): string => normalizeName(text).replace(/[.!。]+$/, "");
  return one !== undefined && bare(one) === bare(other);
}
