import fs, { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { LongTermMemory, Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { findRuns } from "../../src/inspector/folders.js";
import { contents, role, write } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");
const ideaIn = (folder) => JSON.parse(read(join(folder, "team.json"))).idea;
const modeOf = (path) => (statSync(path).mode & 0o777).toString(8);
const echo = (options) => new Team(options).hire(role("A", (ctx) => `re: ${ctx.news[0].content}`));

/** Holds up an action until `open` is called. */
function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const pass = vi.fn(() => opened);
  return { pass, open, reached: () => vi.waitUntil(() => pass.mock.calls.length > 0, { timeout: 20_000 }) };
}

describe("default storage", () => {
  test("a run keeps its folder, and storage/team leads to the latest", async () => {
    const alice = await echo().run({ idea: "alice" });
    const resumed = await echo().deserialize("storage/team");
    const bob = await echo({ storage: "storage/team" }).run({ idea: "bob" });
    const again = await resumed.run({ idea: "more", storage: "storage/team" });
    expect([again.storage, contents(again.history)]).toEqual([
      alice.storage,
      ["alice", "re: alice", "more", "re: more"],
    ]);
    expect([realpathSync("storage/team"), ideaIn("storage/team")]).toEqual([bob.storage, "bob"]);
    const listed = findRuns(["storage", "storage/team", "storage/team/team.json"]).map((path) => resolve(path));
    expect(listed.sort()).toEqual([alice.storage, bob.storage].sort());
  });

  test("neither a new run nor an export takes the folder of another", async () => {
    const { storage } = await echo().run({ idea: "alice" });
    const bob = echo({ storage });
    expect((await bob.run({ idea: "bob" })).storage).not.toBe(storage);
    await expect(bob.serialize(storage)).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    await bob.serialize("storage/team");
    await bob.serialize("storage/team");
    expect([ideaIn(storage), ideaIn("storage/team"), findRuns(["storage"]).length]).toEqual(["alice", "bob", 3]);
  });

  test.each(["a new run", "a resume"])("a real folder there gets a name of its own at %s", async (what) => {
    await echo({ storage: "storage/old" }).run({ idea: "old" });
    fs.renameSync("storage/old", "storage/team");
    const loaded = await echo().deserialize("storage/team");
    const early = what === "a resume" ? await loaded.run() : undefined;
    await echo().run({ idea: "new" });
    const { storage, history } = await loaded.run({ idea: "more" });
    expect([ideaIn(storage), history.length, ideaIn("storage/team")]).toEqual(["old", 4, "new"]);
    expect([early?.storage ?? storage, readdirSync(storage)]).toEqual([storage, ["journal.jsonl", "team.json"]]);
  });

  test("a kill between the move of that folder and its link loses nothing", async () => {
    const { storage } = await echo().run({ idea: "old" });
    fs.renameSync("storage/team", "storage/.team.1.link");
    expect((await echo().run({ recoverPath: "storage/team" })).storage).toBe(storage);
  });

  test("a folder that the user has filled, or linked, is used as if it had been given", async () => {
    write("storage/team/alice/notes.txt", "mine");
    expect((await echo().run({ idea: "go" })).storage).toBe(resolve("storage/team"));
    fs.renameSync("storage/team", "disk");
    fs.symlinkSync(resolve("disk"), "storage/team", "junction");
    await echo().run({ idea: "again" });
    expect([ideaIn("disk"), read("disk/alice/notes.txt")]).toEqual(["again", "mine"]);
  });

  test("where no link can be made, the run says where it is", async () => {
    vi.spyOn(fs, "symlinkSync").mockImplementation(() => {
      throw new Error("EPERM: operation not permitted");
    });
    const { storage, warnings } = await echo().run({ idea: "go" });
    expect([ideaIn(storage), warnings[0].message]).toEqual(["go", expect.stringContaining(basename(storage))]);
  });

  test("a run inside an action leaves the link to the enclosing one", async () => {
    const outer = new Team().hire(role("O", async () => (await echo().run({ idea: "inner" })).output));
    expect([(await outer.run({ idea: "outer" })).output, ideaIn("storage/team")]).toEqual(["re: inner", "outer"]);
  });

  test.each([undefined, "mine"])("a new run in %s says how to resume an unfinished run", async (storage) => {
    const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    const asking = () =>
      new Team({ storage, config: scriptedModel(() => "yes").config }).hire(role("A", (ctx) => ctx.ask("?")));
    expect((await asking().run({ idea: "first", budget: { calls: 0 } })).reason).toBe("budget");
    const { warnings } = await asking().run({ idea: "second" });
    expect(stderr.mock.calls).toEqual([[`troupe: ${warnings[0].message}\n`]]);
    const [, recoverPath] = /--recover-path (\S+),/.exec(warnings[0].message);
    expect(contents((await asking().run({ recoverPath, budget: { calls: 1 } })).history)).toEqual(["first", "yes"]);
    expect((await asking().run({ idea: "third" })).warnings).toEqual([]);
  });
});

describe("the default workspace", () => {
  /** Writes its first idea to a file, and answers each idea with that file. */
  const writer = (options = {}, pause = () => {}) =>
    new Team(options).hire(
      role("A", async (ctx) => {
        if (ctx.round === 1) await ctx.files.write("draft.md", ctx.news[0].content);
        await pause();
        return `${await ctx.files.list()}: ${await ctx.files.read("draft.md")}`;
      }),
    );

  test("a run that waits for a person keeps it until it has ended", async () => {
    const asking = (human) =>
      new Team({ human }).hire(
        role(
          "A",
          async (ctx) => {
            await ctx.files.write("draft.md", ctx.news[0].content);
            return `${await ctx.ask("Send it?")}: ${await ctx.files.read("draft.md")}`;
          },
          { is_human: true },
        ),
      );
    const { storage } = await asking(() => undefined).run({ idea: "alice" });
    expect((await writer().run({ idea: "bob" })).output).toBe("draft.md: bob");
    expect((await asking(() => "yes").run({ recoverPath: storage })).output).toBe("yes: alice");
    await writer().run({ idea: "cy" });
    expect(read("workspace/draft.md")).toBe("cy");
  });

  test("a run that uses no files does not keep another from its own", async () => {
    const alice = writer();
    await alice.run({ idea: "alice" });
    const { pass, open, reached } = gate();
    const late = role("B", (ctx) => pass().then(() => ctx.files.write("draft.md", "bob"))).run("go");
    await reached();
    expect((await alice.run({ idea: "more" })).output).toBe("draft.md: alice");
    open();
    await late;
  });

  test.each([undefined, false])("a second run gets its own for good (the first has storage %s)", async (storage) => {
    const { pass, open, reached } = gate();
    const alice = writer({ storage }, pass).run({ idea: "alice" });
    await reached();
    const second = writer();
    const bob = await second.run({ idea: "bob" });
    open();
    expect([(await alice).output, bob.output]).toEqual(["draft.md: alice", "draft.md: bob"]);
    expect(read(join(/files in (.*)\.$/.exec(bob.warnings[0].message)[1], "draft.md"))).toBe("bob");

    await second.serialize("deep/down/export");
    for (const options of [
      { recoverPath: "deep/down/export" },
      { recoverPath: bob.storage, storage: "moved/far/away" },
      { recoverPath: bob.storage, workspace: "workspace" },
    ])
      expect(await writer().run({ idea: "again", ...options })).toMatchObject({
        output: "draft.md: bob",
        warnings: [{ message: expect.stringContaining("Another run was using") }],
      });
    await writer().run({ idea: "carol" });
    expect(read("workspace/draft.md")).toBe("carol");
  });

  test("the run that started first has it, and one with no files makes no folder", async () => {
    const { pass, open, reached } = gate();
    const late = role("A", (ctx) => pass().then(() => ctx.workspace)).run("go");
    await reached();
    expect([(await echo({ storage: false }).run({ idea: "go" })).warnings, readdirSync(".")]).toEqual([[], []]);
    await writer().run({ idea: "bob" });
    open();
    expect([(await late).content, readdirSync("workspace")]).toEqual([resolve("workspace"), []]);
  });

  test("a resume is refused while another run is among its files", async () => {
    const { storage } = await writer().run({ idea: "alice" });
    const { pass, open, reached } = gate();
    const other = role("B", (ctx) => ctx.files.list().then(pass)).run("go");
    await reached();
    const resume = (options) => writer().run({ recoverPath: storage, ...options });
    await expect(resume({ idea: "more" })).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    const { warnings } = await resume({ idea: "on purpose", workspace: "workspace" });
    expect(warnings[0].message).toContain("share its files");
    open();
    await other;
    expect(await resume({ idea: "more" })).toMatchObject({ output: "draft.md: alice", warnings: { length: 1 } });
  });

  test.each([undefined, "given"])("a run inside an action has the enclosing run's (%s)", async (workspace) => {
    const inner = role("I", (ctx) => ctx.files.read("a.txt"));
    const outer = role("O", async (ctx) => {
      await ctx.files.write("a.txt", "shared");
      return (await inner.run("read")).content;
    });
    expect([(await outer.run("go", { workspace })).content, readdirSync(".")]).toEqual([
      "shared",
      [workspace ?? "workspace"],
    ]);
  });
});

test.runIf(process.platform !== "win32")("runs and memories are their owner's alone", async () => {
  mkdirSync("shared");
  fs.chmodSync("shared", 0o755);
  const longTermMemory = new LongTermMemory({ namespace: "a" });
  const team = new Team().hire(role("A", () => "secret", { longTermMemory }));
  await team.run({ idea: "go" });
  await team.serialize("shared");
  const paths = readdirSync("storage", { recursive: true }).map((name) => join("storage", name));
  expect(paths).toContain(join("storage", "memory.db-wal"));
  for (const path of ["storage", ...paths, "shared/team.json"].filter((path) => !lstatSync(path).isSymbolicLink()))
    expect([path, modeOf(path)]).toEqual([path, statSync(path).isFile() ? "600" : "700"]);
  expect(modeOf("shared")).toBe("755");
});

test("on a full disk, an action cannot catch the stop and save a wrong result", async () => {
  const model = scriptedModel(({ prompt }) => prompt.length.toString());
  const ask = (ctx, n) => ctx.ask("x".repeat(n)).catch(() => "fallback");
  const all = async (ctx) => (await Promise.all(Array.from({ length: 20 }, (_, n) => ask(ctx, n + 1)))).join();
  const fresh = () => new Team({ config: model.config }).hire(role("A", all));
  const { writeSync } = fs;
  const spy = vi.spyOn(fs, "writeSync").mockImplementation((descriptor, bytes, offset, length, position) => {
    if (position + length > 300_000) throw Object.assign(new Error("ENOSPC"), { code: "ENOSPC" });
    return writeSync(descriptor, bytes, offset, length, position);
  });
  await expect(fresh().run({ idea: "go" })).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  spy.mockRestore();
  const { output, storage } = await fresh().run({ recoverPath: "storage/team" });
  expect([output.includes("fallback"), model.calls.length]).toEqual([false, 20]);
  expect(readdirSync(storage)).toEqual(["journal.jsonl", "team.json"]);
});

test.each([{ budget: 1 }, { storage: false }, { signal: "stop" }])(
  "%o in a graph's input needs options",
  async (input) => {
    const machine = new StateGraph().addNode("only", () => {}).setEntry("only");
    await expect(machine.run(input)).rejects.toThrow("Options come second");
    expect([existsSync("storage"), (await machine.run(input, {})).output]).toEqual([false, input]);
  },
);
