import type { PromptPart } from "../llm/chat.js";
import { type Edit, editBetween } from "../run/edit.js";
import { shortHash } from "../run/ids.js";

/** One piece of a stored prompt. storage/README.md says how to read it back. */
type Stored =
  | { memory: [from: number, to: number] }
  | { rounds: [from: number, to: number] }
  | { role: string; id: string; text?: string; base?: string; edit?: Edit; cue?: string; images?: string[] };

const recentTexts = 8;

/** Stores only what is new in each prompt, so the journal grows linearly although prompts repeat the history. */
export class PromptLog {
  readonly #stored = new Set<string>();
  readonly #recent = new Map<string, { id: string; text: string }[]>();
  readonly #scrub: (text: string) => string;

  constructor(scrub: (text: string) => string) {
    this.#scrub = scrub;
  }

  /** `lasting` is how much of the role's memory is committed. The rest may yet be taken back, so it is spelt out. */
  record(role: string, parts: readonly PromptPart[], lasting: number): Stored[] {
    const stored: Stored[] = [];
    for (const part of parts) {
      const last = stored.at(-1);
      if (part.round !== undefined) {
        // The calls and their results are entries of their own.
        if (last && "rounds" in last) last.rounds[1] = part.round;
        else stored.push({ rounds: [part.round, part.round] });
        continue;
      }
      const position =
        part.remembered !== undefined && part.remembered < lasting && !part.images ? part.remembered + 1 : undefined;
      if (position === undefined) stored.push(this.#text(role, part));
      else if (last && "memory" in last && last.memory[1] === position - 1) last.memory[1] = position;
      else stored.push({ memory: [position, position] });
    }
    return stored;
  }

  #text(owner: string, { role, content, cue, images }: PromptPart): Stored {
    // Scrubbed first, or an edit's offsets would count characters that the file does not have.
    const text = this.#scrub(content);
    const id = shortHash(text);
    const part = { role, id, cue, images: images?.map((image) => shortHash(image)) };
    if (this.#stored.has(id)) return part;
    this.#stored.add(id);

    const recent = this.#recent.get(owner) ?? [];
    const [closest] = recent
      .map((earlier) => ({ base: earlier.id, edit: editBetween(earlier.text, text) }))
      .sort((a, b) => a.edit[1].length - b.edit[1].length);
    const isWorthIt = closest && closest.edit[1].length + 40 < text.length;
    // A text that mostly repeats its base takes its place, so that one kind of prompt cannot push out the others.
    const replaced = isWorthIt && closest.edit[1].length < text.length / 2 ? closest.base : undefined;
    this.#recent.set(
      owner,
      [{ id, text }, ...recent.filter((earlier) => earlier.id !== replaced)].slice(0, recentTexts),
    );
    return isWorthIt ? { ...part, ...closest } : { ...part, text };
  }
}
