import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { checkSetUp } from "../../actions/project/open.js";
import { toArgv } from "../../src/tools/sandbox/shell.js";
import { inAction, pretendPlatform } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const python = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();
const failing = (path, message) => chmodSync(write(path, `#!/bin/sh\necho '${message}' >&2; exit 1`), 0o755);

async function exec(program, sandbox = { allow_unsandboxed: true }) {
  const { value, error } = await inAction((ctx) => ctx.exec(program), { config: { sandbox } });
  return value ?? error;
}

test
  .runIf(process.platform === "linux")
  .each([
    "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
    "bwrap: setting up uid map: Permission denied",
  ])("after %s, the error names AppArmor's profile and not an installation", async (said) => {
  failing("bin/bwrap", said);
  vi.stubEnv("PATH", `${resolve("bin")}:${process.env.PATH}`);
  const { code, message } = await exec({ command: "true" }, {});
  expect([code, message]).toEqual(["NO_SANDBOX", expect.stringMatching(/AppArmor.*bwrap-userns-restrict/)]);
  expect(message).not.toContain("install");
});

describe("a python3 that is only a stub", () => {
  test("does not stop JavaScript, and is named when Python is needed", async () => {
    failing("stubs/python3", "Install the developer tools");
    vi.stubEnv("PATH", resolve("stubs"));
    expect((await exec({ language: "javascript", code: "console.log(1)" })).stdout).toBe("1\n");
    expect(await exec({ language: "python", code: "" })).toMatchObject({
      code: "MISSING_DEPENDENCY",
      message: expect.stringMatching(/stubs\/python3 does not run \(Install the developer tools\).*sandbox\.python/),
    });
  });

  test("is passed over for a real one, unless the config names it", async () => {
    failing("stubs/python3", "Install the developer tools");
    mkdirSync("real");
    symlinkSync(python, "real/python");
    vi.stubEnv("PATH", `${resolve("stubs")}:${resolve("real")}`);
    expect((await exec({ language: "python", code: "print(1)" })).stdout).toBe("1\n");
    const sandbox = { allow_unsandboxed: true, python: "stubs/python3" };
    expect((await exec({ command: "true" }, sandbox)).code).toBe("MISSING_DEPENDENCY");
  });
});

describe("on Windows", () => {
  test("a program gets PATHEXT, and python3 is the Python that was found", async () => {
    mkdirSync("real");
    symlinkSync(python, "real/python");
    vi.stubEnv("PATH", resolve("real"));
    vi.stubEnv("PATHEXT", ".EXE;.CMD");
    pretendPlatform("win32");
    const command = ["python3", "-c", "import os; print(os.environ['PATHEXT'])"];
    expect((await exec({ command })).stdout).toBe(".EXE;.CMD\n");
  });

  test("the company refuses to run checks before any model call, and names the remedies", async () => {
    pretendPlatform("win32");
    const model = scriptedModel([]);
    const { error } = await inAction(checkSetUp, { config: model.config });
    expect([error.message, model.calls]).toEqual([expect.stringMatching(/WSL 2.*--no-run-tests/), []]);
  });

  test.skipIf(spawnSync("pwsh", ["-Version"]).error)("PowerShell gives the exit codes of a POSIX shell", () => {
    pretendPlatform("win32");
    const lines = ["echo ok # note", "no-such-program", `python3 -c 'import sys; sys.exit(3)'`, "Get-Item missing"];
    const commands = lines.map((line) => toArgv(line, python).slice(1));
    vi.restoreAllMocks();
    const env = { ...process.env, POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };
    expect(commands.map((args) => spawnSync("pwsh", args, { env }).status)).toEqual([0, 127, 3, 1]);
  });
});
