import assert from "node:assert/strict";
import { Graph } from "troupe/graph";
import { benchTexts, range, textFor } from "../work.mjs";

function fan(width, work) {
  const graph = new Graph({ name: "fan" });
  const join = graph.addNode("join", ({ text }) => ({ texts: text }), { reducers: { text: "list" } });
  for (const index of range(width)) {
    const branch = graph.addNode(`branch${index}`, () => ({ text: work(index) }));
    graph.edgeFromEntry(branch, []);
    graph.addEdge(branch, join, ["text"]);
  }
  graph.edgeToExit(join, ["texts"]);
  return graph;
}
const refuse = () => assert.fail("A saved node ran again.");

await benchTexts(1000, (width, folder = false) => {
  const graph = fan(width, textFor);
  return {
    run: async () => (await graph.run({}, { storage: folder })).output.texts,
    readBack: async () => (await fan(width, refuse).run(undefined, { recoverPath: folder })).output.texts,
  };
});
