import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { Role, registerProvider, Team } from "troupe";
import { Graph, StateGraph } from "troupe/graph";
import { replay } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { RunHistory } from "../../src/history/run-history.js";
import { parseEntries } from "../../src/history/saved.js";
import { RepeatReader, RepeatWriter } from "../../src/store/repeats.js";
import { runStore } from "../../src/store/select-store.js";
import { forked, hashOf, journalOf, savedIn } from "../support/fork.js";
import { action } from "../support/teams.js";

const key = "sk-0123456789abcdefghijklmnopqrstuvwxyz";
const requests = [];
registerProvider("repeats", {
  async complete({ messages }, output) {
    requests.push(messages.map(({ role, content }) => ({ role, content })));
    output.text(`answer ${requests.length}`);
    return { usage: { inputTokens: 1, outputTokens: 1 } };
  },
});
const config = { llm: { api_type: "repeats", model: "m", api_key: key, context_length: 1_000_000 } };

const textOf = (seed, words) => Array.from({ length: words }, (_, at) => hashOf(`${seed} ${at}`)).join(" ");
const listOf = (length, seed = "") =>
  Array.from({ length }, (_, id) => ({ id, text: textOf(seed + id, 10), done: false }));
const tick = (list, at) => list.with(at, { ...list[at], done: true });
const [list, otherList] = [listOf(200), listOf(200, "other")];
const listBytes = JSON.stringify(list).length;
const read = (path) => readFileSync(path, "utf8");
const bytesIn = (folder) => statSync(`${folder}/team.json`).size + statSync(`${folder}/journal.jsonl`).size;

const machine = (steps, update) =>
  new StateGraph({ maxSteps: steps })
    .addNode("work", async (state, ctx) => ({ at: state.at + 1, ...(await update(state, ctx)) }))
    .addEdge("work", "work", ({ at }) => at < steps)
    .setEntry("work");
const inMachine = (state, update) => (steps, storage) =>
  machine(steps, update).run({ at: 0, ...state }, { config, storage });

function chain(length, onRun = () => {}) {
  const graph = new Graph();
  for (let at = 0; at < length; at++) {
    graph.addNode(`n${at}`, (input) => onRun(at) ?? { list: tick(input.list, at) });
    graph.addEdge(at === 0 ? "entry" : `n${at - 1}`, `n${at}`, ["list"]);
  }
  return graph.addEdge(`n${length - 1}`, "exit", ["list"]);
}

/** Two roles that answer each other. */
function pair(run, options = {}) {
  const role = (name, watch) => new Role({ name, watch, actions: [action(name, run)] });
  return new Team({ config, ...options }).hire([role("A", ["UserRequirement", "B"]), role("B", ["A"])]);
}
const inPair = (run, options) => (n_round, storage) => pair(run, { storage, ...options }).run({ idea: "go", n_round });
const sendList = ({ history }) => ({ content: "next", data: { list: tick(list, history.length), key } });

describe("a further step saves far less than the large value that it repeats", () => {
  const chat = Array.from({ length: 601 }, (_, at) => ({ role: at % 2 ? "assistant" : "user", content: `m${at}` }));
  test.each(
    Object.entries({
      "a prompt that holds the state, changed at both ends": inMachine({ list }, async ({ at, list }, ctx) => {
        await ctx.ask(`Step ${at}\n${JSON.stringify(list)}\nDo item ${at}`);
        return { list: tick(list, at) };
      }),
      "a chat list in the state": inMachine({ chat }, async ({ at, chat }, ctx) => ({
        chat: [...chat, { role: "assistant", content: await ctx.ask(chat) }, { role: "user", content: `u${at}` }],
      })),
      "three keys that rotate": inMachine({ a: list, b: otherList, c: [] }, ({ a, b, c }) => ({ a: b, b: c, c: a })),
      "a value under a new key each time": inMachine({ k0: list }, (state) => ({
        [`k${state.at + 1}`]: tick(state[`k${state.at}`], state.at),
      })),
      "ctx.step that returns a list": inMachine({ list }, async ({ at, list }, ctx) => ({
        list: await ctx.step("tick", () => tick(list, at).reverse()),
      })),
      "a chain of nodes": (steps, storage) => chain(steps).run({ list }, { storage }),
      "the data of messages": inPair(sendList),
      "drafts of a text": inPair(({ history }) => `Draft ${history.length}\n${textOf("", 3000)}\n${history.length}`),
      "a swap in a role's state": inPair(({ role: { state } }) => {
        [state.a, state.b] = [state.b ?? list, state.a ?? otherList];
        return "next";
      }),
      "the context of each start": async (steps, storage) => {
        const team = pair(() => "next", { storage, context: { list } });
        for (let at = 0; at < steps; at++) await team.run({ idea: `go ${at}`, n_round: 1 });
      },
    }),
  )("%s", async (_, run) => {
    await run(6, "short");
    await run(12, "long");
    const perStep = (bytesIn("long") - bytesIn("short")) / 6;
    expect(perStep).toBeGreaterThan(100);
    expect(perStep).toBeLessThan(listBytes / 10);
  });
});

describe("a run with repeats", () => {
  const lists = ({ history }) => history.slice(1).map(({ data }) => data);
  const expected = (length) => Array.from({ length }, (_, at) => ({ list: tick(list, at + 1), key }));

  test.each(["journal.jsonl", "the latest team.json"])("resumes without %s, and has no key on disk", async (lost) => {
    const team = pair(sendList, { storage: "run" });
    await team.run({ idea: "go", n_round: 2 });
    const early = read("run/team.json");
    await team.run({ n_round: 2 });
    for (const file of ["run/team.json", "run/journal.jsonl"]) expect(read(file)).toContain('"repeats"');
    expect(read("run/team.json") + read("run/journal.jsonl")).not.toContain(key);
    if (lost === "journal.jsonl") rmSync("run/journal.jsonl");
    else writeFileSync("run/team.json", early);
    expect(lists(await pair(sendList).run({ recoverPath: "run", n_round: 2 }))).toEqual(expected(6));
  });

  test("refers to nothing in a folder that was deleted between two starts", async () => {
    const team = pair(sendList, { storage: "run" });
    await team.run({ idea: "go", n_round: 2 });
    rmSync("run", { recursive: true });
    await team.run({ n_round: 2 });
    const { entries } = new RunHistory(await runStore("run").peek());
    expect(entries.findLast(({ kind }) => kind === "action").value.reply.data.list).toEqual(tick(list, 4));
  });

  test("can be followed as it grows", async () => {
    const team = pair(sendList, { storage: "run" });
    await team.run({ idea: "go", n_round: 1 });
    const stored = await runStore("run").peek();
    const { saved, reader } = new RunHistory(stored);
    await team.run({ n_round: 1 });
    const added = parseEntries(saved, await stored.readNewRecords(), { reader });
    expect(added.find(({ kind }) => kind === "action").value.reply.data.list).toEqual(tick(list, 2));
  });

  test("replays, and a fork's edit of one node leaves the later nodes that it keeps as they were", async () => {
    const { output } = await chain(6).run({ list }, { storage: "run" });
    await replay(chain(6), "run");
    const edit = { n1: JSON.stringify({ list: otherList }) };
    const [ran, kept, cut] = [[], await forked("run", { node: "n5", edit }), await forked("run", { edit })];
    const resume = ({ storage }) => chain(6, (at) => void ran.push(at)).run(undefined, { recoverPath: storage });
    expect(bytesIn(kept.storage)).toBeLessThan(6 * listBytes);
    expect([(await resume(kept)).output, ran]).toEqual([output, [5]]);
    expect((await resume(cut)).output.list).toEqual([2, 3, 4, 5].reduce(tick, otherList));
  });

  test("is saved as storage/README.md says, and refuses an edit that would change a later message", async () => {
    await inPair(({ history }) => ({ content: "next", data: [...list, history.length] }))(2, "run");
    const [first, second] = journalOf("run").filter(({ kind }) => kind === "action");
    const [at, patch] = [["value", "reply", "data"], { items: [[0, 200], { add: [2] }] }];
    expect([second.value.reply.data, second.repeats]).toEqual([null, [{ at, of: [first.n, ...at], patch }]]);

    const saved = savedIn("run");
    writeFileSync("run/team.json", JSON.stringify(saved, null, 4));
    await pair(sendList).deserialize("run");
    saved.messages[1].data[0].done = true;
    writeFileSync("run/team.json", JSON.stringify(saved));
    await expect(pair(sendList).deserialize("run")).rejects.toMatchObject({
      code: "INVALID_SAVE",
      message: expect.stringMatching(
        /team.json.*messages, data of number 3 repeats data of number 2, which was changed/,
      ),
    });
  });
});

describe("what is saved reads back exactly", () => {
  const odd = fc.constantFrom("", "x", "😀", "\ud83d", '"\\\n', '"repeats":', "[redacted]", textOf("new", 40));
  const splices = fc.array(fc.tuple(fc.nat(6000), fc.nat(50), odd), { maxLength: 3 });
  const spliced = (text, changes) =>
    changes.reduce((old, [at, length, added]) => old.slice(0, at) + added + old.slice(at + length), text);
  const long = `${textOf("a", 300)}${"😀".repeat(300)}${textOf("b", 300)}`;

  test("records", () => {
    const change = fc.record({
      splices,
      item: fc.tuple(fc.nat(49), fc.jsonValue({ maxDepth: 2 })),
      isReversed: fc.boolean(),
      keys: fc.shuffledSubarray(["a", "0", "__proto__", "repeats", "n"], { minLength: 3 }),
    });
    const property = fc.property(fc.array(change, { minLength: 2 }), fc.nat(2), (changes, skipped) => {
      let [text, items] = [long, list.slice(0, 50)];
      const records = changes.map(({ splices, item, isReversed, keys }, n) => {
        [text, items] = [spliced(text, splices), (isReversed ? items.toReversed() : items).with(...item)];
        const values = [text, items, { ...items }, [text, text], null];
        return JSON.stringify({ n, value: Object.fromEntries(keys.map((key, at) => [key, values[at]])) });
      });
      const [writer, reader] = [new RepeatWriter({ withChecksums: true }), new RepeatReader()];
      const saved = records.map((record) => writer.shorten(record));
      expect(saved[1].length).toBeLessThan(records[1].length);
      reader.skip(saved.slice(0, skipped));
      expect(saved.slice(skipped).map((record) => JSON.stringify(reader.parse(record)))).toEqual(
        records.slice(skipped),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test("prompts, in a run and in its fork", async () => {
    const turn = fc.record({ splices, dropped: fc.nat(3), added: fc.array(odd, { maxLength: 3 }) });
    let count = 0;
    const property = fc.asyncProperty(fc.array(turn, { minLength: 3, maxLength: 6 }), async (turns) => {
      const storage = `run-${count++}`;
      let [text, chat] = [long, Array.from({ length: 150 }, (_, at) => `m${at}`)];
      requests.length = 0;
      const ask = async ({ at }, ctx) => {
        const { splices, dropped, added } = turns[at];
        [text, chat] = [spliced(text, splices), [...chat.slice(dropped), ...added.map((each) => `${at}${each}`)]];
        const role = (index) => ((chat.length - index) % 2 ? "assistant" : "user");
        await ctx.ask([...chat, key + text].map((content, index) => ({ role: role(index), content })));
      };
      await machine(turns.length, ask).run({ at: 0 }, { config, storage });
      const sent = JSON.parse(JSON.stringify(requests).replaceAll(key, "[redacted]"));
      const readBack = async (folder) => {
        const history = new RunHistory(await runStore(folder).peek());
        for (const entry of history.entries) history.apply(entry);
        return history.entries
          .filter(({ kind }) => kind === "call")
          .map((call) => history.prompts.request(call).messages);
      };
      expect(await readBack(storage)).toEqual(sent);
      expect(await readBack((await forked(storage, { node: "work#3" })).storage)).toEqual(sent.slice(0, 2));
    });
    await fc.assert(property, { seed: 1, numRuns: 8, endOnFailure: true });
  });
});
