import { existsSync, readdirSync, renameSync } from "node:fs";
import { Action, LongTermMemory, Role, Threads } from "troupe";
import { sqliteStore } from "troupe/stores";
import { expect, onTestFinished, test, vi } from "vitest";
import { listNamespaces } from "../../src/memory/long-term-memory.js";
import { runStore } from "../../src/store/select-store.js";
import { troupe } from "../support/cli.js";
import { chain, model, resumeCommand } from "../support/team-module.js";
import { role, team, write } from "../support/teams.js";
import { support } from "../support/threads.js";

const inStore = (...args) => troupe([...args, "--store", "sqlite:runs.db"]);

test("a run in --store is resumed, replayed, forked, exported, listed and deleted", async () => {
  const server = await model();
  const stopped = await inStore("run", chain(2), "go", "--storage", "a//b", "--max-calls", "1");
  expect(await troupe(resumeCommand(stopped))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("answer 2"),
    stderr: expect.stringContaining("Saved as a//b."),
  });
  const [replayed, forked, exported] = await Promise.all([
    inStore("replay", "team.mjs", "a//b"),
    inStore("fork", "a//b", "--round", "2"),
    inStore("export", "a//b"),
  ]);
  expect([replayed.code, forked.stdout, exported.stdout]).toEqual([0, "a//b-fork\n", "storage/a--b\n"]);
  expect(forked.stderr).toContain("--recover-path a//b-fork --store sqlite:runs.db");
  expect(await inStore("runs", "--delete", "missing", "a//b")).toMatchObject({
    code: 2,
    stdout: "a//b\n",
    stderr: expect.stringMatching(/Kept missing: There is no such run.*\nDeleted 1 run\./),
  });
  expect(JSON.parse((await inStore("runs", "--json")).stdout).runs).toMatchObject([{ location: "a//b-fork" }]);
  expect([server.requests.length, readdirSync("storage")]).toEqual([2, ["a--b"]]);
});

test.each(["folders", "SQLite"])(
  "--prune deletes the old runs in %s, but not one that is being written",
  async (kind) => {
    const store = kind === "SQLite" ? sqliteStore("runs.db") : undefined;
    const runs = (...args) => (store ? inStore : (...words) => troupe(words))("runs", "--prune", "30d", ...args);
    const save = (name) => team(role("Ann", () => "done")).run({ idea: "go", store, storage: `storage/${name}` });
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 31 * 86_400_000 });
    for (const name of ["old", "busy"]) await save(name);
    vi.useRealTimers();
    await save("new");
    const busy = store?.run("storage/busy") ?? runStore("storage/busy");
    await busy.open({ id: (await busy.load()).journal.run, started: new Date().toISOString() });
    onTestFinished(() => store?.close());

    expect((await runs("--dry-run")).stdout).toContain("storage/old\n");
    const pruned = await runs("--json");
    await busy.close();
    expect([pruned.code, JSON.parse(pruned.stdout)]).toEqual([
      0,
      { deleted: ["storage/old"], kept: [{ location: "storage/busy", reason: expect.stringContaining("in use") }] },
    ]);
    expect(store ? await store.list() : readdirSync("storage").map((name) => `storage/${name}`)).toEqual([
      "storage/busy",
      "storage/new",
    ]);
  },
);

test("--prune takes a thread as a whole, by its last use, and spares what is unfinished unless asked", async () => {
  const store = sqliteStore("runs.db");
  onTestFinished(() => store.close());
  const { threads, makeTeam, lastPrompt } = support({ store });
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 31 * 86_400_000 });
  for (const id of ["old", "live", "waiting"]) await threads.send(id, "order 1", { key: "k" });
  await threads.send("waiting", "refund 1");
  await makeTeam().run({ idea: "refund 2", store, storage: "approval", human: () => undefined });
  vi.useRealTimers();
  await threads.send("live", "hello");
  const ids = async () => (await threads.list()).map(({ id }) => id);

  expect((await inStore("runs", "--prune", "30d")).stderr).toMatch(
    /^(Kept (approval|thread\/waiting-\w+): It is unfinished \(waiting\).*\n){2}Deleted 0 runs and 1 thread\./,
  );
  expect(await ids()).toEqual(["live", "waiting"]);
  const [first] = await store.list("exchange/live");
  expect((await inStore("runs", first, "--prune", "30d")).code).toBe(2);
  expect((await inStore("runs", "--prune", "30d", "--unfinished")).stderr).toContain("Deleted 1 run and 1 thread.");
  expect((await store.list()).filter((name) => !name.includes("/live-"))).toEqual([]);
  await threads.send("live", "again");
  expect([lastPrompt().includes("P1"), (await threads.get("live")).history.length]).toEqual([true, 6]);
});

test("a thread is deleted with its workspace and long-term memory, or the command says what it did not find", async () => {
  const store = sqliteStore("runs.db");
  onTestFinished(() => store.close());
  const note = new Action({ name: "Note", run: (ctx) => ctx.workspace });
  const longTermMemory = new LongTermMemory({ namespace: "Ann", path: "data/memory.db" });
  const threads = new Threads(() => new Role({ name: "Ann", actions: [note], longTermMemory }), {
    store,
    workspace: "files",
  });
  const folderOf = async (id) => (await threads.send(id, "My locker code is tangerine.")).reply.content;
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 31 * 86_400_000 });
  await folderOf("old");
  vi.useRealTimers();
  const [busy, moved] = [await folderOf("busy"), await folderOf("moved")];
  const idIn = (name) => /(\w+)-\w+$/.exec(name)[1];
  const left = () => [
    readdirSync("files/threads").map(idIn),
    listNamespaces("data/memory.db").map(({ namespace }) => idIn(namespace)),
  ];

  expect((await inStore("runs", "--prune", "30d")).stderr).toBe("Deleted 0 runs and 1 thread.\n");
  expect(left()).toEqual([
    ["busy", "moved"],
    ["busy", "moved"],
  ]);

  renameSync(moved, "elsewhere");
  const names = await store.list("thread/");
  const release = await store.run(names[0]).lock();
  const { stdout } = await inStore("runs", "--json", "--delete", ...names).finally(release);
  expect(JSON.parse(stdout)).toEqual({
    deleted: [names[1]],
    kept: [{ location: names[0], reason: expect.stringContaining("in use") }],
    warnings: [{ location: names[1], message: expect.stringContaining(`${moved} was not found`) }],
  });
  expect([left(), existsSync(busy)]).toEqual([[["busy"], ["busy"]], true]);
});

test("--prune keeps a team.json that it cannot read, and a mistyped store is not created", async () => {
  write("storage/football/team.json", '{"players":11}');
  const [pruned, mistyped, unknown] = await Promise.all([
    troupe(["runs", "--prune", "0s"]),
    troupe(["runs", "--store", "rnus.db"]),
    troupe(["runs", "--store", "mysql://ann:sesame@127.0.0.1/runs.db"]),
  ]);
  expect([pruned.stderr, existsSync("storage/football/team.json")]).toEqual([
    expect.stringContaining("Deleted 0"),
    true,
  ]);
  expect([mistyped.code, existsSync("rnus.db")]).toEqual([2, false]);
  expect([unknown.code, unknown.stderr]).toEqual([2, expect.not.stringContaining("sesame")]);
});
