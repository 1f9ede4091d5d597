import { expect, test } from "vitest";

export const run = (id) => ({ id, started: "2026-01-02T03:04:05.000Z" });
export const snapshotOf = (id, note = "") => JSON.stringify({ run: run(id), note });
export const valuesIn = ({ journal }) => journal.records.map((record) => JSON.parse(record).value);

export async function saved(runStore, id, values) {
  await runStore.open(run(id));
  await runStore.saveSnapshot([snapshotOf(id)]);
  for (const value of values) await runStore.append(JSON.stringify({ value }));
  await runStore.close();
  return runStore;
}

/** What every `Store` must do. Each call of `connect` opens the same store as another process would. It starts empty. */
export function storeContract(connect) {
  const at = (name = "here") => connect().run(name);
  const savedSnapshot = async () => (await at().peek()).snapshot.join("");

  test("returns its records in order, whatever text they hold, and the last snapshot", async () => {
    const values = ["a\nb", "\u2028潮\ud800", "x".repeat(3_000_000), { crc: "0" }];
    const writer = await saved(at(), "one", values);
    await writer.open(run("one"));
    await Promise.all(["older", "newer"].map((note) => writer.saveSnapshot([snapshotOf("one", note)])));
    await writer.close();
    const loaded = await at().load();
    expect([valuesIn(loaded), loaded.journal.run, loaded.snapshot.join("")]).toEqual([
      values,
      "one",
      snapshotOf("one", "newer"),
    ]);
  });

  test("saves a snapshot from pieces that can be iterated only once", async () => {
    const pieces = Array.from({ length: 2000 }, (_, n) => `${n} ${"潮".repeat(n % 700)}\n`);
    const writer = at();
    await writer.open(run("one"));
    await writer.saveSnapshot(pieces.values());
    await writer.close();
    expect((await savedSnapshot()) === pieces.join("")).toBe(true);
  });

  test("keeps the old snapshot if the pieces of a new one throw", async () => {
    function* broken() {
      yield* ["x".repeat(1_000_000), "y"];
      throw new Error("no more pieces");
    }
    const writer = await saved(at(), "one", [1]);
    await writer.open(run("one"));
    await expect(writer.saveSnapshot(broken())).rejects.toThrow("no more pieces");
    await writer.close();
    expect(await savedSnapshot()).toBe(snapshotOf("one"));
  });

  test("keeps runs apart by name, and lists them", async () => {
    expect(await connect().list()).toEqual([]);
    const [first] = [await saved(at("a"), "one", [1]), await saved(at("b"), "two", [2])];
    expect((await connect().list()).sort()).toEqual(["a", "b"]);
    expect([valuesIn(await at("a").load()), valuesIn(await at("b").load())]).toEqual([[1], [2]]);
    expect([first.isAt("a"), first.isAt(first.location), first.isAt("b")]).toEqual([true, true, false]);
    const store = connect();
    expect(store.run("a").store).toBe(store);
  });

  test("continues a run that it has loaded", async () => {
    const writer = at();
    expect(await writer.open(run("one"))).toBe(false);
    await writer.close();
    await saved(at(), "one", [1]);
    const next = at();
    await next.load();
    expect(await next.open(run("one"))).toBe(true);
    await next.append('{"value":2}');
    await next.close();
    expect(valuesIn(await at().load())).toEqual([1, 2]);
  });

  test("has one owner at a time, and refuses a handle that is out of date", async () => {
    await saved(at(), "one", [1]);
    const [first, second] = [at(), at()];
    await Promise.all([first.load(), second.load()]);
    await first.open(run("one"));
    await expect(second.open(run("one"))).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    await first.append('{"value":2}');
    await first.close();
    await expect(second.open(run("one"))).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    expect(() => second.append('{"value":3}')).toThrow();
    expect(valuesIn(await at().load())).toEqual([1, 2]);
  });

  test("says whether a run exists, and refuses to read one that does not", async () => {
    expect(await at().exists()).toBe(false);
    await expect(at().load()).rejects.toMatchObject({ code: "INVALID_SAVE" });
    await expect(at().peek()).rejects.toMatchObject({ code: "INVALID_SAVE" });
    await saved(at(), "one", []);
    expect(await at().exists()).toBe(true);
  });

  test("lets a reader follow a run that has an owner, but not load it", async () => {
    const owner = await saved(at(), "one", [1]);
    await owner.open(run("one"));
    await expect(at().load()).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    const reader = await at().peek();
    expect([valuesIn(reader), reader.snapshot.join(""), await reader.isOwned()]).toEqual([
      [1],
      snapshotOf("one"),
      true,
    ]);
    await Promise.all([2, 3].map((value) => owner.append(JSON.stringify({ value }))));
    expect(valuesIn({ journal: await reader.readNewRecords() })).toEqual([2, 3]);
    await owner.close();
    expect([valuesIn({ journal: await reader.readNewRecords() }), await reader.isOwned()]).toEqual([[], false]);
  });
}
