import { Team, Threads } from "troupe";
import { sqliteStore } from "troupe/stores";
import { expect, test } from "vitest";
import { role } from "../support/teams.js";
import { isSummary, support } from "../support/threads.js";

const parcelsIn = (text) => [...new Set(text.match(/P\d+/g))];
const script = (request) => (isSummary(request) ? `Notes: ${parcelsIn(request.prompt).join(" ")}` : undefined);

test("a role remembers its tool calls with their results, and each prompt begins with the last", async () => {
  const { threads, model } = support({ script: ({ messages }) => (messages.at(-1).toolCalls ? "Found." : undefined) });
  for (const text of ["order 1", "order 1", "thanks"]) await threads.send("t", text);
  const calls = model.calls.at(-1).messages.flatMap(({ toolCalls = [] }) => toolCalls);
  expect(calls).toMatchObject(Array(2).fill({ name: "order", arguments: '{"id":"1"}', result: "parcel P1" }));
  expect(calls[0].id).not.toBe(calls[1].id);
  expect(model.calls.slice(1).filter(({ prompt }, index) => !prompt.startsWith(model.calls[index].prompt))).toEqual([]);
  expect((await threads.get("t")).history.length).toBe(6);
});

test.each([
  ["the window", { llm: { context_length: 900 } }],
  ["maxHistory", { maxHistory: 24 }],
])("what outgrows %s is summarised once, and the prompt's start changes only then", async (_, options) => {
  const { threads, model, lastPrompt } = support({ script, ...options });
  for (let n = 1; n <= 24; n++) expect((await threads.send("t", `order ${n}`)).warnings).toEqual([]);
  expect(parcelsIn(lastPrompt()).length).toBe(24);
  const prompts = model.calls.filter((call) => !isSummary(call)).map(({ prompt }) => prompt);
  const restarts = prompts.slice(1).filter((prompt, index) => !prompt.startsWith(prompts[index]));
  expect(restarts.length).toBe(model.calls.filter(isSummary).length);
  expect(restarts.length).toSatisfy((count) => count > 0 && count <= 4);
  expect((await threads.get("t")).history.length).toBe(48);
});

/** Counts the characters that go through a store. As a user's own store may, it ignores `parent`. */
function counted(store) {
  const seen = { read: 0, written: 0 };
  const count = (stored) => {
    seen.read += [...stored.snapshot, ...stored.journal.records].join("").length;
    return stored;
  };
  function run(name) {
    const handle = store.run(name);
    const [load, peek, append, save] = ["load", "peek", "append", "saveSnapshot"].map((method) =>
      handle[method].bind(handle),
    );
    const write = (text) => {
      seen.written += text.length;
      return text;
    };
    return Object.assign(handle, {
      load: (options) => load(options).then(count),
      peek: (options) => peek(options).then(count),
      append: (record) => append(write(record)),
      saveSnapshot: (pieces) => save([write([...pieces].join(""))]),
    });
  }
  return { seen, store: { run, list: store.list } };
}

test("a role that never asks a model costs no more as its thread grows, and says what it forgets", async () => {
  const { seen, store } = counted(sqliteStore(":memory:"));
  const chatty = (ctx) => {
    for (let n = 0; n < 8; n++) ctx.publish({ content: `${ctx.random()}`.padEnd(300, "x"), send_to: "Log" });
    return "ok";
  };
  const makeTeam = () => new Team().hire([role("Ann", chatty), role("Log", () => {})]);
  const threads = new Threads(makeTeam, { store, maxHistory: 10 });
  const [costs, codes] = [[], new Set()];
  for (let n = 0; n < 48; n++) {
    Object.assign(seen, { read: 0, written: 0 });
    for (const { code } of (await threads.send("t", "go", { key: `${n}` })).warnings) codes.add(code);
    costs.push({ ...seen });
  }
  const most = (some, kind) => Math.max(...some.map((cost) => cost[kind]));
  for (const kind of ["read", "written"])
    expect(most(costs.slice(32), kind) / most(costs.slice(0, 16), kind)).toBeLessThan(1.3);
  expect([[...codes], (await threads.get("t")).history.length]).toEqual([["HISTORY_TRIMMED"], 480]);
});
