import assert from "node:assert/strict";
import { type Case, identity, recordOf, rejectsWith, save, snapshotOf, valuesIn } from "./case.js";

const hour = 3_600_000;

export const runCases: Case[] = [
  {
    name: "returns its records in order, whatever text they hold, and the last snapshot",
    async check(subject) {
      const values = ["a\nb", "\u2028潮\ud800", "\0", "'; $1 ?1 :now", "x".repeat(3_000_000), { crc: "0" }];
      const writer = await save(subject.at(), "one", values);
      await writer.open(identity("one"));
      await Promise.all(["older", "newer \0\udc00"].map((note) => writer.saveSnapshot([snapshotOf("one", note)])));
      await writer.close();
      const { journal, snapshot } = await subject.at().load();
      assert.ok(JSON.stringify(valuesIn(journal)) === JSON.stringify(values), "The records came back changed.");
      assert.deepEqual([journal?.run, snapshot.join("")], ["one", snapshotOf("one", "newer \0\udc00")]);
    },
  },
  {
    name: "keeps the order of records that are appended at the same time",
    async check(subject) {
      const values = Array.from({ length: 100 }, (_, index) => index);
      const writer = await save(subject.at(), "one", []);
      await writer.open(identity("one"));
      await Promise.all(values.map((value) => writer.append(recordOf(value))));
      assert.deepEqual(valuesIn((await subject.at().peek()).journal), values);
    },
  },
  {
    name: "saves a snapshot from pieces that can be iterated only once, and splits it only at line ends",
    async check(subject) {
      const pieces = Array.from({ length: 2000 }, (_, n) => `${n} ${"潮".repeat(n % 700)}\n${"x".repeat(2000)}`);
      const writer = subject.at();
      await writer.open(identity("one"));
      await writer.saveSnapshot(pieces.values());
      await writer.close();
      const { snapshot } = await subject.at().peek();
      assert.ok(snapshot.join("") === pieces.join(""), "The snapshot came back changed.");
      const splitsLine = snapshot.slice(0, -1).some((part) => !part.endsWith("\n"));
      assert.ok(!splitsLine, "The snapshot came back split inside a line.");
    },
  },
  {
    name: "keeps the old snapshot if the pieces of a new one throw",
    async check(subject) {
      function* broken(): Generator<string> {
        yield* ["x".repeat(1_000_000), "y"];
        throw new Error("no more pieces");
      }
      const writer = await save(subject.at(), "one", [1]);
      await writer.open(identity("one"));
      await assert.rejects(writer.saveSnapshot(broken()), /no more pieces/);
      await writer.close();
      assert.equal(await subject.snapshot(), snapshotOf("one"));
    },
  },
  {
    name: "keeps runs apart by name, and lists them by a prefix",
    async check(subject) {
      assert.deepEqual(await subject.names(), []);
      const first = await save(subject.at("a_1"), "one", [1]);
      await save(subject.at("ab"), "two", [2]);
      await save(subject.at("b"), "three", [3]);
      assert.deepEqual(await subject.names(), ["a_1", "ab", "b"]);
      assert.deepEqual(await subject.names("a"), ["a_1", "ab"]);
      assert.deepEqual(await subject.names("a_"), ["a_1"]);
      assert.deepEqual([await subject.values("a_1"), await subject.values("b")], [[1], [3]]);
      const isAt = [`${subject.prefix}a_1`, first.location, `${subject.prefix}b`].map((name) => first.isAt(name));
      assert.deepEqual(isAt, [true, true, false]);
      const store = subject.connect();
      assert.equal(store.run("a").store, store);
      assert.ok((await store.list()).includes(`${subject.prefix}b`), "A list with no prefix lacks a run.");
    },
  },
  {
    name: "continues a run that it has loaded",
    async check(subject) {
      const writer = subject.at();
      assert.equal(await writer.open(identity("one")), false);
      await writer.close();
      await save(subject.at(), "one", [1]);
      const next = subject.at();
      await next.load({ recent: true });
      assert.equal(await next.open(identity("one")), true);
      await next.append(recordOf(2));
      await next.close();
      assert.deepEqual(await subject.values(), [1, 2]);
    },
  },
  {
    name: "never overwrites a run with a new one",
    async check(subject) {
      await save(subject.at(), "one", [1]);
      await save(subject.at(), "two", [2]).catch((error) => assert.equal(error.code, "STORAGE_IN_USE"));
      const all = await Promise.all((await subject.names()).map((name) => subject.values(name)));
      assert.equal(all.filter((values) => values?.join() === "1").length, 1, "The older run is gone.");
    },
  },
  {
    name: "has one owner at a time, and refuses a handle that is out of date",
    async check(subject) {
      await save(subject.at(), "one", [1]);
      const [first, second] = [subject.at(), subject.at()];
      await Promise.all([first.load(), second.load()]);
      await first.open(identity("one"));
      await rejectsWith("STORAGE_IN_USE", second.open(identity("one")));
      await first.append(recordOf(2));
      await first.close();
      await rejectsWith("STORAGE_IN_USE", second.open(identity("one")));
      await assert.rejects(async () => second.append(recordOf(3)));
      assert.deepEqual(await subject.values(), [1, 2]);
    },
  },
  {
    name: "says whether a run exists, and refuses to read one that does not",
    async check(subject) {
      assert.equal(await subject.at().exists(), false);
      await rejectsWith("INVALID_SAVE", subject.at().load());
      await rejectsWith("INVALID_SAVE", subject.at().peek());
      await save(subject.at(), "one", []);
      assert.equal(await subject.at().exists(), true);
    },
  },
  {
    name: "lets a reader follow a run that has an owner, but not load it",
    async check(subject) {
      const owner = await save(subject.at(), "one", [1]);
      await owner.open(identity("one"));
      await rejectsWith("STORAGE_IN_USE", subject.at().load());
      const reader = await subject.at().peek();
      assert.deepEqual(
        [valuesIn(reader.journal), reader.snapshot.join(""), await reader.isOwned()],
        [[1], snapshotOf("one"), true],
      );
      await Promise.all([2, 3].map((value) => owner.append(recordOf(value))));
      assert.deepEqual(valuesIn(await reader.readNewRecords()), [2, 3]);
      await owner.close();
      assert.deepEqual([valuesIn(await reader.readNewRecords()), await reader.isOwned()], [[], false]);
    },
  },
  {
    name: "deletes a run, whose name can then be used again",
    async check(subject) {
      await save(subject.at(), "one", [1, 2]);
      await save(subject.at("other"), "two", [3]);
      assert.deepEqual([await subject.at().delete(), await subject.at().delete()], [true, false]);
      assert.deepEqual([await subject.at().exists(), await subject.names()], [false, ["other"]]);
      await save(subject.at(), "three", [4]);
      assert.deepEqual([await subject.values(), await subject.values("other")], [[4], [3]]);
    },
  },
  {
    name: "deletes no run that has an owner, or that was written after the given time",
    async check(subject) {
      const owner = await save(subject.at(), "one", [1]);
      await owner.open(identity("one"));
      await rejectsWith("STORAGE_IN_USE", subject.at().delete());
      await owner.close();
      assert.equal(await subject.at().delete({ before: Date.now() - hour }), false);
      assert.deepEqual(await subject.values(), [1]);
      assert.equal(await subject.at().delete({ before: Date.now() + hour }), true);
    },
  },
];
