import type { z } from "zod";
import type { Actor } from "../agent/action.js";
import { type StoredPrompt, type StoredText, storedPromptSchema } from "../agent/answers/prompt-log.js";
import { logOf } from "../agent/memory.js";
import { partsOf } from "../agent/prompt.js";
import type { ToolResult } from "../agent/tool-calls/call-tool.js";
import { withResult } from "../agent/tool-calls/tool-rounds.js";
import { type Answer, answerSchema } from "../llm/answer.js";
import type { PromptPart } from "../llm/chat.js";
import type { ChatMessage, ToolCall, ToolSpec } from "../llm/provider.js";
import { inForm } from "../llm/tool-form.js";
import type { Entry } from "../run/entries.js";
import { nameOf, parentOf } from "../run/paths.js";
import { shortHash } from "../util/ids.js";
import { tryJson } from "../util/json.js";
import { applyEdit } from "../util/text-diff.js";
import type { forkSchema } from "./saved.js";

export interface Request {
  /** As the provider was given them, but with the hashes of images, and no reasoning. */
  readonly messages: readonly ChatMessage[];
  /** The same before they were merged and tools were put into words. */
  readonly parts: readonly PromptPart[];
  readonly tools?: readonly string[];
}

const lost = "[This part is not in the saved run.]";

/** Reads back what `PromptLog` stored. */
export class Prompts {
  readonly #roleAround: (path: string) => Actor | undefined;
  readonly #texts = new Map<string, StoredText>();
  readonly #calls = new Map<string, Entry>();
  /** By the call that asked for them, and the hash of the name and arguments. */
  readonly #toolResults = new Map<string, Entry[]>();
  readonly #edits: { n: number; id: string; was: string }[] = [];

  constructor(roleAround: (path: string) => Actor | undefined) {
    this.#roleAround = roleAround;
  }

  take(entry: Entry): void {
    const { n, kind, path = "", value } = entry;
    for (const text of textsIn(entry)) if (!this.#texts.has(text.id)) this.#texts.set(text.id, text);
    if (kind === "call") this.#calls.set(path, entry);
    if (kind === "fork")
      for (const edit of (value as z.infer<typeof forkSchema>).edited ?? []) this.#edits.push({ n, ...edit });
    const [, origin, hash, count] = (kind === "tool" && /^(\S+) .* (\w+)#(\d+)$/.exec(nameOf(path))) || [];
    if (!origin) return;
    const key = `${parentOf(path)}/${origin} ${hash}`;
    const results = this.#toolResults.get(key) ?? [];
    results[Number(count) - 1] = entry;
    this.#toolResults.set(key, results);
  }

  /** The request of a `call`, an `answer`, or the `error` of either. Undefined if the entry has none. */
  requestOf(entry: Entry): Request | undefined {
    const stored = storedPromptSchema.safeParse(entry.prompt).data;
    if (!stored) return undefined;
    const path = entry.path ?? (entry.value as { path: string }).path;
    const parts = stored.flatMap((part): PromptPart[] => {
      if ("memory" in part) return this.#remembered(path, entry.n, ...part.memory);
      if ("rounds" in part)
        return this.#roundsBefore(stored)
          .slice(part.rounds[0] - 1, part.rounds[1])
          .map((call) => this.#roundOf(call));
      if (!("role" in part)) return [];
      const { role, id, cue, images, isRound } = part;
      const content = this.#textOf(id);
      return [{ role, content, cue, images, ...(isRound && (tryJson(content) as object)) }];
    });
    const { tools, specs } = stored.find((part) => "tools" in part) ?? {};
    const offered = specs && (tryJson(this.#textOf(specs.id)) as ToolSpec[] | undefined);
    return { parts, tools, messages: inForm(parts, stored.find((part) => "form" in part)?.form ?? [], offered) };
  }

  /** The tool calls of an answer, each with the entry of its result if it has one. */
  toolCallsOf({ path, value }: Entry): [call: ToolCall, result: Entry | undefined][] {
    const counts = new Map<string, number>();
    return (answerSchema.safeParse(value).data?.toolCalls ?? []).map((call) => {
      const key = `${path} ${shortHash(`${call.name} ${call.arguments}`)}`;
      const earlier = counts.get(key) ?? 0;
      counts.set(key, earlier + 1);
      return [call, this.#toolResults.get(key)?.[earlier]];
    });
  }

  #textOf(id: string): string {
    return spellOut(this.#texts, id) ?? lost;
  }

  #remembered(path: string, n: number, from: number, to: number): PromptPart[] {
    const role = this.#roleAround(path);
    if (!role || role.memory.size < to) return [{ role: "user", content: lost }];
    const asThen = logOf(role.memory)
      .items.slice(from - 1, to)
      .map((message) => {
        const edit = this.#edits.find((each) => each.n > n && each.id === message.id);
        return edit ? { ...message, content: edit.was } : message;
      });
    return partsOf(asThen, role);
  }

  /** The answers that called tools earlier in the same loop, oldest first. */
  #roundsBefore(stored: StoredPrompt): Entry[] {
    const calls = new Set<Entry>();
    for (let prompt: StoredPrompt | undefined = stored; prompt; ) {
      const call = this.#calls.get(prompt.find((part) => "follows" in part)?.follows ?? "");
      prompt = call && !calls.has(call) ? storedPromptSchema.safeParse(call.prompt).data : undefined;
      if (call) calls.add(call);
    }
    return [...calls].reverse();
  }

  #roundOf(call: Entry): PromptPart {
    const toolCalls = this.toolCallsOf(call).map(([{ extra: _, ...asked }, result]) =>
      withResult(asked, (result?.value as ToolResult | undefined)?.text ?? lost),
    );
    return { role: "assistant", content: (call.value as Answer).text, toolCalls };
  }
}

/** A loop, since a chain of edits may be as long as the run. */
export function spellOut(texts: ReadonlyMap<string, StoredText>, id: string): string | undefined {
  const chain = new Set<StoredText>();
  for (let link = texts.get(id); link && !chain.has(link); link = texts.get(link.base ?? "")) chain.add(link);
  const [first, ...edited] = [...chain].reverse();
  return first?.text === undefined
    ? undefined
    : edited.reduce((text, { edit }) => (edit ? applyEdit(text, edit) : text), first.text);
}

/** The texts that an entry's prompt is the first to spell out. */
export function textsIn({ prompt }: Entry): StoredText[] {
  if (!Array.isArray(prompt)) return [];
  return (storedPromptSchema.safeParse(prompt).data ?? [])
    .flatMap((part): StoredText[] => ("role" in part ? [part] : "tools" in part && part.specs ? [part.specs] : []))
    .filter(({ text, edit }) => text !== undefined || edit);
}
