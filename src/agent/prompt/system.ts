import type { Actor } from "../action.js";

/** A role's default system prompt. */
export function describeRole({ name, profile, goal, constraints, desc }: Actor): string {
  const who = desc || `You are ${name}${profile && profile !== name ? `, the ${profile}` : ""}.`;
  return [who, goal && `Your goal: ${goal}`, constraints && `Your constraints: ${constraints}`]
    .filter(Boolean)
    .join("\n");
}
