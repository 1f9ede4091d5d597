import { setTimeout as sleep } from "node:timers/promises";
import { registerProvider } from "troupe";
import { describe, expect, test } from "vitest";
import { describeUsage } from "../../cli/print.js";
import { CallCosts } from "../../src/llm/call-costs.js";
import { savedEntries } from "../support/saved-text.js";
import { askOnce, role, team } from "../support/teams.js";

/** A model whose usage is `usageOf` the number of the call. */
function billed(usageOf, llm = {}) {
  const seen = { calls: 0, running: 0, peak: 0 };
  registerProvider("billed", {
    async complete(_, call) {
      const number = ++seen.calls;
      seen.peak = Math.max(seen.peak, ++seen.running);
      await sleep(2);
      seen.running -= 1;
      call.text("ok");
      return { usage: usageOf(number) };
    },
  });
  return { seen, config: { llm: { api_type: "billed", ...llm } } };
}

const asking = (count, prompt = "?") =>
  role("Ann", async (ctx) => void (await Promise.all(Array.from({ length: count }, () => ctx.ask(prompt)))));
const cached = { inputTokens: 100_000, outputTokens: 0, cachedInputTokens: 50_000, cacheWriteTokens: 40_000 };
const prices = { input_price: 10, output_price: 10, cached_input_price: 1 };
const listed = { model: "claude-sonnet-4-6" };

test.each([
  ["cache writes at 1.25 times the input price", prices, cached, 0.65],
  ["cache writes at their own price", { ...prices, cache_write_price: 20 }, cached, 0.95],
  ["cache writes at the list price", listed, cached, 0.195],
  ["no more cache writes than input", prices, { ...cached, cacheWriteTokens: 1e9 }, 0.675],
  ["the counts that make sense", prices, { ...cached, cacheWriteTokens: -1, cost: Number.NaN }, 0.55],
  ["the server's cost over the list price", listed, { ...cached, cost: 0.5 }, 0.5],
  ["the config's prices over the server's cost", prices, { ...cached, cost: 0.5 }, 0.65],
  ["the server's cost without counts", {}, { inputTokens: 0, outputTokens: 0, cost: 0.5 }, 0.5],
  ["a cost of 0 for a model with no list price", {}, { ...cached, cost: 0 }, 0],
  ...[0, -1, 1e6, Infinity, "1"].map((cost) => [
    `the list price for a cost of ${cost}`,
    listed,
    { ...cached, cost },
    0.195,
  ]),
])("a call counts %s", async (_, llm, usage, cost) => {
  expect((await askOnce(billed(() => usage, llm).config)).usage.cost).toBe(cost);
});

test("the parts of the tokens are saved, summed over a resume and printed", async () => {
  const usage = { ...cached, outputTokens: 9, reasoningTokens: 4 };
  const { config } = billed(() => usage, prices);
  await team(asking(2), { config, storage: "run" }).run({ idea: "go", budget: { calls: 1 } });
  expect(savedEntries("run").find(({ kind }) => kind === "call").usage).toMatchObject(usage);
  const result = await team(asking(2), { config }).run({ recoverPath: "run", budget: { calls: 5 } });
  expect(result.usage).toMatchObject({ cachedInputTokens: 100_000, cacheWriteTokens: 80_000, reasoningTokens: 8 });
  expect(describeUsage(result.usage)).toContain("200000 tokens in (100000 from the cache, 80000 written to the cache)");
});

test("a fan-out whose input is all written to a cache passes its cap by one call at most", async () => {
  const usage = { inputTokens: 1000, outputTokens: 0, cacheWriteTokens: 1000 };
  const { config } = billed(() => usage, { input_price: 10, output_price: 0, cache_write_price: 100 });
  const result = await team(asking(20, "word ".repeat(800)), { config }).run({ idea: "go", budget: 0.45 });
  expect(result.usage.cost).toBe(0.5);
});

describe("a model with a server's cost and no list price", () => {
  const usage = { inputTokens: 10, outputTokens: 1000, cost: 0.001 };

  test("keeps a budget, runs in parallel once a cost has come, and raises no warning", async () => {
    const { config, seen } = billed(() => usage, { max_token: 1000 });
    const result = await team(asking(30), { config }).run({ idea: "go", budget: 0.02 });
    expect(result).toMatchObject({ reason: "budget", usage: { cost: 0.02 }, warnings: [] });
    expect(seen.peak).toBeGreaterThan(10);
  });

  test("counts a call without a cost at the mean rate so far", async () => {
    const { config } = billed((number) => ({ ...usage, cost: number === 1 ? 0.001 : undefined }));
    const result = await team(asking(2), { config }).run({ idea: "go", budget: 1 });
    expect(result).toMatchObject({ usage: { cost: 0.002 }, warnings: [] });
  });

  test("a stream is measured at the reported rate, and OpenRouter's first is not stopped at the assumed price", () => {
    const costs = new CallCosts({ api_type: "openrouter", model: "openrouter/auto" }, undefined);
    expect([costs.running(usage), costs.reserve(usage)]).toEqual([0, null]);
    for (const cost of [0.001, 0.003]) costs.charge({ ...usage, cost });
    expect(costs.running(usage)).toBeCloseTo(0.002, 5);
    expect(costs.reserve(usage)).toBeCloseTo(0.003, 5);
  });
});

test("cache_write_price alone is refused, since it would have no effect", async () => {
  const { error } = await askOnce({ llm: { base_url: "http://127.0.0.1:1", model: "m", cache_write_price: 1 } });
  expect(error.message).toContain("counts only with input_price and output_price");
});
