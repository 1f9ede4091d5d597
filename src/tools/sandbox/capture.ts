import type { Readable } from "node:stream";
import type { Secrets } from "../../util/secrets.js";
import { clip, endOf, startOf } from "../../util/text.js";

/** More than any key, since the rest of one may be yet to come. */
const leastKept = 10_000;

/** Follows a stream in bounded memory, by keeping its start and its end. */
export class Capture {
  readonly #most: number;
  readonly #secrets: Secrets;
  #text = "";
  #cut = 0;
  #awaited: { readonly mark: string; resolve(text: string): void } | undefined;

  /** Keys are blanked before any cut, which could leave half of a key. */
  constructor(stream: Readable, most: number, secrets: Secrets) {
    this.#most = most;
    this.#secrets = secrets;
    stream.on("data", (piece: string) => this.#add(piece));
  }

  /** What has come since the last take. */
  take(): string {
    const text = clip(this.#secrets.scrub(this.#text), this.#most, this.#cut);
    [this.#text, this.#cut] = ["", 0];
    return text;
  }

  /** Takes what comes before a mark that has yet to be written. */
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
