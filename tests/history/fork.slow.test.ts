import { cpSync, existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Action, Role, Team } from "troupe";
import { Agent, FunctionNode, Graph, LogicSwitch, Loop, StateGraph } from "troupe/graph";
import { OrchestratorWorkers } from "troupe/patterns";
import { describe, expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { asked, bytesOf, callers, forked, hashing, hashOf, journalOf, savedIn } from "../support/fork.js";
import { startServer } from "../support/server.js";
import { action, contents, write } from "../support/teams.js";
import { agent, any, byRegex, edges, graph, literal, map, node, runWorkflow, shown } from "../support/workflows.js";

const numRuns = Number(process.env.TROUPE_FUZZ ?? 20);
const delays = fc.array(fc.constantFrom(0, 1, 5), { minLength: 7, maxLength: 7 });

describe("a fork at any point, resumed, ends as the original did", { timeout: 300_000 }, () => {
  let trials = 0;

  test("teams", async () => {
    const names = ["A", "B", "C", "D"];
    const shapes = fc.array(
      fc.record({
        mode: fc.constantFrom("react", "by_order", "by_order", "plan_and_act"),
        watch: fc.subarray(["UserRequirement", ...names.map((name) => `${name}0`)], { minLength: 1 }),
        to: fc.constantFrom("<all>", "<all>", "A", "B"),
      }),
      { minLength: 2, maxLength: 4 },
    );
    const choices = fc.record({
      schedule: fc.constantFrom("rounds", "eager"),
      slow: delays,
      calls: fc.integer({ min: 1, max: 20 }),
      pick: fc.nat(),
      byEdit: fc.boolean(),
    });
    const property = fc.asyncProperty(shapes, choices, async (roleShapes, { schedule, slow, calls, pick, byEdit }) => {
      const fresh = (storage, model) =>
        new Team({ storage, schedule, config: model.config }).hire(
          roleShapes.map(({ mode, watch, to }, index) => {
            const name = names[index];
            const work = async (ctx) => {
              ctx.role.state.done += 1;
              ctx.role.memory.add(`note ${ctx.round}`);
              const long = `${"The same long opening. ".repeat(5)} round=${ctx.round} ${ctx.role.state.done}`;
              return { content: await ctx.ask([...ctx.history, long]), send_to: to };
            };
            const actions = (mode === "by_order" ? [1, 0] : [0]).map((step) => action(`${name}${step}`, work));
            const made = new Role({ name, watch: index ? watch : [...watch, "UserRequirement"], mode, actions });
            made.state = { done: 10 * index };
            made.memory.add("put here by hand");
            return made;
          }),
        );
      const stateOf = ({ history, roles, usage }) => [
        contents(history),
        roles.map(({ memory, state, plan }) => [contents(memory.get()), state, plan]),
        usage,
      ];
      // The original is stopped and resumed on its way.
      const folder = `run-${trials++}`;
      const first = hashing(slow);
      let original = fresh(folder, first).invest({ calls });
      if ((await original.run({ idea: "go", n_round: 3 })).reason === "budget") {
        original = fresh(false, first).invest({ calls: 1000 });
        await original.run({ recoverPath: folder });
      } else fc.pre(original.usage.calls < calls);

      const { messages, round: last } = savedIn(folder);
      const same = messages[pick % original.history.length];
      const round = (pick % last) + 1;
      const made = await forked(folder, byEdit ? { edit: { [same.n]: same.content } } : { round });
      const second = hashing(slow);
      const resumed = fresh(false, second).invest({ calls: 1000 });
      const result = await resumed.run({
        recoverPath: made.storage,
        n_round: made.notes.join().includes("rounds are used up") ? 0 : undefined,
      });
      // A random team may watch an action that none of its roles has.
      const absent = names.slice(roleShapes.length).map((name) => `watches ${name}0, which is never published`);
      expect(result.warnings.filter(({ message }) => !absent.some((text) => message.includes(text)))).toEqual([]);
      expect(result.usage.calls).toBe(made.kept.calls + second.calls.length);
      const rounds = journalOf(folder).flatMap(({ kind, value }) => (kind === "turn" ? value.round : []));
      if (schedule === "rounds") {
        expect(stateOf(resumed)).toEqual(stateOf(original));
        const from = journalOf(folder).findIndex(({ kind, value }) => kind === "turn" && value.round === round);
        if (!byEdit)
          expect(second.calls.length).toBe(
            journalOf(folder)
              .slice(from)
              .filter(({ usage }) => usage).length,
          );
      } else {
        // Who hears what first depends on timing even with no fork.
        const inherited = journalOf(made.storage).slice(
          0,
          journalOf(made.storage).findIndex(({ kind }) => kind === "fork"),
        );
        const turns = inherited.flatMap(({ kind, value }) => (kind === "turn" ? value.round : []));
        if (!byEdit) expect(turns.filter((each) => each >= round)).toEqual([]);
        if (!byEdit && round > 1)
          expect(turns.filter((each) => each === 1)).toEqual(rounds.filter((each) => each === 1));
        expect(savedIn(made.storage).round).toBeLessThanOrEqual(3);
      }
      const again = await forked(made.storage);
      expect({ ...savedIn(again.storage), run: 0 }).toEqual({ ...savedIn(made.storage), run: 0 });
    });
    await fc.assert(property, { seed: 11, numRuns: numRuns * 2 });
  });

  test("graphs, which pay for exactly what lies downstream", async () => {
    const shapes = fc.array(fc.uniqueArray(fc.nat(20), { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 7 });
    const property = fc.asyncProperty(shapes, delays, fc.nat(), fc.boolean(), async (specs, slow, pick, byEdit) => {
      const senders = specs.map((from, n) => [...new Set(from.map((k) => (k % (n + 1)) - 1))]);
      const built = new Graph({ name: "g" });
      for (const [n, from] of senders.entries()) {
        const run = async (input, ctx) => ({ [`f${n}`]: await ctx.ask(JSON.stringify(input)) });
        built.addNode(n % 2 ? new FunctionNode({ name: `n${n}`, run }) : new Agent({ name: `n${n}` }));
        for (const k of from) built.addEdge(k < 0 ? "entry" : `n${k}`, `n${n}`, [k < 0 ? "task" : `f${k}`]);
        built.edgeToExit(`n${n}`, [`f${n}`]);
      }
      const storage = `run-${trials++}`;
      await built.run({ task: "go" }, { config: hashing(slow).config, storage });
      const { output } = await built.run(undefined, { config: hashing().config, recoverPath: storage });
      const at = pick % specs.length;
      const below = new Set([at]);
      for (const [n, from] of senders.entries()) if (from.some((k) => below.has(k))) below.add(n);

      const made = await forked(storage, byEdit ? { edit: { [`n${at}`]: "edited" } } : { node: `n${at}` });
      const model = hashing(slow);
      const result = await built.run(undefined, { config: model.config, recoverPath: made.storage });
      expect(callers(model)).toEqual([...below].slice(byEdit ? 1 : 0).map((n) => `n${n}`));
      expect([result.warnings, result.usage.calls]).toEqual([[], specs.length]);
      if (!byEdit) expect(result.output).toEqual(output);
      else {
        expect(result.output[`f${at}`]).toBe("edited");
        for (const n of senders.keys()) expect(result.output[`f${n}`] === output[`f${n}`]).toBe(!below.has(n));
      }
    });
    await fc.assert(property, { seed: 12, numRuns: numRuns * 2 });
  });

  test("workflows with loops and a shared memory", async () => {
    const ids = ["A", "B", "C", "D", "E", "F"];
    const edge = fc.record({
      from: fc.constantFrom(...ids),
      to: fc.constantFrom(...ids.slice(1)),
      trigger: fc.constantFrom(true, true, true, false),
      condition: fc.constantFrom(null, null, any("YES").condition),
    });
    const flows = fc.array(edge, { minLength: 4, maxLength: 9 }).map((extraEdges) =>
      graph(
        ids.map((id, at) => agent(id, id, at % 2 ? { memories: [{ name: "board", write: at > 1 }] } : {})),
        [...edges("A>B A>C"), ...extraEdges],
        { end: [], memory: [{ name: "board", type: "blackboard" }] },
      ),
    );
    const property = fc.asyncProperty(flows, delays, fc.nat(), async (flow, slow, pick) => {
      const storage = `run-${trials++}`;
      const first = hashing(slow);
      const original = await runWorkflow(flow, { model: first, n_round: 3, storage });
      fc.pre(!original.error);
      const nodeRuns = journalOf(storage).filter(({ kind }) => kind === "node");
      const { path } = nodeRuns[pick % nodeRuns.length];
      const made = await forked(storage, { node: path });
      const second = hashing(slow.toReversed());
      const resumed = await runWorkflow(flow, { model: second, recoverPath: made.storage });
      const endOf = ({ reason, outputs, usage, warned }) => [reason, outputs, usage, warned];
      expect(endOf(resumed)).toEqual(endOf(original));
      expect(second.calls.length).toBe(first.calls.length - made.kept.calls);
      expect(callers(second)).toContain(path[0]);
      expect(made.kept.calls).toBeGreaterThanOrEqual(pick % nodeRuns.length);
      expect(asked(first)).toEqual(expect.arrayContaining(asked(second)));
    });
    await fc.assert(property, { seed: 13, numRuns });
  });
});

describe("edits of nodes", () => {
  const forkAndResume = async (flow, point, model = hashing()) => {
    const { storage } = await forked("run", point);
    return { ...(await flow.run(undefined, { config: model.config, recoverPath: storage })), model };
  };

  test("a function's later outputs do not change with an edit of an earlier one", async () => {
    const loop = new Loop({ name: "loop", maxIterations: 4, initialMessages: { log: [] } });
    loop.addNode(new FunctionNode({ name: "add", run: ({ log }) => ({ log: [...log, `n${log.length}`] }) }));
    loop.edgeFromController("add", ["log"]).edgeToController("add", ["log"]);
    await loop.run({}, { storage: "run", config: hashing().config });
    expect((await forkAndResume(loop, { edit: { "loop.add#2": '{"log":["x"]}' } })).output.log).toEqual([
      "x",
      "n1",
      "n2",
    ]);
    const both = await forkAndResume(loop, { node: "loop.add#4", edit: { "loop.add#2": '{"log":["x"]}' } });
    expect(both.output.log).toEqual(["n0", "n1", "n2", "n3"]);
  });

  test("a StateGraph's update needs its next node where the edges have conditions", async () => {
    const machine = new StateGraph()
      .addNode("sort", () => ({ kind: "ham" }))
      .addNode("answer", async ({ kind }, ctx) => ({ reply: await ctx.ask(kind) }))
      .addNode("sign", ({ reply }) => ({ signed: `${reply}!` }))
      .addEdge("sort", "answer", ({ kind }) => kind !== "spam")
      .addEdge("answer", "sign")
      .setEntry("sort");
    await machine.run({}, { storage: "run", config: hashing().config });
    expect((await forkAndResume(machine, { edit: { answer: "Hi" } })).output).toEqual({
      kind: "ham",
      reply: "Hi",
      signed: "Hi!",
    });
    await expect(forked("run", { edit: { sort: "spam" } })).rejects.toThrow('"next": "answer"');
    await expect(forked("run", { edit: { sort: '{"next":"sign"}' } })).rejects.toThrow("Its edges lead to answer");
    const spam = '{"update":{"kind":"spam"},"next":null}';
    expect((await forkAndResume(machine, { edit: { sort: spam } })).output).toEqual({ kind: "spam" });
  });

  test("a StateGraph's key is edited at the last kept node that changed its inside", async () => {
    const machine = new StateGraph()
      .addNode("find", () => ({ hits: [] }))
      .addNode("drop", ({ list }) => ({ list: list.slice(1) }))
      .addNode("turn", ({ list }) => ({ list: list.toReversed() }))
      .addNode("end", () => {})
      .addEdge("find", "drop")
      .addEdge("drop", "turn")
      .addEdge("turn", "end")
      .setEntry("find");
    await machine.run({ list: [1, 2, 3], hits: [] }, { storage: "run", config: hashing().config });
    const list = '{"list":[7,8]}';
    await expect(forked("run", { node: "end", edit: { input: list } })).rejects.toThrow('drop#2 changes "list"');
    await expect(forked("run", { node: "end", edit: { drop: list } })).rejects.toThrow('turn#3 changes "list"');
    expect((await forkAndResume(machine, { edit: { drop: list } })).output.list).toEqual([8, 7]);
    const { output } = await forkAndResume(machine, { node: "end", edit: { turn: list, find: '{"hits":[1]}' } });
    expect(output).toEqual({ list: [7, 8], hits: [1] });
  });

  test("a switch takes its routes, even one that had led nowhere", async () => {
    const choose = new LogicSwitch({ name: "choose", routes: { a: () => false } });
    const flow = new Graph({
      nodes: { choose, a: () => ({ message: "A" }) },
      edges: [
        ["entry", "choose"],
        ["choose", "a"],
        ["a", "exit"],
      ],
    });
    await expect(flow.run("go", { storage: "run", config: hashing().config })).rejects.toThrow("no route");
    await expect(forked("run", { edit: { choose: '["b"]' } })).rejects.toThrow('No edge leads from choose to "b"');
    expect((await forkAndResume(flow, { edit: { choose: '["a"]' } })).output).toEqual({ message: "A" });
  });

  test("a node that read an edit through an attribute asks again, and a team beside it does not", async () => {
    const speak = new Action({ name: "Speak", instruction: "Speak." });
    const flow = new Graph({
      nodes: {
        set: new Agent({ name: "set", pushKeys: ["mood"] }),
        slow: new Agent({ name: "slow" }),
        crew: new Team().hire(new Role({ name: "Ann", actions: [speak] })),
        get: async (_, ctx) => ({ message: await ctx.ask(`Be ${ctx.attributes.mood}`) }),
      },
      edges: [
        ["entry", "set"],
        ["set", "exit", []],
        ["entry", "slow"],
        ["slow", "crew"],
        ["crew", "get"],
        ["get", "exit"],
      ],
    });
    await flow.run("go", { storage: "run", config: hashing({ slow: 40 }).config });
    const { model } = await forkAndResume(flow, { edit: { set: "glad" } });
    expect(asked(model)).toEqual(["get Be glad"]);
  });

  test("one worker of a pattern is asked again, and the others are not", async () => {
    const pattern = new OrchestratorWorkers({ maxConcurrency: 1 });
    const { output } = await pattern.run("task", { storage: "run", config: hashing([2]).config });
    const rerun = await forkAndResume(pattern, { node: "workers.1" });
    expect([rerun.output, rerun.warnings, rerun.model.calls.length]).toEqual([output, [], 2]);
    const edited = await forkAndResume(pattern, { edit: { "workers.2": "Mine" } });
    expect([edited.output.results[1].result, edited.warnings, edited.model.calls.length]).toEqual(["Mine", [], 1]);
    const other = await forkAndResume(pattern, { edit: { input: "another task" } });
    expect([other.model.calls.length, other.model.calls[0].prompt]).toEqual([5, expect.stringContaining("another")]);
  });

  test("a workflow's edit reaches those who read it through a memory, and units of a fan-out are kept", async () => {
    const board = (write) => ({ memories: [{ name: "board", write }] });
    const flow = graph(
      [
        literal("Start", "ab"),
        agent("Write", "m", board(true)),
        node("subgraph", "Each", { type: "config", config: graph([agent("Look")]) }),
        agent("Read", "m", board(false)),
      ],
      edges("Start>Write Each>Read Start>Each", map(byRegex("\\w"), { max_parallel: 1 })),
      { end: ["Read"], memory: [{ name: "board", type: "blackboard" }] },
    );
    await runWorkflow(flow, { model: hashing([2]), storage: "run" });
    await expect(forked("run", { edit: { Start: "x" } })).rejects.toThrow("is not saved");
    const [model, other] = [hashing(), hashing()];
    const read = await runWorkflow(flow, {
      model,
      recoverPath: (await forked("run", { edit: { Write: "Mine" } })).storage,
    });
    expect(read.warned).toBe("");
    expect([callers(model), model.calls[0].prompt]).toEqual([["Read"], expect.stringContaining("Mine")]);
    const { warned } = await runWorkflow(flow, {
      model: other,
      recoverPath: (await forked("run", { node: "Each.Look" })).storage,
    });
    expect([callers(other), warned, shown(other.calls[0].messages)]).toEqual([["Look", "Read"], "", "[u:a]"]);
  });
});

describe("the command", { timeout: 120_000 }, () => {
  async function firstRun() {
    const server = await startServer(({ prompt }) => `said ${hashOf(prompt)}`);
    write("config2.yaml", JSON.stringify(server.config({ api_key: "sk-a-key-that-must-stay-secret" })));
    write(
      "team.mjs",
      `import { Action, Role, Team } from "troupe";
      class Draft extends Action {
        async run(ctx) {
          await ctx.files.write("draft.txt", "draft");
          return ctx.ask(ctx.history);
        }
      }
      const review = new Action({ name: "Review", instruction: "Review it." });
      export default new Team().hire([
        new Role({ name: "Ann", actions: [Draft], watch: ["UserRequirement", "Review"] }),
        new Role({ name: "Bob", actions: [review], watch: [Draft] }),
      ]);`,
    );
    expect((await troupe(["run", "team.mjs", "go", "--n-round", "4"])).code).toBe(0);
    return server;
  }

  test("forks with an edit from a file, and the fork is resumed to the same limit", async () => {
    const { requests } = await firstRun();
    const before = bytesOf("storage/team");
    write("better.txt", "Shorter, please. sk-a-key-that-must-stay-secret\n");
    const made = await troupe(["fork", "storage/team", "--edit", "3=@better.txt", "--storage", "else/where/fork"]);
    expect([made.code, made.stdout, requests.length]).toEqual([0, `${join("else/where/fork")}\n`, 4]);
    expect(made.stderr).toMatch(
      /2 calls.*redacted.*files are in workspace-run-.*troupe run team.mjs --recover-path else.where.fork/s,
    );
    expect(JSON.stringify(bytesOf("else/where/fork"))).not.toContain("must-stay-secret");

    const resumed = await troupe(["run", "team.mjs", "--recover-path", "else/where/fork", "--json"]);
    const { reason, history, warnings, usage } = JSON.parse(resumed.stdout);
    expect([reason, history.length, warnings, usage.calls, requests.length]).toEqual(["limit", 5, [], 4, 6]);
    expect(requests[4].prompt).toContain("Shorter, please.");
    expect(bytesOf("storage/team")).toEqual(before);
    const copy = JSON.parse((await troupe(["fork", "storage/team", "--json"])).stdout);
    expect(copy).toMatchObject({ storage: expect.stringMatching(/team-fork$/), at: "the end", kept: { calls: 4 } });
    expect(copy.id).not.toBe(copy.from);
  });

  test("bad input is a usage error, and leaves nothing behind", async () => {
    await firstRun();
    await runWorkflow(graph([agent("Writer")]), { storage: "flow" });
    cpSync(realpathSync("storage/team"), "alone", { recursive: true });
    rmSync("alone/journal.jsonl");
    write("wide.txt", Buffer.from("\ufeffcafé", "utf16le"));
    write("bare.txt", Buffer.from("tea", "utf16le"));
    write("latin.txt", Buffer.from("café", "latin1"));
    const before = readdirSync(".", { recursive: false }).concat(readdirSync("storage"));
    for (const [words, expected] of [
      ["storage/team --round 9", "from 1 to 5"],
      ["storage/team --edit 9=x", "no message 9"],
      ["storage/team --edit x", "WHAT=TEXT"],
      ["storage/team --edit 2=@nowhere", "Cannot read the edit of 2"],
      ...["wide", "bare", "latin"].map((name) => [`storage/team --edit 2=@${name}.txt`, "Save the file as UTF-8"]),
      ["storage/team --round 2 --edit 3=x", "Message 3 is made again"],
      ["storage/team --edit 2=x --edit 4=y", "Message 4 is made again"],
      ["storage/team --node Ann", "--round"],
      ["storage/team --storage flow", "is not empty"],
      ["storage/team --storage storage/team/inner", "untouched"],
      ["flow --round 1", "--node"],
      ["flow --node Writr", 'Did you mean "Writer"?'],
      ["flow --node Writer#2", "The runs of Writer: Writer#1"],
      ["alone", "goes back to the start"],
    ]) {
      const { code, stdout, stderr } = await troupe(["fork", ...words.split(" ")]);
      expect([code, stdout, stderr]).toEqual([2, "", expect.stringContaining(expected)]);
    }
    expect(readdirSync(".").concat(readdirSync("storage"))).toEqual(before);
    expect(existsSync("storage/team/inner")).toBe(false);
  });
});
