import { statSync } from "node:fs";
import fc from "fast-check";
import { Action, Role, Team } from "troupe";
import { Loop, StateGraph } from "troupe/graph";
import { replay } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { ResultPatcher } from "../../src/graph/result-patcher.js";
import { fork } from "../../src/history/fork/fork.js";
import { RepeatWriter } from "../../src/store/repeats.js";
import { Secrets } from "../../src/util/secrets.js";
import { counter, edges, graph, node, pass, save } from "../support/workflows.js";

const rounds = 12;
const items = Array.from({ length: 100 }, (_, index) => ({ text: `${index} `.padEnd(300, "x"), done: false }));
const size = JSON.stringify(items).length;
const journalSize = () => statSync("run/journal.jsonl").size;
const countDone = (list) => list.filter(({ done }) => done).length;

function tickOne(onRun = () => {}) {
  return new StateGraph()
    .addNode("tick", ({ items }) => {
      onRun(countDone(items));
      return { items: items.with(countDone(items), { ...items[countDone(items)], done: true }) };
    })
    .setEntry("tick");
}

const tickAll = (onRun) =>
  new Loop({
    name: "loop",
    maxIterations: rounds,
    nodes: { machine: tickOne(onRun) },
    edges: [
      ["controller", "machine", ["items"]],
      ["machine", "controller", ["items"]],
    ],
  });

test("a StateGraph in a Loop saves only what changed, and resumes and replays from that", async () => {
  const failing = tickAll((done) => expect(done).toBeLessThan(6));
  await expect(failing.run({ items }, { storage: "run" })).rejects.toThrow();
  const ran = [];
  const { output } = await tickAll((done) => ran.push(done)).run(undefined, { recoverPath: "run" });
  expect(ran).toEqual([6, 7, 8, 9, 10, 11]);
  expect(output.items).toEqual(items.map((item, index) => ({ ...item, done: index < rounds })));
  expect(journalSize()).toBeLessThan(2 * size);
  expect((await replay(tickAll(), "run")).output).toEqual(output);
});

test("a run that saved whole results resumes and replays", async () => {
  const unshortened = vi.spyOn(RepeatWriter.prototype, "shorten").mockImplementation((json) => json);
  const whole = vi.spyOn(ResultPatcher.prototype, "encode").mockImplementation((value) => value);
  await expect(tickAll((done) => expect(done).toBeLessThan(6)).run({ items }, { storage: "run" })).rejects.toThrow();
  whole.mockRestore();
  unshortened.mockRestore();
  expect(journalSize()).toBeGreaterThan(10 * size);
  expect(countDone((await tickAll().run(undefined, { recoverPath: "run" })).output.items)).toBe(rounds);
  expect(countDone((await replay(tickAll(), "run")).output.items)).toBe(rounds);
});

test("a fork edits a result that was saved as a patch", async () => {
  await tickAll().run({ items }, { storage: "run" });
  const edits = [{ what: "loop#3.machine", text: JSON.stringify({ items: items.slice(0, 20) }) }];
  const { storage } = await fork("run", { edits });
  const { output } = await tickAll().run(undefined, { recoverPath: storage });
  expect([output.items.length, countDone(output.items)]).toEqual([20, rounds - 3]);

  const later = await fork("run", { edits, node: "loop#6.machine" });
  const kept = await tickAll().run(undefined, { recoverPath: later.storage });
  expect([kept.output.items.length, countDone(kept.output.items)]).toEqual([100, rounds]);
});

test("ctx.run of a StateGraph does not save its input again", async () => {
  class Tick extends Action {
    async run(ctx) {
      let state = { items };
      for (let round = 0; round < rounds; round++) state = await ctx.run(tickOne(), state);
      return `${countDone(state.items)} done`;
    }
  }
  const makeTeam = () => new Team().hire(new Role({ name: "Ann", actions: [Tick] }));
  expect((await makeTeam().run({ idea: "go", storage: "run" })).output).toBe(`${rounds} done`);
  expect(journalSize()).toBeLessThan(size);
  expect((await replay(makeTeam, "run")).output).toBe(`${rounds} done`);
});

test("a workflow's subgraph in a loop saves the message that it passes on once", async () => {
  const inner = node("subgraph", "Sub", { type: "config", config: graph([pass("Inner")]) });
  const nodes = [inner, pass("Back"), counter("Count", rounds), pass("End")];
  const links = edges("Sub>Back Back>Sub Sub>Count Count>Sub", { trigger: false, carry_data: false }, "Count>End");
  const workflow = await loadWorkflow(save(graph(nodes, links)));
  const task = "x".repeat(size);
  const { outputs } = await workflow.run(task, { storage: "run" });
  expect(outputs.Sub).toEqual(Array(rounds).fill(task));
  expect(journalSize()).toBeLessThan(2 * size);
  expect((await workflow.run(undefined, { recoverPath: "run" })).outputs).toEqual(outputs);
  expect((await replay(workflow, "run")).outputs).toEqual(outputs);
});

test("any series of results is read back as it was written", () => {
  const fields = fc.dictionary(fc.constantFrom("a", "b", "$patch"), fc.oneof(fc.jsonValue(), fc.constant({ set: 1 })));
  const result = fc.tuple(fields, fc.boolean()).map(([own, isLarge]) => (isLarge ? { ...own, items } : own));
  const property = fc.property(fc.array(result, { maxLength: 5 }), (results) => {
    const [writer, reader] = [new ResultPatcher(z.unknown()), new ResultPatcher(z.unknown())];
    for (const value of results) {
      const saved = writer.encode(value, new Secrets());
      writer.decode(saved);
      expect(JSON.stringify(reader.decode(JSON.parse(JSON.stringify(saved))))).toBe(JSON.stringify(value));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});
