// What is particular to OpenAI's Responses API and Anthropic's Messages API. provider-contract.slow.test.ts has the rest.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import OpenAI from "openai";
import { Action, Role, UserRequirement } from "troupe";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { CacheBilling } from "../../bench/compare/cache-billing.mjs";
import { StopSequences } from "../../src/llm/providers/http/responses/stop.js";
import { answer, usage } from "../../src/testing/provider-contract/case.js";
import { sendJson } from "../support/server.js";
import { startAnthropic } from "../support/stand-ins/anthropic.js";
import { startChat } from "../support/stand-ins/chat.js";
import { startResponses, toResponse } from "../support/stand-ins/responses.js";
import { askOnce, role, team, write } from "../support/teams.js";
import { adder, toolOf } from "../support/tools.js";

const apis = {
  chat: [startChat, "openai"],
  responses: [startResponses, "openai"],
  messages: [startAnthropic, "anthropic"],
};

/** A stand-in for one API. Each has a port of its own, so nothing that was learned of another applies. */
async function start(api, ...replies) {
  const [startIt, api_type] = apis[api];
  const server = await startIt(...replies);
  onTestFinished(server.close);
  return {
    ...server,
    config: (llm = {}) => ({ llm: { ...server.llm, api_type, api, api_key: "sk-hush-hush", ...llm } }),
  };
}

const call = (id = "call_1", args = '{"a":1,"b":2}') => ({ id, name: "add", arguments: args });
const calling = (fields = {}) => answer({ text: ["Adding."], reasoning: "Hm.", toolCalls: [call()], ...fields });
const refuse = (message, status = 400) => ({ type: "error", status, message });
const messagesOf = ({ warnings }) => warnings.map(({ message }) => message).join("\n");

describe("the Responses API", () => {
  test("OpenAI's own SDK reads the stand-in's stream as the whole response", async () => {
    const { url } = await start("responses", calling());
    const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "stand-in", maxRetries: 0 });
    const stream = client.responses.stream({ model: "m", input: "Hi" });
    const snapshots = [];
    stream.on("response.output_text.delta", ({ snapshot }) => snapshots.push(snapshot));
    expect(await stream.finalResponse()).toMatchObject(toResponse(calling()));
    expect(snapshots).toEqual(["Adding."]);
  });

  test.each([true, false])("gets every item back as it came, and stores nothing (stream: %s)", async (stream) => {
    const server = await start("responses", calling(), answer());
    const { value } = await askOnce(server.config({ stream, think: "high" }), { tools: [adder] });
    const [first, second] = server.requests;
    expect(first).toMatchObject({
      store: false,
      include: ["reasoning.encrypted_content"],
      reasoning: { effort: "high", summary: "auto" },
      tools: [{ type: "function", name: "add", strict: false, parameters: { required: ["a", "b"] } }],
    });
    const result = { type: "function_call_output", call_id: "call_1", output: "3" };
    expect(second.input).toEqual([...first.input, ...toResponse(calling()).output, result]);
    expect([value, second.previous_response_id]).toEqual(["Hello, world.", undefined]);
  });

  test("reasoning that the server cannot decrypt is left out, with the ids that need it", async () => {
    const error = {
      message: "The encrypted content for item rs_1 could not be verified.",
      code: "invalid_encrypted_content",
    };
    const server = await start("responses", calling(), (response) => sendJson(response, 400, { error }), answer());
    expect((await askOnce(server.config(), { tools: [adder] })).value).toBe("Hello, world.");
    expect(JSON.stringify(server.requests[2].input)).not.toMatch(/rs_1|fc_|msg_1/);
    expect(server.requests[2].include).toEqual(["reasoning.encrypted_content"]);
  });

  test("never goes without store: false or its tools", async () => {
    const server = await start("responses", refuse("Invalid value for 'store', beside 'tools'."));
    expect((await askOnce(server.config(), { tools: [adder] })).error.code).toBe("MODEL_REFUSED");
    expect(server.requests).toHaveLength(1);
  });

  test("has no stop, so Troupe cuts the text, and says what else is left out", async () => {
    const server = await start("responses", answer({ text: ["One E", "ND two"], end: "cutOff" }));
    const outcome = await askOnce(server.config({ stop: "END", seed: 1, max_token: 5 }));
    expect([outcome.value.trim(), server.requests[0].max_output_tokens]).toEqual(["One", 16]);
    expect(messagesOf(outcome)).toContain("has no seed");
  });

  test("a text ends at its first stop sequence, however it is cut into pieces", () => {
    const text = fc.string({ unit: fc.constantFrom("a", "b", "c"), maxLength: 4 });
    const property = fc.property(fc.array(text), text.filter(Boolean), (pieces, stop) => {
      let emitted = "";
      const stops = new StopSequences([stop], (piece) => (emitted += piece));
      for (const piece of pieces) stops.add(piece);
      stops.end();
      return emitted === pieces.join("").split(stop)[0];
    });
    fc.assert(property, { seed: 1 });
  });

  test("a model that cannot stop thinking gets a low effort for think: false", async () => {
    const message = "Unsupported value: 'none' is not supported. Supported values are: 'low', 'medium', and 'high'.";
    const server = await start("responses", (response, { reasoning }) =>
      reasoning?.effort === "none"
        ? sendJson(response, 400, { error: { message, param: "reasoning.effort" } })
        : answer(),
    );
    const outcome = await askOnce(server.config({ think: false }));
    expect(server.requests.at(-1).reasoning?.effort).toBe("low");
    expect(messagesOf(outcome)).toContain("low effort");
  });

  test("takes params under the names of Chat Completions", async () => {
    const server = await start("responses", answer());
    const params = { reasoning_effort: "low", response_format: { type: "json_object" }, service_tier: "flex" };
    await askOnce(server.config({ params }));
    expect(server.requests[0]).toMatchObject({
      reasoning: { effort: "low" },
      text: { format: { type: "json_object" } },
      service_tier: "flex",
    });
  });

  test.each([
    ["", {}, "/openai/v1/responses"],
    ["/openai/v1/", {}, "/openai/v1/responses"],
    ["/openai/responses?api-version=2025-04-01-preview", {}, "/openai/responses?api-version=2025-04-01-preview"],
    ["", { api_version: "2025-04-01-preview" }, "/openai/responses?api-version=2025-04-01-preview"],
  ])("on Azure, the address %j with %j", async (path, llm, wanted) => {
    const server = await start("responses", answer());
    await askOnce(server.config({ api_type: "azure", base_url: server.url + path, ...llm }));
    expect(server.details).toMatchObject([{ path: wanted, headers: { "api-key": "sk-hush-hush" } }]);
  });
});

describe("the Messages API", () => {
  test("gets only the config's key, and no header from the SDK's variables", async () => {
    vi.stubEnv("ANTHROPIC_AUTH_TOKEN", "of-another-program");
    vi.stubEnv("ANTHROPIC_CUSTOM_HEADERS", "x-other: of-another-program");
    const server = await start("messages", answer());
    await askOnce(server.config({ headers: { "Anthropic-Beta": "some-feature" } }));
    const [{ headers, path }] = server.details;
    expect(headers).toMatchObject({
      "x-api-key": "sk-hush-hush",
      "anthropic-version": expect.any(String),
      "anthropic-beta": "some-feature",
    });
    expect([path, JSON.stringify(headers).includes("another")]).toEqual(["/v1/messages", false]);
  });

  /** A server that signs each thinking block with all that came before it, and refuses a history that breaks its rules. */
  function startStrict(rounds) {
    const bare = (value) => JSON.stringify(value, (key, part) => (key === "cache_control" ? undefined : part));
    const sign = ({ tools, system }, messages) =>
      createHash("sha256")
        .update(bare([tools, system, messages]))
        .digest("hex");
    let count = 0;
    return start("messages", (_, body) => {
      for (const [at, { role, content }] of body.messages.entries()) {
        const ids = (blocks = [], field) => blocks.flatMap((block) => block[field] ?? []);
        expect([role, content.length > 0]).toEqual([at % 2 === 0 ? "user" : "assistant", true]);
        expect(ids(body.messages[at + 1]?.content, "tool_use_id")).toEqual(ids(content, "id"));
        for (const signature of ids(content, "signature"))
          expect(signature).toBe(sign(body, body.messages.slice(0, at)));
      }
      if (!body.tools) return answer();
      const toolCalls = [{ id: `toolu_${++count}`, name: "read", arguments: JSON.stringify({ page: count }) }];
      return count > rounds ? answer() : calling({ toolCalls, signature: sign(body, body.messages) });
    });
  }
  const reader = toolOf("read", ({ page }) => `${page} `.repeat(400), { input: z.object({ page: z.number() }) });
  const thinkingIn = ({ messages }) => messages.flatMap(({ content }) => content).filter(({ signature }) => signature);

  test.each([false, true])(
    "thinking goes back with its signature, and the API takes a shortened history (compact: %s)",
    async (compact) => {
      const server = await startStrict(12);
      const outcome = await askOnce(
        server.config({ think: true, context_length: 3000, max_token: 500 }),
        {
          tools: [reader],
        },
        { compact },
      );
      const requests = server.requests.filter(({ tools }) => tools);
      expect([outcome.value, requests.length, server.requests.length > 13]).toEqual(["Hello, world.", 13, compact]);
      expect(outcome.warnings.some(({ code }) => code === "HISTORY_TRIMMED")).toBe(!compact);
      const counts = requests.map((request) => thinkingIn(request).length);
      const trimmedAt = counts.indexOf(0, 1);
      expect([counts.slice(0, 4), counts.slice(trimmedAt, trimmedAt + 2)]).toEqual([
        [0, 1, 2, 3],
        [0, 1],
      ]);
      expect(server.requests[1].messages[1].content.map(({ type }) => type)).toEqual(["thinking", "text", "tool_use"]);
    },
  );

  test("a signature that is refused all the same is left out, and thinking stays on", async () => {
    const server = await start(
      "messages",
      calling(),
      refuse("messages.1.content.0: Invalid `signature` in `thinking` block"),
      answer(),
    );
    expect((await askOnce(server.config({ think: true }), { tools: [adder] })).value).toBe("Hello, world.");
    expect([thinkingIn(server.requests[2]), server.requests[2].thinking.type]).toEqual([[], "adaptive"]);
  });

  test("an older model gets a budget for thinking, its own cap, and no temperature beside thinking", async () => {
    const server = await start("messages", (_, { thinking, output_config, max_tokens, temperature }) => {
      if (thinking.type === "adaptive") return refuse("adaptive thinking is not supported on this model");
      if (output_config) return refuse("This model does not support the effort parameter.");
      if (temperature !== undefined) return refuse("`temperature` may only be set to 1 when thinking is enabled.");
      const tooHigh = `max_tokens: ${max_tokens} > 32000, which is the maximum allowed number of output tokens for m-20250805`;
      return max_tokens > 32_000 ? refuse(tooHigh) : answer();
    });
    const config = server.config({ think: "high", temperature: 0.2 });
    expect((await askOnce(config)).value).toBe("Hello, world.");
    expect(server.requests.at(-1)).toMatchObject({
      max_tokens: 32_000,
      thinking: { type: "enabled", budget_tokens: 16_000 },
    });
    await askOnce(config);
    const { length } = server.requests;
    await askOnce(config);
    expect(server.requests.length - length).toBe(1);
  });

  test.each([
    [
      'To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.',
      [{ type: "between_tools" }, undefined],
    ],
    ['"thinking.type.disabled" is not supported for this model.', [undefined, "low"]],
  ])("think: false gets the lowest setting after %j", async (message, sent) => {
    const server = await start("messages", (_, { thinking }) =>
      thinking?.type === "disabled" ? refuse(message) : answer(),
    );
    await askOnce(server.config({ think: false }));
    expect(server.requests.slice(1).map((body) => [body.thinking, body.output_config?.effort])).toEqual([sent]);
  });

  test("a lower cap that did not help is not kept for later calls", async () => {
    let isRefusing = true;
    const server = await start("messages", () => (isRefusing ? refuse("max_tokens is too large.") : answer()));
    expect((await askOnce(server.config())).error.code).toBe("CONTEXT_OVERFLOW");
    isRefusing = false;
    await askOnce(server.config());
    expect(server.requests.at(-1).max_tokens).toBe(64_000);
  });

  test("the tool calls of an answer that failed its schema are not made", async () => {
    const content = [{ type: "tool_use", id: "c", name: "add", input: { a: 1, b: 2 } }];
    const failed = (response) => sendJson(response, 200, { content, stop_reason: "schema_enforcement_failed" });
    const server = await start("messages", (response) => void failed(response), answer());
    const add = vi.fn(() => 3);
    const { value } = await askOnce(server.config(), { tools: [toolOf("add", add, { input: adder.input })] });
    expect([value, add.mock.calls.length]).toEqual(["Hello, world.", 0]);
  });

  test.each([
    ["optional fields and bounds", z.object({ a: z.int().min(1).optional() }), '{"a":1}', true],
    [
      "a union",
      z.object({ a: z.discriminatedUnion("k", [z.object({ k: z.literal("x") }), z.object({ k: z.literal("y") })]) }),
      '{"a":{"k":"x"}}',
      true,
    ],
    ["a record", z.object({ a: z.record(z.string(), z.number()) }), '{"a":{"b":1}}', false],
    ["a value of any type", z.object({ a: z.unknown() }), '{"a":1}', false],
  ])("a schema with %s is enforced only if the API can hold it", async (_, schema, text, isSent) => {
    const server = await start("messages", answer({ text: [text] }));
    expect((await askOnce(server.config(), { schema })).value).toEqual(JSON.parse(text));
    const sent = JSON.stringify(server.requests[0].output_config?.format ?? "");
    expect([sent.includes('"additionalProperties":false'), /"(oneOf|minimum)"/.test(sent)]).toEqual([isSent, false]);
  });

  test("a stream that breaks off is charged for its input and for what it wrote", async () => {
    const server = await start("messages", answer({ text: Array(10).fill("word ".repeat(80)), end: "break" }));
    const outcome = await askOnce(server.config({ max_retries: 0 }));
    expect([outcome.error.code, outcome.usage.inputTokens, outcome.usage.outputTokens > 850]).toEqual([
      "MODEL_UNAVAILABLE",
      1200,
      true,
    ]);
  });

  describe("cache marks", () => {
    async function shareOfPrice(roles, llm = {}) {
      const billing = new CacheBilling();
      let count = 0;
      const server = await start("messages", (_, body) => {
        const {
          input_tokens,
          cache_read_input_tokens: read,
          cache_creation_input_tokens: written,
        } = billing.bill(body);
        const counts = {
          inputTokens: input_tokens + read + written,
          cachedInputTokens: read,
          cacheWriteTokens: written,
        };
        return answer({ text: [`${count++} `.padEnd(2000, "word ")], usage: { ...usage, ...counts } });
      });
      const config = server.config({ input_price: 1, cached_input_price: 0.1, output_price: 0, ...llm });
      const result = await team(roles, { config }).run({ idea: "Tabs or spaces?", n_round: 30 });
      return (result.usage.cost * 1e6) / result.usage.inputTokens;
    }
    const speak = new Action({ name: "Speak", instruction: "Answer the others." });
    const debaters = () =>
      ["Ann", "Bob"].map((name) => new Role({ name, actions: [speak], watch: [UserRequirement, speak] }));

    test("serve a history that grows", async () => {
      expect(await shareOfPrice(debaters())).toBeLessThan(0.25);
    });

    test("serve one long text with a new question each time", async () => {
      const text = Array.from({ length: 100 }, (_, at) => `${at} `.padEnd(1000, "word ")).join("\n\n");
      const asking = role("Ann", async (ctx) => {
        for (let at = 0; at < 20; at++) await ctx.ask([text, `What does part ${at} say?`]);
      });
      expect(await shareOfPrice([asking])).toBeLessThan(0.25);
    });

    test("serve a history that grows by more blocks than the server looks back", async () => {
      const asking = role("Ann", async (ctx) => {
        const history = [];
        for (let turn = 0; turn < 6; turn++) {
          history.push({ role: "user", content: Array(30).fill(`${turn} `.padEnd(4000, "word ")).join("\n\n") });
          history.push({ role: "assistant", content: await ctx.ask([...history]) });
        }
      });
      expect(await shareOfPrice([asking])).toBeLessThan(0.45);
    });

    test("are left out if params has cache_control", async () => {
      const server = await start("messages", answer());
      await askOnce(server.config({ params: { cache_control: null } }));
      expect(JSON.stringify(server.requests[0])).not.toContain("ephemeral");
    });
  });
});

describe.each(["responses", "messages"])("on the API %s", (api) => {
  test("text that middleware takes out of an answer is neither saved nor sent back", async () => {
    const server = await start(api, calling({ text: ["Write to ann@example.org."] }), answer());
    const redact = async (request, next) => {
      const reply = await next(request);
      return { ...reply, text: reply.text.replace(/\S+@\S+/, "her") };
    };
    await askOnce(server.config(), { tools: [adder] }, { use: [{ call: redact }], storage: "saved" });
    const [sent, saved] = [JSON.stringify(server.requests[1]), readFileSync("saved/journal.jsonl", "utf8")];
    expect([sent.includes("Write to her"), sent.includes("signed"), /ann@/.test(sent + saved)]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a big integer in a call keeps its digits, there and back", async () => {
    const look = toolOf("add", ({ a }) => a, { input: z.object({ a: z.string() }) });
    let sentBack = "";
    const server = await start(
      api,
      (response) => {
        const input = '{"a":12345678901234567890}';
        const item = { type: "function_call", call_id: "c", name: "add", arguments: input };
        const block = `{"type":"tool_use","id":"c","name":"add","input":${input}}`;
        response.end(
          api === "responses" ? JSON.stringify({ output: [item] }) : `{"content":[${block}],"stop_reason":"tool_use"}`,
        );
      },
      (_, __, text) => {
        sentBack = text;
        return answer();
      },
    );
    await askOnce(server.config(), { tools: [look] });
    expect(sentBack.match(/12345678901234567890/g)).toHaveLength(2);
  });

  test("a PDF goes in the API's own form", async () => {
    const server = await start(api, answer());
    await askOnce(server.config(), { files: [write("a.pdf", "%PDF-1.4\n")] });
    const data = Buffer.from("%PDF-1.4\n").toString("base64");
    const [{ input, messages }] = server.requests;
    expect((input ?? messages).at(-1).content[0]).toMatchObject(
      input
        ? { type: "input_file", filename: "a.pdf", file_data: `data:application/pdf;base64,${data}` }
        : { type: "document", source: { type: "base64", media_type: "application/pdf", data } },
    );
  });
});

test.each(Object.keys(apis).flatMap((from) => Object.keys(apis).flatMap((to) => (from === to ? [] : [[from, to]]))))(
  "a run that stopped in a tool loop on %s resumes on %s, and repeats nothing",
  async (from, to) => {
    const sameId = (a) => calling({ toolCalls: [call("functions.add:0", `{"a":${a},"b":2}`)] });
    const [first, second] = [await start(from, sameId(1), sameId(2), refuse("No.", 401)), await start(to, answer())];
    const add = vi.fn(({ a, b }) => a + b);
    const options = { tools: [toolOf("add", add, { input: adder.input })] };
    const llm = { api_type: "openai", model: "m", think: true };
    expect((await askOnce(first.config(llm), options, { storage: "saved" })).error.code).toBe("BAD_KEY");
    const { value } = await askOnce(second.config(llm), options, { idea: undefined, recoverPath: "saved" });
    expect([value, add.mock.calls.length, second.requests.length]).toEqual(["Hello, world.", 2, 1]);
    const sent = JSON.stringify(second.requests[0]);
    expect(sent).not.toMatch(/signed|Hm\./);
    if (to !== "chat") expect(new Set(sent.match(/(?<="(call_id|tool_use_id)":")[\w-]+(?=")/g)).size).toBe(2);
  },
);
