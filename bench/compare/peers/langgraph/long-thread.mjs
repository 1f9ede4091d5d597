import { join } from "node:path";
import { Annotation, DeltaChannel, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { benchThread, peerWindow, replyTo } from "../../thread-work.mjs";

// With "trimmed", the state has only the newest messages, and the others are only in older checkpoints.
const isTrimmed = process.argv[3] === "trimmed";
// Plain objects are cheaper to save than LangChain's messages.
const messages = isTrimmed
  ? Annotation({ reducer: (list, more) => list.concat(more).slice(-peerWindow), default: () => [] })
  : new DeltaChannel((list, writes) => list.concat(...writes));
const builder = new StateGraph(Annotation.Root({ messages }))
  .addNode("reply", (state) => ({ messages: [{ role: "assistant", content: replyTo(state.messages.at(-1).content) }] }))
  .addEdge(START, "reply");

await benchThread((folder) => {
  const graph = builder.compile({ checkpointer: SqliteSaver.fromConnString(join(folder, "threads.db")) });
  const at = (thread_id) => ({ configurable: { thread_id } });
  const invoke = async (thread, more) => (await graph.invoke({ messages: more }, at(thread))).messages;
  const readBack = async (thread) => (await graph.getState(at(thread))).values.messages.map(({ content }) => content);
  const toMessage = (content, index) => ({ role: index % 2 ? "assistant" : "user", content });
  return {
    send: async (thread, content) => (await invoke(thread, [{ role: "user", content }])).at(-1).content,
    // The graph adds the last reply.
    fill: (thread, texts) => invoke(thread, texts.slice(0, -1).map(toMessage)),
    readBack: isTrimmed ? undefined : readBack,
  };
});
