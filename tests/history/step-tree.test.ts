import { expect, test } from "vitest";
import { StepTree } from "../../src/history/step-tree.js";
import { stepKinds } from "../../src/run/entries.js";

const treeOf = (...entries) =>
  new StepTree(
    { format: "troupe-team" },
    entries.map(([kind, path, value], index) => ({ n: index + 1, time: index + 1, kind, path, value })),
  );
const start = ["start", undefined, {}];
const stop = ["stop", undefined, { reason: "failed" }];
const error = (path, kind, message) => ["error", undefined, { path, kind, name: "Error", message }];
const states = (tree, path) => tree.at(path).attempts.map(({ state }) => state);

test.each(Object.entries(stepKinds))("has a step of the kind %s, which is a %s", (kind, type) => {
  const tree = treeOf(start, [kind, "Ann#1.1/x"]);
  expect([tree.at("Ann#1.1/x").kind, tree.ends.length]).toEqual([kind, type === "value" ? 0 : 1]);
});

test("after a resume, a container continues its attempt and an effect begins a new one", () => {
  const retry = ["retry", undefined, { path: "A/c", reason: "busy", wait: 1 }];
  const failed = [retry, error("A/c", "call", "down"), error("A", "action", "down")];
  const tree = treeOf(start, ...failed, stop, start, ["call", "A/c"], ["action", "A"]);
  expect([states(tree, "A"), states(tree, "A/c")]).toEqual([["done"], ["failed", "done"]]);
  expect(tree.at("A").attempts[0].earlierErrors).toEqual(["down"]);
  expect(tree.at("A/c").attempts.map(({ annotations }) => annotations.length)).toEqual([1, 0]);
  expect(tree.ends.map(({ session }) => session)).toEqual([0, 0, 1, 1]);
});

test("a kill ends what was running at the last entry, and leaves a question open", () => {
  const tree = treeOf(start, ["question", undefined, { path: "A/q" }], start);
  expect([tree.at("A").attempts[0], states(tree, "A/q")]).toMatchObject([{ state: "unfinished", end: 2 }, ["waiting"]]);
});

test("an error that was caught has its message as it was thrown", () => {
  const tree = treeOf(start, error("A/s", "step", "short"), ["failure", "A/s", { name: "Error", message: "whole" }]);
  expect(tree.ends.map(({ error }) => error.message)).toEqual(["whole"]);
});

test("a discard covers the steps inside, and no later result", () => {
  const step = treeOf(start, ["call", "A/n/c"], ["discard", undefined, ["A/n"]], ["call", "A/n/c"]).at("A/n/c");
  expect([step.wasDiscarded(2, 9), step.wasDiscarded(4, 9)]).toEqual([true, false]);
});
