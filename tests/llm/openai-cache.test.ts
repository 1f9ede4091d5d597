// From GPT-5.6 on, OpenAI caches a prompt only up to a breakpoint, and charges for each write.
import { Action, Role, UserRequirement } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { answer, usage } from "../../src/testing/provider-contract/case.js";
import { sendJson } from "../support/server.js";
import { startResponses } from "../support/stand-ins/responses.js";
import { askOnce, role, team } from "../support/teams.js";

const longText = Array.from({ length: 50 }, (_, at) => `${at} `.padEnd(1000, "word ")).join("\n\n");
const hasMarks = (body) => JSON.stringify(body).includes("prompt_cache_breakpoint");

async function start(reply) {
  const server = await startResponses(reply);
  onTestFinished(server.close);
  const prices = { input_price: 1, cached_input_price: 0.1, output_price: 0 };
  return {
    ...server,
    config: (llm) => ({ llm: { ...server.llm, api_type: "openai", api: "responses", ...prices, ...llm } }),
  };
}

/** A request writes at its end and at its last three marks. It reads at its last 50 marks and 20 ends of messages. */
function bill(written, { input }) {
  let prefix = "";
  const points = input.flatMap(({ role, content }) => {
    const parts = typeof content === "string" ? [{ text: content }] : content;
    prefix += role;
    return parts.map(({ text, prompt_cache_breakpoint: isMarked }, at) => {
      prefix += text;
      return { prefix, isMarked, isEnd: role !== "assistant" && at === parts.length - 1 };
    });
  });
  const marks = points.filter(({ isMarked }) => isMarked);
  const readable = [...marks.slice(-50), ...points.filter(({ isEnd }) => isEnd).slice(-21)];
  const read = Math.max(0, ...readable.map((point) => (written.has(point.prefix) ? point.prefix.length : 0)));
  for (const point of [...marks.slice(-3), points.at(-1)]) if (point.prefix.length >= 4096) written.add(point.prefix);
  const [inputTokens, cachedInputTokens] = [prefix.length >> 2, read >> 2];
  return { inputTokens, cachedInputTokens, cacheWriteTokens: inputTokens - cachedInputTokens };
}

async function shareOfPrice(roles) {
  const written = new Set();
  let count = 0;
  const server = await start((_, body) => {
    const text = JSON.stringify({ point: `${count++} `.padEnd(1000, "word ") });
    return answer({ text: [text], usage: { ...usage, ...bill(written, body) } });
  });
  const result = await team(roles, { config: server.config() }).run({ idea: "Tabs or spaces?", n_round: 30 });
  return (result.usage.cost * 1e6) / result.usage.inputTokens;
}

test("the cache serves a growing history whose actions have a schema", async () => {
  const speak = new Action({ name: "Speak", instruction: "Answer.", output: z.object({ point: z.string() }) });
  const roles = ["Ann", "Bob"].map((name) => new Role({ name, actions: [speak], watch: [UserRequirement, speak] }));
  expect(await shareOfPrice(roles)).toBeLessThan(0.3);
});

test("the cache serves one long text with a new question each time", async () => {
  const asking = role("Ann", async (ctx) => {
    for (let at = 0; at < 20; at++) await ctx.ask([longText, `What does part ${at} say?`]);
  });
  expect(await shareOfPrice([asking])).toBeLessThan(0.3);
});

test.each([
  { message: "prompt_cache_breakpoint is not supported on this model", param: "prompt_cache_breakpoint" },
  { message: "Unknown parameter: 'input[1].content[0].prompt_cache_breakpoint'." },
  { message: "Invalid payload." },
])("an older model says $message once, and then gets whole texts with no warning", async (error) => {
  const server = await start((response, body) => (hasMarks(body) ? sendJson(response, 400, { error }) : answer()));
  const { warnings } = await askOnce(server.config(), {}, { prompt: longText });
  await askOnce(server.config(), {}, { prompt: longText });
  expect([server.requests.map(hasMarks), server.requests[1].input.at(-1).content === longText]).toEqual([
    [true, false, false],
    true,
  ]);
  expect(warnings.filter(({ code }) => code === "PROVIDER")).toEqual([]);
});

test.each([
  ["a short prompt", {}, "Hi"],
  ["prompt_cache_options in params", { params: { prompt_cache_options: { mode: "explicit" } } }, longText],
  ["another vendor", { api_type: "vllm" }, longText],
])("there are no marks with %s", async (_, llm, prompt) => {
  const server = await start(answer());
  await askOnce(server.config(llm), {}, { prompt });
  expect(server.requests.map(hasMarks)).toEqual([false]);
});
