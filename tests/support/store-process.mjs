// Another process that uses a store. It prints a line at each point that a test waits for.
import { setTimeout as sleep } from "node:timers/promises";
import { postgresStore, sqliteStore } from "troupe/stores";
import { scriptedModel } from "troupe/testing";
import { releaseTeam } from "./release-team.mjs";

const { url, job, lockTimeout, name, suspends } = JSON.parse(process.argv[2]);
const store = (url.startsWith("postgres") ? postgresStore : sqliteStore)(url, { lockTimeout });

const jobs = {
  /** In its second call it waits to be killed, or suspends itself. That is never inside a transaction of SQLite. */
  async run() {
    const secondCall = async () => {
      console.log("asking");
      if (suspends) process.kill(process.pid, "SIGSTOP");
      else await sleep(60_000);
      return "late";
    };
    const { config } = scriptedModel(["first", secondCall]);
    const result = await releaseTeam({ config, store, storage: "here" })
      .run({ idea: "tides" })
      .catch((error) => ({ reason: error.message }));
    console.log(result.reason);
  },
  /** Adds one to the number of records, 25 times. */
  async count() {
    for (let turn = 0; turn < 25; turn++) {
      const run = store.run("here");
      const unlock = await run.lock();
      const length = (await run.exists()) ? (await run.load()).journal.records.length : 0;
      await run.open({ id: "one", started: new Date().toISOString() });
      await run.saveSnapshot([JSON.stringify({ name })]);
      await run.append(JSON.stringify({ value: length + 1 }));
      await run.close();
      await unlock();
    }
  },
};
await jobs[job]();
