import assert from "node:assert/strict";
import type { LlmSettings } from "../../config/schema.js";
import type { ModelCall, ModelReply, ModelRequest, ModelUsage, Provider } from "../../llm/provider.js";
import { TroupeError } from "../../util/errors.js";
import type { StandIn } from "./stand-in.js";

export const apiKey = "sk-contract-4f9a1c7e2b8d6035";

type Request = Partial<Omit<ModelRequest, "llm">>;

/** A provider and its stand-in, with what the provider has handed on so far. */
export class Exchange {
  readonly llm: LlmSettings;
  readonly controller = new AbortController();
  text = "";
  reasoning = "";
  usage: ModelUsage | undefined;
  readonly #provider: Provider;
  readonly #standIn: StandIn;

  constructor(provider: Provider, standIn: StandIn) {
    this.#provider = provider;
    this.#standIn = standIn;
    this.llm = { api_type: "stand-in", model: "stand-in", api_key: apiKey, ...standIn.llm };
  }

  get requestCount(): number {
    return this.#standIn.requests.length;
  }

  async ask(request: Request = {}): Promise<ModelReply> {
    const call: ModelCall = {
      signal: this.controller.signal,
      text: (piece) => {
        this.text += piece;
      },
      reasoning: (piece) => {
        this.reasoning += piece;
      },
      usage: (usage) => {
        this.usage = usage;
      },
      alive() {},
      warn() {},
      notice() {},
    };
    const messages = [{ role: "user", content: "Say hello." } as const];
    await this.#provider.prepare?.(this.llm, call);
    const reply = (await this.#provider.complete({ llm: this.llm, messages, ...request }, call)) ?? {};
    this.usage = reply.usage ?? this.usage;
    return reply;
  }

  /** What the provider throws. The case fails if it answers. */
  askForFailure(): Promise<unknown> {
    return this.ask().then(
      () => assert.fail(`The provider answered ${JSON.stringify(this.text)}, but it must throw.`),
      (error: unknown) => error,
    );
  }

  async askForError(code: TroupeError["code"]): Promise<TroupeError> {
    const error = await this.askForFailure();
    assert.ok(error instanceof TroupeError, `The provider must throw a TroupeError, but it threw ${error}.`);
    assert.equal(error.code, code, `The error's code must be ${code}, but it is ${error.code}: ${error.message}`);
    return error;
  }

  /** Looks for texts in the last request, in this order, so it works for any wire format. */
  assertSent(what: string, ...texts: string[]): void {
    const body = JSON.stringify(this.#standIn.requests.at(-1)) ?? "no request";
    let position = 0;
    for (const text of texts) {
      position = body.indexOf(text, position);
      assert.ok(position >= 0, `The request must have ${what}, but "${text}" is missing or out of order in ${body}`);
    }
  }
}
