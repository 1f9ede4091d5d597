import { z } from "zod";
import { type Action, type ActionContext, type Message, TroupeError } from "../src/index.js";
import {
  bugData,
  type Code,
  changeData,
  codeData,
  fixData,
  type Project,
  projectSchema,
  testRunData,
} from "./documents.js";

/** How the company works. Its actions read this from `role.state.settings`, so that a resumed run has it too. */
export const settingsSchema = z.object({
  /** The folder of a new project, in the workspace. By default the product manager chooses. */
  projectName: z.string().min(1).optional(),
  /** An existing git repository to change, in place of making a new project. */
  projectPath: z.string().min(1).optional(),
  /** With "auto", one function or a change to someone else's project gets no PRD, design or tasks. */
  planning: z.enum(["auto", "always"]).default("always"),
  /** False stops after the documents. */
  implement: z.boolean().default(true),
  codeReview: z.boolean().default(true),
  runTests: z.boolean().default(true),
  /** How often a failure goes back to be fixed. Each takes two rounds, of the 100 that a run has by default. */
  maxFixes: z.int().nonnegative().max(40).default(3),
  /** A file of an existing project to write tests for, whether or not it changes. */
  reqaFile: z.string().min(1).optional(),
});
/** The settings of the software company: which project it works on, and which stages it runs. */
export type CompanySettings = z.input<typeof settingsSchema>;

export function readSettings({ role }: Pick<ActionContext, "role">): z.output<typeof settingsSchema> {
  const { data, error } = settingsSchema.safeParse(role.state.settings ?? {});
  if (data) return data;
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `The settings in ${role.name}'s state are not valid: ${z.prettifyError(error)}`,
  );
}

/** The newest requirement and the messages after it. */
export function jobMessages({ history }: ActionContext): readonly Message[] {
  return history.slice(
    Math.max(
      history.findLastIndex(({ cause_by }) => cause_by === "UserRequirement"),
      0,
    ),
  );
}

/** The data of this job's newest message of an action. It may come from a role of the user's own, so it is checked. */
export function latestData<Data>(ctx: ActionContext, cause: string, schema: z.ZodType<Data>): Data | undefined {
  const message = jobMessages(ctx).findLast(({ cause_by }) => cause_by === cause);
  return schema.safeParse(message?.data).data;
}

export function knownProject(ctx: ActionContext): Project | undefined {
  return jobMessages(ctx)
    .flatMap(({ data }) => projectSchema.safeParse(Object(data).project).data ?? [])
    .at(-1);
}

export function requestText(ctx: ActionContext): string {
  return knownProject(ctx)?.request ?? jobMessages(ctx)[0]?.content ?? "";
}

/** The text of an earlier role's message: one of the company's documents, or the output of a user-defined role. */
export function saidBy(ctx: ActionContext, cause: string): string | undefined {
  return jobMessages(ctx).findLast(({ cause_by }) => cause_by === cause)?.content;
}

/** What the engineer wrote. A turn sends only its last message, which may be the review. */
export function latestCode(ctx: ActionContext): Code | undefined {
  return latestData(ctx, "ReviewCode", codeData) ?? latestData(ctx, "WriteCode", codeData);
}

export function writtenSoFar(ctx: ActionContext): string[] {
  return [...new Set(jobMessages(ctx).flatMap(({ data }) => changeData.safeParse(data).data?.written ?? []))];
}

export function writtenByEngineer(ctx: ActionContext): string[] {
  const fixed = allData(ctx, "FixBug", fixData).flatMap(({ written }) => written);
  return [...new Set([...(latestCode(ctx)?.sources.map(({ file }) => file) ?? []), ...fixed])];
}

/** The data of all this job's messages of an action, oldest first. */
function allData<Data>(ctx: ActionContext, cause: string, schema: z.ZodType<Data>): Data[] {
  return jobMessages(ctx).flatMap(({ cause_by, data }) => (cause_by === cause && schema.safeParse(data).data) || []);
}

/** The names of the new tests that have passed once, or were found to be right. They may no longer change. */
export function acceptedTests(ctx: ActionContext): Set<string> {
  // A test whose fix breaks an example may contradict it, so it is judged again.
  const upheld = jobMessages(ctx).flatMap(({ cause_by, data }, at, all) => {
    const fix = all.slice(at).find((later) => later.cause_by === "FixBug");
    const isReopened = fixData.safeParse(fix?.data).data?.brokeExample;
    return (cause_by === "ReportBug" && !isReopened && bugData.safeParse(data).data?.upheld) || [];
  });
  return new Set([
    ...allData(ctx, "RunTests", testRunData)
      // A test that passes on code which fails an example may have the same mistake.
      .filter(({ evidence }) => !evidence.some(({ check, status }) => check === "examples" && status === "failed"))
      .flatMap(({ passed }) => passed),
    ...upheld,
  ]);
}

/** Why the engineer cannot continue, if its latest message says so. */
export function whyStopped(ctx: ActionContext): string | undefined {
  return (latestData(ctx, "FixBug", fixData) ?? latestCode(ctx))?.stopped;
}

/**
 * Whether a failure should go back to the engineer. A loop that stopped before any check has not seen their results.
 */
export function canFix(ctx: ActionContext): boolean {
  return whyStopped(ctx) === undefined || (!latestCode(ctx)?.isStaged && !latestData(ctx, "FixBug", fixData));
}

/** Whether the job changes the code of an existing project, and does not only test it. */
export function isChange(ctx: ActionContext, { origin }: Project): boolean {
  const isOnlyTests = readSettings(ctx).reqaFile !== undefined && writtenByEngineer(ctx).length === 0;
  return origin !== undefined && latestCode(ctx) !== undefined && !isOnlyTests;
}

/** Throws if an earlier action's result is missing. */
export function requireResult<Data>(data: Data | undefined, action: Action, earlier: string): Data {
  if (data !== undefined) return data;
  throw new TroupeError("INVALID_ARGUMENT", `${action.name} has nothing to work on. Run it after ${earlier}.`);
}

/** The result, or undefined if the model gave no usable answer. For optional work. */
export function unlessUnusable<T>(work: Promise<T>): Promise<T | undefined> {
  const unusable = ["INVALID_ANSWER", "EMPTY_ANSWER", "OUTPUT_CUT_OFF", "TOOL_LIMIT"];
  return work.catch((error) =>
    error instanceof TroupeError && unusable.includes(error.code) ? undefined : Promise.reject(error),
  );
}
