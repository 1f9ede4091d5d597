import type { ChatMessage } from "./provider.js";

/** One piece of a prompt. Only pieces marked `droppable` may be left out to make it fit. */
export interface PromptPart extends ChatMessage {
  readonly droppable?: boolean;
  /** For an assistant's message: the user's words that it answered. The two stay or go together. */
  readonly cue?: string;
  /** Where in the role's memory this is from, so that the journal need not store it again. */
  readonly remembered?: number;
  /** For a part with `toolCalls` that the journal has just as they are: its number among the rounds of its loop. */
  readonly round?: number;
  /** Who may be sent its extra fields. */
  readonly by?: string;
}

export function asMessage({ role, content, images, toolCalls, extra }: ChatMessage): ChatMessage {
  return { role, content, ...(images?.length && { images }), ...(toolCalls && { toolCalls, extra }) };
}

/** The form that every chat template accepts: one system message, then user and assistant in turn. */
export function toChat(parts: readonly PromptPart[], useSystem = true): ChatMessage[] {
  const chat: ChatMessage[] = [];
  function add({ role, content, images = [], toolCalls, extra }: ChatMessage): void {
    const before = chat.at(-1)?.role === role && !chat.at(-1)?.toolCalls ? chat.pop() : undefined;
    const merged = before ? `${before.content}\n\n${content}` : content;
    chat.push(asMessage({ role, content: merged, images: [...(before?.images ?? []), ...images], toolCalls, extra }));
  }

  for (const { role, content } of parts) {
    if (role === "system" && content !== "") add({ role: useSystem ? "system" : "user", content });
  }
  for (const part of parts) {
    const opens = part.role === "assistant" && (chat.at(-1)?.role ?? "system") === "system";
    if (part.cue !== undefined || opens) add({ role: "user", content: part.cue ?? "Begin." });
    if (part.role !== "system") add(part);
  }
  if (chat.at(-1)?.role !== "user" && !chat.at(-1)?.toolCalls) add({ role: "user", content: "Go on." });
  return chat;
}
