import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import type { Evidence } from "./checks/evidence.js";
import { verdictOf, verify } from "./checks/verify.js";
import { type Bug, bugData, fixData, type TestRun, type Tests, testRunData, testsData } from "./documents.js";
import { briefOf } from "./engineer/work.js";
import { acceptedTests, jobOf, latestOf, needed, saidBy, writtenByEngineer } from "./job.js";
import { abilityOf } from "./model.js";
import { ProjectFolder } from "./project/folder.js";
import { excerptOf, fenced, isTest, languageOfFile, saveSource } from "./project/source.js";
import { outlinesOf } from "./qa/outline.js";
import { planChecks } from "./qa/plan.js";
import { bullets, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** Runs the checks. Their results decide, and no model does. */
export class RunTests extends Action<TestRun> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "RunTests", output: testRunData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const written = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const { project, file } = written;
    const folder = new ProjectFolder(ctx, project);
    // A WriteTests of the user's own, or of an earlier release, has planned no checks.
    const tests = written.examples ? written : { ...written, ...(await planChecks(ctx, project, written.subjects)) };
    // Only QA may change its tests, so whatever else was done to them is undone.
    const last = jobOf(ctx).findLast(({ cause_by }) => ["WriteTests", "FixTests", "RunTests"].includes(cause_by));
    const frozen = testRunData.safeParse(last?.data).data?.testCode;
    if (file !== undefined && frozen !== undefined) await saveSource(folder, file, frozen);
    const testCode = file === undefined ? undefined : await folder.read(file);

    const run = await verify(ctx, tests);
    const verdict = (await abilityOf(ctx)).isSmall ? withUnacceptedOpen(ctx, tests, run) : run;
    const content = sections(verdict.status, verdict.status !== "verified" && verdict.output);
    return { content, data: { ...run, ...verdict, project, testCode } };
  }
}

/** Whether the new tests fail, and nobody has yet found that they are right to. */
function isDisputed(
  ctx: ActionContext,
  tests: Tests,
  { evidence, failing }: Pick<TestRun, "evidence" | "failing">,
): boolean {
  const accepted = acceptedTests(ctx);
  // A skip or a file that does not load is QA's doing, unless the code has changed since.
  const isFresh =
    jobOf(ctx).findLast(({ cause_by }) => ["WriteTests", "FixTests", "FixBug"].includes(cause_by))?.cause_by !==
    "FixBug";
  return (
    tests.asserts === undefined &&
    // A run that 0.1.0 saved lists no evidence, and has accepted no test.
    (evidence.length === 0 || evidence.some(({ check, status }) => check === "new tests" && status === "failed")) &&
    (accepted.size === 0 || failing.some((name) => !accepted.has(name)) || (failing.length === 0 && isFresh))
  );
}

/** A small model cannot judge whether its own test is right, and code is never changed to please such a test. */
function withUnacceptedOpen(ctx: ActionContext, tests: Tests, run: Awaited<ReturnType<typeof verify>>) {
  if (!isDisputed(ctx, tests, run)) return run;
  const opened = (each: Evidence): Evidence => ({
    ...each,
    status: "unverified",
    summary: `${each.summary} A small model wrote them, so the fault may be in the tests or in the code.`,
  });
  return verdictOf(
    run.evidence.map((each) => (each.check === "new tests" && each.status === "failed" ? opened(each) : each)),
  );
}

/** Sends a failure to the engineer, or to QA if it is that of a new test which asks for what the request does not. */
export class ReportBug extends Action<Bug> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReportBug", output: bugData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const run = needed(latestOf(ctx, "RunTests", testRunData), this, "RunTests");
    const tests = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const { project, failing } = run;
    const others = run.evidence.filter(({ check, status }) => check !== "new tests" && status === "failed");
    const disputed = isDisputed(ctx, tests, run);
    // The other checks need no judging, so they go first, and without the word of a test that may be wrong.
    const output = disputed && others.length > 0 ? verdictOf(others).output : run.output;
    const open = failing.filter((name) => !acceptedTests(ctx).has(name));
    const names = open.length > 0 ? open : [tests.file ?? ""];
    const judged = disputed && others.length === 0 ? await judge(ctx, tests, output, names) : undefined;
    const upheld = judged ? open.filter((name) => !judged.wrong.includes(name)) : [];
    const inTests = Boolean(judged?.wrong.length);
    const file = inTests ? (tests.file as string) : suspectIn(ctx, tests, output);
    const reason = sections(judged?.reason, inTests && `Wrong: ${judged?.wrong.join(", ")}`);
    return {
      content: sections(`${inTests ? file : "The code"} must be fixed. ${reason}`.trim(), output),
      data: { project, file, reason, output, inTests, tests, upheld },
    };
  }
}

/** It is not shown the code, which would only suggest what the answer is. */
async function judge(
  ctx: ActionContext,
  tests: Tests,
  output: string,
  names: readonly string[],
): Promise<{ reason: string; wrong: string[] }> {
  const { project, file = "", subjects, examples = [] } = tests;
  const folder = new ProjectFolder(ctx, project);
  const { room } = await abilityOf(ctx);
  const prompt = sections(
    briefOf({ ctx, project }),
    ...(await outlinesOf(folder, subjects, room / 4)),
    `These tests were written from the request. ${fenced(file, excerptOf((await folder.read(file)) ?? "", output, room / 2))}`,
    `They fail:\n${output}`,
    examples.length > 0 &&
      `The code passes the request's own examples, which outrank these tests:\n${bullets(examples.map(({ text }) => text))}`,
    latestOf(ctx, "FixBug", fixData)?.brokeExample && `The engineer tried to make them pass. ${saidBy(ctx, "FixBug")}`,
    "Work out from the request alone what each failing test should expect. A test is wrong if it expects something else, asks for more than the request does, skips itself, or is broken by itself.",
  );
  const schema = z.object({
    reason: z.string().describe("one or two sentences"),
    wrong: z.array(z.enum(names)).describe("those that are wrong; empty if the fault is in the code"),
  });
  return ctx.ask(prompt, { schema });
}

/** The engineer's file that the output names last, as a traceback names the innermost. */
function suspectIn(ctx: ActionContext, { subjects, file }: Tests, output: string): string {
  const paths = [...new Set([...subjects, ...writtenByEngineer(ctx)])].filter((path) => !isTest(path));
  const isSource = (path: string): number => Number(languageOfFile(path) !== undefined);
  const placeOf = (path: string): number => Math.max(...["/", '"', " "].map((lead) => output.lastIndexOf(lead + path)));
  return paths.toSorted((a, b) => placeOf(b) - placeOf(a) || isSource(b) - isSource(a))[0] ?? file ?? "README.md";
}
