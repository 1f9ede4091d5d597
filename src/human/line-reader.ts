import { createInterface, type Interface } from "node:readline";
import { Writable } from "node:stream";

const pasteGapMs = 25;

/** Reads standard input line by line. It keeps the process alive only while it waits for a line. */
export class LineReader {
  /** Lines that arrived early, kept for later questions. */
  readonly #buffered: string[] = [];
  #reader: Interface | undefined;
  #ended = false;
  #wake: (() => void) | undefined;
  #write: (text: string) => void = () => {};

  /** Starts reading. Prompts and echoed input go to `write`. */
  open(write: (text: string) => void): void {
    this.#write = write;
    if (this.#reader || this.#ended) return;
    if (process.stdin.readableEnded || process.stdin.destroyed) {
      this.#ended = true;
      return;
    }
    const output = new Writable({ write: (chunk, _, done) => done(void this.#write(String(chunk))) });
    Object.defineProperty(output, "columns", { get: () => process.stderr.columns });
    const terminal = Boolean(process.stdin.isTTY && process.stderr.isTTY);
    this.#reader = createInterface({ input: process.stdin, output, terminal, crlfDelay: Infinity })
      .on("line", (line) => {
        this.#buffered.push(line.replace(/^\ufeff/, ""));
        this.#wake?.();
      })
      // In raw mode, Ctrl-C does not send SIGINT by itself.
      .on("SIGINT", () => process.kill(process.pid, "SIGINT"))
      .on("close", () => {
        this.#ended ||= this.#reader !== undefined;
        this.#wake?.();
      })
      .on("error", () => this.#reader?.close());
  }

  /** Stops reading. A pipe is only paused, since closing it would lose a partly received line. */
  close(): void {
    const reader = this.#reader;
    if (!process.stdin.isTTY) {
      if (!this.#ended) reader?.pause();
      return;
    }
    this.#reader = undefined;
    this.#ended = false;
    reader?.close();
  }

  /** The next line, or undefined at the end of input or on cancel. */
  async next(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    const isTyped = process.stdin.isTTY;
    if (this.#buffered.length === 0 && !this.#ended) {
      this.#reader?.setPrompt(prompt);
      this.#reader?.prompt(true);
      await this.#waitForInput(signal);
    } else if (!isTyped) this.#write(prompt);
    const line = signal.aborted ? undefined : this.#buffered.shift();
    if (!isTyped || line === undefined) this.#write("\n");
    return line;
  }

  /** Whether more input arrived together with the last line, as it does in a paste. */
  async isPasting(signal: AbortSignal): Promise<boolean> {
    if (!process.stdin.isTTY) return false;
    if (this.#buffered.length === 0)
      await this.#waitForInput(AbortSignal.any([signal, AbortSignal.timeout(pasteGapMs)]));
    return this.#buffered.length > 0 || Boolean(this.#reader?.line);
  }

  #waitForInput(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#wake = wake;
      if (signal.aborted) wake();
      else signal.addEventListener("abort", wake);
    });
  }
}
