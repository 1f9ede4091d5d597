import { Action, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { troupe } from "../support/cli.js";
import { contents, role, team, write } from "../support/teams.js";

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

describe("the console", () => {
  const run = (body, options, flags = []) => {
    const source = `import { Action, Role, Team } from "troupe"; import { z } from "zod";
      const doing = (name, run, is_human = true) => new Role({ name, is_human, actions: [Object.assign(new Action({ name: name + "Work" }), { run })] });
      export default new Team().hire(${body});`;
    return troupe(["run", write("team.mjs", source), "go", "--json", ...flags], options);
  };
  const two = '["A", "B"].map((name) => doing(name, (ctx) => ctx.ask(name + " says?")))';
  const said = ({ stdout }) => contents(JSON.parse(stdout).history).slice(1);

  test.each([
    ["two answers piped at once", "one\ntwo\n", ["one", "two"]],
    ["a file from Windows, with blank lines and no last line break", "\ufeffone\r\n\r\ntwo", ["one", "two"]],
    ["several lines", 'a \\\nb\n"""\nc\n\nexit\n"""\n', ["a\nb", "c\n\nexit"]],
  ])("takes %s", async (_, input, answers) => {
    const result = await run(two, { input });
    expect([result.code, ...said(result)]).toEqual([0, ...answers]);
    expect(result.stderr).toMatch(/You are A\.\s+A says\?[\s\S]*B says\?/);
  });

  test.each(["one\n", "one\nexit\nunread\n"])(
    "stops as waiting after %j, and does not ask that again",
    async (input) => {
      const first = await run(two, { input });
      expect([first.code, JSON.parse(first.stdout).reason]).toEqual([3, "waiting"]);
      const second = await run(two, { input: "two\n" }, ["--recover-path", "storage/team"]);
      expect(said(second)).toEqual(["one", "two"]);
      expect(second.stderr).not.toContain("A says?");
    },
  );

  test("asks for a structured answer field by field", async () => {
    const schema = `z.object({ ok: z.boolean(), score: z.int().max(5).describe("out of five"), level: z.enum(["low", "high"]),
      note: z.string().optional(), owner: z.string().nullable(), tags: z.array(z.string()), files: z.array(z.object({ name: z.string() })) })`;
    const input = "yes\n9\nfour\n4\nHIGH\n\n\na\nb\n\ny\nx.ts\nn\n";
    const result = await run(`doing("A", async (ctx) => ({ data: await ctx.ask("Rate", { schema: ${schema} }) }))`, {
      input,
    });
    expect(JSON.parse(said(result)[0])).toEqual({
      ok: true,
      score: 4,
      level: "high",
      owner: null,
      tags: ["a", "b"],
      files: [{ name: "x.ts" }],
    });
    expect(result.stderr).toContain("score: out of five (a whole number)");
    expect(result.stderr.match(/does not fit/g)).toHaveLength(2);
  });

  test("holds other output until the person has answered, and shows escape codes as text", async () => {
    const noisy = `doing("B", async () => { while (!process.stdin.listenerCount("data")) await new Promise((go) => setTimeout(go, 20)); console.error("NOISE"); process.getBuiltinModule("fs").writeSync(1, " "); }, false)`;
    const running = run(`[doing("A", (ctx) => ctx.ask("Well?\\x1b[2J")), ${noisy}]`, {});
    await vi.waitUntil(() => running.seen.stdout === " " && running.seen.stderr.includes("Well?"), { timeout: 20_000 });
    expect(running.seen.stderr).not.toContain("NOISE");
    // Standard input stays open, and must not keep the process alive.
    running.child.stdin.write("fine\n");
    const { stderr } = await running;
    expect(stderr).toContain("NOISE");
    expect(stderr).not.toContain("\x1b");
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
