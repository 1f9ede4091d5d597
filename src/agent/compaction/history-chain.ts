import { countCommonParts, type PromptPart, withHashes } from "../../llm/chat.js";
import { PrefixCache } from "../../llm/prefix-cache.js";
import { shortHash } from "../../util/ids.js";

/** One part of a prompt's history. Plain texts and system parts are no history, since they may differ in each call. */
export interface Link {
  /** A hash of the role's name and of the history up to and with this part. Saved summaries depend on it. */
  readonly key: string;
  /** Its index in the prompt. */
  readonly index: number;
  /** How many parts of the history stand before it. */
  readonly position: number;
  readonly earlier: Link | undefined;
}

export type ChainCache = PrefixCache<PromptPart, Link | undefined>;

export function createChainCache(): ChainCache {
  return new PrefixCache(countCommonParts);
}

/** The newest part of the history. Only parts that a recent prompt did not begin with are hashed. */
export function newestLink(parts: readonly PromptPart[], role: string, cache: ChainCache): Link | undefined {
  return cache.reduce(parts, {
    key: role,
    initial: () => undefined,
    next(before, chunk, offset) {
      let earlier = before;
      for (const [index, part] of chunk.entries()) {
        if (part.droppable === undefined || part.role === "system") continue;
        const key = hashOf(earlier?.key ?? role, part);
        earlier = { key, index: offset + index, position: earlier ? earlier.position + 1 : 0, earlier };
      }
      return earlier;
    },
  });
}

function hashOf(earlier: string, part: PromptPart): string {
  const { role, content, images, files, toolCalls } = withHashes(part);
  const calls = toolCalls?.map((call) => [call.name, call.arguments, call.result]);
  return shortHash(JSON.stringify([earlier, role, content, images, files, calls]), 24);
}
