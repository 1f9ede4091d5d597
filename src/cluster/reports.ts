import type { Runtime } from "../agent/runtime.js";
import type { ClusterEvent } from "./events.js";

type Fields = Record<string, string | number>;
type Piece = Extract<ClusterEvent, { type: "token" | "reasoning" }>;
type Scrub = (text: string) => string;
type Send = (args: (string | number)[]) => Promise<unknown>;

const gathering = 50;
/** With nothing to tell, a report only asks whether the run is still wanted, and still ours. */
const longestSilence = 500;
const longestKey = 2048;

/** Tells Valkey how a run is getting on, in batches. */
export class Reports {
  readonly #send: Send;
  readonly #scrub: Scrub;
  readonly #shift: string;
  /** The unfinished last word of each call. It may be the start of a key, which is only known when whole. */
  readonly #held = new Map<string | undefined, Piece>();
  readonly #told = new Map<string, string | number>();
  #runtime: Runtime | undefined;
  #events: ClusterEvent[] = [];
  #batches = 0;
  #underWay = 0;
  #timer: NodeJS.Timeout | undefined;
  #isOver = false;

  /** `send` must not reject. */
  constructor(shift: string, scrub: Scrub, send: Send) {
    this.#scrub = scrub;
    this.#shift = shift;
    this.#send = send;
    this.#later(longestSilence);
  }

  /** From now on, reports have its spending and its questions. */
  follow(runtime: Runtime): void {
    this.#runtime = runtime;
  }

  add(event: ClusterEvent): void {
    if (event.type === "callEnd" || event.type === "reset") this.#letGo(event.call);
    if (event.type === "token" || event.type === "reasoning") this.#addPiece(event);
    else this.#gather(event);
  }

  #addPiece(piece: Piece): void {
    if (this.#held.get(piece.call)?.type !== piece.type) this.#letGo(piece.call);
    const text = this.#scrub((this.#held.get(piece.call)?.text ?? "") + piece.text);
    let cut = text.length;
    while (text.length - cut < longestKey && /[!-~]/.test(text[cut - 1] ?? "")) cut--;
    this.#held.set(piece.call, { ...piece, text: text.slice(cut) });
    if (cut > 0) this.#gather({ ...piece, text: text.slice(0, cut) });
  }

  #letGo(call: string | undefined): void {
    const piece = this.#held.get(call);
    this.#held.delete(call);
    if (piece?.text) this.#gather(piece);
  }

  #gather(event: ClusterEvent): void {
    const last = this.#events.at(-1);
    if ((event.type === "token" || event.type === "reasoning") && last?.type === event.type && last.call === event.call)
      this.#events[this.#events.length - 1] = { ...last, text: last.text + event.text };
    else if (this.#events.push(event) === 1) this.#later(gathering);
  }

  async flush(more: Fields = {}): Promise<void> {
    const runtime = this.#runtime;
    const scrub = this.#scrub;
    const progress = runtime && {
      usage: JSON.stringify(runtime.ledger.usage),
      questions: JSON.stringify(runtime.desk.open),
    };
    const fields = Object.entries({ ...progress, ...more }).filter(([name, value]) => this.#told.get(name) !== value);
    for (const [name, value] of fields) this.#told.set(name, value);
    const events = this.#events.length > 0 ? scrub(JSON.stringify(this.#events)) : "";
    this.#events = [];
    this.#later(longestSilence);
    this.#underWay += 1;
    await this.#send([
      events,
      `${this.#shift} ${++this.#batches}`,
      ...fields.flatMap(([name, value]) => [name, scrub(String(value))]),
    ]);
    this.#underWay -= 1;
  }

  end(last?: Fields): Promise<void> {
    this.#isOver = true;
    return this.flush(last);
  }

  #later(delay: number): void {
    clearTimeout(this.#timer);
    // While Valkey is away, reports do not pile up.
    if (!this.#isOver) this.#timer = setTimeout(() => (this.#underWay > 0 ? this.#later(delay) : this.flush()), delay);
  }
}
