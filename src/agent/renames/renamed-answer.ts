import { renamedPairs } from "../../run/recovery/renames.js";
import type { Step } from "../../run/step.js";
import type { Tool } from "../../tools/tool.js";
import { handoffToolName } from "../tool-calls/handoff-offer.js";
import { wordPattern } from "./former-texts.js";

/** An answer that chose a role or an action before it was renamed, with the name that today's schema offers. */
export function withNewNames(text: string, schema: object | undefined, { run, path }: Step): string {
  const renames = schema && run.renamedSteps?.renamesAt(path);
  if (!renames) return text;
  const offered = JSON.stringify(schema);
  // In JSON only a whole string is a choice.
  const spell = (name: string): string => (text.includes("{") ? JSON.stringify(name) : name);
  return renamedPairs(renames)
    .filter(([from, to]) => offered.includes(JSON.stringify(to)) && !offered.includes(JSON.stringify(from)))
    .reduce((all, [from, to]) => all.replace(wordPattern([spell(from)]), () => spell(to)), text);
}

/** A saved answer may hand off to a role by its old name. These names are never offered. */
export function addFormerHandoffs(tools: Map<string, Tool>, { run, path }: Step): void {
  const renames = run.renamedSteps?.renamesAt(path);
  for (const [from, to] of renames ? renamedPairs(renames) : []) {
    const tool = tools.get(handoffToolName(to));
    if (tool && !tools.has(handoffToolName(from))) tools.set(handoffToolName(from), tool);
  }
}
