import { readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Action, Role, registerProvider, Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { replay } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { delta, event, sendJson, sendStream, startServer, startStream } from "../support/server.js";
import { askOnce, role, team } from "../support/teams.js";

/** A model at $10 for a million output tokens. A prompt is the number of tokens to answer with. */
function metered(llm = {}) {
  const seen = { calls: 0, running: 0, peak: 0 };
  registerProvider("metered", {
    async complete({ messages }, call) {
      const [outputTokens, wait = 1] = messages.at(-1).content.split(" ").map(Number);
      seen.calls += 1;
      seen.peak = Math.max(seen.peak, ++seen.running);
      await sleep(wait);
      seen.running -= 1;
      call.text("ok");
      return { usage: { inputTokens: 0, outputTokens } };
    },
  });
  return { seen, config: { llm: { api_type: "metered", input_price: 0, output_price: 10, ...llm } } };
}

const fanOut = (ctx, count, prompt) => Promise.all(Array.from({ length: count }, () => ctx.ask(prompt)));
const run = (body, options) =>
  team(
    role("Ann", async (ctx) => void (await body(ctx))),
    options,
  ).run({ idea: "go" });

describe("a fan-out", () => {
  test.each([
    [{ dollars: 1 }, 10],
    [{ tokens: 55_000 }, 6],
    [{ calls: 7 }, 7],
  ])("stops at %o", async (budget, calls) => {
    const { config, seen } = metered();
    const { reason, usage } = await run((ctx) => fanOut(ctx, 200, "10000"), { config, budget });
    expect([reason, usage.calls, seen.calls]).toEqual(["budget", calls, calls]);
  });

  test("of long answers holds after many short ones", async () => {
    const { config } = metered();
    const body = async (ctx) => {
      await fanOut(ctx, 50, "1");
      await fanOut(ctx, 200, "20000");
    };
    expect((await run(body, { config, budget: 1 })).usage.cost).toBeCloseTo(1.0005);
  });

  test("of chains holds when each short answer is followed by a long one", async () => {
    const { config } = metered();
    const chain = async (ctx) => [await ctx.ask("1"), await ctx.ask("12000")];
    const body = (ctx) => Promise.all(Array.from({ length: 200 }, () => chain(ctx)));
    expect((await run(body, { config, budget: 1 })).usage.cost).toBeLessThan(1.12);
  });

  test("passes a cap by one call at most, and stops only when it is spent", async () => {
    const sizes = fc.array(fc.tuple(fc.integer({ min: 1, max: 4000 }), fc.nat(3)), { minLength: 1, maxLength: 40 });
    const property = fc.asyncProperty(sizes, fc.integer({ min: 1, max: 60_000 }), async (calls, tokens) => {
      const { config } = metered();
      const body = (ctx) => Promise.all(calls.map((call) => ctx.ask(call.join(" "))));
      const { reason, usage } = await run(body, { config, budget: { tokens } });
      expect(usage.outputTokens).toBeLessThan(tokens + Math.max(...calls.map(([size]) => size)));
      expect(reason === "done" ? usage.calls === calls.length : usage.outputTokens >= tokens).toBe(true);
    });
    await fc.assert(property, { seed: 17, numRuns: 30 });
  });

  test.each([
    ["no budget", undefined, {}, 100],
    ["a large budget", 200, {}, 100],
    ["a small budget and max_token", 1, { max_token: 500 }, 100],
    ["a small budget, once answers have shown their size", 1, {}, 20],
  ])("stays parallel with %s", async (_, budget, llm, peak) => {
    const { config, seen } = metered(llm);
    expect((await run((ctx) => fanOut(ctx, 100, "100 5"), { config, budget })).reason).toBe("done");
    expect(seen.peak).toBeGreaterThanOrEqual(peak);
  });

  test("that waits for room can be cancelled", async () => {
    const { config, seen } = metered();
    const stop = new AbortController();
    const asking = role("Ann", async (ctx) => {
      const all = fanOut(ctx, 5, "100 50");
      while (seen.calls === 0) await sleep(1);
      stop.abort();
      await all;
    });
    const { reason } = await team(asking, { config, budget: 0.5 }).run({ idea: "go", signal: stop.signal });
    expect([reason, seen.calls]).toEqual(["aborted", 1]);
  });
});

describe("a stream", () => {
  const words = "word ".repeat(80);
  test.each([
    ["text", { content: words }],
    ["reasoning", { reasoning_content: words }],
    ["a tool call", { tool_calls: [{ index: 0, id: "1", function: { name: "t", arguments: words } }] }],
  ])("of %s that never ends is stopped at the cap, and counted", async (_, piece) => {
    const { config, requests } = await startServer((_, response) => {
      const timer = setInterval(() => response.write(event({ choices: [{ delta: piece }] })), 1);
      startStream(response).on("close", () => clearInterval(timer));
    });
    const { reason, usage } = await askOnce(config(), {}, { budget: { tokens: 3000 } });
    await requests[0].closed;
    expect([reason, requests.length]).toEqual(["budget", 1]);
    expect(usage.outputTokens).toBeGreaterThan(2900);
    expect(usage.outputTokens).toBeLessThan(4500);
  });

  test("that has arrived whole is kept, although it passes the cap", async () => {
    const { config } = await startServer((_, response) => sendStream(response, Array(15).fill(words)));
    expect((await askOnce(config(), {}, { budget: { tokens: 10 } })).value).toBe(words.repeat(15));
  });
});

describe("a try that fails", () => {
  const prices = { input_price: 1000, output_price: 1000 };
  const breaking = () =>
    startServer((_, response) => {
      const usage = { prompt_tokens: 100, completion_tokens: 200 };
      startStream(response).end(delta("half") + event({ choices: [], usage }));
    });

  test("counts what the server reported, also after a resume", async () => {
    const { config, requests } = await breaking();
    const first = await askOnce(config(prices), {}, { budget: 0.5, storage: "run" });
    const usage = { calls: 2, inputTokens: 200, outputTokens: 400, cost: 0.6 };
    expect(first).toMatchObject({ reason: "budget", usage });
    const again = await askOnce(config(prices), {}, { recoverPath: "run" });
    expect([again.reason, again.usage, requests.length]).toEqual(["budget", usage, 2]);
  });

  test("counts an estimate of what had arrived, and nothing for a refusal", async () => {
    const { config } = await startServer(({ number }, response) => {
      if (number === 1) sendJson(response, 503, {}, { "retry-after": "0" });
      else startStream(response).end(delta("four".repeat(50)));
    });
    const { error, usage } = await askOnce(config({ max_retries: 1 }));
    expect([error.code, usage.calls, usage.outputTokens]).toEqual(["MODEL_UNAVAILABLE", 1, 50]);
  });
});

test("a model of unknown price is bound at the stated price, also after a resume, and its cost stays null", async () => {
  const { config, seen } = metered({ input_price: undefined, output_price: undefined });
  const body = async (ctx) => {
    for (let call = 0; call < 9; call++) await ctx.ask("4000");
  };
  const first = await run(body, { config, budget: 1, storage: "run" });
  expect(first).toMatchObject({ reason: "budget", usage: { calls: 4, cost: null } });
  expect(first.warnings).toMatchObject([{ code: "UNKNOWN_PRICE", message: expect.stringContaining("$75") }]);
  await team(role("Ann", body), { config }).run({ recoverPath: "run", budget: 2 });
  expect(seen.calls).toBe(7);
});

describe("a resume", () => {
  const talker = (name, watch) => new Role({ name, watch, actions: [new Action({ name, instruction: "1" })] });
  const endless = (calls) => {
    const { config } = metered();
    registerProvider("metered", { complete: async (_, call) => void call.text("more") });
    const made = new Team({ config }).hire([talker("A", ["UserRequirement", "B"]), talker("B", ["A"])]);
    return calls ? made.invest({ calls }) : made;
  };
  const callsOf = async (result) => (await result).usage.calls;
  const recoverPath = "run";

  test.each([
    ["the same invest()", () => endless(9).run({ recoverPath }), 2],
    [
      "the same invest(), after loading",
      async () => (await endless().deserialize("run")).invest({ calls: 9 }).run(),
      2,
    ],
    ["no invest()", () => endless().run({ recoverPath }), 2],
    ["a changed invest()", () => endless(5).run({ recoverPath }), 5],
    ["a run option", () => endless(9).run({ recoverPath, budget: { calls: 4 } }), 4],
  ])("with %s", async (_, resume, calls) => {
    await endless(9).run({ idea: "go", storage: "run", budget: { calls: 2 } });
    expect(await callsOf(resume())).toBe(calls);
    expect(JSON.parse(readFileSync("run/team.json", "utf8")).run.budget).toEqual({ calls });
  });

  test("keeps a limit through a program that sets none, and from team.json alone", async () => {
    await endless(9).run({ idea: "go", storage: "run", budget: { calls: 2 } });
    await endless().run({ recoverPath });
    rmSync("run/journal.jsonl");
    expect(await callsOf(endless(9).run({ recoverPath }))).toBe(2);
  });

  test("in the same process takes any later invest()", async () => {
    const same = endless(4);
    await same.run({ idea: "go", storage: "run", budget: { calls: 2 } });
    expect(await callsOf(same.invest({ calls: 4 }).run())).toBe(4);
  });

  test("of a graph keeps its limit", async () => {
    const { config } = metered();
    const graph = new StateGraph()
      .addNode("ask", async (_, ctx) => ({ said: await ctx.ask("1") }))
      .addEdge("ask", "ask")
      .setEntry("ask");
    await graph.run({}, { config, storage: "run", budget: { calls: 2 } });
    expect(await callsOf(graph.run(undefined, { config, recoverPath }))).toBe(2);
    expect(await callsOf(graph.run(undefined, { config, recoverPath, budget: { calls: 3 } }))).toBe(3);
  });
});

describe("a run inside an action", () => {
  test("counts against the budget of the run around it, also after a resume", async () => {
    const { config, seen } = metered();
    const inner = () => role("Bob", (ctx) => fanOut(ctx, 50, "10000").then(() => "done"));
    const outer = () =>
      team(
        role("Ann", async () => (await inner().run("go", { config })).content),
        { config },
      );
    expect((await outer().run({ idea: "go", budget: 0.5, storage: "run" })).reason).toBe("budget");
    expect((await outer().deserialize("run")).usage).toMatchObject({ calls: 5, cost: 0.5 });
    expect(seen.calls).toBe(5);
  });

  test("that the outer budget stops passes no half result on", async () => {
    const { config } = metered();
    const inner = () =>
      team([role("Bob", () => "draft"), role("Cy", (ctx) => ctx.ask("1"), { watch: ["BobWork"] })], { config });
    const outer = () =>
      team(role("Ann", (ctx) => ctx.step("inner", async () => (await inner().run({ idea: "go" })).output)));
    expect((await outer().run({ idea: "go", budget: 0, storage: "run" })).reason).toBe("budget");
    expect((await outer().run({ recoverPath: "run", budget: 1 })).output).toBe("ok");
  });

  test("of a provider does not wait for the request that it serves", async () => {
    const { config } = metered();
    const bob = role("Bob", (ctx) => ctx.ask("1"));
    registerProvider("outer", { complete: async (_, call) => call.text((await bob.run("go", { config })).content) });
    expect((await askOnce({ llm: { api_type: "outer" } }, {}, { budget: 3 })).value).toBe("ok");
  });

  test("by ctx.run keeps to its team's own budget, and goes on when that is raised", async () => {
    const { config, seen } = metered();
    const inner = (dollars) => team(role("Bob", (ctx) => fanOut(ctx, 8, "10000").then(() => "done"))).invest(dollars);
    const outer = (dollars) =>
      team(
        role("Ann", async (ctx) => (await ctx.run(inner(dollars), "go")).output),
        { config },
      );
    const first = await outer(0.3).run({ idea: "go", storage: "run" });
    expect([first.reason, seen.calls]).toEqual(["budget", 3]);
    expect(first.warnings).toMatchObject([
      { message: expect.stringContaining("the team that Ann runs, $0.3, is spent") },
    ]);
    expect([(await outer(0.5).run({ recoverPath: "run" })).reason, seen.calls]).toEqual(["budget", 5]);
    expect([(await outer(1).run({ recoverPath: "run" })).output, seen.calls]).toEqual(["done", 8]);
    expect((await replay(outer(1), "run")).output).toBe("done");
  });
});
