import { existsSync, writeFileSync } from "node:fs";
import { Action, asTool, Role, Team, Threads, tool } from "troupe";
import { StateGraph } from "troupe/graph";
import { sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkRuns } from "../../src/deploy/check.js";
import { openStore } from "../../src/store/select-store.js";
import { migrate, newNames, oldNames, shop } from "../support/deploy.js";
import { bytesOf } from "../support/fork.js";
import { support } from "../support/threads.js";
import { agent, edges, graph, node, save } from "../support/workflows.js";

const storage = "runs/a";
const idea = "A refund, please.";

async function checkAll(make, store = openStore("runs"), options = {}) {
  const all = [];
  for await (const each of checkRuns(make, store, options)) all.push(each);
  return all;
}

/** Checks the run, and makes sure that this called nothing and wrote nothing. */
async function checked(make) {
  const before = bytesOf(storage);
  const made = [];
  const [result] = await checkAll(() => made[made.push(make()) - 1].team);
  expect(made.flatMap(({ model, done = [] }) => [...model.calls, ...done])).toEqual([]);
  expect([bytesOf(storage), existsSync("storage"), existsSync("workspace")]).toEqual([before, false, false]);
  return result;
}

/** What a real resume does to a run that waits for this question. */
async function resumed({ team, model, done = [] }, question) {
  const result = await team.run({ recoverPath: storage }).catch(() => undefined);
  if (!result) return "refuse";
  const isAsBefore = result.questions[0]?.id === question.id && model.calls.length + done.length === 0;
  return isAsBefore ? "carry on" : "ask again";
}

describe("the verdict on a waiting run is what a resume then does", () => {
  const lone = () => {
    const { model } = shop(oldNames);
    return { model, team: new Team({ config: model.config }).hire(new Role({ name: "Stranger" })) };
  };
  test.each([
    ["the same code", () => shop(oldNames), "carry on", undefined],
    ["a rename with migrate", () => shop(newNames, { migrate }), "carry on", undefined],
    ["an idle role that is gone", () => shop({ ...oldNames, upsell: false }), "carry on", undefined],
    ["a rename without migrate", () => shop(newNames), "ask again", "Bot has work left and is not hired"],
    ["another prompt", () => shop(oldNames, { instruction: "Be kind." }), "ask again", "- Write a reply.\n+ Be kind."],
    ["another model", () => shop(oldNames, { llm: { model: "other" } }), "ask again", "and is now other"],
    ["no approval", () => shop(oldNames, { approval: false }), "ask again", "a resume calls refund without it"],
    ["code that asks nothing", () => shop(oldNames, { run: () => undefined }), "ask again", "no longer uses a saved"],
    ["code that throws", () => shop(oldNames, { run: () => JSON.parse("{") }), "refuse", "A resume fails"],
    ["another team", lone, "refuse", "none of them is hired"],
  ])("%s", async (_, make, verdict, reason) => {
    const { questions } = await shop(oldNames).team.run({ idea, storage });
    const result = await checked(make);
    expect(result).toMatchObject({ status: "waiting", verdict });
    expect(result.reasons).toEqual(reason ? [expect.stringContaining(reason)] : []);
    expect(await resumed(make(), questions[0])).toBe(verdict);
  });

  test("and an approval is not compared with a request to the model", async () => {
    await shop(oldNames).team.run({ idea, storage });
    const { reasons } = await checked(() => shop(oldNames, { input: z.object({ sum: z.number() }) }));
    expect(reasons).toEqual([expect.stringMatching(/the open question \w+, and calls the model instead\.$/)]);
  });

  test("and the migrate that it suggests makes the run carry on", async () => {
    const { questions } = await shop(oldNames).team.run({ idea, storage });
    const result = await checked(() => shop(newNames));
    expect(result).toMatchObject({ migrate, remedies: [expect.stringContaining('The verdict is then "carry on"')] });
    expect(await resumed(shop(newNames, { migrate: result.migrate }), questions[0])).toBe("carry on");
  });

  test.each([
    ["Pay.", "carry on"],
    ["Pay now.", "ask again"],
  ])("inside a role that is a tool: %s", async (today, verdict) => {
    const make = (instruction) => {
      const done = [];
      const pay = tool({ name: "pay", description: "Pays.", approval: true, run: () => done.push("pay") });
      const payer = new Role({ name: "Payer", actions: [new Action({ name: "Pay", instruction, tools: [pay] })] });
      const tools = [asTool(payer, { name: "payer", description: "Pays." })];
      const model = scriptedModel(({ role }) =>
        role === "Payer" ? toolCall("pay") : toolCall("payer", { task: "Go" }),
      );
      const boss = new Role({ name: "Boss", actions: [new Action({ name: "Lead", instruction: "Lead.", tools })] });
      return { model, done, team: new Team({ config: model.config, human: () => undefined }).hire(boss) };
    };
    const { questions } = await make("Pay.").team.run({ idea, storage });
    expect((await checked(() => make(today))).verdict).toBe(verdict);
    expect(await resumed(make(today), questions[0])).toBe(verdict);
  });
});

describe("a saved answer that today's code does not accept", () => {
  test("of the model", async () => {
    const make = (parse) => {
      const run = async (ctx) => ctx.ask(await ctx.ask("First.", { parse, tools: [] }));
      return shop(oldNames, { run, budget: { calls: 2 } });
    };
    expect((await make(String).team.run({ idea, storage })).reason).toBe("budget");
    expect((await checked(() => make(String))).verdict).toBe("carry on");
    expect((await checked(() => make(JSON.parse))).reasons).toEqual([
      "Bot does not accept a saved answer, and calls the model again.",
    ]);
  });

  test("of a person who changed the arguments", async () => {
    const make = (max) => shop(oldNames, { input: z.object({ sum: z.number().max(max).optional() }) });
    const { team } = make(9);
    await team.run({ idea, storage });
    await team.answer({ approved: true, arguments: { sum: 5 } }).serialize();
    expect((await checked(() => make(9))).verdict).toBe("carry on");
    expect((await checked(() => make(4))).verdict).toBe("ask again");
  });
});

test("a tool that has been approved does not run, and subscribers hear of no message", async () => {
  const { team } = shop(oldNames);
  await team.run({ idea, storage });
  await team.answer("yes").serialize();
  expect((await checked(() => shop(oldNames))).verdict).toBe("carry on");

  const heard = [];
  await checked(() => {
    const made = shop(oldNames, { run: () => "A reply." });
    made.team.messages$.subscribe((message) => heard.push(message));
    return made;
  });
  expect(heard).toEqual([]);
});

test.each([
  ["Second.", "second", "carry on", 1],
  ["Second!", "second", "ask again", 2],
  ["Second.", "renamed", "refuse", 0],
])("a graph that failed, with the prompt %s in the node %s: %s", async (prompt, node, verdict, calls) => {
  const make = (text, name) =>
    new StateGraph({ name: "flow" })
      .addNode("first", async (_, ctx) => ({ a: await ctx.ask("First.") }))
      .addNode(name, async (_, ctx) => ({ b: await Promise.all([ctx.ask("Last."), ctx.ask(text)]) }))
      .addEdge("first", name)
      .setEntry("first");
  const llm = { api_type: "openai", base_url: "http://127.0.0.1:59924/v1", api_key: "stand-in", model: "m" };
  writeFileSync("config2.yaml", JSON.stringify({ llm }));
  const failing = scriptedModel(({ prompt }) => (prompt === "Last." ? new Error("down") : "ok"), { model: "m" });
  await expect(make("Second.", "second").run({}, { storage, config: failing.config })).rejects.toThrow("down");
  const [result] = await checkAll(make(prompt, node));
  expect(result).toMatchObject({ status: "failed", verdict });
  if (verdict === "ask again") expect(result.reasons[0]).toContain("- Second.\n+ Second!");
  const model = scriptedModel(() => "ok", { model: "m" });
  const outcome = await make(prompt, node)
    .run({}, { recoverPath: storage, config: model.config })
    .catch(() => undefined);
  expect([outcome === undefined, model.calls.length]).toEqual([verdict === "refuse", calls]);
});

test.each([
  ["nothing", {}, "carry on"],
  ["the role of a finished node", { role: "Write well." }, "carry on"],
  ["the question", { question: "Good?" }, "ask again"],
  ["the id of a finished node", { id: "Draft" }, "ask again"],
])("a waiting workflow in which %s has changed: %j, %s", async (_, change, verdict) => {
  const load = ({ id = "Write", role = "Write.", question = "Fine?" }) => {
    const nodes = [agent(id, "m", { role }), node("human", "Review", { description: question })];
    return loadWorkflow(save(graph(nodes, edges(`${id}>Review`))));
  };
  const llm = { api_type: "openai", base_url: "http://127.0.0.1:59924/v1", api_key: "stand-in", model: "m" };
  writeFileSync("config2.yaml", JSON.stringify({ llm }));
  const model = scriptedModel(() => "A text.");
  const options = { config: model.config, human: () => undefined };
  const { questions } = await (await load({})).run("go", { storage, ...options });
  expect(await checkAll(() => load(change))).toMatchObject([{ status: "waiting", verdict }]);
  const after = await (await load(change)).run(undefined, { recoverPath: storage, ...options });
  expect(model.calls.length === 1 && after.questions[0].id === questions[0].id).toBe(verdict === "carry on");
});

test.each([
  ["a new effect comes first", (ctx) => ctx.step("log", () => expect.unreachable()), 'runs "step log"'],
  ["a service is missing", (ctx) => ctx.services.db.read(), "ctx.services.db"],
  ["the code starts a run", () => new Team().hire(new Role()).run({ idea }), "starts a separate run"],
])("it says that it cannot tell if %s", async (_, run, reason) => {
  await shop(oldNames).team.run({ idea, storage });
  expect(await checked(() => shop(oldNames, { run }))).toMatchObject({
    verdict: "unknown",
    reasons: [expect.stringContaining(reason)],
  });
});

test("it uses services that are a Proxy, and says when it lacks those that the run had", async () => {
  const services = new Proxy({}, { get: (_, name) => (name === "db" ? { name: "orders" } : undefined) });
  const run = (ctx) => ctx.ask(`Empty ${ctx.services.db?.name}?`);
  const make = (own) =>
    new Team(own).hire(new Role({ name: "Ann", is_human: true, actions: [new Action({ name: "Ask", run })] }));
  await make({ services }).run({ idea, storage, human: () => undefined });
  expect(await checkAll(() => make({ services }))).toMatchObject([{ verdict: "carry on", notes: [] }]);
  expect(await checkAll(() => make({}))).toMatchObject([{ notes: [expect.stringContaining("had services")] }]);
});

test("it reads any store, and leaves out finished runs unless asked", async () => {
  const store = sqliteStore("runs.db");
  await shop(oldNames).team.run({ idea, store, storage: "open" });
  await shop(oldNames).team.run({ idea, store, storage: "closed", human: () => "yes" });
  const make = () => shop(newNames).team;
  expect(await checkAll(make, store, { migrate })).toMatchObject([{ run: "open", verdict: "carry on" }]);
  expect(await checkAll(make, store, { all: true })).toMatchObject([
    { run: "closed", verdict: "carry on", migrate },
    { run: "open", verdict: "ask again", migrate },
  ]);
  await store.close();
});

test("of threads it checks each latest exchange, with their middleware", async () => {
  const store = sqliteStore("threads.db");
  const use = [{ tool: (call, next) => next(call.arguments) }];
  const threadsOf = (names, options) => new Threads(() => shop(names).team, { store, use, ...options });
  for (const key of ["first", "second"]) await threadsOf(oldNames).send("chat", idea, { key });
  expect(await checkAll(threadsOf(newNames), store)).toMatchObject([{ verdict: "ask again", migrate }]);
  expect(await checkAll(threadsOf(newNames, { migrate }), store)).toMatchObject([{ verdict: "carry on", notes: [] }]);
  await store.close();
});

test.each([
  [20, "carry on", []],
  [4, "ask again", ["HISTORY_TRIMMED"]],
])("a thread whose maxHistory is lowered to %d gets %s, as its next message shows", async (max, verdict, codes) => {
  const { threads, another, store } = support();
  for (let n = 0; n < 28; n++) await threads.send("t", `hello ${n}`);
  const deployed = another({ maxHistory: max });
  expect(await checkAll(deployed, store, { all: true })).toMatchObject([{ verdict }]);
  expect((await deployed.send("t", "again")).warnings.map(({ code }) => code)).toEqual(codes);
});

test("a damaged run is refused, and a wrong migrate is the caller's mistake", async () => {
  await shop(oldNames).team.run({ idea, storage });
  writeFileSync(`${storage}/team.json`, "{");
  expect(await checkAll(() => shop(oldNames).team)).toMatchObject([{ verdict: "refuse" }]);
  await expect(checkAll(() => shop(oldNames, { migrate }).team)).rejects.toThrow('no role "Assistant"');
});
