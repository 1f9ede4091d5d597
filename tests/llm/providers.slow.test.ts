import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { delta, event, sendJson, sendStream, startServer, startStream } from "../support/server.js";
import { askOnce, role, team, write } from "../support/teams.js";

const done = event("[DONE]");
const usage = { prompt_tokens: 7, completion_tokens: 3 };
const now = { "retry-after": "0" };
const streaming = (body) => startServer((_, response) => void startStream(response).end(body));
const crowd = (size, config) =>
  team(
    Array.from({ length: size }, (_, index) => role(`R${index}`, (ctx) => ctx.ask("?"))),
    { config },
  );

describe("addresses", () => {
  test.each(["", "/", "/api", "/api/", "/api/chat", "/v1", "/ollama", "/ollama/api/chat"])(
    "Ollama at %j",
    async (suffix) => {
      const path = `${suffix.startsWith("/ollama") ? "/ollama" : ""}/api/chat`;
      const server = await startServer(({ url }, response) =>
        url === path ? "ok" : void response.writeHead(404).end("404 page not found"),
      );
      expect((await askOnce(server.config({ api_type: "ollama", base_url: server.url + suffix }))).value).toBe("ok");
      expect(server.requests).toHaveLength(1);
    },
  );

  test.each([
    ["ollama", 404, "/wrong/api/chat"],
    ["ollama", 200, "/wrong/api/chat"],
    ["openai", 404, "/wrong/chat/completions"],
    ["openai", 200, "/wrong/chat/completions"],
  ])("a wrong %s path that answers %i shows the URL, the status and the body", async (api_type, status, path) => {
    const server = await startServer(
      (_, response) => void response.writeHead(status, { "content-type": "text/html" }).end("<h1>Not here</h1>"),
    );
    const printed = [vi.spyOn(console, "log"), vi.spyOn(console, "warn")];
    const { error } = await askOnce(server.config({ api_type, base_url: `${server.url}/wrong` }));
    expect(error.message).toMatch(
      new RegExp(`Ann .*stand-in at ${server.url}${path} answered ${status}.*Not here.*base_url`),
    );
    expect([server.requests.length, ...printed.flatMap((spy) => spy.mock.calls)]).toEqual([1]);
  });

  test("Azure gets its deployment, version and header", async () => {
    const server = await startServer(() => "ok");
    const { usage: spent } = await askOnce(
      server.config({
        api_type: "azure",
        base_url: server.url,
        api_key: "k",
        api_version: "2024-02-01",
        model: "mine",
        pricing_plan: "gpt-4o",
      }),
    );
    expect(server.requests).toMatchObject([
      { url: "/openai/deployments/mine/chat/completions?api-version=2024-02-01", headers: { "api-key": "k" } },
    ]);
    expect(spent.cost).toBeGreaterThan(0);
  });

  test("a login and a query in the URL are sent, and never shown", async () => {
    const server = await startServer((_, response) => sendJson(response, 400, { error: "no" }));
    const { error } = await askOnce(
      server.config({ base_url: `${server.url.replace("//", "//me:p%40ss@")}/v1?token=hush` }),
    );
    expect(server.requests).toMatchObject([
      { url: "/v1/chat/completions?token=hush", headers: { authorization: `Basic ${btoa("me:p@ss")}` } },
    ]);
    expect(inspect(error)).not.toMatch(/hush|p%40ss/);
  });

  test.each(["openai", "ollama"])("%s goes through the proxy", async (api_type) => {
    const [server, proxy] = [await startServer(() => "direct"), await startServer(() => "proxied")];
    expect((await askOnce(server.config({ api_type, proxy: proxy.url }))).value).toBe("proxied");
    expect(proxy.requests[0].url).toContain(server.url);
  });
});

describe("errors", () => {
  test("a missing Ollama model says how to fetch it, and a missing server how to start it", async () => {
    const server = await startServer((_, response) => sendJson(response, 404, { error: "model 'stand-in' not found" }));
    expect((await askOnce(server.config({ api_type: "ollama" }))).error.message).toContain("ollama pull stand-in");
    server.close();
    const { error } = await askOnce(server.config({ api_type: "ollama", max_retries: 1 }));
    expect(error).toMatchObject({
      code: "MODEL_UNAVAILABLE",
      message: expect.stringMatching(/ECONNREFUSED.*ollama serve/),
    });
  });

  test.each([
    [401, { message: "Incorrect API key provided: sk-hush-hush" }, "BAD_KEY"],
    [400, { message: "API key not valid: sk-hush-hush" }, "BAD_KEY"],
    [429, { code: "insufficient_quota", message: "No credit on sk-hush-hush" }, "QUOTA_EXHAUSTED"],
    [402, { message: "Pay up" }, "QUOTA_EXHAUSTED"],
    [400, { message: "Bad request" }, "MODEL_REFUSED"],
    [500, { message: "image input is not supported - hint: you may need to provide the mmproj" }, "MODEL_REFUSED"],
  ])("%i %j is not retried, and never shows the key", async (status, error, code) => {
    const server = await startServer((_, response) => sendJson(response, status, { error }));
    const outcome = await askOnce(server.config({ api_key: "sk-hush-hush" }));
    expect(outcome.error).toMatchObject({
      code,
      status,
      role: "Ann",
      message: expect.stringContaining(error.message.slice(0, 6)),
    });
    expect(inspect([outcome.error, outcome.events], { depth: 9 })).not.toContain("hush");
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    ["openai", `: ping\n\n${event({ error: { message: "context too small" } })}`],
    ["openai", `: ping\n\nerror: {"code":500,"message":"context too small"}\n\n`],
    ["openai", `${delta("half")}event: error\ndata: {"message":"context too small"}\n\n${done}`],
    ["ollama", '{"error":"context too small"}\n'],
  ])("a failure inside a %s stream is raised in the server's words (%#)", async (api_type, body) => {
    const server = await streaming(body);
    const { error } = await askOnce(server.config({ api_type, context_length: 4096 }));
    expect(error).toMatchObject({ code: "CONTEXT_OVERFLOW", message: expect.stringContaining("context too small") });
    expect(server.requests.filter(({ prompt }) => prompt)).toHaveLength(1);
  });

  test("an overflow sent as 500 is not retried unchanged", async () => {
    const server = await startServer((_, response) =>
      sendJson(response, 500, { error: { message: "the request exceeds the available context size" } }),
    );
    expect((await askOnce(server.config())).error.code).toBe("CONTEXT_OVERFLOW");
    expect(server.requests).toHaveLength(1);
  });
});

describe("usage", () => {
  const finish = (more, inChoice) => event({ choices: [{ delta: {}, finish_reason: "stop", ...inChoice }], ...more });

  test.each([
    [finish({ usage: null }) + event({ choices: [], usage }), false],
    [finish({}, { usage }), false],
    [finish({ usage }) + event({ usage: null }), false],
    [finish({ usage: null }), true],
    [finish({ usage: {} }), true],
    [finish({ usage: { prompt_tokens: "many", completion_tokens: null } }), true],
    [finish({}), true],
  ])("%j never costs a second request", async (ending, estimated) => {
    const server = await streaming(delta("Hello there") + ending + done);
    const { value, of } = await askOnce(server.config());
    expect([value, server.requests.length]).toEqual(["Hello there", 1]);
    expect(of("callEnd")[0].usage).toMatchObject(
      estimated ? { estimated, outputTokens: 3 } : { inputTokens: 7, outputTokens: 3 },
    );
  });

  test("cached input is priced as such, from the config or the price list", async () => {
    const cached = (cached_tokens) => ({
      prompt_tokens: 1000,
      completion_tokens: 100,
      prompt_tokens_details: { cached_tokens },
    });
    const server = await startServer(({ number }, response) =>
      sendStream(response, "ok", { usage: cached(number === 3 ? 0 : 800) }),
    );
    const cost = async (llm) => (await askOnce(server.config(llm))).usage.cost;
    expect(await cost({ input_price: 10, cached_input_price: 1, output_price: 20 })).toBe(0.0048);
    expect([await cost({ model: "gpt-4o" }), await cost({ model: "gpt-4o" })]).toEqual([0.0025, 0.0035]);
  });
});

describe("dialects", () => {
  test("only what the user set is sent, and a refused parameter is renamed or dropped, once", async () => {
    const server = await startServer(({ body }, response) => {
      const param = ["max_tokens", "temperature"].find((name) => name in body);
      return param
        ? sendJson(response, 400, { error: { message: "No.", code: "unsupported_parameter", param } })
        : "ok";
    });
    const twice = role("A", async (ctx) => (await ctx.ask("1")) + (await ctx.ask("2")));
    const { warnings } = await team([twice], { config: server.config({ max_token: 50, temperature: 0 }) }).run({
      idea: "go",
    });
    expect(server.requests).toHaveLength(4);
    expect(Object.keys(server.requests[3].body).sort()).toEqual([
      "max_completion_tokens",
      "messages",
      "model",
      "stream",
      "stream_options",
    ]);
    expect(warnings.map(({ message }) => message)).toEqual([
      expect.stringContaining("max_completion_tokens"),
      expect.stringContaining("temperature"),
    ]);
  });

  test("a server that forbids stream_options, or ignores stream, still works", async () => {
    const server = await startServer(({ body }, response) =>
      body.stream_options
        ? sendJson(response, 422, {
            message: { detail: [{ type: "extra_forbidden", loc: ["body", "stream_options"] }] },
          })
        : sendJson(response, 200, {
            choices: [{ message: { content: "whole", reasoning_content: "hmm" }, finish_reason: "stop" }],
            usage,
          }),
    );
    const { value, of, warnings } = await askOnce(server.config());
    expect([value, of("reasoning")[0].text, warnings]).toEqual(["whole", "hmm", []]);
  });

  test("there is one leading system message, and the turns alternate", async () => {
    const server = await startServer(() => "ok");
    const turn = (speaker, content) => ({ role: speaker, content });
    const prompt = [
      turn("assistant", "a1"),
      turn("system", "s1"),
      "u1",
      turn("user", "u2"),
      turn("system", "s2"),
      turn("assistant", "a2"),
    ];
    await askOnce(server.config(), {}, { prompt });
    await askOnce(server.config({ use_system_prompt: false }));
    expect(
      server.requests.map(({ body }) => body.messages.map(({ role: by, content }) => `${by}: ${content}`)),
    ).toEqual([
      ["system: s1\n\ns2", "user: Begin.", "assistant: a1", "user: u1\n\nu2", "assistant: a2", "user: Go on."],
      ["user: You are Ann.\n\nHello"],
    ]);
  });

  test("images go in, in each protocol's form", async () => {
    const server = await startServer(() => "ok");
    const images = [write("dot.PNG", "abc"), { data: Buffer.from("xyz"), type: "image/jpeg" }];
    for (const api_type of ["openai", "ollama"]) await askOnce(server.config({ api_type }), { images });
    const [openai, ollama] = server.requests.map(({ body }) => body.messages.at(-1));
    expect(openai.content.map((part) => part.text ?? part.image_url.url)).toEqual([
      "Hello",
      "data:image/png;base64,YWJj",
      "data:image/jpeg;base64,eHl6",
    ]);
    expect(ollama).toMatchObject({ content: "Hello", images: ["YWJj", "eHl6"] });
    expect((await askOnce(server.config(), { images: ["gone.png"] })).error.message).toContain("gone.png");
  });
});

describe("time", () => {
  test.each(["openai", "ollama"])(
    "the timeout of Node's own fetch does not apply to %s, and ours does",
    async (api_type) => {
      const usual = getGlobalDispatcher();
      setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
      onTestFinished(() => setGlobalDispatcher(usual));
      const server = await startServer(() => sleep(1300, "slow"));
      const [patient, hasty] = await Promise.all(
        [900, 0.1].map((timeout) => askOnce(server.config({ api_type, timeout, max_retries: 0 }))),
      );
      expect(patient.value).toBe("slow");
      expect(hasty.error).toMatchObject({
        code: "MODEL_TIMEOUT",
        message: expect.stringMatching(/no answer within 0.1 s.*raise timeout/),
      });
    },
  );

  test("a stalled stream times out, whatever pings it sends, and is closed", async () => {
    const server = await startServer((_, response) => {
      startStream(response).write(delta("half"));
      const pings = setInterval(() => response.write(": ping\n\n"), 20);
      response.on("close", () => clearInterval(pings));
    });
    expect((await askOnce(server.config({ idle_timeout: 0.15, max_retries: 0 }))).error.message).toContain(
      "stalled for 0.15 s",
    );
    await server.requests[0].closed;
  });

  test.each([
    ["[DONE]", delta("all", "stop") + done],
    ["the finish reason", delta("all", "stop")],
  ])("a server that never closes after %s is left", async (_, body) => {
    const server = await startServer((__, response) => void startStream(response).write(body));
    expect((await askOnce(server.config())).value).toBe("all");
    await server.requests[0].closed;
  });

  test.each([
    ["openai", delta("half"), "end"],
    ["openai", delta("half"), "destroy"],
    ["openai", `${delta("half")}data: {"choi\n\n${delta("rest", "stop")}${done}`, "end"],
    ["ollama", '{"message":{"content":"half"}}\n', "destroy"],
    ["ollama", '{"message":{"content":"half"}}\n{"mess', "end"],
    ["ollama", '{"message":{"content":"half"}}\n{"mess\n{"done":true}\n', "end"],
  ])("a cut %s stream is retried, and listeners drop its text (%#)", async (api_type, body, how) => {
    const server = await startServer(({ number }, response) =>
      number > 1 ? "whole" : void startStream(response).write(body, () => setTimeout(() => response[how](), 30)),
    );
    const printed = vi.spyOn(console, "warn");
    const { value, events } = await askOnce(server.config({ api_type }));
    const story = events
      .filter(({ type }) => ["token", "reset", "retry"].includes(type))
      .map(({ type, text }) => text ?? type);
    expect([value, story, printed.mock.calls]).toEqual(["whole", ["half", "reset", "retry", "whole"], []]);
  });

  test("[DONE] with no finish reason is a whole answer", async () => {
    expect((await askOnce((await streaming(delta("all") + done)).config())).value).toBe("all");
  });
});

describe("retries and limits", () => {
  test("Retry-After is honoured, by every role", async () => {
    const server = await startServer(({ number }, response) =>
      number <= 2 ? sendJson(response, 429, {}, { "retry-after": "0.3" }) : "ok",
    );
    expect((await crowd(3, server.config({ max_concurrency: 1 })).run({ idea: "go" })).usage.calls).toBe(3);
    const [first, second, third] = server.requests.map(({ at }) => at);
    expect(Math.min(second - first, third - second)).toBeGreaterThan(290);
  });

  test("retries end with the server's own error", async () => {
    const server = await startServer((_, response) => sendJson(response, 503, { error: "overloaded" }, now));
    const { error, of } = await askOnce(server.config());
    expect([error.code, error.status, server.requests.length, of("retry").length]).toEqual([
      "MODEL_UNAVAILABLE",
      503,
      7,
      6,
    ]);
  });

  test("the wait grows", async () => {
    const server = await startServer(({ number }, response) => (number <= 2 ? sendJson(response, 500, {}) : "ok"));
    const [first, second] = (await askOnce(server.config())).of("retry").map(({ wait }) => wait);
    expect([first >= 250 && first <= 500, second >= 500 && second <= 1000]).toEqual([true, true]);
  });

  test("concurrency is limited for each endpoint, across models and runs", async () => {
    let [open, most] = [0, 0];
    const server = await startServer(async () => {
      most = Math.max(most, ++open);
      await sleep(30);
      open--;
      return "ok";
    });
    await Promise.all(
      ["a", "b"].map((model) => crowd(5, server.config({ model, max_concurrency: 2 })).run({ idea: "go" })),
    );
    expect([most, server.requests.length]).toEqual([2, 10]);
  });

  test("so are requests a minute", async () => {
    const server = await startServer(() => "ok");
    const start = performance.now();
    await crowd(4, server.config({ requests_per_minute: 600 })).run({ idea: "go" });
    expect(server.requests.at(-1).at - start).toBeGreaterThanOrEqual(300);
  });

  test("a fallback takes over in an outage, with its own key and price", async () => {
    const [down, spare] = [
      await startServer((_, response) => sendJson(response, 503, {}, now)),
      await startServer(() => "from spare"),
    ];
    const models = { spare: { base_url: spare.url, input_price: 1e5, output_price: 0 } };
    const result = await askOnce({
      ...down.config({ api_key: "sk-first", fallback: "spare", max_retries: 1 }),
      models,
    });
    expect(result).toMatchObject({
      value: "from spare",
      usage: { calls: 1, cost: 1 },
      warnings: [{ code: "FALLBACK" }],
    });
    expect([down.requests.length, spare.requests[0].headers.authorization]).toEqual([2, undefined]);
  });
});

describe("what other services say", () => {
  test.each([
    ["MAX_TOKENS", { error: { code: "OUTPUT_CUT_OFF" } }],
    ["insufficient_system_resource", { error: { code: "MODEL_UNAVAILABLE" } }],
    ["content_filter: RECITATION", { error: { code: "MODEL_REFUSED" }, usage: { calls: 1 } }],
  ])("the finish reason %s is no whole answer", async (finish, outcome) => {
    const server = await startServer((_, response) => sendStream(response, "half", { finish }));
    expect(await askOnce(server.config({ max_retries: 0 }))).toMatchObject(outcome);
  });

  test("reasoning that is counted only in the total is paid for", async () => {
    const server = await startServer((_, response) =>
      sendStream(response, "ok", { usage: { ...usage, total_tokens: 510 } }),
    );
    expect((await askOnce(server.config())).usage.outputTokens).toBe(503);
  });

  test.each([
    [400, { message: "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)" }, "CONTEXT_OVERFLOW", "n_ctx"],
    [400, { message: "Prompt exceeds max length" }, "CONTEXT_OVERFLOW", "max length"],
    [429, { message: "Request too large for m: Limit 6000, Requested 20004" }, "CONTEXT_OVERFLOW", "Limit"],
    [403, { message: "Country, region, or territory not supported" }, "MODEL_REFUSED", "Country"],
    [
      400,
      { message: "Provider returned error", metadata: { raw: "the real cause" } },
      "MODEL_REFUSED",
      "the real cause",
    ],
  ])("%i %j", async (status, error, code, words) => {
    const server = await startServer((_, response) => sendJson(response, status, { error }));
    expect((await askOnce(server.config())).error).toMatchObject({ code, message: expect.stringContaining(words) });
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    ["`temperature` is deprecated for this model.", "temperature"],
    ["Unknown property: top_p", "top_p"],
    ["temperature and top_p cannot both be specified", "top_p"],
  ])("%j drops %s", async (message, name) => {
    const server = await startServer(({ body }, response) =>
      name in body ? sendJson(response, 400, { error: { message } }) : "ok",
    );
    expect((await askOnce(server.config({ temperature: 1, top_p: 0.5 }))).warnings).toMatchObject([
      { message: expect.stringContaining(name) },
    ]);
  });

  test("a transient error or one bad schema turns nothing off for later calls", async () => {
    const errors = {
      1: [500, "Unknown error while reading stream"],
      2: [400, "Invalid schema for response_format 'answer'"],
    };
    const server = await startServer(({ number }, response) =>
      errors[number] ? sendJson(response, errors[number][0], { error: errors[number][1] }, now) : "{}",
    );
    for (const _ of [1, 2]) await askOnce(server.config(), { schema: z.object({}) });
    expect(server.requests.map(({ body }) => [body.stream, "response_format" in body].join())).toEqual([
      "true,true",
      "true,true",
      "true,false",
      "true,true",
    ]);
  });

  test("a cap on the output lowers max_token, and is not taken for the window", async () => {
    const message = "max_tokens is too large: 16000. This model supports at most 4096 completion tokens";
    const server = await startServer(({ body }, response) =>
      body.max_tokens > 4096 ? sendJson(response, 400, { error: { message } }) : "ok",
    );
    await role("A", async (ctx) => (await ctx.ask("hi")) + (await ctx.ask("word ".repeat(30_000)))).run("go", {
      config: server.config({ max_token: 16_000 }),
    });
    expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([16_000, 4096, 4096]);
  });
});

test("a reply that is compressed unasked is read, and so is such a refusal", async () => {
  const server = await startServer(({ number }, response) => {
    const body = number === 1 ? delta("Packed", "stop") + event("[DONE]") : '{"error":{"message":"No such mood"}}';
    response.writeHead(number === 1 ? 200 : 400, { "content-encoding": "gzip" }).end(gzipSync(body));
  });
  expect((await askOnce(server.config())).value).toBe("Packed");
  expect((await askOnce(server.config())).error.message).toContain("No such mood");
});

test.each([
  [200, "gzip", "MODEL_REFUSED"],
  [200, "br", "MODEL_REFUSED"],
  [401, "gzip", "BAD_KEY"],
])("a %i that is falsely marked as %s is not asked for again", async (status, encoding, code) => {
  const server = await startServer((_, response) => {
    response.writeHead(status, { "content-encoding": encoding }).end(delta("Plain", "stop") + event("[DONE]"));
  });
  expect([(await askOnce(server.config())).error.code, server.requests.length]).toEqual([code, 1]);
});

test("a connection outlasts a body that ends some time after its last event", async () => {
  const sockets = new Set();
  let ended: Promise<unknown> | undefined;
  const server = await startServer((_, response) => {
    sockets.add(response.socket);
    startStream(response).write(delta("Hi", "stop") + event("[DONE]"));
    ended = sleep(10).then(() => response.end());
  });
  for (let call = 0; call < 6; call++) {
    await askOnce(server.config());
    await ended;
  }
  expect(sockets.size).toBeLessThan(6);
});
