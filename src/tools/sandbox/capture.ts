import type { Readable } from "node:stream";
import type { Secrets } from "../../util/secrets.js";
import { clip, endOf, startOf } from "../../util/text.js";

/** Longer than any secret, so that one which has only partly arrived is not cut. */
const leastKept = 10_000;

/** Collects a stream's text in bounded memory, by keeping only its start and its end. */
export class Capture {
  readonly #most: number;
  readonly #secrets: Secrets;
  #text = "";
  #cut = 0;
  #awaited: { readonly mark: string; resolve(text: string): void } | undefined;

  /** Secrets are redacted before truncation, which could otherwise leave half of one. */
  constructor(stream: Readable, most: number, secrets: Secrets) {
    this.#most = most;
    this.#secrets = secrets;
    stream.on("data", (piece: string) => this.#add(piece));
  }

  /** Returns the text received since the last call, and clears it. */
  take(): string {
    const text = clip(this.#secrets.scrub(this.#text), this.#most, this.#cut);
    [this.#text, this.#cut] = ["", 0];
    return text;
  }

  /** Waits for `mark` to be written, and takes the text before it. */
  until(mark: string): Promise<string> {
    return new Promise((resolve) => {
      this.#awaited = { mark, resolve };
    });
  }

  #add(piece: string): void {
    this.#text += piece;
    const at = this.#awaited ? this.#text.indexOf(this.#awaited.mark) : -1;
    if (this.#awaited && at >= 0) {
      const rest = this.#text.slice(at + this.#awaited.mark.length);
      this.#text = this.#text.slice(0, at);
      this.#awaited.resolve(this.take());
      [this.#text, this.#awaited] = [rest, undefined];
    }
    const kept = Math.max(this.#most, leastKept);
    if (this.#text.length <= 3 * kept) return;
    const text = this.#secrets.scrubWhole(this.#text);
    this.#text = text.length > 2 * kept ? startOf(text, kept) + endOf(text, kept) : text;
    this.#cut += text.length - this.#text.length;
  }
}
