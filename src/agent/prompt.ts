import type { PromptPart } from "../llm/chat.js";
import { TroupeError } from "../util/errors.js";
import type { Actor, AskOptions, Prompt } from "./action.js";
import type { Caller } from "./caller.js";
import { recordedImage } from "./effects/recorded-images.js";
import { renderPrompt } from "./prompt/render.js";

/** All the parts of one `ctx.ask`: the system prompt, the prompt itself, recalled memories and images. */
export async function buildPrompt(
  caller: Caller,
  prompt: Prompt,
  { system, images }: AskOptions,
): Promise<PromptPart[]> {
  const { step, role, recalled, isNode } = caller;
  const { parts, hasSystem } = renderPrompt(prompt, role, step.run.services.renderCache);
  if (parts.every(({ content }) => content.trim() === "") && !images?.length)
    throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() was given an empty prompt.");
  if (images?.length) {
    const last = parts.at(-1)?.role === "user" ? parts.pop() : undefined;
    const urls = await Promise.all(images.map((image) => recordedImage(step, image)));
    parts.push({ role: "user", content: last?.content ?? "", images: urls });
  }
  // Late, so that the start of the prompt stays as a provider has cached it.
  if (recalled) parts.splice(-1, 0, recalled);
  // A list that brings its own system message is a whole conversation.
  const systemPart: PromptPart = { role: "system", content: system ?? (isNode || hasSystem ? "" : describeRole(role)) };
  return systemPart.content === "" ? parts : [systemPart].concat(parts);
}

function describeRole({ name, profile, goal, constraints, desc }: Actor): string {
  const who = desc || `You are ${name}${profile && profile !== name ? `, the ${profile}` : ""}.`;
  return [who, goal && `Your goal: ${goal}`, constraints && `Your constraints: ${constraints}`]
    .filter(Boolean)
    .join("\n");
}

export function partsOf(prompt: Prompt, role: Actor): PromptPart[] {
  return renderPrompt(prompt, role).parts;
}
