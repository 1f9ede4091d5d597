import { isDeepStrictEqual } from "node:util";
import type { ChatMessage } from "../provider.js";

/** Copies for middleware to change in place. The texts are shared, so the cost does not depend on their length. */
export function copyMessages(messages: readonly ChatMessage[]): ChatMessage[] {
  return messages.map(({ role, content, images, files, toolCalls, extra }) => {
    if (!images && !files && !toolCalls) return { role, content };
    const calls = toolCalls?.map((call) => ({ ...call, extra: call.extra && structuredClone(call.extra) }));
    return {
      role,
      content,
      ...(images && { images: [...images] }),
      // Each file is frozen.
      ...(files && { files: [...files] }),
      ...(calls && { toolCalls: calls, extra: extra && structuredClone(extra) }),
    };
  });
}

/** Quick for a copy from `copyMessages`. `given` may be anything. */
export function areSameMessages(given: unknown, original: readonly ChatMessage[]): boolean {
  if (!Array.isArray(given) || given.length !== original.length) return false;
  return original.every(({ role, content, images, files, toolCalls, extra }, index) => {
    const other: ChatMessage | undefined = given[index];
    return (
      other?.role === role &&
      other.content === content &&
      isSame(other.images, images) &&
      isSame(other.files, files) &&
      isSame(other.toolCalls, toolCalls) &&
      isSame(other.extra, extra)
    );
  });
}

function isSame(a: unknown, b: unknown): boolean {
  return a === b || isDeepStrictEqual(a, b);
}
