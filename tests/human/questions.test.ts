import { Action, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { contents, role, team } from "../support/teams.js";

const person = (name, run = (ctx) => ctx.ask(`${name}?`)) => role(name, run, { is_human: true });

test("every question of a human role goes to a person, whatever config its actions have", async () => {
  const model = scriptedModel([]);
  const review = new Action({ name: "Review", instruction: "Review it.", config: { llm: { model: "own" } } });
  class Reviewer extends Role {
    constructor() {
      super({ name: "Bob", is_human: true, actions: [review, new Action({ name: "Skip", instruction: "Pass." })] });
    }
  }
  const human = vi.fn(({ schema }) => (schema ? { action: "Review" } : "Looks good"));
  const { output, usage } = await team([new Reviewer()], { human, config: model.config }).run({ idea: "the draft" });
  expect([output, usage.calls, model.calls]).toEqual(["Looks good", 0, []]);
  expect(human.mock.calls[1][0]).toMatchObject({
    role: "Bob",
    action: "Review",
    prompt: "Review it.",
    messages: [{ role: "system" }, { role: "user", content: "User:\nthe draft\n\nReview it." }],
  });
});

test("an answer that does not fit is asked for again, with the reason", async () => {
  const schema = z.object({ score: z.int().max(5) });
  const human = vi.fn(({ problem }) => (problem ? '{"Score": 4}' : { score: 9 }));
  const { output } = await team([person("Ann", async (ctx) => ({ data: await ctx.ask("Rate", { schema }) }))], {
    human,
  }).run({ idea: "go" });
  expect([output, human.mock.calls[1][0].problem]).toEqual(['{"score":4}', expect.stringContaining("score: Too big")]);
});

test("a wait can be cancelled, and the question stays open", async () => {
  const controller = new AbortController();
  const human = vi.fn(() => new Promise(() => controller.abort()));
  const result = await team([person("Ann")], { human }).run({ idea: "go", signal: controller.signal });
  expect(result).toMatchObject({ reason: "aborted", questions: [{ role: "Ann", prompt: "Ann?" }] });
  expect(human.mock.calls[0][0].signal.aborted).toBe(true);
});

describe("several open questions", () => {
  test("each answer reaches its asker, even the second first", async () => {
    const pair = team([person("A"), person("B")], { human: () => new Promise(() => {}) });
    const running = pair.run({ idea: "go" });
    await vi.waitUntil(() => pair.questions.length === 2);
    const [first, second] = pair.questions;
    expect(() => pair.answer("whose?")).toThrow(`${first.id} (A), ${second.id} (B)`);
    pair.answer("for B", second.id);
    expect(() => pair.answer("again", second.id)).toThrow("No question");
    pair.answer("for A");
    expect(contents((await running).history)).toEqual(["go", "for A", "for B"]);
  });

  test("ids survive a restart, and an answer is used once", async () => {
    const human = vi.fn(() => undefined);
    const twice = async (ctx) => (await Promise.all([ctx.ask("Same?"), ctx.ask("Same?")])).join();
    const fresh = () => new Team({ human }).hire([person("A", twice)]);
    const { reason, questions, storage } = await fresh().run({ idea: "go" });
    expect([reason, questions.length]).toEqual(["waiting", 2]);

    const second = await fresh().deserialize(storage);
    expect(second.questions).toEqual(questions);
    await second.answer("two", questions[1].id).serialize();
    const third = await fresh().deserialize(storage);
    expect((await third.run()).questions).toEqual([questions[0]]);
    expect((await third.answer("one").run()).output).toBe("one,two");
    expect(human).toHaveBeenCalledTimes(3);
  });
});

test("a question that its action no longer waits for is withdrawn", async () => {
  const human = vi.fn(() => new Promise(() => {}));
  const impatient = person("A", (ctx) =>
    Promise.race([ctx.ask("Well?"), vi.waitUntil(() => human.mock.calls.length > 0).then(() => "no answer")]),
  );
  expect(await team([impatient], { human }).run({ idea: "go" })).toMatchObject({
    reason: "done",
    output: "no answer",
    questions: [],
  });
  expect(human.mock.calls[0][0].signal.aborted).toBe(true);
});

test("an answer given after a stop survives a run that names the same folder", async () => {
  const waiting = new Team({ human: () => undefined }).hire(person("A"));
  await waiting.run({ idea: "go" });
  expect((await waiting.answer("yes").run({ recoverPath: "storage/team" })).output).toBe("yes");
});
