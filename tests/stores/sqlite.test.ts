import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import Database from "libsql";
import { Team } from "troupe";
import { postgresStore, sqliteStore } from "troupe/stores";
import { expect, test } from "vitest";
import { connector, testSqlStore } from "../support/sql-stores.js";
import { run, saved, valuesIn } from "../support/stores.js";
import { write } from "../support/teams.js";

const connect = connector((options) => sqliteStore("runs.db", options));

function query(sql) {
  const database = new Database("runs.db");
  try {
    return sql.startsWith("select") ? database.prepare(sql).all() : database.exec(sql);
  } finally {
    database.close();
  }
}

testSqlStore({ connect, query, dump: "sqlite.sql" });

test.runIf(process.platform !== "win32")("the file is made on first use, and only its owner can read it", async () => {
  const store = sqliteStore("new/runs.db");
  expect([readdirSync("."), sqliteStore("./new/runs.db") === store]).toEqual([[], true]);
  await saved(store.run("here"), "one", [1]);
  const modes = ["", "/runs.db", "/runs.db-wal", "/runs.db-shm"].map((name) => statSync(`new${name}`).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  await store.close();
});

test.runIf(process.platform === "linux")("a closed run holds no file", async () => {
  const store = connect();
  await saved(store.run("first"), "one", [1]);
  const before = readdirSync("/proc/self/fd").length;
  for (let n = 0; n < 20; n++) await saved(store.run(`run ${n}`), "one", [1]);
  expect(readdirSync("/proc/self/fd").length).toBeLessThanOrEqual(before);
});

test("a write waits for another connection's, and lets other code run meanwhile", async () => {
  const writer = await saved(connect().run("here"), "one", [1]);
  await writer.open(run("one"));
  const other = new Database("runs.db");
  other.exec("begin immediate");
  const written = writer.append('{"value":2}');
  await sleep(30);
  other.exec("commit");
  other.close();
  await written;
  await writer.close();
  expect(valuesIn(await connect().run("here").load())).toEqual([1, 2]);
});

test("a part that is opened by its first write overwrites no run, and is fenced", async () => {
  const store = connect();
  const parent = await saved(store.run("parent"), "one", []);
  const release = await parent.lock();
  await saved(store.run("part", { parent }), "two", [1]);
  const [same, late] = [store.run("part", { parent }), store.run("late", { parent })];
  for (const part of [same, late]) await part.open(run("three"));
  await expect(same.saveSnapshot(["{}"])).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
  await expect(same.append("{}")).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
  query("delete from troupe_locks");
  await expect(late.saveSnapshot(["{}"])).rejects.toThrow("lost its lock");
  await release();
  expect([await store.list(), valuesIn(await store.run("part").load())]).toEqual([["parent", "part"], [1]]);
});

test.runIf(process.platform !== "win32")("a write to a file that was deleted fails", async () => {
  const writer = connect().run("here");
  await writer.open(run("one"));
  for (const name of readdirSync(".")) rmSync(name);
  await expect(writer.append("{}")).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  await writer.close();
});

test("another database and another kind of file are refused and left as they are", async () => {
  query("create table orders (id integer)");
  const before = readFileSync("runs.db");
  await expect(connect().list()).rejects.toThrow("some other database");
  expect(readFileSync("runs.db")).toEqual(before);
  await expect(sqliteStore(write("notes.txt", "Not a database")).list()).rejects.toThrow("notes.txt");
  expect(readFileSync("notes.txt", "utf8")).toBe("Not a database");
});

test("each :memory: is a store of its own, with no file", async () => {
  const store = sqliteStore(":memory:");
  await saved(store.run("here"), "one", [1]);
  expect([await store.list(), await sqliteStore(":memory:").list(), readdirSync(".")]).toEqual([["here"], [], []]);
});

test.each([
  [() => sqliteStore("postgres://ann:sesame@127.0.0.1/db"), "not a URL"],
  [() => new Team({ store: "postgres://ann:sesame@127.0.0.1/db" }), "postgresStore(url)"],
  [() => postgresStore("postgres://ann:12/sesame@127.0.0.1/db"), "%2F"],
  [() => postgresStore("postgres://ann:12?sesame@127.0.0.1/db"), "%3F"],
  [() => postgresStore("host=127.0.0.1 password=sesame"), "must read postgres://"],
  [() => postgresStore({ connectionString: "postgres://ann:sesame@127.0.0.1/db" }), "Pool"],
  [() => sqliteStore("runs.db", { timeout: 5 }), "lockTimeout"],
])("a wrong argument gets a remedy, and no password is shown: %#", async (make, remedy) => {
  const error = await (async () => make())().catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringContaining(remedy) });
  expect(inspect(error)).not.toContain("sesame");
});
