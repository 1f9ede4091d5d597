import { join } from "node:path";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

/** Runs a graph, and gives one field of its state. In memory it has no checkpointer at all. */
export function runnerFor(builder, folder, { field = "texts", input = [], ...options } = {}) {
  const config = { configurable: { thread_id: "bench" }, ...options };
  const open = () => folder && SqliteSaver.fromConnString(join(folder, "run.db"));
  const checkpointer = open();
  const graph = builder.compile({ checkpointer });
  return {
    run: async () => (await graph.invoke({ [field]: input }, config))[field],
    close: () => checkpointer?.db.close(),
    readBack: async () => (await builder.compile({ checkpointer: open() }).getState(config)).values[field],
  };
}
