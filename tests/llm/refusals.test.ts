// How the errors of real services are read, and what Troupe sends next.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { serverError } from "../../src/llm/providers/http/server-error.js";
import { delta, event, sendJson, sendStream, startServer, startStream } from "../support/server.js";
import { askOnce } from "../support/teams.js";
import { adder } from "../support/tools.js";

const recorded = readFileSync(new URL("../fixtures/server-errors.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const read = (status, message, llm = {}) =>
  serverError({ api_type: "openai", model: "m", ...llm }, "url", { status, body: JSON.stringify({ error: { message } }) });
const refusing = (when, body, status = 400) =>
  startServer((request, response) => (when(request.body) ? sendJson(response, status, body) : '{"a": 1}'));
const end = (reason = "stop") => delta("", reason) + event("[DONE]");

describe("a recorded error", () => {
  test.each(recorded.filter(({ right }) => !right.startsWith("drops")))("$name is $right", ({ status, body, right }) => {
    expect(serverError({ model: "m" }, "url", { status, body: JSON.stringify(body) }).code).toBe(right);
  });

  test.each(recorded.filter(({ right }) => right.startsWith("drops")))("$name $right", async ({ status, body, right }) => {
    const name = right.replace("drops ", "");
    const server = await refusing((sent) => name in sent, body, status);
    const config = server.config({ temperature: 0.5, top_k: 5, think: false, max_token: 99 });
    expect((await askOnce(config, { schema: z.object({ a: z.number() }) })).value).toEqual({ a: 1 });
    const [{ [name]: _, ...rest }, second] = server.requests.map((request) => request.body);
    expect([second, server.requests.length]).toEqual([rest, 2]);
  });
});

describe("other wordings", () => {
  test.each([
    [400, "Your input has 9000 tokens, which is more than this deployment allows.", "CONTEXT_OVERFLOW"],
    [422, "`inputs` tokens + `max_new_tokens` must be <= 4096", "CONTEXT_OVERFLOW"],
    [400, "Invalid 'tools': array too long.", "MODEL_REFUSED"],
    [400, "Invalid 'max_output_tokens': integer below minimum value.", "MODEL_REFUSED"],
    [500, "context deadline exceeded", "MODEL_UNAVAILABLE"],
    [403, "Your team is out of credits.", "QUOTA_EXHAUSTED"],
    [429, "You have hit your monthly spending limit.", "QUOTA_EXHAUSTED"],
    [429, "You exceeded your current quota. Please retry in 12s.", "RATE_LIMITED"],
    [400, "Rate limit exceeded: too many tokens per minute.", "RATE_LIMITED"],
  ])("%i %j is %s", (status, message, code) => {
    expect(read(status, message).code).toBe(code);
  });

  test.each([
    ["Please retry in 38.8s.", 38_800],
    ["Please try again in 1m2.5s. Need more?", 62_500],
    ["Try again in 120ms.", 120],
    ["Please retry after 20 seconds.", 20_000],
    ["Please wait 3 seconds before retrying.", 3000],
    ["Slow down, and use 5 slots.", undefined],
  ])("%j names a wait of %s ms", (message, wait) => {
    expect(read(429, message).retryAfter).toBe(wait);
  });

  test("Gemini's retryDelay is waited for", async () => {
    const body = [{ error: { message: "You exceeded your current quota.", details: [{ retryDelay: "0.05s" }] } }];
    const server = await startServer(({ number }, response) => (number === 1 ? sendJson(response, 429, body) : "Hi"));
    const [{ wait }] = (await askOnce(server.config())).of("retry");
    expect([wait >= 50, wait <= 150]).toEqual([true, true]);
  });

  test.each(["TopP: bad", "top-p has no effect here", "Le paramètre TOP_P est refusé"])("%j drops top_p", async (message) => {
    const server = await refusing((sent) => "top_p" in sent, { message });
    const { warnings } = await askOnce(server.config({ top_p: 0.5, temperature: 0.5 }));
    expect([server.requests[1].body.temperature, warnings.at(-1).message]).toEqual([0.5, "stand-in does not take top_p, so it is left out."]);
  });

  test("an error that repeats the request names only its own field", async () => {
    const server = await startServer(({ body }, response) =>
      "temperature" in body ? sendJson(response, 422, { detail: [{ loc: ["body", "temperature"], input: body }] }) : "Hi",
    );
    await askOnce(server.config({ temperature: 2, seed: 1 }));
    expect(server.requests.map(({ body }) => body.seed)).toEqual([1, 1]);
  });

  test.each([
    ["maxTokens must be between 1 and 4,096 for model-2024", 4096],
    ["The value 9000 of max_tokens is too high.", 4500],
  ])("the cap in %j is lowered to %i, and never dropped", async (message, lowered) => {
    const server = await refusing((sent) => sent.max_tokens > lowered, { error: { message } });
    await askOnce(server.config({ max_token: 9000 }));
    expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([9000, lowered]);
  });

  test("a cap that is refused under both its names ends the call", async () => {
    const server = await refusing(() => true, { error: { message: "Unsupported: max_tokens and max_completion_tokens" } });
    const { error } = await askOnce(server.config({ max_token: 50 }));
    expect([error.code, server.requests.map(({ body }) => body.max_tokens ?? body.max_completion_tokens)]).toEqual(["MODEL_REFUSED", [50, 50]]);
  });

  test("vLLM's least size of a prompt is not taken for its size", async () => {
    const server = await startServer(({ body: { max_tokens } }, response) => {
      const message = `This model's maximum context length is 32768 tokens. However, you requested ${max_tokens} output tokens and your prompt contains at least ${32_769 - max_tokens} input tokens.`;
      return max_tokens + 20_000 > 32_768 ? sendJson(response, 400, { error: { message } }) : "Hi";
    });
    expect((await askOnce(server.config({ max_token: 16_000 }), {}, { prompt: "12345678".repeat(2500) })).value).toBe("Hi");
  });
});

describe("tools beside reasoning, on Chat Completions", () => {
  const message = "Function tools with reasoning_effort are not supported for stand-in in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

  test.each([undefined, "high"])("go with no reasoning, and think: %s stays for other requests", async (think) => {
    const server = await refusing((sent) => sent.tools && sent.reasoning_effort !== "none", { error: { message, param: "reasoning_effort" } });
    for (const tools of [[adder], [adder], []]) await askOnce(server.config({ think }), { tools });
    expect(server.requests.map(({ body }) => body.reasoning_effort)).toEqual([think, "none", "none", think]);
  });

  test("go into the prompt if the model always reasons", async () => {
    const server = await refusing((sent) => sent.tools, { error: { message } });
    expect((await askOnce(server.config(), { tools: [adder] })).error).toBeUndefined();
    expect(server.requests.at(-1).prompt).toContain("<tools>");
  });
});

describe("a garbled tool call goes back to the model", () => {
  const groq = (failed_generation) => ({ error: { message: "Failed to call a function.", code: "tool_use_failed", failed_generation } });

  test.each([
    ["in a 400", (response) => sendJson(response, 400, groq('<function=add>{"a": "one", "b": 2}</function>')), /a: .*number/],
    ["in a stream", (response) => startStream(response).end(event(groq('{"name": "add", "arguments": {"a": 1}}'))), /b: /],
    ["with no text", (response) => sendJson(response, 400, groq("")), /could not be read/],
    ["as a finish reason", (response) => startStream(response).end(end("function_call_filter: MALFORMED_FUNCTION_CALL")), /could not be read/],
  ])("%s", async (_, fail, told) => {
    const server = await startServer(({ number }, response) => (number === 1 ? void fail(response) : "Three"));
    expect((await askOnce(server.config(), { tools: [adder] })).value).toBe("Three");
    expect(server.requests[1].body.messages.at(-1)).toMatchObject({ role: "tool", content: expect.stringMatching(told) });
  });
});

describe("a model that is not there", () => {
  const data = [{ id: "old", created: 1 }, { id: "text-embedding-9", created: 3 }, { id: "stand-in-2", created: 2 }];
  const missing = { error: { message: "The model does not exist or you do not have access to it.", code: "model_not_found" } };
  const start = () => startServer(({ url }, response) => sendJson(response, ...(url === "/v1/models" ? [200, { data }] : [404, missing])));

  test.each(["chat", "responses", "messages"])("on %s is answered with those that the key can use", async (api) => {
    const server = await start();
    const { error } = await askOnce(server.config({ api, api_key: "sk-hush-hush" }));
    expect(error.message).toMatch(/Did you mean "stand-in-2"\? This key can use stand-in-2, old\./);
    expect(server.requests[1].headers.authorization).toBe("Bearer sk-hush-hush");
  });

  test("is named as Troupe's default if it is that", async () => {
    const { error } = await askOnce((await start()).config({ model: "gpt-5.4-mini" }));
    expect(error.message).toMatch(/is Troupe's default, and seems to be gone.*This key can use/);
  });
});

describe("a vendor's own fields", () => {
  async function sentTo(api_type, llm, options = {}) {
    const server = await startServer(() => "Hi");
    await askOnce(server.config({ api_type, ...llm }), options);
    const { model: _, messages: __, stream: ___, stream_options: ____, ...rest } = server.requests.at(-1).body;
    return rest;
  }

  test.each([
    ["openai", { think: false }, { reasoning_effort: "none" }],
    ["deepseek", { think: false }, { thinking: { type: "disabled" } }],
    ["deepseek", { think: "high" }, { thinking: { type: "enabled" }, reasoning_effort: "high" }],
    ["ark", { think: true }, { thinking: { type: "enabled" } }],
    ["dashscope", { think: false }, { enable_thinking: false }],
    ["vllm", { think: false }, { chat_template_kwargs: { enable_thinking: false }, reasoning_effort: "none" }],
    ["mistral", { seed: 7 }, { random_seed: 7 }],
    ["llama_cpp", { repetition_penalty: 1.1 }, { repeat_penalty: 1.1 }],
    ["openrouter", {}, { usage: { include: true } }],
    ["openai", { temperature: 1, params: { temperature: 0, user: "u", tool_choice: "auto" } }, { temperature: 0, user: "u" }],
  ])("%s with %j is sent %j", async (api_type, llm, fields) => {
    expect(await sentTo(api_type, llm)).toEqual(fields);
  });

  test("DeepSeek gets reasoning_content on every earlier turn of the assistant, beside tools", async () => {
    const server = await startServer(() => "Hi");
    const prompt = [{ role: "user", content: "a" }, { role: "assistant", content: "b" }, "c"];
    await askOnce(server.config({ api_type: "deepseek" }), { tools: [adder] }, { prompt });
    expect(server.requests[0].body.messages.find(({ role }) => role === "assistant").reasoning_content).toBe("");
  });

  test("OpenRouter's fragments of reasoning go back as whole blocks", async () => {
    const text = { type: "reasoning.text", index: 0 };
    const encrypted = { type: "reasoning.encrypted", data: "x", index: 1 };
    const details = [{ ...text, text: "One " }, { ...text, text: "two", signature: "" }, { ...text, signature: "s" }, encrypted];
    const tool_calls = [{ id: "a", function: { name: "add", arguments: '{"a":1,"b":2}' } }];
    const deltas = [...details.map((detail) => ({ reasoning_details: [detail] })), { tool_calls }];
    const server = await startServer(({ number }, response) =>
      number > 1 ? "3" : void startStream(response).end(deltas.map((each) => event({ choices: [{ delta: each }] })).join("") + end()),
    );
    await askOnce(server.config(), { tools: [adder] });
    expect(server.requests[1].body.messages.at(-2).reasoning_details).toEqual([{ ...text, text: "One two", signature: "s" }, encrypted]);
  });

  test("Mistral's thinking parts are reasoning", async () => {
    const parts = [{ type: "thinking", thinking: [{ type: "text", text: "Hm." }] }, { type: "text", text: "Hi" }];
    const server = await startServer((_, response) => void startStream(response).end(delta(parts) + end()));
    const { value, of } = await askOnce(server.config());
    expect([value, of("reasoning").map(({ text }) => text)]).toEqual(["Hi", ["Hm."]]);
  });

  test("a stream that Groq stopped early is no answer", async () => {
    const stopped = event({ choices: [], x_groq: { error: "over_capacity" } });
    const server = await startServer((_, response) => void startStream(response).end(delta("Half") + stopped + event("[DONE]")));
    expect((await askOnce(server.config({ max_retries: 0 }))).error.code).toBe("MODEL_UNAVAILABLE");
  });

  test.each([
    [{ cost: 0.25 }, 0.25],
    [{ cost: 0.01, is_byok: true, cost_details: { upstream_inference_cost: 0.24 } }, 0.25],
    [{ cost_in_usd_ticks: 2.5e9 }, 0.25],
  ])("the usage %j costs $%d", async (billed, cost) => {
    const usage = { prompt_tokens: 10, completion_tokens: 5, ...billed };
    const server = await startServer((_, response) => sendStream(response, "Hi", { usage }));
    expect((await askOnce(server.config())).usage.cost).toBeCloseTo(cost);
  });
});

describe("on Azure's own host, behind a proxy on loopback", () => {
  // With http:, the proxy is sent the request itself, and nothing leaves this machine.
  const onVendor = (proxy, llm) => ({ api_type: "azure", base_url: "http://x.openai.azure.com", api_key: "k", proxy, ...llm });

  test("the Responses API is the default, and a model that lacks it gets Chat Completions", async () => {
    const error = { message: "The requested model 'm' is not supported with the Responses API." };
    const proxy = await startServer(({ url }, response) => (url.includes("/responses") ? sendJson(response, 400, { error }) : "Hi"));
    const config = { llm: onVendor(proxy.url, { model: "m" }) };
    expect([(await askOnce(config)).value, (await askOnce(config)).value]).toEqual(["Hi", "Hi"]);
    expect(proxy.requests.map(({ url }) => url.replace(/.*\/openai\/v1/, ""))).toEqual(["/responses", "/chat/completions", "/chat/completions"]);
    expect((await askOnce({ llm: { ...config.llm, api: "responses" } })).error.code).toBe("MODEL_REFUSED");
  });
});
