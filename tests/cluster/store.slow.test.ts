import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { Connection } from "../../src/cluster/connection.js";
import { ValkeyStore } from "../../src/cluster/valkey-store.js";
import { checkout } from "../support/cli.js";
import { run, saved, snapshotOf, testContract, valuesIn } from "../support/stores.js";
import { contents } from "../support/teams.js";
import { echoModel, hasValkey, proxyTo, relayed, useValkey, writeRelay } from "../support/valkey.js";

describe.runIf(hasValkey)("the Valkey store", () => {
  const valkey = useValkey();
  let connection: Connection;
  let leases = 0;
  beforeEach(async () => {
    connection = await Connection.open({ redis: valkey.url, queue: "troupe" });
    return () => connection.close();
  });
  function connect(over = connection) {
    const lease = { key: `lease-${++leases}`, token: `token-${leases}` };
    // On the same connection, so it comes before anything that the store sends.
    void over.redis.set(lease.key, lease.token);
    return new ValkeyStore(over, { lease });
  }
  const at = (over = connection) => connect(over).run("here");

  testContract(connect, { without: ["lock"] });

  test("refuses a new run under a used id", async () => {
    await saved(at(), "one", [1]);
    await expect(at().open(run("two"))).rejects.toThrow("Another run is saved under this id");
    expect(valuesIn(await at().load())).toEqual([1]);
  });

  test.each([
    ["a record", (store) => store.append('{"value":2}')],
    ["a snapshot", (store) => store.saveSnapshot([snapshotOf("one", "late")])],
  ])("refuses %s from an owner whose lease has gone, and lets the next one in", async (_, write) => {
    const old = await saved(at(), "one", [1]);
    await old.open(run("one"));
    await valkey.redis.del(`lease-${leases}`);
    await expect(write(old)).rejects.toThrow("lost its lock");
    const next = at();
    expect((await next.load()).snapshot).toEqual([snapshotOf("one")]);
    await saved(next, "one", [3]);
    expect(valuesIn(await at().load())).toEqual([1, 3]);
  });

  test("writes a record once when the connection breaks before its reply", async () => {
    const proxy = await proxyTo(valkey);
    const proxied = await Connection.open({ redis: proxy.url, queue: "troupe" });
    proxy.dropReplyTo((text) => text.includes("second"));
    await saved(at(proxied), "one", ["first", "second", "third"]);
    await proxied.close();
    expect(valuesIn(await at().load())).toEqual(["first", "second", "third"]);
  });

  test("writes its latest records again if Valkey has lost them", async () => {
    const store = await saved(at(), "one", [1]);
    await store.open(run("one"));
    for (const value of [2, 3, 4]) await store.append(JSON.stringify({ value }));
    await valkey.redis.rpop(connection.key("journal", "here"), 2);
    await store.append('{"value":5}');
    await store.close();
    expect(valuesIn(await at().load())).toEqual([1, 2, 3, 4, 5]);
  });

  test("leaves no gap in a journal whose end Valkey has lost", async () => {
    const store = await saved(at(), "one", [1, 2]);
    await store.open(run("one"));
    await valkey.redis.rpop(connection.key("journal", "here"));
    await expect(store.append('{"value":3}')).rejects.toThrow("lost the end of its journal");
  });

  test("refuses a newer format", async () => {
    await saved(at(), "one", [1]);
    await valkey.redis.hset(connection.key("run", "here"), "version", 3);
    await expect(at().load()).rejects.toThrow("Upgrade Troupe");
  });

  test("finishes a waiting run and a killed one that were saved in format 1", async () => {
    const { redis } = valkey;
    await valkey.load(join(checkout, "tests/fixtures/format-1/valkey.json"));
    const model = await echoModel();
    writeRelay();
    const cluster = valkey.client();
    expect(await cluster.status("killed")).toMatchObject({ state: "queued", usage: { calls: 1 } });
    await valkey.worker();
    await cluster.answer("waiting", "Signed");
    expect(contents((await cluster.result("waiting")).history)).toEqual([...relayed("ask Cy"), "Signed"]);
    expect(contents((await cluster.result("killed")).history)).toEqual(relayed("tides"));
    expect(model.prompts()).toEqual(["two tides", "three tides"]);
    // So that an older worker refuses them.
    for (const id of ["waiting", "killed"]) expect(await redis.hget(connection.key("run", id), "version")).toBe("2");
  });
});
