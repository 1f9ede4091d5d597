import { z } from "zod";
import { TroupeError } from "../../src/index.js";
import { lossesIn } from "../checks/diff.js";
import { jobOf, saidBy, settingsOf, unlessUnusable } from "../job.js";
import { isBrief } from "../planning.js";
import { isMeant, objectionTo } from "../project/revise.js";
import { bullets, cut, sections } from "../text.js";
import { changesIn, note, toolsFor } from "./tools.js";
import { briefOf, type Outcome, type Work } from "./work.js";

/** The budget is the real bound. This ends a run that has none. */
const maxToolRounds = 200;
const maxListed = 150;
const stopWord = /^\W*STOP\W*:\W*/;
const attempts = ["WriteCode", "ReviewCode", "ReportBug", "FixBug"];

/** Has the model do a task with tools, in the project's folder. The summary is empty if it never gave a usable one. */
export async function workInLoop(work: Work, task: string): Promise<Outcome> {
  const said = await askWithTools(work, task);
  const objections = await objectionsTo(work);
  if (objections.length > 0) {
    await askWithTools(work, sections(`You did this so far:\n${said}`, bullets(objections), "Put that code back."));
    const [left] = await objectionsTo(work);
    if (left) throw new TroupeError("INVALID_ANSWER", `${left}. If it is to go, say so in the request.`);
  }
  await settleUnclear(work, said);
  const summary = said.replace(stopWord, "");
  return { written: (await changesIn(work)).own, summary, stopped: stopWord.test(said) ? summary : undefined };
}

/** Asks which of the files that commands have changed belong to the work. The user's own are put back if they do not. */
async function settleUnclear(work: Work, said: string): Promise<void> {
  const { ctx, folder } = work;
  const { unclear } = await changesIn(work);
  if (unclear.length === 0) return;
  const shown = unclear.slice(0, maxListed);
  const prompt = sections(
    briefOf(work),
    `You reported:\n${said}`,
    `Your commands made, changed or removed these files:\n${bullets(shown)}`,
    "Which of these changes belong in the commit? Leave out what only comes from trying the program.",
  );
  const { commit = [] } =
    (await unlessUnusable(ctx.ask(prompt, { schema: z.object({ commit: z.array(z.enum(shown)) }) }))) ?? {};
  const tracked = new Set(await folder.tracked());
  const rest = unclear.filter((path) => !commit.includes(path));
  for (const path of rest.filter((each) => tracked.has(each))) await folder.restore(path);
  await ctx.step("note files", () => {
    note(folder, commit);
    note(
      folder,
      rest.filter((path) => !tracked.has(path)),
      "left",
    );
  });
}

async function askWithTools(work: Work, task: string): Promise<string> {
  const { ctx, folder, room } = work;
  const design = !isBrief(ctx) && saidBy(ctx, "WriteDesign");
  const paths = (await folder.paths()).toSorted((a, b) => a.split("/").length - b.split("/").length);
  const more = paths.length > maxListed ? `, and ${paths.length - maxListed} more` : "";
  const earlier = jobOf(ctx).filter(({ cause_by }) => attempts.includes(cause_by));
  const story = earlier.map(({ cause_by, content }) => `${cause_by}: ${content}`).join("\n\n");
  const diff = earlier.length > 0 && work.project.origin && (await folder.diff((await changesIn(work)).own));
  const prompt = sections(
    briefOf(work),
    design && `The design:\n${design}`,
    paths.length > 0 && `The project's files: ${paths.slice(0, maxListed).join(", ")}${more}`,
    story && `What has happened so far:\n${cut(story, -room / 4)}`,
    diff && `The change so far:\n${cut(diff, 0, room / 4)}`,
    task,
    rulesFor(work),
  );
  // What it did with the tools stands, and the checks judge it.
  const asked = ctx.ask(prompt, { tools: toolsFor(work), maxToolRounds });
  return (await unlessUnusable(asked)) ?? "";
}

function rulesFor({ ctx, project }: Work): string {
  return bullets(
    [
      "Work with the tools. Code in your answer is not saved.",
      project.origin &&
        "Read before you change. Fix a fault at its cause, change little, and keep to the project's style.",
      settingsOf(ctx).runTests && "Run what you wrote, with the request's own examples. Leave no scratch files.",
      "Someone else writes tests from the request. Never skip, remove or weaken a test.",
      "In the end, say in a few sentences what you changed and why.",
      'If no change to the code can help, as when the environment is at fault, begin your answer with "STOP:" and say why.',
    ].filter((rule) => typeof rule === "string"),
  );
}

/** What has gone from the user's files, unless the request wants it gone. A command can rewrite a file too. */
async function objectionsTo(work: Work): Promise<string[]> {
  const { ctx, folder, project } = work;
  const objections: string[] = [];
  for (const [path, loss] of await lossesIn(folder, (await changesIn(work)).own, project.request)) {
    if (loss.isElided || !(await isMeant(ctx, { path, request: project.request, task: "" }, loss)))
      objections.push(objectionTo(path, loss));
  }
  return objections;
}
