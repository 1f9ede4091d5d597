import type { AgentRun } from "../agent/services.js";
import type { ClusterEvent } from "./events.js";

type Fields = Record<string, string | number>;
type Piece = Extract<ClusterEvent, { type: "token" | "reasoning" }>;
type Scrub = (text: string) => string;
type Send = (args: (string | number)[]) => Promise<unknown>;

const gathering = 50;
/** With nothing to tell, a report only shows that the worker lives, and asks whether the run is still wanted. */
const longestSilence = 400;
const longestKey = 2048;

/** Tells Valkey how a run is getting on, in batches. */
export class Reports {
  readonly #send: Send;
  readonly #scrub: Scrub;
  readonly #shift: string;
  /** The unfinished last word of the text and of the reasoning of each call. It may be the start of a key, which is only known when whole. */
  readonly #held = new Map<string, Piece>();
  readonly #told = new Map<string, string | number>();
  #run: AgentRun | undefined;
  #events: ClusterEvent[] = [];
  #batches = 0;
  #underWay = 0;
  #timer: NodeJS.Timeout | undefined;
  #sending: Promise<unknown> = Promise.resolve();
  #isOver = false;

  /** `send` must not reject. */
  constructor(shift: string, scrub: Scrub, send: Send) {
    this.#scrub = scrub;
    this.#shift = shift;
    this.#send = send;
    this.#later(longestSilence);
  }

  /** From now on, reports have its spending and its questions. */
  follow(run: AgentRun): void {
    this.#run = run;
  }

  add(event: ClusterEvent): void {
    if (event.type === "callEnd" || event.type === "reset") this.#endPieces(event.call, event.type === "callEnd");
    if (event.type === "token" || event.type === "reasoning") this.#addPiece(event);
    else this.#gather(event);
  }

  #addPiece(piece: Piece): void {
    const name = `${piece.type} ${piece.call}`;
    const text = this.#scrub((this.#held.get(name)?.text ?? "") + piece.text);
    let cut = text.length;
    while (text.length - cut < longestKey && /[!-~]/.test(text[cut - 1] ?? "")) cut--;
    this.#held.set(name, { ...piece, text: text.slice(cut) });
    if (cut > 0) this.#gather({ ...piece, text: text.slice(0, cut) });
  }

  /** The last word of a reply that broke off is dropped, since it may be half a key. */
  #endPieces(call: string | undefined, isWhole: boolean): void {
    for (const name of [`reasoning ${call}`, `token ${call}`]) {
      const piece = this.#held.get(name);
      this.#held.delete(name);
      if (isWhole && piece?.text) this.#gather(piece);
    }
  }

  #gather(event: ClusterEvent): void {
    const last = this.#events.at(-1);
    if ((event.type === "token" || event.type === "reasoning") && last?.type === event.type && last.call === event.call)
      this.#events[this.#events.length - 1] = { ...last, text: last.text + event.text };
    else if (this.#events.push(event) === 1) this.#later(gathering);
  }

  async flush(more: Fields = {}): Promise<void> {
    const run = this.#run;
    const scrub = this.#scrub;
    const progress = run && {
      usage: JSON.stringify(run.ledger.usage),
      questions: JSON.stringify(run.services.questions.open),
    };
    const fields = Object.entries({ ...progress, ...more }).filter(([name, value]) => this.#told.get(name) !== value);
    for (const [name, value] of fields) this.#told.set(name, value);
    const events = this.#events.length > 0 ? scrub(JSON.stringify(this.#events)) : "";
    this.#events = [];
    this.#later(longestSilence);
    this.#underWay += 1;
    const batch = `${this.#shift} ${++this.#batches}`;
    const args = [events, batch, ...fields.flatMap(([name, value]) => [name, scrub(String(value))])];
    // In turn, or one that Valkey refused at first would overwrite a later one.
    this.#sending = this.#sending.then(() => this.#send(args));
    await this.#sending;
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
