import type { PromptPart } from "../llm/chat.js";
import { TroupeError } from "../util/errors.js";
import type { Actor, AskOptions, Prompt } from "./action.js";
import type { Caller } from "./caller.js";
import { recordedImage } from "./effects/recorded-images.js";
import { logOf } from "./memory.js";
import { everyone, type Message, userRequirement } from "./message.js";

/** All the parts of one `ctx.ask`: the system prompt, the prompt itself, recalled memories and images. */
export async function buildPrompt(
  caller: Caller,
  prompt: Prompt,
  { system, images }: AskOptions,
): Promise<PromptPart[]> {
  const { step, role, recalled, isNode } = caller;
  const parts = partsOf(prompt, role);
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
  const own = system ?? (isNode || parts.some((part) => part.role === "system") ? "" : systemPromptOf(role));
  if (own !== "") parts.unshift({ role: "system", content: own });
  return parts;
}

function systemPromptOf({ name, profile, goal, constraints, desc }: Actor): string {
  const who = desc || `You are ${name}${profile && profile !== name ? `, the ${profile}` : ""}.`;
  return [who, goal && `Your goal: ${goal}`, constraints && `Your constraints: ${constraints}`]
    .filter(Boolean)
    .join("\n");
}

/**
 * A prompt as the role sees it. The role's own messages follow the instruction that they answered, so each
 * default prompt begins with the whole of the last one, and a provider's cache hits.
 */
export function partsOf(prompt: Prompt, role: Actor): PromptPart[] {
  if (typeof prompt !== "string" && !Array.isArray(prompt)) throw notAPrompt();
  const items = typeof prompt === "string" ? [prompt] : prompt;
  const memory = logOf(role.memory).items;
  const cues = new Map(role.actions.map(({ name, instruction }) => [name, instruction]));
  const task = items.findLastIndex((item) => (item as Message)?.cause_by === userRequirement);
  const first = items.findIndex((item) => (item as Message)?.role !== "system");
  let position = 0;

  return items.map((item, index) => {
    if (typeof item === "string") return { role: "user", content: item };
    if (typeof item?.content !== "string") throw notAPrompt();
    // The first message, the task, and the newest two are never dropped for room.
    const droppable = index !== first && index !== task && index < items.length - 2;
    if (!("sent_from" in item)) {
      const speaker = item.role === "system" || item.role === "assistant" ? item.role : "user";
      return { role: speaker, content: item.content, droppable: droppable && speaker !== "system" };
    }
    const found = memory.indexOf(item, position);
    if (found >= 0) position = found + 1;
    const remembered = found >= 0 ? found : undefined;
    if (item.sent_from === role.name)
      return { role: "assistant", content: item.content, cue: cues.get(item.cause_by), droppable, remembered };
    return { role: "user", content: `${speakerOf(item)}:\n${item.content}`, droppable, remembered };
  });
}

function speakerOf({ sent_from, role, send_to }: Message): string {
  if (sent_from === "") return role === "user" ? "User" : role;
  const who = role === "assistant" || role === sent_from ? sent_from : `${sent_from} (${role})`;
  return send_to.includes(everyone) ? who : `${who} to ${send_to.join(", ")}`;
}

function notAPrompt(): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", "ctx.ask() takes text, or a list of messages and texts.");
}
