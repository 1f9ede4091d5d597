import { z } from "zod";
import { TroupeError } from "../../src/index.js";
import { findLosses } from "../checks/diff.js";
import { jobMessages, readSettings, saidBy, unlessUnusable } from "../job.js";
import { isBrief } from "../planning.js";
import { describeLoss, isLossIntended } from "../project/revise.js";
import { bullets, cut, sections } from "../text.js";
import { addToPathList, changesIn, toolsFor } from "./tools.js";
import { buildBrief, type Work, type WorkResult } from "./work.js";

/** The budget is the real limit. This one ends a run that has no budget. */
const maxToolRounds = 200;
const maxListed = 150;
const stopWord = /^\W*STOP\W*:\W*/;
const attempts = ["WriteCode", "ReviewCode", "ReportBug", "FixBug"];

/** Has the model do a task with tools, in the project's folder. The summary is empty if it gave no usable one. */
export async function workInLoop(work: Work, task: string): Promise<WorkResult> {
  const said = await askWithTools(work, task);
  const objections = await findUnwantedLosses(work);
  if (objections.length > 0) {
    await askWithTools(work, sections(`You did this so far:\n${said}`, bullets(objections), "Put that code back."));
    const [left] = await findUnwantedLosses(work);
    if (left) throw new TroupeError("INVALID_ANSWER", `${left}. If it is to go, say so in the request.`);
  }
  await askAboutUnclearFiles(work, said);
  const summary = said.replace(stopWord, "");
  return { written: (await changesIn(work)).own, summary, stopped: stopWord.test(said) ? summary : undefined };
}

/** Asks which files that commands changed are part of the work. The user's other files are restored. */
async function askAboutUnclearFiles(work: Work, said: string): Promise<void> {
  const { ctx, folder } = work;
  const { unclear } = await changesIn(work);
  if (unclear.length === 0) return;
  const shown = unclear.slice(0, maxListed);
  const prompt = sections(
    buildBrief(work),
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
    addToPathList(folder, commit);
    addToPathList(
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
  const earlier = jobMessages(ctx).filter(({ cause_by }) => attempts.includes(cause_by));
  const story = earlier.map(({ cause_by, content }) => `${cause_by}: ${content}`).join("\n\n");
  const diff = earlier.length > 0 && work.project.origin && (await folder.diff((await changesIn(work)).own));
  const prompt = sections(
    buildBrief(work),
    design && `The design:\n${design}`,
    paths.length > 0 && `The project's files: ${paths.slice(0, maxListed).join(", ")}${more}`,
    story && `What has happened so far:\n${cut(story, -room / 4)}`,
    diff && `The change so far:\n${cut(diff, 0, room / 4)}`,
    task,
    rulesFor(work),
  );
  // Its tool calls are kept, and the checks judge the result.
  const asked = ctx.ask(prompt, { tools: toolsFor(work), maxToolRounds });
  return (await unlessUnusable(asked)) ?? "";
}

function rulesFor({ ctx, project }: Work): string {
  return bullets(
    [
      "Work with the tools. Code in your answer is not saved.",
      project.origin &&
        "Read before you change. Fix a fault at its cause, change little, and keep to the project's style.",
      readSettings(ctx).runTests && "Run what you wrote, with the request's own examples. Leave no scratch files.",
      "Someone else writes tests from the request. Never skip, remove or weaken a test.",
      "In the end, say in a few sentences what you changed and why.",
      'If no change to the code can help, as when the environment is at fault, begin your answer with "STOP:" and say why.',
    ].filter((rule) => typeof rule === "string"),
  );
}

/**
 * Code that was deleted from the user's files although the request did not ask for it. Commands can delete code too.
 */
async function findUnwantedLosses(work: Work): Promise<string[]> {
  const { ctx, folder, project } = work;
  const objections: string[] = [];
  for (const [path, loss] of await findLosses(folder, (await changesIn(work)).own, project.request)) {
    if (loss.isElided || !(await isLossIntended(ctx, { path, request: project.request, task: "" }, loss)))
      objections.push(describeLoss(path, loss));
  }
  return objections;
}
