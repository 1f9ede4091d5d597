import type { ModelRequest } from "../../../provider.js";
import type { Quirks } from "../quirks.js";
import { vendorOf } from "../vendor.js";

type Switch = readonly [field: string, value: (isOn: boolean) => unknown];

const byType: Switch = ["thinking", (isOn) => ({ type: isOn ? "enabled" : "disabled" })];
const byFlag: Switch = ["enable_thinking", (isOn) => isOn];
const byTemplate: Switch = ["chat_template_kwargs", (isOn) => ({ enable_thinking: isOn })];

/** The vendors whose thinking is not turned on and off by `reasoning_effort`. */
const switches: Record<string, Switch | undefined> = {
  anthropic: ["thinking", (isOn) => ({ type: isOn ? "adaptive" : "disabled" })],
  ark: byType,
  deepseek: byType,
  moonshot: byType,
  zhipuai: byType,
  dashscope: byFlag,
  siliconflow: byFlag,
  llama_cpp: byTemplate,
  vllm: byTemplate,
};
const aliases = /(?<![a-z_])(think(ing)?|reasoning|budget)(?![a-z_])/i;

/** The fields that make `think` mean the same at every vendor. */
export function thinkFields({ llm, tools }: ModelRequest, quirks: Quirks): Record<string, unknown> {
  const { think } = llm;
  const own = switches[vendorOf(llm)];
  const hasEffort = typeof think === "string" || !own || own === byTemplate;
  const effort = typeof think === "boolean" ? (think ? "medium" : "none") : think;
  const fields: Record<string, unknown> = {};
  if (own && think !== undefined) fields[own[0]] = quirks.optional(own[0], own[1](think !== false), { aliases });
  // On this API, OpenAI's newer models take tools only if they are told not to think.
  const forTools = { value: "none", onlyIf: /\btools?\b/i, change: "it does not think while it has tools" };
  const forms = [{ value: hasEffort ? effort : undefined }, ...(tools && effort !== "none" ? [forTools] : [])];
  fields.reasoning_effort = quirks.firstOf("reasoning_effort", forms, {
    aliases: effort && !own ? aliases : undefined,
  });
  return fields;
}
