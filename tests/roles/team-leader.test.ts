import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { TeamLeader } from "troupe/roles";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { agent, nobody, rolesOf } from "../support/delegation.js";
import { replayed } from "../support/replay.js";
import { role, team } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

const give = (...pairs) => ({ tasks: pairs.map(([member, task]) => ({ member, task })) });
const led = (model, members, { maxTasks, ...options } = {}) =>
  team([...members, new TeamLeader({ maxTasks })], { config: model?.config, ...options });

test("hands out a task as soon as a result is in, while another is still running", async () => {
  let finish: (text: string) => void;
  const slow = new Promise((resolve) => {
    finish = resolve;
  });
  const lastWait = () => setImmediate(finish, "Slow fact") && give();
  const model = scriptedModel({
    Mike: [give(["Ann", "Quick"], ["Bob", "Slow"]), give(["Cy", "Write"]), lastWait, give(), "The answer."],
    Ann: ["Quick fact"],
    Bob: [() => slow],
    Cy: ["A text"],
  });
  const members = () => [agent("Ann"), agent("Bob"), agent("Cy")];
  const company = led(model, members(), { storage: "run" });
  expect(company.validate()).toEqual([]);
  const { output, history, warnings } = await company.run({ idea: "Tides" });
  expect([output, warnings, rolesOf(model)[0]]).toEqual(["The answer.", [], "Mike"]);
  expect(history.slice(1, -1).map(({ data }) => data.result)).toEqual(["Quick fact", "A text", "Slow fact"]);
  expect(model.calls.find(({ role }) => role === "Cy").prompt).toMatch(/Tides.*Quick fact.*Your task: Write/s);
  expect(model.calls.at(-1).prompt).toMatch(/Quick fact.*A text.*Slow fact/s);
  expect(model.calls.flatMap(({ tools }) => tools)).toEqual([]);
  expect((await replayed(led(undefined, members()), "run")).output).toBe(output);
});

test("keeps finished work while a member waits for approval", async () => {
  const model = scriptedModel({
    Mike: [give(["Ann", "Pay"], ["Bob", "Check"]), give(), give(), "Done."],
    Ann: [toolCall("pay"), "Paid."],
    Bob: ["Checked."],
  });
  const make = () =>
    led(model, [agent("Ann", [toolOf("pay", undefined, { approval: true })]), agent("Bob")], {
      storage: "run",
      human: nobody,
    });
  const { questions } = await make().run({ idea: "go" });
  const result = await make().run({ recoverPath: "run", answers: { [questions[0].id]: true } });
  expect([result.output, result.warnings, model.calls.length]).toEqual(["Done.", [], 7]);
});

test("wherever the budget ends, and whoever is faster, a resume pays for nothing twice", () =>
  fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 8 }), fc.infiniteStream(fc.nat(2)), async (calls, delays) => {
      const model = scriptedModel(async ({ role, schema, prompt }) => {
        await sleep(delays.next().value);
        if (!schema) return `From ${role}`;
        const finished = prompt.match(/Result from/g)?.length ?? 0;
        return finished === 0
          ? give(["Ann", "a"], ["Bob", "b"])
          : finished < 3
            ? give(["Ann", `after ${finished}`])
            : give();
      });
      const company = led(model, [agent("Ann"), agent("Bob")]).invest({ calls });
      expect((await company.run({ idea: "go" })).reason).toBe("budget");
      const { output, warnings } = await company.invest({ calls: 99 }).run();
      expect([output, warnings, model.calls.length]).toEqual(["From Mike", [], 10]);
    }),
    { seed: 1, numRuns: 10 },
  ));

test("answers at maxTasks, and when it only repeats a task or a member says nothing", async () => {
  let count = 0;
  const endless = scriptedModel(({ schema }) => (schema ? give(["Ann", `Task ${++count}`]) : "Partly done."));
  expect((await led(endless, [role("Ann", nobody)], { maxTasks: 2 }).run({ idea: "go" })).history).toHaveLength(4);
  expect(endless.calls.at(-1).prompt).toMatch(/\(No answer\.\).*No more tasks/s);
  const repeating = scriptedModel(({ schema }) => (schema ? give(["Ann", "Same"]) : "Done."));
  expect((await led(repeating, [role("Ann", () => "ok")]).run({ idea: "go" })).history).toHaveLength(3);
});

test("asks again for an unknown member, and members know a request that was sent to the leader", async () => {
  const model = scriptedModel({ Mike: [give(["Zed", "Go"]), give(["Ann", "Go"]), give(), "Done."], Ann: ["ok"] });
  await led(model, [agent("Ann")]).run({ idea: "Tides", send_to: "Mike" });
  expect(model.calls[2].prompt).toContain("Tides");
});

test("fails with a member's error, and with nobody to lead", async () => {
  const model = scriptedModel([give(["Ann", "Go"])]);
  const broken = role("Ann", () => Promise.reject(new Error("boom")));
  await expect(led(model, [broken]).run({ idea: "go" })).rejects.toThrow("Ann (AnnWork): boom");
  await expect(led(model, []).run({ idea: "go" })).rejects.toThrow("nobody to lead");
});

test("a member's work holds when the team hears more while it waits", async () => {
  const model = scriptedModel({
    Mike: [give(["Ann", "Pay"]), give(), "Done.", give(), "Noted."],
    Ann: [toolCall("pay"), "Paid."],
  });
  const members = () => [agent("Ann", [toolOf("pay", undefined, { approval: true })])];
  const make = () => led(model, members(), { storage: "run", human: nobody });
  const { questions } = await make().run({ idea: "go" });
  const result = await make().run({ recoverPath: "run", idea: "One more thing", answers: { [questions[0].id]: true } });
  expect([result.output, result.warnings, model.calls.length]).toEqual(["Noted.", [], 7]);
  expect((await replayed(led(undefined, members()), "run")).output).toBe("Noted.");
});
