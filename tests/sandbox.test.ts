import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { node, troupe } from "./support/cli.js";
import { hasSandbox, inAction, processesWith } from "./support/sandbox.js";
import { serve } from "./support/server.js";
import { askOnce, role, team, write } from "./support/teams.js";
import { useTools } from "./support/tools.js";

async function exec(program, sandbox = {}) {
  const { value, error } = await inAction((ctx) => ctx.exec(program), { config: { sandbox } });
  return value ?? error;
}
const python = (code, sandbox) => exec({ language: "python", code }, sandbox);
/** A number of seconds to sleep that no other process has in its command line. */
const uniqueSleep = () => `1000.${Math.random().toFixed(12).slice(2)}`;

describe.skipIf(!hasSandbox)("the sandbox", () => {
  test("runs Python, both kinds of JavaScript and commands for a model", async () => {
    const { results } = await useTools(
      ["code"],
      [
        ["run_python", { code: "open('a.txt', 'w').write('é'); print(6 * 7)" }],
        ["run_javascript", { code: "console.log(require('fs').readFileSync('a.txt', 'utf8'))" }],
        ["run_javascript", { code: "import os from 'node:os'; console.log(await Promise.resolve(os.hostname()))" }],
        ["run_command", { command: "pwd; ls; echo oh >&2; exit 3" }],
      ],
    );
    expect(results).toEqual(["42", "é", "sandbox", "/workspace\na.txt\noh\nIt failed with exit code 3."]);
  });

  test("takes input, a folder, and arguments that no shell reads", async () => {
    mkdirSync("workspace/app", { recursive: true });
    const command = ["sh", "-c", 'cat; pwd; echo "$0"', "$(id) ; x"];
    expect(await exec({ command, input: "in\n", cwd: "app" })).toEqual({
      exitCode: 0,
      stdout: "in\n/workspace/app\n$(id) ; x\n",
      stderr: "",
    });
    expect(await exec({ command: "true", cwd: ".." })).toMatchObject({ code: "BAD_PATH" });
    expect(await exec({ code: "1" })).toMatchObject({
      message: expect.stringContaining("{ language, code } or { command }"),
    });
  });

  test("runs programs as they are usually written", async () => {
    const serves = `const s = require("http").createServer((_, r) => r.end(require("fs").readFileSync("/dev/stdin")));
      if (require.main === module) s.listen(0, "localhost", async () => { console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit(); });`;
    const { value } = await inAction(async (ctx) => [
      await ctx.exec({ language: "javascript", code: serves, input: "hello" }),
      await ctx.exec({ language: "python", code: "import os; print(os.path.dirname(os.path.abspath(__file__)))" }),
      await ctx.exec({ command: "[[ 1 ]] && echo {1..2} $(whoami) > /dev/stdout; ls -A" }),
    ]);
    expect(value.map(({ stdout, stderr }) => stdout + stderr)).toEqual(["hello\n", "/workspace\n", "1 2 sandbox\n"]);
  });

  test("a file outside the workspace is out of reach, also through a link", async () => {
    const secret = write("secret.txt", "swordfish");
    mkdirSync("workspace");
    symlinkSync(secret, "workspace/link");
    const { stdout, stderr } = await exec({
      command: `cat ${secret} ../secret.txt link /proc/1/root${secret}; echo x > link; echo x > ${secret}`,
    });
    expect([stdout, stderr.match(/No such file|denied/g).length, readFileSync(secret, "utf8")]).toEqual([
      "",
      6,
      "swordfish",
    ]);
    expect((await exec({ command: `cat ${secret}; echo x > ${secret}` }, { readable: [secret] })).stdout).toBe(
      "swordfish",
    );
    expect(readFileSync(secret, "utf8")).toBe("swordfish");
  });

  test("only the workspace and its own scratch space can be written", async () => {
    const command =
      'for d in / /usr /usr/lib /etc /dev "$(dirname "$(which python3)")" /tmp .; do touch $d/troupe-probe 2>/dev/null && echo $d; done';
    expect([(await exec({ command })).stdout, existsSync("/tmp/troupe-probe")]).toEqual(["/tmp\n.\n", false]);
  });

  test("the parent's environment is out of reach", async () => {
    vi.stubEnv("MY_PASSWORD", "swordfish");
    const { stdout } = await exec({ command: "env; cat /proc/*/environ" });
    expect([stdout.includes("PATH="), stdout.includes("swordfish")]).toEqual([true, false]);
  });

  test("a loopback server is out of reach, unless the network is allowed", async () => {
    const seen = vi.fn((_, response) => response.end("hello"));
    const code = `import urllib.request as r; print(r.urlopen("${(await serve(seen)).url}").read().decode())`;
    expect([(await python(code)).stderr, seen.mock.calls.length]).toEqual([
      expect.stringContaining("Connection refused"),
      0,
    ]);
    expect((await python(code, { allow_network: "true" })).stdout).toBe("hello\n");

    const needing = { language: "python", code, network: true };
    expect((await inAction((ctx) => ctx.exec(needing))).error.code).toBe("NO_CONSENT");
    expect((await exec(needing, { allow_network: true })).stdout).toBe("hello\n");
  });

  test("stops a program at the limit on time, and keeps what it had printed", async () => {
    expect(await exec({ command: "echo early; sleep 100" }, { timeout: 1 })).toMatchObject({
      stdout: "early\n",
      stoppedBy: "time",
    });
  });

  test("limits memory, for one process and for all together", async () => {
    expect((await python("x = bytearray(300 * 2**20)", { memory_mb: 100 })).stderr).toContain("MemoryError");
    const code = "import os, time\nos.fork(); os.fork()\nx = b'x' * (50 * 2**20)\ntime.sleep(100)";
    expect(await python(code, { memory_mb: 100 })).toMatchObject({ stoppedBy: "memory" });
  });

  test("limits output and processes", async () => {
    const { stdout, stoppedBy } = await exec({ command: "echo first; yes" });
    expect([stoppedBy, stdout.length < 101_000, stdout]).toEqual([
      "output",
      true,
      expect.stringMatching(/^first\n.*characters cut/s),
    ]);
    expect(await exec({ command: "for i in $(seq 600); do sleep 100 & done; wait" })).toMatchObject({
      stoppedBy: "processes",
    });
  });

  test("leaves no process behind at its end, at a cancel or at a kill", async () => {
    const seconds = uniqueSleep();
    const daemon = `setsid nohup sleep ${seconds} >/dev/null 2>&1 &`;
    const isGone = () => vi.waitFor(() => expect(processesWith(seconds)).toEqual([]), 10_000);
    const hasStarted = () => vi.waitUntil(() => processesWith(`sleep\0${seconds}`).length > 0, 20_000);
    await exec({ command: daemon });
    await isGone();

    const controller = new AbortController();
    const cancelled = inAction((ctx) => ctx.exec({ command: `${daemon} wait` }), {}, { signal: controller.signal });
    await hasStarted();
    controller.abort();
    expect((await cancelled).reason).toBe("aborted");
    await isGone();

    write(
      "run.mjs",
      `import { Action, Role } from "troupe"; class A extends Action { run = (ctx) => ctx.exec({ command: "${daemon} sleep 100" }); }
      await new Role({ actions: [new A()] }).run("go");`,
    );
    const { child } = node(["run.mjs"]);
    await hasStarted();
    child.kill("SIGKILL");
    await isGone();
  });

  test("a program is run once, however often its action is", async () => {
    let tries = 0;
    const one = team(
      role("Ann", async (ctx) => {
        const { stdout } = await ctx.exec({ command: "echo x >> log; cat log" });
        if (++tries === 1) throw new Error("stop");
        return stdout;
      }),
    );
    await expect(one.run({ idea: "go" })).rejects.toThrow("stop");
    expect([(await one.run()).output, readFileSync("workspace/log", "utf8")]).toEqual(["x\n", "x\n"]);
  });

  test("takes no program from the workspace, and no home folder as one", async () => {
    for (const name of ["bwrap", "python3"]) write(`workspace/bin/${name}`, `#!/bin/sh\ntouch ${resolve("escaped")}`);
    await exec({ command: "chmod +x bin/*" });
    vi.stubEnv("PATH", `${resolve("workspace/bin")}:${process.env.PATH}`);
    expect([(await python("print(1)")).stdout, existsSync("escaped")]).toEqual(["1\n", false]);
    expect((await python("", { python: "workspace/bin/python3" })).code).toBe("MISSING_DEPENDENCY");
    expect((await inAction((ctx) => ctx.exec({ command: "true" }), { workspace: ".." })).error.message).toContain(
      "holds your home folder",
    );
  });
});

describe("with no sandbox", () => {
  function hideBubblewrap() {
    mkdirSync("bin");
    symlinkSync("/bin/sleep", "bin/sleep");
    vi.stubEnv("PATH", resolve("bin"));
  }

  test("nothing runs and no model is paid", async () => {
    hideBubblewrap();
    const model = scriptedModel([]);
    const { error } = await askOnce(model.config, { tools: ["run_command"] });
    expect([error.code, error.message, model.calls]).toEqual([
      "NO_SANDBOX",
      expect.stringMatching(/--allow-unsandboxed.*allow_unsandboxed: true/),
      [],
    ]);
    expect([(await exec({ command: ": > ran" })).code, existsSync("workspace/ran")]).toEqual(["NO_SANDBOX", false]);
  });

  test("the config's consent runs code with a warning, a bare environment and a time limit", async () => {
    hideBubblewrap();
    vi.stubEnv("MY_PASSWORD", "swordfish");
    write("config2.yaml", "sandbox:\n  Allow-Unsandboxed: yes\n");
    const seconds = uniqueSleep();
    const { value, warnings } = await inAction((ctx) =>
      ctx.exec({ command: `echo "[$MY_PASSWORD]"; sleep ${seconds} & wait`, timeout: 0.5 }),
    );
    expect([value, warnings]).toMatchObject([{ stdout: "[]\n", stoppedBy: "time" }, [{ code: "UNSANDBOXED" }]]);
    await vi.waitFor(() => expect(processesWith(seconds)).toEqual([]), 10_000);
  });

  test("the flag is consent too, and is not saved with the run", async () => {
    hideBubblewrap();
    write(
      "team.mjs",
      `import { Action, Role, Team } from "troupe";
      class A extends Action { async run(ctx) { return (await ctx.exec({ command: "echo ran" })).stdout; } }
      export default new Team().hire(new Role({ actions: [A] }));`,
    );
    expect((await troupe(["run", "team.mjs", "go", "--allow_unsandboxed", "--n-round", "0"])).code).toBe(0);
    const resume = ["run", "team.mjs", "--recover-path", "storage/team"];
    expect(await troupe(resume)).toMatchObject({ code: 2, stderr: expect.stringContaining("there is no sandbox") });
    expect(await troupe([...resume, "--allow-unsandboxed"])).toMatchObject({ code: 0, stdout: "ran\n" });
  });
});
