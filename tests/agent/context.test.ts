import { join } from "node:path";
import { Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { checkout, node, troupe } from "../support/cli.js";
import { savedEntries, savedText } from "../support/saved-text.js";
import { startServer } from "../support/server.js";
import { contents, role, team, write } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

const { config } = scriptedModel(() => "ok");
const greet = ({ context, services }) => `${services.greeting} ${context.user}`;
const greeters = (options = {}) =>
  team([role("Ann", greet), role("Bob", greet, { watch: ["AnnWork"] })], { config, ...options });
const graphOf = (run) => new StateGraph().addNode("only", run).setEntry("only");

test("actions, tools, middleware, nested roles and nodes all have the context and the services", async () => {
  const seen = {};
  const see = (name, ctx) => {
    seen[name] = [ctx.context, ctx.services];
  };
  const hook = (name) => (_, next, ctx) => see(name, ctx) ?? next();
  const ann = role("Ann", async (ctx) => {
    see("action", ctx);
    await ctx.ask("Look", { tools: [toolOf("look", (_, inner) => see("tool", inner))] });
    await ctx.run(
      role("Bob", (inner) => see("role", inner)),
      "go",
    );
    await ctx.run(
      graphOf((_, inner) => see("node", inner)),
      {},
    );
  });
  const [context, services] = [{ user: { id: 7 } }, { db: new Map() }];
  const model = scriptedModel([toolCall("look"), "ok"]);
  await ann.run("go", { config: model.config, context, services, use: [{ call: hook("call"), tool: hook("hook") }] });
  expect(Object.keys(seen).sort()).toEqual(["action", "call", "hook", "node", "role", "tool"]);
  for (const [given, shared] of Object.values(seen)) {
    expect([given, Object.isFrozen(given.user)]).toEqual([context, true]);
    expect(shared).toBe(services);
  }
  expect(Object.isFrozen(context)).toBe(false);
});

test("a context that is not a JSON object is refused", async () => {
  await expect(greeters().run({ idea: "go", context: { at: new Date() } })).rejects.toThrow("context.at is a Date");
  expect(() => new Team({ context: "ann" })).toThrow("context: expected an object");
});

test.each([
  ["restores the context", {}, {}, "ann"],
  ["prefers it to the team's", { context: { user: "default" } }, {}, "ann"],
  ["lets a run option replace it", {}, { context: { user: "bob" } }, "bob"],
])("a resume %s, and a replay uses what each start had", async (_, teamOptions, runOptions, user) => {
  const services = { greeting: "Hi", password: "never-saved" };
  await greeters().run({ idea: "go", storage: "run", n_round: 1, context: { user: "ann" }, services });
  const { history } = await greeters(teamOptions).run({ recoverPath: "run", services, ...runOptions });
  expect(contents(history)).toEqual(["go", "Hi ann", `Hi ${user}`]);
  expect(savedText("run")).not.toContain("never-saved");
  expect(await replay(greeters(), "run", { services })).toMatchObject({ output: `Hi ${user}` });
});

test.each([
  ["the team's", { user: "default" }],
  ["an empty one", undefined],
])("a new idea with no context gets %s, and a context is saved only when it changes", async (_, context) => {
  const make = () =>
    team(
      role("Ann", (ctx) => JSON.stringify(ctx.context)),
      { config, context },
    );
  const [first, staff, own] = [make(), { isStaff: true }, context ?? {}];
  await first.run({ idea: "a", storage: "run", context: staff });
  await first.run({ idea: "b", context: staff, n_round: 0 });
  await make().run({ idea: "b", recoverPath: "run" });
  const last = make();
  await last.run({ idea: "c", recoverPath: "run" });
  const { history } = await last.run({ idea: "d" });
  const replies = history.filter(({ sent_from }) => sent_from).map(({ content }) => JSON.parse(content));
  expect(replies).toEqual([staff, staff, own, own]);
  const saved = savedEntries("run").flatMap(({ kind, value }) => (kind === "start" ? [value.context] : []));
  expect(saved).toEqual([staff, undefined, undefined, own, undefined]);
  expect((await replay(make(), "run")).reason).toBe("done");
});

test("a graph's context is restored and replayed", async () => {
  const graph = graphOf(async (_, ctx) => ({ text: `${await ctx.ask("Hello")} ${ctx.context.user}` }));
  await graph.run({}, { config, storage: "run", context: { user: "ann" }, budget: { calls: 0 } });
  expect((await graph.run(undefined, { config, recoverPath: "run", budget: { calls: 1 } })).output.text).toBe("ok ann");
  expect((await replay(graph, "run")).output.text).toBe("ok ann");
});

test("a fork keeps the context", async () => {
  const services = { greeting: "Hi" };
  await greeters().run({ idea: "go", storage: "run", n_round: 1, context: { user: "ann" }, services });
  expect(await troupe(["fork", "run", "--storage", "copy"])).toMatchObject({ code: 0 });
  expect((await greeters().run({ recoverPath: "copy", services })).history[2].content).toBe("Hi ann");
});

test("an API key in the context is not saved, and is back on a resume", async () => {
  const key = "sk-very-secret-key";
  const options = { config: (await startServer(() => "ok")).config({ api_key: key }) };
  const make = () =>
    team(
      role("Ann", ({ context }) => String(context.key === key)),
      options,
    );
  await make().run({ idea: "go", storage: "run", n_round: 0, context: { key } });
  expect((await make().run({ recoverPath: "run" })).output).toBe("true");
  expect(savedText("run")).not.toContain(key);
});

test("a nested team's own context is not used, and a warning says so", async () => {
  const inner = team(role("Bob", greet), { context: { user: "inner" } });
  const outer = team(
    role("Ann", async (ctx) => (await ctx.run(inner, "go")).output),
    { config },
  );
  const { output, warnings } = await outer.run({ idea: "go", context: { user: "ann" }, services: { greeting: "Hi" } });
  expect([output, warnings[0]?.message]).toEqual(["Hi ann", expect.stringContaining("context and services")]);
});

test.each([
  ["without a declaration, any field is allowed", "console.log(ctx.services.db, ctx.context.isStaff ? 1 : 0);"],
  [
    "declared fields are checked",
    `declare module "troupe" { interface RunContext { id: number } interface RunServices { db: Set<number> } }
    ctx.services.db.has(ctx.context.id);
    // @ts-expect-error
    ctx.context.name;
    // @ts-expect-error
    new Team({ context: { id: "7" } });`,
  ],
])("%s", async (_, code) => {
  write("check.mts", `import { Team, type ToolContext } from "troupe";\ndeclare const ctx: ToolContext;\n${code}`);
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  expect(await node([join(checkout, "node_modules/typescript/bin/tsc"), ...flags, "check.mts"])).toMatchObject({
    code: 0,
    stdout: "",
  });
});
