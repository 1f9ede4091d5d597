// A coder, a tester and a reviewer. This is what `npm start` runs. It writes two files into workspace/.
//   npx troupe run examples/code-team.ts "Write a function that reverses a string"
import { Action, type ActionContext, extractCode, Role, type RoleOptions, Team, UserRequirement } from "troupe";

export const idea = "Write a function that returns the product of a list of numbers";

// A small model reaches for modules and then forgets to import them.
const codingRules =
  "Write one short Python function for it, in a plain style: prefer a loop to a library call. " +
  "Import any module that you use. Reply with the code alone.";

// With `parse`, an answer that holds no code is asked for again.
const python = (reply: string): string => extractCode(reply, "python");

class WriteCode extends Action {
  override async run(ctx: ActionContext): Promise<string> {
    const request = `Request: ${ctx.latest(UserRequirement)?.content}\n\n${codingRules}`;
    const [draft, review] = [ctx.latest(WriteCode), ctx.latest(Review)];
    const revision =
      draft && review ? `\n\nRevise this draft:\n${draft.content}\nThe reviewer says: ${review.content}` : "";
    const code = await ctx.ask(request + revision, { parse: python });
    await ctx.files.write("solution.py", code);
    return code;
  }
}

class WriteTests extends Action {
  override async run(ctx: ActionContext): Promise<string> {
    const code = `\`\`\`python\n${ctx.latest(WriteCode)?.content}\`\`\``;
    const tests = await ctx.ask(
      `${code}\n\nWrite three assert statements that test this function. Reply with those three lines alone.`,
      { parse: python },
    );
    await ctx.files.write("test_solution.py", `from solution import *\n\n${tests}`);
    return tests;
  }
}

class Review extends Action {
  override async run(ctx: ActionContext): Promise<string | undefined> {
    const work = `Code:\n${ctx.latest(WriteCode)?.content}\nTests:\n${ctx.latest(WriteTests)?.content}`;
    const question = ctx.role.is_human
      ? 'What should change? Say "ok" to accept.'
      : "In one sentence, and without code: what is the main weakness of this function?";
    const review = await ctx.ask(`${work}\n${question}`);
    return /^ok\W*$/i.test(review.trim()) ? undefined : review;
  }
}

class Coder extends Role {
  constructor(options?: RoleOptions) {
    super({ name: "Alice", profile: "Coder", actions: [WriteCode], ...options });
  }
}

export default function codeTeam({ humanReviewer = false } = {}): Team {
  return new Team().hire([
    // A person's review goes back to the coder until they accept. A model's is the last word.
    new Coder({ watch: humanReviewer ? [UserRequirement, Review] : [UserRequirement] }),
    new Role({ name: "Bob", profile: "Tester", actions: [WriteTests], watch: [WriteCode] }),
    new Role({ name: "Cleo", profile: "Reviewer", actions: [Review], watch: [WriteTests], is_human: humanReviewer }),
  ]);
}
