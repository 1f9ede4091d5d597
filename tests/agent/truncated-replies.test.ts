import { readFileSync, rmSync } from "node:fs";
import { Action, Role, registerProvider, Team, tool } from "troupe";
import { replay } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { askOnce, role, write } from "../support/teams.js";

/** A model that gives what `reply` makes of each request. */
function modelOf(reply) {
  const requests = [];
  registerProvider("cutting", {
    takesTools: true,
    async complete(request, call) {
      const prompt = request.messages.at(-1).content;
      const { text = "", ...rest } = reply({ ...request, prompt, number: requests.push(prompt) });
      call.text(text);
      return rest;
    },
  });
  return { requests, config: (max_token = 10) => ({ llm: { api_type: "cutting", model: "m", max_token } }) };
}
const half = { text: "Once upon a", cutOff: true };
const halfUnlessRaised = ({ llm }) => (llm.max_token > 10 ? { text: "Whole." } : half);

test("text that was cut off is asked for again", async () => {
  const { config, requests } = modelOf(({ number }) => (number === 1 ? half : { text: "Short." }));
  expect(await askOnce(config())).toMatchObject({ value: "Short.", warnings: [] });
  expect(requests[1]).toContain("cut off");
});

test.each([{}, { parse: String }, { schema: z.object({ a: z.string() }) }])(
  "%o fails after two tries",
  async (options) => {
    const { error, usage } = await askOnce(modelOf(() => half).config(), options);
    expect([error.code, usage.calls]).toEqual(["OUTPUT_CUT_OFF", 2]);
  },
);

test("partial text is given to those who ask for it", async () => {
  const config = modelOf(() => half).config();
  expect(await askOnce(config, { partial: true })).toMatchObject({ value: half.text, usage: { calls: 1 } });
  expect((await askOnce(config, { partial: true, parse: (text) => text.length })).value).toBe(11);
  expect((await askOnce(config, { partial: true, schema: z.string() })).error.message).toContain("not both");

  const actions = [new Action({ name: "Tell", instruction: "Tell.", partial: true })];
  await new Team({ config, storage: "run" }).hire(new Role({ actions })).run({ idea: "go", n_round: 0 });
  expect((await new Team({ config }).run({ recoverPath: "run" })).output).toBe(half.text);
});

test.each([false, true])("tool calls that were cut off never run (partial: %s)", async (partial) => {
  const run = vi.fn(() => "ok");
  const wipe = tool({ name: "wipe", description: "Wipes.", input: z.object({ only: z.string().optional() }), run });
  const calls = (args) => [{ id: "", name: "wipe", arguments: args }];
  const replies = [1, 2].flatMap((n) => [
    { toolCalls: calls(""), cutOff: true },
    { toolCalls: calls(`{"only":"${n}"}`) },
  ]);
  const { config, requests } = modelOf(({ number }) => replies[number - 1] ?? { text: "Done." });
  expect((await askOnce(config(), { tools: [wipe], partial })).value).toBe("Done.");
  expect(run.mock.calls.map(([args]) => args)).toEqual([{ only: "1" }, { only: "2" }]);
  expect(requests[1]).toContain("None of its tool calls was made");
});

test.each([
  ["one ask", (ctx) => ctx.ask("a")],
  ["parallel asks", async (ctx) => (await Promise.all(["a", "b", "c"].map((text) => ctx.ask(text)))).at(-1)],
  ["an error of the user's own", (ctx) => ctx.ask("a").catch(() => Promise.reject(new Error("was cut off")))],
])("a resume with a higher max_token asks again, after %s", async (_, body) => {
  const { config } = modelOf(halfUnlessRaised);
  const fresh = (most) => new Team({ config: config(most), storage: "run" }).hire(role("Ann", body));
  await expect(fresh(10).run({ idea: "go" })).rejects.toThrow("cut off");
  expect(await fresh(99).run({ recoverPath: "run" })).toMatchObject({ output: "Whole.", warnings: [] });
  expect((await replay(fresh(99), "run")).output).toBe("Whole.");
});

describe("half an answer that Troupe 0.1.0 saved", () => {
  /** Stops in `body`, and leaves the answer as that version did: accepted, and without its limits. */
  async function savedBy(body) {
    const model = modelOf(({ number, prompt }) => (number === 1 ? half : { text: `re: ${prompt.slice(0, 4)}` }));
    const fresh = (partial, last) =>
      new Team({ config: model.config(), storage: "run" }).hire(
        role("Ann", async (ctx) => last(await body(ctx, await ctx.ask("Tell", { partial })))),
      );
    const fail = () => Promise.reject(new Error("boom"));
    await expect(fresh(true, fail).run({ idea: "go" })).rejects.toThrow("boom");
    const snapshot = JSON.parse(readFileSync("run/team.json", "utf8"));
    write(
      "run/team.json",
      JSON.stringify(snapshot, (key, value) => (key === "limits" ? undefined : value)),
    );
    rmSync("run/journal.jsonl");
    await expect(fresh(false, fail).run({ recoverPath: "run" })).rejects.toThrow("boom");
    return { ...(await fresh(false, String).run({ recoverPath: "run" })), calls: model.requests.length };
  }

  test("is kept if more was paid for on top of it", async () => {
    expect(await savedBy((ctx, story) => ctx.ask(story))).toMatchObject({ output: "re: Once", calls: 2 });
  });

  test("is asked for again if nothing was", async () => {
    expect(await savedBy((_, story) => story)).toMatchObject({ output: "re: Tell", calls: 2 });
  });
});
