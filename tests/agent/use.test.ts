import { Action, Environment, guard, Role, Team, TroupeError } from "troupe";
import { Graph, Loop, StateGraph } from "troupe/graph";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { fork } from "../../src/history/fork/fork.js";
import { node } from "../support/cli.js";
import { savedEntries } from "../support/saved-text.js";
import { action, askOnce, role, team, write } from "../support/teams.js";
import { adder, resultsIn, toolOf, useTools } from "../support/tools.js";

/** Middleware that puts its name before the answer, so that the answer shows the chain. */
const tag = (name) => [{ call: async (request, next) => `${name} ${(await next(request)).text}` }];
const ask = (ctx) => ctx.ask("Hello");
const config = () => scriptedModel(() => "model").config;

describe("where use goes", () => {
  test("run, team, role and action nest in that order", async () => {
    const ann = new Role({ use: tag("role"), actions: [action("Ask", ask, { use: [...tag("a1"), ...tag("a2")] })] });
    const { output } = await team(ann, { config: config(), use: tag("team") }).run({ idea: "go", use: tag("run") });
    expect(output).toBe("run team role a1 a2 model");
  });

  test("inner actions, teams and roles are inside the middleware around them", async () => {
    const inner = team(role("Bob", ask, { use: tag("bob") }), { use: tag("inner") });
    const middle = action("Middle", async (ctx) => (await ctx.run(inner, "go")).output, { use: tag("middle") });
    const outer = action("Outer", async (ctx) => (await ctx.run(middle)).content, { use: tag("outer") });
    const reply = await new Role({ actions: [outer], use: tag("ann") }).run("go", {
      config: config(),
      use: tag("run"),
    });
    expect(reply.content).toBe("run ann outer middle inner bob model");
  });

  test("an environment takes it", async () => {
    const env = new Environment({ config: config(), use: tag("env") }).addRoles(role("Ann", ask));
    env.publish("go");
    expect((await env.run()).output).toBe("env model");
  });

  test("a role's middleware sees the choice of an action", async () => {
    const call = vi.fn(({ schema }) => (schema ? JSON.stringify({ [schema.required.at(-1)]: "B" }) : "done"));
    const actions = ["A", "B"].map((name) => new Action({ name, instruction: name }));
    const reply = await new Role({ actions, use: [{ call }] }).run("go", { config: scriptedModel([]).config });
    expect([reply.cause_by, call.mock.calls.length]).toEqual(["B", 2]);
  });

  test("a subclass can give it as a field, which a copy keeps", async () => {
    class Ask extends Action {
      use = tag("field");
      run = ask;
    }
    class Bob extends Role {
      use = tag("bob");
    }
    const bob = new Bob({ actions: [new Ask({ use: tag("option") })] });
    const ann = role("Ann", async (ctx) => (await ctx.run(bob, "go")).content);
    expect((await ann.run("go", { config: config() })).content).toBe("bob option field model");
  });

  test("a subclass keeps an unrelated field, option or method of that name", async () => {
    class Ask extends Action {
      use(text) {
        return `${text}!`;
      }
      async run(ctx) {
        return this.use(await ask(ctx));
      }
    }
    class Ann extends Role {
      use = ["email"];
    }
    const ann = new Ann({ actions: [Ask], use: "support" });
    expect([(await ann.run("go", { config: config() })).content, ann.use]).toEqual(["model!", ["email"]]);
  });

  test.each([[[() => {}]], [[{ cal() {} }]], [tag("a")[0]]])(
    "what is not a list of middleware is refused: %#",
    (use) => {
      for (const Class of [Team, Role, Action]) expect(() => new Class({ use })).toThrow(/expected .*middleware/);
    },
  );

  test("a subclass of Team or Graph can give it as a field", async () => {
    class Tagged extends Team {
      use = tag("team");
    }
    class Asking extends Graph {
      use = tag("graph");
    }
    const nodes = { only: async (_, ctx) => ({ message: await ask(ctx) }) };
    const graph = new Asking({
      nodes,
      edges: [
        ["entry", "only"],
        ["only", "exit"],
      ],
    });
    const inner = new Tagged().hire(role("Bob", async (ctx) => (await ctx.run(graph, "go")).message));
    const outer = new Tagged({ config: config(), storage: false, use: tag("option") });
    outer.hire(role("Ann", async (ctx) => (await ctx.run(inner, "go")).output));
    expect((await outer.run({ idea: "go" })).output).toBe("option team team graph model");
  });

  test.each([[[guard]], [[(request, next) => next(request)]], [[{ calls() {} }]], [[tag("a")]]])(
    "a subclass's malformed middleware is refused: %#",
    async (use) => {
      for (const Class of [class extends Role {}, class extends Action {}, class extends Graph {}, Loop])
        expect(() => new Class({ name: "A", use })).toThrow("expected middleware");
      const malformed = Object.assign(team(role("Ann", ask), { config: config() }), { use });
      await expect(malformed.run({ idea: "go" })).rejects.toThrow("The field use of Team");
    },
  );

  test("a subclass keeps a list of data, tools or actions of that name", () => {
    expect(() => new (class extends Role {})({ use: ["email", { id: 1 }, adder, Action] })).not.toThrow();
  });

  test("a resume must give use again in each place that had it", async () => {
    const make = (use) => team(role("Ann", ask), { config: config(), use });
    await make(tag("team")).run({ idea: "go", storage: "run", n_round: 0, use: tag("run") });
    await expect(make(tag("team")).run({ recoverPath: "run" })).rejects.toThrow("options of run(),");
    await expect(make(undefined).run({ recoverPath: "run", use: tag("run") })).rejects.toThrow("options of the team,");
    expect((await make(tag("team")).run({ recoverPath: "run", use: [] })).output).toBe("team model");
  });

  test("a graph's resume must give its use again", async () => {
    const make = (use) => new StateGraph({ use }).addNode("only", (_, ctx) => ask(ctx)).setEntry("only");
    await make(tag("graph")).run({}, { config: config(), storage: "run", budget: { calls: 0 } });
    const resume = (use) => make(use).run(undefined, { config: config(), recoverPath: "run" });
    await expect(resume(undefined)).rejects.toThrow("options of the graph,");
    expect((await resume([])).reason).toBe("budget");
  });

  test("a resume must give the services again, so that an approved tool does not run without them", async () => {
    const services = { paid: [] };
    const pay = toolOf("pay", (_, ctx) => ctx.services.paid.push(1), { approval: true });
    const make = (own) =>
      new StateGraph(own)
        .addNode("only", async (_, ctx) => ({ said: await ctx.ask("Pay", { tools: [pay] }) }))
        .setEntry("only");
    const options = { config: scriptedModel([toolCall("pay"), "Paid"]).config, human: () => undefined };
    const { questions } = await make().run({}, { ...options, storage: "run", services });
    const resume = (own) =>
      make(own).run(undefined, { ...options, recoverPath: "run", answers: { [questions[0].id]: true } });
    await expect(resume()).rejects.toThrow("The saved run had services");
    expect([(await resume({ services })).output, services.paid]).toEqual([{ said: "Paid" }, [1]]);
  });

  test("services may be a Proxy that throws for an unknown name, and a fork needs them too", async () => {
    const services = new Proxy({}, { get: (_, name) => (name === "db" ? "found" : expect.unreachable(String(name))) });
    const make = () => team(role("Ann", (ctx) => ctx.services.db));
    await make().run({ idea: "go", storage: "run", n_round: 0, services });
    await fork("run", { edits: [] }, "fork");
    for (const recoverPath of ["run", "fork"]) {
      await expect(make().run({ recoverPath })).rejects.toThrow("The saved run had services");
      expect((await make().run({ recoverPath, services })).output).toBe("found");
    }
  });

  test("a saved role with middleware is not rebuilt without it", async () => {
    const ann = new Role({ name: "Ann", actions: [new Action({ instruction: "Hi", use: tag("a") })] });
    await team(ann, { config: config() }).run({ idea: "go", storage: "run", n_round: 0 });
    await expect(new Team({ config: config() }).run({ recoverPath: "run" })).rejects.toThrow("its middleware");
  });
});

describe("tool middleware", () => {
  const useAdder = (tool, runOptions = {}, add = adder) =>
    useTools([add], [["add", { a: 1, b: 2 }]], {}, { use: [{ tool }], ...runOptions });

  test.each([
    ["passes the call on", (_, next) => next(), "3"],
    ["changes the arguments", ({ arguments: args }, next) => next({ ...args, b: 10 }), "11"],
    ["changes them in place", ({ arguments: args }, next) => next(Object.assign(args, { a: 5 })), "7"],
    ["changes the result", async ({ name }, next) => ({ [name]: await next() }), '{"add":3}'],
    ["answers by itself", () => "Not allowed.", "Not allowed."],
    ["gives arguments that do not fit", (_, next) => next({ a: "many" }), expect.stringContaining("do not fit")],
    ["throws", () => Promise.reject(new Error("No.")), "Error: No."],
  ])("that %s", async (_, tool, result) => {
    expect((await useAdder(tool)).results).toEqual([result]);
  });

  test.each([
    ["returns nothing and does not call next", () => {}, "Return next()"],
    ["gives next the request", (request, next) => next(request), "next(request.arguments)"],
    ["gives next a copy of the request", (request, next) => next({ ...request }), "next(request.arguments)"],
  ])("that %s fails the run", async (_, tool, remedy) => {
    expect((await useAdder(tool)).error).toMatchObject({
      code: "MIDDLEWARE_FAILED",
      message: expect.stringContaining(remedy),
    });
  });

  test("that passes on a tool with no result is no mistake", async () => {
    expect(
      (
        await useAdder(
          (_, next) => next(),
          { storage: "run" },
          toolOf("add", () => {}),
        )
      ).results,
    ).toEqual(["Done."]);
    expect(savedEntries("run").map(({ kind }) => kind)).not.toContain("next");
  });

  test("that calls next several times repeats no effect on a resume, and each has its own key", async () => {
    const pay = vi.fn(({ sum }, _) => (sum === 0 ? Promise.reject(new Error("Too little")) : { paid: sum }));
    const tools = [toolOf("pay", pay, { input: z.object({ sum: z.number() }), approval: true })];
    const model = scriptedModel([toolCall("pay", { sum: 100 }), "ok"]);
    async function tool(_, next) {
      const results = [];
      for (const sum of [30, 0, 30, 40]) results.push(await next({ sum }).catch(({ message }) => message));
      return results;
    }
    const make = () =>
      team(
        role("Ann", (ctx) => ctx.ask("Pay", { tools })),
        { config: model.config, use: [{ tool }], human: () => undefined },
      );
    let result = await make().run({ idea: "go", storage: "run" });
    while (result.reason === "waiting") {
      expect((await replay(make(), "run")).reason).toBe("waiting");
      result = await make().run({ recoverPath: "run", answers: { [result.questions[0].id]: "yes" } });
    }
    expect(pay.mock.calls.map(([{ sum }]) => sum)).toEqual([30, 0, 30, 40]);
    expect(new Set(pay.mock.calls.map(([, { key }]) => key)).size).toBe(4);
    expect([resultsIn(model), result.warnings]).toEqual([['[{"paid":30},"Too little",{"paid":30},{"paid":40}]'], []]);
    expect((await replay(make(), "run")).output).toBe("ok");
  });

  test("can fail the run with BLOCKED", async () => {
    expect((await useAdder(() => Promise.reject(new TroupeError("BLOCKED", "No.")))).error.code).toBe("BLOCKED");
  });

  test("does not make a schema transform the arguments twice", async () => {
    const doubling = toolOf("add", ({ a }) => a, { input: z.object({ a: z.number().transform((a) => a * 2) }) });
    expect((await useAdder(({ arguments: { a } }, next) => next({ a: a + 1 }), {}, doubling)).results).toEqual(["4"]);
  });

  test("a person approves the changed arguments, and the wait for them cannot be caught", async () => {
    const pay = vi.fn(() => "paid");
    const tools = [toolOf("pay", pay, { input: z.object({ sum: z.number() }), approval: true })];
    const model = scriptedModel([toolCall("pay", { sum: 900 }), "ok"]);
    const use = [{ tool: (_, next) => next({ sum: 100 }).catch(() => "swallowed") }];
    const paying = team(
      role("Ann", (ctx) => ctx.ask("Pay", { tools })),
      { config: model.config, use, human: () => undefined },
    );
    const { reason, questions } = await paying.run({ idea: "go" });
    expect([reason, questions[0].approval]).toEqual(["waiting", { tool: "pay", arguments: { sum: 100 } }]);
    expect((await paying.answer("yes").run()).reason).toBe("done");
    expect(pay.mock.calls.map(([args]) => args)).toEqual([{ sum: 100 }]);
  });
});

test("the events of an ask and of its tools carry its label", async () => {
  const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), "3"]);
  const { events } = await askOnce(model.config, { tools: [adder], label: "sum" });
  expect(events.filter(({ label }) => label === "sum").map(({ type }) => type)).toEqual(
    "callStart callEnd toolStart toolEnd callStart token callEnd".split(" "),
  );
});

test("a replay skips middleware, also one that changed the tools or answered by itself", async () => {
  const call = vi.fn((request, next) =>
    request.messages.at(-1).toolCalls ? "own" : next({ ...request, tools: request.tools.slice(0, 1) }),
  );
  const tool = vi.fn(() => "7");
  const make = (options) =>
    team(
      role("Ann", (ctx) => ctx.ask("Add", { tools: [adder, toolOf("other")] })),
      { use: [{ call, tool }], ...options },
    );
  await make({ config: scriptedModel([toolCall("add", { a: 1, b: 2 })]).config }).run({ idea: "go", storage: "run" });
  expect(await replay(make(), "run")).toMatchObject({ output: "own", reason: "done" });
  expect([call.mock.calls.length, tool.mock.calls.length]).toEqual([2, 1]);
});

test("after a kill, a resume has the context, skips recorded middleware, and pays for no answer twice", async () => {
  write(
    "team.mjs",
    `import { Action, Role, Team } from "troupe";
    import { scriptedModel } from "troupe/testing";
    const isFirst = process.argv[2] === "first";
    class Ask extends Action {
      run = async (ctx) => [await ctx.ask("one"), await ctx.ask("two"), ctx.context.user].join();
    }
    const model = scriptedModel(({ prompt }) => (isFirst && model.calls.length === 3 ? process.kill(process.pid, "SIGKILL") : "ok"));
    async function call(request, next) {
      if (request.messages.at(-1).content === "two") await next(request);
      return process.argv[2] + " " + (await next(request)).text;
    }
    const team = new Team({ config: model.config, use: [{ call }] }).hire(new Role({ actions: [Ask] }));
    const result = await team.run(isFirst ? { idea: "go", storage: "run", context: { user: "ann" } } : { recoverPath: "run" });
    console.log(result.output, result.usage.calls);`,
  );
  expect(await node(["team.mjs", "first"])).toMatchObject({ signal: "SIGKILL" });
  expect(await node(["team.mjs", "second"])).toMatchObject({ stdout: "first ok,second ok,ann 3\n" });
  expect(savedEntries("run").flatMap(({ kind, usage }) => (usage ? kind : []))).toEqual(["call", "charge", "charge"]);
});

test("an object that only looks like an action, a tool, a server or a registry is refused", () => {
  expect(() => new Role({ actions: [{ name: "A", run() {} }] })).toThrow("expected an Action");
  for (const fake of [
    { name: "a", parameters: {}, run() {} },
    { name: "a", settings: {} },
  ])
    expect(() => new Action({ tools: [fake] })).toThrow("a tool()");
  expect(() => new Team({ registry: { register() {} } })).toThrow("expected a ToolRegistry");
  expect(new Action({ tools: [{ ...adder, approval: true }] }).tools).toHaveLength(1);
});

test("a graph that gets a storage and no input suggests recoverPath", async () => {
  const graph = new StateGraph({ state: z.object({ path: z.string() }) }).addNode("only", () => {}).setEntry("only");
  await expect(graph.run(undefined, { storage: "run" })).rejects.toThrow("To resume a saved run, give recoverPath.");
});
