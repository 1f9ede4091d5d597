import { existsSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { describe, expect, test, vi } from "vitest";
import { FolderSource } from "../../src/inspector/folder-source.js";
import { FolderRunStore } from "../../src/store/folder-run-store.js";
import { openStore, runStore } from "../../src/store/select-store.js";
import { run, saved, snapshotOf, testContract, valuesIn } from "../support/stores.js";
import { role, team, write } from "../support/teams.js";

describe("the folder store", () => {
  const at = (location = "runs/team") => runStore(location);
  testContract(() => openStore("runs"), { without: ["lock"] });

  test("keeps an old run when a new one starts", async () => {
    const old = await saved(at(), "one", [1]);
    await saved(at(), "two", [2]);
    await saved(old, "one", [3]);
    expect([valuesIn(await at().load()), valuesIn(await at(old.location).load())]).toEqual([[2], [1, 3]]);
  });

  test("deletes a run's folder and the link to it, but no file of the user's", async () => {
    await team(role("Ann", () => "done")).run({ idea: "go", storage: "storage/team" });
    await saved(at("mine"), "one", [1]);
    for (const file of ["storage/team/memory.db", "mine/memory.db", "mine/notes.txt"]) write(file, "");
    expect([await at("storage/team").delete(), await at("mine").delete()]).toEqual([true, true]);
    expect([readdirSync("storage"), readdirSync("mine")]).toEqual([[], ["memory.db", "notes.txt"]]);
  });

  test("lists a large run that has stopped without reading it", async () => {
    await team(role("Ann", () => "x".repeat(300_000))).run({ idea: "go", storage: "runs/large" });
    const peek = vi.spyOn(FolderRunStore.prototype, "peek");
    const source = new FolderSource(["runs"]);
    const listed = await source.list();
    expect([listed[0].reason, peek.mock.calls]).toEqual(["done", []]);
    expect(listed).toEqual([await source.open(listed[0]).summary()]);
  });
});

describe("a folder's owner", () => {
  test("on another host counts as alive, and the error names its lock file", async () => {
    write("run/team.json", snapshotOf("one"));
    const claim = write("run/owner_1_1_1_elsewhere.lock", "");
    await expect(runStore("run").load()).rejects.toThrow(`delete ${claim}`);
  });

  test.runIf(process.platform === "linux")("is dead if its process id has been reused", async () => {
    const claim = write(`run/owner_${process.pid}_1_1_${hostname()}.lock`, "");
    const store = runStore("run", { exactly: true });
    await store.open(run("one"));
    await store.close();
    expect(existsSync(claim)).toBe(false);
  });
});
