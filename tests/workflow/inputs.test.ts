import { readFileSync, rmSync } from "node:fs";
import { Role, Team } from "troupe";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { expect, test } from "vitest";
import { write } from "../support/teams.js";
import { agent, edges, graph, pass, runWorkflow, save, tools } from "../support/workflows.js";

const looking = (more = {}) => graph([agent("A", "m", { ...tools("load_file"), ...more })]);
const skill = (description) =>
  write(".agents/skills/tides/SKILL.md", `---\nname: tides\ndescription: ${description}\n---\n`);

test.each([
  ["changed", (path) => write(path, "changed")],
  ["gone", (path) => rmSync(path)],
])("a resume and a replay send the same request when its files have %s", async (_, change) => {
  const attachments = [write("a.csv", "n\n1\n"), write("a.png", "one picture")];
  write("workspace/chart.png", "another picture");
  const flow = looking({ skills: { enabled: true } });
  const skillFile = skill("Knows the tides.");
  const look = toolCall("load_file", { path_or_id: "chart.png" });
  const undisturbed = await runWorkflow(flow, { model: scriptedModel([look, "done"]), attachments });

  const first = await runWorkflow(flow, {
    model: scriptedModel([look]),
    attachments,
    storage: "run",
    budget: { calls: 1 },
  });
  expect(first.reason).toBe("budget");
  for (const path of [
    "a.csv",
    "a.png",
    "workspace/attachments/a.csv",
    "workspace/attachments/a.png",
    "workspace/chart.png",
    skillFile,
  ])
    change(path);
  const second = await runWorkflow(flow, {
    model: scriptedModel(["done"]),
    attachments,
    recoverPath: "run",
    budget: { calls: 9 },
  });
  const sent = ({ messages }) => messages.map(({ content, images }) => [content, images]);
  expect([second.output, second.calls.map(sent)]).toEqual(["done", [sent(undisturbed.calls[1])]]);
  expect(second.warned).not.toContain("did not repeat");
  expect((await replay(await loadWorkflow("flow.yaml"), "run")).output).toBe("done");
});

test("a file is stored once however often it is read, also across a resume, and a later execution sees a change", async () => {
  const picture = "picture ".repeat(10_000);
  const looped = graph([pass("Task"), agent("A")], edges("Task>A", { keep_message: true }, "A>A"), { end: ["A"] });
  const attachments = [write("a.png", picture), write("a.txt", "old")];
  await runWorkflow(looped, { attachments, storage: "run", budget: { calls: 2 } });
  write("workspace/attachments/a.txt", "new");
  const { requests } = await runWorkflow(looped, { recoverPath: "run", budget: { calls: 5 } });
  expect(requests.map((request) => /a.txt\]\n(\w+)/.exec(request)[1])).toEqual(["old", "new", "new"]);
  for (const file of ["journal.jsonl", "team.json"])
    expect(readFileSync(`run/${file}`, "utf8").split(Buffer.from(picture).toString("base64"))).toHaveLength(2);
});

test("inside a role, what a finished node has read raises no warning on a resume", async () => {
  skill("Knows the tides.");
  const workflow = await loadWorkflow(
    save(graph([agent("A", "m", { skills: { enabled: true } }), agent("B")], edges("A>B"))),
  );
  const team = (replies, calls) =>
    new Team({ config: scriptedModel(replies).config, storage: "run", budget: { calls } }).hire(
      new Role({ name: "Ann", actions: [workflow] }),
    );
  expect((await team(["a"], 1).run({ idea: "go" })).reason).toBe("budget");
  expect(await team(["b"], 9).run({ recoverPath: "run" })).toMatchObject({ output: "b", warnings: [] });
});
