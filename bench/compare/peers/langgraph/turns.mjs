import { Annotation, DeltaChannel, END, START, StateGraph } from "@langchain/langgraph";
import { benchTexts, textFor } from "../../work.mjs";
import { runnerFor } from "./saved.mjs";

const say = ({ texts }) => ({ texts: [textFor(texts.length)] });

await benchTexts(2000, (steps, folder) => {
  // Without a DeltaChannel, each checkpoint holds the whole list.
  const texts = folder
    ? new DeltaChannel((list, writes) => list.concat(...writes), { snapshotFrequency: steps * 2 })
    : Annotation({ reducer: (list, more) => list.concat(more), default: () => [] });
  const onTo = (next) => (state) => (state.texts.length < steps ? next : END);
  const builder = new StateGraph(Annotation.Root({ texts }))
    .addNode("ping", say)
    .addNode("pong", say)
    .addEdge(START, "ping")
    .addConditionalEdges("ping", onTo("pong"))
    .addConditionalEdges("pong", onTo("ping"));
  return runnerFor(builder, folder, { recursionLimit: steps + 1 });
});
