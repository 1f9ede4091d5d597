import { cpSync, mkdtempSync, readFileSync, statSync } from "node:fs";
import fc from "fast-check";
import { Role, registerProvider } from "troupe";
import { expect, test } from "vitest";
import { action, team } from "../support/teams.js";

const key = "sk-0123456789abcdefghijklmnopqrstuvwxyz";
registerProvider("unused", { complete: () => Promise.reject(new Error("No model is needed.")) });
const config = { llm: { api_type: "unused", api_key: key } };
const files = ["journal.jsonl", "team.json"];

const textFor = (n) => `${n} `.padEnd(200, `word${n} `);
const itemFor = (n) => ({ text: textFor(n), done: false });
const dataWith = (length) => ({
  list: Array.from({ length }, (_, n) => itemFor(n)),
  byId: {},
  text: textFor(0).repeat(3),
});

const changes = {
  tick: ({ list }, n) => Object.assign(list[n % list.length] ?? {}, { done: true }),
  slide: ({ list }, n) => list.push(itemFor(-n)) && list.shift(),
  append: (data, n) => Object.assign(data, { text: data.text + textFor(n) }),
  appendKey: (data, n) => Object.assign(data, { text: data.text + key + textFor(n) }),
  setId: ({ byId }, n) => Object.assign(byId, { [`id${n}`]: itemFor(n) }),
  reverse: ({ list }) => list.reverse(),
  remove: ({ list, byId }, n) => list.splice(n % 4, 1) && delete byId[`id${n}`],
  cut: (data, n) => Object.assign(data, { text: data.text.slice(n) }),
  insertKey: (data, n) => Object.assign(data, { text: data.text.slice(0, n) + key + data.text.slice(n) }),
  appendKeyInPieces: (data) => {
    const done = [30, 20, 10].find((length) => data.text.endsWith(key.slice(0, length))) ?? 0;
    data.text += key.slice(done, done + 10);
  },
};

/** In each turn it makes the next change, to its `state` or to a field of its own. */
class Changer extends Role {
  constructor(steps, length, onTurn = (_round) => {}) {
    const work = action("Work", (ctx) => {
      onTurn(ctx.round);
      const [where, name, n] = steps[ctx.round - 1];
      changes[name](this[where], n);
      if (ctx.round < steps.length) ctx.publish({ content: "next", send_to: "<self>" });
    });
    super({ name: "Ann", actions: [work] });
    Object.assign(this, { state: dataWith(length), field: dataWith(length) });
  }
}

test("any sequence of changes comes back after a kill, and no key is saved", async () => {
  const names = [...Object.keys(changes), "append", "appendKeyInPieces", "appendKeyInPieces"];
  const step = fc.tuple(fc.constantFrom("state", "state", "field"), fc.constantFrom(...names), fc.nat(30));
  const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 30 }), fc.nat(), async (steps, at) => {
    const [storage, killed] = [mkdtempSync("run"), mkdtempSync("killed")];
    // A kill leaves the files as they are at that moment.
    const copyFiles = (round) => {
      if (round === 1 + (at % steps.length))
        for (const file of files) cpSync(`${storage}/${file}`, `${killed}/${file}`);
    };
    const [first, resumed, loaded] = [new Changer(steps, 5, copyFiles), new Changer(steps, 5), new Changer(steps, 5)];
    await team(first, { config, storage }).run({ idea: "go", n_round: 99 });
    await team(resumed, { config, storage: killed }).run({ recoverPath: killed });
    await team(loaded, { config, storage: killed }).run({ recoverPath: killed });

    const json = ({ state, field }) => JSON.stringify({ state, field });
    expect([json(resumed), json(loaded)]).toEqual([json(first), json(first)]);
    for (const file of files) expect(readFileSync(`${killed}/${file}`, "utf8")).not.toContain(key.slice(0, 30));
  });
  await fc.assert(property, { seed: 19, numRuns: 8 });
});

test("a key that is appended in pieces is not saved in pieces", async () => {
  const storage = mkdtempSync("run");
  const steps = Array(4).fill(["state", "appendKeyInPieces", 0]);
  await team(new Changer(steps, 0), { config, storage }).run({ idea: "go", n_round: 4 });
  const journal = readFileSync(`${storage}/journal.jsonl`, "utf8");
  expect([10, 20, 30].filter((from) => journal.includes(key.slice(from, from + 10)))).toEqual([]);
});

const growing = ["tick", "slide", "append", "appendKey", "setId"];
test.each(growing.flatMap((name) => ["state", "field"].map((where) => [name, where])))(
  "the files grow linearly with %s in a role's %s",
  async (name, where) => {
    async function bytesAfter(turns) {
      const storage = mkdtempSync("run");
      const steps = Array.from({ length: turns }, (_, n) => [where, name, n]);
      const { reason } = await team(new Changer(steps, turns), { config, storage }).run({ idea: "go", n_round: 999 });
      expect(reason).toBe("done");
      return files.reduce((sum, file) => sum + statSync(`${storage}/${file}`).size, 0);
    }
    expect((await bytesAfter(80)) / (await bytesAfter(8))).toBeLessThan(11);
  },
);
