import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { FolderStore } from "../src/store/folder-store.js";
import { write } from "./support/teams.js";

const run = (id) => ({ id, started: "2026-01-02T03:04:05.000Z" });
const snapshotOf = (id, note = "") => JSON.stringify({ run: run(id), note });
const valuesIn = ({ journal }) => journal.records.map((record) => JSON.parse(record).value);

// What every store must do. `at` gives a new handle on the store at a location.
describe.each([["folder", (location = "runs/team") => new FolderStore(location)]])("the %s store", (_, at) => {
  async function saved(id, values, store = at()) {
    await store.open(run(id));
    await store.saveSnapshot(snapshotOf(id));
    for (const value of values) await store.append(JSON.stringify({ value }));
    await store.close();
    return store;
  }

  test("gives back its records in order, whatever text they hold, and the last snapshot", async () => {
    const values = ["a\nb", "\u2028潮\ud800", "x".repeat(3_000_000), { crc: "0" }];
    const store = await saved("one", values);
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
    await saved("one", [1]);
    const store = at();
    await store.load();
    await saved("one", [2], store);
    expect(valuesIn(await at().load())).toEqual([1, 2]);
  });

  test("has one owner at a time, and refuses one whose view is out of date", async () => {
    await saved("one", [1]);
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

  test("keeps an old run when a new one starts", async () => {
    const old = await saved("one", [1]);
    await saved("two", [2]);
    await saved("one", [3], old);
    expect([valuesIn(await at().load()), valuesIn(await at(old.location).load())]).toEqual([[2], [1, 3]]);
  });

  test("says so if there is no run", async () => {
    await expect(at().load()).rejects.toMatchObject({ code: "INVALID_SAVE" });
  });
});

describe("a folder's owner", () => {
  test("on another host is believed, with the way out", async () => {
    write("run/team.json", snapshotOf("one"));
    const claim = write("run/owner_1_1_1_elsewhere.lock", "");
    await expect(new FolderStore("run").load()).rejects.toThrow(`delete ${claim}`);
  });

  test.runIf(process.platform === "linux")("is dead if its process number has been reused", async () => {
    const claim = write(`run/owner_${process.pid}_1_1_${hostname()}.lock`, "");
    const store = new FolderStore("run", { exactly: true });
    await store.open(run("one"));
    await store.close();
    expect(existsSync(claim)).toBe(false);
  });
});
