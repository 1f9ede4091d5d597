import fc from "fast-check";
import { Action, Role, TroupeError, tool } from "troupe";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { savedEntries, savedText, streamedText } from "../support/saved-text.js";
import { sendJson, sendStream, startServer } from "../support/server.js";
import { askOnce, role, team } from "../support/teams.js";
import { adder, resultsIn, toolOf } from "../support/tools.js";

const askWith = (config, call, options = {}, runOptions = {}) =>
  askOnce(config, options, { use: [{ call }], ...runOptions });
const replacing = (from, to) => (request, next) =>
  next({
    ...request,
    messages: request.messages.map((each) => ({ ...each, content: each.content.replace(from, to) })),
  });
const unavailable = () => new TroupeError("MODEL_UNAVAILABLE", "Down.", { retryAfter: 0 });

describe("the request", () => {
  test("has the chat, schema, tools and model name, and no key", async () => {
    const server = await startServer(() => '{"n": 1}');
    const seen = [];
    const config = server.config({ api_key: "sk-very-secret-key" });
    const call = async (request, next, ctx) => {
      const reply = await next(request);
      seen.push(request, reply, ctx);
      return reply;
    };
    const { value } = await askWith(config, call, {
      schema: z.object({ n: z.number() }),
      tools: [adder],
      label: "sum",
    });
    expect(value).toEqual({ n: 1 });
    expect(seen).toEqual([
      {
        model: "stand-in",
        messages: [
          expect.objectContaining({ role: "system" }),
          { role: "user", content: expect.stringContaining("Hello") },
        ],
        schema: expect.objectContaining({ type: "object" }),
        tools: [expect.objectContaining({ name: "add" })],
      },
      { text: '{"n": 1}', toolCalls: [], usage: { inputTokens: 10, outputTokens: 5, cost: null } },
      { context: {}, services: {}, signal: expect.any(AbortSignal), role: "Ann", action: "AnnWork", label: "sum" },
    ]);
    expect(JSON.stringify(seen)).not.toContain("very-secret");
  });

  test("is sent and saved as without middleware, if it is passed on unchanged", async () => {
    const run = async (storage, use) => {
      const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), "3"], { native_tools: false });
      await askOnce(model.config, { tools: [adder] }, { storage, use });
      const calls = savedEntries(storage).filter(({ kind }) => kind === "call");
      return [
        model.calls.map(({ messages }) => messages),
        calls.map(({ path, value, usage, prompt }) => [path, value, usage, prompt]),
      ];
    };
    expect(await run("with", [{ call: (request, next) => next(request) }])).toEqual(await run("without", []));
  });

  test.each([
    ["answers", "ok"],
    ["fails", new TroupeError("BAD_KEY", "No.")],
  ])("is saved as it was sent, when the model %s", async (_, reply) => {
    const model = scriptedModel([reply]);
    await askWith(
      model.config,
      replacing("ann@example.com", "[email]"),
      {},
      { prompt: "I am ann@example.com", storage: "run" },
    );
    expect(model.calls[0].prompt).toContain("I am [email]");
    expect(savedText("run")).toContain("I am [email]");
    expect(savedText("run")).not.toContain("ann@example.com");
  });

  test("can be changed in place, which does not change the next request", async () => {
    const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), toolCall("add", { a: 2, b: 2 }), "done"]);
    const call = (request, next) => {
      for (const each of request.messages.flatMap(({ toolCalls = [] }) => toolCalls)) each.result += "!";
      return next();
    };
    await askWith(model.config, call, { tools: [adder] });
    expect(resultsIn(model)).toEqual(["3!", "4!"]);
  });
});

describe("the result", () => {
  test("can be given without a model, at no cost, and no prompt is saved as sent", async () => {
    const made = { text: "cached", usage: { inputTokens: 9, outputTokens: 9, cost: 9 } };
    for (const result of ["cached", made]) {
      const { value, usage, events } = await askWith(scriptedModel([]).config, () => result, {}, { storage: "run" });
      expect([value, usage.calls, usage.cost, streamedText(events)]).toEqual(["cached", 0, 0, "cached"]);
      expect(savedText("run")).not.toContain("Hello");
    }
  });

  test("can call tools", async () => {
    const model = scriptedModel(["three"]);
    const call = (request, next) =>
      request.messages.at(-1).toolCalls ? next(request) : { toolCalls: [{ name: "add", arguments: { a: 1, b: 2 } }] };
    expect(await askWith(model.config, call, { tools: [adder] })).toMatchObject({ value: "three" });
    expect(resultsIn(model)).toEqual(["3"]);
  });

  test("stays cut off if only its text is passed on", async () => {
    const server = await startServer((_, response) => sendStream(response, "half", { finish: "length" }));
    const { error } = await askWith(server.config(), async (request, next) => (await next(request)).text.toUpperCase());
    expect(error.code).toBe("OUTPUT_CUT_OFF");
  });

  test.each([
    ["returns nothing", () => {}, "Is a return missing?"],
    ["returns a number as text", () => ({ text: 7 }), "text: Invalid input"],
    ["returns an empty object", () => ({}), "expected text or toolCalls"],
    ["sends no messages", (request, next) => next({ ...request, messages: [] }), "messages"],
    ["sends an unknown field", (request, next) => next({ ...request, temperature: 0 }), '"temperature"'],
    ["changes the model", (request, next) => next({ ...request, model: "other" }), "cannot change the model"],
    ["throws", () => Promise.reject(new Error("my bug")), "my bug"],
  ])("middleware that %s fails the call", async (_, call, message) => {
    const { error } = await askOnce(scriptedModel([]).config, {}, { use: [{ name: "mine", call }] });
    expect(error).toMatchObject({ code: "MIDDLEWARE_FAILED", message: expect.stringContaining(message) });
    expect(error.message).toContain("The middleware mine failed");
  });
});

describe("errors", () => {
  test("retries are inside next()", async () => {
    const call = vi.fn((request, next) => next(request));
    expect(await askWith(scriptedModel([unavailable(), "ok"]).config, call)).toMatchObject({ value: "ok" });
    expect(call).toHaveBeenCalledTimes(1);
  });

  test("the model's error brings the fallback, and middleware's own does not", async () => {
    const server = await startServer(({ body }, response) =>
      body.model === "spare" ? "ok" : sendJson(response, 503, {}),
    );
    const config = { ...server.config({ fallback: "spare", max_retries: 0 }), models: { spare: {} } };
    const passing = vi.fn((request, next) => next(request));
    const { value, warnings } = await askWith(config, passing);
    expect([value, ...passing.mock.calls.map(([{ model }]) => model)]).toEqual(["ok", "stand-in", "spare"]);
    expect(warnings.find(({ code }) => code === "FALLBACK").message).toMatch(/answered 503: "{}"$/);

    const throwing = vi.fn(() => Promise.reject(unavailable()));
    expect((await askWith(config, throwing)).error.code).toBe("MIDDLEWARE_FAILED");
    expect(throwing).toHaveBeenCalledTimes(1);
  });

  test("middleware can answer in place of a model that failed", async () => {
    const model = scriptedModel([new TroupeError("BAD_KEY", "No.")]);
    expect(await askWith(model.config, (request, next) => next(request).catch(() => "Sorry."))).toMatchObject({
      value: "Sorry.",
    });
  });

  test("a spent budget stops the run, even if middleware catches every error and tries again", async () => {
    const model = scriptedModel(() => "ok");
    const call = async (request, next) => {
      for (;;) await next(request).catch(() => {});
    };
    const { reason, usage, value } = await askWith(model.config, call, {}, { budget: { calls: 3 } });
    expect([reason, usage.calls, model.calls.length, value]).toEqual(["budget", 3, 3, undefined]);
  });

  test("a cancel does not wait for middleware, and the finished request is charged", async () => {
    const controller = new AbortController();
    const call = async (request, next) => {
      await next(request);
      controller.abort();
      await new Promise(() => {});
    };
    const { reason, usage } = await askWith(scriptedModel(["ok"]).config, call, {}, { signal: controller.signal });
    expect([reason, usage.calls]).toEqual(["aborted", 1]);
  });

  test("next() is refused once the call has ended", async () => {
    let late: () => Promise<unknown>;
    await askWith(scriptedModel([]).config, (_, next) => {
      late = next;
      return "ok";
    });
    await expect(late()).rejects.toThrow("after its call had ended");
  });
});

test("tokens are streamed through middleware, and replaced if it changes the text", async () => {
  const server = await startServer(() => "one two");
  const shown = async (call) =>
    (await askWith(server.config(), call)).events.flatMap(({ type, text }) =>
      type === "token" || type === "reset" ? (text ?? type) : [],
    );
  expect(await shown((request, next) => next(request))).toEqual(["one ", "two"]);
  expect(await shown((request, next) => next(request).then(() => "three"))).toEqual(["one ", "two", "reset", "three"]);
  expect(await shown((request, next) => next(request, { stream: false }).then(() => "three"))).toEqual(["three"]);
});

test("however next() is used, each request is charged once and the tokens add up to the result", async () => {
  let runs = 0;
  const uses = fc.array(fc.constantFrom("await", "parallel", "drop"), { maxLength: 4 });
  const property = fc.asyncProperty(uses, fc.constantFrom("first", "last", "own", "throw"), async (ways, ending) => {
    const storage = `run-${++runs}`;
    let count = 0;
    const model = scriptedModel(() => `reply ${++count}`);
    const call = async (request, next) => {
      const started = [];
      for (const way of ways) {
        const reply = next(request);
        if (way !== "drop") started.push(way === "await" ? await reply : reply);
      }
      const replies = await Promise.all(started);
      if (ending === "throw") throw new Error("no");
      return (ending !== "own" && replies.at(ending === "first" ? 0 : -1)) || "own";
    };
    const { usage, value = "", events } = await askWith(model.config, call, {}, { storage });
    const charged = savedEntries(storage).filter((entry) => entry.usage).length;
    expect([model.calls.length, usage.calls, charged]).toEqual([ways.length, ways.length, ways.length]);
    expect(streamedText(events)).toBe(value);
  });
  await fc.assert(property, { seed: 19, numRuns: 30 });
});

describe("the answers that next() has given", () => {
  const counting = () => {
    let count = 0;
    return scriptedModel(() => `reply${++count}`);
  };
  const join = (replies) => replies.map(({ text }) => text).join();
  const inTurn = async (request, next) => join([await next(request), await next(request), await next(request)]);
  const atOnce = async (request, next) => join(await Promise.all([next(request), next(request), next(request)]));
  const resume = { recoverPath: "run", budget: { calls: 9 } };

  test.each([
    ["in turn", inTurn],
    ["at once", atOnce],
  ])("are not paid for again after a budget stop, if asked %s", async (_, call) => {
    const model = counting();
    const make = () =>
      team(
        role("Ann", (ctx) => ctx.ask("Hello")),
        { config: model.config, use: [{ call }] },
      );
    expect((await make().run({ idea: "go", storage: "run", budget: { calls: 2 } })).reason).toBe("budget");
    expect((await replay(make(), "run")).reason).toBe("budget");
    const { output, usage, warnings } = await make().run(resume);
    expect([output, usage.calls, model.calls.length, warnings]).toEqual(["reply1,reply2,reply3", 3, 3, []]);
    expect(await replay(make(), "run")).toMatchObject({ output, usage });
  });

  test("are reused after the model has failed, and not after the middleware has", async () => {
    const model = scriptedModel(["a", new TroupeError("BAD_KEY", "No."), "b", "c", "d", "e", "f"]);
    await askWith(model.config, inTurn, {}, { storage: "run" });
    const rejecting = async (request, next) => Promise.reject(new Error(await inTurn(request, next)));
    expect((await askWith(model.config, rejecting, {}, resume)).error.message).toContain("a,b,c");
    expect((await askWith(model.config, inTurn, {}, resume)).value).toBe("d,e,f");
  });

  test("are reused after a cancel while middleware was busy, with their prompt", async () => {
    const [model, controller] = [counting(), new AbortController()];
    const twice = (_, next) => next().then(() => next());
    const call = (request, next) => twice(request, next).then(() => new Promise(() => controller.abort()));
    await askWith(model.config, call, {}, { storage: "run", signal: controller.signal });
    const { value, usage } = await askWith(model.config, twice, {}, resume);
    expect([value, usage.calls]).toEqual(["reply2", 2]);
    expect(JSON.stringify(savedEntries("run").find(({ kind }) => kind === "call").prompt)).toContain("Hello");
  });

  test("are not reused for another request", async () => {
    const model = counting();
    await askWith(model.config, inTurn, {}, { storage: "run", budget: { calls: 1 } });
    expect((await askWith(model.config, replacing("Hello", "Bye"), {}, resume)).value).toBe("reply2");
  });

  test("are not saved with stream: false", async () => {
    const call = (request, next) => inTurn(request, (each) => next(each, { stream: false }));
    await askWith(counting().config, call, {}, { storage: "run", budget: { calls: 2 } });
    expect(savedText("run")).not.toMatch(/reply\d/);
  });
});

test("a tool that middleware did not offer is not run, on a resume either", async () => {
  const refund = vi.fn();
  const options = { tools: [adder, toolOf("refund", refund)] };
  const model = scriptedModel([toolCall("refund"), "ok"]);
  const controller = new AbortController();
  const call = (request, next) => next({ ...request, tools: request.tools.filter(({ name }) => name !== "refund") });
  const onEvent = ({ type }) => type === "callEnd" && controller.abort();
  await askWith(model.config, call, options, { storage: "run", signal: controller.signal, onEvent });
  expect(savedEntries("run").some(({ kind }) => kind === "tool")).toBe(false);
  expect((await askWith(model.config, call, options, { recoverPath: "run" })).value).toBe("ok");
  expect([refund.mock.calls, resultsIn(model)]).toEqual([[], [expect.stringContaining("was not run")]]);
});

test("what a slow hook redacts after one next is in no saved file", async () => {
  const lookUp = tool({ name: "look_up", description: "Finds it.", input: z.object({}), run: () => "card 4111" });
  const { config } = scriptedModel([toolCall("look_up"), "pin 9876"]);
  const redact = async (text) => {
    await new Promise((resolve) => setTimeout(resolve, 5));
    return text.replace(/\d{4}/, "****");
  };
  const hooks = {
    async call(request, next) {
      const reply = await next(request);
      return { ...reply, text: await redact(reply.text) };
    },
    tool: async ({ arguments: args }, next) => redact(await next(args)),
  };
  const ann = new Role({ actions: [new Action({ instruction: "Go.", tools: [lookUp] })], use: [hooks] });
  expect((await ann.run("go", { config, storage: "run" })).content).toBe("pin ****");
  expect(savedText("run")).not.toMatch(/card 4111|pin 9876/);
});
