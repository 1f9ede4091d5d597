import { type StoredText, storedPromptSchema } from "../../agent/answers/prompt-log.js";
import type { Message } from "../../agent/message.js";
import { questionId } from "../../human/pending-questions.js";
import type { Entry } from "../../run/entries.js";
import { resolveText, storedTexts } from "../prompts.js";
import { hasEdits } from "../saved.js";

/** How a fork's past differs from the original's. */
export interface ForkChanges {
  /** The numbers of the entries that are left out. */
  readonly dropped: ReadonlySet<number>;
  /** The results of edited node runs, by the numbers of their entries. */
  readonly values: ReadonlyMap<number, unknown>;
  /** The edited messages, by id. */
  readonly messages: ReadonlyMap<string, Message>;
}

/** The entries that the fork with this `id` inherits, numbered from 1. */
export function inheritEntries(
  entries: readonly Entry[],
  { dropped, values, messages }: ForkChanges,
  id: string,
): object[] {
  const firstDropped = entries.find(({ n }) => dropped.has(n))?.n ?? Infinity;
  const texts = new PromptTexts(entries);
  const results = new Map<string, number>();
  const inherited: object[] = [];
  const edited = (message: Message): Message => messages.get(message.id) ?? message;

  function inheritedValue({ n, kind, value }: Entry): unknown {
    if (values.has(n)) return values.get(n);
    switch (kind) {
      case "question":
        return { ...value, id: questionId(id, value.path) };
      case "discard": {
        const paths = value.filter((path) => results.has(path) && !values.has(results.get(path) ?? 0));
        return paths.length > 0 ? paths : undefined;
      }
      case "message":
        return { ...value, message: edited(value.message) };
      case "hire":
        return { ...value, remembered: value.remembered.map(edited) };
      case "action": {
        const { reply, sent, remembered } = value;
        return {
          ...value,
          reply: reply && edited(reply),
          sent: sent?.map(edited),
          remembered: remembered?.map(edited),
        };
      }
      default:
        return value;
    }
  }

  for (const entry of entries) {
    const { n, kind, path } = entry;
    // The fork has a workspace of its own, and nothing is under way in it.
    if (kind === "workspace" || kind === "began") continue;
    if (dropped.has(n) || (n > firstDropped && isAboutOriginal(entry))) continue;
    const value = inheritedValue(entry);
    if (kind === "discard" && value === undefined) continue;
    if (path !== undefined) results.set(path, n);
    inherited.push({ ...entry, n: inherited.length + 1, value, prompt: texts.complete(entry.prompt) });
  }
  return inherited;
}

/** After the fork point, these entries describe a run that the fork is not. An earlier fork's edits still apply. */
function isAboutOriginal({ kind, value }: Entry): boolean {
  if (kind === "fork") return !hasEdits(value);
  return kind === "start" || kind === "stop" || kind === "warning" || kind === "innerRun";
}

/** Stores a prompt's text in full if it refers to a text that only a dropped entry had. */
class PromptTexts {
  readonly #original = new Map<string, StoredText>();
  readonly #inherited = new Set<string>();

  constructor(entries: readonly Entry[]) {
    for (const text of entries.flatMap(storedTexts))
      if (!this.#original.has(text.id)) this.#original.set(text.id, text);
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
    const whole = resolveText(this.#original, id);
    return whole === undefined
      ? stored
      : { ...stored, text: whole, base: undefined, pieces: undefined, edit: undefined };
  }
}
