import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { inCopy } from "../../actions/project/copy.js";
import { ProjectFolder } from "../../actions/project/folder.js";
import { git, repository } from "../support/company.js";
import { inProject, working } from "../support/project.js";
import { hasSandbox, inAction } from "../support/sandbox.js";
import { write } from "../support/teams.js";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  return { ...fs, cpSync: vi.fn(fs.cpSync) };
});

const listing = async (folder) => (await folder.exec("find . -type f | sort | xargs")).stdout.trim();

describe.runIf(hasSandbox)("a copy for checks", () => {
  test("holds the base, the changed files and the packages, and nothing that was left behind", async () => {
    repository("theirs", { "app/a.py": "\ufeffA = 1\r\n", "app/gone.py": "", "app/same.py": "", "top.txt": "" });
    await inProject(
      async (folder) => {
        await folder.exec(
          "echo 'A = 2' > a.py; rm gone.py; touch new.py stray.py; mkdir .packages node_modules __pycache__; echo 'B = 3' > .packages/b.py; touch node_modules/x __pycache__/a.pyc",
        );
        expect([await folder.tracked(), await folder.paths(), await folder.changed()]).toEqual([
          ["a.py", "gone.py", "same.py"],
          ["a.py", "new.py", "same.py", "stray.py"],
          ["a.py", "gone.py"],
        ]);
        const seen = await inCopy(folder, ["a.py", "gone.py", "new.py", "node_modules/x"], async (copy) => [
          await copy.paths(),
          await listing(copy),
          (await copy.exec("touch same.py.bak; cd /tmp; python3 -c 'import a, b; print(a.A, b.B)'")).stdout,
        ]);
        expect(seen).toEqual([
          ["a.py", "new.py", "same.py"],
          "./.packages/b.py ./a.py ./new.py ./node_modules/x ./same.py",
          "2 3\n",
        ]);
        expect(await inCopy(folder, [], (copy) => copy.read("a.py"))).toBe("A = 1\r\n");
        await expect(inCopy(folder, [], () => Promise.reject(new Error("boom")))).rejects.toThrow("boom");
        expect([readdirSync("workspace/.copies"), await folder.files.exists(".packages/b.py")]).toEqual([
          ["app"],
          true,
        ]);

        expect(await folder.diff(["a.py", "new.py"])).toMatch(/^--- a\/a\.py\n.*^\+A = 2\n.*b\/new\.py\nnew file/ms);
        expect([await folder.readBase("a.py"), await folder.readBase("new.py")]).toEqual(["A = 1\r\n", undefined]);
        for (const path of ["a.py", "gone.py", "new.py"]) await folder.restore(path);
        expect([await folder.changed(), await folder.paths()]).toEqual([
          [],
          ["a.py", "gone.py", "same.py", "stray.py"],
        ]);
      },
      { settings: { projectPath: "theirs/app" } },
    );
  });

  test("a link in the project leads nothing in or out", async () => {
    write("outside/a.txt", "mine");
    write("outside/node_modules/x", "");
    repository("theirs", { "lib/a.txt": "base", "lib/package.json": "{}" });
    await inProject(
      async (folder) => {
        await folder.exec(`rm -r lib; ln -s ${resolve("outside")} lib`);
        expect(await inCopy(folder, ["lib/a.txt"], listing)).toBe("./lib/package.json");
        await folder.restore("lib/a.txt");
        expect(await folder.read("lib/a.txt")).toBe("base");
        await expect(folder.restore("../a.txt")).rejects.toThrow("not one of the project's files");
      },
      { settings: { projectPath: "theirs" } },
    );
    expect(readdirSync("outside", { recursive: true }).sort()).toEqual(["a.txt", "node_modules", "node_modules/x"]);
  });

  test("a folder with no repository gets one, and not that of a folder above it", async () => {
    repository(".", { "theirs.txt": "" });
    const { value } = await inAction(async (ctx) => {
      await ctx.files.write("own/a.py", "");
      const folder = new ProjectFolder(ctx, { root: "own", folder: "" });
      return [await folder.tracked(), await folder.changed(), await inCopy(folder, await folder.paths(), listing)];
    });
    expect([value, git(".", "diff", "--cached")]).toEqual([[[], [], "./a.py"], ""]);
  });

  test.each(["a cancel", "a kill"])("after %s in it, the work goes on with its files and packages", async (how) => {
    const stop = new AbortController();
    const work = async (folder, _, ctx) => {
      await folder.files.write("node_modules/x", "");
      await inCopy(folder, [], listing);
      await folder.files.write("a.py", "");
      const inside = await inCopy(folder, ["a.py"], async (copy) => {
        await copy.files.write("probe.py", "");
        await ctx.step("stop", () => {
          if (stop.signal.aborted) return;
          cpSync("workspace", "at-the-kill", { recursive: true });
          stop.abort();
        });
        return listing(copy);
      });
      return [inside, await folder.files.exists("node_modules/x")];
    };
    const { reason, storage } = await working(work).run({ idea: "Go", signal: stop.signal });
    expect([reason, existsSync("workspace/app/node_modules/x")]).toEqual(["aborted", true]);
    if (how === "a kill") {
      rmSync("workspace/app/node_modules", { recursive: true });
      cpSync("at-the-kill", "workspace", { recursive: true });
    }
    const { output } = await working(work).run({ recoverPath: storage });
    expect([JSON.parse(output), readdirSync("workspace")]).toEqual([
      ["./a.py ./node_modules/x ./probe.py", true],
      ["app"],
    ]);
  });

  test("after a stop during the copy of node_modules, all of it is copied", async () => {
    repository("theirs", { ".gitignore": "node_modules\n" });
    for (const name of ["a", "b"]) write(`theirs/node_modules/${name}`, "");
    const stop = new AbortController();
    cpSync.mockImplementationOnce((_, to) => {
      write(`${to}/a`, "half");
      stop.abort();
      throw stop.signal.reason;
    });
    const team = () =>
      working(async (folder) => (await folder.exec("ls -A . node_modules | xargs; cat node_modules/a")).stdout, {
        settings: { projectPath: "theirs" },
      });
    const { reason, storage } = await team().run({ idea: "Go", signal: stop.signal });
    const { output } = await team().run({ recoverPath: storage });
    expect([reason, JSON.parse(output)]).toEqual(["aborted", ".: .git .gitignore node_modules node_modules: a b\n"]);
  });

  test("of the ignored source files, only generated ones with no secret come along", async () => {
    repository("theirs", { ".gitignore": "*\n!*/\n!.gitignore\n!main.py\n", "pkg/main.py": "" });
    const hex = "0123456789abcdef".repeat(2);
    const generated = {
      "_version.py": `git_revision = "${hex}01234567"`,
      "version.js": `export default { "full-revisionid": "${hex}01234567" };`,
      "api_pb2_grpc.py": "",
      "api.generated.ts": "",
      "lexer.py": "\ufeff# coding: utf-8\r\n# This file was automatically generated by a tool.\r\n",
      "parser.js": "/**\n * @generated\n */",
    };
    const secrets = [
      'psycopg2.connect("host=db user=app password=hunter2x")',
      `api_hash = "${hex}"`,
      `commit = "${hex}01234567"  # its sha\nshared = "${hex}"`,
      'URL = "https://chat.example/services/T01/B02/q8Zr2LmP0vXw7TnB4cYd9KsA"',
      'smtp.login("me@x.org", "hunter2x")',
    ];
    for (const [name, text] of Object.entries(generated)) write(`theirs/pkg/${name}`, text);
    for (const [index, text] of [...secrets, '# Mine, generated by the bank\nopen_door("hunter2x")'].entries())
      write(`theirs/pkg/mine${index}.py`, text);
    for (const [index, text] of secrets.entries())
      write(`theirs/pkg/made${index}.py`, `# Generated by a tool\n${text}`);
    await inProject(() => {}, { settings: { projectPath: "theirs" } });
    expect(readdirSync("workspace/.copies/theirs/pkg").sort()).toEqual([...Object.keys(generated), "main.py"].sort());
  });

  test("ignored source files come along and are never committed, and secrets stay behind", async () => {
    repository("theirs", {
      ".gitignore": "*\n!*/\n!.gitignore\n!__init__.py\nvenv/\ngenerated/\n",
      "src/pkg/__init__.py": "from ._version import version",
    });
    const ignored = {
      "src/pkg/_version.py": "version = '4.1.dev3+g1a2b3c4d5'\ncommit_id = 'g1a2b3c4d5'\n",
      "src/generated/api_pb2.py": "X = 1",
      "src/pkg/local_settings.py": "DEBUG = True",
      "src/pkg/db.py": 'DB_PASSWORD = "hunter22"',
      "src/pkg/link.js": 'export default "postgres://ann:hunter22@db/app"',
      "src/pkg/vendor.py": 'X = "q8Zr2LmP0vXw7TnB4cYd9KsA"',
      "src/pkg/big.py": "#".repeat(600_000),
      "src/pkg/.env": "A=1",
      "src/pkg/id.pem": "",
      "venv/lib.py": "",
    };
    for (const [path, text] of Object.entries(ignored)) write(`theirs/${path}`, text);
    mkdirSync("outside");
    write("outside/mine.py", "");
    symlinkSync(resolve("outside/mine.py"), "theirs/src/pkg/mine.py");
    await inProject(
      async (folder) => {
        await folder.files.write(".gitignore", "");
        expect(await folder.paths()).toEqual([".gitignore", "src/pkg/__init__.py"]);
        const seen = await inCopy(folder, ["src/pkg/_version.py"], async (copy) => [
          await copy.paths(),
          await listing(copy),
          (await copy.exec(["python3", "-c", "import pkg; print(pkg.version)"])).stdout,
        ]);
        expect(seen).toEqual([
          [".gitignore", "src/pkg/__init__.py"],
          "./.gitignore ./src/generated/api_pb2.py ./src/pkg/__init__.py ./src/pkg/_version.py",
          "4.1.dev3+g1a2b3c4d5\n",
        ]);
        expect((await folder.exec("ls -A src/pkg")).stdout).toBe("__init__.py\n_version.py\n");
      },
      { settings: { projectPath: "theirs" } },
    );
  });
});
