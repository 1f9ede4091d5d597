import { Action, Role, Team, tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";

export const oldNames = { bot: "Bot", draft: "Draft", upsell: true };
export const newNames = { bot: "Assistant", draft: "Write" };
export const migrate = { roles: { Bot: "Assistant", Upsell: null }, actions: { Draft: "Write" } };

/** A team whose second role looks an order up, and then waits for the approval of a refund. `done` has the tools that ran. */
export function shop(
  { bot, draft, upsell },
  { instruction = "Write a reply.", profile, approval = true, input, llm, run, ...options } = {},
) {
  const done = [];
  const toolOf = (name, more) =>
    tool({ name, description: name, run: () => `${name} ${done.push(name) && "ok"}`, ...more });
  const model = scriptedModel(({ tools, prompt }) => {
    const next = tools.find((name) => !prompt.includes(`${name} ok`));
    return next ? toolCall(next) : "Noted.";
  }, llm);
  const tools = [toolOf("lookup"), toolOf("refund", { approval, input })];
  const roles = [
    new Role({
      name: "Triage",
      actions: [new Action({ name: "Sort", instruction: "Sort it.", send_to: bot ?? "Bot" })],
    }),
    bot && new Role({ name: bot, profile, watch: [], actions: [new Action({ name: draft, instruction, tools, run })] }),
    upsell && new Role({ name: "Upsell", actions: [new Action({ name: "Offer", run: () => "Buy two." })] }),
    new Role({ name: "Clerk", watch: [draft], actions: [new Action({ name: "File", instruction: "File it." })] }),
  ];
  const team = new Team({ config: model.config, human: () => undefined, ...options }).hire(roles.filter(Boolean));
  return { team, model, done };
}
