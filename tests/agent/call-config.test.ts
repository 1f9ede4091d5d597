import { Role, Team } from "troupe";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { action, askOnce, role, team } from "../support/teams.js";

describe("the config of one call", () => {
  test("goes over the action's for that call alone, and may name a model", async () => {
    const server = await startServer(() => "text");
    const run = async (ctx) => {
      for (const config of [{ llm: { temperature: 0.8 } }, { llm: { temperature: 0.8 } }, "big", undefined])
        await ctx.ask("Same", { config });
    };
    const actions = [action("Work", run, { config: { llm: { temperature: 0.1, top_p: 0.5 } } })];
    await team(new Role({ actions }), { config: { ...server.config(), models: { big: {} } } }).run({ idea: "go" });
    expect(server.requests.map(({ body }) => [body.model, body.temperature, body.top_p])).toEqual([
      ["stand-in", 0.8, 0.5],
      ["stand-in", 0.8, 0.5],
      ["big", 0.1, 0.5],
      ["stand-in", 0.1, 0.5],
    ]);
  });

  test("takes no key along to another server", async () => {
    const [first, second] = [await startServer(() => "first"), await startServer(() => "second")];
    const { value } = await askOnce(first.config({ api_key: "key-of-the-first" }), { config: second.config() });
    expect(value).toBe("second");
    expect(JSON.stringify(second.requests[0].headers)).not.toContain("key-of-the-first");
  });

  test.each([
    [{ llm: { temperature: "hot" } }, /ctx\.ask\(\).*temperature/s],
    ["absent", /no entry "absent"/],
    [scriptedModel([]).config, /takes a whole run/],
  ])("is refused before any request if it is %j", async (config, message) => {
    const server = await startServer(() => "text");
    const { error } = await askOnce(server.config(), { config });
    expect([error.code, error.message, server.requests]).toEqual([
      "INVALID_CONFIG",
      expect.stringMatching(message),
      [],
    ]);
  });
});

describe("ctx.model()", () => {
  const telling = (options) => role("Ann", async (ctx) => ({ data: { model: await ctx.model() } }), options);
  const described = async (config, options) =>
    (await team(telling(options), { config }).run({ idea: "go" })).history.at(-1).data.model;

  test.each([
    ["granite-3.3-2b", 2],
    ["ibm-granite/granite-3.3-2b-instruct", 2],
    ["SmolLM2-360M", 0.36],
    ["qwen3:8b", 8],
    ["qwen3-30b-a3b", 30],
    ["qwen2.5-0.5b-instruct-4bit", 0.5],
    ["mixtral-8x7b", 56],
    ["mine-1m", undefined],
  ])("finds the size in %s", async (model, billions) => {
    const { config } = scriptedModel([], { model, context_length: 4096 });
    expect(await described(config)).toEqual({ name: model, window: 4096, billions });
  });

  test.each([
    [{ model: "gpt-4o" }, { window: 128_000, seesImages: true }],
    [{ model: "unheard-of" }, {}],
    [
      { api_type: "ollama", model: "qwen3:8b" },
      { window: 32_768, billions: 8 },
    ],
  ])("knows %j with no request", async (llm, known) => {
    const server = await startServer(() => "text");
    expect(await described(server.config(llm))).toEqual({ name: llm.model, ...known });
    expect(server.requests).toEqual([]);
  });

  test("knows an embedded model that is not downloaded, and no person", async () => {
    const config = { llm: { api_type: "embedded", model: "1.7b" } };
    expect(await described(config)).toEqual({ name: "1.7b", window: 8192, billions: 1.7, seesImages: false });
    expect(await described(config, { is_human: true })).toBeUndefined();
  });

  test("is the same on a resume with another config, and on a replay with none", async () => {
    const fresh = (context_length) =>
      new Team({ config: scriptedModel(({ prompt }) => prompt, { context_length }).config, storage: "run" }).hire(
        role("Ann", async (ctx) => {
          const { window } = await ctx.model();
          await ctx.ask("One");
          return ctx.ask(`Window ${window}`, { system: "" });
        }),
      );
    expect((await fresh(5000).run({ idea: "go", budget: { calls: 1 } })).reason).toBe("budget");
    const resumed = await fresh(9000).run({ recoverPath: "run", budget: { calls: 2 } });
    expect(resumed).toMatchObject({ output: "Window 5000", warnings: [] });
    expect((await replay(fresh(), "run")).output).toBe("Window 5000");
  });
});
