import { createHash, type Hash } from "node:crypto";
import { continueChat, countCommonParts, endChat, type PromptPart, startChat, withFileHashes } from "../../llm/chat.js";
import { PrefixCache } from "../../llm/prefix-cache.js";
import type { ChatMessage } from "../../llm/provider.js";
import type { Secrets } from "../../util/secrets.js";

/** A request's JSON, hashed up to the end of the content of its last message. The next part may be merged into that. */
interface Checkpoint {
  readonly redacted: Hash;
  /** Absent while no secret has been met, since it is then the same. */
  readonly plain?: Hash;
  /** That last message, without its content. Absent while nothing has been hashed. */
  readonly open?: ChatMessage;
  /** Set if a system part has followed another part. */
  readonly hasLateSystem?: boolean;
}

/**
 * Gives the SHA-256 of `JSON.stringify([model, toChat(parts).map(withFileHashes), ...rest])`, with secrets redacted
 * and without. It hashes only the parts that a recent prompt did not begin with.
 */
export class RequestHasher {
  readonly #cache = new PrefixCache<PromptPart, Checkpoint>(countCommonParts);
  readonly #secrets: Secrets;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  /** The JSON is cut only before a quote or a backslash. A secret that has one could be cut in two, and so be missed. */
  get isUsable(): boolean {
    return !this.#secrets.anyMatches(/["\\]/);
  }

  hash(
    model: string | undefined,
    parts: readonly PromptPart[],
    rest: readonly unknown[],
  ): { redacted: string; plain: string } {
    const start = `${JSON.stringify([model]).slice(0, -1)},[`;
    // System parts are hashed first. They nearly always stand first too, which saves a search of the whole prompt.
    const first = parts.findIndex(({ role }) => role !== "system");
    let system = startChat(first < 0 ? parts : parts.slice(0, first));
    let checkpoint = this.#hashParts(start, system, parts);
    if (checkpoint.hasLateSystem) {
      system = startChat(parts);
      checkpoint = this.#hashParts(start, system, parts);
    }
    const chat = checkpoint.open ? [checkpoint.open] : system;
    endChat(chat);
    const end = `],${JSON.stringify(rest).slice(1)}`;
    const { redacted, plain } = this.#update(checkpoint, unhashedJson(start, chat, checkpoint) + end);
    const digest = redacted.digest("hex");
    return { redacted: digest, plain: plain?.digest("hex") ?? digest };
  }

  #hashParts(start: string, system: readonly ChatMessage[], parts: readonly PromptPart[]): Checkpoint {
    return this.#cache.reduce(parts, {
      key: `${this.#secrets.size} ${start}${system[0]?.content ?? ""}`,
      initial: () => ({ redacted: createHash("sha256") }),
      next: (checkpoint, chunk, offset) => {
        const chat = checkpoint.open ? [checkpoint.open] : [...system];
        continueChat(chat, chunk);
        const last = chat.at(-1);
        if (!last || chunk.length === 0) return checkpoint;
        const open = { ...last, content: "" };
        const closingLength = JSON.stringify(withFileHashes(open)).length - openingLength(open);
        const hashes = this.#update(checkpoint, unhashedJson(start, chat, checkpoint).slice(0, -closingLength));
        const isLateSystem = ({ role }: PromptPart, index: number): boolean =>
          role === "system" && (parts[offset + index - 1]?.role ?? "system") !== "system";
        return { open, hasLateSystem: checkpoint.hasLateSystem || chunk.some(isLateSystem), ...hashes };
      },
    });
  }

  #update({ redacted, plain }: Checkpoint, json: string): Pick<Checkpoint, "redacted" | "plain"> {
    const clean = this.#secrets.redactForHash(json);
    return {
      redacted: redacted.copy().update(clean),
      plain: plain || clean !== json ? (plain ?? redacted).copy().update(json) : undefined,
    };
  }
}

/** The JSON from the checkpoint to the end of the last message. `chat` begins with the checkpoint's open message. */
function unhashedJson(start: string, chat: readonly ChatMessage[], { open }: Checkpoint): string {
  const messages = JSON.stringify(chat.map(withFileHashes)).slice(1, -1);
  return open ? messages.slice(openingLength(open)) : start + messages;
}

function openingLength({ role }: ChatMessage): number {
  return `{"role":"${role}","content":"`.length;
}
