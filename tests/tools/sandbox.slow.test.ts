import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { hasSandbox, inAction } from "../support/sandbox.js";
import { askOnce, role, team, write } from "../support/teams.js";
import { useTools } from "../support/tools.js";

async function exec(program, sandbox = {}) {
  const { value, error } = await inAction((ctx) => ctx.exec(program), { config: { sandbox } });
  return value ?? error;
}
const python = (code, sandbox) => exec({ language: "python", code }, sandbox);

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

  test("refuses a folder outside the workspace, and code with no language", async () => {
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

  test("only the workspace and its own scratch space can be written", async () => {
    const command =
      'for d in / /usr /usr/lib /etc /dev "$(dirname "$(which python3)")" /tmp .; do touch $d/troupe-probe 2>/dev/null && echo $d; done';
    expect([(await exec({ command })).stdout, existsSync("/tmp/troupe-probe")]).toEqual(["/tmp\n.\n", false]);
  });

  test("the parent's environment cannot be read from /proc", async () => {
    vi.stubEnv("MY_PASSWORD", "swordfish");
    const { stdout } = await exec({ command: "cat /proc/*/environ" });
    expect([stdout.includes("PATH="), stdout.includes("swordfish")]).toEqual([true, false]);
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

  test("the config's consent runs code, with a warning", async () => {
    hideBubblewrap();
    write("config2.yaml", "sandbox:\n  Allow-Unsandboxed: yes\n");
    const { value, warnings } = await inAction((ctx) => ctx.exec({ command: "echo ran" }));
    expect([value, warnings]).toMatchObject([{ stdout: "ran\n" }, [{ code: "UNSANDBOXED" }]]);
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
