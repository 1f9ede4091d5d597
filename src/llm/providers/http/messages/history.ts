import { createHash } from "node:crypto";
import type { ContentBlockParam, ImageBlockParam, TextBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { z } from "zod";
import { markIntegers } from "../../../../structured/big-integers.js";
import { tryJson } from "../../../../util/json.js";
import type { ChatMessage } from "../../../provider.js";
import { callIdMapper } from "../call-ids.js";
import { splitAtParagraphs } from "../paragraphs.js";
import { splitByLengths } from "../saved-text.js";

export interface Turn {
  readonly role: "user" | "assistant";
  readonly content: ContentBlockParam[];
}

/** The blocks of an answer, in their order. The answer itself has the text and the tool calls. */
export const savedBlockSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
  z.object({ type: z.literal("redacted_thinking"), data: z.string() }),
  z.object({ type: z.literal("text"), length: z.number() }),
  z.object({ type: z.literal("tool_use") }),
]);
const savedSchema = z.object({ blocks: z.array(savedBlockSchema), historyHash: z.string() });

/**
 * The turns of a request. Anthropic refuses a thinking block if anything before it has changed since it was written,
 * as when old messages are trimmed. So each is saved with a hash of what came before, and goes back only if that fits.
 */
export class History {
  readonly turns: Turn[] = [];
  readonly #hash = createHash("sha256");
  readonly #start: unknown;
  #hashedTurns = -1;

  /** `start` is what comes before the turns: the tools and the system prompt. */
  constructor(start: unknown, messages: readonly ChatMessage[], sendsThinking: boolean) {
    this.#start = start;
    const mapId = callIdMapper();
    for (const message of messages) {
      if (message.role === "user") this.#add("user", userBlocks(message));
      else if (!message.toolCalls) this.#add("assistant", textBlocks([message.content]));
      else {
        const calls = message.toolCalls.map((call) => ({ ...call, id: mapId(call.id) }));
        const uses = calls.map(({ id, name, arguments: args }) => ({
          type: "tool_use" as const,
          id,
          name,
          input: tryJson(markIntegers(args)) ?? {},
        }));
        const saved = sendsThinking ? this.#withThinking(message, uses) : undefined;
        this.#add("assistant", saved ?? [...textBlocks([message.content]), ...uses]);
        this.#add(
          "user",
          calls.map(({ id, result }) => ({ type: "tool_result", tool_use_id: id, content: result })),
        );
      }
    }
  }

  /** Of all that is there so far. */
  hash(): string {
    if (this.#hashedTurns < 0) this.#hash.update(JSON.stringify(this.#start));
    for (const turn of this.turns.slice(Math.max(this.#hashedTurns, 0))) this.#hash.update(JSON.stringify(turn));
    this.#hashedTurns = this.turns.length;
    return this.#hash.copy().digest("base64url").slice(0, 22);
  }

  /** The blocks of an answer as they came. Undefined if the history has changed, or they no longer fit the answer. */
  #withThinking({ extra, content }: ChatMessage, uses: readonly ContentBlockParam[]): ContentBlockParam[] | undefined {
    const { blocks, historyHash } = savedSchema.safeParse(extra).data ?? {};
    if (!blocks || historyHash !== this.hash()) return undefined;
    const lengths = blocks.flatMap((block) => (block.type === "text" ? block.length : []));
    if (blocks.filter(({ type }) => type === "tool_use").length !== uses.length) return undefined;
    if (lengths.length === 0 && content.trim() !== "") return undefined;
    const [texts, pending] = [splitByLengths(content, lengths), [...uses]];
    return blocks.flatMap((block): ContentBlockParam[] => {
      if (block.type === "text") return textBlocks(texts.splice(0, 1));
      return block.type === "tool_use" ? pending.splice(0, 1) : [block];
    });
  }

  #add(role: Turn["role"], blocks: ContentBlockParam[]): void {
    const last = this.turns.at(-1);
    if (last?.role === role) last.content.push(...blocks);
    // The API refuses a turn with no content.
    else this.turns.push({ role, content: blocks.length > 0 ? blocks : textBlocks(["(empty)"]) });
  }
}

/** The API refuses a block of nothing but white space. */
export function textBlocks(texts: readonly string[]): TextBlockParam[] {
  return texts.filter((text) => text.trim() !== "").map((text) => ({ type: "text", text }));
}

/** Documents and images come first, so that several questions about them share the cache. */
function userBlocks({ content, images = [], files = [] }: ChatMessage): ContentBlockParam[] {
  return [
    ...files.map(({ name, mediaType, data }) => ({
      type: "document" as const,
      title: name,
      source: { type: "base64" as const, media_type: mediaType, data },
    })),
    ...images.map(imageBlock),
    ...textBlocks(splitAtParagraphs(content)),
  ];
}

function imageBlock(url: string): ImageBlockParam {
  const [head, media_type] = /^data:([^;,]+)[^,]*,/.exec(url) ?? [];
  if (!head) return { type: "image", source: { type: "url", url } };
  return {
    type: "image",
    source: { type: "base64", media_type: media_type as "image/png", data: url.slice(head.length) },
  };
}
