import { z } from "zod";
import { StateGraph } from "../../graph/index.js";
import { TroupeError } from "../../util/errors.js";
import { takeStart } from "../../util/text.js";
import { checkText } from "../../workflow/edit/check.js";
import { entryLines, toValue } from "../../workflow/edit/value.js";
import { linkSteps, type Plan, planPrompt, planSchema } from "./plan.js";
import { planToGraph } from "./plan-to-graph.js";

/** The limits of a draft, unless others are given. */
export const draftDefaults = { attempts: 4, tokens: 30_000 };
/** The most attempts that may be asked for. */
export const maxAttempts = 20;
/** What a person asks for. */
export const sentenceSchema = z
  .string()
  .trim()
  .min(1, "say what the workflow should do")
  .max(4000, "it may have 4,000 characters at most");

const stateSchema = z.object({
  sentence: sentenceSchema,
  attempts: z.int().min(1).max(maxAttempts).optional(),
  plan: planSchema.optional(),
  /** For each attempt so far, what was wrong with it. */
  mistakes: z.array(z.array(z.string())).optional(),
  /** Set when there is no mistake left. */
  yaml: z.string().optional(),
});
/** The state of a draft's run. */
export type DraftState = z.output<typeof stateSchema>;

/** The YAML of a plan, unless it has mistakes. A warning counts as one. */
export function checkPlan(plan: Plan, sentence: string): { yaml?: string; mistakes: string[] } {
  const { steps, mistakes } = linkSteps(plan, sentence);
  if (mistakes.length > 0) return { mistakes };
  // As a comment, since a variable in the sentence would be read as one.
  const comment = `# ${sentence.replace(/[\s\p{Cc}]+/gu, " ")}`;
  const graph = { id: draftName(plan), ...planToGraph(steps, plan.max_rounds) };
  const yaml = [comment, ...entryLines("graph", toValue(graph)), ""].join("\n");
  const findings = checkText("draft.yaml", { text: yaml }, {});
  return findings.length > 0 ? { mistakes: findings.map(({ message }) => message) } : { yaml, mistakes: [] };
}

/** A plan's name, as a part of a file's name. */
export function draftName({ name }: Plan): string {
  return takeStart((name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["draft"]).join("-"), 40);
}

/** The graph that drafts a workflow. Its output has `yaml`, and it writes no file. */
export function draftGraph() {
  return new StateGraph({ name: "draft", state: stateSchema, maxSteps: 2 * maxAttempts + 1 })
    .addNode("write", async ({ sentence, plan, mistakes = [] }, ctx) => {
      const toFix = mistakes
        .at(-1)
        ?.slice(0, 10)
        .map((mistake) => `- ${mistake}`);
      const correction =
        toFix &&
        `Your last design was:\n${JSON.stringify(plan)}\n\nIt has these mistakes:\n${toFix.join("\n")}\n\nWrite it again without them.`;
      return {
        plan: await ctx.ask([planPrompt(sentence), correction].filter(Boolean).join("\n\n"), { schema: planSchema }),
      };
    })
    .addNode("check", ({ sentence, plan, mistakes = [] }) => {
      const { yaml, mistakes: found } = checkPlan(plan as Plan, sentence);
      return { yaml, mistakes: [...mistakes, found] };
    })
    .addNode("give_up", ({ mistakes = [] }) => {
      const tries = mistakes.length === 1 ? "1 attempt" : `${mistakes.length} attempts`;
      const remedy = "No file was written. Name the steps in your sentence, or use a larger model.";
      throw new TroupeError(
        "INVALID_ANSWER",
        `The draft still has mistakes after ${tries}. ${mistakes.at(-1)?.join(" ")} ${remedy}`,
      );
    })
    .addEdge("write", "check")
    .addEdge(
      "check",
      "write",
      ({ yaml, mistakes = [], attempts = draftDefaults.attempts }) => !yaml && mistakes.length < attempts,
    )
    .addEdge("check", "give_up", ({ yaml }) => !yaml)
    .setEntry("write");
}
