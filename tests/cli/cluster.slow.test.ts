import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { checkout, node, troupe, troupeOnTerminal } from "../support/cli.js";
import { deferred } from "../support/graphs.js";
import { inspecting, until } from "../support/inspector-api.js";
import { delta, event, sendJson, startServer, startStream } from "../support/server.js";
import { contents, role, team, write } from "../support/teams.js";
import { adder, toolOf } from "../support/tools.js";
import {
  apiKey,
  echoModel,
  freePort,
  hasValkey,
  password,
  relayed,
  urlAt,
  useValkey,
  writeRelay,
} from "../support/valkey.js";
import { agent, edges, graph, literal, save, node as workflowNode } from "../support/workflows.js";

test("importing troupe and troupe/cluster loads neither bullmq nor ioredis", async () => {
  write(
    "script.mjs",
    `const { cache } = (await import("node:module")).createRequire(import.meta.url);
    const isLoaded = () => Object.keys(cache).some((path) => /bullmq|ioredis/.test(path));
    await import("troupe");
    const { Cluster } = await import("troupe/cluster");
    const before = isLoaded();
    await new Cluster({ redis: process.argv[2] }).list().catch((error) => console.log(before, isLoaded(), error.code));`,
  );
  const { stdout } = await node(["script.mjs", urlAt(await freePort())]);
  expect(stdout).toBe("false true STORAGE_FAILED\n");
});

describe.runIf(hasValkey)("the commands", () => {
  const valkey = useValkey();
  const { command } = valkey;

  test("submit, answer and list a run, and print no secret", async () => {
    await echoModel();
    writeRelay();
    const early = await command("submit", "tides", "--id", "early");
    expect(early).toMatchObject({ code: 0, stdout: "early\n", stderr: expect.stringContaining("no worker serves") });
    const worker = await valkey.worker();
    const asked = await command("submit", "ask Cy", "--id", "run", "--wait");
    expect([asked.code, asked.stderr]).toEqual([3, expect.stringContaining("troupe answer run TEXT")]);
    const listed = await command("runs");
    expect(listed.stdout).toMatch(/^run +stopped +waiting +3 .*ask Cy\nearly +stopped +done +3 /m);
    const answered = await command("answer", "run", "Signed", "--wait", "--json");
    expect([answered.code, contents(JSON.parse(answered.stdout).history)]).toEqual([
      0,
      [...relayed("ask Cy"), "Signed"],
    ]);
    expect(await command("runs", "--delete", "early")).toMatchObject({ code: 0, stdout: "early\n" });
    expect(await valkey.dump("troupe:*:early")).toEqual({});
    const printed = JSON.stringify([early, asked, listed, answered, worker.seen]);
    for (const secret of [apiKey, password]) expect(printed).not.toContain(secret);
  });

  test("serve a YAML workflow, and cancel and resume its run", async () => {
    const nodes = [workflowNode("human", "Ask", { description: "Go on?" }), literal("End", "The end")];
    await valkey.worker([], { file: save(graph(nodes, edges("Ask>End"))) });
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "tides" });
    expect((await cluster.result("run")).reason).toBe("waiting");
    expect(JSON.parse((await command("cancel", "run", "--json")).stdout).reason).toBe("aborted");
    expect((await command("resume", "run", "--wait")).code).toBe(3);
    await cluster.answer("run", "Yes");
    expect(await cluster.result("run")).toMatchObject({ reason: "done", output: "The end", outputs: { Ask: ["Yes"] } });
  });

  test("refuse a known id with another idea, and exit with 1 for a run that has failed", async () => {
    await valkey.serve(team(role("Ann", () => Promise.reject(new Error("Out of ink")))));
    const failed = { code: 1, stderr: expect.stringContaining("Out of ink") };
    expect(await command("submit", "tides", "--id", "run", "--wait")).toMatchObject(failed);
    expect(await command("submit", "tides", "--id", "run")).toMatchObject(failed);
    expect(await command("cancel", "run")).toMatchObject(failed);
    const refused = { code: 2, stdout: "", stderr: expect.stringContaining("another idea") };
    expect(await command("submit", "waves", "--id", "run")).toMatchObject(refused);
  });

  test("refuse a tool with a reason that reads as a yes", async () => {
    let sent = 0;
    const tools = [toolOf("send", () => ++sent, { approval: true })];
    const model = scriptedModel([toolCall("send"), "Not sent"]);
    await valkey.serve(team(role("Ann", (ctx) => ctx.ask("Send", { tools }))), { config: model.config });
    expect((await command("submit", "go", "--id", "run", "--wait")).stderr).toContain("answer run REASON --refuse");
    const { stdout } = await command("answer", "run", "OK thanks", "--refuse", "--wait");
    expect([stdout, sent, JSON.stringify(model.calls[1])]).toEqual([
      "Not sent\n",
      0,
      expect.stringContaining("OK thanks"),
    ]);
  });

  test("approve a tool with other arguments", async () => {
    const tools = [{ ...adder, approval: true }];
    const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), ({ prompt }) => prompt.split("\n").at(-1)]);
    await valkey.serve(team(role("Ann", (ctx) => ctx.ask("Add", { tools }))), { config: model.config });
    await valkey.client().submit({ id: "run", idea: "go" });
    await valkey.client().result("run");
    const refused = { code: 2, stderr: expect.stringContaining("still open") };
    expect(await command("answer", "run", "a=5", "--edit")).toMatchObject(refused);
    expect((await command("answer", "run", '{"a":5,"b":2}', "--edit", "--wait")).stdout).toBe("7\n");
  });

  test("hold a run to the worker's --investment", async () => {
    const model = await echoModel();
    writeRelay();
    await valkey.worker(["--investment", "0"]);
    const { stdout } = await command("submit", "tides", "--investment", "5", "--wait", "--json");
    expect([JSON.parse(stdout).reason, model.prompts()]).toEqual(["budget", []]);
  });

  test("never ask for consent at a worker's terminal, where `troupe run` does", async () => {
    await echoModel();
    const args = [`${checkout}/tests/support/mcp-server.mjs`, "S", "look"];
    const tooling = [{ type: "mcp_local", config: { command: process.execPath, args } }];
    const file = save(graph([agent("A", "m", { tooling })]));
    const alone = troupeOnTerminal(["run", file, "tides"]);
    await until(() => expect(alone.seen.stdout).toContain("Allow it?"));
    alone.child.stdin.write("yes\n");
    expect((await alone).stdout).toContain("TIDES");

    const worker = troupeOnTerminal(["worker", file, "--redis", valkey.url]);
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "tides" });
    await expect(cluster.result("run")).rejects.toMatchObject({ code: "NO_CONSENT" });
    expect(worker.seen.stdout).not.toContain("Allow it?");
  });

  test("keep a workflow's memory while its run waits, so that no passage is embedded twice", async () => {
    const embedded = [];
    const server = await startServer(({ body }, response) => {
      if (!body.input) return `This is what was noted in call ${server.requests.length}.`;
      embedded.push(...body.input);
      sendJson(response, 200, { data: body.input.map((_, index) => ({ index, embedding: [1, 0] })) });
    });
    write("config2.yaml", JSON.stringify(server.config()));
    write("docs/sea.md", "The sea rises twice a day.");
    const embedding = { provider: "openai", model: "e", base_url: server.url };
    const memory = [
      { name: "docs", type: "file", config: { file_sources: [{ path: "docs" }], embedding } },
      { name: "notes", type: "simple", config: { embedding } },
    ];
    const reader = (id) => agent(id, "m", { memories: [{ name: "docs" }, { name: "notes" }] });
    const nodes = [reader("First"), reader("Second"), workflowNode("human", "Ask"), reader("Last")];
    await valkey.worker([], { file: save(graph(nodes, edges("First>Second Second>Ask Ask>Last"), { memory })) });
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "tides" });
    await cluster.result("run");
    await cluster.answer("run", "Go on");
    expect((await cluster.result("run")).reason).toBe("done");
    expect(JSON.stringify(server.requests.at(-1).body.messages)).toContain("The sea rises");
    expect(embedded.filter((text) => text.includes("The sea rises"))).toHaveLength(1);
    expect(embedded.filter((text) => /^Input: .*tides.*\nOutput: /.test(text))).toHaveLength(1);
  });

  test("export a run, which is then resumed, replayed and forked as a folder", async () => {
    const model = await echoModel();
    writeRelay();
    const worker = await valkey.worker();
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "ask Cy" });
    await cluster.result("run");
    worker.child.kill("SIGTERM");
    await worker.exit();
    await cluster.answer("run", "Signed");
    expect(await command("export", "run")).toMatchObject({ code: 0, stdout: "storage/run\n" });
    const resumed = await troupe(["run", "team.mjs", "--recover-path", "storage/run", "--json"]);
    expect(contents(JSON.parse(resumed.stdout).history)).toEqual([...relayed("ask Cy"), "Signed"]);
    expect(await troupe(["replay", "team.mjs", "storage/run"])).toMatchObject({ code: 0 });
    expect(await troupe(["fork", "storage/run", "--round", "2", "--storage", "forked"])).toMatchObject({ code: 0 });
    expect((await troupe(["run", "team.mjs", "--recover-path", "forked"])).code).toBe(3);
    expect(model.prompts().slice(2)).toEqual(["three ask Cy", "three ask Cy"]);
  });

  test("inspect a run while it is queued, streams and waits, and answer it", async () => {
    const rest = deferred();
    await echoModel({}, async ({ number, prompt }, response) => {
      if (number > 1) return prompt.toUpperCase();
      startStream(response).write(delta("ONE ASK "));
      await rest.promise;
      response.end(delta("CY", "stop") + event("[DONE]"));
    });
    writeRelay();
    await valkey.client().submit({ id: "run", idea: "ask Cy" });
    const inspector = await inspecting(["inspect", "--redis", valkey.url]);
    const run = await inspector.watch();
    expect(run.run).toMatchObject({ key: "run", state: "queued", idea: "ask Cy" });
    await valkey.worker();
    await until(() => expect(Object.values(run.streams)).toEqual(["ONE ASK "]));
    rest.resolve();
    await until(() => expect([run.run.reason, run.questions.length]).toEqual(["waiting", 1]));
    expect((await run.answer(run.questions[0].id, "Signed")).status).toBe(204);
    await until(() =>
      expect([run.run.reason, contents(run.messages)]).toEqual(["done", [...relayed("ask Cy"), "Signed"]]),
    );
    expect(JSON.stringify([run, inspector.command.seen])).not.toContain(password);
  });

  test.each([
    ["submit go", 2, "Say where Valkey is"],
    ["submit go --redis BROKEN", 2, "expected an address"],
    ["submit go --redis CLOSED", 1, "Cannot reach Valkey"],
    ["runs --redis WRONG", 1, "Check the address and the password"],
    ["submit go --id a/b --redis URL", 2, "letters, digits"],
    ["answer nobody Yes --redis URL", 2, "has no run nobody"],
    ["worker absent.mjs --redis URL", 2, "no such file"],
    ["worker team.mjs --concurrency 0 --redis URL", 2, "--concurrency"],
    ["worker team.mjs --keep 7 --redis URL", 2, "with its unit"],
  ])("refuse %s", async (line, code, message) => {
    const urls = {
      URL: valkey.url,
      WRONG: valkey.url.replace(password, `${password}x`),
      BROKEN: valkey.url.replace(password, `${password}/#`),
      CLOSED: urlAt(await freePort()),
    };
    const refused = await troupe(
      line.split(" ").map((word) => urls[word] ?? word),
      { env: { TROUPE_REDIS: undefined } },
    );
    expect(refused).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(message) });
    expect(refused.stderr).not.toContain(password);
  });
});
