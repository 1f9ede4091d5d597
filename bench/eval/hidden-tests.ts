import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, lstat, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Action, type ActionContext, type Execution, Role, Team } from "troupe";
import type { Task } from "./cases.js";

// What a task's tests may call. `run` gives a script's exit code and lines of output, and `scratch` the path of a new
// file, which is not created unless it has a text.
const preludes: Record<Task["language"], string> = {
  python: `
import os, subprocess, sys, tempfile
sys.path[:0] = [os.path.abspath(folder) for folder in (".", "src", ".packages")]

def same(got, wanted):
    if got != wanted:
        raise AssertionError(f"got {got!r}, wanted {wanted!r}")

def raises(kind, function, *args):
    try:
        function(*args)
    except kind:
        return
    raise AssertionError(f"no {kind.__name__} for {args!r}")

def run(*args):
    done = subprocess.run([sys.executable, *args], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    return done.returncode, [line.rstrip() for line in done.stdout.rstrip().splitlines()]

def scratch(text=None):
    path = os.path.join(tempfile.mkdtemp(), "data")
    if text is not None:
        with open(path, "w") as file:
            file.write(text)
    return path
`,
  javascript: `
import { deepStrictEqual as same, throws } from "node:assert";
import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";

const raises = (kind, body) => throws(body, kind);

function run(...args) {
  const { status, stdout } = spawnSync(process.execPath, args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
  return [status, stdout.trim() ? stdout.trimEnd().split("\\n").map((line) => line.trimEnd()) : []];
}

function scratch(text) {
  const path = mkdtempSync(tmpdir() + "/scratch-") + "/data";
  if (text !== undefined) writeFileSync(path, text);
  return path;
}
`,
};

interface Grade {
  readonly passed: boolean;
  /** What the tests said, if they failed. */
  readonly failure?: string;
}

/** Runs the tests on a copy of the project, so that no trace of them is left where a model works. */
export async function grade({ language, tests }: Pick<Task, "language" | "tests">, project?: string): Promise<Grade> {
  // Exit code 0 is not enough: a module that exits while it is imported gives that too.
  const marker = `end of tests ${randomUUID()}`;
  const code = `${preludes[language]}\n${tests}\n${language === "python" ? "print" : "console.log"}("${marker}")\n`;
  class RunHiddenTests extends Action {
    override async run(ctx: ActionContext): Promise<string> {
      return JSON.stringify(await ctx.exec({ language, code, timeout: 30 }));
    }
  }

  const workspace = await mkdtemp(join(tmpdir(), "troupe-grade-"));
  try {
    if (project !== undefined && existsSync(project))
      await cp(project, workspace, { recursive: true, filter: isSource });
    const team = new Team({ storage: false, workspace }).hire(new Role({ name: "Grader", actions: [RunHiddenTests] }));
    const { output } = await team.run({ idea: "Run the hidden tests." });
    const { exitCode, stdout, stderr, stoppedBy } = JSON.parse(output) as Execution;
    if (exitCode === 0 && stdout.includes(marker)) return { passed: true };
    const failure = stoppedBy ? `Stopped at the limit on ${stoppedBy}.` : stderr.trim().slice(-2000);
    return { passed: false, failure: failure || "The tests did not run to their end." };
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}

async function isSource(path: string): Promise<boolean> {
  if ([".git", "__pycache__"].includes(basename(path))) return false;
  const entry = await lstat(path);
  return entry.isFile() || entry.isDirectory();
}
