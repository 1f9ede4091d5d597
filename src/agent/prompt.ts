import type { PromptPart } from "../llm/chat.js";
import { TroupeError } from "../util/errors.js";
import type { Actor, AskOptions, Prompt } from "./action.js";
import { hasAttachments } from "./attachments/attachments.js";
import { recordedAttachments } from "./attachments/recorded.js";
import { withAttachments } from "./attachments/render.js";
import type { Caller } from "./caller.js";
import { renderPrompt } from "./prompt/render.js";
import { describeRole } from "./prompt/system.js";

/** All the parts of one `ctx.ask`: the system prompt, the prompt itself, recalled memories and attachments. */
export async function buildPrompt(caller: Caller, prompt: Prompt, options: AskOptions): Promise<PromptPart[]> {
  const { step, role, recalled, isNode } = caller;
  const { parts, hasSystem } = renderPrompt(prompt, role, step.run.services.renderCache);
  if (parts.every((part) => part.content.trim() === "" && !part.images) && !hasAttachments(options))
    throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() was given an empty prompt.");
  if (hasAttachments(options)) {
    const last = parts.at(-1)?.role === "user" ? parts.pop() : undefined;
    const part = { role: "user", content: last?.content ?? "", images: last?.images, files: last?.files } as const;
    parts.push(withAttachments(part, await recordedAttachments(step, options)));
  }
  // Late, so that the start of the prompt stays as a provider has cached it.
  if (recalled) parts.splice(-1, 0, recalled);
  // A list that brings its own system message is a whole conversation.
  const content = options.system ?? (isNode || hasSystem ? "" : describeRole(role));
  return content === "" ? parts : [{ role: "system", content } as PromptPart].concat(parts);
}

export function partsOf(prompt: Prompt, role: Actor): PromptPart[] {
  return renderPrompt(prompt, role).parts;
}
