import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import { type Bug, bugData, fixData, type TestRun, testRunData, testsData } from "./documents.js";
import { codeOf, jobOf, latestOf, needed, unlessUnusable } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { excerptOf, fenced, isTest } from "./project/source.js";
import { verify } from "./testing/verify.js";
import { sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** Runs the new tests and the project's own, and starts a new program. Exit codes decide, and no model is asked. */
export class RunTests extends Action<TestRun> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "RunTests", output: testRunData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const tests = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const verdict = await verify(ctx, tests);
    const content = sections(
      `${verdict.status}${verdict.command && `: ${verdict.command}`}`,
      verdict.status !== "verified" && verdict.output,
    );
    return { content, data: { ...verdict, project: tests.project } };
  }
}

/** Whether a test file fails by itself: it does not parse, or uses a name that it never defined. */
function isBroken(file: string, output: string): boolean {
  const [before = "", error] = output.split(/^(NameError|SyntaxError|IndentationError)\b/m);
  return error !== undefined && [...before.matchAll(/^ +File "(.*)", line/gm)].at(-1)?.[1]?.endsWith(file) === true;
}

/** Traces a failure to one file: the code's, for the engineer, or the new tests'. */
export class ReportBug extends Action<Bug> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReportBug", output: bugData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const { project, output, failed } = needed(latestOf(ctx, "RunTests", testRunData), this, "RunTests");
    const tests = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const folder = new ProjectFolder(ctx, project);
    const changed = [...new Set([...tests.subjects, ...(codeOf(ctx)?.sources.map(({ file }) => file) ?? [])])];
    // The project's own tests are never to blame, or a change could be made to pass by weakening them.
    const sources = project.origin && !changed.every(isTest) ? changed.filter((path) => !isTest(path)) : changed;
    const mayBeTests = tests.file && (failed === "new" || (failed === "old" && output.includes(tests.file)));
    const all = [...sources, ...(mayBeTests ? [tests.file as string] : [])];
    // Whoever was sent a failure and changed nothing has said that the fault lies elsewhere.
    const cleared = jobOf(ctx).flatMap(({ data }) => fixData.safeParse(data).data?.unchanged ?? []);
    const left = all.filter((path) => !cleared.includes(path));
    const suspects =
      mayBeTests && isBroken(tests.file as string, output) ? [tests.file as string] : left.length > 0 ? left : all;
    const shown: string[] = [];
    for (const path of suspects) shown.push(fenced(path, excerptOf((await folder.read(path)) ?? "", output, 4000)));
    const question =
      "Compare the failure with the request. Does the code give a wrong result, or does a test expect a wrong one?";
    const schema = z.object({
      reason: z.string().describe("what is wrong, in one sentence"),
      file: z.enum(suspects).describe("the file to change"),
    });
    const prompt = sections(`The request:\n${project.request}`, ...shown, `It fails:\n${output}`, question);
    const said = suspects.length > 1 ? await unlessUnusable(ctx.ask(prompt, { schema })) : undefined;
    const { file, reason } = said ?? { file: suspects[0] as string, reason: "" };
    return {
      content: sections(`${file} must be fixed. ${reason}`.trim(), output),
      data: { project, file, reason, output, inTests: file === tests.file },
    };
  }
}
