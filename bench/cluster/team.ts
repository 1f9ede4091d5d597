// What the benchmark's workers serve: two roles that answer each other.
import { Action, type ActionContext, type MessageInput, Role, Team, UserRequirement } from "troupe";
import { type Note, turnLabel, turns } from "./job.js";

const notify = (note: Note): void => void process.send?.(note);

process.on("message", () => {
  const { user, system } = process.cpuUsage();
  notify({ type: "cpu", milliseconds: (user + system) / 1000 });
});
// A benchmark that was itself killed leaves no worker behind.
process.on("disconnect", () => process.exit(1));

class Speak extends Action {
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const label = turnLabel(ctx.latest(UserRequirement)?.content ?? "", ctx.round);
    const content = await ctx.ask(`${label}\n${ctx.news.at(-1)?.content}`);
    return { content, send_to: ctx.round < turns ? "<all>" : "<none>" };
  }
}

export default function pair(): Team {
  const team = new Team().hire([
    new Role({ name: "Ann", actions: [new Speak({ name: "Ping" })], watch: [UserRequirement, "Pong"] }),
    new Role({ name: "Bob", actions: [new Speak({ name: "Pong" })], watch: ["Ping"] }),
  ]);
  team.events$.subscribe(({ type, run, time }) => {
    if (type === "runStart") notify({ type, run, time });
  });
  return team;
}
