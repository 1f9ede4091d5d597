import {
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Action, LongTermMemory, Role, Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { softwareCompany } from "troupe/roles";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { fork } from "../../src/history/fork/fork.js";
import { checkout, troupe } from "../support/cli.js";
import { answering, calculator, git } from "../support/company.js";
import { newsroom } from "../support/newsroom.js";
import { differenceOf, echo, folder, never, refused, replayed, solo } from "../support/replay.js";
import { hasSandbox } from "../support/sandbox.js";
import { sampleOf, sendJson, startServer } from "../support/server.js";
import { action, contents, role, write } from "../support/teams.js";
import { toolOf } from "../support/tools.js";
import { agent, edges, graph, node, runWorkflow, save, survey } from "../support/workflows.js";
import { press, workshop } from "../support/workshop.js";

describe("a match", () => {
  test("gives the result, and performs no effect, tool, question or memory", async () => {
    const make = (effect, options) =>
      new Team(options).hire([
        role(
          "Ann",
          async (ctx) => {
            await ctx.files.write(
              "a.txt",
              `${await ctx.step("fetch", () => effect(ctx))} ${ctx.now()} ${ctx.random()}`,
            );
            const tools = [toolOf("look", () => effect(ctx), { approval: true })];
            return `${await ctx.ask(await ctx.files.read("a.txt"), { tools })} ${ctx.usage.calls}`;
          },
          { longTermMemory: new LongTermMemory({ namespace: "Ann" }) },
        ),
        role("Bob", (ctx) => ctx.ask("Well?"), { is_human: true, watch: ["AnnWork"] }),
      ]);
    const { config } = scriptedModel(["inside", toolCall("look"), "inside too", "seen"]);
    const first = await make((ctx) => ctx.ask("Within"), { config, human: () => "yes" }).run({ idea: "go" });
    for (const path of readdirSync("storage").filter((name) => !/^team/.test(name))) rmSync(join("storage", path));
    rmSync("workspace", { recursive: true });
    const again = await replayed(() => make(never, { human: never }));
    expect([contents(again.history), again.usage]).toEqual([["go", "seen 4", "yes"], first.usage]);
    expect(again).toMatchObject({ reason: "done", storage: false, requests: 8 });
  });

  test("does not depend on the config, its model or its names", async () => {
    const asker = (config) => role("Ann", (ctx) => ctx.ask("Hi"), { config });
    await new Team({ config: echo() }).hire(asker("large")).run({ idea: "go" });
    const server = await startServer(never);
    write("config2.yaml", JSON.stringify(server.config({ model: "other" })));
    expect((await replayed(new Team({ config: "missing" }).hire(asker("small")))).output).toBe("re: Hi");
  });

  test("holds for an answer of the fallback", async () => {
    const server = await startServer(({ body }, response) =>
      body.model === "spare" ? "ok" : sendJson(response, 503, {}),
    );
    const config = { ...server.config({ fallback: "spare", max_retries: 0 }), models: { spare: {} } };
    await solo((ctx) => ctx.ask("Hi"), { config }).run({ idea: "go" });
    expect((await replayed(solo((ctx) => ctx.ask("Hi")))).output).toBe("ok");
  });

  test("serves failures that the code caught, with their codes", async () => {
    const work = (effect) => async (ctx) => {
      const codes = [];
      for (const each of [
        () => ctx.ask("A"),
        () => ctx.ask("A"),
        () => ctx.step("x", effect),
        () => ctx.step("x", effect),
      ])
        codes.push(await each().catch(({ code }) => code));
      return codes.join();
    };
    const refuse = () => Promise.reject(Object.assign(new Error("no"), { code: "ENOENT" }));
    const { output } = await solo(work(refuse), { config: scriptedModel([new Error("down"), "up"]).config }).run({
      idea: "go",
    });
    expect([(await replayed(solo(work(never)))).output, output]).toEqual([
      output,
      expect.stringMatching(/\w,up,ENOENT,ENOENT/),
    ]);
  });

  test("holds where a key was redacted, and no diff shows one", async () => {
    const key = "sk-never-to-be-shown";
    const server = await startServer(() => `Yes, ${key} it is`);
    const config = server.config({ api_key: key });
    const work = (word) => async (ctx) => {
      const reply = await ctx.ask(`${word} ${key} for ${ctx.news[0].content}`);
      await ctx.files.write("reply.txt", reply);
      return `${await ctx.ask(reply)} ${key}`;
    };
    await solo(work("Use"), { config }).run({ idea: `My key is ${key}` });
    expect((await replayed(solo(work("Use")))).requests).toBe(3);
    const message = await differenceOf(solo(work("Try"), { config }));
    expect([message.includes("+ Try [redacted]"), message.includes(key)]).toEqual([true, false]);
  });

  test("leaves the workspace alone, though code reads, writes and names it", async () => {
    const work = (word) => async (ctx) => {
      const at = (name) => join(ctx.workspace, name);
      const reply = await ctx.ask(`${word} ${readFileSync(at("deep/given.txt"))} in ${ctx.workspace}`);
      for (const name of ["made.txt", "link.txt"]) writeFileSync(at(name), reply);
      await ctx.files.write("where.txt", ctx.workspace);
      return at("made.txt");
    };
    write("workspace/deep/given.txt", "given");
    symlinkSync(resolve(write("outside.txt", "")), "workspace/link.txt");
    await solo(work("Read"), { config: echo() }).run({ idea: "go" });
    for (const path of ["workspace/made.txt", "outside.txt"]) write(path, "changed by hand");
    const { output, warnings } = await replayed(solo(work("Read")));
    expect([existsSync(output), warnings[0].message]).toEqual([false, expect.stringContaining("such as link.txt")]);
    expect(await differenceOf(solo(work("Skim")))).toContain(`+ Skim given in ${resolve("workspace")}`);
  });

  test("keeps the times of the workspace's files, and finds a step that has its path in the name", async () => {
    utimesSync(write("workspace/old.txt", ""), 1, 1);
    const work = (ctx) => {
      const file = join(ctx.workspace, "old.txt");
      return ctx.step(`upload ${file} of ${statSync(file).mtimeMs}`, () => "sent");
    };
    await solo(work).run({ idea: "go" });
    expect((await replayed(solo(work))).output).toBe("sent");
  });

  test("says of a difference that the copy of the workspace lacks a file", async () => {
    symlinkSync(resolve(write("workspace/first.txt", "text")), "workspace/latest.txt");
    const work = (ctx) => readFileSync(join(ctx.workspace, "latest.txt"), "utf8");
    await solo(work).run({ idea: "go" });
    expect(await differenceOf(solo(work))).toContain("such as latest.txt");
  });

  test("has a bounded copy of the workspace, with every attachment", async () => {
    for (const path of ["large", "attachments/large"]) truncateSync(write(`workspace/${path}`, ""), 65 * 1024 ** 2);
    let seen = [];
    const look = (ctx) => {
      seen = readdirSync(ctx.workspace, { recursive: true });
    };
    await solo(look).run({ idea: "go" });
    const { warnings } = await replay(solo(look), folder);
    expect([seen, warnings.length]).toEqual([["attachments", join("attachments", "large")], 1]);
  });

  test.each([1, 2])("serves the whole message of an error that was caught %i times", async (times) => {
    const text = `${resolve("a.txt")} ./b.txt ${join(homedir(), "c.txt")} ${"failed\n".repeat(400)} $& end`;
    const work = (effect) => async (ctx) => {
      const messages = [];
      while (messages.length < times) messages.push(await ctx.step("test", effect).catch(({ message }) => message));
      return ctx.ask(messages.join());
    };
    const { output } = await solo(
      work(() => Promise.reject(new Error(text))),
      { config: echo() },
    ).run({ idea: "go" });
    expect((await replayed(solo(work(never)))).output).toBe(output);
    const errors = readFileSync(join(folder, "journal.jsonl"), "utf8")
      .match(/.*"kind":"error".*/g)
      .join();
    expect([errors.includes(process.cwd()), errors.includes(homedir())]).toEqual([false, false]);
  });

  test("waits for code that sleeps", async () => {
    const make = (options) =>
      new Team({ schedule: "eager", ...options }).hire([
        role("Ann", (ctx) => sleep(400).then(() => ctx.ask("Late"))),
        role("Bob", (ctx) => ctx.step("wait", () => sleep(700, "later"))),
      ]);
    const { history } = await make({ config: echo() }).run({ idea: "go" });
    expect(contents((await replayed(make)).history)).toEqual(contents(history));
  });
});

describe("a run with stops", () => {
  const two =
    (last = "Two") =>
    async (ctx) =>
      `${await ctx.ask("One")} ${await ctx.ask(last)}`;

  test.each([
    ["budget", () => ({ budget: { calls: 1 }, config: echo() })],
    ["failed", () => ({ config: scriptedModel(["ok", new Error("down")]).config })],
  ])("matches as far as it went (%s), and no less", async (reason, options) => {
    await solo(two(), options())
      .run({ idea: "go" })
      .catch(() => {});
    expect(await replayed(solo(two()))).toMatchObject({ reason });
    expect(await differenceOf(solo((ctx) => ctx.ask("Other")))).toMatch(/- One\n\+ Other/);
  });

  test("matches if no call ever worked", async () => {
    const { config } = scriptedModel([new Error("down")], { model: "rare" });
    await expect(solo(two(), { config }).run({ idea: "go" })).rejects.toThrow("down");
    expect(await replayed(solo(two()))).toMatchObject({ reason: "failed", requests: 1 });
  });

  test("leaves out discarded answers, and what a changed prompt or model left unused", async () => {
    const work = (word) => async (ctx) => ({
      data: [await ctx.ask(word), await ctx.ask("N", { schema: z.object({ n: z.number() }) })],
    });
    const { config } = scriptedModel(["a", "bad", "bad", "bad"]);
    await expect(solo(work("Old"), { config }).run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    const resume = (model, budget) => solo(work("New"), { config: model.config, budget }).run({ recoverPath: folder });
    await resume(scriptedModel(["b"]), { calls: 5 });
    const { output } = await resume(scriptedModel(["c", { n: 1 }], { model: "larger" }), { calls: 99 });
    expect([(await replayed(solo(work("New")))).output, output]).toEqual([output, '["c",{"n":1}]']);
  });

  test("gets its later ideas, outside messages, answers, roles and changes of state", async () => {
    const ann = () => role("Ann", (ctx) => ctx.ask([...ctx.history, `In the mood ${ctx.role.state.mood}`]));
    const bob = () => role("Bob", (ctx) => ctx.ask(`${ctx.history.length} so far?`), { is_human: true });
    const { config } = scriptedModel(({ prompt }) => {
      if (!prompt.includes("aside")) team.env.publish("aside");
      return `${prompt.length}`;
    });
    const team = new Team({ config, human: () => undefined }).hire(ann());
    const once = team.messages$.subscribe(({ sent_from }) => {
      if (sent_from !== "Ann") return;
      once.unsubscribe();
      team.env.publish("at once");
    });
    await team.run({ idea: "first" });
    team.roles[0].state.mood = "calm";
    team.roles[0].memory.add("a secret");
    await team.hire(bob()).run({ idea: "second" });
    expect((await replayed(new Team().hire([ann(), bob()]))).reason).toBe("waiting");
    const { history } = await team.answer("fine").run();
    expect(contents((await replayed(new Team().hire([ann(), bob()]))).history)).toEqual(contents(history));
  });

  test("of any shape replays, and differs once a prompt that it used is changed", async () => {
    const names = ["A", "B", "C", "D"];
    const shape = fc.record({
      watch: fc.subarray(["UserRequirement", ...names.map((name) => `${name}0`)], { minLength: 1 }),
      steps: fc.integer({ min: 1, max: 2 }),
      is_human: fc.boolean(),
    });
    const stop = fc.record({
      after: fc.nat(12),
      how: fc.constantFrom("throw", "abort", "kill", "budget"),
      idea: fc.boolean(),
    });
    const delays = fc.array(fc.nat(4), { minLength: 5, maxLength: 5 });
    let trials = 0;
    const property = fc.asyncProperty(
      fc.array(shape, { minLength: 2, maxLength: 4 }),
      fc.constantFrom("rounds", "eager"),
      fc.array(stop, { maxLength: 3 }),
      fc.boolean(),
      delays,
      async (shapes, schedule, stops, finishes, waits) => {
        const work = (name, word) => async (ctx) => {
          const heard = contents(ctx.history).join();
          const replies = await Promise.all([ctx.ask(`${word} ${heard}`), ctx.ask("same").then(() => ctx.ask("same"))]);
          ctx.role.state.done = (ctx.role.state.done ?? 0) + 1;
          return `${name}:${ctx.role.state.done}:${replies}`;
        };
        const fresh = (options, word = "old") =>
          new Team({ schedule, ...options }).hire(
            shapes.map(({ steps, watch, is_human }, at) => {
              const actions = [1, 0]
                .slice(-steps)
                .map((step) => action(names[at] + step, work(names[at] + step, word)));
              return new Role({
                name: names[at],
                watch: at === 0 ? ["UserRequirement", ...watch] : watch,
                is_human,
                mode: "by_order",
                actions,
              });
            }),
          );
        let at = `run-${trials++}`;
        let count = 0;
        const plan = finishes || stops.length === 0 ? [...stops, { after: -1 }] : stops;
        for (const [index, { after, how, idea }] of plan.entries()) {
          const controller = new AbortController();
          const copy = `${at}-copy`;
          let calls = 0;
          const answer = async () => {
            const number = count++;
            await sleep(waits[number % waits.length]);
            if (calls++ !== after || how === "budget") return `n${number}`;
            if (how === "throw") throw new Error("boom");
            if (how === "kill") cpSync(at, copy, { recursive: true, filter: (file) => !file.endsWith(".lock") });
            controller.abort();
            return "late";
          };
          const team = fresh({ storage: at, config: scriptedModel(answer).config, human: answer });
          if (index > 0) await team.deserialize(at);
          await team
            .invest({ calls: how === "budget" ? team.usage.calls + after + 1 : 9999 })
            .run({ idea: index === 0 || idea ? `idea ${index}` : undefined, n_round: 2, signal: controller.signal })
            .catch((error) => expect(error.message).toContain("boom"));
          await sleep(8);
          if (existsSync(copy)) at = copy;
        }
        const saved = await fresh().deserialize(at);
        const { history, requests } = await replay(fresh(), at);
        expect(contents(history).slice(0, saved.history.length)).toEqual(contents(saved.history));
        if (requests > 0 && saved.history.some(({ sent_from }) => sent_from) && trials % 4 === 0)
          await expect(replay(fresh({}, "new"), at)).rejects.toThrow(/differs.*- old.*\+ new/s);
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 24, endOnFailure: true });
  });
});

describe("a workflow", () => {
  test("of any shape replays, however it was stopped and resumed", async () => {
    const edgeLists = fc.subarray(["A>B", "A>C", "A>D", "B>C", "B>D", "B>E", "C>D", "C>E", "D>E", "D>B"], {
      minLength: 3,
    });
    const budgets = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 3 });
    let trials = 0;
    const property = fc.asyncProperty(edgeLists, budgets, fc.nat(9), async (pairs, more, failing) => {
      const shaped = (role) =>
        graph(
          [..."ABCDE"].map((id) => agent(id, "m", { role })),
          edges(pairs.join(" ")),
          { end: ["E"] },
        );
      const run = `run-${trials++}`;
      let count = 0;
      const model = scriptedModel(async () =>
        ++count === failing ? new Error("down") : sleep((count * 7) % 5, `n${count}`),
      );
      let last: { outputs?: object } = {};
      for (const [index, calls] of more.entries())
        last = await runWorkflow(shaped("old"), {
          model,
          n_round: 2,
          budget: { calls: count + calls },
          [index ? "recoverPath" : "storage"]: run,
        });
      expect((await replay(await loadWorkflow("flow.yaml"), run)).outputs).toMatchObject(last.outputs ?? {});
      if (trials % 5 === 0 && failing !== 1)
        await expect(replay(await loadWorkflow(save(shaped("new"))), run)).rejects.toThrow(/^Node A.*- old\n\+ new/s);
    });
    await fc.assert(property, { seed: 7, numRuns: 15, endOnFailure: true });
  });

  test("has its timer's times from the saved run", async () => {
    const timed = graph(
      [
        agent("Talk", "count"),
        node("loop_timer", "Clock", { max_duration: 0.15, duration_unit: "seconds", passthrough: true }),
        agent("End"),
      ],
      edges("Talk>Clock Clock>Talk", { condition: { type: "keyword", config: { none: ["Time"] } } }, "Clock>End", {
        condition: { type: "keyword", config: { any: ["Time"] } },
      }),
    );
    const { output, calls } = await runWorkflow(timed, {
      storage: "run",
      model: scriptedModel(() => sleep(40, "more")),
    });
    expect(await replayed(await loadWorkflow("flow.yaml"), "run")).toMatchObject({ output, requests: calls.length });
  });

  test("opens no memory, and needs no attachment in the workspace", async () => {
    const memory = [
      { name: "notes", type: "simple", config: { memory_path: "kept" } },
      { name: "board", type: "blackboard", config: {} },
    ];
    const memories = memory.map(({ name }) => ({ name }));
    const flow = graph([agent("A", "show", { memories }), agent("B", "show", { memories })], edges("A>B"), { memory });
    const { output } = await runWorkflow(flow, { storage: "first", attachments: [write("note.txt", "noted")] });
    cpSync("first", "run", { recursive: true });
    for (const path of ["first", "storage", "note.txt"]) rmSync(path, { recursive: true });
    const workflow = await loadWorkflow("flow.yaml");
    renameSync("workspace", "kept");
    expect([(await replayed(workflow, "run")).output, output]).toEqual([
      output,
      expect.stringContaining("Related Memories"),
    ]);
  });

  test("starts no MCP server, and needs no key", async () => {
    const server = await startServer(({ body, number }) =>
      number === 1 ? JSON.stringify({ name: body.tools[0].function.name, arguments: {} }) : "done",
    );
    const tooling = [
      {
        type: "mcp_local",
        prefix: "my",
        config: { command: "$" + "{NODE}", args: [join(checkout, "tests/support/mcp-server.mjs"), "demo", "look"] },
      },
    ];
    save(
      graph([
        agent("A", "m", { tooling, provider: "openai", base_url: "$" + "{MODEL_URL}", api_key: "$" + "{API_KEY}" }),
      ]),
    );
    const env = { NODE: process.execPath, MODEL_URL: `${server.url}/v1`, API_KEY: "sk-of-the-test" };
    expect(
      await troupe(["run", "flow.yaml", "go", "--storage", "run", "--allow-mcp-commands"], { input: "", env }),
    ).toMatchObject({ code: 0, stdout: "done\n", stderr: expect.stringContaining("Stopped (done)") });
    server.close();
    expect(await troupe(["replay", "flow.yaml", "run", "--var", "NODE=no-such-program"])).toMatchObject({
      code: 0,
      stdout: "Matches the saved run: 3 requests.\n",
      stderr: "",
    });
  });
});

describe("format 1", () => {
  const conditions = { mine: () => true };
  test.each([
    ["killed", () => newsroom({}, never), "unfinished"],
    ["stopped", () => newsroom({}, never), expect.any(String)],
    ["waiting", () => newsroom({}, never), "waiting"],
    ["planned", () => workshop({}, never), "waiting"],
    ["graph", press, "budget"],
    ["workflow", () => loadWorkflow("flow.yaml", { conditions }), "budget"],
  ])("%s replays", async (name, make, reason) => {
    save(survey);
    write("workspace/attachments/note.txt", "noted");
    cpSync(join(checkout, "tests/fixtures/format-1", name), "run", { recursive: true });
    const result = await replayed(make, "run");
    expect([result.reason, result.requests > 0]).toEqual([reason, true]);
  });

  test("company shows the prompt that has been reworded since", async () => {
    cpSync(join(checkout, "tests/fixtures/format-1/company"), "run", { recursive: true });
    expect(await differenceOf(softwareCompany({ runTests: false }), "run")).toMatch(
      /^Alice \(WritePRD\), round 1: .*- Write the req/s,
    );
  });
});

describe("a fork", () => {
  const forked = async (from, point, edits = {}) =>
    (await fork(from, { ...point, edits: Object.entries(edits).map(([what, text]) => ({ what, text })) })).storage;

  test.each(["rounds", "eager"])("%s: replays, unless a message was edited", async (schedule) => {
    const trio = (options) =>
      new Team({ schedule, ...options }).hire([
        role("Fast", (ctx) => ctx.ask("Fast")),
        role("Slow", (ctx) => ctx.step("wait", () => sleep(80, "slow"))),
        role("Sum", (ctx) => ctx.ask(ctx.history), { watch: ["FastWork", "SlowWork"] }),
      ]);
    await trio({ config: echo() }).run({ idea: "go" });
    const plain = await forked(folder, { round: 2 });
    expect((await replayed(trio, plain)).requests).toBe(2);
    await trio({ config: scriptedModel(["again"]).config }).run({ recoverPath: plain });
    expect(await replayed(trio, plain)).toMatchObject({ output: "again", reason: "done" });
    const edited = await forked(folder, { round: 2 }, { 2: "changed" });
    await expect(replayed(trio, edited)).rejects.toMatchObject(refused("edited message"));
  });

  test("of a graph is refused alike if a node was edited, or the input midway", async () => {
    const machine = new StateGraph({ name: "m" })
      .addNode("first", async ({ topic }, ctx) => ({ a: await ctx.ask(topic) }))
      .addNode("second", async ({ a }, ctx) => ({ b: await ctx.ask(a) }))
      .addEdge("first", "second")
      .setEntry("first");
    await machine.run({ topic: "tides" }, { config: echo(), storage: "run" });
    const edited = await forked("run", {}, { first: "mine" });
    for (const at of [edited, await forked(edited), await forked("run", { node: "second" }, { input: "waves" })])
      await expect(replayed(machine, at)).rejects.toMatchObject(refused("edited message, node or input"));
    const fresh = await forked("run", {}, { input: "waves" });
    await machine.run(undefined, { config: echo(), recoverPath: fresh });
    expect((await replayed(machine, fresh)).output.b).toBe("re: re: waves");
  });
});

describe("the command", () => {
  const module = (instruction) =>
    write(
      "team.mjs",
      `import { Action, Role, Team } from "troupe";
export default new Team().hire(new Role({ name: "Ann", actions: [new Action({ name: "Say", instruction: "${instruction}" })] }));`,
    );
  const saved = (options) =>
    new Team({ config: echo() })
      .hire(new Role({ name: "Ann", actions: [new Action({ name: "Say", instruction: "Speak." })] }))
      .run({ idea: "go", ...options });

  test("exits 0 on a match, and 1 with the difference", async () => {
    await saved();
    expect(await troupe(["replay", module("Speak."), folder])).toMatchObject({
      code: 0,
      stdout: "Matches the saved run: 1 request.\n",
      stderr: "",
    });
    expect(await troupe(["replay", module("Sing."), folder])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Ann \(Say\), round 1.*- Speak.\n\+ Sing./s),
    });
    const { stdout } = await troupe(["replay", "team.mjs", folder, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      matches: false,
      error: { code: "REPLAY_MISMATCH", role: "Ann", action: "Say" },
    });
  });

  test("says that a run stopped early", async () => {
    await saved({ n_round: 0 });
    expect((await troupe(["replay", module("Speak."), folder])).stdout).toContain(
      "It ran out of rounds, and today's code gets as far.",
    );
  });

  test("exits 2 on what cannot be replayed", async () => {
    await saved();
    const refusal = async (file, at) => {
      const { code, stderr } = await troupe(["replay", file, at]);
      return `${code} ${stderr}`;
    };
    await runWorkflow(graph([agent("A")]), { storage: "flow" });
    cpSync("flow.yaml", "copy.yaml");
    expect(await refusal("copy.yaml", "flow")).toMatch(/^2 .*named after its file/);
    await expect(replay(solo(never), "nowhere")).rejects.toThrow("no saved run");
    await expect(replay(await loadWorkflow("flow.yaml"), folder)).rejects.toMatchObject(refused("a run of a team"));
    rmSync(join(folder, "journal.jsonl"));
    await expect(replay(solo(never), folder)).rejects.toMatchObject(refused("no journal"));
    await saved({ recoverPath: folder, idea: "more" });
    await expect(replay(solo(never), folder)).rejects.toMatchObject(refused("does not go back to the start"));
  });

  test("a team is good for one replay", async () => {
    const team = solo(() => "hi");
    await team.run({ idea: "go" });
    await expect(replay(team, folder)).rejects.toThrow("already run");
    const used = solo(() => "hi");
    await replay(used, folder);
    await expect(used.run({ idea: "again" })).rejects.toThrow("used for a replay");
  });

  test.skipIf(!hasSandbox)("the software company replays with no repository, sandbox or workspace", async () => {
    const { history } = await softwareCompany({ config: scriptedModel(answering(calculator)).config }).run({
      idea: "A calculator",
    });
    expect(history.at(-1).data.status).toBe("verified");
    chmodSync(write("bin/git", '#!/bin/sh\ncase "$*" in *--version) ;; *) exit 1 ;; esac\n'), 0o755);
    vi.stubEnv("PATH", resolve("bin"));
    onTestFinished(() => vi.unstubAllEnvs());
    for (const isKept of [true, false]) {
      if (!isKept) rmSync("workspace", { recursive: true });
      expect((await replayed(softwareCompany())).reason).toBe("done");
    }
  });

  test("so does its change to a project that lies outside the workspace", async () => {
    write("mine/notes.txt", "notes");
    git("mine", "init", "-q");
    git("mine", "add", "-A");
    git("mine", "-c", "user.name=a", "-c", "user.email=a@b.c", "commit", "-qm", "Begin");
    const settings = { projectPath: "mine", implement: false };
    const { config } = scriptedModel(
      answering({ ...calculator, WritePRD: { kind: "feature", requirements: ["It adds"], outdated: [] } }),
    );
    const { output } = await softwareCompany({ ...settings, config }).run({ idea: "A calculator" });
    expect([output, (await replayed(softwareCompany(settings))).reason]).toEqual([
      expect.stringContaining("mine, on"),
      "done",
    ]);
  });
});

describe("an example", () => {
  const example = (name) => join(checkout, "examples", name);
  const needs = {
    "human-review.ts": { answers: ["Handle None", "ok"] },
    "debate.ts": { n_round: 3 },
    "custom-tool.ts": { call: { name: "find_order", arguments: { number: 1042 } } },
    "mcp-server.ts": { call: { name: "demo__get-sum", arguments: { a: 1, b: 2 } } },
    "support/team.ts": { call: { name: "transfer_to_Orders", arguments: {} } },
    "analyze-csv.ts": { sandbox: true },
    "chatdev-lite.ts": { sandbox: true },
    "patterns/generator-verifier.ts": { sandbox: true },
    "workflows/review-loop.yaml": { answers: ["Shorter", "ACCEPT"] },
    "workflows/research.yaml": { vars: { QUESTIONS: "2" } },
    "workflows/weather.yaml": {
      functions: "workflows/weather-tools.ts",
      call: { name: "get_weather", arguments: { city_num: 3704 } },
    },
  };
  let copies = 0;
  // Those in evals/ take their input from cases, and examples.slow.test.ts runs them.
  const runnable = readdirSync(example("."), { recursive: true }).filter(
    (name) =>
      /^(?!evals).*\.(ts|yaml)$/.test(name) && /^(export default|graph:)/m.test(readFileSync(example(name), "utf8")),
  );

  test.for(runnable)("%s replays with no server and no config", async (name, { skip }) => {
    const { n_round, vars, functions, answers = [], call, sandbox } = needs[name.replaceAll("\\", "/")] ?? {};
    skip(Boolean(sandbox) && !hasSandbox);
    const server = await startServer(({ body, prompt, number }) => {
      if (body.tools && number === 1) return JSON.stringify(call);
      if (body.response_format) return JSON.stringify(sampleOf(body.response_format.json_schema.schema));
      if (prompt.startsWith("List 2")) return "1. Why?\n2) How?";
      return /Python|assert st|fenced block/.test(prompt)
        ? `Here:\n\`\`\`python\nx = ${number}\n\`\`\``
        : `reply ${"a".repeat(number)}`;
    });
    write("config2.yaml", JSON.stringify(server.config()));
    const { tools, conditions, processors } = functions ? await import(example(functions)) : {};
    const load = async () => {
      if (name.endsWith(".yaml"))
        return { subject: await loadWorkflow(example(name), { vars, tools, conditions, processors }), idea: "Tides" };
      // The query makes a new module, and so a new team.
      const { default: made, idea } = await import(`${example(name)}?copy=${copies++}`);
      return { subject: typeof made === "function" ? await made() : made, idea };
    };
    const { subject, idea } = await load();
    const options = { storage: "run", human: () => answers.shift() };
    const { output, usage, reason } = await ("hire" in subject
      ? subject.run({ idea, n_round, ...options })
      : subject.run(idea, options));
    server.close();
    rmSync("config2.yaml");
    expect(usage.calls).toBeGreaterThan(0);
    expect(await replayed((await load()).subject, "run")).toMatchObject({ output, usage, reason });
  });
});
