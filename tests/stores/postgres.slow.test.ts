import { inspect } from "node:util";
import pg from "pg";
import { postgresStore } from "troupe/stores";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { troupe } from "../support/cli.js";
import { hasPostgres, password, usePostgres } from "../support/postgres.js";
import { releaseTeam } from "../support/release-team.mjs";
import { connector, testSqlStore } from "../support/sql-stores.js";
import { testProcesses } from "../support/store-processes.js";
import { saved, valuesIn } from "../support/stores.js";
import { chain, model } from "../support/team-module.js";
import { role, team } from "../support/teams.js";
import { support } from "../support/threads.js";

describe.runIf(hasPostgres)("PostgreSQL", () => {
  const postgres = usePostgres();
  const connect = connector((options) => postgresStore(postgres.url, options));

  function poolOf(options = {}) {
    const pool = new pg.Pool({ connectionString: postgres.url, ...options });
    onTestFinished(() => pool.end());
    return pool;
  }

  testSqlStore({ connect, query: postgres.query, dump: "postgres.sql" });
  testProcesses({ connect, url: () => postgres.url });

  test("a user's pool of one connection serves many runs at once, and stays open", async () => {
    const pool = poolOf({ max: 1 });
    const store = postgresStore(pool);
    const runs = Array.from({ length: 8 }, () => team(role("Ann", () => "done")).run({ idea: "go", store }));
    const names = (await Promise.all(runs)).map(({ storage }) => storage);
    await store.close();
    expect([await postgresStore(pool).list(), pool.idleCount]).toEqual([names.sort(), 1]);
  });

  test("a run goes on through a restart of the server, and repeats no call", async () => {
    let restarting: Promise<void> | undefined;
    const model = scriptedModel([
      async () => {
        await postgres.stop();
        restarting = postgres.start();
        return "first";
      },
      "second",
    ]);
    const result = await releaseTeam({ store: connect(), config: model.config }).run({ idea: "tides" });
    await restarting;
    expect(result).toMatchObject({ reason: "waiting", usage: { calls: 2 } });
    const { journal } = await connect().run(result.storage).load();
    expect(journal.records.filter((record) => record.includes('"kind":"call"'))).toHaveLength(2);
  });

  test("every write is made once, if the connection breaks before its reply", async () => {
    const pool = poolOf();
    let wasLost = false;
    const loseEveryOtherReply = (client) => async (text, values) => {
      const result = await client.query(text, values);
      if (!/^(commit|insert into troupe_(entries|locks))/.test(text)) return result;
      wasLost = !wasLost;
      if (wasLost) throw Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" });
      return result;
    };
    let isFlaky = false;
    const store = postgresStore({
      totalCount: 0,
      async connect() {
        const client = await pool.connect();
        return isFlaky ? { query: loseEveryOtherReply(client), release: client.release, on() {}, off() {} } : client;
      },
    });
    await store.list();
    isFlaky = true;
    await saved(await saved(store.run("here"), "one", [1, 2]), "one", [3]);
    expect(valuesIn(await connect().run("here").load())).toEqual([1, 2, 3]);

    const { threads, model } = support({ store });
    for (const text of ["one", "two"]) expect((await threads.send("t", text, { key: text })).warnings).toEqual([]);
    expect([(await threads.get("t")).history.length, model.calls.length]).toEqual([4, 2]);
  });

  test("the password is in no error, no printed store and no saved run", async () => {
    const wrong = postgresStore(postgres.url.replace(password, "wrong-sesame"));
    const error = await wrong.list().catch((thrown) => thrown);
    await wrong.close();
    expect(error.message).toContain(`postgres://127.0.0.1:${postgres.port}/postgres (password authentication failed`);
    const store = connect();
    await team(role("Ann", () => `The address is ${postgres.url}`)).run({ idea: "go", store, storage: "here" });
    const { snapshot, journal } = await store.run("here").load();
    expect(snapshot.join("")).toContain("The address is [redacted]");
    const shown = inspect([error, store, store.run("here"), snapshot, journal.records], { depth: 9, showHidden: true });
    expect(shown).not.toContain("sesame");
  });

  test("the command takes its URL, and prints no password", async () => {
    await model();
    const ran = await troupe(["run", chain(2), "go", "--store", postgres.url, "--storage", "here", "--max-calls", "1"]);
    expect([ran.code, ran.stderr]).toEqual([3, expect.stringContaining("--recover-path here --store URL")]);
    const listed = await troupe(["runs"], { input: "", env: { TROUPE_STORE: postgres.url } });
    expect(listed.stdout).toMatch(/^here +stopped +budget +1 /m);
    expect(JSON.stringify([ran, listed])).not.toContain(password);
  });

  test("a database that is not in UTF-8 is refused", async () => {
    await postgres.query("create database latin encoding 'LATIN1' template template0");
    const store = postgresStore(postgres.url.replace(/postgres$/, "latin"));
    await expect(store.list().finally(() => store.close())).rejects.toThrow("has the encoding LATIN1");
  });
});
