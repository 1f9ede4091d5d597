import type { ActionContext } from "../../src/index.js";
import { bestOf } from "../../src/patterns/index.js";
import { assertsIn, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import type { Project, Tests } from "../documents.js";
import { sampleFile, system } from "../engineer/samples.js";
import { type Candidate, scoreByExamples, withFiles } from "../engineer/search.js";
import { buildBrief } from "../engineer/work.js";
import { unlessUnusable } from "../job.js";
import { isOneFile } from "../planning.js";
import { ProjectFolder } from "../project/folder.js";
import { sections } from "../text.js";
import { readOutlines } from "./outline.js";

export interface Subject {
  readonly project: Project;
  readonly language: string;
  readonly subjects: readonly string[];
  /** The examples in the request. */
  readonly examples: readonly Example[];
  readonly room: number;
}

type Accepted = Pick<Tests, "problem" | "alternative" | "dropped"> & { readonly asserts: Example[] };

const maxAsserts = 5;
const secondSamples = 2;

/**
 * Tests by a small model, whose expected values are often wrong. A test is accepted only if the code passes it, or if
 * an independent second solution passes it and all the others.
 */
export async function acceptedAsserts(ctx: ActionContext, subject: Subject): Promise<Accepted> {
  const { project, subjects, examples } = subject;
  const folder = new ProjectFolder(ctx, project);
  // The code has failed already, and no further test would change that.
  if ((await scoreByExamples(folder, examples, subjects)).score < 1) return { asserts: [] };

  const results = await runExamples(folder, await askForAsserts(ctx, folder, subject), subjects);
  const [agreed = [], disputed = []] = ["passed", "failed"].map((wanted) =>
    results.filter(({ status }) => status === wanted),
  );
  const asserts = agreed.map(({ example }) => example);
  if (results.length === 0) return { asserts, problem: "No usable tests came, beside the request's own examples." };
  if (disputed.length === 0) return { asserts };

  const second = await secondSolution(ctx, folder, subject, asserts, disputed);
  const upheld = second?.results.filter(({ status }) => status === "passed").map(({ example }) => example) ?? [];
  const [[file, code] = []] = Object.entries(second?.files ?? {});
  if (upheld.length > 0 && file && code) return { asserts: [...asserts, ...upheld], alternative: { file, code } };
  // If both solutions give the same result, the test is taken to be wrong.
  const open = disputed.filter(({ actual }, at) => second?.results[at]?.actual !== actual);
  const isInDoubt = second || examples.length === 0 ? open.length > 0 : open.length >= agreed.length;
  const listOf = (some: readonly ExampleResult[]): string =>
    some.map(({ example, actual }) => `${example.text} (the code ${actual})`).join("; ");
  if (isInDoubt)
    return { asserts, problem: `It is not settled whether the code or the test is wrong: ${listOf(open)}` };
  return { asserts, dropped: listOf(disputed) };
}

async function askForAsserts(ctx: ActionContext, folder: ProjectFolder, subject: Subject): Promise<Example[]> {
  const { project, language, subjects, examples, room } = subject;
  const form = language === "python" ? "assert f(input) == result" : "assert.deepEqual(f(input), result);";
  const isInRequest = !project.origin && isOneFile(project.request) && examples.length > 0;
  const prompt = sections(
    buildBrief({ ctx, project }),
    ...(isInRequest ? [] : await readOutlines(folder, subjects, room / 4, project.request)),
    `Do not write the code. Write 4 tests of what the request asks for, with short inputs that it does not show. Each is one line of the form \`${form}\`. Reply with only those lines, in one fenced code block.`,
  );
  const asserts = await unlessUnusable(
    ctx.ask(prompt, { system, partial: true, config: { llm: { max_token: 200, stop: ["\n```\n"] } } }),
  );
  const callOf = ({ code }: Example): string => code.replace(/\s/g, "").replaceAll("'", '"');
  const known = new Set(examples.map(callOf));
  return assertsIn(asserts ?? "", language)
    .filter((each) => !known.has(callOf(each)))
    .slice(0, maxAsserts);
}

/** Only a project of one file is cheap enough to write twice. */
async function secondSolution(
  ctx: ActionContext,
  folder: ProjectFolder,
  { project, subjects, examples }: Subject,
  agreed: readonly Example[],
  disputed: readonly ExampleResult[],
): Promise<{ files: Candidate; results: ExampleResult[] } | undefined> {
  const [path, ...others] = subjects;
  if (project.origin || path === undefined || others.length > 0) return undefined;
  const { best, result } = await bestOf({
    samples: secondSamples + 1,
    // The first draft would be the same as the engineer's.
    generate: ({ index, config }) =>
      index === 0
        ? undefined
        : unlessUnusable(sampleFile({ ctx, project, isSmall: true }, path, { index, config, result: undefined })),
    score: (files: Candidate) =>
      withFiles(folder, files, async () => {
        const { score } = await scoreByExamples(folder, [...examples, ...agreed], subjects);
        const questions = score === 1 ? disputed.map(({ example }) => example) : [];
        return { score, results: questions.length > 0 ? await runExamples(folder, questions, subjects) : [] };
      }),
  });
  return best && result.score === 1 ? { files: best, results: result.results } : undefined;
}
