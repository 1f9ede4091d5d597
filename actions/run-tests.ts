import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import type { Evidence } from "./checks/evidence.js";
import { decideVerdict, verify } from "./checks/verify.js";
import { type Bug, bugData, fixData, type TestRun, type Tests, testRunData, testsData } from "./documents.js";
import { buildBrief } from "./engineer/work.js";
import { acceptedTests, jobMessages, latestData, requireResult, saidBy, writtenByEngineer } from "./job.js";
import { modelCapability } from "./model.js";
import { ProjectFolder } from "./project/folder.js";
import { fenced, fileLanguage, isTest, relevantExcerpt, saveSource } from "./project/source.js";
import { readOutlines } from "./qa/outline.js";
import { planChecks } from "./qa/plan.js";
import { bullets, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** Runs the checks. Their results decide, and no model does. */
export class RunTests extends Action<TestRun> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "RunTests", output: testRunData });
  }

  /** Runs the checks, and returns a `TestRun`. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const written = requireResult(latestData(ctx, "WriteTests", testsData), this, "WriteTests");
    const { project, file } = written;
    const folder = new ProjectFolder(ctx, project);
    // A user-defined WriteTests, or that of an earlier release, has planned no checks.
    const tests = written.examples ? written : { ...written, ...(await planChecks(ctx, project, written.subjects)) };
    // Only QA may change its tests, so whatever else was done to them is undone.
    const last = jobMessages(ctx).findLast(({ cause_by }) => ["WriteTests", "FixTests", "RunTests"].includes(cause_by));
    const frozen = testRunData.safeParse(last?.data).data?.testCode;
    if (file !== undefined && frozen !== undefined) await saveSource(folder, file, frozen);
    const testCode = file === undefined ? undefined : await folder.read(file);

    const run = await verify(ctx, tests);
    const verdict = (await modelCapability(ctx)).isSmall ? withUnacceptedOpen(ctx, tests, run) : run;
    const content = sections(verdict.status, verdict.status !== "verified" && verdict.output);
    return { content, data: { ...run, ...verdict, project, testCode } };
  }
}

/** Whether the new tests fail and have not yet been confirmed as correct. */
function isDisputed(
  ctx: ActionContext,
  tests: Tests,
  { evidence, failing }: Pick<TestRun, "evidence" | "failing">,
): boolean {
  const accepted = acceptedTests(ctx);
  // A skipped test or a file that does not load is QA's mistake, unless the code has changed since.
  const isFresh =
    jobMessages(ctx).findLast(({ cause_by }) => ["WriteTests", "FixTests", "FixBug"].includes(cause_by))?.cause_by !==
    "FixBug";
  return (
    tests.asserts === undefined &&
    // A run that 0.1.0 saved lists no evidence, and has accepted no test.
    (evidence.length === 0 || evidence.some(({ check, status }) => check === "new tests" && status === "failed")) &&
    (accepted.size === 0 || failing.some((name) => !accepted.has(name)) || (failing.length === 0 && isFresh))
  );
}

/** A small model cannot judge its own test, so code is never changed just to pass such a test. */
function withUnacceptedOpen(ctx: ActionContext, tests: Tests, run: Awaited<ReturnType<typeof verify>>) {
  if (!isDisputed(ctx, tests, run)) return run;
  const opened = (each: Evidence): Evidence => ({
    ...each,
    status: "unverified",
    summary: `${each.summary} A small model wrote them, so the fault may be in the tests or in the code.`,
  });
  return decideVerdict(
    run.evidence.map((each) => (each.check === "new tests" && each.status === "failed" ? opened(each) : each)),
  );
}

/** Sends a failure to the engineer, or to QA if a new test expects something that the request does not ask for. */
export class ReportBug extends Action<Bug> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReportBug", output: bugData });
  }

  /** Decides who must fix the failure, and returns a `Bug` for that role. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const run = requireResult(latestData(ctx, "RunTests", testRunData), this, "RunTests");
    const tests = requireResult(latestData(ctx, "WriteTests", testsData), this, "WriteTests");
    const { project, failing } = run;
    const others = run.evidence.filter(({ check, status }) => check !== "new tests" && status === "failed");
    const disputed = isDisputed(ctx, tests, run);
    // The other checks need no judgment, so report them first, without the output of a test that may be wrong.
    const output = disputed && others.length > 0 ? decideVerdict(others).output : run.output;
    const open = failing.filter((name) => !acceptedTests(ctx).has(name));
    const names = open.length > 0 ? open : [tests.file ?? ""];
    const judged = disputed && others.length === 0 ? await judge(ctx, tests, output, names) : undefined;
    const upheld = judged ? open.filter((name) => !judged.wrong.includes(name)) : [];
    const inTests = Boolean(judged?.wrong.length);
    const file = inTests ? (tests.file as string) : findSuspectFile(ctx, tests, output);
    const reason = sections(judged?.reason, inTests && `Wrong: ${judged?.wrong.join(", ")}`);
    return {
      content: sections(`${inTests ? file : "The code"} must be fixed. ${reason}`.trim(), output),
      data: { project, file, reason, output, inTests, tests, upheld },
    };
  }
}

/** The model is not shown the code, which would bias its answer. */
async function judge(
  ctx: ActionContext,
  tests: Tests,
  output: string,
  names: readonly string[],
): Promise<{ reason: string; wrong: string[] }> {
  const { project, file = "", subjects, examples = [] } = tests;
  const folder = new ProjectFolder(ctx, project);
  const { room } = await modelCapability(ctx);
  const prompt = sections(
    buildBrief({ ctx, project }),
    ...(await readOutlines(folder, subjects, room / 4)),
    `These tests were written from the request. ${fenced(file, relevantExcerpt((await folder.read(file)) ?? "", output, room / 2))}`,
    `They fail:\n${output}`,
    examples.length > 0 &&
      `The code passes the request's own examples, which outrank these tests:\n${bullets(examples.map(({ text }) => text))}`,
    latestData(ctx, "FixBug", fixData)?.brokeExample &&
      `The engineer tried to make them pass. ${saidBy(ctx, "FixBug")}`,
    "Work out from the request alone what each failing test should expect. A test is wrong if it expects something else, asks for more than the request does, skips itself, or is broken by itself.",
  );
  const schema = z.object({
    reason: z.string().describe("one or two sentences"),
    wrong: z.array(z.enum(names)).describe("those that are wrong; empty if the fault is in the code"),
  });
  return ctx.ask(prompt, { schema });
}

/** The engineer's file that the output names last, since a traceback ends with the innermost frame. */
function findSuspectFile(ctx: ActionContext, { subjects, file }: Tests, output: string): string {
  const paths = [...new Set([...subjects, ...writtenByEngineer(ctx)])].filter((path) => !isTest(path));
  const isSource = (path: string): number => Number(fileLanguage(path) !== undefined);
  const placeOf = (path: string): number => Math.max(...["/", '"', " "].map((lead) => output.lastIndexOf(lead + path)));
  return paths.toSorted((a, b) => placeOf(b) - placeOf(a) || isSource(b) - isSource(a))[0] ?? file ?? "README.md";
}
