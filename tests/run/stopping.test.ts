import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pino from "pino";
import { TroupeError, UserRequirement } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { delta, sendJson, startServer, startStream } from "../support/server.js";
import { askOnce, contents, eventsOf, role, team } from "../support/teams.js";

const asks = (ctx) => ctx.ask(`${ctx.role.name} ${ctx.round}`);
const chain = (names, run, optionsOf = () => ({})) =>
  names.map((name, index) =>
    role(name, run, { watch: [index === 0 ? UserRequirement : `${names[index - 1]}Work`], ...optionsOf(name) }),
  );
const endless = (run) => [role("A", run, { watch: [UserRequirement, "BWork"] }), role("B", run, { watch: ["AWork"] })];
/** The stand-in reports 10 tokens in, so this price makes each call cost the given dollars. */
const costing = (dollars) => ({ input_price: dollars * 1e5, output_price: 0 });

describe("running out of rounds", () => {
  const sixRoles = () => chain([..."ABCDEF"], (ctx) => ctx.role.name);

  test("without a limit, a run goes on until it is idle", async () => {
    expect(await team(sixRoles()).run({ idea: "go" })).toMatchObject({
      reason: "done",
      output: "F",
      pending: [],
      storage: false,
    });
    expect((await team(sixRoles()).run({ idea: "go", n_round: 6 })).reason).toBe("done");
  });

  test("with one, it says so and lists the pending work", async () => {
    const six = team(sixRoles());
    expect(await six.run({ idea: "go", n_round: 5 })).toMatchObject({
      reason: "limit",
      pending: [{ role: "F", news: [{ content: "E" }] }],
    });
    expect((await six.run()).output).toBe("F");
  });

  test("a team that is never idle stops after 100 rounds", async () => {
    const { reason, history } = await team(endless(() => "again")).run({ idea: "go" });
    expect([reason, history.length]).toEqual(["limit", 101]);
  });

  test("an idea that wakes nobody is a warning", async () => {
    const { warnings } = await team([role("A", () => "a", { watch: ["X"] })]).run({ idea: "go" });
    expect(warnings).toMatchObject([
      { code: "NOBODY_WOKE", message: expect.stringContaining("woke no role") },
      { code: "NOBODY_WOKE", message: expect.stringContaining("A never had a turn") },
    ]);
  });

  test("so is a role whose mistyped watch never woke it, but not one that an outside message did", async () => {
    const roles = () => [role("A", () => "a"), role("B", () => "b", { watch: ["awork"] })];
    expect((await team(roles()).run({ idea: "go" })).warnings).toEqual([
      { code: "NOBODY_WOKE", message: expect.stringMatching(/^B never had a turn.*Did you mean "AWork"/) },
    ]);
    const told = team(roles());
    told.env.publish({ content: "news", cause_by: "awork" });
    expect((await told.run({ idea: "go" })).warnings).toEqual([]);
  });
});

describe("the budget", () => {
  test("one budget covers three configs, and the run can be resumed", async () => {
    const server = await startServer(() => "ok");
    const four = team(
      chain([..."ABCD"], asks, (name) => ({ config: server.config({ model: name, ...costing(0.9) }) })),
    ).invest(2);
    expect(await four.run({ idea: "go" })).toMatchObject({
      reason: "budget",
      usage: { calls: 3, cost: 2.7 },
      pending: [{ role: "D" }],
    });
    expect(await four.invest(5).run()).toMatchObject({
      reason: "done",
      usage: { calls: 4, inputTokens: 40, outputTokens: 20, cost: 3.6 },
    });
    expect(server.requests.map(({ body }) => body.model)).toEqual([..."ABCD"]);
  });

  test.each([
    [0, 0],
    [1, 10],
    [{ calls: 3 }, 3],
    [{ tokens: 30 }, 2],
  ])("%j allows %i calls within one action, though the action catches the stop", async (budget, calls) => {
    const server = await startServer(() => "ok");
    const greedy = role("A", async (ctx) => {
      for (let call = 0; call < 20; call++) await ctx.ask(`${call}`).catch(() => {});
      return "finished";
    });
    const { reason, history } = await team([greedy], { config: server.config(costing(0.1)) })
      .invest(budget)
      .run({ idea: "go" });
    expect([reason, history.length, server.requests.length]).toEqual(["budget", 1, calls]);
  });

  test.each([
    [{ calls: 2 }, {}],
    [1, { max_concurrency: 1 }],
  ])("%j holds for parallel calls", async (budget, llm) => {
    const server = await startServer(() => "ok");
    const roles = [..."ABCDEF"].map((name) => role(name, asks));
    expect(
      (await team(roles, { budget, config: server.config({ ...costing(0.5), ...llm }) }).run({ idea: "go" })).reason,
    ).toBe("budget");
    expect(server.requests).toHaveLength(2);
  });

  test("an unknown price is unknown, tokens are counted, and the user is told once", async () => {
    const server = await startServer(() => "ok");
    const { usage, warnings } = await team(endless(asks), { config: server.config({ model: "acme/new-1" }) })
      .invest(1)
      .run({ idea: "go", n_round: 3 });
    expect(usage).toEqual({ calls: 3, inputTokens: 30, outputTokens: 15, cost: null });
    expect(warnings).toEqual([
      { code: "UNKNOWN_PRICE", message: expect.stringMatching(/acme\/new-1.*\$15.*\$75.*input_price/) },
    ]);
  });

  test("an output limit above the window is lowered, and a window of no size is refused", async () => {
    const server = await startServer(() => "ok");
    await askOnce(server.config({ max_token: 5000, context_length: 1000 }));
    expect(server.requests[0].body.max_tokens).toBeLessThan(1000);
    expect((await askOnce(server.config({ context_length: 0 }))).error.code).toBe("INVALID_CONFIG");
  });
});

describe("a failure", () => {
  test.each(["rounds", "eager"])(
    "names its place, keeps the work beside it and takes back its own (%s)",
    async (schedule) => {
      const cause = new Error("boom");
      let fails = true;
      const failing = role("A", (ctx) => {
        ctx.role.state.tries = (ctx.role.state.tries ?? 0) + 1;
        ctx.role.memory.add("a note");
        ctx.publish("extra");
        if (fails) throw cause;
        return "a";
      });
      const beside = vi.fn(() => sleep(20, "b"));
      const pair = team([failing, role("B", beside)], { schedule });
      const error = await pair.run({ idea: "go" }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(TroupeError);
      expect(error).toMatchObject({
        code: "ACTION_FAILED",
        role: "A",
        action: "AWork",
        cause,
        message: "A (AWork): boom",
      });
      expect([failing.state, failing.memory.size]).toEqual([{}, 1]);

      fails = false;
      const { history } = await pair.run({ idea: "go" });
      expect(contents(history).sort()).toEqual(["a", "b", "extra", "go"]);
      expect([beside.mock.calls.length, failing.state]).toEqual([1, { tries: 1 }]);
    },
  );

  test("in a second role is not lost", async () => {
    const pair = team(["A", "B"].map((name) => role(name, () => Promise.reject(new Error(`${name} broke`)))));
    const warnings = eventsOf(pair, "warning");
    await expect(pair.run({ idea: "go" })).rejects.toThrow("A broke");
    expect(warnings).toMatchObject([{ code: "ALSO_FAILED", message: "B (BWork): B broke" }]);
  });
});

describe("cancelling", () => {
  test.each(["openai", "ollama"])(
    "reaches the socket of a slow %s stream, and the run can be resumed",
    async (api_type) => {
      const controller = new AbortController();
      const server = await startServer(({ number }, response) => {
        if (number > 1) return "whole";
        startStream(response).write(api_type === "ollama" ? '{"message":{"content":"half"}}\n' : delta("half"));
      });
      const slow = team([role("A", asks)], { config: server.config({ api_type }) });
      slow.events$.subscribe(({ type }) => type === "token" && controller.abort());
      expect(await slow.run({ idea: "go", signal: controller.signal })).toMatchObject({
        reason: "aborted",
        output: "go",
      });
      await server.requests[0].closed;
      expect(getEventListeners(controller.signal, "abort")).toEqual([]);
      expect((await slow.run()).output).toBe("whole");
    },
  );

  test("ends a wait between retries", async () => {
    const controller = new AbortController();
    const server = await startServer((_, response) => sendJson(response, 429, {}, { "retry-after": "3600" }));
    const waiting = team([role("A", asks)], { config: server.config() });
    const retries = eventsOf(waiting, "retry");
    waiting.events$.subscribe(({ type }) => type === "retry" && setTimeout(() => controller.abort()));
    expect((await waiting.run({ idea: "go", signal: controller.signal })).reason).toBe("aborted");
    expect(retries[0].wait).toBeLessThan(61_000);
    expect(server.requests).toHaveLength(1);
  });

  test("does not wait for code that ignores the signal, and takes nothing from it afterwards", async () => {
    const late = sleep(80, "late");
    const deaf = team([role("A", () => late)]);
    expect((await deaf.run({ idea: "go", signal: AbortSignal.timeout(10) })).reason).toBe("aborted");
    await late;
    expect(contents(deaf.roles[0].memory.get())).toEqual(["go"]);
  });

  test.each(["rounds", "eager"])("gets through to a team that never waits (%s)", async (schedule) => {
    const busy = team(
      endless(() => "x"),
      { schedule },
    );
    expect((await busy.run({ idea: "go", n_round: 1e9, signal: AbortSignal.timeout(30) })).reason).toBe("aborted");
  });

  test("a signal that has already been aborted costs nothing", async () => {
    expect(await askOnce(scriptedModel([]).config, {}, { signal: AbortSignal.abort() })).toMatchObject({
      reason: "aborted",
      usage: { calls: 0 },
    });
  });

  test("twenty roles on one signal raise no listener warning", async () => {
    const server = await startServer(() => sleep(20, "ok"));
    const warned = vi.spyOn(process, "emitWarning");
    const roles = Array.from({ length: 20 }, (_, index) =>
      role(`R${index}`, (ctx) => sleep(5, 0, { signal: ctx.signal }).then(() => asks(ctx))),
    );
    const { signal } = new AbortController();
    expect((await team(roles, { config: server.config() }).run({ idea: "go", signal })).usage.calls).toBe(20);
    expect([warned.mock.calls, getEventListeners(signal, "abort")]).toEqual([[], []]);
  });
});

describe("events", () => {
  test("carry their run, role and call", async () => {
    const server = await startServer(() => "two words");
    const { events } = await askOnce(server.config());
    const shown = events.filter(({ type }) => type !== "delivery");
    expect(shown.map(({ type }) => type)).toEqual([
      "runStart",
      "turnStart",
      "callStart",
      "token",
      "token",
      "callEnd",
      "turnEnd",
      "runEnd",
    ]);
    const [{ run }, , { call }] = shown;
    expect([run, call]).toEqual([expect.any(String), expect.any(String)]);
    for (const event of shown.slice(2, 6))
      expect(event).toMatchObject({ run, call, role: "Ann", action: "AnnWork", round: 1 });
    expect(shown[5]).toMatchObject({ usage: { inputTokens: 10 }, total: { calls: 1 } });
  });

  test("go to a pino logger if there is one, and otherwise the library is quiet", async () => {
    const written = [vi.spyOn(process.stderr, "write"), vi.spyOn(process.stdout, "write")];
    const lines = [];
    const lost = () => [role("A", () => ({ content: "x", send_to: "Nobody" }))];
    await team(lost()).run({ idea: "go" });
    await team(lost(), { logger: pino({ level: "warn" }, { write: (line) => lines.push(JSON.parse(line)) }) }).run({
      idea: "go",
    });
    expect(written.flatMap((spy) => spy.mock.calls)).toEqual([]);
    expect(lines).toMatchObject([{ level: 40, code: "UNKNOWN_ADDRESS", role: "A" }]);
  });
});

test("a hundred runs at once in one process keep to themselves", async () => {
  const runs = Array.from({ length: 100 }, (_, index) => {
    const { config } = scriptedModel(() => sleep(index % 5, `answer ${index}`));
    return team(chain(["A", "B"], asks), { config }).run({ idea: `${index}` });
  });
  for (const [index, { output, usage }] of (await Promise.all(runs)).entries())
    expect([output, usage.calls]).toEqual([`answer ${index}`, 2]);
});

test("a stop does not crash an action that starts two calls and awaits them in turn", async () => {
  const inTurn = async (ctx) => {
    const [first, second] = [ctx.ask("1"), ctx.ask("2")];
    return (await first) + (await second);
  };
  const { config } = scriptedModel(() => sleep(20, "ok"));
  expect(await team([role("A", inTurn)], { config }).run({ idea: "go", budget: { calls: 1 } })).toMatchObject({
    reason: "budget",
    usage: { calls: 1 },
  });
});

test("a call that fails and is never awaited is a warning, and one that is caught is not", async () => {
  const careless = async (ctx) => {
    void ctx.step("post", () => Promise.reject(new Error("not posted")));
    const later = ctx.step("other", () => Promise.reject(new Error("caught")));
    await sleep(5);
    return later.catch(() => "x");
  };
  expect((await team([role("A", careless)]).run({ idea: "go" })).warnings).toEqual([
    { code: "ALSO_FAILED", message: expect.stringContaining("not posted") },
  ]);
});
