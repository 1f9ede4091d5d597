import type { LlmSettings } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import { publicUrl } from "../util/secrets.js";

const defaultTimeout = 600;

/** Ends a call that is silent for too long: `timeout` before its first words, `idle_timeout` between them. */
export class Deadline {
  readonly #llm: LlmSettings;
  readonly #controller: AbortController;
  #timer: NodeJS.Timeout | undefined;
  #hasSpoken = false;
  #stopped = false;

  constructor(llm: LlmSettings, controller: AbortController) {
    this.#llm = llm;
    this.#controller = controller;
  }

  start(): void {
    const { model, base_url, timeout, idle_timeout } = this.#llm;
    const [key, limit] =
      this.#hasSpoken && idle_timeout ? ["idle_timeout", idle_timeout] : ["timeout", timeout || defaultTimeout];
    const who = base_url ? `${model} at ${publicUrl(base_url)}` : model;
    const what = this.#hasSpoken
      ? `stalled for ${limit} s in the middle of its answer`
      : `gave no answer within ${limit} s`;
    const expire = (): void =>
      this.#controller.abort(
        new TroupeError("MODEL_TIMEOUT", `${who} ${what}. If it is only slow, raise ${key} in its config.`),
      );
    clearTimeout(this.#timer);
    this.#timer = setTimeout(expire, limit * 1000);
  }

  /** Whether a piece counts. One that comes after the call has ended does not. */
  heard(piece: string): boolean {
    if (this.#stopped || piece === "") return false;
    if (this.#hasSpoken) this.#timer?.refresh();
    else {
      this.#hasSpoken = true;
      this.start();
    }
    return true;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }
}
