import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { Action, Role, Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { action, contents, eventsOf, role, team } from "../support/teams.js";

const recoverPath = "run";
const saved = (roles, options = {}) => team(roles, { storage: "run", ...options });
const messagesOf = ({ warnings }) => warnings.map(({ message }) => message).join("\n");

describe("an idea that is given again", () => {
  const echo = () => role("Ann", (ctx) => `${ctx.history.length}`);

  test("is a new message once the run has finished with it", async () => {
    const said = [];
    for (const [index, idea] of ["hi", "yes", "yes", "hi"].entries())
      said.push((await saved(echo()).run({ idea, ...(index > 0 && { recoverPath }) })).output);
    expect(said).toEqual(["1", "3", "5", "7"]);
  });

  test("is the same message while the run has not, unless another came after it", async () => {
    await saved(echo()).run({ idea: "one" });
    await saved(echo()).run({ idea: "two", recoverPath, n_round: 0 });
    await saved(echo()).run({ idea: "two", recoverPath, n_round: 0 });
    const { history } = await saved(echo()).run({ idea: "one", recoverPath });
    expect(contents(history)).toEqual(["one", "1", "two", "one", "4"]);
  });

  test("is a new message if its data is another", async () => {
    const order = (id) => ({ idea: { content: "Handle it", data: { id } }, n_round: 0 });
    await saved(echo()).run(order(1));
    expect((await saved(echo()).run({ ...order(2), recoverPath })).history).toHaveLength(2);
  });

  test("is a new message although later work is unfinished", async () => {
    const first = saved(echo());
    await first.run({ idea: "yes" });
    first.env.publish("more");
    await first.run(0);
    expect(contents((await saved(echo()).run({ idea: "yes", recoverPath })).history)).toContain("4");
  });

  test("is the same message if the process died before it could give the result", async () => {
    const first = saved(role("Ann", async () => (await first.serialize("copy")) ?? "answer"));
    await first.run({ idea: "go" });
    const journal = readFileSync("run/journal.jsonl", "utf8").trimEnd().split("\n");
    writeFileSync("copy/journal.jsonl", `${journal.slice(0, -1).join("\n")}\n`);
    expect(contents((await saved(echo()).run({ idea: "go", recoverPath: "copy" })).history)).toEqual(["go", "answer"]);
  });
});

describe("a role's own fields", () => {
  class Till extends Role {
    total = 0;
    items = [];
    offer = "two for one";
    client = new URL("http://127.0.0.1/");
    constructor(rate = 1, options = {}) {
      super({ name: "Till", actions: [new Action({ name: "Add", instruction: "Add." })], ...options });
      this.rate = rate;
    }
    async act(ctx) {
      const amount = Number(ctx.news.at(-1).content);
      this.total += amount * this.rate;
      this.items.push(amount);
      this.last = { amount };
      this.offer = undefined;
      if (amount === 13) await ctx.ask("Unlucky?");
      return `${this.total} for ${this.items}`;
    }
  }

  test("come back if the run changed them, and are the program's if not", async () => {
    await saved(new Till(1)).run({ idea: "10" });
    const till = new Till(100);
    const resumed = await saved(till).deserialize("run");
    expect(till).toMatchObject({ total: 10, last: { amount: 10 }, offer: undefined, rate: 100, state: {} });
    expect(await resumed.run({ idea: "2" })).toMatchObject({ output: "210 for 10,2", warnings: [] });
  });

  test.each(["the same team", "a new one"])("are changed once by an action that %s runs again", async (which) => {
    const { config } = scriptedModel(["no"]);
    const first = saved(new Till(), { config });
    await first.run({ idea: "1" });
    expect((await first.run({ idea: "13", budget: { calls: 0 } })).reason).toBe("budget");
    const next = which === "a new one" ? await saved(new Till(), { config }).deserialize("run") : first;
    expect((await next.run({ budget: { calls: 1 } })).output).toBe("14 for 1,13");
  });

  test("come back in a team that runs inside an action", async () => {
    const { config } = scriptedModel(["no"]);
    const again = role("Bob", () => "13", { watch: ["Add"] });
    const inner = () => new Team().hire([new Till(1, { watch: ["UserRequirement", "BobWork"] }), again]);
    const outer = () => role("Ann", async (ctx) => (await ctx.run(inner(), { idea: "1", n_round: 3 })).output);
    await saved(outer(), { config }).run({ idea: "go", budget: { calls: 0 } });
    expect((await saved(outer(), { config }).run({ recoverPath, budget: { calls: 1 } })).output).toBe("14 for 1,13");
  });

  test("leave alone a list that several roles share", async () => {
    const board = [];
    const writer = (name, run) => Object.assign(role(name, run), { options: { board } });
    const roles = [writer("Ann", () => void board.push("Ann's")), writer("Bob", (ctx) => ctx.ask("Wait."))];
    await saved(roles, { config: scriptedModel([]).config }).run({ idea: "go", budget: { calls: 0 } });
    expect(board).toEqual(["Ann's"]);
  });

  describe("that hold a list of the program's", () => {
    const worker = (jobs, run = () => void jobs.push("own")) => Object.assign(role("Ann", run), { jobs });

    test("keep that list when an action is rolled back", async () => {
      const queue = ["job"];
      const ann = worker(queue, (ctx) => ctx.ask(queue.shift()));
      await saved(ann, { config: scriptedModel([]).config }).run({ idea: "go", budget: { calls: 0 } });
      expect(ann.jobs).toBe(queue);
      expect(queue).toEqual(["job"]);
    });

    test("are not rolled back once the program has been seen to change it during a run", async () => {
      const queue = [];
      const ann = worker(queue, (ctx) => void queue.push("during") || ctx.ask("?"));
      const onEvent = ({ type }) => type === "turnStart" && queue.push("before");
      await saved(ann, { config: scriptedModel([]).config }).run({ idea: "go", budget: { calls: 0 }, onEvent });
      expect(queue).toEqual(["before", "during"]);
    });

    test("keep what the program adds while the action waits", async () => {
      const queue = [];
      const ann = worker(queue, async () => {
        await new Promise((resolve) => setImmediate(() => resolve(queue.push("from outside"))));
        throw new Error("Broken.");
      });
      await expect(saved(ann).run({ idea: "go" })).rejects.toThrow("Broken.");
      expect(queue).toEqual(["from outside"]);
    });

    const addsLater = {
      "a promise callback": (queue) => async (ctx) => {
        void Promise.resolve().then(() => queue.push("from outside"));
        await ctx.step("quick", () => 1);
        throw new Error("Broken.");
      },
      "a listener that the action sets off": (queue, teamOf) => () => {
        teamOf().messages$.subscribe(() => queue.push("from outside"));
        teamOf().env.publish({ content: "hi", send_to: "<none>" });
        throw new Error("Broken.");
      },
    };
    test.each(Object.keys(addsLater))("keep what %s adds in the action's own tick, with a warning", async (which) => {
      const queue = [];
      const ann = worker(
        queue,
        addsLater[which](queue, () => team),
      );
      const team = saved(ann);
      const warnings = eventsOf(team, "warning");
      await expect(team.run({ idea: "go" })).rejects.toThrow("Broken.");
      expect(ann.jobs).toBe(queue);
      expect(queue).toEqual(["from outside"]);
      expect(messagesOf({ warnings })).toMatch(/^Ann's field jobs was not rolled back.*keep such data in state/);
    });

    test("lose what the action added before it waited, and get back what it took afterwards", async () => {
      const queue = ["a", "b"];
      const ann = worker(queue, async (ctx) => {
        queue.push("own");
        await ctx.step("wait", () => new Promise((resolve) => setImmediate(resolve)));
        await ctx.ask(queue.shift());
      });
      const result = await saved(ann, { config: scriptedModel([]).config }).run({ idea: "go", budget: { calls: 0 } });
      expect(ann.jobs).toBe(queue);
      expect([queue, result.warnings]).toEqual([["a", "b"], []]);
    });

    test("are rolled back although the program changed them in an earlier run", async () => {
      const queue = [];
      const team = saved(worker(queue, () => queue.push("own") && Promise.reject(new Error("Broken."))));
      const onEvent = ({ type }) => type === "turnStart" && queue.push("outside");
      await expect(team.run({ idea: "go", onEvent })).rejects.toThrow("Broken.");
      const kept = [...queue];
      await expect(team.run()).rejects.toThrow("Broken.");
      expect(queue).toEqual(kept);
    });

    test("are left alone if the action gave the role another list, which is rolled back", async () => {
      const other = ["other"];
      const ann = worker(["job"], async (ctx) => {
        await ctx.step("wait", () => 1);
        ann.jobs = other;
        throw new Error("Broken.");
      });
      await expect(saved(ann).run({ idea: "go" })).rejects.toThrow("Broken.");
      expect([ann.jobs, other]).toEqual([["job"], ["other"]]);
    });

    test("lose what the action added between its calls, so that it pays for neither again", async () => {
      const queue = [];
      const model = scriptedModel(["one", "two"]);
      const ann = worker(queue, async (ctx) => {
        queue.push(await ctx.ask(`First of ${queue.length}`));
        queue.push(await ctx.ask(`Second of ${queue.length}`));
      });
      const team = saved(ann, { config: model.config });
      await team.run({ idea: "go", budget: { calls: 1 } });
      expect(queue).toEqual([]);
      await team.run({ budget: { calls: 9 } });
      expect([queue, model.calls.length]).toEqual([["one", "two"], 2]);
    });

    test("get a saved run's items, and lose none of their own to it", async () => {
      await saved(worker([])).run({ idea: "go" });
      const [empty, other] = [[], ["new job"]];
      for (const jobs of [empty, other]) await saved(worker(jobs)).deserialize("run");
      expect([empty, other]).toEqual([["own"], ["new job"]]);
    });
  });

  test.each([
    ["a Map", new Map([["n", 0]]), (seen) => seen.set("n", 1)],
    ["an object with a Set", { all: new Set() }, (seen) => seen.all.add(1)],
    ["a new list of dates", undefined, (_, own) => Object.assign(own, { seen: [new Date(0)] })],
  ])("such as %s are named when they change", async (_, seen, change) => {
    const ann = Object.assign(
      role("Ann", (ctx) => void change(seen, ctx.role)),
      { seen },
    );
    expect(messagesOf(await saved(ann).run({ idea: "go" }))).toMatch(/^Ann has changed its field seen, which JSON/);
  });

  test("in a saved file cannot replace a role's options or methods", async () => {
    await saved(new Till()).run({ idea: "1" });
    const file = readFileSync("run/team.json", "utf8");
    const hostile = '"<fields>": { "config": "other", "act": 1, "__proto__": { "evil": 1 },';
    writeFileSync("run/team.json", file.replace('"<fields>": {', hostile));
    const till = new Till();
    await saved(till).deserialize("run");
    expect([till.total, till.config, till.act, till.evil]).toEqual([1, undefined, Till.prototype.act, undefined]);
  });
});

describe("a saved role that is not hired", () => {
  const plain = (name, watch, options) =>
    new Role({ name, watch, actions: [new Action({ name, instruction: "Go." })], ...options });
  const options = () => ({ config: scriptedModel(({ role }) => `by ${role}`).config });
  const ed = () => plain("Ed", ["Wen"]);

  test("does not come back, and is named; hired again, it has its memory and its work", async () => {
    await saved([plain("Wen"), ed()], options()).run({ idea: "one", n_round: 1 });
    const renamed = await saved([plain("Wen"), plain("Edna", ["Wen"])], options()).run({ recoverPath, idea: "two" });
    expect(contents(renamed.history)).toEqual(["one", "by Wen", "two", "by Wen", "by Edna"]);
    expect(messagesOf(renamed)).toMatch(/the role Ed, which is not hired.*work left/);
    expect((await new Team(options()).deserialize("run")).roles.map(({ name }) => name)).toEqual(["Wen", "Edna"]);

    const back = ed();
    expect((await saved([plain("Wen"), back], options()).run({ recoverPath })).output).toBe("by Ed");
    expect(contents(back.memory.get())).toEqual(["one", "by Wen", "by Ed"]);
  });

  test("takes its open question with it, and may have a class of its own", async () => {
    const boss = role("Boss", (ctx) => ctx.ask("Well?"), { is_human: true, watch: ["Wen"] });
    await saved([plain("Wen"), boss], { ...options(), human: () => undefined }).run({ idea: "go" });
    expect(await saved(plain("Wen"), options()).run({ recoverPath })).toMatchObject({ reason: "done", questions: [] });
  });

  test.each(["team.json alone", "the journal alone"])("comes back if %s says that the run hired it", async (which) => {
    const first = saved(
      role("Wen", () => void first.hire(plain("Temp"))),
      options(),
    );
    await first.run({ idea: "one" });
    if (which === "team.json alone") rmSync("run/journal.jsonl");
    else writeFileSync("run/team.json", readFileSync("run/team.json", "utf8").replace('"joined": true,', ""));
    const { output } = await saved(
      role("Wen", () => undefined),
      options(),
    ).run({ recoverPath, idea: "two" });
    expect(output).toBe("by Temp");
  });

  test("is an error if the run is another team's altogether", async () => {
    await saved(plain("Wen"), options()).run({ idea: "go" });
    await expect(saved(plain("Zed")).deserialize("run")).rejects.toMatchObject({
      code: "MISSING_ROLE",
      message: expect.stringContaining("has the roles Wen, and none of them is hired"),
    });
  });
});

describe("a key in a run", () => {
  const key = "sk-proj-4fT9qLw2Zx7Rb1Nc8Vh3Ky6Md0Ps5Gj_Ae2Uo9Ii7Wn4Xz";
  const files = () => readFileSync("run/team.json", "utf8") + readFileSync("run/journal.jsonl", "utf8");

  function keeper(api_key, seen = []) {
    const model = scriptedModel(({ messages }) => `re: ${messages.at(-1).content}`, { api_key });
    const note = action("Note", (ctx) => {
      ctx.role.state.idea = ctx.news[0].content;
      return `${ctx.news[0].content.slice(0, 40)}…${ctx.news[0].content.slice(-25)}`;
    });
    const work = action("Work", async (ctx) => {
      const first = await ctx.ask(ctx.news[0].content);
      await ctx.files.write("answer.txt", first);
      const second = await ctx.ask(first);
      seen.push(second, ctx.role.state.idea, ctx.history[1].content);
      await ctx.ask("Last.");
    });
    const made = saved(new Role({ name: "Ann", mode: "by_order", actions: [note, work] }));
    return { model, made, run: (options) => made.run({ config: model.config, ...options }) };
  }
  const idea = `key ${key}`;
  const expected = [`re: re: ${idea}`, idea, `${idea.slice(0, 40)}…${idea.slice(-25)}`];

  test("is not saved, whole or cut, and a resume has it back and repeats no call", async () => {
    await keeper(key).run({ idea, budget: { calls: 1 } });
    for (let at = 0; at + 16 <= key.length; at++) expect(files()).not.toContain(key.slice(at, at + 16));
    const seen = [];
    const { model, run } = keeper(key, seen);
    const { history, warnings } = await run({ idea, recoverPath, budget: { calls: 9 } });
    expect([seen, history[0].content, model.calls.length]).toEqual([expected, idea, 2]);
    expect(warnings.map(({ code }) => code)).toEqual(["SECRET_REDACTED"]);
    expect(files()).not.toContain(key.slice(8, 24));
    await expect(replay(keeper(undefined).made, "run")).resolves.toMatchObject({ reason: "done" });
  });

  test("that has been replaced stays redacted, with a warning, and no call is repeated", async () => {
    await keeper(key).run({ idea, budget: { calls: 2 } });
    const { model, run } = keeper("sk-a-new-one");
    expect(messagesOf(await run({ recoverPath, budget: { calls: 9 } }))).toContain("that the config no longer has");
    expect(model.calls.map(({ messages }) => messages.at(-1).content)).toEqual(["Last."]);
  });

  test("comes back in a graph's input", async () => {
    const { config } = scriptedModel(() => "ok", { api_key: key });
    const graph = new StateGraph()
      .addNode("ask", async ({ idea }, ctx) => ({ said: `${await ctx.ask(idea)} ${await ctx.ask("More.")} ${idea}` }))
      .setEntry("ask");
    await graph.run({ idea }, { config, storage: "run", budget: { calls: 1 } });
    expect(files()).not.toContain(key.slice(8, 24));
    expect(await graph.run({ idea }, { config, recoverPath, budget: { calls: 2 } })).toMatchObject({
      output: { said: `ok ok ${idea}` },
      warnings: [{ code: "SECRET_REDACTED" }],
    });
  });

  test("is redacted in JSON although it has quotes in it", async () => {
    const password = 'pass"word\\of-mine';
    await keeper(password).run({ idea: password, budget: { calls: 1 } });
    expect(files()).not.toContain("of-mine");
    expect((await keeper(password).run({ recoverPath })).history[0].content).toBe(password);
  });
});

describe("warnings", () => {
  const lost = (address) => role("Ann", (ctx) => ({ content: "hi", send_to: address ?? ctx.news[0].content }));

  test.each(["stop", "kill"])("survive a %s", async (how) => {
    const first = saved(lost());
    await first.run(0);
    const early = readFileSync("run/team.json");
    await first.run({ idea: "Nobody" });
    if (how === "kill") {
      await first.run(0);
      writeFileSync("run/team.json", early);
    }
    expect(messagesOf(await saved(lost()).run({ recoverPath }))).toContain('"Nobody"');
  });

  test("of one kind do not crowd out the rest", async () => {
    const noisy = role("Ann", (ctx) => {
      for (let count = 0; count < 1200; count++) ctx.publish({ content: "hi", send_to: `n${count}` });
    });
    const empty = role("Bob", () => "", { watch: ["AnnWork"] });
    const both = team([noisy, empty]);
    await both.run({ idea: "go", send_to: "Ann" });
    const { warnings } = await both.run({ idea: "go", send_to: "Bob" });
    expect(warnings.slice(100)).toMatchObject([
      { code: "UNKNOWN_ADDRESS", message: expect.stringContaining("more than 100") },
      { code: "EMPTY_MESSAGE" },
    ]);
  });
});
