import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { node } from "../support/cli.js";
import { hasSandbox, inAction } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const pathOf = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();
const read = (path) => readFileSync(join("workspace", path), "utf8");
const copies = () => readdirSync("tmp").filter((name) => name.startsWith("troupe-copy"));

/** Each file's content, mode and time of change. */
const files = () =>
  Object.fromEntries(
    readdirSync("workspace", { recursive: true }).map((name) => {
      const stats = lstatSync(join("workspace", name));
      return [name, [stats.mode, stats.mtimeMs, stats.isFile() && readFileSync(join("workspace", name), "base64")]];
    }),
  );

const ways = {
  "the sandbox": () => {},
  "a sandbox with no overlays": () => {
    const script = `#!/bin/sh\ncase "$*" in *--overlay*) exit 1;; esac\nexec ${pathOf("bwrap")} "$@"\n`;
    chmodSync(write("bin/bwrap", script), 0o755);
    vi.stubEnv("PATH", `${resolve("bin")}:${process.env.PATH}`);
  },
  "no sandbox": () => {
    const python = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();
    mkdirSync("programs");
    // The folder of the Python that is found goes on the PATH of the cells alone.
    for (const path of [python, pathOf("sh"), pathOf("rm"), pathOf("sleep"), process.execPath])
      symlinkSync(path, join("programs", path === python ? "python3" : (path.split("/").at(-1) as string)));
    vi.stubEnv("PATH", resolve("programs"));
    write("config2.yaml", "sandbox:\n  allow_unsandboxed: true\n");
  },
};

/** Runs cells, ends the session, calls `meanwhile`, and runs one more cell. */
async function rebuilt(codes, last, meanwhile = () => {}) {
  const { value, error, warnings } = await inAction(async (ctx) => {
    const after = [];
    for (const code of codes) {
      after.push(await ctx.runCell(typeof code === "string" ? code : code(after), { after }));
      expect(after.at(-1).error).toBeUndefined();
    }
    await ctx.runCell("import os; os._exit(1)", { after });
    meanwhile();
    return ctx.runCell(last, { after });
  });
  if (error) throw error;
  return { ...value, doubts: warnings.filter(({ code }) => code === "RECOVERY").map(({ message }) => message) };
}

describe.skipIf(!hasSandbox).each(Object.keys(ways))("a session that is rebuilt in %s", (way) => {
  beforeEach(() => {
    mkdirSync("tmp");
    vi.stubEnv("TMPDIR", resolve("tmp"));
    ways[way]();
  });

  test("changes no file, whatever its cells do", async () => {
    const names = ["gone", "moved", "private", "by-shell", "by-c", "absolute", "out/report.md"];
    const put = () => names.map((name) => write(`workspace/${name}`, name));
    put();
    let before: unknown;
    const { output } = await rebuilt(
      [
        "import ctypes, os, shutil, sqlite3, subprocess\nprint(os.getcwd())",
        "os.remove('gone'); os.rename('moved', 'there'); os.chmod('private', 0o600); shutil.rmtree('out')",
        "subprocess.run('rm by-shell; echo x >> log', shell=True); ctypes.CDLL(None).unlink(b'by-c')",
        "with sqlite3.connect('a.db') as db: db.execute('create table if not exists t(n)'); db.execute('insert into t values (1)')",
        ([{ output }]) => `os.remove('${output.trim()}/absolute'); x = 42`,
      ],
      "x",
      () => {
        put();
        chmodSync("workspace/private", 0o644);
        before = files();
      },
    );
    expect([output, files(), copies()]).toEqual(["42\n", before, []]);
  });

  test("then works on the real workspace, through its paths, open files and databases", async () => {
    const { error, images, doubts } = await rebuilt(
      [
        "import os, pathlib, sqlite3\nhome = pathlib.Path.cwd(); print(home); os.makedirs('sub', exist_ok=True); os.chdir('sub')",
        "out = open('out.txt', 'w'); out.write('one '); out.flush()",
        "db = sqlite3.connect('a.db'); db.row_factory = sqlite3.Row; db.execute('pragma journal_mode = wal'); cursor = db.cursor()",
        "cursor.execute('create table if not exists t(n)'); cursor.execute('insert into t values (1)'); db.commit()",
      ],
      `out.write('two'); out.close(); cursor.execute('insert into t values (2)'); db.commit()
rows = [row['n'] for row in db.execute('select n from t')]
assert rows == [n for n, in sqlite3.connect(home / 'sub/a.db').execute('select n from t')]
(home / 'rows.png').write_text(str(rows)); open('near.txt', 'w').write((home / 'late.txt').read_text())`,
      () => write("workspace/late.txt", "late"),
    );
    expect([error, images, doubts]).toEqual([undefined, ["rows.png"], []]);
    expect(["sub/out.txt", "rows.png", "sub/near.txt"].map(read)).toEqual(["one two", "[1, 2]", "late"]);
  });

  test("keeps the functions and collations of a connection", async () => {
    const { output, error, doubts } = await rebuilt(
      [
        "import sqlite3\ndb = sqlite3.connect('a.db'); db.create_function('twice', 1, lambda n: 2 * n, deterministic=True)",
        "class Own(sqlite3.Connection): pass\nown = sqlite3.connect('b.db', factory=Own); own.create_collation('back', lambda a, b: (a < b) - (a > b))",
      ],
      `db.execute('select twice(2)').fetchone() + own.execute("select 'a' > 'b' collate back").fetchone()`,
    );
    expect([error, output, doubts]).toEqual([undefined, "(4, 1)\n", []]);
  });

  test("names the files and folders that are only in the copy", async () => {
    const { output, doubts } = await rebuilt(
      [
        "import os, tempfile\nfolder = tempfile.mkdtemp(prefix='a', dir='.'); open(folder + '/x', 'w').close()",
        "handle, file = tempfile.mkstemp(prefix='b', dir='.'); os.close(handle); os.rmdir(tempfile.mkdtemp(dir='.'))",
      ],
      "print(os.path.basename(folder), os.path.basename(file), sep=', ')",
    );
    expect(doubts).toEqual([expect.stringContaining(`made ${output.trim()} only in a copy`)]);
  });

  test("says what it could not take along", async () => {
    write("workspace/mapped", "0000");
    const { doubts } = await rebuilt(
      [
        "import mmap, sqlite3, subprocess\nfile = open('mapped', 'r+b'); view = mmap.mmap(file.fileno(), 0)",
        "db = sqlite3.connect('a.db'); db.execute('create table if not exists t(n)'); _ = db.execute('insert into t values (1)')",
        "child = subprocess.Popen(['sleep', '100'])",
      ],
      "1",
    );
    expect(doubts).toEqual(
      ["a.db was opened again", "mapped is mapped into memory", "left running"].map((part) =>
        expect.stringContaining(part),
      ),
    );
  });

  test("changes no file if it is killed meanwhile, and the next one removes its copy", async () => {
    write(
      "run.mjs",
      `import { existsSync } from "node:fs"; import { Action, Role, Team } from "troupe";
      const phase = process.argv[2];
      const code = "import os, time\\nif os.path.exists('report.md'): os.remove('report.md')\\nif os.path.exists('slow'): open('waiting', 'w'); time.sleep(3)\\nx = 7";
      class A extends Action { async run(ctx) {
        const first = await ctx.runCell(code);
        await ctx.files.write("report.md", "paid for");
        if (phase === "first") process.kill(process.pid, "SIGKILL");
        return (await ctx.runCell("x", { after: [first] })).output;
      } }
      const team = new Team({ storage: "run", workspace: "workspace" }).hire(new Role({ actions: [A] }));
      console.log((await team.run(phase === "first" ? { idea: "go" } : { recoverPath: "run" })).output);`,
    );
    await node(["run.mjs", "first"]);
    write("workspace/slow", "");
    const before = files();
    const second = node(["run.mjs", "second"]);
    const isWaiting = () =>
      copies().some((name) => lstatSync(`tmp/${name}/copy/workspace/waiting`, { throwIfNoEntry: false }));
    await vi.waitUntil(isWaiting, 30_000);
    second.child.kill("SIGKILL");
    await second;
    expect(files()).toEqual(before);
    expect([(await node(["run.mjs", "third"])).stdout, files(), copies()]).toEqual(["7\n\n", before, []]);
  });
});
