import { Annotation, Send, START, StateGraph } from "@langchain/langgraph";
import { benchTexts, range, textFor } from "../../work.mjs";
import { runnerFor } from "./saved.mjs";

const State = Annotation.Root({ texts: Annotation({ reducer: (list, more) => list.concat(more), default: () => [] }) });

await benchTexts(1000, (width, folder) => {
  const builder = new StateGraph(State)
    .addNode("branch", ({ index }) => ({ texts: [textFor(index)] }))
    .addNode("join", () => ({}))
    .addConditionalEdges(START, () => range(width).map((index) => new Send("branch", { index })))
    .addEdge("branch", "join");
  return runnerFor(builder, folder);
});
