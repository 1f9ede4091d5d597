import type { PromptPart } from "../../llm/chat.js";
import { PrefixCache, type Reducer } from "../../llm/prefix-cache.js";
import { TroupeError } from "../../util/errors.js";
import { check } from "../../util/validate.js";
import type { Actor, Prompt } from "../action.js";
import { attachmentInputsSchema, hasAttachments, loadAttachments } from "../attachments/attachments.js";
import { messagePart } from "../attachments/render.js";
import { logOf } from "../memory.js";
import { everyone, isMessage, type Message, userRequirement } from "../message.js";
import { isModelHandoff } from "../tool-calls/handoff-offer.js";
import { cueAfter, summaryCause, summaryPart, toolRoundOf } from "./own-notes.js";

type Item = Exclude<Prompt, string>[number];

/** What is known after some items of a prompt. */
interface Progress {
  /** Shared with later states, which may have added to it. */
  readonly parts: PromptPart[];
  /** The indexes of the first item that is not a system message, and of the latest request from the user. */
  first?: number;
  task?: number;
  hasSystem: boolean;
  /** The last item that was found in the role's memory, and the index after it there. */
  found?: Message;
  memoryIndex: number;
}

export type RenderCache = PrefixCache<Item, Progress>;

/** One text for all the roles that hear a message. */
const labelledTexts = new WeakMap<Message, string>();
const attachedParts = new WeakMap<Message, PromptPart>();

export function createRenderCache(): RenderCache {
  return new PrefixCache(countCommonItems, copyIfMutable);
}

/** The user may change a plain message between two calls. Copies all have one shape, which keeps comparing them fast. */
function copyIfMutable(item: Item): Item {
  if (Object.isFrozen(item)) return item;
  const { id, role, content, cause_by, sent_from, send_to, images, files } = item as Message;
  return { id, role, content, cause_by, sent_from, send_to, images, files };
}

/**
 * A prompt as the role sees it. The role's own messages follow the instruction that they answered, so each
 * default prompt begins with the whole of the last one, and a provider's cache hits.
 */
export function renderPrompt(
  prompt: Prompt,
  role: Actor,
  cache?: RenderCache,
): { parts: PromptPart[]; hasSystem: boolean } {
  if (typeof prompt !== "string" && !Array.isArray(prompt)) throw invalidPrompt();
  const items = typeof prompt === "string" ? [prompt] : prompt;
  const renderer = createRenderer(role);
  const progress = cache?.reduce(items, renderer) ?? renderer.next(renderer.initial(), items, 0);
  const parts = progress.parts.slice();
  // The first message, the task, and the newest two are never dropped for room. A thread's first message is no task.
  const isThread = logOf(role.memory).maxSize !== undefined && parts[progress.first ?? 0]?.remembered !== undefined;
  for (const index of [isThread ? undefined : progress.first, progress.task, parts.length - 2, parts.length - 1]) {
    if (index !== undefined && parts[index]?.droppable) parts[index] = { ...parts[index], droppable: false };
  }
  return { parts, hasSystem: progress.hasSystem };
}

function createRenderer(role: Actor): Reducer<Item, Progress> {
  const memory = logOf(role.memory).items;
  const instructions = new Map(role.actions.map(({ name, instruction }) => [name, instruction]));

  function render(item: Item, progress: Progress): PromptPart {
    if (typeof item === "string") return { role: "user", content: item };
    if (typeof item?.content !== "string") throw invalidPrompt();
    const { content } = item;
    if (!("sent_from" in item)) {
      const chatRole = item.role === "system" || item.role === "assistant" ? item.role : "user";
      progress.hasSystem ||= chatRole === "system";
      return { role: chatRole, content, droppable: chatRole !== "system" };
    }
    const index = isMessage(item) ? memory.indexOf(item, progress.memoryIndex) : -1;
    if (index >= 0) [progress.found, progress.memoryIndex] = [item, index + 1];
    const remembered = index >= 0 ? index : undefined;
    if (hasAttachments(item)) return { ...renderWithAttachments(item), droppable: true, remembered };
    if (item.sent_from !== role.name) return { role: "user", content: labelledText(item), droppable: true, remembered };
    if (item.cause_by === summaryCause) return summaryPart(content, remembered);
    // Not as its own turn, since the model never wrote those words, and would write them in place of the next call.
    if (isModelHandoff(item))
      return { role: "user", content: "You passed the conversation on.", droppable: true, remembered };
    const round = toolRoundOf(item);
    const previous = progress.parts.at(-1);
    // After tool calls, the instruction already stands before them.
    const cue = previous?.toolCalls
      ? undefined
      : (instructions.get(round?.action ?? item.cause_by) ?? cueAfter(previous));
    if (!round) return { role: "assistant", content, cue, droppable: true, remembered };
    return { role: "assistant", content: round.text, toolCalls: round.calls, cue, droppable: true, remembered };
  }

  function renderWithAttachments(message: Message): PromptPart {
    const isOwn = message.sent_from === role.name;
    // A plain copy of a message has not been checked.
    const checked: Message = isMessage(message as object)
      ? message
      : { ...message, ...loadAttachments(check(attachmentInputsSchema, message, "A message of the prompt")) };
    const part = attachedParts.get(message) ?? messagePart(checked, "user");
    if (isMessage(message)) attachedParts.set(message, part);
    if (!isOwn) return { ...part, content: `${senderLabel(message)}:\n${part.content}` };
    const attachAfter = hasAttachments(part) || undefined;
    return { ...part, role: "assistant", cue: instructions.get(message.cause_by), attachAfter };
  }

  return {
    key: JSON.stringify([role.name, ...instructions]),
    initial: () => ({ parts: [], hasSystem: false, memoryIndex: 0 }),
    next(before, items, offset) {
      const progress = { ...before };
      const { parts } = progress;
      parts.length = offset;
      for (const item of items) {
        if ((item as Message)?.role !== "system") progress.first ??= parts.length;
        if ((item as Message)?.cause_by === userRequirement) progress.task = parts.length;
        parts.push(render(item, progress));
      }
      return progress;
    },
    // A rollback removes messages from memory, and they may come back at another index.
    isValid: ({ found, memoryIndex }) => memory[memoryIndex - 1] === found,
  };
}

function countCommonItems(cached: readonly Item[], items: readonly Item[]): number {
  const max = Math.min(cached.length, items.length);
  let index = 0;
  while (index < max && (cached[index] === items[index] || isSameItem(cached[index] as Item, items[index] as Item)))
    index++;
  return index;
}

function isSameItem(cached: Item, item: Item): boolean {
  if (typeof cached === "string" || typeof item !== "object" || item === null) return false;
  const a = cached as Message;
  const b = item as Message;
  if (a.content !== b.content || a.role !== b.role || a.cause_by !== b.cause_by) return false;
  if (a.sent_from === undefined && b.sent_from === undefined) return true;
  if (a.images || a.files || b.images || b.files) return false;
  // A list of addresses that is not frozen may have been changed in place.
  return a.id === b.id && a.sent_from === b.sent_from && a.send_to === b.send_to && Object.isFrozen(a.send_to);
}

function labelledText(message: Message): string {
  const text = labelledTexts.get(message) ?? `${senderLabel(message)}:\n${message.content}`;
  if (isMessage(message)) labelledTexts.set(message, text);
  return text;
}

function senderLabel({ sent_from, role, send_to }: Message): string {
  if (sent_from === "") return role === "user" ? "User" : role;
  const sender = role === "assistant" || role === sent_from ? sent_from : `${sent_from} (${role})`;
  return send_to.includes(everyone) ? sender : `${sender} to ${send_to.join(", ")}`;
}

function invalidPrompt(): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", "ctx.ask() takes text, or a list of messages and texts.");
}
