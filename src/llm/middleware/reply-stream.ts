import type { EventBody } from "../../run/reporting/events.js";

/** Makes the token events of a call add up to the text that its middleware returns, however many requests it sends. */
export class ReplyStream {
  readonly #emit: (event: EventBody) => void;
  /** The request whose events are passed on. Others that run at the same time are not streamed. */
  #current: object | undefined;
  /** The text that listeners have. Undefined if they have neither text nor reasoning. */
  #shown: string | undefined;

  constructor(emit: (event: EventBody) => void) {
    this.#emit = emit;
  }

  /** Runs one request, with the function that takes its events. */
  async open<T>(isWithheld: boolean, send: (emit: (event: EventBody) => void) => Promise<T>): Promise<T> {
    const request = {};
    if (!isWithheld && !this.#current) {
      this.#reset();
      this.#current = request;
    }
    try {
      return await send((event) => this.#current === request && this.#show(event));
    } finally {
      if (this.#current === request) this.#current = undefined;
    }
  }

  /** Without `text`, the call has failed. */
  close(text?: string): void {
    this.#current = undefined;
    if (text === this.#shown) return;
    this.#reset();
    if (text) this.#show({ type: "token", text });
  }

  #reset(): void {
    if (this.#shown !== undefined) this.#show({ type: "reset" });
  }

  #show(event: EventBody): void {
    this.#shown = event.type === "reset" ? undefined : (this.#shown ?? "") + (event.type === "token" ? event.text : "");
    this.#emit(event);
  }
}
