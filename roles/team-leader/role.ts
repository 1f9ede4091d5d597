import { Action, type ActionContext, Role, type RoleOptions } from "../../src/index.js";
import { lead } from "./lead.js";

/** The options of `new TeamLeader()`. */
export interface TeamLeaderOptions
  extends Omit<RoleOptions, "actions" | "handoffs" | "mode" | "maxSteps" | "maxTasks" | "maxReplans" | "review"> {
  /** The maximum number of tasks that it assigns for one request. By default 8. */
  readonly maxTasks?: number;
}

class Lead extends Action {
  override run(ctx: ActionContext): Promise<string> {
    return lead(ctx, (ctx.role as Role).maxTasks);
  }
}

/** A supervisor. It assigns tasks to the other roles of its team, decides again after each result, and then answers. */
export class TeamLeader extends Role {
  constructor(options: TeamLeaderOptions = {}) {
    // With these handoffs, the members hear an idea and are not woken by it. Its model is never offered them.
    super({ name: "Mike", profile: "TeamLeader", ...options, actions: [Lead], handoffs: ["<all>"] });
  }
}
