import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeEach, expect, test, vi } from "vitest";
import { checkout, node } from "./cli.js";
import { inAction, processesWith, useOnly } from "./sandbox.js";
import { serve } from "./server.js";
import { write } from "./teams.js";

/** A `sleep` command that can be told from every other process by its argument. */
function sleeper() {
  const seconds = `100.${Math.random().toFixed(12).slice(2)}`;
  return {
    command: `sleep ${seconds}`,
    hasStarted: () => vi.waitUntil(() => processesWith(`sleep\0${seconds}`).length > 0, 20_000),
    isGone: () => vi.waitFor(() => expect(processesWith(seconds)).toEqual([]), 10_000),
  };
}

/** What every backend must do, and a check of each guarantee that it declares. */
export function sandboxContract(backend) {
  const { guarantees } = backend;

  function run(body, sandbox = {}, runOptions = {}) {
    return inAction(
      body,
      { config: { sandbox: { allow_unsandboxed: !guarantees.fileConfinement, ...sandbox } } },
      runOptions,
    );
  }

  async function exec(program, sandbox = {}) {
    const { value, error } = await run((ctx) => ctx.exec(program), sandbox);
    return value ?? error;
  }

  const python = (code, sandbox) => exec({ language: "python", code }, sandbox);

  beforeEach(async ({ skip }) => {
    const opened = await backend.open(process.cwd());
    // CI sets this variable, so that a missing sandbox fails there.
    if ("unavailable" in opened && !process.env.TROUPE_REQUIRE_SANDBOX) skip(opened.unavailable);
    useOnly(backend);
  });

  test("reports the exit code and both output streams", async () => {
    const { value } = await run(async (ctx) => [
      await ctx.exec({ command: "echo é; echo oh >&2; exit 3" }),
      await ctx.exec({ command: "kill -TERM $$" }),
      await ctx.exec({ command: ["no-such-program"] }),
    ]);
    expect(value[0]).toEqual({ exitCode: 3, stdout: "é\n", stderr: "oh\n" });
    expect(value.slice(1)).toMatchObject([
      { exitCode: 143 },
      { exitCode: 127, stderr: expect.stringContaining("no-such-program") },
    ]);
  });

  test("takes input, a folder, and arguments that no shell reads", async () => {
    mkdirSync("workspace/app", { recursive: true });
    const { workspacePath } = await backend.open(join(process.cwd(), "workspace"));
    const command = ["sh", "-c", 'cat; pwd; echo "$0"', "$(id) ; x"];
    expect(await exec({ command, input: "in\n", cwd: "app" })).toEqual({
      exitCode: 0,
      stdout: `in\n${workspacePath}/app\n$(id) ; x\n`,
      stderr: "",
    });
  });

  test("can read and write the workspace", async () => {
    write("workspace/in.txt", "hello");
    await exec({ command: "mkdir out; cp in.txt out/" });
    expect(readFileSync("workspace/out/in.txt", "utf8")).toBe("hello");
  });

  test("passes the caller's variables, and none of the parent's", async () => {
    vi.stubEnv("OPENAI_API_KEY", "swordfish");
    const { stdout } = await exec({ command: ["env"], env: { ADDED: "a b", LANG: "C" } });
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining(["ADDED=a b", "LANG=C", expect.stringMatching(/^PATH=/)]),
    );
    for (const text of ["OPENAI_API_KEY", "swordfish", `HOME=${process.env.HOME}`]) expect(stdout).not.toContain(text);
  });

  test("stops a program and its children at the timeout, and keeps what it had printed", async () => {
    const { command, isGone } = sleeper();
    expect(await exec({ command: `echo early; setsid ${command} & ${command} & wait` }, { timeout: 1 })).toMatchObject({
      stdout: "early\n",
      stoppedBy: "time",
    });
    await isGone();
  });

  test("stops a program at the limit on output", async () => {
    const { stdout, stoppedBy } = await exec({ command: "echo first; yes" });
    expect([stoppedBy, stdout.length < 101_000, stdout]).toEqual([
      "output",
      true,
      expect.stringMatching(/^first\n.*characters cut/s),
    ]);
  });

  test("kills a program's children when it ends, and when the run is cancelled", async () => {
    const { command, hasStarted, isGone } = sleeper();
    const background = `${guarantees.processCleanup ? "setsid " : ""}nohup ${command} >/dev/null 2>&1 &`;
    expect((await exec({ command: background })).exitCode).toBe(0);
    await isGone();

    const controller = new AbortController();
    const cancelled = run((ctx) => ctx.exec({ command: `${background} wait` }), {}, { signal: controller.signal });
    await hasStarted();
    controller.abort();
    expect((await cancelled).reason).toBe("aborted");
    await isGone();
  });

  test("rebuilds a Python session in a copy of the workspace, then switches to the real one", async () => {
    const { value } = await run(async (ctx) => {
      const first = await ctx.runCell("log = open('log', 'a', 1); _ = log.write('first\\n')");
      // This cell takes the session, so the next one needs a rebuild.
      await ctx.runCell("1", { after: [first] });
      return ctx.runCell("_ = log.write('last\\n')", { after: [first] });
    });
    expect([value.error, readFileSync("workspace/log", "utf8")]).toEqual([undefined, "first\nlast\n"]);
  });

  test("needs consent unless it confines both files and the network", async () => {
    const { error } = await run((ctx) => ctx.exec({ command: ": > ran" }), { allow_unsandboxed: false });
    expect([error?.code, readdirSync("workspace")]).toEqual(
      guarantees.fileConfinement && guarantees.networkIsolation ? [undefined, ["ran"]] : ["NO_SANDBOX", []],
    );
  });

  if (guarantees.fileConfinement)
    test("a file outside the workspace is out of reach, also through a link", async () => {
      const secret = write("secret.txt", "swordfish");
      mkdirSync("workspace");
      symlinkSync(secret, "workspace/link");
      const { stdout, stderr } = await exec({
        command: `cat ${secret} ../secret.txt link /proc/1/root${secret}; echo x > link; echo x > ${secret}`,
      });
      expect([
        stdout,
        stderr.match(/No such file|denied|not permitted|Read-only/g).length,
        readFileSync(secret, "utf8"),
      ]).toEqual(["", 6, "swordfish"]);
      expect((await exec({ command: `cat ${secret}; echo x > ${secret}` }, { readable: [secret] })).stdout).toBe(
        "swordfish",
      );
      expect(readFileSync(secret, "utf8")).toBe("swordfish");
    });

  if (guarantees.fileConfinement)
    test("a program with a root sees only that folder, and cannot change its .git", async () => {
      write("workspace/other.txt", "swordfish");
      write("workspace/app/.git/config", "before");
      const { stdout } = await exec({
        command: "cat ../other.txt; echo x > .git/config; cat .git/config",
        root: "app",
      });
      expect(stdout).toBe("before");
    });

  if (guarantees.networkIsolation)
    test("a loopback server is out of reach, unless the network is allowed", async () => {
      const seen = vi.fn((_, response) => response.end("hello"));
      const code = `import urllib.request as r; print(r.urlopen("${(await serve(seen)).url}").read().decode())`;
      expect([(await python(code)).stderr, seen.mock.calls.length]).toEqual([
        expect.stringMatching(/Connection refused|not permitted/),
        0,
      ]);
      expect((await python(code, { allow_network: "true" })).stdout).toBe("hello\n");

      const needing = { language: "python", code, network: true };
      expect((await exec(needing)).code).toBe("NO_CONSENT");
      expect((await exec(needing, { allow_network: true })).stdout).toBe("hello\n");
    });

  if (guarantees.memoryLimit)
    test("limits memory, for one process and for all together", async () => {
      expect((await python("x = bytearray(300 * 2**20)", { memory_mb: 100 })).stderr).toContain("MemoryError");
      const code = "import os, time\nos.fork(); os.fork()\nx = b'x' * (50 * 2**20)\ntime.sleep(100)";
      expect(await python(code, { memory_mb: 100 })).toMatchObject({ stoppedBy: "memory" });
    });

  if (guarantees.processLimit)
    test("limits the number of processes", async () => {
      expect(await exec({ command: "for i in $(seq 600); do sleep 100 & done; wait" })).toMatchObject({
        stoppedBy: "processes",
      });
    });

  if (guarantees.processCleanup)
    test("leaves no process behind when Troupe is killed", async () => {
      const { command, hasStarted, isGone } = sleeper();
      write(
        "run.mjs",
        `import { Action, Role } from "troupe";
      import { backends } from "${pathToFileURL(join(checkout, "dist/src/tools/sandbox/backends/index.js"))}";
      for (const other of backends) if (other.name !== "${backend.name}") other.open = async () => ({ unavailable: "" });
      class A extends Action { run = (ctx) => ctx.exec({ command: "setsid nohup ${command} >/dev/null 2>&1 & sleep 100" }); }
      await new Role({ actions: [new A()] }).run("go");`,
      );
      const { child } = node(["run.mjs"]);
      await hasStarted();
      child.kill("SIGKILL");
      await isGone();
    });
}
