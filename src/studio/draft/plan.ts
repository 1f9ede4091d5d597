// What the model writes: a list of steps. A small model fills this in far more reliably than it writes the YAML.
import { z } from "zod";
import { didYouMean, listOf, normalizeName } from "../../util/validate.js";

export const planSchema = z.object({
  name: z.string(),
  steps: z
    .array(
      z.object({
        id: z.string(),
        kind: z.enum(["agent", "each", "choose", "review", "approval", "person", "python"]),
        reads: z.array(z.string()),
        prompt: z.string(),
      }),
    )
    .min(1)
    .max(20),
  max_rounds: z.int().min(1).max(100),
});
export type Plan = z.output<typeof planSchema>;

/** A step with the earlier steps that it reads. Undefined stands for the user's input. */
export interface Step extends Omit<Plan["steps"][number], "reads"> {
  readonly reads: readonly (Step | undefined)[];
}

/** The request for a plan. */
export function planPrompt(sentence: string): string {
  return `Design a workflow as a short list of steps. Do not do its work yourself.

A step has:
- id: a name of one word.
- kind, one of:
  agent: a model does one job. Most steps are this.
  each: a model runs once for each item of the list that it reads.
  choose: a model picks which one of the steps that read it will run.
  review: a model checks the step that it reads, and sends it back until it is good.
  approval: a human checks the step that it reads, and sends it back until it is good.
  person: a human answers a question.
  python: runs the code that the step before it wrote.
- reads: the ids of the earlier steps whose results it needs, or "input" for the user's text. Steps that read the same step run in parallel.
- prompt: the instruction for that step.
max_rounds is how many times a review may run. Use 3 unless a number is given.

Example, for "give the pros and cons of an idea, then a verdict":
{"name":"verdict","steps":[{"id":"Pros","kind":"agent","reads":["input"],"prompt":"List the pros of the idea."},{"id":"Cons","kind":"agent","reads":["input"],"prompt":"List the cons of the idea."},{"id":"Judge","kind":"agent","reads":["Pros","Cons"],"prompt":"Weigh the pros and cons, and give a verdict."}],"max_rounds":3}

Use only the steps that this workflow needs:
${sentence}`;
}

/** Links each step to those that it reads, or says why that cannot be done. */
export function linkSteps(plan: Plan): { steps: Step[]; mistakes: string[] } {
  const earlier = new Map<string, Step>();
  const mistakes: string[] = [];
  for (const { id: written, kind, reads: names, prompt } of plan.steps) {
    const id = written.trim();
    const reads = names.flatMap((name): (Step | undefined)[] => {
      const key = normalizeName(name);
      if (earlier.has(key) || /^((user'?s?)?(input|text))?$/.test(key)) return [earlier.get(key)];
      const other = plan.steps.find((step) => normalizeName(step.id) === key);
      // The way back from a review is added for it.
      if (other?.kind === "review" || other?.kind === "approval") return [];
      const valid = ["input", ...[...earlier.values()].map((step) => step.id)];
      mistakes.push(
        `Step "${id}" reads "${name}", which is not an earlier step.${didYouMean(name, valid)} It can read: ${listOf(valid)}.`,
      );
      return [];
    });
    if (!/[\p{L}\p{N}]/u.test(id)) mistakes.push("A step has no id. Give it a name.");
    if (earlier.has(normalizeName(id))) mistakes.push(`Two steps have the id "${id}". Rename one.`);
    if (prompt.trim() === "" && kind !== "python") mistakes.push(`Step "${id}" has no prompt. Say what it must do.`);
    earlier.set(normalizeName(id), {
      id,
      kind,
      prompt: prompt.trim(),
      reads: reads.length > 0 ? [...new Set(reads)] : [undefined],
    });
  }
  return { steps: [...earlier.values()], mistakes };
}
