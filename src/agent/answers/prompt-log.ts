import { z } from "zod";
import { type PromptPart, withHashes } from "../../llm/chat.js";
import type { ToolSpec } from "../../llm/provider.js";
import type { PromptForm } from "../../llm/tool-form.js";
import { shortHash } from "../../util/ids.js";
import { matchText, type Range } from "../../util/json-match.js";
import { editSchema } from "../../util/text-diff.js";

const range = z.tuple([z.int().positive(), z.int().positive()]);
const textSchema = z.object({
  id: z.string(),
  text: z.string().optional(),
  base: z.string().optional(),
  pieces: z.array(z.union([z.string(), z.tuple([z.int().nonnegative(), z.int().nonnegative()])])).optional(),
  /** Older runs have this in place of `pieces`. */
  edit: editSchema.optional(),
});
export type StoredText = z.infer<typeof textSchema>;

/** storage/README.md says how to read it back. */
export const storedPromptSchema = z.array(
  z.union([
    textSchema.extend({
      role: z.enum(["system", "user", "assistant"]),
      cue: z.string().optional(),
      images: z.array(z.string()).readonly().optional(),
      files: z.array(z.object({ name: z.string(), hash: z.string() })).optional(),
      attachAfter: z.literal(true).optional(),
      /** Set if the text is the JSON of a round of tool calls. */
      isRound: z.literal(true).optional(),
    }),
    z.object({ memory: range }),
    z.object({ rounds: range }),
    z.object({ tools: z.array(z.string()), specs: textSchema.optional() }),
    z.object({ follows: z.string() }),
    z.object({
      form: z.array(z.enum(["toolsAsText", "callsShown", "toolReminder", "noSystem", "asGiven", "byMiddleware"])),
    }),
  ]),
);
export type StoredPrompt = z.infer<typeof storedPromptSchema>;

/** What a request has besides its parts. `follows` is the call whose tool results it brings back. */
export interface Sent {
  readonly tools?: readonly ToolSpec[];
  readonly follows?: string;
  readonly form?: readonly PromptForm[];
}

const maxRecentTexts = 8;

/** Stores only what is new in each prompt, so the journal grows linearly although prompts repeat the history. */
export class PromptLog {
  readonly #stored = new Set<string>();
  readonly #recent = new Map<string, { id: string; text: string }[]>();
  readonly #scrub: (text: string) => string;

  constructor(scrub: (text: string) => string) {
    this.#scrub = scrub;
  }

  /** `committedLength` is how much of the role's memory is committed. The rest may be rolled back, so its text is stored. */
  record(
    role: string,
    parts: readonly PromptPart[],
    committedLength: number,
    { tools, follows, form }: Sent = {},
  ): StoredPrompt {
    const stored: StoredPrompt = [];
    for (const part of parts) {
      const last = stored.at(-1);
      if (part.round !== undefined) {
        // The calls and their results are entries of their own.
        if (last && "rounds" in last && last.rounds[1] === part.round - 1) last.rounds[1] = part.round;
        else stored.push({ rounds: [part.round, part.round] });
        continue;
      }
      const position =
        part.remembered !== undefined && part.remembered < committedLength ? part.remembered + 1 : undefined;
      if (position === undefined) stored.push(this.#storePart(role, part));
      else if (last && "memory" in last && last.memory[1] === position - 1) last.memory[1] = position;
      else stored.push({ memory: [position, position] });
    }
    if (tools)
      stored.push({ tools: tools.map(({ name }) => name), specs: this.#storeText(role, JSON.stringify(tools)) });
    if (follows) stored.push({ follows });
    if (form?.length) stored.push({ form: [...form] });
    return stored;
  }

  #storePart(owner: string, part: PromptPart): StoredPrompt[number] {
    const { role, content, cue, images, files, attachAfter, toolCalls } = withHashes(part);
    const calls = toolCalls?.map(({ extra: _, ...call }) => call);
    const text = this.#storeText(owner, calls ? JSON.stringify({ content, toolCalls: calls }) : content);
    const pdfs = files?.map(({ name, data }) => ({ name, hash: data }));
    return { role, ...text, cue, images, files: pdfs, attachAfter, isRound: calls && true };
  }

  #storeText(owner: string, content: string): StoredText {
    // Scrubbed first, or the offsets of pieces would count characters that the file does not have.
    const text = this.#scrub(content);
    const id = shortHash(text);
    if (this.#stored.has(id)) return { id };
    this.#stored.add(id);

    const recent = this.#recent.get(owner) ?? [];
    const [closest] = recent
      .map((earlier) => ({ base: earlier.id, pieces: matchText(earlier.text, text) }))
      .sort((a, b) => savedLength(a.pieces) - savedLength(b.pieces));
    const length = closest ? savedLength(closest.pieces) : Infinity;
    const isShorter = length + 30 < text.length;
    // A text that mostly repeats its base takes its place, so that one kind of prompt cannot push out the others.
    const replaced = isShorter && length < text.length / 2 ? closest?.base : undefined;
    this.#recent.set(
      owner,
      [{ id, text }, ...recent.filter((earlier) => earlier.id !== replaced)].slice(0, maxRecentTexts),
    );
    return isShorter ? { id, ...closest } : { id, text };
  }
}

/** A range takes about 12 characters. */
function savedLength(pieces: readonly (Range | string)[]): number {
  return pieces.reduce((sum, piece) => sum + (typeof piece === "string" ? piece.length : 12), 0);
}
