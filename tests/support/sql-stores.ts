import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Action, Role } from "troupe";
import { Agent, Graph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { exportRun } from "../../src/history/export.js";
import { fork } from "../../src/history/fork/fork.js";
import { parseEntries, readSnapshot } from "../../src/history/saved.js";
import { serveInspector } from "../../src/inspector/server.js";
import { storeSource } from "../../src/inspector/store-source.js";
import { SqlRunStore } from "../../src/stores/sql-run-store.js";
import { checkout } from "./cli.js";
import { connect as connectInspector, until } from "./inspector-api.js";
import { releaseTeam } from "./release-team.mjs";
import { run, saved, snapshotOf, testContract, valuesIn } from "./stores.js";
import { contents, role, team } from "./teams.js";
import { asked, support } from "./threads.js";

const answersTo = ({ questions }, answer = "Yes") => Object.fromEntries(questions.map(({ id }) => [id, answer]));
const untilWaiting = (options, idea = "tides") =>
  releaseTeam({ config: scriptedModel(["first", "second"]).config }).run({ idea, ...options });

let connections = 0;
/** Each store that it gives has connections of its own, as in another process, since their options differ. */
export function connector(makeStore) {
  return ({ lockTimeout = 10 } = {}) => {
    const store = makeStore({ lockTimeout: lockTimeout + ++connections / 1000 });
    onTestFinished(() => store.close());
    return store;
  };
}

/** What holds of both SQL stores. `query` runs SQL beside the store, and `dump` names the fixture. */
export function testSqlStore({ connect, query, dump }) {
  describe("the contract", () => testContract(() => connect({ lockTimeout: 2 })));

  describe("a run", () => {
    test("waits, is resumed elsewhere by its name, repeats no call, and makes no folder", async () => {
      const idea = "NUL \0, half \ud83d and 潮";
      const waiting = await untilWaiting({ store: connect(), storage: "release/2" }, idea);
      expect(waiting).toMatchObject({ reason: "waiting", storage: "release/2" });
      const model = scriptedModel(["third"]);
      const resumed = releaseTeam({ config: model.config, store: connect() });
      const done = await resumed.run({ recoverPath: "release/2", answers: answersTo(waiting) });
      expect([contents(done.history), done.usage.calls]).toEqual([[idea, "second", "Yes", "third"], 3]);
      expect([existsSync("storage"), existsSync("release")]).toEqual([false, false]);
    });

    test("of a team, a role or a graph is named by its id, and a team stays in its store", async () => {
      const store = connect();
      const { config } = scriptedModel(() => ({ message: "hello" }));
      const echo = team(role("Ann", () => "heard"));
      const { storage } = await echo.run({ idea: "one", store });
      expect((await echo.run({ idea: "two" })).storage).toBe(storage);
      expect(readSnapshot(await store.run(storage).peek())).toMatchObject({ run: { id: storage }, idea: "one" });
      await new Role({ name: "Bo", actions: [new Action({ name: "Say", instruction: "Say." })] }).run("three", {
        store,
        config,
      });
      const graph = new Graph({ name: "desk" });
      const agent = graph.addNode(new Agent({ name: "clerk" }));
      graph.edgeFromEntry(agent);
      graph.edgeToExit(agent);
      await graph.run("four", { store, config });
      const listed = await storeSource(store, { flags: [] }).list();
      expect(listed.map(({ name, idea }) => `${name} ${idea}`).sort()).toEqual(["desk four", "team one", "team three"]);
      expect(listed.map(({ location }) => location)).toEqual(listed.map(({ key }) => key));
    });

    test("is refused under the name of another, before any call", async () => {
      const store = connect();
      await untilWaiting({ store, storage: "taken" });
      const model = scriptedModel([]);
      await expect(
        releaseTeam({ store, storage: "taken", config: model.config }).run({ idea: "new" }),
      ).rejects.toMatchObject({
        code: "STORAGE_IN_USE",
        message: expect.stringContaining("give that name as recoverPath"),
      });
      expect(model.calls).toEqual([]);
    });

    test("is replayed, forked with its files, and exported", async () => {
      const store = connect();
      const waiting = await untilWaiting({ store, storage: "here" });
      expect(await replay(releaseTeam, "here", { store })).toMatchObject({ reason: "waiting", requests: 2 });

      const edits = [{ what: "2", text: "edited" }];
      const forks = [
        await fork("here", { edits }, undefined, store),
        await fork("here", { edits: [] }, undefined, store),
      ];
      expect(forks.map(({ storage }) => storage)).toEqual(["here-fork", "here-fork-2"]);
      await expect(fork("here", { edits }, "here-fork", store)).rejects.toThrow("A run is saved as here-fork");
      const forked = releaseTeam({ store, config: scriptedModel(["third"]).config, human: () => "Yes" });
      expect(contents((await forked.run({ recoverPath: "here-fork" })).history)).toEqual([
        "tides",
        "edited",
        "Yes",
        "third",
      ]);

      const recoverPath = await exportRun(await store.run("here").peek(), new Map(), "copy");
      const exported = releaseTeam({ config: scriptedModel(["third"]).config });
      expect((await exported.run({ recoverPath, answers: answersTo(waiting) })).usage.calls).toBe(3);

      await team(role("Ann", (ctx) => ctx.files.write("note.txt", "kept"))).run({
        idea: "go",
        store,
        storage: "files",
      });
      const { workspace } = await fork("files", { edits: [] }, undefined, store);
      expect(readFileSync(join(workspace, "note.txt"), "utf8")).toBe("kept");
      const reader = team(role("Ann", (ctx) => ctx.workspace));
      expect((await reader.run({ idea: "again", store, recoverPath: "files-fork" })).output).toBe(workspace);
    });

    test("is shown and answered in the inspector", async () => {
      const store = connect();
      await untilWaiting({ store, storage: "here" });
      const source = storeSource(connect(), { flags: ["--store", "URL"] });
      const { url, close } = await serveInspector(0, { source, commandLine: (args) => args.join(" ") });
      onTestFinished(close);
      const page = await connectInspector(new URL(url)).watch();
      expect([contents(page.messages), page.notes]).toEqual([
        ["tides", "second"],
        ["To resume: run FILE --recover-path here --store URL"],
      ]);
      expect((await page.answer(page.questions[0].id, "Ship it")).status).toBe(204);
      expect(await source.list()).toMatchObject([{ questions: 0 }]);
      const resumed = releaseTeam({ store, config: scriptedModel(["third"]).config });
      expect(contents((await resumed.run({ recoverPath: "here" })).history)).toContain("Ship it");
    });
  });

  test("a list reads no stopped run, and shows what reading them would", async () => {
    const store = connect();
    await untilWaiting({ store, storage: "a/waiting" }, "x".repeat(5000));
    await team(role("Ann", () => Promise.reject(new Error("no luck"))))
      .run({ idea: "fail", store, storage: "a/failed" })
      .catch(() => {});
    await team(role("Ann", () => "fine")).run({ idea: "end", store, storage: "b/done" });
    const peek = vi.spyOn(SqlRunStore.prototype, "peek");
    const listed = await storeSource(store, { flags: [] }).list();
    expect([listed.map(({ reason }) => reason).sort(), peek.mock.calls]).toEqual([["done", "failed", "waiting"], []]);
    const read = await storeSource({ run: store.run, list: store.list }, { flags: [] }).list();
    expect(listed).toEqual(read.map((each) => ({ ...each, updated: expect.closeTo(each.updated, -4) })));
    const notARun = store.run("b/thread");
    await notARun.open(run("one"));
    await notARun.saveSnapshot(['{"format":"troupe-thread","version":1}\n']);
    await notARun.close();
    expect(await storeSource(store, { prefix: "b/", flags: [] }).list()).toMatchObject([{ location: "b/done" }]);
  });

  test("a recent load leaves out old records, but not those that later ones repeat", async () => {
    const store = connect();
    const long = Array.from({ length: 2000 }, (_, n) => n).join(" ");
    let midway: unknown;
    const ann = role("Ann", async (ctx) => {
      const { content } = ctx.news[0];
      if (content.startsWith("long")) await ctx.step("text", () => `${long} ${content}`);
      if (content === "long 3")
        midway = await Promise.all([{ recent: true }, {}].map((how) => store.run("here").peek(how)));
      return "ok";
    });
    const chat = team(ann, { store, storage: "here" });
    for (const idea of ["a", "b", "c", "long 1", "long 2", "long 3"]) await chat.run({ idea });
    const [recent, whole] = midway.map((stored) => parseEntries(readSnapshot(stored), stored.journal));
    expect([recent[0].value, recent]).toEqual([`${long} long 1`, whole.slice(-recent.length)]);
    const { journal } = await store.run("here").load({ recent: true });
    expect(journal.records.map((record) => JSON.parse(record).kind)).toEqual(["stop"]);
  });

  test("any text is a name, and a prefix finds just the names that begin with it", async () => {
    const store = connect();
    const unit = fc.constantFrom("a", "A", "%", "_", "\\", '"', "\0", "\udc00", "\n", "潮", "😀", "\u{10ffff}");
    const names = [...new Set(fc.sample(fc.string({ unit, minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 25 }))];
    for (const name of names) await saved(store.run(name), "one", []);
    for (const prefix of ["", ...names, ...names.map(([first]) => first)])
      expect((await store.list(prefix)).sort()).toEqual(names.filter((name) => name.startsWith(prefix)).sort());
    await expect(store.run("x".repeat(1001)).exists()).rejects.toThrow("Choose a shorter one");
  });

  describe("a thread", () => {
    test("saves each remembered message once, and leaves no row when it is deleted", async () => {
      const { threads, another, lastPrompt } = support({ store: connect() });
      const texts = ["one \t1 2 3", "order 2", "three $& \u2028", "four", "five"];
      for (const text of texts) await another({ store: connect() }).send("t", text, { key: text });
      expect(texts.filter((text) => !lastPrompt().includes(text))).toEqual([]);
      expect(contents((await threads.get("t")).history).filter((_, index) => index % 2 === 0)).toEqual(texts);
      // Four exchanges of two messages, and one round of tool calls.
      expect(await query("select 1 from troupe_messages")).toHaveLength(9);
      expect(await query("select 1 from troupe_snapshots where content like '%Re: one%'")).toHaveLength(1);
      await query("delete from troupe_messages where seq = 2");
      await expect(threads.send("t", "six")).rejects.toThrow("is missing");
      await threads.delete("t");
      for (const table of ["runs", "snapshots", "entries", "messages", "locks"])
        expect(await query(`select 1 from troupe_${table}`)).toEqual([]);
    });

    test("has one lock, which guards its exchanges against other writers and against its former holder", async () => {
      const store = connect({ lockTimeout: 600 });
      const script = async (request) => {
        if (asked(request) !== "slow") return undefined;
        const [first] = await store.list("exchange/");
        refusals.push(
          await connect()
            .run(first)
            .delete()
            .catch(({ code }) => code),
        );
        await query("update troupe_locks set expires = 0");
        await another({ store: connect() }).send("t", "next");
      };
      const refusals = [];
      const { threads, another } = support({ store, script });
      await threads.send("t", "first");
      await expect(threads.send("t", "slow")).rejects.toThrow("has lost its lock");
      expect(refusals).toEqual(["STORAGE_IN_USE"]);
      expect(contents((await threads.get("t")).history)).toEqual(["first", "Re: first", "slow", "next", "Re: next"]);
    });
  });

  describe("a lock", () => {
    test.each([
      ["a record", (old) => old.append('{"value":2}')],
      ["a snapshot", (old) => old.saveSnapshot([snapshotOf("one", "late")])],
    ])("that has expired is taken over, and its former holder cannot write %s", async (_, write) => {
      const old = await saved(connect({ lockTimeout: 600 }).run("here"), "one", [1]);
      await old.open(run("one"));
      await query("update troupe_locks set expires = 0");
      const next = connect().run("here");
      await next.load();
      await next.open(run("one"));
      await expect(write(old)).rejects.toThrow("has lost its lock");
      await old.close();
      await next.append('{"value":3}');
      await next.close();
      const stored = await connect().run("here").load();
      expect([valuesIn(stored), stored.snapshot]).toEqual([[1, 3], [snapshotOf("one")]]);
    });

    test("that has expired still guards what its holder wrote after another loaded the run", async () => {
      const old = await saved(connect({ lockTimeout: 600 }).run("here"), "one", [1]);
      await old.open(run("one"));
      await query("update troupe_locks set expires = 0");
      const next = connect().run("here");
      await next.load();
      await old.append('{"value":2}');
      await expect(next.open(run("one"))).rejects.toThrow("changed by someone else");
      await old.close();
    });

    test("is renewed, and its holder learns of its loss before it writes", async () => {
      const holder = connect({ lockTimeout: 0.1 }).run("here");
      await holder.open(run("one"));
      await query("update troupe_locks set expires = 0");
      await until(async () => expect(await query("select 1 from troupe_locks where expires > 0")).toHaveLength(1));
      await query("delete from troupe_locks");
      await until(() => expect(() => holder.reserve(1)).toThrow("has lost its lock"));
      await holder.close();
    });

    test("reaches both who wait in one process, if the first has lost its place to the second", async () => {
      const unlock = await connect().run("here").lock();
      const store = connect({ lockTimeout: 0.1 });
      const turns = [1, 2].map(async () => (await store.run("here").lock())());
      const untilBothWait = () =>
        until(async () => expect(await query("select 1 from troupe_locks where held = 0")).toHaveLength(2));
      await untilBothWait();
      await query("delete from troupe_locks where ticket = (select min(ticket) from troupe_locks where held = 0)");
      await untilBothWait();
      await Promise.all([unlock(), ...turns]);
      expect(await query("select 1 from troupe_locks")).toEqual([]);
    });

    test("goes to those who wait in other processes in their order, and leaves no row", async () => {
      const unlock = await connect().run("here").lock();
      const [order, turns] = [[], []];
      for (const turn of [1, 2, 3, 4]) {
        const locked = connect().run("here").lock();
        turns.push(locked.then((release) => order.push(turn) && release()));
        await until(async () => expect(await query("select 1 from troupe_locks")).toHaveLength(turn + 1));
      }
      await Promise.all([unlock(), ...turns]);
      expect([order, await query("select 1 from troupe_locks")]).toEqual([[1, 2, 3, 4], []]);
    });
  });

  describe("the schema", () => {
    test("of version 1 has a waiting run and a killed one, which are finished with no call repeated", async () => {
      await query(readFileSync(join(checkout, "tests/fixtures/sql-1", dump), "utf8"));
      const store = connect();
      const listed = await storeSource(store, { flags: [] }).list();
      expect(listed.map(({ location, state }) => `${location} ${state}`).sort()).toEqual([
        "here killed",
        "waiting stopped",
      ]);
      for (const [recoverPath, replies] of [
        ["waiting", ["third"]],
        ["here", ["second", "third"]],
      ]) {
        const resumed = releaseTeam({ store, config: scriptedModel(replies).config, human: () => "Yes" });
        const { history, usage } = await resumed.run({ recoverPath });
        expect([contents(history), usage.calls]).toEqual([["tides", "second", "Yes", "third"], 3]);
      }
    });

    test("of a newer version is refused", async () => {
      await connect().list();
      await query("update troupe_schema set version = 2");
      await expect(connect().list()).rejects.toThrow("Upgrade Troupe");
    });

    test("shows a missing record, and keeps no row of a deleted run", async () => {
      const handle = await saved(connect().run("here"), "one", [1, 2, 3]);
      await query("delete from troupe_entries where seq = 2");
      await expect(connect().run("here").load()).rejects.toThrow(/Record 2 of the run here in .* is missing/);
      await connect().run("here").delete();
      await expect(handle.open(run("one"))).rejects.toThrow("was deleted");
      for (const table of ["runs", "snapshots", "entries", "locks"])
        expect(await query(`select 1 from troupe_${table}`)).toEqual([]);
    });
  });
}
