import { Graph } from "troupe/graph";
import { benchChains, range } from "../work.mjs";

await benchChains((stage) => {
  const graph = new Graph({ name: "chains" });
  for (const chain of ["a", "b"]) {
    const nodes = range(5).map((index) => graph.addNode(`${chain}${index}`, () => stage(chain, index)));
    graph.edgeFromEntry(nodes[0], []);
    for (const index of range(4)) graph.addEdge(nodes[index], nodes[index + 1], []);
    graph.edgeToExit(nodes[4], []);
  }
  return () => graph.run({}, { storage: false });
});
