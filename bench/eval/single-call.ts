import { Action, type ActionContext, Role, Team } from "troupe";
import type { Arm } from "./attempt.js";
import { filesIn } from "./reply-files.js";

/** The baseline: one request for all the files, with no review, test or second try. */
export const singleCall: Arm = {
  team(task, options) {
    class WriteProject extends Action {
      override async run(ctx: ActionContext): Promise<string> {
        const names = Object.keys(task.solution).join(", ");
        const reply = await ctx.ask(
          `${task.idea}\n\nUse only the standard library. Give the complete code of ${names}. ` +
            "For each file, write its name on a line, and then its code in a fenced block.",
          { system: "You are a careful programmer." },
        );
        for (const [name, code] of filesIn(reply, task)) await ctx.files.write(`${task.name}/${name}`, code);
        return reply;
      }
    }
    return new Team(options).hire(new Role({ name: "Programmer", actions: [WriteProject] }));
  },
};
