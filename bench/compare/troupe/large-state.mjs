import assert from "node:assert/strict";
import { StateGraph } from "troupe/graph";
import { benchLargeState } from "../work.mjs";

const tick = ({ items, next }) => ({ items: items.with(next, { ...items[next], done: true }), next: next + 1 });
const refuse = () => assert.fail("A saved node ran again.");

const loop = (steps, node) =>
  new StateGraph({ maxSteps: steps })
    .addNode("tick", node)
    .addEdge("tick", "tick", ({ next }) => next < steps)
    .setEntry("tick");

await benchLargeState((items, steps, folder) => {
  const graph = loop(steps, tick);
  return {
    run: async () => (await graph.run({ items, next: 0 }, { storage: folder })).output.items,
    readBack: async () => (await loop(steps, refuse).run(undefined, { recoverPath: folder })).output.items,
  };
});
