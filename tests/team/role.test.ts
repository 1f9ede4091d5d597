import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Action, Memory, Role, Team, UserRequirement } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { action, contents, messageOf, role, team } from "../support/teams.js";

const instructed = (name, options = {}) => new Action({ name, instruction: `Do ${name}.`, ...options });

test("a message is a frozen plain record with defaults", () => {
  const data = { list: [1] };
  const message = messageOf({ content: "hi", data });
  data.list.push(2);
  expect(JSON.parse(JSON.stringify(message))).toEqual({
    id: expect.stringMatching(/^[0-9a-f]{32}$/),
    content: "hi",
    data: { list: [1] },
    role: "user",
    cause_by: "UserRequirement",
    sent_from: "",
    send_to: ["<all>"],
  });
  expect([message, message.send_to, message.data.list].every(Object.isFrozen)).toBe(true);
  expect(messageOf({ content: "hi", send_to: [] }).send_to).toEqual(["<all>"]);
  expect(() => messageOf({ content: "hi", sendTo: "Bob" })).toThrow('Did you mean "send_to"');
});

test("memory adds once and looks up by count, cause and sender", () => {
  const memory = new Memory();
  const first = memory.add({ content: "1", sent_from: "Ann" });
  memory.add({ content: "2", cause_by: "Draft" });
  memory.add(first);
  expect([memory.get(1), memory.get(5), memory.get(0)].map(contents)).toEqual([["2"], ["1", "2"], ["1", "2"]]);
  expect([memory.byCause(UserRequirement), memory.byCause("Draft"), memory.bySender("Ann")].map(contents)).toEqual([
    ["1"],
    ["2"],
    ["1"],
  ]);
});

describe("a role by itself", () => {
  test("answers whatever it watches, remembers, and saves nothing", async () => {
    const ann = role("Ann", (ctx) => `${ctx.news[0].content} ${ctx.history.length}`, { watch: ["Other"] });
    expect(await ann.run("hi")).toMatchObject({ content: "hi 1", sent_from: "Ann", cause_by: "AnnWork" });
    const once = messageOf("again");
    expect((await ann.run(once)).content).toBe("again 3");
    expect(await ann.run(once)).toBeUndefined();
    expect(existsSync("storage")).toBe(false);
  });

  test("says why it stopped", async () => {
    const ann = new Role({ name: "Ann", actions: [instructed("A")] });
    await expect(ann.run("hi", { config: scriptedModel([]).config, budget: 0 })).rejects.toMatchObject({
      code: "BUDGET",
      role: "Ann",
    });
  });

  test("cannot work in two runs at once", async () => {
    const ann = role("Ann", () => new Promise((done) => setTimeout(done, 20, "ok")));
    const outcomes = await Promise.allSettled([ann.run("a"), ann.run("b")]);
    expect(outcomes.map(({ value, reason }) => value?.content ?? reason.message)).toEqual([
      "ok",
      expect.stringContaining("already working"),
    ]);
    expect(contents(ann.memory.get())).toEqual(["a", "ok"]);
  });
});

describe("react", () => {
  const chooser = (options) =>
    new Role({ name: "Ann", actions: [action("Plan", () => "planned"), action("Build", () => "built")], ...options });

  test.each([
    [1, [{ action: "Build" }], ["built"]],
    [1, [{ action: "Plan", reason: "nothing to Build yet", confidence: 1 }], ["planned"]],
    [1, ["I would go with Build."], ["built"]],
    [3, ["0", "1", "0"], ["planned", "built", "planned"]],
    [3, ["plan", { action: "none" }], ["planned"]],
    [3, ["0", "-1"], ["planned"]],
    [3, ["0", "7"], ["planned"]],
    [1, ["Hard to say.", "Build"], ["built"]],
  ])("with %i steps, the choices %j give %j", async (maxSteps, choices, outputs) => {
    const model = scriptedModel(choices);
    const ann = chooser({ maxSteps });
    const reply = await ann.run("go", { config: model.config });
    expect(contents(ann.memory.get())).toEqual(["go", ...outputs]);
    expect(reply.content).toBe(outputs.at(-1));
    model.assertDone();
  });

  test("one action needs no choosing", async () => {
    const ann = role("Ann", (ctx) => `${ctx.history.length}`, { maxSteps: 3 });
    expect((await ann.run("go", { config: scriptedModel([]).config })).content).toBe("3");
  });

  test("think and act can be overridden", async () => {
    class Shout extends Action {
      run = () => "HEY";
    }
    class Counter extends Role {
      state = { turns: 0 };
      think(_ctx, taken) {
        return taken < 2 ? Shout : undefined;
      }
      async act(ctx, chosen) {
        return `${await super.act(ctx, chosen)} ${++this.state.turns}`;
      }
    }
    expect(await new Counter({ actions: [Shout], maxSteps: 9 }).run("go")).toMatchObject({
      content: "HEY 2",
      cause_by: "Shout",
      sent_from: "Counter",
    });
  });
});

test("instruction-only actions each have their own identity", async () => {
  const [a1, a2, a3] = ["a1", "a2", "a3"].map((name) => instructed(name));
  const model = scriptedModel(() => "said");
  const roles = [
    new Role({ name: "A", actions: [a1], watch: [a2] }),
    new Role({ name: "B", actions: [a2], watch: [a1] }),
    new Role({ name: "C", actions: [a3], watch: [a1, a2] }),
  ];
  await team(roles, { config: model.config }).run({ idea: "topic", send_to: "A", n_round: 3 });
  expect(model.calls.map((call) => call.role).join("")).toBe("ABCAC");
});

test("the default prompt names who said what, and only grows at its end", async () => {
  const model = scriptedModel(({ role: name }) => `${name} speaks`);
  const wen = new Role({
    name: "Wen",
    profile: "Writer",
    goal: "Be clear",
    mode: "by_order",
    actions: [instructed("Plan"), instructed("Draft")],
    watch: [UserRequirement, "Edit"],
  });
  const ed = new Role({
    name: "Ed",
    profile: "Editor",
    actions: [instructed("Edit", { send_to: "Wen" })],
    watch: ["Draft"],
  });
  await team([wen, ed], { config: model.config }).run({ idea: "tides", n_round: 8 });

  const ofWen = model.calls.filter((call) => call.role === "Wen");
  expect(ofWen[2].messages).toEqual([
    { role: "system", content: "You are Wen, the Writer.\nYour goal: Be clear" },
    { role: "user", content: "User:\ntides\n\nDo Plan." },
    { role: "assistant", content: "Wen speaks" },
    { role: "user", content: "Do Draft." },
    { role: "assistant", content: "Wen speaks" },
    { role: "user", content: "Ed (Editor) to Wen:\nEd speaks\n\nDo Plan." },
  ]);
  for (const calls of [ofWen, model.calls.filter((call) => call.role === "Ed")]) {
    for (const [index, { messages }] of calls.slice(0, -1).entries())
      expect(calls[index + 1].messages.slice(0, messages.length)).toEqual(messages);
  }
});

describe("typed data", () => {
  const output = z.object({ words: z.string().transform((text) => text.split(" ")) });

  test.each([
    ["an instruction", instructed("Split", { output })],
    [
      "a subclass that asks",
      action("Split", async (ctx) => ({ data: await ctx.ask("?", { schema: output }) }), { output }),
    ],
    ["a subclass that returns text", action("Split", (ctx) => ctx.ask("?"), { output })],
    ["a subclass that returns data", action("Split", () => ({ content: "c", data: { words: "a b" } }), { output })],
  ])("from %s is validated once and reaches its reader", async (_, split) => {
    const reader = role("Bo", (ctx) => ctx.latest(split).data.words.join("+"), { watch: [split] });
    const { config } = scriptedModel([{ words: "a b" }]);
    expect(
      (await team([new Role({ name: "Ann", actions: [split] }), reader], { config }).run({ idea: "go" })).output,
    ).toBe("a+b");
  });

  test("that does not match is an error that names the role, the action and the field", async () => {
    const ann = new Role({ name: "Ann", actions: [action("Split", () => ({ data: { words: 7 } }), { output })] });
    await expect(ann.run("go")).rejects.toThrow(/Ann \(Split\).*words: .*expected string/);
  });
});

test("ctx.run gives an inner action its own config, and does not publish its message", async () => {
  const model = scriptedModel(({ model: name, action: by }) => `${by} on ${name}`);
  const inner = instructed("Inner", { config: { llm: { model: "small" } } });
  const ann = role("Ann", async ({ run, ask }) => `${(await run(inner)).content}, ${await ask("?")}`, {
    config: { llm: { model: "big" } },
  });
  const { history } = await team([ann], { config: model.config }).run({ idea: "go" });
  expect(contents(history)).toEqual(["go", "Inner on small, AnnWork on big"]);
});

test("nothing and empty text publish nothing", async () => {
  const { history, warnings } = await team([role("A", () => undefined), role("B", () => " \n")]).run({ idea: "go" });
  expect([history.length, warnings.map(({ code }) => code)]).toEqual([1, ["EMPTY_MESSAGE"]]);
});

test("the workspace is made on first use", async () => {
  await team([role("A", () => "a")]).run({ idea: "go" });
  expect(existsSync("workspace")).toBe(false);
  const { output } = await team([role("A", (ctx) => ctx.workspace)], { workspace: "out/files" }).run({ idea: "go" });
  expect([output, existsSync(output)]).toEqual([resolve("out/files"), true]);
});

test.each([
  [() => new Role({ name: "A", isHuman: true }), 'Did you mean "is_human"'],
  [() => new (class extends Role {})({ isHuman: true }), 'Did you mean "is_human"'],
  [() => new Role({ name: "A", watch: [undefined] }), "watch.0: expected a name"],
  [() => new Role({ name: "A", actions: ["Write"] }), "expected an Action"],
  [() => new Role({ name: "<all>" }), "reserved"],
  [() => new Team().hire([Role]), "new Coder()"],
  [() => team([role("A", () => {}), role("A", () => {})]), '"A" is repeated'],
  [() => new Team().invest(-1), "team.invest()"],
  [() => new Team().invest(Number.NaN), "team.invest()"],
  [() => new Team().run({ nRound: 3 }), 'Did you mean "n_round"'],
  [() => new Team().run("an idea"), "team.run({ idea"],
  [() => new Team().run({ idea: "go" }), "no roles"],
  [() => team([role("A", () => {})]).run({ idea: " " }), "idea is empty"],
  [
    () => team([new Role({ name: "A", actions: [new Action({ name: "Idle" })] })]).run({ idea: "go" }),
    "Idle has nothing to do",
  ],
  [() => role("A", () => ({ title: "x" })).run("go"), "return { data: value }"],
  [() => role("A", (ctx) => ctx.ask(undefined)).run("go"), "takes text"],
])("a mistake is refused with its remedy (%#)", async (mistake, remedy) => {
  await expect(async () => mistake()).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining(remedy),
  });
});

test("a subclass may pass options of its own along", () => {
  expect(new (class Debater extends Role {})({ opponent: "Bo" }).name).toBe("Debater");
});

describe("the scripted model", () => {
  test("fails on a surprise call, even if the action catches the error", async () => {
    const model = scriptedModel([]);
    await role("A", (ctx) => ctx.ask("Who goes there?").catch(() => "caught")).run("go", { config: model.config });
    expect(() => model.assertDone()).toThrow("Who goes there?");
  });

  test("reports unused replies, and takes calls that name another provider", async () => {
    const model = scriptedModel({ A: ["one", "two"] });
    const remote = role("A", (ctx) => ctx.ask("?"), { config: { llm: { api_type: "anthropic", model: "x" } } });
    expect((await remote.run("go", { config: model.config })).content).toBe("one");
    expect(model.unused).toEqual(["two"]);
    expect(() => model.assertDone()).toThrow("never asked for");
  });
});

test("what an action returns is its own, also if an inner action or a memory made it", async () => {
  const inner = action("Inner", () => "from inside");
  const roles = [
    new Role({ name: "A", actions: [action("Outer", (ctx) => ctx.run(inner), { send_to: "B" })] }),
    role("B", () => messageOf("made"), { watch: [] }),
  ];
  expect((await team(roles).run({ idea: "go" })).history.slice(1)).toMatchObject([
    { content: "from inside", cause_by: "Outer", send_to: ["B"] },
    { content: "made", cause_by: "BWork", sent_from: "B" },
  ]);
});

test("actions and watch may be class fields", async () => {
  class Draft extends Action {
    run = () => "draft";
  }
  class Writer extends Role {
    actions = [Draft];
    watch = [UserRequirement];
  }
  expect((await team([new Writer()]).run({ idea: "go" })).output).toBe("draft");
});

test("a role by itself can be asked again after a failure", async () => {
  const model = scriptedModel([new Error("down"), "fine"]);
  const [ann, question] = [role("Ann", (ctx) => ctx.ask("?")), messageOf("hi")];
  await expect(ann.run(question, { config: model.config })).rejects.toThrow("down");
  await ann.run(question, { config: model.config });
  expect(contents(ann.memory.get())).toEqual(["hi", "fine"]);
});

test("publishing from inside ctx.step is refused, also through an inner action", async () => {
  const inner = action("Inner", (ctx) => ctx.publish("lost"));
  for (const effect of [(ctx) => ctx.publish("lost"), (ctx) => ctx.run(inner)]) {
    await expect(role("A", (ctx) => ctx.step("s", () => effect(ctx))).run("go")).rejects.toThrow("lost on a resume");
  }
});
