import fs, { cpSync, readFileSync, writeFileSync } from "node:fs";
import fsPromises from "node:fs/promises";
import { join } from "node:path";
import { Team } from "troupe";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { checklistGraph, checklistTeam } from "../support/format-2.js";
import { newsroom } from "../support/newsroom.js";
import { role } from "../support/teams.js";
import { press } from "../support/workshop.js";

const read = (name) => readFileSync(join("run", name), "utf8");
const fixture = (path) => cpSync(join(checkout, "tests/fixtures", path), "run", { recursive: true });
const journal = () =>
  read("journal.jsonl")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const notes = (items) => items.map(({ note }) => note);

describe("format 2", () => {
  test.each(["stopped", "killed"])("a %s team has its state, fields and plan, and repeats no call", async (name) => {
    fixture(`format-2/${name}`);
    expect([journal()[0].version, JSON.parse(read("team.json")).version]).toEqual([2, 2]);
    expect(read("journal.jsonl")).toContain('"at":2');
    const model = scriptedModel(["signed 3", "all ticked"]);
    const team = checklistTeam({ config: model.config });
    const { reason, usage, warnings } = await team.run({ recoverPath: "run", budget: { calls: 20 } });
    const [{ state, ticked, plan }] = team.roles;
    expect([reason, usage.calls, warnings, model.calls.map(({ prompt }) => prompt)]).toEqual([
      "done",
      8,
      [],
      [expect.stringContaining("Sign item 3."), expect.stringContaining("From these results")],
    ]);
    expect([notes(state.items).slice(0, 5), ticked, plan.tasks.map(({ result }) => result)]).toEqual([
      [undefined, "checked 1, signed 1", "checked 2, signed 2", "checked 3, signed 3", undefined],
      [1, 2, 3],
      ["ticked 1", "ticked 2", "ticked 3"],
    ]);
  });

  test("a graph has its state, and repeats no call", async () => {
    fixture("format-2/graph");
    expect(read("team.json")).toContain('"at":2');
    const model = scriptedModel(["checked 3"]);
    const options = { config: model.config, recoverPath: "run", budget: { calls: 20 } };
    const { output, usage, warnings } = await checklistGraph().run(undefined, options);
    expect([notes(output.items).slice(1, 5), usage.calls, warnings]).toEqual([
      ["checked 1", "checked 2", "checked 3", undefined],
      3,
      [],
    ]);
    model.assertDone();
  });

  test.each([0, 1, 4])("a snapshot that was reformatted with an indent of %i is read", async (indent) => {
    fixture("format-2/stopped");
    writeFileSync("run/team.json", JSON.stringify(JSON.parse(read("team.json")), null, indent));
    expect((await checklistTeam({}).deserialize("run")).roles[0].ticked).toEqual([1, 2]);
  });
});

describe("a run of format 1", () => {
  const resumeTeam = (config) => newsroom({ config, human: () => "yes" }).run({ recoverPath: "run" });
  const resumeGraph = (config) => press().run(undefined, { config, recoverPath: "run", budget: { calls: 9 } });
  const serializeAnswer = async (config) => (await newsroom({ config }).deserialize("run")).answer("yes").serialize();

  // An older Troupe refuses a run by the version of its snapshot, so this holds wherever the process is killed.
  test.each([
    ["killed", resumeTeam],
    ["stopped", resumeTeam],
    ["graph", resumeGraph],
    ["waiting", serializeAnswer],
  ])("(%s) gets a snapshot of version 2 before any new entry", async (name, resume) => {
    fixture(`format-1/${name}`);
    const versions = new Set();
    const { writeSync } = fs;
    vi.spyOn(fs, "writeSync").mockImplementation((...args) => {
      if (String(args[1]).startsWith('{"n":')) versions.add(JSON.parse(read("team.json")).version);
      return writeSync(...args);
    });
    await resume(scriptedModel(["reply"]).config);
    expect([[...versions], journal()[0].version]).toEqual([[2], 1]);
  });

  test("gets no new entry if its snapshot cannot be replaced", async () => {
    fixture("format-1/stopped");
    const before = read("journal.jsonl");
    vi.spyOn(fsPromises, "rename").mockRejectedValue(new Error("EIO"));
    await expect(resumeTeam(scriptedModel([]).config)).rejects.toMatchObject({ code: "STORAGE_FAILED" });
    expect(read("journal.jsonl")).toBe(before);
  });
});

describe("team.serialize()", () => {
  const person = () => role("Pat", (ctx) => ctx.ask("Ready?"), { is_human: true });
  const makeTeam = () => new Team({ storage: "run", human: () => undefined }).hire(person());

  test.each(["the same team", "another team"])("journals an answer once, and %s resumes", async (which) => {
    const team = makeTeam();
    await team.run({ idea: "go" });
    await team.answer("yes").serialize();
    expect(journal().at(-1)).toMatchObject({ kind: "answer", n: JSON.parse(read("team.json")).run.entries });
    const resumed = await (which === "the same team" ? team.run() : makeTeam().run({ recoverPath: "run" }));
    const numbers = journal().flatMap(({ n }) => n ?? []);
    expect([resumed.output, numbers]).toEqual(["yes", numbers.map((_, index) => index + 1)]);
    expect((await replay(makeTeam, "run")).output).toBe("yes");
  });

  test("to another folder leaves the answer for the team's own journal", async () => {
    const team = makeTeam();
    await team.run({ idea: "go" });
    await team.answer("yes").serialize("copy");
    await team.run();
    expect((await makeTeam().run({ recoverPath: "copy" })).output).toBe("yes");
    expect((await replay(makeTeam, "run")).output).toBe("yes");
  });
});
