import { shortHash } from "../util/ids.js";
import { withFileHash } from "./pdf.js";
import type { ChatMessage } from "./provider.js";

/** One piece of a prompt. Only pieces marked `droppable` may be left out to make it fit. Never change one in place. */
export interface PromptPart extends ChatMessage {
  readonly droppable?: boolean;
  /** For an assistant's message: the instruction that it answered. The two are kept or dropped together. */
  readonly cue?: string;
  /** Its index in the role's memory, so that the journal need not store it again. */
  readonly remembered?: number;
  /** For a part with `toolCalls` that the journal has unchanged: its number among the rounds of its loop. */
  readonly round?: number;
  /** The model that wrote its extra fields. No other is sent them. */
  readonly by?: string;
  /** For an assistant's message: its images and files follow in a turn of the user, the only kind that may have any. */
  readonly attachAfter?: true;
}

export function asMessage({ role, content, images, files, toolCalls, extra }: ChatMessage): ChatMessage {
  const message = { role, content, ...(images?.length && { images }), ...(toolCalls && { toolCalls, extra }) };
  return files?.length ? { ...message, files } : message;
}

/** A message as it counts in the hash of a request. */
export function withFileHashes(message: ChatMessage): ChatMessage {
  return message.files ? { ...message, files: message.files.map(withFileHash) } : message;
}

/** A part as a saved prompt has it, with hashes in place of its images and of the data of its files. */
export function withHashes(part: PromptPart): PromptPart {
  if (!part.images && !part.files) return part;
  return { ...part, images: part.images?.map((image) => shortHash(image)), files: part.files?.map(withFileHash) };
}

/** For a `PrefixCache`: how many parts two prompts begin with that are sent alike and dropped alike. */
export function countCommonParts(cached: PromptPart[], parts: readonly PromptPart[]): number {
  const max = Math.min(cached.length, parts.length);
  for (let index = 0; index < max; index++) {
    const part = parts[index] as PromptPart;
    if (cached[index] === part) continue;
    if (!isSamePart(cached[index] as PromptPart, part)) return index;
    // Next time they are likely to be identical.
    cached[index] = part;
  }
  return max;
}

function isSamePart(a: PromptPart, b: PromptPart): boolean {
  return (
    a.role === b.role &&
    a.content === b.content &&
    a.cue === b.cue &&
    a.droppable === b.droppable &&
    a.extra === b.extra &&
    a.attachAfter === b.attachAfter &&
    isSameList(a.images, b.images) &&
    isSameList(a.files, b.files) &&
    isSameList(a.toolCalls, b.toolCalls)
  );
}

function isSameList(a: readonly unknown[] | undefined, b: readonly unknown[] | undefined): boolean {
  return a === b || (a?.length === b?.length && Boolean(a?.every((item, index) => item === b?.[index])));
}

/** The form that every chat template accepts: one system message, then user and assistant in turn. */
export function toChat(parts: readonly PromptPart[], useSystem = true): ChatMessage[] {
  const chat = startChat(parts, useSystem);
  continueChat(chat, parts);
  endChat(chat);
  return chat;
}

/** The system parts as one message, wherever they stand. Empty if there are none. */
export function startChat(parts: readonly PromptPart[], useSystem = true): ChatMessage[] {
  const chat: ChatMessage[] = [];
  for (const { role, content } of parts) {
    if (role === "system" && content !== "") append(chat, { role: useSystem ? "system" : "user", content });
  }
  return chat;
}

/** Adds all but the system parts. Of the chat so far, only the last message is read or replaced. */
export function continueChat(chat: ChatMessage[], parts: readonly PromptPart[]): void {
  for (const part of parts) {
    const isFirst = part.role === "assistant" && (chat.at(-1)?.role ?? "system") === "system";
    if (part.cue !== undefined || isFirst) append(chat, { role: "user", content: part.cue ?? "Begin." });
    if (part.attachAfter) {
      append(chat, { role: part.role, content: part.content });
      append(chat, { role: "user", content: "You attached these.", images: part.images, files: part.files });
    } else if (part.role !== "system") append(chat, part);
  }
}

/** Makes the chat end with the user's turn. */
export function endChat(chat: ChatMessage[]): void {
  if (chat.at(-1)?.role !== "user" && !chat.at(-1)?.toolCalls) append(chat, { role: "user", content: "Go on." });
}

/** Merges the message into the last one, if both have the same role. */
function append(chat: ChatMessage[], { role, content, images = [], files, toolCalls, extra }: ChatMessage): void {
  const before = chat.at(-1)?.role === role && !chat.at(-1)?.toolCalls ? chat.pop() : undefined;
  const merged = before ? `${before.content}\n\n${content}` : content;
  const allImages = [...(before?.images ?? []), ...images];
  const allFiles = before?.files ? before.files.concat(files ?? []) : files;
  chat.push(asMessage({ role, content: merged, images: allImages, files: allFiles, toolCalls, extra }));
}
