import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Action, Environment, Role, UserRequirement } from "troupe";
import { describe, expect, test } from "vitest";
import { action, contents, eventsOf, messageOf, role, team } from "../support/teams.js";

const cases = readFileSync(new URL("../fixtures/team-routing.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

test.each(cases)("routes as MetaGPT 0.8.2 did: $id", async ({ roles, idea_send_to, n_round, expect: recorded }) => {
  const steps = [];
  const hired = roles.map(({ name, actions, watch, send_to }) => {
    const step = (label) =>
      action(label, ({ round, news, history }) => {
        steps.push({ round, role: name, action: label, news: contents(news).sort(), memory: history.length });
        return { content: `${label}@${round}`, send_to };
      });
    return new Role({ name, watch, mode: "by_order", actions: actions.map(step) });
  });
  const { history } = await team(hired).run({ idea: "idea", send_to: idea_send_to, n_round });
  const inOrder = (list) => list.toSorted((a, b) => a.round - b.round || a.action.localeCompare(b.action));
  expect(inOrder(steps)).toEqual(inOrder(recorded.steps));
  expect(contents(history).sort()).toEqual(recorded.published);
});

describe("one rule for watching and addressing", () => {
  class Ops extends Role {}
  const silent = [action("Note", () => undefined)];

  test.each([
    ["X", "<all>", ["Ann", "Ben"], ["Ann"]],
    ["X", "Ben", ["Ben"], ["Ben"]],
    ["X", "ops", ["Ben"], ["Ben"]],
    ["X", Ops, ["Ben"], ["Ben"]],
    ["X", ["<all>", "Ben"], ["Ann", "Ben"], ["Ann", "Ben"]],
    ["Z", ["Ann", "Ben", "ops"], ["Ann", "Ben"], ["Ann", "Ben"]],
    ["Z", "<all>", ["Ann", "Ben"], []],
    ["X", "Analyst", [], []],
    ["X", "<none>", [], []],
  ])("%s sent to %s is remembered by %s and wakes %s", async (cause_by, send_to, remember, woken) => {
    const env = new Environment().addRoles([
      new Role({ name: "Ann", profile: "Analyst", watch: ["X"], actions: silent }),
      new Ops({ name: "Ben", watch: ["Y"], addresses: ["ops"], actions: silent }),
    ]);
    const turns = eventsOf(env, "turnStart");
    env.publish({ content: "m", cause_by, send_to });
    await env.run();
    expect(env.roles.filter(({ memory }) => memory.size === 1).map(({ name }) => name)).toEqual(remember);
    expect(turns.map((turn) => turn.role)).toEqual(woken);
    expect(contents(env.history)).toEqual(["m"]);
    expect(env.isIdle).toBe(true);
  });

  test("a role that names no watch ignores other roles, and a missing cause is the running action", async () => {
    const { history } = await team([role("Ann", () => ({ content: "a" })), role("Bo", () => "b")]).run({ idea: "go" });
    expect(history.map((message) => [message.sent_from, message.cause_by])).toEqual([
      ["", "UserRequirement"],
      ["Ann", "AnnWork"],
      ["Bo", "BoWork"],
    ]);
  });

  test("events say why each role took or skipped a message", async () => {
    const env = new Environment().addRoles([
      role("A", () => {}),
      role("B", () => {}, { watch: [] }),
      role("C", () => {}),
    ]);
    const deliveries = eventsOf(env, "delivery");
    env.publish("for all");
    const { id } = env.publish({ content: "for B", send_to: "B" });
    expect(deliveries.map(({ outcome }) => outcome)).toEqual([
      "watched",
      "remembered",
      "watched",
      "elsewhere",
      "addressed",
      "elsewhere",
    ]);
    expect(deliveries[4]).toMatchObject({ role: "B", messageId: id });
  });

  test("an address that nobody has raises a warning with the valid ones, and <none> does not", async () => {
    const roles = [
      role("Ann", () => ({ content: "x", send_to: "Bbo" })),
      role("Bob", () => ({ content: "y", send_to: "<none>" })),
    ];
    const { warnings } = await team(roles).run({ idea: "go" });
    expect(warnings).toEqual([
      { code: "UNKNOWN_ADDRESS", message: expect.stringMatching(/"Bbo".*Did you mean "Bob".*Ann, Bob/) },
    ]);
  });
});

test("a reply never wakes its own role, but ctx.publish to itself does", async () => {
  const echo = role("Ann", () => ({ content: "again?", send_to: ["<self>", "<all>"] }), {
    watch: [UserRequirement, "AnnWork"],
  });
  expect((await team([echo]).run({ idea: "go" })).history).toHaveLength(2);
  expect(echo.memory.size).toBe(2);

  const looper = role("Bo", (ctx) => {
    if (ctx.round < 3) ctx.publish({ content: `next ${ctx.round}`, send_to: "<self>" });
    return `did ${ctx.round}`;
  });
  const { history } = await team([looper]).run({ idea: "go" });
  expect(contents(history)).toEqual(["go", "next 1", "did 1", "next 2", "did 2", "did 3"]);
});

test("ten waking messages give one turn", async () => {
  const splitter = role("Split", (ctx) => {
    for (let part = 0; part < 10; part++) ctx.publish({ content: `part ${part}`, cause_by: "Subtask" });
    return { content: "split", send_to: "<none>" };
  });
  const { history, output } = await team([
    role("Work", (ctx) => `${ctx.news.length}`, { watch: ["Subtask"] }),
    splitter,
  ]).run({ idea: "go" });
  expect([history.length, output]).toEqual([13, "10"]);
});

test("a class stands for the name that its constructor gives", async () => {
  class Renamed extends Action {
    constructor() {
      super({ name: "Draft" });
    }
    run = () => "draft";
  }
  const editor = role("Ed", (ctx) => `saw ${ctx.latest(Renamed)?.content}`, { watch: [Renamed] });
  const { output } = await team([new Role({ name: "Wen", actions: [Renamed] }), editor]).run({ idea: "go" });
  expect(output).toBe("saw draft");
});

test("one message is remembered once, however often it is published or added", async () => {
  const ann = role("Ann", (ctx) => ctx.role.memory.add(`seen ${ctx.news.length}`));
  const env = new Environment().addRoles(ann);
  const message = messageOf("hi");
  env.publish(message);
  env.publish(message);
  env.publish({ ...message, content: "a changed copy" });
  await env.run();
  expect(contents(ann.memory.get())).toEqual(["hi", "a changed copy", "seen 2"]);
});

test("publishing from inside a subscriber does not reorder what others see", async () => {
  const listener = role("Lis", () => {}, { watch: [] });
  const env = new Environment();
  const seen = [];
  env.messages$.subscribe(({ content }) => content === "a" && env.publish({ content: "echo", cause_by: "Echo" }));
  env.messages$.subscribe(({ content }) => seen.push(content));
  env.addRoles([role("A", () => "a"), role("B", () => "b"), listener]).publish("go");
  await env.run();
  expect(seen).toEqual(["go", "a", "b", "echo"]);
  expect(contents(env.history)).toEqual(seen);
  expect(contents(listener.memory.get())).toEqual(seen);
});

test("in rounds, neither the history nor any memory depends on who was faster", async () => {
  const runWith = async (delays) => {
    const names = ["A", "B", "C"];
    const work = (name) => async (ctx) => {
      await sleep(delays.pop() ?? 0);
      ctx.publish(`${name} note`);
      return `${name}${ctx.round}:${ctx.history.length}`;
    };
    const roles = names.map((name) => role(name, work(name), { watch: [UserRequirement, "AWork"] }));
    const { history } = await team(roles).run({ idea: "go", n_round: 3 });
    return [history, ...roles.map(({ memory }) => memory.get())].map(contents);
  };
  const expected = await runWith([]);
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.nat(4), { minLength: 9, maxLength: 9 }),
      async (delays) => expect(await runWith([...delays])).toEqual(expected) && true,
    ),
    { seed: 3, numRuns: 15 },
  );
});

describe("the eager schedule", () => {
  test("a chain does not wait for an unrelated slow role", async () => {
    let release = () => {};
    const slow = role("Slow", () => new Promise((resolve) => (release = () => resolve("slow"))));
    const second = role("Second", () => void setTimeout(release) ?? "second", { watch: ["FirstWork"] });
    const { history, reason } = await team([slow, role("First", () => "first"), second], { schedule: "eager" }).run({
      idea: "go",
    });
    expect([reason, ...contents(history)]).toEqual(["done", "go", "first", "second", "slow"]);
  });

  test("n_round bounds the chain of cause and effect, and the run resumes from there", async () => {
    const ping = role("Ping", (ctx) => `ping ${ctx.round}`, { watch: [UserRequirement, "PongWork"] });
    const eager = team([ping, role("Pong", (ctx) => `pong ${ctx.round}`, { watch: ["PingWork"] })], {
      schedule: "eager",
    });
    expect(await eager.run({ idea: "go", n_round: 3 })).toMatchObject({
      reason: "limit",
      output: "ping 3",
      pending: [{ role: "Pong" }],
    });
    expect((await eager.run(2)).output).toBe("ping 5");
  });

  test("what arrives during a turn waits for the next, so an action's history does not change", async () => {
    const slow = role(
      "Slow",
      async (ctx) => {
        const before = ctx.history.length;
        await sleep(20);
        return `${contents(ctx.news)} ${before}=${ctx.history.length}`;
      },
      { watch: [UserRequirement, "FastWork"] },
    );
    const { history } = await team([slow, role("Fast", () => "fast")], { schedule: "eager" }).run({ idea: "go" });
    expect(contents(history)).toEqual(["go", "fast", "go 1=1", "fast 3=3"]);
  });

  test("a message from outside wakes a free role while others work", async () => {
    let release = () => {};
    const busy = role("Busy", () => new Promise((resolve) => (release = () => resolve("busy"))));
    const eager = team([busy, role("Free", () => void setTimeout(release) ?? "free", { watch: [] })], {
      schedule: "eager",
    });
    setTimeout(() => eager.env.publish({ content: "psst", send_to: "Free" }), 5);
    expect(contents((await eager.run({ idea: "go" })).history)).toEqual(["go", "psst", "free", "busy"]);
  });
});
