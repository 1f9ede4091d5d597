import assert from "node:assert/strict";
import { inspect } from "node:util";
import { answer, type Case } from "./case.js";
import { apiKey, type Exchange } from "./exchange.js";

const maxAbortTime = 2000;
/** A provider that does not stream hands on no text, so the wait for it is short. */
const maxWaitForText = 30;

const sleep = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

function assertNoRetry({ requestCount }: Exchange): void {
  assert.equal(
    requestCount,
    1,
    `The provider sent ${requestCount} requests. It must send one: Troupe does the retries.`,
  );
}

async function assertStops(failure: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<"late">((resolve) => {
    timer = setTimeout(resolve, maxAbortTime, "late");
  });
  const outcome = await Promise.race([failure.then(() => "stopped"), late]).finally(() => clearTimeout(timer));
  assert.equal(outcome, "stopped", `The provider was still running ${maxAbortTime} ms after call.signal fired.`);
}

export const failureCases: Case[] = [
  {
    name: "401 is BAD_KEY",
    reply: { type: "error", status: 401, message: "The API key is not valid." },
    async check(exchange) {
      await exchange.askForError("BAD_KEY");
      assertNoRetry(exchange);
    },
  },
  {
    name: "429 is RATE_LIMITED, with the wait that the server asks for",
    reply: { type: "error", status: 429, message: "Too many requests.", retryAfter: 2 },
    async check(exchange) {
      const { retryAfter } = await exchange.askForError("RATE_LIMITED");
      assert.equal(retryAfter, 2000, `The error's retryAfter must be 2000 (milliseconds), but it is ${retryAfter}.`);
      assertNoRetry(exchange);
    },
  },
  ...([500, 503] as const).map(
    (status): Case => ({
      name: `${status} is MODEL_UNAVAILABLE, and the provider does not retry`,
      reply: { type: "error", status, message: "The server has a problem." },
      async check(exchange) {
        await exchange.askForError("MODEL_UNAVAILABLE");
        assertNoRetry(exchange);
      },
    }),
  ),
  {
    name: "a prompt that is too long is CONTEXT_OVERFLOW",
    reply: {
      type: "error",
      status: 400,
      message: "The prompt is too long. The maximum context length is 4096 tokens.",
    },
    async check(exchange) {
      await exchange.askForError("CONTEXT_OVERFLOW");
    },
  },
  ...(["break", "error"] as const).map(
    (end): Case => ({
      name: `a stream that ${end === "break" ? "ends early" : "reports an error"} is MODEL_UNAVAILABLE, never an answer`,
      reply: answer({ end }),
      async check(exchange) {
        await exchange.askForError("MODEL_UNAVAILABLE");
        assertNoRetry(exchange);
      },
    }),
  ),
  {
    name: "an error does not show the key, even if the server quotes it",
    reply: { type: "error", status: 401, message: `The API key ${apiKey} is not valid.` },
    async check(exchange) {
      const printed = inspect(await exchange.askForFailure(), { depth: 10, maxStringLength: null });
      assert.ok(!printed.includes(apiKey), `The key must not be in the error or its causes: ${printed}`);
    },
  },
  {
    name: "an abort stops a reply that is arriving",
    reply: answer({ end: "hang" }),
    async check(exchange) {
      let isSettled = false;
      const failure = exchange.askForFailure();
      const settle = (): void => {
        isSettled = true;
      };
      failure.then(settle, settle);
      while (exchange.requestCount === 0 && !isSettled) await sleep(1);
      for (let waited = 0; exchange.text === "" && !isSettled && waited < maxWaitForText; waited++) await sleep(1);
      if (isSettled) assert.fail(`The provider must wait for the rest of the reply, but it threw ${await failure}.`);
      exchange.controller.abort();
      await assertStops(failure);
    },
  },
  {
    name: "nothing is sent after an abort",
    reply: answer(),
    async check(exchange) {
      exchange.controller.abort();
      await assertStops(exchange.askForFailure());
      assert.equal(exchange.requestCount, 0, "The provider sent a request although call.signal had fired.");
    },
  },
];
