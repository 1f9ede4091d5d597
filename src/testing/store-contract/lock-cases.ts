import assert from "node:assert/strict";
import type { LockOptions, RunStore } from "../../store/store.js";
import { type Case, identity, rejectsWith, save } from "./case.js";

function lock(run: RunStore, options?: LockOptions): Promise<() => Promise<void>> {
  assert.ok(run.lock && run.interrupt, 'It has no lock() and interrupt(). Add them, or give { without: ["lock"] }.');
  return run.lock(options);
}

export const lockCases: Case[] = [
  {
    name: "keeps a locked run for its holder, also between a close and the next open",
    needs: "lock",
    async check(subject) {
      const holder = subject.at();
      const unlock = await lock(holder);
      try {
        await rejectsWith("STORAGE_IN_USE", subject.at().open(identity("two")));
        await save(holder, "one", [1]);
        await rejectsWith("STORAGE_IN_USE", subject.at().load());
        await rejectsWith("STORAGE_IN_USE", subject.at().delete());
        await holder.load();
        assert.equal(await holder.delete(), true);
        await save(holder, "two", [2]);
      } finally {
        await unlock();
      }
      assert.deepEqual(await subject.values(), [2]);
    },
  },
  {
    name: "gives the lock to one at a time, in the order of the calls",
    needs: "lock",
    async check(subject) {
      await save(subject.at(), "one", []);
      const [store, turns] = [subject.connect(), [1, 2, 3, 4, 5, 6]];
      await Promise.all(
        turns.map(async (turn) => {
          const run = store.run(`${subject.prefix}here`);
          const unlock = await lock(run);
          await run
            .load()
            .then(() => save(run, "one", [turn]))
            .finally(unlock);
        }),
      );
      assert.deepEqual(await subject.values(), turns);
    },
  },
  {
    name: "stops waiting for a lock when its signal aborts, and lets the next one in",
    needs: "lock",
    async check(subject) {
      const unlock = await lock(subject.at());
      const controller = new AbortController();
      const aborted = lock(subject.at(), { signal: controller.signal });
      const next = lock(subject.at());
      controller.abort(new Error("gave up"));
      await assert.rejects(aborted, /gave up/).finally(unlock);
      await (await next)();
    },
  },
  {
    name: "tells the holder of a lock of an interrupt",
    needs: "lock",
    async check(subject) {
      let onInterrupt = (): void => {};
      let timer: NodeJS.Timeout | undefined;
      const unlock = await lock(subject.at(), { onInterrupt: () => onInterrupt() });
      await new Promise<void>((resolve, reject) => {
        onInterrupt = resolve;
        timer = setTimeout(() => reject(new Error("onInterrupt was not called within 20 s.")), 20_000);
        subject.at().interrupt?.().catch(reject);
      }).finally(() => {
        clearTimeout(timer);
        return unlock();
      });
    },
  },
];
