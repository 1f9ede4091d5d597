import type { Actor } from "../agent/action.js";
import { type StoredPrompt, type StoredText, storedPromptSchema } from "../agent/answers/prompt-log.js";
import { logOf } from "../agent/memory.js";
import { partsOf } from "../agent/prompt.js";
import { toolResultSchema } from "../agent/tool-calls/call-tool.js";
import { withResult } from "../agent/tool-calls/tool-rounds.js";
import { answerSchema } from "../llm/answer.js";
import { type PromptPart, withHashes } from "../llm/chat.js";
import type { ChatFile, ChatMessage, ToolCall, ToolSpec } from "../llm/provider.js";
import { formatPrompt } from "../llm/tool-form.js";
import type { Entry } from "../run/entries.js";
import { nameOf, parentOf } from "../run/paths.js";
import { shortHash } from "../util/ids.js";
import { tryJson } from "../util/json.js";
import { applyEdit } from "../util/text-diff.js";
import { stepPath } from "./step-tree.js";

export interface SavedRequest {
  /** As the provider was given them, but with the hashes of images and PDFs, and no reasoning. */
  readonly messages: readonly ChatMessage[];
  /** The same before they were merged and tools were described in text. */
  readonly parts: readonly PromptPart[];
  readonly tools?: readonly string[];
}

const missingText = "[This part is not in the saved run.]";

/** Reads back what `PromptLog` stored. */
export class Prompts {
  readonly #enclosingRole: (path: string, n: number) => Actor | undefined;
  readonly #texts = new Map<string, StoredText>();
  readonly #calls = new Map<string, Entry>();
  /** By the call that asked for them, and the hash of the name and arguments. */
  readonly #toolResults = new Map<string, Entry[]>();
  readonly #edits: { n: number; id: string; was: string }[] = [];

  constructor(enclosingRole: (path: string, n: number) => Actor | undefined) {
    this.#enclosingRole = enclosingRole;
  }

  apply(entry: Entry): void {
    const { n, kind, path = "", value } = entry;
    for (const text of storedTexts(entry)) if (!this.#texts.has(text.id)) this.#texts.set(text.id, text);
    if (kind === "call") this.#calls.set(path, entry);
    if (kind === "fork") for (const edit of value.edited ?? []) this.#edits.push({ n, ...edit });
    const [, origin, hash, count] = (kind === "tool" && /^(\S+) .* (\w+)#(\d+)$/.exec(nameOf(path))) || [];
    if (!origin) return;
    const key = `${parentOf(path)}/${origin} ${hash}`;
    const results = this.#toolResults.get(key) ?? [];
    results[Number(count) - 1] = entry;
    this.#toolResults.set(key, results);
  }

  /** The request of a `call`, an `answer`, or the `error` of either. Undefined if the entry has none. */
  request(entry: Entry): SavedRequest | undefined {
    const stored = storedPromptSchema.safeParse(entry.prompt).data;
    if (!stored) return undefined;
    const path = stepPath(entry) ?? "";
    const parts = stored.flatMap((part): PromptPart[] => {
      if ("memory" in part) return this.#memoryParts(path, entry.n, ...part.memory);
      if ("rounds" in part)
        return this.#roundsBefore(stored)
          .slice(part.rounds[0] - 1, part.rounds[1])
          .map((call) => this.#toolRound(call));
      if (!("role" in part)) return [];
      const { role, id, cue, images, attachAfter, isRound } = part;
      const files = part.files?.map(({ name, hash }): ChatFile => ({ name, mediaType: "application/pdf", data: hash }));
      const content = this.text(id);
      return [{ role, content, cue, images, files, attachAfter, ...(isRound && (tryJson(content) as object)) }];
    });
    const form = stored.find((part) => "form" in part)?.form ?? [];
    const tools = stored.find((part) => "tools" in part)?.tools;
    return { parts, tools, messages: formatPrompt(parts, form, tools && this.offeredTools(entry)) };
  }

  /** The tools that a call offered. Undefined if the journal has only their names. */
  offeredTools({ prompt }: Entry): ToolSpec[] | undefined {
    const part = storedPromptSchema.safeParse(prompt).data?.find((each) => "tools" in each);
    return part ? part.specs && (tryJson(this.text(part.specs.id)) as ToolSpec[] | undefined) : [];
  }

  /** The tool calls of a reply, each with the entry of its result if it has one. */
  toolCalls({ path, value }: Entry): [call: ToolCall, result: Entry | undefined][] {
    const counts = new Map<string, number>();
    return (answerSchema.safeParse(value).data?.toolCalls ?? []).map((call) => {
      const key = `${path} ${shortHash(`${call.name} ${call.arguments}`)}`;
      const earlier = counts.get(key) ?? 0;
      counts.set(key, earlier + 1);
      return [call, this.#toolResults.get(key)?.[earlier]];
    });
  }

  /** A stored text, whole. */
  text(id: string): string {
    return resolveText(this.#texts, id) ?? missingText;
  }

  #memoryParts(path: string, n: number, from: number, to: number): PromptPart[] {
    const role = this.#enclosingRole(path, n);
    if (!role || role.memory.size < to) return [{ role: "user", content: missingText }];
    const beforeEdits = logOf(role.memory)
      .items.slice(from - 1, to)
      .map((message) => {
        const edit = this.#edits.find((each) => each.n > n && each.id === message.id);
        return edit ? { ...message, content: edit.was } : message;
      });
    return partsOf(beforeEdits, role).map(withHashes);
  }

  /** The replies that called tools earlier in the same loop, oldest first. */
  #roundsBefore(stored: StoredPrompt): Entry[] {
    const calls = new Set<Entry>();
    for (let prompt: StoredPrompt | undefined = stored; prompt; ) {
      const call = this.#calls.get(prompt.find((part) => "follows" in part)?.follows ?? "");
      prompt = call && !calls.has(call) ? storedPromptSchema.safeParse(call.prompt).data : undefined;
      if (call) calls.add(call);
    }
    return [...calls].reverse();
  }

  #toolRound(call: Entry): PromptPart {
    const toolCalls = this.toolCalls(call).map(([{ extra: _, ...toolCall }, result]) =>
      withResult(toolCall, toolResultSchema.safeParse(result?.value).data?.text ?? missingText),
    );
    return { role: "assistant", content: answerSchema.safeParse(call.value).data?.text ?? missingText, toolCalls };
  }
}

/** A whole text, from its chain of edits. Not recursive, since the chain may be as long as the run. */
export function resolveText(texts: ReadonlyMap<string, StoredText>, id: string): string | undefined {
  const chain = new Set<StoredText>();
  for (let text = texts.get(id); text && !chain.has(text); text = texts.get(text.base ?? "")) chain.add(text);
  const [first, ...edited] = [...chain].reverse();
  return first?.text === undefined ? undefined : edited.reduce(applyChange, first.text);
}

/** A text that is stored as a change to `base`. */
export function applyChange(base: string, { pieces, edit }: StoredText): string {
  if (pieces) return pieces.map((piece) => (typeof piece === "string" ? piece : base.slice(...piece))).join("");
  return edit ? applyEdit(base, edit) : base;
}

/** The texts that an entry's prompt is the first to store. */
export function storedTexts({ prompt }: Entry): StoredText[] {
  if (!Array.isArray(prompt)) return [];
  return (storedPromptSchema.safeParse(prompt).data ?? [])
    .flatMap((part): StoredText[] => ("role" in part ? [part] : "tools" in part && part.specs ? [part.specs] : []))
    .filter(({ text, base }) => text !== undefined || base !== undefined);
}
