import { z } from "zod";
import { Action, type ActionContext, codeBlocks, type MessageInput } from "../src/index.js";
import { type Example, examplesByRule, examplesIn } from "./checks/examples/index.js";
import { bugData, type Code, codeData, type Fix, fixData, type Project, tasksData } from "./documents.js";
import { withoutTheBug, workOnReport } from "./engineer/bug-report.js";
import { fixInLoop, fixInStages } from "./engineer/fix.js";
import { workInLoop } from "./engineer/loop.js";
import { setUpPackages } from "./engineer/packages.js";
import { scoreByExamples } from "./engineer/search.js";
import { workInStages } from "./engineer/staged.js";
import { addToPathList } from "./engineer/tools.js";
import { buildBrief, type Work, type WorkResult } from "./engineer/work.js";
import { latestCode, latestData, readSettings, requireResult, saidBy, unlessUnusable, writtenSoFar } from "./job.js";
import { modelCapability } from "./model.js";
import { isFeature } from "./planning.js";
import { ProjectFolder } from "./project/folder.js";
import { toMarkdown } from "./project/save.js";
import { isTest, mainLanguage, relevantExcerpt } from "./project/source.js";
import { bullets, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";
import { ensureDesign, sortByDependency } from "./write-tasks.js";

async function workOn(ctx: ActionContext, project: Project, examples: readonly Example[] = []): Promise<Work> {
  return { ...(await modelCapability(ctx)), ctx, project, folder: new ProjectFolder(ctx, project), examples };
}

/** For a loop that changed nothing: whether the model failed to use the tools, or just found nothing to do. */
async function hasFailedAtTools(
  { project, folder, examples }: Work,
  { summary, stopped }: WorkResult,
): Promise<boolean> {
  if (stopped !== undefined) return false;
  if (!project.origin || summary === "" || codeBlocks(summary).length > 0) return true;
  return (await scoreByExamples(folder, examples, [])).score < 1;
}

/** Carries out the request: in a tool loop, or in stages if the model is too weak for one. */
export class WriteCode extends Action<Code> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteCode", output: codeData });
  }

  /** Writes the project's files, and returns a `Code` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const planned = latestData(ctx, "WriteTasks", tasksData);
    const design = planned?.design ?? (await ensureDesign(ctx));
    const { project, packages } = design;
    const { implement, runTests } = readSettings(ctx);
    if (!implement)
      return { content: "No code was asked for.", data: { project, written: design.written, sources: [], packages } };

    const folder = new ProjectFolder(ctx, project);
    const tasks = sortByDependency(design, planned?.tasks ?? []);
    const language = mainLanguage(tasks.length > 0 ? tasks.map(({ file }) => file) : await folder.tracked());
    const manifest = await setUpPackages({ ctx, project, folder }, language, packages);
    let work = await workOn(ctx, project);
    const isBug = project.origin !== undefined && !isFeature(ctx, project.request);
    // A small model is shown the project's functions before it writes a bug's example.
    const read = () =>
      isBug && work.isSmall ? examplesByRule(project.request, language) : examplesIn(ctx, project.request, language);
    if (runTests) work = { ...work, examples: await read() };
    if (runTests && isBug) work = { ...work, examples: await withoutTheBug(work) };

    // A resumed action may find some of them written, and not write them again.
    await ctx.step("note files", () =>
      addToPathList(folder, [...manifest, ...design.written, ...tasks.map(({ file }) => file)]),
    );
    // A role that works alone has made the design itself, and has no message of it.
    const isOwnDesign = saidBy(ctx, "WriteDesign") === undefined;
    const task = sections(isOwnDesign && `The design:\n${toMarkdown.design(design)}`, "Carry out the request.");
    const looped = work.isSmall || work.isPerson ? undefined : await workInLoop(work, task);
    const documents = [...design.written, ...writtenSoFar(ctx)];
    const isSource = (path: string): boolean => !manifest.includes(path) && !documents.includes(path);
    const isStaged = !looped || (!looped.written.some(isSource) && (await hasFailedAtTools(work, looped)));
    const told = isStaged && runTests && isBug && !work.isPerson ? await workOnReport(work, language) : undefined;
    if (told) work = { ...work, examples: told.examples };
    const { written, summary, stopped, repair } = isStaged
      ? (told?.result ?? (await workInStages(work, design, tasks)))
      : looped;
    const sources = written.filter(isSource).map((file) => ({
      file,
      needs: [...(tasks.find((each) => each.file === file)?.needs ?? []), ...design.related],
    }));
    const examples = runTests ? work.examples : undefined;
    const all = [...new Set([...design.written, ...manifest, ...written])];
    return {
      content: summary || `Wrote ${written.join(", ")}.`,
      data: {
        project,
        sources,
        packages,
        written: all,
        examples,
        isStaged,
        stopped,
        repair: told?.doubt ? { account: repair?.account ?? summary, doubt: told.doubt } : repair,
        reproduced: told?.reproduced?.text,
      },
    };
  }
}

/** Lines of context around each change. */
const reviewedLines = 30;

// A model that is asked for an opinion criticizes correct code. It does so less when asked for a failing input.
const reviewSchema = z.object({
  bugs: z
    .array(z.string())
    .max(10)
    .describe("each with an input, what the code gives for it, and what it should give; empty if it is correct"),
});

/** Reviews the diff once, given only the request. The engineer must reproduce a finding before it changes anything. */
export class ReviewCode extends Action<Code> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReviewCode", output: codeData });
  }

  /** Reviews the changes, and returns a `Code` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const code = requireResult(latestData(ctx, "WriteCode", codeData), this, "WriteCode");
    const work = await workOn(ctx, code.project, code.examples);
    if (code.isStaged || work.isSmall)
      return { content: "Not reviewed, since this model cannot run the code to test a finding.", data: code };
    const paths = code.sources.map(({ file }) => file).filter((path) => !isTest(path) && !/[.-]lock\b/.test(path));
    const diff = paths.length > 0 ? await work.folder.diff(paths, reviewedLines) : "";
    if (diff === "") return { content: "There is nothing to review.", data: code };
    const prompt = sections(
      buildBrief(work),
      `The change:\n${relevantExcerpt(diff, code.project.request, work.room)}`,
      "Does this change carry out the request? A fix must be at the cause, and not only at a symptom. It is correct unless you can name an input on which it fails. Style does not matter.",
    );
    const review = await unlessUnusable(ctx.ask(prompt, { schema: reviewSchema }));
    if (!review) return { content: "Not reviewed, since no usable answer came.", data: code };
    if (review.bugs.length === 0) return { content: "Approved.", data: code };

    const found = `A review of the change says:\n${bullets(review.bugs)}`;
    const { written, summary } = await fixInLoop(
      work,
      sections(found, "It may be wrong. Change the code only for a finding that you can reproduce."),
    );
    const known = new Set(code.written);
    const added = written.filter((path) => !known.has(path));
    const sources = [...code.sources, ...added.map((file) => ({ file, needs: [] }))];
    return { content: sections(found, summary), data: { ...code, sources, written: [...known, ...added] } };
  }
}

/** Fixes what a check has found. It may change any file but the accepted tests. */
export class FixBug extends Action<Fix> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "FixBug", output: fixData });
  }

  /** Fixes the reported bug, and returns a `Fix` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const bug = requireResult(latestData(ctx, "ReportBug", bugData), this, "ReportBug");
    const code = latestCode(ctx);
    const work = await workOn(ctx, bug.project, code?.examples);
    const task = sections(`A check fails:\n${bug.output}`, bug.reason, "Find the cause, and fix it.");
    const { written, summary, stopped, brokeExample } = await (code?.isStaged || work.isSmall || work.isPerson
      ? fixInStages(work, bug)
      : fixInLoop(work, task));
    return { content: summary, data: { project: bug.project, written, stopped, brokeExample } };
  }
}
