import { join } from "node:path";
import { Action, Role, registerProvider, Team, Threads } from "troupe";
import { sqliteStore } from "troupe/stores";
import { replyTo } from "../thread-work.mjs";
import { windowLimits } from "../work.mjs";

registerProvider("in-process", {
  async complete({ messages }, call) {
    call.text(replyTo(messages.at(-1).content));
    return {};
  },
});
const llm = {
  api_type: "in-process",
  model: "stand-in",
  context_length: windowLimits.contextLength,
  input_price: 0,
  output_price: 0,
};
const reply = new Action({ name: "Reply", instruction: "Reply." });
const makeTeam = () => new Team({ config: { llm } }).hire(new Role({ name: "Ann", actions: [reply] }));

export function openThreads(folder) {
  const threads = new Threads(makeTeam, { store: sqliteStore(join(folder, "threads.db")) });
  return {
    send: async (thread, text) => (await threads.send(thread, text)).reply.content,
    readBack: async (thread) => (await threads.get(thread)).history.map(({ content }) => content),
  };
}
