import { expect, test } from "vitest";

export const run = (id) => ({ id, started: "2026-01-02T03:04:05.000Z" });
export const snapshotOf = (id, note = "") => JSON.stringify({ run: run(id), note });
export const valuesIn = ({ journal }) => journal.records.map((record) => JSON.parse(record).value);

export async function saved(store, id, values) {
  await store.open(run(id));
  await store.saveSnapshot(snapshotOf(id));
  for (const value of values) await store.append(JSON.stringify({ value }));
  await store.close();
  return store;
}

/** What every store must do. `at` gives a new handle on one and the same location. */
export function storeContract(at) {
  test("gives back its records in order, whatever text they hold, and the last snapshot", async () => {
    const values = ["a\nb", "\u2028潮\ud800", "x".repeat(3_000_000), { crc: "0" }];
    const store = await saved(at(), "one", values);
    await store.open(run("one"));
    await Promise.all(["older", "newer"].map((note) => store.saveSnapshot(snapshotOf("one", note))));
    await store.close();
    const loaded = await at().load();
    expect([valuesIn(loaded), loaded.journal.run, loaded.snapshot]).toEqual([
      values,
      "one",
      snapshotOf("one", "newer"),
    ]);
  });

  test("continues a run that it has loaded", async () => {
    await saved(at(), "one", [1]);
    const store = at();
    await store.load();
    await saved(store, "one", [2]);
    expect(valuesIn(await at().load())).toEqual([1, 2]);
  });

  test("has one owner at a time, and refuses one whose view is out of date", async () => {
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

  test("says so if there is no run", async () => {
    await expect(at().load()).rejects.toMatchObject({ code: "INVALID_SAVE" });
    await expect(at().peek()).rejects.toMatchObject({ code: "INVALID_SAVE" });
  });

  test("can be peeked at and followed, but not loaded, while it has an owner", async () => {
    const owner = await saved(at(), "one", [1]);
    await owner.open(run("one"));
    await expect(at().load()).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    const glimpse = await at().peek();
    expect([valuesIn(glimpse), glimpse.snapshot, await glimpse.isOwned()]).toEqual([[1], snapshotOf("one"), true]);
    await Promise.all([2, 3].map((value) => owner.append(JSON.stringify({ value }))));
    expect(valuesIn({ journal: await glimpse.more() })).toEqual([2, 3]);
    await owner.close();
    expect([valuesIn({ journal: await glimpse.more() }), await glimpse.isOwned()]).toEqual([[], false]);
  });
}
