import { Annotation, DeltaChannel, END, START, StateGraph } from "@langchain/langgraph";
import { benchLargeState } from "../../work.mjs";
import { runnerFor } from "./saved.mjs";

const tick = ({ items, next = 0 }) => ({ items: [{ ...items[next], done: true }], next: next + 1 });

function replaceById(items, writes) {
  const result = [...items];
  for (const item of writes.flat()) result[item.id] = item;
  return result;
}

await benchLargeState((input, steps, folder) => {
  // Without a DeltaChannel, each checkpoint holds the whole list.
  const items = new DeltaChannel(replaceById, { snapshotFrequency: steps * 2 });
  const builder = new StateGraph(Annotation.Root({ items, next: Annotation() }))
    .addNode("tick", tick)
    .addEdge(START, "tick")
    .addConditionalEdges("tick", ({ next }) => (next < steps ? "tick" : END));
  return runnerFor(builder, folder, { field: "items", input, recursionLimit: steps + 1 });
});
