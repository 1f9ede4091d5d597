import { join } from "node:path";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { checkout, node } from "./cli.js";
import { until } from "./inspector-api.js";
import { releaseTeam } from "./release-team.mjs";
import { valuesIn } from "./stores.js";
import { contents } from "./teams.js";

/** What holds of a SQL store that real processes share. */
export function testProcesses({ connect, url }) {
  const start = (options) =>
    node([join(checkout, "tests/support/store-process.mjs"), JSON.stringify({ url: url(), ...options })]);

  async function takeOver() {
    const model = scriptedModel(["second", "third"]);
    const { history, usage } = await releaseTeam({ config: model.config, human: () => "Yes" }).run({
      store: connect(),
      recoverPath: "here",
    });
    expect([contents(history), usage.calls]).toEqual([["tides", "second", "Yes", "third"], 3]);
    expect(model.calls[0].prompt).toContain("Improve: first");
  }

  test("a run has one writer, and is taken over at once when that is killed", async () => {
    const writer = start({ job: "run", lockTimeout: 600 });
    await until(() => expect(writer.seen.stdout).toBe("asking\n"));
    await expect(takeOver()).rejects.toThrow(`in use by process ${writer.child.pid}`);
    await expect(connect().run("here").delete()).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
    writer.child.kill("SIGKILL");
    await writer;
    await takeOver();
  });

  test.runIf(process.platform !== "win32")("a suspended writer loses its run, and then writes nothing", async () => {
    const writer = start({ job: "run", lockTimeout: 0.5, suspends: true });
    await until(() => expect(writer.seen.stdout).toBe("asking\n"));
    const reader = await connect().run("here").peek();
    await until(async () => expect(await reader.isOwned()).toBe(false));
    await takeOver();
    const read = async () => {
      const { snapshot, journal } = await connect().run("here").load();
      return [snapshot, journal.records];
    };
    const before = await read();
    writer.child.kill("SIGCONT");
    expect(await writer).toMatchObject({ code: 0, stdout: expect.stringContaining("has lost its lock") });
    expect(await read()).toEqual(before);
  });

  test("processes that start on an empty store take turns, and end without closing it", async () => {
    const ended = await Promise.all(["a", "b", "c"].map((name) => start({ job: "count", name })));
    expect(ended).toMatchObject(Array(3).fill({ code: 0, stderr: "" }));
    expect(valuesIn(await connect().run("here").load())).toEqual(Array.from({ length: 75 }, (_, n) => n + 1));
  });
}
