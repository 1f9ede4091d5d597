import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stepDetail } from "../../src/inspector/detail.js";
import { Trace } from "../../src/inspector/trace.js";
import { runStore } from "../../src/store/select-store.js";
import { checkout } from "../support/cli.js";
import { callers, forked, savedIn } from "../support/fork.js";
import { replayed } from "../support/replay.js";
import { runWithStop, statefulModel, statefulTeam } from "../support/stateful-team.js";
import { contents } from "../support/teams.js";

const history = ["go", "Ann read 54", "Pam read 197", "delegated", "Ann read 81"];
const traceOf = async (folder) => new Trace(await runStore(folder).peek());

describe.each([
  [
    "release 0.1.0",
    () => cpSync(join(checkout, "tests/fixtures/release-0.1.0/runs/stateful-team"), "run", { recursive: true }),
  ],
  ["this version", () => runWithStop("run")],
])("a run of %s with role state, a plan and a nested team", (_, save) => {
  test("is inspected with all its prompts", async () => {
    await save();
    const trace = await traceOf("run");
    const calls = [...trace.steps.byId.values()].filter(({ kind }) => kind === "call");
    const details = calls.map((step) => stepDetail(trace, step));
    expect(details.map(({ actor }) => actor).sort()).toEqual(["Ann", "Ann", "Ian", "Ivy", "Pam", "Pam", "Pam", "Pam"]);
    expect(details.find(({ actor }) => actor === "Ivy").prompt.at(-1).content).toContain('"mood":"calm"');
    expect(JSON.stringify(details)).not.toContain("not in the saved run");
  });

  test("replays", async () => {
    await save();
    const result = await replayed(statefulTeam, "run");
    expect([contents(result.history), result.requests]).toEqual([history, 8]);
  });

  test.each([
    [{ round: 2 }, ["Ann", "Ian", "Ivy"], { log: ["round 3", "round 1", "start"], level: 1 }],
    [{ round: 3 }, ["Ann"], { log: ["round 3", "a", "b", "c"], added: { by: "the user" } }],
    [{}, [], { log: ["round 3", "a", "b", "c"], added: { by: "the user" } }],
  ])("is forked at %j with the state that it had there", async (point, asked, state) => {
    await save();
    const { storage } = await forked("run", point);
    expect(savedIn(storage).roles[1].plan).toEqual(savedIn("run").roles[1].plan);
    const model = statefulModel();
    const team = statefulTeam({ config: model.config });
    const { warnings } = await team.run({ recoverPath: storage });
    expect([callers(model), team.roles[0].state, warnings]).toEqual([asked, state, []]);
    expect((await replayed(statefulTeam, storage)).reason).toBe("done");
  });
});

test("a fork in the middle of a nested team keeps the state of its roles", async () => {
  await statefulTeam({ config: statefulModel().config, storage: "run" }).invest({ calls: 6 }).run({ idea: "go" });
  const changes = (folder) => savedIn(folder).roles[2].turn.steps.filter(({ value }) => value.state);
  expect(changes("run")).toHaveLength(1);
  expect(changes((await forked("run")).storage).map(({ value }) => value)).toEqual([changes("run")[0].value]);
});

test("a plan that was edited in team.json does not keep the run from being inspected or forked earlier", async () => {
  const { config } = statefulModel();
  await statefulTeam({ config, storage: "run" }).invest({ calls: 2 }).run({ idea: "go" });
  const file = JSON.parse(readFileSync("run/team.json", "utf8"));
  file.roles[1].plan.tasks.push({ ...file.roles[1].plan.tasks[1], id: 3, instruction: "Task 3" });
  writeFileSync("run/team.json", JSON.stringify(file));
  await statefulTeam({ config }).invest({ calls: 99 }).run({ recoverPath: "run" });
  expect((await traceOf("run")).progress.status).toBe("done");
  expect((await forked("run", { round: 1 })).kept.calls).toBe(0);
  await expect(forked("run")).rejects.toMatchObject({
    code: "INVALID_SAVE",
    message: expect.stringMatching(/not fit/),
  });
});
