import type { AgentRun } from "../agent/services.js";
import type { ClusterEvent } from "./events.js";

type Fields = Record<string, string | number>;
type StreamChunk = Extract<ClusterEvent, { type: "token" | "reasoning" }>;
type Scrub = (text: string) => string;
type Send = (args: (string | number)[]) => Promise<unknown>;

const batchDelay = 50;
/** An empty report shows that the worker is alive, and finds out whether the run was cancelled. */
const heartbeatInterval = 400;
const maxKeyLength = 2048;

/** Sends a run's events, usage and questions to Valkey, in batches. */
export class ProgressReporter {
  readonly #send: Send;
  readonly #scrub: Scrub;
  readonly #token: string;
  /** The unfinished last word of each call's text and reasoning. It is held back, as it may be the start of a key. */
  readonly #held = new Map<string, StreamChunk>();
  readonly #sentFields = new Map<string, string | number>();
  #run: AgentRun | undefined;
  #events: ClusterEvent[] = [];
  #batches = 0;
  #inFlight = 0;
  #timer: NodeJS.Timeout | undefined;
  #sending: Promise<unknown> = Promise.resolve();
  #hasEnded = false;

  /** `token` is that of the job's lease. `send` must not reject. */
  constructor(token: string, scrub: Scrub, send: Send) {
    this.#scrub = scrub;
    this.#token = token;
    this.#send = send;
    this.#schedule(heartbeatInterval);
  }

  /** From now on, reports include its usage and its questions. */
  follow(run: AgentRun): void {
    this.#run = run;
  }

  add(event: ClusterEvent): void {
    if (event.type === "callEnd" || event.type === "reset") this.#endStream(event.call, event.type === "callEnd");
    if (event.type === "token" || event.type === "reasoning") this.#addChunk(event);
    else this.#buffer(event);
  }

  #addChunk(chunk: StreamChunk): void {
    const name = `${chunk.type} ${chunk.call}`;
    const text = this.#scrub((this.#held.get(name)?.text ?? "") + chunk.text);
    let cut = text.length;
    while (text.length - cut < maxKeyLength && /[!-~]/.test(text[cut - 1] ?? "")) cut--;
    this.#held.set(name, { ...chunk, text: text.slice(cut) });
    if (cut > 0) this.#buffer({ ...chunk, text: text.slice(0, cut) });
  }

  /** The last word of an interrupted reply is dropped, since it may be half a key. */
  #endStream(call: string | undefined, isComplete: boolean): void {
    for (const name of [`reasoning ${call}`, `token ${call}`]) {
      const chunk = this.#held.get(name);
      this.#held.delete(name);
      if (isComplete && chunk?.text) this.#buffer(chunk);
    }
  }

  #buffer(event: ClusterEvent): void {
    const last = this.#events.at(-1);
    if ((event.type === "token" || event.type === "reasoning") && last?.type === event.type && last.call === event.call)
      this.#events[this.#events.length - 1] = { ...last, text: last.text + event.text };
    else if (this.#events.push(event) === 1) this.#schedule(batchDelay);
  }

  async flush(extra: Fields = {}): Promise<void> {
    const run = this.#run;
    const scrub = this.#scrub;
    const progress = run && {
      usage: JSON.stringify(run.ledger.usage),
      questions: JSON.stringify(run.services.questions.open),
    };
    const fields = Object.entries({ ...progress, ...extra }).filter(
      ([name, value]) => this.#sentFields.get(name) !== value,
    );
    for (const [name, value] of fields) this.#sentFields.set(name, value);
    const events = this.#events.length > 0 ? scrub(JSON.stringify(this.#events)) : "";
    this.#events = [];
    this.#schedule(heartbeatInterval);
    this.#inFlight += 1;
    const batch = `${this.#token} ${++this.#batches}`;
    const args = [events, batch, ...fields.flatMap(([name, value]) => [name, scrub(String(value))])];
    // One at a time, or a retried report could overwrite a later one.
    this.#sending = this.#sending.then(() => this.#send(args));
    await this.#sending;
    this.#inFlight -= 1;
  }

  end(last?: Fields): Promise<void> {
    this.#hasEnded = true;
    return this.flush(last);
  }

  #schedule(delay: number): void {
    clearTimeout(this.#timer);
    // While Valkey is down, reports do not pile up.
    if (!this.#hasEnded)
      this.#timer = setTimeout(() => (this.#inFlight > 0 ? this.#schedule(delay) : this.flush()), delay);
  }
}
