import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { openStore, runStore } from "../../src/store/select-store.js";
import { run, saved, snapshotOf, testContract, valuesIn } from "../support/stores.js";
import { write } from "../support/teams.js";

describe("the folder store", () => {
  const at = (location = "runs/team") => runStore(location);
  testContract(() => openStore("runs"), { without: ["lock"] });

  test("keeps an old run when a new one starts", async () => {
    const old = await saved(at(), "one", [1]);
    await saved(at(), "two", [2]);
    await saved(old, "one", [3]);
    expect([valuesIn(await at().load()), valuesIn(await at(old.location).load())]).toEqual([[2], [1, 3]]);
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
