import { cpSync } from "node:fs";
import { get as httpGet } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, Role, registerProvider, Team, TroupeError } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkout, troupe } from "../support/cli.js";
import { inspecting, until } from "../support/inspector-api.js";
import { delta, event, serve, startServer, startStream } from "../support/server.js";
import { action, role, write } from "../support/teams.js";
import { adder, toolOf } from "../support/tools.js";
import { press } from "../support/workshop.js";

const instructed = (name, options = {}, actionOptions = {}) =>
  new Role({
    name,
    actions: [new Action({ name: `${name}Says`, instruction: `Speak, ${name}.`, ...actionOptions })],
    ...options,
  });
const counting = () => {
  let count = 0;
  return scriptedModel(({ role }) => `${role} says ${++count}`);
};
const ofKind = (run, expected) => run.steps.filter(({ kind }) => kind === expected);
const fixture = (name) =>
  cpSync(join(checkout, "tests/fixtures/format-1", name), `storage/${name}`, { recursive: true });

describe("a call's prompt is exactly what its provider was given", () => {
  async function expectExactPrompts(calls) {
    const run = await (await inspecting()).watch();
    const details = await Promise.all(ofKind(run, "call").map(run.detail));
    const sorted = (prompts) =>
      prompts
        .map((messages) => JSON.stringify(messages))
        .sort()
        .map(JSON.parse);
    const plain = (messages) =>
      messages.map(({ role, content, toolCalls }) => [
        role,
        content,
        toolCalls?.map((call) => [call.name, call.arguments, call.result]),
      ]);
    expect(calls.length).toBeGreaterThan(1);
    expect(sorted(details.map(({ prompt }) => plain(prompt)))).toEqual(
      sorted(calls.map(({ messages }) => plain(messages))),
    );
    return run;
  }

  test.each(["rounds", "eager"])(
    "in a team on the %s schedule, with memory that was added by hand, over a resume",
    async (schedule) => {
      class Critic extends Role {}
      const model = counting();
      const roles = () => [
        instructed("Ann", { watch: ["UserRequirement", "Judge"] }, { send_to: [Critic, "Cy"] }),
        new Critic({
          name: "Bob",
          watch: [],
          mode: "by_order",
          actions: ["Note", "Judge"].map((name) => new Action({ name, instruction: `${name} it.` })),
        }),
        role("Cy", (ctx) => void ctx.role.memory.add("a private note")),
      ];
      const first = new Team({ config: model.config, schedule }).hire(roles());
      first.roles[0].memory.add("Ann knew this before");
      await first.run({ idea: "Tides", n_round: 3 });
      const second = await new Team({ config: model.config }).hire(roles()).deserialize("storage/team");
      second.roles[1].memory.add("Bob learnt this meanwhile");
      await second.hire(instructed("Dee", { watch: ["Judge"] })).run(3);
      const run = await expectExactPrompts(model.calls);
      const numbered = run.messages.filter(({ label }) => label).sort((a, b) => a.label - b.label);
      expect(numbered.map(({ content }) => content)).toEqual(second.history.map(({ content }) => content));
    },
  );

  test.each([{}, { native_tools: false }, { use_system_prompt: false }, { context_length: 700 }])(
    "with tools, repeats and a schema, under %j",
    async (llm) => {
      const add = toolCall("add", { a: 1, b: 2 });
      const model = scriptedModel(
        [[add, add, toolCall("nothing"), toolCall("long")], add, add, toolCall("long"), "no JSON", { sum: 3 }],
        llm,
      );
      const tools = [adder, toolOf("long", () => "word ".repeat(380))];
      await new Team({ config: model.config })
        .hire(instructed("Ann", { compact: false }, { tools, output: z.object({ sum: z.number() }) }))
        .run({ idea: "Add" });
      const run = await expectExactPrompts(model.calls);
      const { toolCalls, tools: offered } = await run.detail(ofKind(run, "call")[0]);
      expect([offered, toolCalls.map(({ name }) => name)]).toEqual([
        ["add", "long"],
        ["add", "add", "nothing", "long"],
      ]);
      expect(await run.detail({ id: toolCalls[1].step })).toMatchObject({
        kind: "tool",
        title: "add",
        input: '{"a":1,"b":2}',
        output: "3",
      });
      expect(run.messages.at(-1)).toMatchObject({ content: '{"sum":3}', isData: true });
    },
  );

  test("with summaries", async () => {
    let pages = 0;
    const model = scriptedModel(
      ({ tools }) => (tools.length > 0 && pages++ < 6 ? toolCall("page", { pages }) : "Notes."),
      { context_length: 1200 },
    );
    const tools = [toolOf("page", () => `${pages} `.repeat(500))];
    await new Team({ config: model.config }).hire(instructed("Ann", {}, { tools })).run({ idea: "Read" });
    expect(model.calls.length).toBeGreaterThan(7);
    await expectExactPrompts(model.calls);
  });

  test("in a team inside a loop", async () => {
    const model = scriptedModel(({ role, prompt }) => ({ message: `${role} has read ${prompt.length}` }));
    await press().run("Tides", { config: model.config });
    const run = await expectExactPrompts(model.calls);
    expect(ofKind(run, "call").map(({ actor }) => actor)).toEqual([
      "press.idea",
      "Wen",
      "Ed",
      "press.idea",
      "Wen",
      "Ed",
    ]);
  });

  test("in a workflow that fans out", async () => {
    const model = scriptedModel(({ role }) => `1. ${role} one\n2. ${role} two`);
    await (await loadWorkflow(join(checkout, "examples/workflows/research.yaml"))).run("Tides", {
      config: model.config,
    });
    const run = await expectExactPrompts(model.calls);
    expect(run.diagram.nodes.map(({ id }) => id)).toEqual(expect.arrayContaining(run.steps.map(({ actor }) => actor)));
  });
});

test("a step has what woke it, its retries and waits, its cost and its error", async () => {
  let calls = 0;
  registerProvider("flaky", {
    async complete(_, call) {
      if (++calls === 1) throw new TroupeError("MODEL_UNAVAILABLE", "It is busy.", { retryAfter: 60 });
      if (call.role === "Cy") throw new TroupeError("MODEL_REFUSED", "Not today.");
      await sleep(call.role === "Bob" ? 400 : 100);
      call.text(`${call.role} spoke`);
      return { usage: { inputTokens: 1000, outputTokens: 100 } };
    },
  });
  const config = { llm: { api_type: "flaky", model: "m", max_concurrency: 1, input_price: 1, output_price: 10 } };
  const team = new Team({ config }).hire([
    instructed("Ann"),
    instructed("Bob"),
    instructed("Cy", { watch: ["BobSays"] }),
  ]);
  await expect(team.run({ idea: "Tides" })).rejects.toThrow("Not today.");

  const run = await (await inspecting()).watch();
  expect(run.run).toMatchObject({
    state: "stopped",
    reason: "failed",
    error: "Cy (CySays): Not today.",
    idea: "Tides",
  });
  const [ann, cy] = await Promise.all(
    ["Ann", "Cy"].map((name) => run.detail(ofKind(run, "call").find(({ actor }) => actor === name))),
  );
  expect(ann).toMatchObject({
    retries: [{ reason: "It is busy." }],
    output: "Ann spoke",
    usage: { cost: 0.002 },
    round: 1,
  });
  expect(ann.waits.map(({ on }) => on)).toContain("retry");
  expect(run.steps.flatMap(({ waits = [] }) => waits.map(({ on }) => on))).toEqual(
    expect.arrayContaining(["endpoint", "turn"]),
  );
  expect(cy).toMatchObject({ state: "failed", error: "Not today.", wokenBy: [{ content: "Bob spoke", actor: "Bob" }] });
  expect([cy.prompt.at(-1).content, cy.fork]).toEqual([
    expect.stringContaining("Speak, Cy."),
    expect.stringMatching(/^troupe fork storage.team-\S+ --round 2$/),
  ]);
});

test("a run is followed out of the one folder that is inspected", async () => {
  const say = (idea) => new Team().hire(role("Ann", () => `On ${idea}`)).run({ idea });
  await say("Old");
  const { watch, get } = await inspecting(["inspect", "storage/team"]);
  const run = await watch();
  await say("New");
  await until(() => expect(run.run).toMatchObject({ reason: "done", location: expect.stringMatching(/team-/) }));
  expect(run.messages.map(({ content }) => content)).toEqual(["Old", "On Old"]);
  expect((await get("runs")).map(({ idea }) => idea)).toEqual(["New", "Old"]);
});

test.runIf(process.platform === "linux")("says so when no browser opens", async () => {
  const env = { BROWSER: "false", DISPLAY: "", WAYLAND_DISPLAY: "", XDG_CURRENT_DESKTOP: "X-Generic" };
  const { seen } = troupe(["inspect"], { env });
  await until(() => expect(seen.stderr).toMatch(/No browser could be opened \(the opener exited with code \d/));
});

describe("a live run", () => {
  const module = `import { Action, Role, Team } from "troupe";
    export default new Team().hire([
      new Role({ name: "Wen", actions: [new Action({ name: "Draft", instruction: "Write." })] }),
      new Role({ name: "Pub", is_human: true, watch: ["Draft"], actions: [new Action({ name: "Approve", instruction: "Print it?" })] }),
    ]);`;
  async function heldModel() {
    const responses = [];
    write("team.mjs", module);
    write(
      "config2.yaml",
      JSON.stringify((await startServer((_, response) => void responses.push(startStream(response)))).config()),
    );
    const say = async (text) => (await until(() => responses.at(-1).write(delta(text)))) && undefined;
    return { say, end: () => responses.at(-1).end(delta("", "stop") + event("[DONE]")) };
  }

  test("with --inspect, streams its text, takes an answer, and stays up until Ctrl-C", async () => {
    const model = await heldModel();
    const { command, watch } = await inspecting(["run", "team.mjs", "Tides", "--inspect"]);
    await model.say("The tide ");
    const run = await watch();
    await model.say("comes in");
    await until(() => expect(Object.values(run.streams)).toEqual(["The tide comes in"]));
    model.end();
    const question = await until(() => run.questions[0].id && run.questions[0]);
    expect((await run.detail({ id: question.step })).prompt.at(-1).content).toContain("The tide comes in");
    expect((await run.answer(question.id, "Print it")).status).toBe(204);
    await until(() => expect(run.run.reason).toBe("done"));
    expect(run.steps.map(({ kind, state }) => `${kind} ${state}`)).toEqual([
      "action done",
      "call done",
      "action done",
      "answer done",
    ]);
    await until(() => expect(command.seen.stderr).toContain("Ctrl-C"));
    expect((await run.answer(question.id, "Again")).status).toBe(400);
    expect(command.seen.stderr).toContain("The question for Pub was answered on the page.");
    command.child.kill("SIGINT");
    expect(await command).toMatchObject({ code: 0, stdout: "Print it\n" });
  });

  test("tells the page that Ctrl-C has stopped it", async () => {
    const model = await heldModel();
    const { command, watch } = await inspecting(["run", "team.mjs", "Tides", "--inspect"]);
    await model.say("The tide ");
    const run = await watch();
    command.child.kill("SIGINT");
    expect((await command).code).toBe(130);
    await until(() => expect(run.run.reason).toBe("aborted"));
  });

  test("of another process is followed through a kill, a resume, and being moved aside", async () => {
    const model = await heldModel();
    const killed = troupe(["run", "team.mjs", "Tides"]);
    await model.say("Lost");
    const inspector = await inspecting();
    const run = await inspector.watch();
    expect([run.run.state, run.steps[0]]).toMatchObject([
      "running",
      { actor: "Wen", title: "Draft", state: "running" },
    ]);
    killed.child.kill("SIGKILL");
    await until(() => expect([run.run.state, run.steps[0].state]).toEqual(["killed", "unfinished"]));

    const resumed = troupe(["run", "team.mjs", "--recover-path", "storage/team"], {});
    await until(() => expect(resumed.seen.stderr).toContain("asks"));
    await until(async () => {
      await model.say("Kept");
      model.end();
      expect(run.questions[0].locked).toContain("--inspect");
    });
    expect((await run.answer(run.questions[0].id, "yes")).status).toBe(409);
    expect(run.steps[0].waits.filter(({ on }) => on === "stopped")).toHaveLength(1);
    resumed.child.stdin.end();
    await until(() => expect([run.run.reason, run.questions[0].locked]).toEqual(["waiting", undefined]));

    const { clock } = run;
    await new Team().hire(role("Other", () => "hi")).run({ idea: "Newer" });
    await until(() => expect(run.run.location).toMatch(/^storage\/team-/));
    expect((await run.answer(run.questions[0].id, "Yes, from the page")).status).toBe(204);
    await until(() => expect(run.questions).toEqual([]));
    expect(run.clock).toEqual({ spent: clock.spent });
    expect(await troupe(["run", "team.mjs", "--recover-path", run.run.location])).toMatchObject({
      code: 0,
      stdout: "Yes, from the page\n",
    });
  });

  test("is not begun if the port is taken, or if it would not be saved", async () => {
    write("team.mjs", module);
    const port = new URL((await serve(() => {})).url).port;
    const tries = [
      ["--inspect", "--port", port],
      ["--inspect", "--no-storage"],
      ["--port", "80"],
    ];
    const results = await Promise.all(
      tries.map((flags) => troupe(["run", "team.mjs", "Tides", "--no-open", ...flags])),
    );
    expect(results).toMatchObject(
      ["Choose another with --port", "--no-storage", "Add --inspect"].map((words) => ({
        code: 2,
        stderr: expect.stringContaining(words),
      })),
    );
  });
});

test("an answer to a stopped graph is checked against its schema, and found on resume", async () => {
  const machine = new StateGraph({ name: "poll" })
    .addNode("ask", async (_, ctx) => ({ vote: (await ctx.run(voter, "Vote")).data }))
    .setEntry("ask");
  const voter = instructed("Vi", { is_human: true }, { output: z.object({ stars: z.int().max(5) }) });
  await machine.run({}, { human: () => undefined });
  const run = await (await inspecting()).watch();
  const refused = await run.answer(run.questions[0].id, { stars: 9 });
  expect([refused.status, (await refused.json()).error]).toEqual([400, expect.stringContaining("stars")]);
  await run.answer(run.questions[0].id, { stars: 4 });
  expect((await machine.run(undefined, { recoverPath: "storage/poll" })).output).toEqual({ vote: { stars: 4 } });
});

test("the API is refused without the token, from another origin, and under another name", async () => {
  await new Team().hire(role("Ann", () => "secret plan")).run({ idea: "go" });
  const { url, headers, call, get } = await inspecting();
  const [{ key }] = await get("runs");
  const callers = [
    [401, {}],
    [401, { authorization: "Bearer wrong" }],
    [403, { ...headers, origin: "http://127.0.0.1:1" }],
    [403, { ...headers, origin: "null" }],
    [403, { ...headers, "sec-fetch-site": "same-site" }],
  ];
  for (const path of ["runs", `runs/${key}/stream`, `runs/${key}/search?q=plan`, "unknown"])
    for (const [status, sent] of callers) expect((await call(path, { headers: sent })).status).toBe(status);
  expect((await call(`runs/${key}/answer`, { method: "POST", headers: {}, body: "{}" })).status).toBe(401);
  const statusOf = (path, sent) =>
    new Promise((resolve) =>
      httpGet({ host: url.hostname, port: url.port, path, headers: sent }, ({ statusCode }) => resolve(statusCode)),
    );
  expect(await statusOf("/api/runs", { ...headers, host: "rebound.example" })).toBe(403);
  expect(await statusOf("/../server.js", {})).toBe(404);
  expect((await call(`runs/${key}/answer`, { method: "POST", body: "not JSON" })).status).toBe(400);
  expect([url.hostname, (await fetch(url)).headers.get("content-security-policy")]).toEqual([
    "127.0.0.1",
    expect.stringContaining("default-src 'none'"),
  ]);
});

test("troupe runs lists each run's idea, state, reason, cost and age", async () => {
  expect(await troupe(["runs"])).toMatchObject({
    code: 0,
    stdout: "",
    stderr: "There are no saved runs in storage.\n",
  });
  expect(await troupe(["runs", "nowhere"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no such folder"),
  });
  fixture("killed");
  const config = scriptedModel(() => "Hello", { input_price: 1e6, output_price: 0 }).config;
  const { usage } = await new Team({ config })
    .hire(new Role({ name: "Ann", actions: [action("Greet", (ctx) => ctx.ask("Hi"))] }))
    .run({ idea: "Two\nlines \x1b[2J" });
  const [head, newest, killed] = (await troupe(["runs"])).stdout.split("\n").map((line) => line.split(/ {2,}/));
  expect(head).toEqual(["RUN", "STATE", "REASON", "CALLS", "COST", "AGE", "IDEA"]);
  expect(newest).toEqual([
    expect.stringMatching(/^storage.team-\d{4}/),
    "stopped",
    "done",
    "1",
    `$${usage.cost}.00`,
    expect.stringMatching(/^\d+ s$/),
    "Two lines [2J",
  ]);
  expect(killed.slice(0, 4)).toEqual(["storage/killed", "killed", "-", "2"]);
  expect(JSON.parse((await troupe(["runs", "storage/team", "--json"])).stdout).runs).toMatchObject([
    { reason: "done", usage },
  ]);
});
