import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { benchChains, range } from "../../work.mjs";

const State = Annotation.Root({ done: Annotation({ reducer: (_, next) => next }) });

// In one flat graph, each stage would wait for the other chain's. Subgraphs run at their own pace.
await benchChains((stage) => {
  const outer = new StateGraph(State);
  for (const chain of ["a", "b"]) {
    const stages = range(5).map((index) => [`stage${index}`, () => stage(chain, index).then(() => ({}))]);
    const inner = new StateGraph(State).addSequence(stages).addEdge(START, "stage0");
    outer.addNode(chain, inner.compile()).addEdge(START, chain);
  }
  const graph = outer.compile();
  return () => graph.invoke({ done: false });
});
