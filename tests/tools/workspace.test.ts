import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, linkSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { posix, resolve, win32 } from "node:path";
import fc from "fast-check";
import { filePath } from "troupe";
import { scriptedModel } from "troupe/testing";
import { beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { inAction } from "../support/sandbox.js";
import { askOnce, role, team, write } from "../support/teams.js";
import { useTools } from "../support/tools.js";

const use = async (...calls) => (await useTools(["workspace"], calls)).results;
const read = (path) => readFileSync(path, "utf8");

test("write, read, edit, list and search", async () => {
  write("workspace/node_modules/a/index.js", "needle");
  write("workspace/picture.png", Buffer.from([0x89, 0xff]));
  expect(
    await use(
      ["write_file", { path: "src/a.py", content: "one\ntwo\nthree Needle\n" }],
      ["edit_file", { path: "src/a.py", old_text: "two", new_text: "$& 2" }],
      ["read_file", { path: "/workspace/src/a.py", from_line: 2, to_line: 2 }],
      ["edit_file", { path: "src/a.py", old_text: "e", new_text: "" }],
      ["edit_file", { path: "src/a.py", old_text: "four", new_text: "" }],
      ["list_files"],
      ["search_files", { text: "needle" }],
      ["read_file", { path: "picture.png" }],
      ["read_file", { path: "src" }],
      ["read_file", { path: "b.py" }],
    ),
  ).toEqual([
    "Wrote src/a.py.",
    "Edited src/a.py.",
    "$& 2\n",
    expect.stringContaining("more than once"),
    expect.stringContaining("not in the file"),
    "picture.png\nsrc/a.py",
    "src/a.py:3: three Needle\n(Not searched, as not UTF-8 text or too large: picture.png. Save a text file as UTF-8, or search it with code.)",
    'Error: The path "picture.png" is not UTF-8 text, or holds a NUL character; save it as UTF-8, or read it with code.',
    'Error: The path "src" is a folder.',
    'Error: The path "b.py" does not exist.',
  ]);
});

test("an edit keeps the file's byte-order mark, line ends and mode", async () => {
  chmodSync(write("workspace/a.sh", "\ufeffa\r\nb\r\n"), 0o755);
  expect(
    (
      await use(["edit_file", { path: "a.sh", old_text: "a\nb", new_text: "a\nx\nb" }], ["read_file", { path: "a.sh" }])
    )[1],
  ).toBe("a\r\nx\r\nb\r\n");
  expect([read("workspace/a.sh"), statSync("workspace/a.sh").mode & 0o100]).toEqual(["\ufeffa\r\nx\r\nb\r\n", 0o100]);
});

describe("the boundary of the workspace", () => {
  beforeEach(() => {
    write("outside/secret.txt", "secret");
    write("workspace-2/secret.txt", "secret");
    mkdirSync("workspace");
    symlinkSync("../outside", "workspace/out");
    symlinkSync("../workspace-2", "workspace/twin");
    symlinkSync(resolve("outside/secret.txt"), "workspace/link.txt");
    symlinkSync("../outside/new.txt", "workspace/dangling.txt");
  });

  test.each([
    "../outside/secret.txt",
    "a/../../outside/secret.txt",
    "..\\outside\\secret.txt",
    "ABSOLUTE",
    "C:\\secret.txt",
    "out/secret.txt",
    "out/new/x.txt",
    "twin/secret.txt",
    "link.txt",
    "dangling.txt",
    "/workspace/../outside/secret.txt",
  ])("%s is out of reach", async (written) => {
    const path = written.replace("ABSOLUTE", resolve("outside/secret.txt"));
    const results = await use(
      ["read_file", { path }],
      ["write_file", { path, content: "x" }],
      ["edit_file", { path, old_text: "secret", new_text: "x" }],
      [
        "list_files",
        { folder: posix.dirname(path.replaceAll("\\", "/")).replace(/^\.$/, path).replace(/^C:$/, "C:/") },
      ],
    );
    expect(results).toEqual(Array(4).fill(expect.stringMatching(/^Error: The path .*(absolute|"\.\."|link)/)));
    expect([readdirSync("outside"), read("outside/secret.txt")]).toEqual([["secret.txt"], "secret"]);
  });

  test("a search follows no link out, and a write changes no hard link's other name", async () => {
    linkSync("outside/secret.txt", "workspace/hard.txt");
    const results = await use(["write_file", { path: "hard.txt", content: "x" }], ["search_files", { text: "secret" }]);
    expect([results[1], read("outside/secret.txt")]).toEqual([expect.stringMatching(/^\(No matches/), "secret"]);
  });

  test("a link within the workspace works, and a pipe does not hang", async () => {
    write("workspace/real/a.txt", "a");
    symlinkSync("real", "workspace/alias");
    execFileSync("mkfifo", ["workspace/pipe"]);
    expect(await use(["read_file", { path: "alias/a.txt" }], ["read_file", { path: "pipe" }])).toEqual([
      "a",
      'Error: The path "pipe" is not a file.',
    ]);
  });

  test.each([
    ['"game/main.py"\n', "game/main.py"],
    ["`a.py`", "a.py"],
    ["**__init__.py**", "__init__.py"],
    [".\\a\\b.txt", "a/b.txt"],
    ["数据/表.csv", "数据/表.csv"],
  ])("%j is written as %s", async (path, clean) => {
    expect([await use(["write_file", { path, content: "x" }]), existsSync(`workspace/${clean}`)]).toEqual([
      [`Wrote ${clean}.`],
      true,
    ]);
  });

  test.each(["src/", "a:b", "CON", "lib/nul.txt", "a\nb", "a.", "", "x".repeat(300)])("%j is refused", async (path) => {
    expect(await use(["write_file", { path, content: "x" }])).toEqual([expect.stringMatching(/^Error: The path/)]);
    expect(filePath.safeParse(path).success).toBe(false);
  });

  test("a model that gives a bad name is asked again", async () => {
    const model = scriptedModel([{ file: "../x" }, { file: '"snake game"\n' }]);
    expect((await askOnce(model.config, { schema: z.object({ file: filePath }) })).value).toEqual({
      file: "snake game",
    });
    expect(model.calls[1].prompt).toContain('has ".." in it');
  });

  test("no name that passes leads out, on any system", () => {
    const names = fc.string({
      unit: fc.constantFrom("..", ".", "/", "\\", "a", "C:", '"', " ", "\n", "~", "/workspace"),
    });
    fc.assert(
      fc.property(names, (name) => {
        const { data } = filePath.safeParse(name);
        return (
          data === undefined ||
          (posix.resolve("/w", data).startsWith("/w/") && win32.resolve("C:\\w", data).startsWith("C:\\w\\"))
        );
      }),
      { seed: 40, numRuns: 3000 },
    );
  });
});

test("a file with a key in it is not written back redacted after a resume", async () => {
  write("workspace/.env", "KEY=sk-abcdefghijklmnop\n");
  let tries = 0;
  async function work({ files }) {
    const text = await files.read(".env");
    await files.write(".env", ++tries === 1 ? undefined.fails : `${text}PORT=1`);
  }
  const make = () => team(role("Ann", work), { config: { llm: { api_key: "sk-abcdefghijklmnop" } }, storage: "run" });
  await expect(make().run({ idea: "go" })).rejects.toThrow("fails");
  await make().run({ recoverPath: "run" });
  expect([read("workspace/.env"), read("run/journal.jsonl").includes("abcdefg")]).toEqual([
    "KEY=sk-abcdefghijklmnop\nPORT=1",
    false,
  ]);
});

test("a workspace that holds the working folder is a warning", async () => {
  expect((await useTools(["read_file"], [], {}, { workspace: "." })).warnings).toMatchObject([
    { message: expect.stringContaining("your config") },
  ]);
});

test("ctx.files is recorded, so that a replay neither sees nor undoes a later change", async () => {
  write("workspace/a.txt", "old");
  let tries = 0;
  const one = team(
    role("Ann", async ({ files }) => {
      const seen = [
        await files.read("a.txt"),
        await files.write("a.txt", "new"),
        await files.create("a.txt", "other"),
        await files.list(),
      ];
      if (++tries === 1) throw new Error("stop");
      return seen.join();
    }),
  );
  await expect(one.run({ idea: "go" })).rejects.toThrow("stop");
  write("workspace/a.txt", "later");
  expect([(await one.run()).output, read("workspace/a.txt"), readdirSync("workspace")]).toEqual([
    "old,a.txt,a-2.txt,a-2.txt,a.txt",
    "later",
    ["a-2.txt", "a.txt"],
  ]);
});

test("a folder is claimed once, and nothing leads out of its files", async () => {
  write("workspace/app/mine.txt", "mine");
  const { value } = await inAction(async ({ files }) => {
    const made = await Promise.all([files.createFolder("app"), files.createFolder("app")]);
    symlinkSync("../app/mine.txt", "workspace/app-2/link");
    const inner = files.within("app-2");
    await inner.write("a.txt", "\ufeffone\r\n");
    await inner.rewrite("a.txt", "two\nthree\n");
    const refused = await inner.write("link", "x").catch(({ code }) => code);
    return [made, refused, await inner.exists("a.txt"), await inner.exists("mine.txt")];
  });
  expect([value, read("workspace/app-2/a.txt")]).toEqual([
    [["app-2", "app-3"], "BAD_PATH", true, false],
    "\ufefftwo\r\nthree\r\n",
  ]);
});
