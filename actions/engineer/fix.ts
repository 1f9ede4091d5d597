import { verify } from "../checks/verify.js";
import type { Bug } from "../documents.js";
import { latestCode, unlessUnusable } from "../job.js";
import { draftSource } from "../project/source.js";
import { sections } from "../text.js";
import { workInLoop } from "./loop.js";
import { keepBest, putFiles, type Scored, scoreByExamples } from "./search.js";
import { contextFor, samplesForFix } from "./staged.js";
import { changesIn } from "./tools.js";
import type { Work, WorkResult } from "./work.js";

/** Makes a further change in the tool loop. Reverts it if it breaks an example of the request or deletes user code. */
export async function fixInLoop(work: Work, task: string): Promise<WorkResult> {
  const { folder, examples } = work;
  const written = (await changesIn(work)).own;
  const texts: Record<string, string | undefined> = {};
  for (const path of written) {
    const text = await folder.read(path);
    if (text !== undefined || !(await folder.files.exists(path))) texts[path] = text;
  }
  const before = await scoreByExamples(folder, examples, written);
  const outcome = await unlessUnusable(workInLoop(work, task));
  const after = outcome && (await scoreByExamples(folder, examples, outcome.written));
  if (outcome && after && after.score >= before.score)
    return { ...outcome, summary: outcome.summary || "It gave no account of its change." };

  for (const path of (await changesIn(work)).own) if (!written.includes(path)) await folder.restore(path);
  await putFiles(folder, texts);
  const why = after ? `it broke an example of the request: ${after.failure}` : "it left out code of the project.";
  return { written, summary: `The change was taken back, since ${why}`, brokeExample: after !== undefined };
}

/** Samples new versions of the file that a failure points to, and keeps one only if it scores better. */
export async function fixInStages(work: Work, { file, output, reason, tests }: Bug): Promise<WorkResult> {
  const { ctx, project, folder, room } = work;
  const needs = latestCode(ctx)?.sources.find((source) => source.file === file)?.needs ?? [];
  const isUsers = (await folder.tracked()).includes(file);
  const change = {
    path: file,
    request: project.request,
    task: sections(`It fails:\n${output}`, reason, `Fix ${file}.`),
    isUsers,
  };
  const context = await contextFor(work, needs);
  async function score(): Promise<Scored> {
    if (!tests) return { score: 1, failure: "" };
    const { evidence, passed, failing } = await verify(ctx, tests);
    const examples = await scoreByExamples(folder, work.examples, [file]);
    const failed = evidence.filter(({ status }) => status === "failed").length;
    const rest = failed === 0 ? 1 : 1 / (2 + failed + failing.length / (passed.length + failing.length + 1));
    // One example counts for more than all other checks.
    const count = work.examples.length;
    return { score: (examples.score * count + rest) / (count + 1), failure: "" };
  }
  const { written, attempts } = await keepBest(folder, {
    samples: work.isPerson ? 1 : samplesForFix,
    current: tests && !work.isPerson ? await score() : undefined,
    score,
    generate: async ({ index, config }) =>
      index === 0 && tests?.alternative && tests.alternative.code !== (await folder.read(tests.alternative.file))
        ? { [tests.alternative.file]: tests.alternative.code }
        : { [file]: await draftSource(ctx, folder, context, change, { max: room, config }) },
  });
  if (written.length > 0) return { written, summary: `Changed ${written.join(", ")}.` };
  const stopped = `No fix of ${attempts} did better, so the code is as it was.`;
  return { written, summary: stopped, stopped };
}
