import type { z } from "zod";
import { type StoredText, storedPromptSchema } from "../../agent/answers/prompt-log.js";
import type { Message } from "../../agent/message.js";
import { questionId, type SavedQuestion } from "../../human/pending-questions.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import { spellOut, textsIn } from "../prompts.js";
import { type forkSchema, hasEdits } from "../saved.js";

/** How a fork's past differs from the original's. */
export interface Changes {
  /** The numbers of the entries that are left out. */
  readonly dropped: ReadonlySet<number>;
  /** The results of edited firings, by the numbers of their entries. */
  readonly values: ReadonlyMap<number, unknown>;
  /** The edited messages, by id. */
  readonly messages: ReadonlyMap<string, Message>;
}

/** The entries that the fork of this `id` takes over, numbered from 1. */
export function inherit(entries: readonly Entry[], { dropped, values, messages }: Changes, id: string): Entry[] {
  const cut = entries.find(({ n }) => dropped.has(n))?.n ?? Infinity;
  const texts = new Texts(entries);
  const results = new Map<string, number>();
  const inherited: Entry[] = [];
  const edited = (message: Message): Message => messages.get(message.id) ?? message;

  function inheritedValue({ n, kind, value }: Entry): unknown {
    if (values.has(n)) return values.get(n);
    if (kind === "question") {
      const question = value as SavedQuestion;
      return { ...question, id: questionId(id, question.path) };
    }
    if (kind === "discard")
      return (value as string[]).filter((path) => results.has(path) && !values.has(results.get(path) as number));
    if (kind !== "message" && kind !== "action" && kind !== "hire") return value;
    const { message, reply, sent, remembered } = value as Partial<EntryValues["message"] & EntryValues["action"]>;
    return {
      ...(value as object),
      message: message && edited(message),
      reply: reply && edited(reply),
      sent: sent?.map(edited),
      remembered: remembered?.map(edited),
    };
  }

  for (const entry of entries) {
    const { n, kind, path } = entry;
    // Past the cut, these would tell of a team that the fork does not have. The edits of a fork hold for good.
    const isOutdated =
      ["start", "stop", "warning", "innerRun"].includes(kind) ||
      (kind === "fork" && !hasEdits(entry.value as z.infer<typeof forkSchema>));
    // The fork has a workspace of its own.
    if (kind === "workspace" || dropped.has(n) || (n > cut && isOutdated)) continue;
    const value = inheritedValue(entry);
    if (kind === "discard" && (value as string[]).length === 0) continue;
    if (path !== undefined) results.set(path, n);
    inherited.push({ ...entry, n: inherited.length + 1, value, prompt: texts.complete(entry.prompt) } as Entry);
  }
  return inherited;
}

/** Spells out each text of a prompt that builds on one which only a dropped entry had. */
class Texts {
  readonly #original = new Map<string, StoredText>();
  readonly #inherited = new Set<string>();

  constructor(entries: readonly Entry[]) {
    for (const text of entries.flatMap(textsIn)) if (!this.#original.has(text.id)) this.#original.set(text.id, text);
  }

  complete(prompt: unknown): unknown {
    const parts = storedPromptSchema.safeParse(prompt).data;
    if (!parts) return prompt;
    return parts.map((part) => {
      if ("role" in part) return this.#readable(part);
      return "tools" in part && part.specs ? { ...part, specs: this.#readable(part.specs) } : part;
    });
  }

  #readable(stored: StoredText): StoredText {
    const { id, text, base } = stored;
    const isReadable = text !== undefined || this.#inherited.has(base ?? id);
    this.#inherited.add(id);
    if (isReadable) return stored;
    const whole = spellOut(this.#original, id);
    return whole === undefined ? stored : { ...stored, text: whole, base: undefined, edit: undefined };
  }
}
