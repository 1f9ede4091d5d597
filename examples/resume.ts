// A run that is killed and resumed. The first time, it kills itself between two calls of one action.
//   npx tsx examples/resume.ts                  # dies
//   npx tsx examples/resume.ts storage/team     # resumes, and makes only the call that is left
import { Action, type ActionContext, Role, Team } from "troupe";

const recoverPath = process.argv[2];

class WriteStory extends Action {
  override async run(ctx: ActionContext): Promise<string> {
    // Math.random() would change the prompt on resume, and the call would be paid for again.
    const animal = ctx.random() < 0.5 ? "fox" : "heron";
    const title = await ctx.ask(`Give one title for a story about a ${animal}. Reply with the title alone.`);
    console.log(`Title: ${title}`);
    if (!recoverPath) process.kill(process.pid, "SIGKILL");
    return ctx.ask(`Write the first sentence of a story called ${title}.`);
  }
}

const team = new Team().hire(new Role({ name: "Wren", profile: "Writer", actions: [WriteStory] }));
team.events$.subscribe((event) => {
  if (event.type === "callStart") console.log(`(calling ${event.model})`);
});

const { output, usage } = await team.run({ idea: "Write a story", recoverPath });
console.log(`${output}\n${usage.calls} calls in all`);
