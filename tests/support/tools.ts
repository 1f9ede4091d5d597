import { tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { z } from "zod";
import { askOnce } from "./teams.js";

export const toolOf = (name, run, options = {}) =>
  tool({ name, description: `Does ${name}.`, run: run ?? (() => "done"), ...options });

export const adder = toolOf("add", ({ a, b }) => a + b, { input: z.object({ a: z.number(), b: z.number() }) });

/** The results of tools that a scripted model's last request held. */
export const resultsIn = (model) =>
  (model.calls.at(-1)?.messages ?? []).flatMap(({ toolCalls = [] }) => toolCalls.map(({ result }) => result));

/** Has a model make these calls, `[name, arguments]`, one after another. */
export async function useTools(tools, calls, config = {}, runOptions = {}) {
  const model = scriptedModel([...calls.map((call) => toolCall(...call)), "ok"]);
  const outcome = await askOnce(model.config, { tools, maxToolRounds: 99 }, { config, ...runOptions });
  return { ...outcome, model, results: resultsIn(model) };
}
