// Wordings that users of real services have published, and what Troupe sends after each.
import { describe, expect, test } from "vitest";
import { serverError } from "../../src/llm/providers/http/server-error.js";
import { sendJson, startServer } from "../support/server.js";
import { askOnce } from "../support/teams.js";
import { adder } from "../support/tools.js";

const read = (status, error) =>
  serverError({ api_type: "openai", model: "m" }, "url", { status, body: JSON.stringify({ error }) });
const refusing = (when, error, status = 400) =>
  startServer((request, response) => (when(request) ? sendJson(response, status, { error }) : "Hi"));
/** About 40,000 tokens, most of which may be trimmed. */
const prompt = Array.from({ length: 41 }, (_, at) => ({
  role: at % 2 === 0 ? "user" : "assistant",
  content: `${at} `.padEnd(4000, "word "),
}));

describe("a cap on the output that is too high is lowered, and the history stays whole", () => {
  test.each([
    "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model",
    "The maximum tokens you requested exceed the model limit of 8192. Try again with a maximum tokens value lower than 8192.",
    "The model returned the following errors: max_tokens: Input should be less than or equal to 8192",
    "Unable to submit request because it has a maxOutputTokens value of 20000 but the supported range is from 1 (inclusive) to 8193 (exclusive).",
    "max_tokens参数非法：限制数值范围[1,8192]",
    "too many tokens: max tokens must be less than or equal to 8192, the maximum output length for this model - received 20000.",
    "The parameter `max_tokens` specified in the request are not valid: integer above maximum value, expected a value <= 8192, but got 20000",
    "max_tokens for `llama-3.1-8b-instant` must be less than or equal to 8192",
    "max_tokens: 20000 > 8192, which is the maximum allowed number of output tokens for claude-3-opus-20240229",
  ])("%s", async (message) => {
    const server = await refusing(({ body }) => body.max_tokens > 8192, { message });
    await askOnce(server.config({ max_token: 20_000 }), {}, { prompt });
    const [first, second] = server.requests;
    expect([server.requests.length, second?.body.max_tokens, second?.prompt === first.prompt]).toEqual([2, 8192, true]);
  });
});

describe("a prompt that is too long is trimmed, and the cap stays", () => {
  test.each([
    ["tokens in request more than max tokens allowed", 30_000],
    ["invalid params, context window exceeds limit", 30_000],
    ["Prompt too long", 30_000],
    ["Your input exceeds the context window of this model. Please adjust your input and try again.", 30_000],
    ["Invalid 'messages[5].content': string too long. Expected a string with maximum length 10485760.", 30_000],
    ["prompt token count of 41000 exceeds the limit of 8192", 8192],
    ["[400] Messages have 41000 tokens, which exceeds the max limit of 8192 tokens.", 8192],
    ["Input length 41000 exceeds maximum allowed token size 8192", 8192],
    ["Input length 41000 exceeds the maximum allowed input length of 8192 tokens.", 8192],
    ["Prompt too long: 41000 tokens exceeds max_seq_len 8192 (leave room for output tokens)", 8192],
    ["Prompt has 41,000 tokens, but the configured context size is 8,192 tokens", 8192],
    ["Too many tokens: the total number of tokens in the prompt exceeds the limit of 8192.", 8192],
    [
      "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 41000 `inputs` tokens and 1000 `max_new_tokens`",
      8192,
    ],
    ["The input token count (41000) exceeds the maximum number of tokens allowed (8192).", 8192],
    ["This model's maximum prompt length is 8192 but the request contains 41000 tokens.", 8192],
  ])("%s", async (message, window) => {
    const server = await refusing((request) => request.prompt.length / 4 + 1000 > window, { message });
    const { value } = await askOnce(server.config({ max_token: 1000 }), {}, { compact: false, prompt });
    expect([value, server.requests.map(({ body }) => body.max_tokens)]).toEqual(["Hi", [1000, 1000]]);
  });
});

test.each([
  [429, "The usage limit has been reached", "QUOTA_EXHAUSTED"],
  [429, "Your account is not active, please check your billing details on our website.", "QUOTA_EXHAUSTED"],
  [429, "Subscription quota exceeded. You can continue using free models.", "QUOTA_EXHAUSTED"],
  [429, "Insufficient balance or no resource package. Please recharge.", "QUOTA_EXHAUSTED"],
  [403, "Key limit exceeded (total limit)", "QUOTA_EXHAUSTED"],
  [403, "Your newly created team doesn't have any credits or licenses yet.", "QUOTA_EXHAUSTED"],
  [401, "Insufficient balance. Manage your billing here", "QUOTA_EXHAUSTED"],
  [400, "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0", "QUOTA_EXHAUSTED"],
  [429, "Tokens per minute limit exceeded - too many tokens processed", "RATE_LIMITED"],
  [429, "This request would exceed your organization's rate limit of 80,000 input tokens per minute.", "RATE_LIMITED"],
  [
    429,
    "Rate limit reached on tokens per day (TPD): Limit 100000, Used 97050, Requested 3619. Please try again in 9m38.016s. Upgrade to Dev Tier today at https://console.groq.com/settings/billing",
    "RATE_LIMITED",
  ],
  [400, "ThrottlingException: Too many tokens, please wait before trying again.", "RATE_LIMITED"],
  [200, "Too many tokens, please wait before trying again.", "RATE_LIMITED"],
  [200, "You exceeded your current quota. Please retry in 12s.", "RATE_LIMITED"],
  [503, "Service unavailable: too many tokens in flight", "MODEL_UNAVAILABLE"],
  [
    400,
    "Invalid 'messages[3].tool_calls[0].id': string too long. Expected a string with maximum length 40, but got a string with length 81 instead.",
    "MODEL_REFUSED",
  ],
  [400, "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64.", "MODEL_REFUSED"],
  [400, "Function calling is not enabled for models/gemma-3-27b-it", "TOOLS_UNSUPPORTED"],
  [400, "Function call is not supported for this model.", "TOOLS_UNSUPPORTED"],
  [400, "model features function calling not support", "TOOLS_UNSUPPORTED"],
  [400, "tools is not supported in this model.", "TOOLS_UNSUPPORTED"],
])("%i %j is %s", (status, message, code) => {
  expect(read(status, { message }).code).toBe(code);
});

test.each(["insufficient funds", "the context window", "a rate limit", "an invalid API key", "tool_use_failed"])(
  "an error that repeats a prompt or an answer about %s is not read as that",
  (text) => {
    const inAnswer = { message: "Failed to generate JSON.", code: "json_validate_failed", failed_generation: text };
    const detail = [{ loc: ["body", "seed"], msg: "Extra inputs are not permitted", input: { messages: [text] } }];
    const inPrompt = serverError({ model: "m" }, "url", { status: 422, body: JSON.stringify({ detail }) });
    expect([read(400, inAnswer).code, inPrompt.code]).toEqual(["MODEL_REFUSED", "MODEL_REFUSED"]);
  },
);

describe("a field of params", () => {
  const wrapped = { message: "Provider returned error", code: 400, metadata: { raw: "Bad request" } };

  test.each([
    ["provider", { data_collection: "deny" }, wrapped],
    ["metadata", { team: "a" }, wrapped],
    ["store", false, { message: "Unknown parameter: 'store'." }],
    ["max_completion_tokens", 50, { message: "Unknown parameter: 'max_completion_tokens'." }],
  ])("%s: %j is not dropped", async (name, value, error) => {
    const server = await refusing(({ body }) => name in body, error);
    const outcome = await askOnce(server.config({ params: { [name]: value } }));
    expect([outcome.error?.code, server.requests.length]).toEqual(["MODEL_REFUSED", 1]);
  });

  test("is dropped if it is a key of the error's details", async () => {
    const server = await refusing(({ body }) => "verbosity" in body, { details: { verbosity: ["is unknown"] } });
    expect((await askOnce(server.config({ params: { verbosity: "low" } }))).value).toBe("Hi");
  });
});

test("a key that may not use the default model is told which it can use", async () => {
  const error = { message: "Project `proj_a` does not have access to model `gpt-5.4-mini`", code: "model_not_found" };
  const server = await startServer(({ url }, response) =>
    sendJson(response, ...(url === "/v1/models" ? [200, { data: [{ id: "other" }] }] : [403, { error }])),
  );
  const { message } = (await askOnce(server.config({ model: "gpt-5.4-mini" }))).error;
  expect(message).toMatch(/is Troupe's default.*This key can use other\./);
});

test("a call that Ollama cannot parse goes back to the model", async () => {
  const server = await refusing(({ number }) => number === 1, "error parsing tool call: raw='{\"a\":', err=EOF", 500);
  const { value } = await askOnce(server.config({ api_type: "ollama" }), { tools: [adder] });
  expect([value, server.requests[1].body.messages.at(-1)]).toMatchObject([
    "Hi",
    { role: "tool", content: expect.stringMatching(/could not be read/) },
  ]);
});

describe("Chat Completions is used if only the Responses API is refused", () => {
  async function ask(status, message) {
    const proxy = await refusing(({ url }) => url.includes("/responses"), { message }, status);
    // With http:, the proxy is sent the request itself, and nothing leaves this machine.
    const llm = { api_type: "azure", base_url: "http://x.openai.azure.com", api_key: proxy.url, proxy: proxy.url };
    return { ...(await askOnce({ llm: { ...llm, model: `m${status}` } })), requests: proxy.requests.length };
  }

  test.each([
    [401, "You have insufficient permissions for this operation. Missing scopes: api.responses.write."],
    [400, "The requested model '-' with deployment name - does not exist."],
    [404, "Azure OpenAI Responses API is not enabled in this region."],
  ])("%i %s", async (status, message) => {
    expect(await ask(status, message)).toMatchObject({ value: "Hi", requests: 2 });
  });

  test("but not after a wrong key", async () => {
    expect(await ask(401, "Incorrect API key provided.")).toMatchObject({ error: { code: "BAD_KEY" }, requests: 1 });
  });
});
