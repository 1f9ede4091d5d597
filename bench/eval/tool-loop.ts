import { Action, type ActionContext, Role, Team } from "troupe";
import type { Arm } from "./attempt.js";

const system =
  "You are a careful programmer. Do the work in the workspace with your tools: read what is there, write or edit " +
  "the files, and run the result to check it. Only the files count. When you have finished, say briefly what you did.";

/** One role with the file and code tools, and nobody to check it. */
export const toolLoop: Arm = {
  team(task) {
    class DoTask extends Action {
      override run(ctx: ActionContext): Promise<string> {
        return ctx.ask(task.idea, { system, tools: ["workspace", "code"], maxToolRounds: 50, partial: true });
      }
    }
    return new Team().hire(new Role({ name: "Programmer", actions: [DoTask] }));
  },
};
