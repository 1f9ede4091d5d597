import { readFileSync, rmSync } from "node:fs";
import fc from "fast-check";
import { Action, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { merge } from "../../src/team/planning/plan.js";
import { action, contents, role } from "../support/teams.js";

const task = (id, needs = [], instruction = `step ${id}`) => ({ id, instruction, needs });
const planOf = (...tasks) => ({ tasks });
const work = new Action({ name: "Work", instruction: "Be brief." });
const statuses = (tasks) => tasks.map(({ id, status }) => `${id} ${status}`).join(", ");

function planner(replies, options = {}, teamOptions = {}) {
  const model = scriptedModel(replies);
  const pam = new Role({ name: "Pam", mode: "plan_and_act", actions: [work], ...options });
  return { model, pam, team: new Team({ config: model.config, storage: "run", ...teamOptions }).hire(pam) };
}

describe("a plan", () => {
  const done = [task(2), task(3, [2])].map((each) => ({ ...each, status: "done" }));

  test.each([
    [[], [task(1, [2, 3]), task(2), task(3, [2])], "2 open, 3 open, 1 open"],
    [done, [task(2), task(3, [2]), task(4, [3])], "2 done, 3 done, 4 open"],
    [done, [task(4, [3])], "2 done, 3 done, 4 open"],
    [done, [task(2, [], "again")], "2 open, 3 open"],
    [done, [task(4, [9])], "Task 4 needs task 9, which is not in the plan"],
    [[], [task(1), task(1)], "Two tasks have the id 1"],
    [
      [],
      [task(1, [2]), task(2, [1])],
      "The tasks wait for each other in a circle. Task 1 needs 2, which cannot be done before it",
    ],
  ])("merges: %#", (before, drafts, expected) => {
    const merged = merge(before, drafts);
    expect(typeof merged === "string" ? merged : statuses(merged)).toBe(expected);
  });

  test("puts every task after those that it needs, or is refused", () => {
    fc.assert(
      fc.property(
        fc.array(fc.array(fc.nat(5), { maxLength: 2 }), { minLength: 6, maxLength: 6 }),
        fc.boolean(),
        (needs, isAcyclic) => {
          const merged = merge(
            [],
            needs.map((ids, id) =>
              task(
                id,
                ids.filter((need) => !isAcyclic || need > id),
              ),
            ),
          );
          if (typeof merged === "string") return !isAcyclic;
          const order = merged.map(({ id }) => id);
          return order.length === 6 && merged.every((each, at) => each.needs.every((need) => order.indexOf(need) < at));
        },
      ),
      { seed: 18 },
    );
  });
});

test("plans, asks again over a cycle, does the tasks in order, and publishes only its conclusion", async () => {
  const { team, model, pam } = planner([planOf(task(1, [1])), planOf(task(1, [2]), task(2)), "two", "one", "all done"]);
  const { history } = await team.hire(role("Bob", () => "seen", { watch: [work] })).run({ idea: "Make tea" });
  expect(contents(history)).toEqual(["Make tea", "all done", "seen"]);
  expect(model.calls[1].prompt).toContain("in a circle");
  expect(model.calls[3].prompt).toMatch(/Result: two.*Now do task 1, and no other: step 1\n\nBe brief/s);
  expect(pam.plan).toMatchObject({
    goal: "Make tea",
    tasks: [
      { id: 2, result: "two" },
      { id: 1, status: "done" },
    ],
  });
  expect(JSON.parse(readFileSync("run/team.json", "utf8")).roles[0].plan).toEqual(pam.plan);
});

test("a plan whose order is wrong twice runs as it was written, with a warning", async () => {
  const tangled = planOf(task(1, [2]), task(2, [1]));
  const { team, pam } = planner([tangled, tangled, "one", "two", "sum"]);
  expect(await team.run({ idea: "go" })).toMatchObject({ output: "sum", warnings: [{ code: "PLAN_REPAIRED" }] });
  expect(pam.plan.tasks).toMatchObject([task(1), task(2, [1])]);
});

test("a plan of one task needs no summary, and each new request gets a new plan", async () => {
  const { pam, model } = planner([planOf(task(1)), "first", planOf(task(1)), "second"]);
  const replies = [await pam.run("a", { config: model.config }), await pam.run("b", { config: model.config })];
  expect([contents(replies), pam.plan.goal]).toEqual([["first", "second"], "b"]);
});

test("the plan says which action does each task, and the last one shapes the conclusion", async () => {
  const count = action("Count", (ctx) => ({ data: { seen: ctx.task.instruction } }));
  const report = new Action({ name: "Report", output: z.object({ total: z.int() }) });
  const tasks = [
    { ...task(1), action: "Count" },
    { ...task(2), action: "Report" },
  ];
  const { team, pam } = planner([planOf(...tasks), { total: 1 }, { total: 2 }], { actions: [count, report] });
  expect((await team.run({ idea: "go" })).history[1]).toMatchObject({ cause_by: "Report", data: { total: 2 } });
  expect(pam.plan.tasks.map(({ data }) => data)).toEqual([{ seen: "step 1" }, { total: 1 }]);
});

test("replanning is bounded, and a higher limit lets the run resume", async () => {
  const replies = [
    planOf(task(1), task(2, [1])),
    "one",
    "FAILED: no milk",
    planOf(task(2, [1], "use cream")),
    "FAILED: no cream",
  ];
  const { team, model } = planner(replies, { maxReplans: 1 });
  await expect(team.run({ idea: "go" })).rejects.toMatchObject({
    code: "PLAN_FAILED",
    message: expect.stringMatching(/use cream.*Raise maxReplans.*no cream/),
  });
  expect(model.calls[3].prompt).toContain("no milk");
  const more = planner([planOf(task(3, [1])), "black", "tea"], { maxReplans: 2 });
  expect((await more.team.run({ recoverPath: "run" })).output).toBe("tea");
  expect([statuses(more.pam.plan.tasks), more.pam.plan.failures.length]).toEqual(["1 done, 3 done", 2]);
});

test("a revision that counts from 1 again repeats no finished task", async () => {
  const first = planOf(task(1), task(2, [1], "charge"), task(3, [2]));
  const { team, pam, model } = planner([
    first,
    "one",
    "charged",
    "**FAILED:** no mail",
    planOf(task(1, [], "text"), task(2, [1], "log")),
    "sent",
    "logged",
    "sum",
  ]);
  await team.run({ idea: "go" });
  expect(pam.plan.tasks.map(({ id, needs, result }) => `${id} ${needs} ${result}`)).toEqual([
    "1  one",
    "2 1 charged",
    "3  sent",
    "4 3 logged",
  ]);
  expect(model.calls.at(-1).prompt).toContain("Tried, and failed: step 3\n   no mail");
});

test("a failed task that is given up is a warning, and the conclusion knows of it", async () => {
  const { team, model } = planner([planOf(task(1), task(2)), "draft", "FAILED: smtp", planOf(), "Not sent."], {
    actions: [new Action({ name: "W", instruction: "x", config: "own" })],
  });
  expect(await team.run({ idea: "go" })).toMatchObject({ output: "Not sent.", warnings: [{ code: "TASK_DROPPED" }] });
  expect(new Set(model.calls.map((call) => call.model))).toEqual(new Set(["own"]));
});

test.each([1, 2, 3])("a stop after %i calls loses nothing, from team.json alone or from the journal", async (calls) => {
  const replies = [planOf(task(1), task(2)), "one", "two", "sum"];
  const first = planner(replies, {}, { budget: { calls } });
  await first.team.run({ idea: "go" });
  rmSync("run/journal.jsonl");
  const model = scriptedModel(replies.slice(calls));
  const rebuilt = new Team({ config: model.config, budget: { calls: 9 } });
  expect(await rebuilt.run({ recoverPath: "run" })).toMatchObject({ output: "sum", usage: { calls: 4 }, warnings: [] });
  expect(rebuilt.roles[0].plan.tasks.map(({ result }) => result)).toEqual(["one", "two"]);
});

describe("review", () => {
  function reviewed(replies, answers) {
    const asked = [];
    return { asked, ...planner(replies, { review: true }, { human: ({ prompt }) => answers[asked.push(prompt) - 1] }) };
  }

  test("asks about the plan and about each result", async () => {
    const { team, asked } = reviewed([planOf(task(1), task(2, [1])), "one", "two", "sum"], ["confirm", "y", true]);
    expect((await team.run({ idea: "go" })).output).toBe("sum");
    expect(asked).toEqual(
      [/1\. step 1\n2\. step 2 \(after 1\)/, /^Task 1: step 1\n\none/, /^Task 2/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
  });

  test("takes feedback, redo and an acceptance with a wish", async () => {
    const replies = [
      planOf(task(1)),
      planOf(task(1, [], "shorter")),
      "long",
      "short",
      planOf(task(2, [1])),
      "chart",
      "sum",
    ];
    const { team, model, pam } = reviewed(replies, [
      "Make it shorter",
      "yes",
      "redo",
      "yes, and add a chart",
      "yes",
      "yes",
    ]);
    await team.run({ idea: "go" });
    expect([1, 3, 4].map((n) => model.calls[n].prompt)).toEqual(
      [/Make it shorter/, /again.*long/s, /add a chart/].map((pattern) => expect.stringMatching(pattern)),
    );
    expect([pam.plan.tasks.map(({ result }) => result), pam.plan.failures.length]).toEqual([["short", "chart"], 0]);
  });

  test("asks again after a mistyped verdict, and pays for no new plan", async () => {
    const { team, model } = reviewed([planOf(task(1)), "one"], [{ approve: true }, true, true]);
    expect([(await team.run({ idea: "go" })).output, model.calls.length]).toEqual(["one", 2]);
  });

  test("waits with the plan saved", async () => {
    const { team } = reviewed([planOf(task(1)), "one"], []);
    expect((await team.run({ idea: "go" })).reason).toBe("waiting");
    expect(JSON.parse(readFileSync("run/team.json", "utf8")).roles[0].plan).toMatchObject({
      inReview: true,
      tasks: [task(1)],
    });
    await team.answer("yes").run();
    expect((await team.answer("yes").run()).output).toBe("one");
  });

  test("a program that always objects does not spend for ever", async () => {
    const { team } = planner(() => planOf(task(1)), { review: true }, { human: () => "looks good to me" });
    await expect(team.run({ idea: "go" })).rejects.toThrow(/sent back 20 times/);
    expect(team.usage.calls).toBe(21);
  });
});

test.each([
  [{ actions: [] }, /has no action/],
  [{ mode: "react", review: true }, /review is of a plan/],
])("refuses %j before any call", async (options, message) => {
  await expect(planner([], options).team.run({ idea: "go" })).rejects.toThrow(message);
});
