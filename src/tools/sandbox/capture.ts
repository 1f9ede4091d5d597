import type { Readable } from "node:stream";
import { clip } from "../../run/clip.js";

/** Follows a stream in bounded memory, by keeping its start and its end. */
export class Capture {
  readonly #most: number;
  readonly #scrub: (text: string) => string;
  #text = "";
  #cut = 0;
  #awaited: { readonly mark: string; resolve(text: string): void } | undefined;

  /** `scrub` comes before any cut, which could leave half of a key. */
  constructor(stream: Readable, most: number, scrub: (text: string) => string) {
    this.#most = most;
    this.#scrub = scrub;
    stream.on("data", (piece: string) => this.#add(piece));
  }

  /** What has come since the last take. */
  take(): string {
    const text = clip(this.#scrub(this.#text), this.#most, this.#cut);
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
    if (this.#text.length <= 3 * this.#most) return;
    const text = this.#scrub(this.#text);
    this.#text = text.length > 2 * this.#most ? text.slice(0, this.#most) + text.slice(-this.#most) : text;
    this.#cut += text.length - this.#text.length;
  }
}
