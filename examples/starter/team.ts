// A writer drafts a text, and an editor improves it.
//   npx troupe run team.ts "Why the sky is blue"
import { Action, type ActionContext, Role, Team } from "troupe";

// An action is an instruction, which the model gets after the conversation so far...
const draft = new Action({ name: "Draft", instruction: "Write three sentences about this topic." });

// ...or code, which asks the model what it likes.
class Edit extends Action {
  run(ctx: ActionContext): Promise<string> {
    return ctx.ask(`Rewrite this text so that a child understands it:\n${ctx.latest(draft)?.content}`);
  }
}

/** The request, if the command is given none. */
export const idea = "Why the sky is blue";

/** Makes a new team for each run. A run stops once it has spent $1. */
export default function makeTeam(): Team {
  return new Team()
    .invest(1)
    .hire([
      new Role({ name: "Writer", actions: [draft] }),
      new Role({ name: "Editor", actions: [Edit], watch: [draft] }),
    ]);
}
