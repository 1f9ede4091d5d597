// What the model writes: a list of steps. A small model fills this in far more reliably than it writes the YAML.
import { z } from "zod";
import { didYouMean, listOf, normalizeName } from "../../util/validate.js";

export const planSchema = z.object({
  name: z.string(),
  // Only for the model: once it has listed the jobs, it adds fewer steps that nobody asked for.
  jobs: z.array(z.string()).default([]),
  steps: z
    .array(
      z.object({
        id: z.string(),
        // Before the kind, so that the model has said what a step does when it chooses that.
        prompt: z.string(),
        kind: z.enum(["agent", "per_item", "router", "review", "approval", "person", "python"]),
        reads: z.array(z.string()),
      }),
    )
    .min(1)
    .max(20),
  max_rounds: z.int().min(1).max(100).describe("3, unless the request gives a number"),
});
export type Plan = z.output<typeof planSchema>;

/** A step with the earlier steps that it reads. Undefined stands for the user's input. */
export interface Step extends Omit<Plan["steps"][number], "reads"> {
  readonly reads: readonly (Step | undefined)[];
}

/** The request for a plan. */
export function planPrompt(sentence: string): string {
  return `Design a workflow as a short list of steps. Do not do its work yourself.
First list the jobs that the request names, in a few words each. Then write one step for each job, and no other step.

A step has a one-word id, a prompt that tells it its job, a kind, and the earlier steps that it reads ("input" is the user's text).
The kinds:
- agent: a model does one job. Most steps are this.
- router: picks which one of the steps that read it will run.
- per_item: runs once for each item of a list that an earlier step wrote.
- review: a model sends a text back until it is good. This one step is the whole loop.
- approval: the same, by a human. Only if a human is asked for.
- person: a human answers a question. Only if a human is asked for.
- python: runs a program that an earlier step wrote. Only if a program is asked for.

Examples, as id kind [reads]:
"Pros and cons, then a verdict": Pros agent [input], Cons agent [input], Judge agent [Pros, Cons]
"Ask either a lawyer or a doctor": Pick router [input], Lawyer agent [Pick], Doctor agent [Pick]
"Improve a slogan until it is good": Writer agent [input], Critic review [Writer]
"List cities, describe each, sum up": Lister agent [input], Describer per_item [Lister], Summary agent [input, Describer]

The request:
${sentence}`;
}

/** Links each step to those that it reads, or says why that cannot be done. */
export function linkSteps(plan: Plan, sentence: string): { steps: Step[]; mistakes: string[] } {
  const earlier = new Map<string, Step>();
  const mistakes: string[] = [];
  // The first step can read nothing else, so what it names, such as "email", is the input.
  const inputNames = ["", "input", "userinput", ...(plan.steps[0]?.reads ?? [])].map(normalizeName);
  const mentionsCode = /python|\b(cod(e|ing)|script|program)/i.test(sentence);
  for (const { id: written, kind: chosen, reads: names, prompt } of plan.steps) {
    // A small model also takes "python" for a step that writes text, and that text would be run as a program.
    const kind = chosen === "python" && !mentionsCode ? "agent" : chosen;
    const id = written.trim();
    const reads = names.flatMap((name): (Step | undefined)[] => {
      const key = normalizeName(name);
      if (earlier.has(key) || inputNames.includes(key)) return [earlier.get(key)];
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
    // It would run the user's text as a program.
    if (kind === "python" && !reads.some(Boolean))
      mistakes.push(`Step "${id}" runs code, but reads no step that writes code. Make it an agent.`);
    earlier.set(normalizeName(id), {
      id,
      // Only an agent can be told to write a list, and other text is not cut into lines.
      kind: kind === "per_item" && reads.findLast(Boolean)?.kind !== "agent" ? "agent" : kind,
      prompt: prompt.trim(),
      reads: reads.length > 0 ? [...new Set(reads)] : [undefined],
    });
  }
  return { steps: [...earlier.values()], mistakes };
}
