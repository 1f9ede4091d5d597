import { setTimeout as sleep } from "node:timers/promises";
import { Action, asTool, Role, Team, ToolRegistry } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { agent, nobody, rolesOf } from "../support/delegation.js";
import { forked } from "../support/fork.js";
import { differenceOf, replayed } from "../support/replay.js";
import { role, team } from "../support/teams.js";
import { resultsIn, toolOf } from "../support/tools.js";

const helper = (other, options = {}) => asTool(other, { name: "help", description: "Helps.", ...options });
const help = (task = "Add up") => toolCall("help", { task });
const bossOf = (tool, model, options = {}) => team(agent("Boss", [tool]), { config: model.config, ...options });

function adding() {
  return new StateGraph({ name: "sum", state: z.object({ a: z.number(), b: z.number(), sum: z.number().default(0) }) })
    .addNode("add", ({ a, b }) => ({ sum: a + b }))
    .setEntry("add");
}

describe("a tool made by asTool", () => {
  test("gives a role the task alone, and the model its reply", async () => {
    const model = scriptedModel({ Boss: [help(), "It is 4."], Ann: ["4"] });
    const ann = agent("Ann");
    const result = await bossOf(helper(ann), model).run({ idea: "A secret idea" });
    expect([result.output, result.history.length, result.usage.calls, ann.memory.size]).toEqual(["It is 4.", 2, 3, 0]);
    expect([resultsIn(model), model.calls[1].prompt]).toEqual([["4"], expect.stringContaining("Add up")]);
    expect(model.calls[1].prompt).not.toContain("secret");
  });

  test("gives a team its input as data, and the model the last message", async () => {
    const inner = team([
      role("Ann", (ctx) => `to ${ctx.news[0].data.city}`),
      role("Bob", (ctx) => `Booked ${ctx.news[0].content}`, { watch: ["AnnWork"] }),
    ]);
    const model = scriptedModel([toolCall("help", { city: "Rome", days: 2 }), "ok"]);
    await bossOf(helper(inner, { input: z.object({ city: z.string(), days: z.int() }) }), model).run({ idea: "go" });
    expect(resultsIn(model)).toEqual(["Booked to Rome"]);
  });

  test("gives a graph its fields, and needs an input for several", async () => {
    expect(() => helper(adding())).toThrow(/sum takes the fields a, b.*Give asTool\(\) an input/);
    const model = scriptedModel([toolCall("help", { a: 1, b: 2 }), "ok"]);
    await bossOf(helper(adding(), { input: z.object({ a: z.number(), b: z.number() }) }), model).run({ idea: "go" });
    expect(resultsIn(model)).toEqual([expect.stringMatching(/sum\W+3/)]);
  });

  test("refuses what it cannot use", () => {
    expect(() => helper(Role)).toThrow("expected an instance of a role, a team or a graph");
    expect(() => helper(agent("Ann"), { timeOut: 1 })).toThrow('Did you mean "timeout"?');
    expect(() => helper(agent("Ann")).run({ task: "a" })).toThrow("use ctx.run()");
  });

  test("has a mistake of its role found before any call", async () => {
    const model = scriptedModel([]);
    const run = bossOf(helper(agent("Ann", ["read_fiel"])), model).run({ idea: "go" });
    await expect(run).rejects.toMatchObject({ code: "UNKNOWN_TOOL", role: "Ann" });
  });

  test("tells the model if no answer came, and fails the run at an error", async () => {
    const model = scriptedModel([help(), "ok", help()]);
    await bossOf(helper(role("Ann", nobody)), model).run({ idea: "go" });
    expect(resultsIn(model)).toEqual(["Error: help ended without an answer."]);
    const broken = role("Ann", () => Promise.reject(new Error("boom")));
    await expect(bossOf(helper(broken), model).run({ idea: "go" })).rejects.toThrow("Ann (AnnWork): boom");
  });

  test("does not take a team's handoff for its answer", async () => {
    const model = scriptedModel([help(), toolCall("transfer_to_Bob"), "ok"]);
    const inner = team([agent("Ann", [], { handoffs: ["Bob"] }), role("Bob", nobody)]);
    await bossOf(helper(inner), model).run({ idea: "go" });
    expect(resultsIn(model)).toEqual(["Error: help ended without an answer."]);
  });

  test("shares no memory or state between parallel calls", async () => {
    const counter = role("Ann", async (ctx) => {
      ctx.role.state.count = (ctx.role.state.count ?? 0) + 1;
      await sleep(1);
      return `${ctx.role.state.count} ${ctx.history.map(({ content }) => content)}`;
    });
    const model = scriptedModel([[help("a"), help("b"), help("a")], "ok"]);
    await bossOf(helper(counter), model).run({ idea: "go" });
    expect(resultsIn(model)).toEqual(["1 a", "1 b", "1 a"]);
  });

  test("runs within the caller's middleware, context, services and budget", async () => {
    const seen = [];
    const use = [{ call: (request, next, ctx) => seen.push(ctx.role) && next(request) }];
    const whoAmI = toolOf("me", (_, { context, services }) => `${context.user} ${services.db}`);
    const model = scriptedModel({ Boss: [help(), "ok"], Ann: [toolCall("me"), ({ prompt }) => prompt.slice(-6)] });
    const boss = bossOf(helper(agent("Ann", [whoAmI])), model, {
      use,
      context: { user: "u1" },
      services: { db: "db1" },
    });
    expect((await boss.invest({ calls: 2 }).run({ idea: "go" })).reason).toBe("budget");
    await boss.invest({ calls: 4 }).run();
    expect([rolesOf(model), resultsIn(model)]).toEqual([["Boss", "Ann", "Ann", "Boss"], ["u1 db1"]]);
    expect(new Set(seen)).toEqual(new Set(["Boss", "Ann"]));
  });

  test("is cancelled with the run, and goes on from there", async () => {
    const stop = new AbortController();
    const model = scriptedModel({ Boss: [help(), "ok"], Ann: [() => new Promise(() => stop.abort()), "4"] });
    const boss = bossOf(helper(agent("Ann")), model);
    expect((await boss.run({ idea: "go", signal: stop.signal })).reason).toBe("aborted");
    expect([model.calls[1].signal.aborted, (await boss.run()).output, resultsIn(model)]).toEqual([true, "ok", ["4"]]);
  });

  test("ends mutual delegation after five calls, also on a resume", async () => {
    const ask = (name, other) => asTool(agent(name, [other]), { name: `ask_${name}`, description: "Asks." });
    const registry = new ToolRegistry([ask("A", "ask_B"), ask("B", "ask_A")]);
    const model = scriptedModel(({ tools }) => toolCall(tools[0], { task: "You do it" }));
    const boss = bossOf("ask_A", model, { registry });
    const error = { code: "STEP_LIMIT", message: expect.stringContaining("ask_A > ask_B > ask_A > ask_B > ask_A") };
    await expect(boss.run({ idea: "go" })).rejects.toMatchObject(error);
    await expect(boss.run()).rejects.toMatchObject(error);
    expect(model.calls).toHaveLength(5);
  });
});

describe("a timeout", () => {
  const hang = () => new Promise(() => {});

  test.each([[[]], [[{ tool: (_, next) => next(), call: (request, next) => next(request) }]]])(
    "cancels the model call two levels down, with the middleware %j",
    async (use) => {
      const deep = asTool(agent("Bob"), { name: "deep", description: "Digs." });
      const model = scriptedModel({
        Boss: [help(), "Too slow."],
        Ann: [toolCall("deep", { task: "Dig" })],
        Bob: [hang],
      });
      const result = await bossOf(helper(agent("Ann", [deep]), { timeout: 0.2 }), model, { use }).run({ idea: "go" });
      expect([result.output, rolesOf(model)]).toEqual(["Too slow.", ["Boss", "Ann", "Bob", "Boss"]]);
      expect([model.calls[2].signal.aborted, resultsIn(model)[0]]).toEqual([
        true,
        expect.stringContaining("within 0.2 s"),
      ]);
      expect(result.warnings).toHaveLength(1);
    },
  );

  test("lets code that catches it start nothing more", async () => {
    let later: unknown;
    const stubborn = role("Ann", async (ctx) => {
      await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
      later = ctx.ask("Still there?").catch(({ message }) => message);
    });
    const model = scriptedModel([help(), "ok"]);
    await bossOf(helper(stubborn, { timeout: 0.02 }), model).run({ idea: "go" });
    expect([await later, rolesOf(model)]).toEqual([expect.stringContaining("did not finish"), ["Boss", "Boss"]]);
  });

  test("stops while a person is asked, and runs again afterwards", async () => {
    const pay = vi.fn(() => "Paid.");
    const model = scriptedModel({ Boss: [help(), "ok"], Ann: [toolCall("pay"), hang] });
    const tool = helper(agent("Ann", [toolOf("pay", pay, { approval: true })]), { timeout: 0.2 });
    await bossOf(tool, model, { human: () => sleep(250, "yes") }).run({ idea: "go" });
    expect([pay.mock.calls.length, resultsIn(model)[0]]).toEqual([1, expect.stringContaining("did not finish")]);
  });
});

describe("a saved run with an approval two levels down", () => {
  const script = () => ({
    Boss: [help(), "All done."],
    Ann: [toolCall("deep", { task: "Pay Zoe" }), "Bob paid."],
    Bob: [toolCall("pay"), "I paid."],
  });
  const pay = vi.fn(() => "Paid.");
  function company(model, { bob = {}, tool = {}, ...options } = {}) {
    const payer = agent("Bob", [toolOf("pay", pay, { approval: true })], bob);
    const deep = asTool(team(payer), { name: "deep", description: "Digs." });
    const boss = agent("Boss", [helper(agent("Ann", [deep]), tool)]);
    return new Team({ config: model?.config, storage: "run", human: nobody, ...options }).hire(boss);
  }

  test.each([
    {},
    { use: [{ tool: ({ arguments: args }, next) => next(args.task ? { task: `${args.task}!` } : args) }] },
  ])("is resumed with no call repeated, and is replayed to the bottom (%#)", async (options) => {
    pay.mockClear();
    const model = scriptedModel(script());
    const { questions } = await company(model, options).run({ idea: "go" });
    expect(questions).toMatchObject([{ role: "Bob", approval: { tool: "pay" } }]);
    expect((await replayed(company(undefined, options), "run")).reason).toBe("waiting");
    const result = await company(model, options).run({ recoverPath: "run", answers: { [questions[0].id]: true } });
    expect(result).toMatchObject({ output: "All done.", warnings: [], usage: { calls: 6 } });
    expect((await replayed(company(undefined, options), "run")).output).toBe("All done.");
    const changed = company(undefined, { ...options, bob: { goal: "Be quick" } });
    expect(await differenceOf(changed, "run")).toMatch(/^Bob.*request to the model differs.*Be quick/s);
    expect(pay).toHaveBeenCalledOnce();
  });

  test("is replayed with the task that a person changed", async () => {
    const human = ({ approval }) => ({ approved: true, arguments: approval.tool === "help" ? { task: "Other" } : {} });
    const model = scriptedModel(script());
    await company(model, { human, tool: { approval: true } }).run({ idea: "go" });
    expect(model.calls[1].prompt).toContain("Other");
    expect((await replayed(company(undefined, { tool: { approval: true } }), "run")).output).toBe("All done.");
  });

  test("is forked, both while it waits and from its first round", async () => {
    const model = scriptedModel(script());
    await company(model).run({ idea: "go" });
    const [waiting, again] = [await forked("run"), await forked("run", { round: 1 })];
    const yes = { human: () => true };
    expect((await company(model, yes).run({ recoverPath: waiting.storage })).output).toBe("All done.");
    const fresh = scriptedModel(script());
    await company(fresh, yes).run({ recoverPath: again.storage });
    expect([model.calls.length, fresh.calls.length]).toEqual([6, 6]);
  });
});

test.each([
  ["timed out", () => new Promise(() => {}), "done"],
  ["failed", new Error("down"), "failed"],
])("a call that %s is replayed", async (_, reply, reason) => {
  const actions = [new Action({ name: "Try", instruction: "Try." })];
  const make = (config) =>
    new Team({ config, storage: "run" }).hire(agent("Boss", [helper(new Role({ actions }), { timeout: 0.1 })]));
  await make(scriptedModel([help(), reply, "ok"]).config)
    .run({ idea: "go" })
    .catch(nobody);
  expect((await replayed(make(), "run")).reason).toBe(reason);
});
