import Anthropic from "@anthropic-ai/sdk";
import { fromLanguageModel, TroupeError } from "troupe";
import { providerContract } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { http } from "../../src/llm/providers/http/index.js";
import { ollama } from "../../src/llm/providers/http/ollama.js";
import { answer } from "../../src/testing/provider-contract/case.js";
import { aiSdkPackages } from "../support/ai-sdk.js";
import { startAnthropic, toMessage } from "../support/stand-ins/anthropic.js";
import { startChat } from "../support/stand-ins/chat.js";
import { startOllamaChat } from "../support/stand-ins/ollama.js";
import { startResponses } from "../support/stand-ins/responses.js";

async function startMessages(reply) {
  const standIn = await startAnthropic(reply);
  return { ...standIn, llm: { ...standIn.llm, api_type: "anthropic", api: "messages" } };
}

const providers = [
  { name: "Chat Completions", provider: http, start: startChat },
  { name: "Responses", provider: http, start: startResponses },
  { name: "Messages", provider: http, start: startMessages },
  { name: "Ollama", provider: ollama, start: startOllamaChat, without: ["cache", "refusals"] },
  ...aiSdkPackages.map(({ name, createModel, start }) => ({
    name: `AI SDK, ${name}`,
    provider: fromLanguageModel(createModel),
    start,
  })),
];

/** The cases that read an answer, which has another form when it is not streamed. */
const readsAnswer = /pieces|reasoning|usage|cut off|refusal|calls are read|extra|ends early/;

describe.each(providers)("$name", ({ provider, start, without }) => {
  for (const { name, run } of providerContract(provider, start, { without })) test(name, run);

  async function startWithoutStream(reply) {
    const standIn = await start(reply);
    return { ...standIn, llm: { ...standIn.llm, stream: false } };
  }
  for (const { name, run } of providerContract(provider, startWithoutStream, { without }))
    if (readsAnswer.test(name)) test(`with stream: false, ${name}`, run);
});

describe("Anthropic's own SDK", () => {
  async function readStream(reply) {
    const { url, close } = await startAnthropic(reply);
    onTestFinished(close);
    const { messages } = new Anthropic({ baseURL: url, apiKey: "stand-in", maxRetries: 0 });
    const request = { model: "claude-sonnet-4-6", max_tokens: 100, messages: [{ role: "user", content: "Hi" }] };
    return messages.stream(request).finalMessage();
  }

  test.each([
    answer({ reasoning: "Hm.", signature: "c2ln", toolCalls: [{ id: "a", name: "add", arguments: '{"x":[1,2]}' }] }),
    answer({ end: "cutOff" }),
    answer({ text: [], end: "refusal" }),
  ])("reads the stand-in's stream that ends with $end as the whole message", async (reply) => {
    expect(await readStream(reply)).toMatchObject(toMessage(reply));
  });

  test.each([
    ["break", /ended without/],
    ["error", /overloaded_error/],
  ])("refuses the stream that ends with %s", async (end, message) => {
    await expect(readStream(answer({ end }))).rejects.toThrow(message);
  });
});

describe("the contract itself", () => {
  const codes = { 400: "CONTEXT_OVERFLOW", 401: "BAD_KEY", 429: "RATE_LIMITED" };
  let mock = {};
  function startMock(reply) {
    mock = { reply, requests: [], close: vi.fn() };
    return mock;
  }

  /** A correct provider for an API in memory. */
  async function complete({ llm, ...request }, call) {
    const { reply, requests } = mock;
    call.signal.throwIfAborted();
    requests.push(structuredClone(request));
    if (reply.type === "error") {
      const message = reply.message.replace(llm.api_key, "");
      throw new TroupeError(codes[reply.status] ?? "MODEL_UNAVAILABLE", message, {
        retryAfter: reply.retryAfter * 1000,
      });
    }
    const { reasoning = "", text, end, usage, toolCalls, signature } = reply;
    call.reasoning(reasoning);
    for (const piece of text) call.text(piece);
    if (end === "hang") await new Promise((_, reject) => call.signal.addEventListener("abort", reject));
    if (end === "break" || end === "error") throw new TroupeError("MODEL_UNAVAILABLE", "It broke off.");
    return {
      usage,
      toolCalls,
      cutOff: end === "cutOff",
      refusal: end === "refusal" ? "no" : undefined,
      extra: { signature },
    };
  }

  const casesOf = (complete, options) =>
    providerContract({ takesTools: true, takesFiles: true, complete }, startMock, options);

  async function failures(cases) {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const failed = [];
    for (const { name, run } of cases) {
      await Promise.all([
        run().catch(() => failed.push(name)),
        name.includes("abort") && vi.advanceTimersByTimeAsync(3000),
      ]);
      expect(mock.close).toHaveBeenCalledOnce();
    }
    return failed;
  }

  const withRequest = (change) => (request, call) => complete({ ...request, ...change(request) }, call);
  const withMessages = (change) =>
    withRequest(({ messages }) => ({ messages: messages.map((m) => ({ ...m, ...change(m) })) }));
  const withCall = (change) => (request, call) => complete(request, { ...call, ...change(call) });
  const withReply = (change) => (request, call) =>
    complete(request, call).then((reply) => ({ ...reply, ...change(reply) }));
  const onError = (handle) => (request, call) => complete(request, call).catch((error) => handle(error, request, call));
  const rethrow = (change) => onError((error, request) => Promise.reject(change(error, request)));
  const withUsage = (change) => withReply(({ usage }) => ({ usage: { ...usage, ...change } }));
  const broken = [
    ["trims its pieces", withCall((call) => ({ text: (piece) => call.text(piece.trim()) })), ["pieces of text"]],
    [
      "reverses the messages",
      withRequest(({ messages }) => ({ messages: messages.toReversed() })),
      ["in order", "go back with their"],
    ],
    ["gives reasoning as text", withCall((call) => ({ reasoning: call.text })), ["reasoning is kept"]],
    ["leaves the cache out of the input", withUsage({ inputTokens: 50 }), ["usage counts"]],
    ["reports no cache reads", withUsage({ cachedInputTokens: undefined }), ["was cached"]],
    ["hides a cut-off", withReply(() => ({ cutOff: false })), ["cut off"]],
    ["hides a refusal", withReply(() => ({ refusal: undefined })), ["refusal"]],
    ["offers no tools", withRequest(() => ({ tools: undefined })), ["tools are offered"]],
    [
      "drops results",
      withMessages((m) => ({ toolCalls: m.toolCalls?.map(({ result: _, ...call }) => call) })),
      ["go back with their"],
    ],
    ["drops extra fields", withMessages(() => ({ extra: undefined })), ["extra fields"]],
    ["has a Map in extra", withReply(({ extra }) => ({ extra: { ...extra, seen: new Map() } })), ["extra fields"]],
    ["drops the schema", withRequest(() => ({ schema: undefined })), ["schema is sent"]],
    ["drops images and files", withMessages(() => ({ images: [], files: [] })), ["image", "PDF"]],
    [
      "changes the request",
      withRequest(({ messages }) => void Object.assign(messages[0], { seen: true })),
      ["a schema is not changed", "tools is not changed"],
    ],
    [
      "throws plain errors",
      rethrow(({ message }) => new Error(message)),
      ["401", "429", "500", "503", "too long", "ends early", "reports an error"],
    ],
    ["drops the wait", rethrow(({ code, message }) => new TroupeError(code, message)), ["429"]],
    [
      "retries",
      onError((_, request, call) => complete(request, call)),
      ["401", "429", "500", "503", "ends early", "reports an error"],
    ],
    [
      "accepts a broken stream",
      onError((error) => (error.message === "It broke off." ? {} : Promise.reject(error))),
      ["ends early", "reports an error"],
    ],
    [
      "keeps the key in a cause",
      rethrow((error, { llm }) => Object.assign(error, { cause: { headers: { key: llm.api_key } } })),
      ["show the key"],
    ],
    [
      "ignores the signal",
      withCall(() => ({ signal: new AbortController().signal })),
      ["abort stops", "after an abort"],
    ],
  ];

  test("passes a correct provider on a mock", async () => {
    expect(await failures(casesOf(complete))).toEqual([]);
  });

  test.each(broken)("fails a provider that %s", async (_, complete, names) => {
    const cases = casesOf(complete).filter(({ name }) => names.some((part) => name.includes(part)));
    expect(await failures(cases)).toEqual(names.map((part) => expect.stringContaining(part)));
  });

  test("has no case that none of those providers fails", () => {
    const failed = broken.flatMap(([, , names]) => names);
    expect(casesOf(complete).filter(({ name }) => !failed.some((part) => name.includes(part)))).toEqual([]);
  });

  test("leaves out what a provider does not have, and refuses a feature that it does not know", () => {
    const names = providerContract({ complete }, startMock, { without: ["images"] }).map(({ name }) => name);
    expect(names.filter((name) => /tool|extra|PDF|image/.test(name))).toEqual([]);
    expect(names).toContain("a schema is sent");
    expect(() => casesOf(complete, { without: ["pictures"] })).toThrow(/without/);
  });
});
