import { join } from "node:path";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

/** What `benchTexts` needs, for a graph that gathers `texts`. In memory it has no checkpointer at all. */
export function textsOf(builder, folder, options) {
  const config = { configurable: { thread_id: "bench" }, ...options };
  const open = () => folder && SqliteSaver.fromConnString(join(folder, "run.db"));
  const checkpointer = open();
  const graph = builder.compile({ checkpointer });
  return {
    run: async () => (await graph.invoke({ texts: [] }, config)).texts,
    close: () => checkpointer?.db.close(),
    readBack: async () => (await builder.compile({ checkpointer: open() }).getState(config)).values.texts,
  };
}
