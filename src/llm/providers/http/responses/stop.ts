/** Ends a text at the first stop sequence. The Responses API has no such parameter. */
export class StopSequences {
  /** Whether one was found. All later text is dropped. */
  isReached = false;
  readonly #stops: readonly string[];
  readonly #emit: (piece: string) => void;
  /** Text that may be the start of a stop sequence. */
  #held = "";

  constructor(stops: readonly string[], emit: (piece: string) => void) {
    this.#stops = stops.filter(Boolean);
    this.#emit = emit;
  }

  add(piece: string): void {
    if (this.isReached) return;
    const text = this.#held + piece;
    const found = this.#stops.map((stop) => text.indexOf(stop)).filter((at) => at >= 0);
    this.isReached = found.length > 0;
    const end = this.isReached ? Math.min(...found) : this.#startOfPartialStop(text);
    this.#held = this.isReached ? "" : text.slice(end);
    this.#emit(text.slice(0, end));
  }

  end(): void {
    this.#emit(this.#held);
  }

  #startOfPartialStop(text: string): number {
    const longest = Math.max(0, ...this.#stops.map(({ length }) => length));
    let start = Math.max(0, text.length - longest);
    while (start < text.length && !this.#stops.some((stop) => stop.startsWith(text.slice(start)))) start++;
    return start;
  }
}
