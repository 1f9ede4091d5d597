import { totalmem } from "node:os";
import type { LlamaContext, LlamaContextSequence, Token } from "node-llama-cpp";

const maxCaches = 8;
const maxBytes = 4 * 2 ** 30;
const shareOfMemory = 1 / 4;
/** A start of this many tokens takes seconds to read, so it is worth more than the rest of the prompt that it is from. */
const longStart = 64;

interface Cache {
  readonly sequence: LlamaContextSequence;
  role: string | undefined;
  /** Of its latest prompt, without the reply. */
  promptLength: number;
}

/**
 * The contexts of one model, each with a prompt that it has read. Each role gets its own, and a further one for an
 * unrelated prompt, as long as they fit in a quarter of the machine's memory.
 */
export class PromptCaches {
  /** The least recently used comes first. */
  #caches: Cache[] = [];
  readonly #create: (size: number) => Promise<LlamaContext>;

  constructor(create: (size: number) => Promise<LlamaContext>) {
    this.#create = create;
  }

  /** The sequence in which to answer this prompt. It has room for `size` tokens. */
  async sequenceFor(role: string | undefined, prompt: Token[], size: number): Promise<LlamaContextSequence> {
    const shared = ({ sequence }: Cache): number => sequence.compareContextTokens(prompt).firstDifferentIndex;
    const continues = (cache: Cache): boolean =>
      shared(cache) >= (cache.role === role ? Math.min(cache.promptLength / 2, longStart) : cache.promptLength);
    const [best] = this.#caches
      .filter((cache) => cache.sequence.contextSize >= size && continues(cache))
      .sort((one, other) => shared(other) - shared(one));

    const cache = best ?? (await this.#vacant(role, size));
    // A role that repeats another's prompt borrows the cache, and does not take it over.
    if (!best) cache.role = role;
    cache.promptLength = prompt.length;
    this.#caches = [...this.#caches.filter((other) => other !== cache), cache];
    return cache.sequence;
  }

  async clear(): Promise<void> {
    for (const cache of this.#caches) await this.#drop(cache);
  }

  /** A new cache if there is room, and else the one that will be missed least. */
  async #vacant(role: string | undefined, size: number): Promise<Cache> {
    while (!this.#hasRoom(size)) {
      const cache = this.#cheapestToEvict(role);
      if (cache.sequence.contextSize >= size) return cache;
      await this.#drop(cache);
    }
    try {
      return { sequence: (await this.#create(size)).getSequence(), role, promptLength: 0 };
    } catch (error) {
      if (this.#caches.length === 0) throw error;
      // Memory has run out sooner than expected, as that of a GPU may.
      const cache = this.#cheapestToEvict(role);
      if (cache.sequence.contextSize >= size) return cache;
      await this.#drop(cache);
      return this.#vacant(role, size);
    }
  }

  /** A role's only cache is taken last. */
  #cheapestToEvict(role: string | undefined): Cache {
    const isSpare = (cache: Cache): boolean =>
      cache.role === role || this.#caches.some((other) => other !== cache && other.role === cache.role);
    return this.#caches.find(isSpare) ?? (this.#caches[0] as Cache);
  }

  #hasRoom(size: number): boolean {
    const contexts = this.#caches.map(({ sequence }) => sequence.context);
    if (contexts.length === 0) return true;
    const bytes = contexts.reduce((sum, { memoryUsage }) => sum + memoryUsage.ram + memoryUsage.vram, 0);
    const tokens = contexts.reduce((sum, { contextSize }) => sum + contextSize, 0);
    const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
    return contexts.length < maxCaches && bytes * (1 + size / tokens) <= Math.min(memory * shareOfMemory, maxBytes);
  }

  async #drop(cache: Cache): Promise<void> {
    this.#caches = this.#caches.filter((other) => other !== cache);
    await cache.sequence.context.dispose();
  }
}
