// An analyst writes a specification, and revises it until the programmer can build from it. Messages carry typed data.
//   npx troupe run examples/revise-document.ts "A command that renames photos by date"
import { Action, type ActionContext, type ActionResult, Role, Team, UserRequirement } from "troupe";
import { z } from "zod";

export const idea = "A command that renames photos by the date they were taken";

const maxDrafts = 3;

const writeSpec = new Action({
  name: "WriteSpec",
  instruction: "Write a short specification for the request. If the programmer has asked a question, settle it.",
  output: z.object({ title: z.string(), requirements: z.array(z.string()).min(1).max(5) }),
});

const verdict = z.object({
  clear: z.boolean().describe("true if you could build this as it stands"),
  question: z.string().describe("the one thing that you most need to know"),
});

class CheckSpec extends Action {
  override async run(ctx: ActionContext): Promise<ActionResult> {
    const spec = ctx.latest(writeSpec)?.data;
    const document = `# ${spec?.title}\n\n${spec?.requirements.map((line) => `- ${line}`).join("\n")}`;
    const { clear, question } = await ctx.ask(`${document}\n\nCould you build this?`, { schema: verdict });
    const isFinal = clear || ctx.role.memory.byCause(writeSpec).length >= maxDrafts;
    // Nobody is woken by the final document, so the run ends with it as its output.
    return isFinal ? { content: document, send_to: "<none>" } : question;
  }
}

export default new Team().hire([
  new Role({ name: "Ana", profile: "Analyst", actions: [writeSpec], watch: [UserRequirement, CheckSpec] }),
  new Role({ name: "Pat", profile: "Programmer", actions: [CheckSpec], watch: [writeSpec] }),
]);
