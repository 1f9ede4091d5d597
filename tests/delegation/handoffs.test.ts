import fc from "fast-check";
import { Role, registerProvider, Team, Threads, UserRequirement } from "troupe";
import { sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { agent, nobody, rolesOf } from "../support/delegation.js";
import { forked } from "../support/fork.js";
import { replayed } from "../support/replay.js";
import { startServer } from "../support/server.js";
import { contents, eventsOf, role, team } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

const to = (name) => toolCall(`transfer_to_${name}`);
const desk = (name, handoffs = [], options = {}) => agent(name, undefined, { handoffs, ...options });
const staff = () => [desk("Triage", ["Billing", "Tech"]), desk("Billing", ["Triage"]), desk("Tech", ["Triage"])];
const support = (model, options = {}) => team(staff(), { config: model?.config, ...options });

describe("a handoff", () => {
  test.each(["rounds", "eager"])("costs one call, and holds for the next idea (%s)", async (schedule) => {
    const model = scriptedModel([to("Billing"), "Refunded.", to("Triage"), "Hello."]);
    const bot = support(model, { schedule });
    const { history, warnings } = await bot.run({ idea: "Charged twice" });
    expect([history[1], warnings]).toMatchObject([
      { cause_by: "Handoff", sent_from: "Triage", send_to: ["Billing"] },
      [],
    ]);
    expect([history[2].content, model.calls[1].prompt]).toEqual([
      "Refunded.",
      expect.stringContaining("Charged twice"),
    ]);
    expect(bot.validate()).toEqual([]);
    await bot.run({ idea: "Something else" });
    expect(rolesOf(model)).toEqual(["Triage", "Billing", "Billing", "Triage"]);
  });

  test("after another in the same reply is not run, so nothing says that it took place", async () => {
    const model = scriptedModel([[to("Billing"), to("Tech")], "Refunded."]);
    const started = [];
    const onEvent = ({ type, tool }) => type === "toolStart" && started.push(tool);
    await support(model).run({ idea: "Charged twice", onEvent });
    expect([started, rolesOf(model)]).toEqual([["transfer_to_Billing"], ["Triage", "Billing"]]);
  });

  test("is saved, replayed and forked, also by a team that is rebuilt from its file", async () => {
    const model = scriptedModel([to("Billing"), "One.", "Two.", "Hello.", "Again."]);
    await support(model, { storage: "run" }).run({ idea: "first" });
    const [after, before] = [await forked("run"), await forked("run", { round: 1 })];
    expect((await replayed(support(), "run")).output).toBe("One.");
    await new Team({ config: model.config }).run({ recoverPath: after.storage, idea: "second" });
    await support(model).run({ recoverPath: before.storage });
    await support(model).run({ recoverPath: before.storage, idea: "second" });
    expect(rolesOf(model)).toEqual(["Triage", "Billing", "Billing", "Triage", "Triage"]);
  });

  test("shows the conversation and the user's message, even if they were sent to the first role", async () => {
    const model = scriptedModel(["Which order?", to("Billing")]);
    const billing = role("Billing", ({ news, history }) => ({ data: [contents(news), contents(history)] }));
    const bot = team([desk("Triage", ["Billing"]), billing], { config: model.config });
    await bot.run({ idea: "Refund", send_to: "Triage" });
    const [news, history] = (await bot.run({ idea: "17", send_to: "Triage" })).history.at(-1).data;
    expect([news, history]).toEqual([
      ["17"],
      ["Refund", "Which order?", "17", "The conversation is yours now. Do what the user's last message needs."],
    ]);
  });

  test("ends the action, whatever its code catches, and keeps its state", async () => {
    const retrying = async (ctx) => {
      ctx.role.state.seen = true;
      for (const _ of [1, 2]) await ctx.ask("Who?").catch(nobody);
      return "Not sent.";
    };
    const [model, triage] = [
      scriptedModel([to("Billing"), "Hi."]),
      role("Triage", retrying, { handoffs: ["Billing"] }),
    ];
    const { history } = await team([triage, desk("Billing")], { config: model.config }).run({ idea: "go" });
    expect([history.length, rolesOf(model), triage.state]).toEqual([3, ["Triage", "Billing"], { seen: true }]);
  });

  test("does not count until its turn has finished", async () => {
    const model = scriptedModel([[to("Billing"), toolCall("log")], "Hi."]);
    const log = toolOf("log", undefined, { approval: true });
    const make = () =>
      new Team({ config: model.config, storage: "run", human: nobody }).hire([
        agent("Triage", [log], { handoffs: ["Billing"] }),
        desk("Billing"),
      ]);
    await make().run({ idea: "go" });
    const later = await make().deserialize((await forked("run")).storage);
    const { pending } = await later.run({ idea: "more" });
    expect(pending.map(({ role }) => role)).toEqual(["Triage"]);
    expect((await make().run({ recoverPath: "run", human: () => true })).output).toBe("Hi.");
  });

  test.each([
    ["refuses it", () => "Not allowed.", "Triage"],
    ["rewords its result", async (_, next) => `[${await next()}]`, "Billing"],
  ])("with middleware that %s leaves the answer to the right role", async (_, tool, answerer) => {
    const model = scriptedModel([to("Billing"), "Hi."]);
    await support(model, { use: [{ tool }] }).run({ idea: "go" });
    expect(rolesOf(model)).toEqual(["Triage", answerer]);
  });

  test.each([
    ["by_order", []],
    ["plan_and_act", [{ tasks: [{ id: 1, instruction: "Look", needs: [], action: "AWork" }] }]],
    ["react", [{ action: "AWork" }]],
  ])("ends a turn of several actions (%s)", async (mode, before) => {
    const actions = [desk("A"), desk("B")].flatMap((each) => each.actions);
    const model = scriptedModel([...before, to("Billing"), "Hi."]);
    const triage = desk("Triage", ["Billing"], { mode, actions, maxSteps: 3 });
    await team([triage, desk("Billing")], { config: model.config }).run({ idea: "go" });
    expect(rolesOf(model).slice(before.length)).toEqual(["Triage", "Billing"]);
  });

  test("can be made by code, and inside a nested team", async () => {
    const byCode = role("Triage", () => ({ content: "Yours.", cause_by: "Handoff", send_to: "Billing" }), {
      handoffs: ["Billing"],
    });
    const inner = team([role("Billing", ({ news }) => `Got ${news[0].content}`), byCode]);
    const outer = team(role("Boss", async (ctx) => contents((await ctx.run(inner, "it")).history).join()));
    expect((await outer.run({ idea: "go" })).output).toBe("it,Yours.,Got it");
  });

  test("works with tools in the prompt, and with any name", async () => {
    const server = await startServer(({ prompt }) => {
      const [, second] = [...prompt.matchAll(/"name":"(transfer_to_[\w-]+)"/g)];
      return second ? `<tool_call>{"name": "${second[1]}", "arguments": {"reason": "x"}}</tool_call>` : "Hi.";
    });
    const roles = [desk("Triage", ["<all>"]), desk("账单"), desk("技术")];
    const { history } = await team(roles, { config: server.config({ native_tools: false }) }).run({ idea: "go" });
    expect(history.map(({ sent_from }) => sent_from)).toEqual(["", "Triage", "技术"]);
  });

  test("is shown to its sender as a call, and never as words of its own", async () => {
    const call = (name) => `<tool_call>{"name": "transfer_to_${name}", "arguments": {}}</tool_call>`;
    const model = scriptedModel([call("Billing"), "Paid.", call("Triage"), "Triage: Hello."], { native_tools: false });
    const store = sqliteStore("threads.db");
    const threads = new Threads(() => support(model), { store });
    await threads.send("t", "one");
    expect((await threads.send("t", "two")).reply.content).toBe("Hello.");
    const own = model.calls[3].messages.filter(({ role }) => role === "assistant");
    expect(contents(own)).toEqual([call("Billing")]);
    expect(model.calls[3].prompt.match(/If the request needs .*/g)).toEqual([expect.stringContaining("a tool")]);
    await store.close();
  });

  test("is not offered to a role that runs by itself, or to an ask with no tools", async () => {
    const model = scriptedModel(() => "Hi.");
    await desk("Triage", ["Billing"]).run("go", { config: model.config });
    const boss = role("Boss", async (ctx) => (await ctx.run(ctx.teammates[0], "go")) && ctx.ask("So?", { tools: [] }), {
      handoffs: ["Ann"],
    });
    await team([boss, desk("Ann", ["Boss"])], { config: model.config }).run({ idea: "go" });
    expect(model.calls.map(({ tools }) => tools)).toEqual([[], [], []]);
  });
});

describe("ping-pong", () => {
  test("between two roles ends after three calls, with a warning", async () => {
    const model = scriptedModel(({ tools }) => (tools[0] ? toolCall(tools[0]) : "Mine, then."));
    const result = await team([desk("A", ["B"]), desk("B", ["A"])], { config: model.config }).run({ idea: "go" });
    expect([result.output, rolesOf(model)]).toEqual(["Mine, then.", ["A", "B", "A"]]);
    expect(result.warnings).toMatchObject([{ code: "TOOL_LIMIT", message: expect.stringContaining("A > B > A") }]);
  });

  test("by code ends at n_round, with no warning of a model that was never asked", async () => {
    const passing = (name, send_to) =>
      role(name, () => ({ content: "Yours.", cause_by: "Handoff", send_to }), { handoffs: [send_to] });
    const { reason, warnings } = await team([passing("A", "B"), passing("B", "A")]).run({ idea: "go", n_round: 8 });
    expect([reason, warnings]).toEqual(["limit", []]);
  });

  test("in any team, each idea gets one answer within six calls, starting with the role that answered last", () =>
    fc.assert(
      fc.asyncProperty(fc.integer({ min: 2, max: 4 }), fc.infiniteStream(fc.nat(9)), async (size, choices) => {
        const model = scriptedModel(({ tools }) => {
          const { value } = choices.next();
          return value > 0 && tools.length > 0 ? toolCall(tools[value % tools.length]) : "Answer";
        });
        const roles = Array.from({ length: size }, (_, index) => desk(`R${index}`, ["<all>"]));
        const bot = team(roles, { config: model.config });
        for (const [index, idea] of ["one", "two", "three"].entries()) {
          const [last, before] = [rolesOf(model).at(-1) ?? "R0", model.calls.length];
          const { history } = await bot.run({ idea });
          expect(contents(history).filter((content) => content === "Answer")).toHaveLength(index + 1);
          expect([rolesOf(model)[before], model.calls.length - before <= 6]).toEqual([last, true]);
        }
      }),
      { seed: 1, numRuns: 12 },
    ));
});

describe("the first idea", () => {
  test.each([
    ["the role that nobody hands off to", () => [desk("B"), desk("A", ["B"])], ["A"]],
    ["the first of a cycle", () => [desk("C", ["D"]), desk("D"), desk("A", ["B"]), desk("B", ["A", "C"])], ["A"]],
    ["the one that is given a watch", () => [desk("B", ["A"]), desk("A", ["B"], { watch: [UserRequirement] })], ["A"]],
    ["a target that asks for it", () => [desk("A", ["B"]), desk("B", [], { watch: [UserRequirement] })], ["A", "B"]],
    ["a role with no part in handoffs", () => [desk("A", ["B"]), desk("B"), desk("C")], ["A", "C"]],
  ])("wakes %s, also in a rebuilt team", async (_, roles, woken) => {
    const model = scriptedModel(() => "Hi.");
    const bot = team(roles(), { config: model.config, storage: "run" });
    expect(bot.validate()).toEqual([]);
    await bot.run({ idea: "go" });
    await new Team({ config: model.config }).run({ recoverPath: "run", idea: "again" });
    expect(rolesOf(model).toSorted()).toEqual([...woken, ...woken].toSorted());
  });
});

test("an unknown name is an error with a suggestion, before any call", async () => {
  const bot = team([desk("Triage", ["Biling"]), desk("Billing")], { config: scriptedModel([]).config });
  const message = expect.stringMatching(/Triage hands off to "Biling".*Did you mean "Billing"\?/);
  expect(bot.validate()).toMatchObject([{ severity: "error", role: "Triage", message }]);
  await expect(bot.run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message });
  expect(team(desk("A", ["A"])).validate()[0].message).toContain("hands off to itself");
  expect(() => new Role({ handoffs: "Billing" })).toThrow('expected a list, such as ["Billing"]');
  expect(support().toMermaid()).toContain("Handoff");
});

test.each([
  ["Billing: Paid.", "Paid."],
  [" **Billing:**\n\nPaid.", "Paid."],
  ["Billing (Clerk):\nPaid. Billing: done", "Paid. Billing: done"],
  ["Billing is done.", "Billing is done."],
  ["Billing::pay()", "Billing::pay()"],
  ["Bill", "Bill"],
  ["Triage: Hello.", "Triage: Hello."],
])("the reply %j is published and streamed as %j", async (text, expected) => {
  registerProvider("spelling", { complete: async (_, call) => void [...text].map((letter) => call.text(letter)) });
  const config = { llm: { api_type: "spelling" } };
  const bot = team([desk("Billing", ["Triage"], { profile: "Clerk" }), desk("Triage")], { config });
  const tokens = eventsOf(bot, "token");
  const { output } = await bot.run({ idea: "go" });
  expect([output, tokens.map((token) => token.text).join("")]).toEqual([expected, expected]);
  expect((await desk("Billing").run("go", { config })).content).toBe(text);
});

describe("a subclass's own handoffs and compact", () => {
  class Counter extends Role {
    handoffs = 0;
    compact = "no";
    act() {
      this.compact += "!";
      return `${++this.handoffs} ${this.compact}`;
    }
  }

  test("are its fields, and are saved as any other", async () => {
    const make = () => team(new Counter({ actions: desk("A").actions }), { storage: "run" });
    await make().run({ idea: "one" });
    expect(await make().run({ recoverPath: "run", idea: "two" })).toMatchObject({ output: "2 no!!", warnings: [] });
  });

  test("give a warning if they look like the options", async () => {
    const meant = Object.assign(role("A", nobody), { handoffs: ["B"], compact: false });
    const { warnings } = await team([meant, role("B", nobody)]).run({ idea: "go" });
    expect(warnings.map(({ message }) => message)).toEqual([
      expect.stringContaining("super({ handoffs"),
      expect.stringContaining("super({ compact"),
    ]);
  });
});
