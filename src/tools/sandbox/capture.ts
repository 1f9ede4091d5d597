import type { Readable } from "node:stream";
import type { Secrets } from "../../util/secrets.js";
import { clip, takeEnd, takeStart } from "../../util/text.js";

/** Longer than any secret, so that one which has only partly arrived is not cut. */
const minKeptChars = 10_000;

/** Collects a stream's text in bounded memory, by keeping only its start and its end. */
export class Capture {
  readonly #maxChars: number;
  readonly #secrets: Secrets;
  #text = "";
  #cutChars = 0;
  #pending: { readonly mark: string; resolve(text: string): void } | undefined;

  /** Secrets are redacted before truncation, which could otherwise leave half of one. */
  constructor(stream: Readable, maxChars: number, secrets: Secrets) {
    this.#maxChars = maxChars;
    this.#secrets = secrets;
    stream.on("data", (piece: string) => this.#add(piece));
  }

  /** Returns the text received since the last call, and clears it. */
  take(): string {
    const text = clip(this.#secrets.scrub(this.#text), this.#maxChars, this.#cutChars);
    [this.#text, this.#cutChars] = ["", 0];
    return text;
  }

  /** Waits for `mark` to be written, and takes the text before it. */
  until(mark: string): Promise<string> {
    return new Promise((resolve) => {
      this.#pending = { mark, resolve };
    });
  }

  #add(piece: string): void {
    this.#text += piece;
    const at = this.#pending ? this.#text.indexOf(this.#pending.mark) : -1;
    if (this.#pending && at >= 0) {
      const rest = this.#text.slice(at + this.#pending.mark.length);
      this.#text = this.#text.slice(0, at);
      this.#pending.resolve(this.take());
      [this.#text, this.#pending] = [rest, undefined];
    }
    const kept = Math.max(this.#maxChars, minKeptChars);
    if (this.#text.length <= 3 * kept) return;
    const text = this.#secrets.scrubWhole(this.#text);
    this.#text = text.length > 2 * kept ? takeStart(text, kept) + takeEnd(text, kept) : text;
    this.#cutChars += text.length - this.#text.length;
  }
}
