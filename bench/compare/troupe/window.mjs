import { Action, Role, Team, UserRequirement } from "troupe";
import { benchWindow, startModel, windowLimits } from "../work.mjs";
import { configFor, Do } from "./shared.mjs";

const model = await startModel();
const config = { llm: { ...configFor(model).llm, context_length: windowLimits.contextLength } };

// The peers drop what does not fit, so Troupe does too.
await benchWindow(model, async (prompts) => {
  const reply = new Action({ name: "Reply", instruction: "Reply." });
  const team = new Team({ storage: false, config }).hire([
    new Role({ name: "Ann", actions: [reply], watch: [UserRequirement, "Ask"], compact: false }),
    new Role({ name: "Bob", actions: [new Do("Ask", (ctx) => prompts[ctx.round / 2])], watch: [reply] }),
  ]);
  const { history } = await team.run({ idea: prompts[0], n_round: 2 * prompts.length - 1 });
  return history.filter(({ sent_from }) => sent_from === "Ann").map(({ content }) => content);
});
