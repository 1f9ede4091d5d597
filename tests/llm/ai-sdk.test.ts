import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import fc from "fast-check";
import { Action, fromLanguageModel, Role, registerProvider, Team } from "troupe";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CacheBilling } from "../../bench/compare/cache-billing.mjs";
import { answer, usage } from "../../src/testing/provider-contract/case.js";
import { aiSdkPackages, claudePackages, geminiPackages } from "../support/ai-sdk.js";
import { checkout } from "../support/cli.js";
import { sse } from "../support/stand-ins/http.js";
import { write } from "../support/teams.js";
import { adder } from "../support/tools.js";

const key = "stand-in-key-0123456789";
const question = { role: "user", content: "Hi" };
const tools = [{ name: "add", description: "Adds.", parameters: { type: "object" } }];
const addCall = { id: "call_1", name: "add", arguments: '{"a":1,"b":2}' };

async function ask(model, llm = {}, request = {}, signal = new AbortController().signal) {
  const seen = { text: "", warnings: [] };
  const call = {
    signal,
    text: (piece) => (seen.text += piece),
    warn: (message) => seen.warnings.push(message),
    reasoning() {},
    alive() {},
    usage() {},
  };
  const settings = { api_type: "sdk", model: model.modelId, ...llm };
  const reply = await fromLanguageModel(model).complete({ llm: settings, messages: [question], ...request }, call);
  return { ...reply, ...seen };
}

/** A real package on its stand-in. */
async function setUp({ createModel, start }, ...replies) {
  const standIn = await start(...(replies.length > 0 ? replies : [answer()]));
  onTestFinished(standIn.close);
  const llm = { ...standIn.llm, api_key: key };
  async function sent(settings, request) {
    await ask(createModel, { ...llm, ...settings }, request);
    return standIn.requests.at(-1);
  }
  return { ...standIn, llm, sent, ask: (settings, ...rest) => ask(createModel, { ...llm, ...settings }, ...rest) };
}

function teamOn(createModel, llm, options) {
  registerProvider("sdk", fromLanguageModel(createModel));
  return new Team({ config: { llm: { ...llm, api_type: "sdk" } }, storage: false, ...options }).hire(
    new Role({ actions: [new Action({ name: "Add", instruction: "Add.", tools: [adder] })] }),
  );
}

const finish = (unified = "stop", raw = unified) => ({ type: "finish", finishReason: { unified, raw } });
const text = (delta, id = "0") => ({ type: "text-delta", id, delta });

/** A model that streams these parts, for what the installed packages never do. */
function mockModel(parts = [finish()], fields = {}) {
  const doStream = vi.fn(async () => ({ stream: ReadableStream.from(parts) }));
  const model = { specificationVersion: "v4", provider: "mock", modelId: "m", doGenerate() {}, doStream, ...fields };
  return Object.assign(model, { options: () => doStream.mock.lastCall[0] });
}

describe.each(aiSdkPackages)("$name", (sdk) => {
  const isClaude = claudePackages.includes(sdk);

  test("a resumed team sends the saved signature back, in its place", async () => {
    const called = answer({ reasoning: "Hm.", signature: "c2ln", text: ["Adding."], toolCalls: [addCall] });
    const { llm, requests } = await setUp(sdk, called, answer());
    const run = (calls, input) => teamOn(sdk.createModel, llm, { storage: "run", budget: { calls } }).run(input);
    expect((await run(1, { idea: "go" })).reason).toBe("budget");
    const result = await run(9, { recoverPath: "run" });
    expect(result).toMatchObject({ output: "Hello, world.", usage: { inputTokens: 2400, outputTokens: 100 } });
    expect(result.usage.cost).toBeGreaterThan(0);
    expect(requests).toHaveLength(2);
    expect(isClaude ? requests[1].messages[1].content : requests[1].contents[1].parts).toMatchObject(
      isClaude
        ? [{ type: "thinking", thinking: "Hm.", signature: "c2ln" }, { text: "Adding." }, { input: { a: 1, b: 2 } }]
        : [
            { text: "Hm.", thought: true },
            { text: "Adding." },
            { functionCall: { args: { a: 1, b: 2 } }, thoughtSignature: "c2ln" },
          ],
    );
    expect(readFileSync("run/journal.jsonl", "utf8")).not.toContain(key);
  });

  test("sends sampling settings and headers, and reports the reply's id, model and usage", async () => {
    const { ask, requests, details, llm } = await setUp(sdk);
    const reply = await ask({
      max_token: 99,
      temperature: 0.5,
      top_k: 3,
      stop: ["END"],
      seed: 7,
      headers: { "x-team": "a" },
    });
    expect(reply).toMatchObject({ id: isClaude ? "msg_1" : "response-1", model: llm.model });
    expect(reply.usage).toMatchObject(
      isClaude ? { cacheWriteTokens: usage.cacheWriteTokens } : { reasoningTokens: usage.reasoningTokens },
    );
    expect(reply.warnings).toEqual(isClaude ? [`${llm.model} does not take seed.`] : []);
    expect(details[0].headers["x-team"]).toBe("a");
    expect(requests[0]).toMatchObject(
      isClaude
        ? { max_tokens: 99, temperature: 0.5, top_k: 3, stop_sequences: ["END"] }
        : { generationConfig: { maxOutputTokens: 99, temperature: 0.5, topK: 3, stopSequences: ["END"], seed: 7 } },
    );
  });

  test("sends the address of an image", async () => {
    const { sent, url } = await setUp(sdk);
    const image = `${url.replace("http", "https")}/cat.png`;
    expect(JSON.stringify(await sent({}, { messages: [{ ...question, images: [image] }] }))).toContain(image);
  });

  test("hides a key that only the model knows", async () => {
    const { llm } = await setUp(sdk, { type: "error", status: 401, message: `Bad key ${key}` });
    const error = await ask(sdk.createModel(llm)).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "BAD_KEY", message: expect.stringContaining("Bad key [redacted]") });
    expect(inspect(error)).not.toContain(key);
  });

  test("an abort closes the connection", async () => {
    const { ask, details } = await setUp(sdk, answer({ end: "hang" }));
    const controller = new AbortController();
    const asked = ask({}, {}, controller.signal);
    await vi.waitUntil(() => details.length > 0, { interval: 2 });
    controller.abort(new Error("Stop."));
    await expect(asked).rejects.toThrow("Stop.");
    await details[0].closed;
  });

  test.each([
    ["is dropped", (response) => response.destroy(), /Cannot reach/],
    [
      "is dropped in the stream",
      (response) => response.writeHead(200).write(":\n\n", () => response.destroy()),
      /broke off/,
    ],
    ["has a garbled piece", (response) => response.writeHead(200).end("data: {no\n\n"), /broke off|answered/],
  ])("a connection that %s is retried", async (_, respond, message) => {
    const { ask } = await setUp(sdk, respond);
    await expect(ask()).rejects.toMatchObject({ code: "MODEL_UNAVAILABLE", message: expect.stringMatching(message) });
  });
});

describe.each(claudePackages)("$name", (sdk) => {
  const messages = [{ role: "system", content: "S" }, question, { role: "assistant", content: "A" }, question];
  const marks = ({ system, messages, cache_control }) => [
    cache_control,
    ...[system, ...messages.map(({ content }) => content)].map((blocks) => blocks.at(-1).cache_control),
  ];

  test("marks the system prompt, the history and the end for the cache, unless params say otherwise", async () => {
    const { sent } = await setUp(sdk);
    const hour = { type: "ephemeral", ttl: "1h" };
    for (const [cacheControl, mark] of [
      [undefined, { type: "ephemeral" }],
      [hour, hour],
      [false, undefined],
    ]) {
      const body = await sent({ params: { anthropic: { cacheControl } } }, { messages });
      expect(marks(body)).toEqual([undefined, mark, undefined, mark, mark]);
    }
    const body = await sent(
      {},
      { messages: [...messages, { role: "assistant", content: "", toolCalls: [{ ...addCall, result: "3" }] }], tools },
    );
    expect(marks(body).map(Boolean)).toEqual([false, true, false, false, false, false, true]);
  });

  test("a transcript that grows within one message is read from the cache", async () => {
    const { sent } = await setUp(sdk);
    const billing = new CacheBilling();
    const bills = [];
    for (const length of [40, 43]) {
      const said = Array.from({ length }, (_, at) => `${at} `.padEnd(1000, "word "));
      const content = [...said, "It is your turn."].join("\n\n");
      const body = await sent({}, { messages: [messages[0], { role: "user", content }] });
      expect(body.messages.map((turn) => turn.content.map(({ text }) => text).join(""))).toEqual([content]);
      bills.push(billing.bill(body));
    }
    expect(bills[1].cache_read_input_tokens).toBeGreaterThan(9000);
  });

  test("think picks the form that the model takes", async () => {
    const { sent } = await setUp(sdk);
    expect((await sent({})).thinking).toBeUndefined();
    expect((await sent({ think: false })).thinking).toEqual({ type: "disabled" });
    for (const model of ["claude-sonnet-4-6", "claude-opus-5"])
      expect(await sent({ think: "high", model })).toMatchObject({
        thinking: { type: "adaptive" },
        output_config: { effort: "high" },
      });
    for (const model of ["claude-haiku-4-5", "claude-sonnet-4-20250514"])
      expect((await sent({ think: true, model })).thinking).toEqual({
        type: "enabled",
        budget_tokens: expect.any(Number),
      });
  });

  test("the params of a request replace single options of the config's", async () => {
    const { sent } = await setUp(sdk);
    const params = { anthropic: { effort: "low", metadata: { userId: "ann" } } };
    expect(
      await sent({ params }, { params: { anthropic: { effort: "high" }, tool_choice: "required" }, tools }),
    ).toMatchObject({
      output_config: { effort: "high" },
      metadata: { user_id: "ann" },
      tool_choice: { type: "any" },
    });
  });
});

describe.each(geminiPackages)("$name", (sdk) => {
  test("think picks the form that the model takes", async () => {
    const { sent } = await setUp(sdk);
    for (const [model, think, expected] of [
      ["gemini-3-flash-preview", "high", { thinkingLevel: "high", includeThoughts: true }],
      ["gemini-3-flash-preview", false, { thinkingLevel: "minimal" }],
      ["gemini-3.8-flash", false, { thinkingLevel: "low" }],
      ["gemini-2.5-flash", true, { thinkingBudget: expect.any(Number), includeThoughts: true }],
      ["gemini-2.5-flash", false, { thinkingBudget: 0 }],
      ["gemini-2.5-pro", false, { thinkingBudget: 128 }],
    ])
      expect((await sent({ model, think })).generationConfig.thinkingConfig).toMatchObject(expected);
  });

  test.each([true, false])("a malformed call goes back to the model, with stream: %s", async (stream) => {
    const body = { candidates: [{ content: {}, finishReason: "MALFORMED_FUNCTION_CALL" }] };
    const { llm, requests } = await setUp(
      sdk,
      (response) => response.end(stream ? sse(body) : JSON.stringify(body)),
      answer(),
    );
    expect((await teamOn(sdk.createModel, { ...llm, stream }).run({ idea: "go" })).output).toBe("Hello, world.");
    expect(requests[1].contents.at(-1).parts[0].functionResponse.response.content).toContain("could not be read");
  });

  test("a rate limit inside a stream is one", async () => {
    const error = { code: 429, message: "Slow down.", status: "RESOURCE_EXHAUSTED" };
    const { ask } = await setUp(sdk, (response) => response.end(sse({ error })));
    await expect(ask()).rejects.toMatchObject({ code: "RATE_LIMITED", message: expect.stringContaining("Slow down.") });
  });
});

// The other code in the docs is compiled without skipLibCheck, which the AI SDK's types need.
test("the example in the docs runs", async () => {
  const page = readFileSync(join(checkout, "docs/custom-providers.md"), "utf8");
  const [code, config] = ["js", "yaml"].map((language) => page.split(`\`\`\`${language}\n`)[1].split("```")[0]);
  const { llm, requests } = await setUp(geminiPackages[0]);
  write("config2.yaml", `${config}  base_url: ${llm.base_url}\n  api_key: ${key}\n`);
  mkdirSync("node_modules");
  symlinkSync(join(checkout, "node_modules/@ai-sdk"), "node_modules/@ai-sdk", "junction");
  const printed = vi.spyOn(console, "log").mockReturnValue();
  await import(write("example.mts", code));
  expect(printed).toHaveBeenCalledWith("Hello, world.");
  expect(requests).toMatchObject([{ serviceTier: "flex" }]);
});

describe("any model", () => {
  test.each([
    ["gemini-2.5-flash", /no language model/],
    [createGoogleGenerativeAI({ baseURL: "http://127.0.0.1:1", apiKey: key }), /Pass one of its models/],
    [mockModel([], { specificationVersion: "v2" }), /specification v2/],
  ])("is checked at once (%#)", (given, message) => {
    expect(() => fromLanguageModel(given)).toThrow(message);
  });

  test("warns of each setting that has no effect", async () => {
    const params = { top_a: 1, thinkingConfig: {}, mock: { fine: 1 }, tool_choice: "any" };
    const llm = { model: "other", proxy: "http://127.0.0.1:1", think: true, repetition_penalty: 1.1, params };
    const { warnings } = await ask(mockModel(undefined, { specificationVersion: "v3" }), llm);
    const subjects = [
      '"model: m"',
      "proxy",
      "tool_choice",
      "repetition_penalty",
      "top_a",
      "thinkingConfig",
      "think has",
    ];
    expect(warnings).toEqual(subjects.map((subject) => expect.stringContaining(subject)));
  });

  test.each([
    [
      "amazon-bedrock",
      "us.anthropic.claude-opus-4-7",
      { bedrock: { reasoningConfig: { type: "adaptive", maxReasoningEffort: "low" } } },
    ],
    [
      "amazon-bedrock",
      "anthropic.claude-haiku-4-5-20251001-v1:0",
      { bedrock: { reasoningConfig: { type: "enabled", budgetTokens: 2048 } } },
    ],
    ["google.vertex.chat", "gemini-4-argon", { vertex: { labels: {}, thinkingConfig: { thinkingLevel: "low" } } }],
    ["openai.responses", "gpt-5.4", { openai: { reasoningEffort: "low", strictJsonSchema: false } }],
  ])("of V3 from %s is given think in its own options (%s)", async (provider, modelId, providerOptions) => {
    const model = mockModel(undefined, { specificationVersion: "v3", provider, modelId });
    await ask(model, { think: "low", params: { vertex: { labels: {} } } }, { schema: { type: "object" } });
    expect(model.options()).toMatchObject({ providerOptions });
    const mark = provider === "amazon-bedrock" ? { bedrock: { cachePoint: { type: "default" } } } : undefined;
    expect(model.options().prompt[0].providerOptions).toEqual(mark);
  });

  test("is not sent an image that it cannot fetch", async () => {
    const model = mockModel();
    const messages = [{ ...question, images: ["https://127.0.0.1:1/cat.png"] }];
    await expect(ask(model, {}, { messages })).rejects.toThrow(/Download it/);
    expect(model.doStream).not.toHaveBeenCalled();
  });

  test.each([
    [
      "warns that it takes no tools",
      [{ type: "stream-start", warnings: [{ type: "unsupported", feature: "tools" }] }],
      "TOOLS_UNSUPPORTED",
    ],
    ["ends with an error", [text("a"), finish("error")], "MODEL_UNAVAILABLE"],
    ["sends a piece of the wrong form", [{ type: "text-delta", textDelta: "a" }, finish()], "MODEL_UNAVAILABLE"],
    ["has an error part with only a text", [{ type: "error", error: "The prompt is too long" }], "CONTEXT_OVERFLOW"],
  ])("fails if it %s", async (_, parts, code) => {
    const model = mockModel(parts);
    await expect(ask(model, {}, { tools })).rejects.toMatchObject({ code });
    expect(model.options().abortSignal.aborted).toBe(true);
  });

  test("is shown the digits of a big integer as it wrote them", async () => {
    const model = mockModel();
    const toolCalls = [{ ...addCall, arguments: '{"a":9007199254740993,"b":2}', result: "ok" }];
    await ask(model, {}, { messages: [question, { role: "assistant", content: "", toolCalls }], tools });
    expect(model.options().prompt[1].content[0].input).toEqual({ a: "9007199254740993", b: 2 });
  });

  test("does not show a key from the environment", async () => {
    vi.stubEnv("MOCK_API_KEY", key);
    const doStream = () => Promise.reject(new Error(`Cannot sign with ${key}`));
    await expect(ask(mockModel([], { doStream }))).rejects.toThrow("Cannot sign with [redacted]");
  });

  test("returns a call that was never finished, but none that the vendor ran", async () => {
    const { toolCalls } = await ask(
      mockModel([
        { type: "tool-call", toolCallId: "a", toolName: "search", input: "{}", providerExecuted: true },
        { type: "tool-input-start", id: "b", toolName: "add" },
        { type: "tool-input-delta", id: "b", delta: '{"a":' },
        finish("tool-calls"),
      ]),
      {},
      { tools },
    );
    expect(toolCalls).toEqual([{ id: "b", name: "add", arguments: '{"a":' }]);
  });

  describe("gets its reply back", () => {
    const signed = (signature) => ({ mock: { signature } });
    const streamOf = (blocks) => [
      ...blocks.flatMap(({ type, text: delta, providerOptions: providerMetadata, ...rest }) =>
        delta === undefined
          ? { type, ...rest, input: "{}", providerMetadata }
          : [
              { type: `${type}-start`, id: "0" },
              ...[...delta].map((piece) => ({ type: `${type}-delta`, id: "0", delta: piece })),
              { type: `${type}-end`, id: "0", providerMetadata },
            ],
      ),
      finish("tool-calls"),
    ];
    async function sentBack(blocks, { content, ...fields } = {}) {
      const reply = JSON.parse(JSON.stringify(await ask(mockModel(streamOf(blocks)), {}, { tools })));
      const toolCalls = reply.toolCalls.map((call) => ({ ...call, result: "3" }));
      const next = mockModel(undefined, fields);
      await ask(
        next,
        {},
        {
          messages: [question, { role: "assistant", content: content ?? reply.text, toolCalls, extra: reply.extra }],
          tools,
        },
      );
      return next.options().prompt[1].content;
    }
    const call = { type: "tool-call", toolCallId: "a", toolName: "add", input: {}, providerOptions: signed("c") };
    const said = { type: "text", text: "Secret.", providerOptions: signed("t") };

    test("part for part, through JSON", async () => {
      const providerOptions = fc.option(fc.string().map(signed), { nil: undefined });
      const block = fc.oneof(
        fc.record({
          type: fc.constantFrom("text", "reasoning"),
          text: fc.string({ unit: "grapheme" }).map((end) => `a${end}`),
          providerOptions,
        }),
        fc.record({ type: fc.constant("custom"), kind: fc.constant("mock.note"), providerOptions }),
        providerOptions.map((options) => ({ ...call, providerOptions: options })),
      );
      const property = fc.asyncProperty(fc.array(block, { maxLength: 5 }), async (blocks) => {
        expect(await sentBack([...blocks, call])).toEqual([...blocks, call]);
      });
      await fc.assert(property, { seed: 20, numRuns: 25 });
    });

    test("with the text as middleware left it", async () => {
      expect(await sentBack([said, call, said], { content: "Hidden." })).toEqual([{ ...said, text: "Hidden." }, call]);
    });

    test("without the signatures of another model", async () => {
      const parts = await sentBack([{ ...said, type: "reasoning" }, said, call], { modelId: "other" });
      expect(parts).toEqual([said, call].map((part) => ({ ...part, providerOptions: undefined })));
    });
  });
});
