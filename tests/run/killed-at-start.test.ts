import { cpSync, existsSync, readFileSync } from "node:fs";
import fsPromises from "node:fs/promises";
import { StateGraph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { contents, role, team } from "../support/teams.js";

/** Copies the run's files as a kill would leave them once the snapshot of its start is in place. */
async function killedAtStart(from, to, run) {
  const { rename } = fsPromises;
  const spy = vi.spyOn(fsPromises, "rename").mockImplementationOnce(async (...paths) => {
    await rename(...paths);
    cpSync(from, to, { recursive: true, filter: (path) => !path.endsWith(".lock") });
  });
  await run();
  spy.mockRestore();
}

function kindsIn(folder) {
  const lines = readFileSync(`${folder}/journal.jsonl`, "utf8").trimEnd().split("\n");
  const entries = lines.slice(1).map((line) => JSON.parse(line));
  expect(entries.map(({ n }) => n)).toEqual(entries.map((_, index) => index + 1));
  return entries.map(({ kind }) => kind).join(" ");
}

const echo = () => ({ config: scriptedModel(({ messages }) => `re: ${messages.at(-1).content}`).config });
const asker = (options = {}, roleOptions = {}) =>
  team(
    role("Ann", (ctx) => ctx.ask(ctx.news.at(-1).content), roleOptions),
    options,
  );

test("a new team that is killed before its first entry is written, even twice, can be replayed", async () => {
  await killedAtStart("run", "once", () => asker(echo()).run({ idea: "one", storage: "run" }));
  expect(existsSync("once/journal.jsonl")).toBe(false);
  await killedAtStart("once", "twice", () => asker(echo()).run({ recoverPath: "once" }));
  const { history } = await asker(echo()).run({ recoverPath: "twice" });
  expect(contents(history)).toEqual(["one", "re: one"]);
  expect(kindsIn("twice")).toMatch(/^message start start start turn/);
  for (const folder of ["once", "twice"]) await replay(asker(), folder);
});

test("so can one that was given a further idea", async () => {
  await asker(echo()).run({ idea: "one", storage: "run" });
  await killedAtStart("run", "killed", () => asker(echo()).run({ idea: "two", recoverPath: "run" }));
  const { history } = await asker(echo()).run({ idea: "two", recoverPath: "killed" });
  expect(contents(history)).toEqual(["one", "re: one", "two", "re: two"]);
  expect(kindsIn("killed")).toContain("stop message start start turn");
  await replay(asker(), "killed");
});

test("so can a graph that was given an answer", async () => {
  const person = () => role("Boss", (ctx) => ctx.ask("Well?"), { is_human: true });
  const graph = () =>
    new StateGraph()
      .addNode("ask", async (_, ctx) => ({ said: (await ctx.run(person(), "go")).content }))
      .setEntry("ask");
  const { questions } = await graph().run({}, { storage: "run", human: () => undefined });
  const answers = { [questions[0].id]: "yes" };
  await killedAtStart("run", "killed", () => graph().run(undefined, { recoverPath: "run", answers }));
  expect((await graph().run(undefined, { recoverPath: "killed" })).output).toEqual({ said: "yes" });
  expect(kindsIn("killed")).toContain("stop answer start start");
  await replay(graph(), "killed");
});

test("no entries are made up for a snapshot from the middle of a run", async () => {
  const first = team(role("Ann", async () => (await first.serialize("copy")) ?? "done"));
  await first.run({ idea: "go" });
  const again = () => team(role("Ann", () => "done"));
  await again().run({ recoverPath: "copy" });
  await expect(replay(again(), "copy")).rejects.toThrow("does not go back to the start");
});
