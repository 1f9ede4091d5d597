import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { runProjectTests } from "../../actions/checks/test-results.js";
import { askAtConsole } from "../../src/human/console.js";
import { bubblewrapBackend } from "../../src/tools/sandbox/backends/bubblewrap.js";
import { hostBackend } from "../../src/tools/sandbox/backends/host.js";
import { runtimeBackend } from "../../src/tools/sandbox/backends/runtime/index.js";
import { proveConfinement } from "../../src/tools/sandbox/backends/runtime/proof.js";
import { hasSandbox, inAction, useOnly } from "../support/sandbox.js";
import { sandboxContract } from "../support/sandbox-contract.js";
import { serve } from "../support/server.js";
import { write } from "../support/teams.js";
import { inApp, put, statuses } from "../support/test-results.js";
import { runTrialOn } from "../support/trial.js";

vi.mock("../../src/human/console.js", async (original) => ({ ...(await original()), askAtConsole: vi.fn() }));

const server = {
  "package.json": '{ "scripts": { "start": "node server.js" } }',
  "server.js": `const http = require("node:http");
const server = http.createServer((request, response) => response.end("hi"));
server.listen(0, "127.0.0.1");`,
};
const answer = { requests: ["GET /"] };

describe("the contract of the sandbox-runtime backend", () => sandboxContract(runtimeBackend));

describe.runIf(hasSandbox)("the sandbox-runtime backend", () => {
  beforeEach(() => useOnly(runtimeBackend));

  test("gives each program a temporary folder of its own, and no shared one", async () => {
    const command =
      'echo "$TMPDIR"; ls -A "$TMPDIR"; mktemp >&2 && for d in /tmp /tmp/claude; do [ ! -w $d ] || echo $d; done';
    const { value } = await inAction(async (ctx) => [await ctx.exec({ command }), await ctx.exec({ command })]);
    const folders = value.map(({ stdout }) => stdout.trim());
    expect(value).toMatchObject(
      Array(2).fill({ exitCode: 0, stdout: expect.stringMatching(/^\S+troupe-scratch-\w+\n$/) }),
    );
    expect(folders[0]).not.toBe(folders[1]);
    await vi.waitFor(() => expect(folders.filter(existsSync)).toEqual([]), 10_000);
  });

  test("works in a folder with quotes and wildcards in its name, inside a readable one", async () => {
    const workspace = resolve(`it's "a" [1] *?`);
    write("data.txt", "data");
    const command = `cp ../data.txt .; echo x > ../data.txt; python3 -c 'import os; print(os.environ["PYTHONPATH"])'`;
    const { value } = await inAction((ctx) => ctx.exec({ command, env: { PYTHONPATH: "src:/workspace/src" } }), {
      workspace,
      config: { sandbox: { readable: ["."] } },
    });
    expect([`${workspace}/data.txt`, "data.txt"].map((path) => readFileSync(path, "utf8"))).toEqual(["data", "data"]);
    expect(value.stdout).toBe(`src:${existsSync("/workspace") ? "/workspace" : workspace}/src\n`);
  });

  test("keeps apart the network settings of runs in one process, and adds no handler to it", async () => {
    const handlers = () => ["exit", "SIGINT", "SIGTERM"].map((name) => process.listenerCount(name));
    const before = handlers();
    const { url } = await serve((_, response) => response.end());
    const code = `fetch("${url}").then(() => console.log("open"), () => console.log("closed"))`;
    const runs = [true, false].map((allow_network) =>
      inAction((ctx) => ctx.exec({ language: "javascript", code }), {
        workspace: `workspace-${allow_network}`,
        config: { sandbox: { allow_network } },
      }),
    );
    expect((await Promise.all(runs)).map(({ value }) => value?.stdout)).toEqual(["open\n", "closed\n"]);
    expect(handlers()).toEqual(before);
  });

  test("lets the company start a server and send it requests", async () => {
    expect((await runTrialOn(server, { answer })).verdicts).toEqual(["server passed"]);
  });
});

describe.runIf(hasSandbox)("the proof of confinement", () => {
  const proveWith = async (backend, change = () => ({})) => {
    const launcher = await backend.open(process.cwd());
    return proveConfinement((options) => launcher.start({ ...options, ...change(options) }));
  };

  test.each([
    [
      "read a file outside the workspace",
      ({ readable, workspace }) => ({ readable: [...readable, resolve(workspace, "..")] }),
    ],
    ["changed a read-only folder", () => ({ readOnly: [] })],
    ["reached a server on loopback", () => ({ allowNetwork: true })],
  ])("fails if a program %s", async (leak, change) => {
    await expect(proveWith(runtimeBackend, change)).rejects.toThrow(new RegExp(`a test program ${leak}$`));
  });

  test("fails with no sandbox, and if the program does not run", async () => {
    await expect(proveWith(hostBackend)).rejects.toThrow("wrote outside the workspace");
    await expect(proveWith(runtimeBackend, () => ({ command: ["true"] }))).rejects.toThrow("does not work here");
  });
});

describe.runIf(hasSandbox)("where localhost is the machine's own, as on macOS", () => {
  const tests = {
    "a.test.js": 'require("node:test")("serves", () => require("node:net").createServer().listen(0).close());',
  };

  // Stands in for Seatbelt: without allowLoopback, Node fails to listen as it does there.
  beforeEach(async () => {
    const launcher = await bubblewrapBackend.open(process.cwd());
    const deny =
      'require("net").Server.prototype.listen = () => { throw new Error("listen EPERM: operation not permitted") }';
    const preload = write("deny.cjs", deny);
    const start = (options) =>
      launcher.start({
        ...options,
        readable: [...options.readable, preload],
        env: { ...options.env, NODE_OPTIONS: options.allowLoopback ? "" : `--require ${preload}` },
      });
    vi.spyOn(bubblewrapBackend, "open").mockResolvedValue({ workspacePath: "/workspace", sharesLoopback: true, start });
  });

  test("a server and its tests are unverified without consent, and not failed", async () => {
    const remedy = expect.stringContaining("allow_loopback: true");
    expect((await runTrialOn(server, { answer })).evidence).toMatchObject([
      { check: "server", status: "unverified", summary: remedy },
    ]);
    put(tests);
    expect(await inApp(runProjectTests)).toMatchObject({ tests: [], lacks: remedy });
  });

  test("the config gives consent, and so does one yes at the terminal", async () => {
    const { verdicts } = await runTrialOn(server, { answer, sandbox: { allow_loopback: true } });
    expect(verdicts).toEqual(["server passed"]);
    for (const stream of [process.stdin, process.stderr]) {
      const { isTTY } = stream;
      stream.isTTY = true;
      onTestFinished(() => void Object.assign(stream, { isTTY }));
    }
    askAtConsole.mockResolvedValue("yes");
    put(tests);
    const results = await inApp(async (folder) => [await runProjectTests(folder), await runProjectTests(folder)]);
    expect(results.map(statuses)).toEqual(Array(2).fill({ "a.test.js > serves": "passed" }));
    expect(askAtConsole).toHaveBeenCalledOnce();
  });
});
