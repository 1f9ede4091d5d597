import type { Attempt } from "../../src/patterns/index.js";
import type { Example } from "../checks/examples/index.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests } from "../checks/test-results.js";
import { toolchainOf } from "../checks/toolchains.js";
import type { Design, Tasks } from "../documents.js";
import { settingsOf } from "../job.js";
import { isFeature } from "../planning.js";
import { draftSource, entryOf, languageOf, languageOfFile, saveSource } from "../project/source.js";
import { bullets, sections } from "../text.js";
import { designChange } from "../write-design.js";
import { inOrder } from "../write-tasks.js";
import { fixByMutation } from "./mutations.js";
import { setUpPackages } from "./packages.js";
import { sampleFile, sampleFix } from "./samples.js";
import { type Candidate, type Found, keepBest, putFiles, readFiles, type Scored, scoreByExamples } from "./search.js";
import { suspectsFor } from "./suspects.js";
import { trim } from "./trim.js";
import { briefOf, type Outcome, type Work } from "./work.js";

export const samplesForFix = 3;
/** How an example fails when what it calls is yet to be written. */
const isMissing = /not defined|has no attribute|is not a function|unexpected keyword|positional argument/;

/** For a model that is too weak for a tool loop. It drafts, and while an example fails, execution picks among samples. */
export async function workInStages(work: Work, design: Design, tasks: Tasks["tasks"]): Promise<Outcome> {
  const { ctx, project, folder, examples } = work;
  const samples = work.isPerson ? 1 : 1 + samplesForFix * settingsOf(ctx).maxFixes;
  const [only, ...others] = tasks.map(({ file }) => file);
  if (!project.origin && only && others.length === 0 && !work.isPerson) {
    const found = await keepBest(folder, {
      samples,
      generate: (attempt) => sampleFile(work, only, attempt),
      score: () => scoreByExamples(folder, examples, [only]),
    });
    return outcomeOf(found.written, found);
  }

  // A bug that an example shows needs no design: the code that the example uses is where to look.
  const fixed =
    project.origin &&
    !isFeature(ctx, project.request) &&
    (await repair(work, examples, [], samples, { needsAll: true }));
  if (fixed) return outcomeOf(fixed.written, fixed);

  const plan = tasks.length > 0 ? design : { ...design, ...(await designChange(ctx, folder, project, briefOf(work))) };
  const isNewPlan = plan !== design && plan.packages.length > 0;
  const manifest = isNewPlan
    ? await setUpPackages(work, languageOf(plan.files.map(({ path }) => path)), plan.packages)
    : [];
  const drafted = await draftFiles(work, plan, tasks.length > 0 ? tasks : inOrder(plan, []));
  const found = await repair(work, examples, drafted, samples - 1);
  return outcomeOf([...manifest, ...drafted, ...(found?.written ?? [])], found ?? {});
}

function outcomeOf(paths: readonly string[], { result, attempts }: Partial<Found>): Outcome {
  const written = [...new Set(paths)];
  const wrote = written.length > 0 ? `Wrote ${written.join(", ")}` : "Changed nothing";
  return {
    written,
    summary: `${wrote}${attempts && attempts > 1 ? `, after ${attempts} samples` : ""}.`,
    stopped: result && result.score < 1 ? `No sample of ${attempts} passed. The best was kept.` : undefined,
  };
}

/**
 * Samples fixes to the code that some examples use. Undefined if none of them fails, or that code is not found.
 * With `needsAll`, also if they call something that is yet to be written.
 */
async function repair(
  work: Work,
  examples: readonly Example[],
  sources: readonly string[],
  samples: number,
  { needsAll = false } = {},
): Promise<Found | undefined> {
  const { folder, room } = work;
  const current = await scoreByExamples(folder, examples, sources);
  if (current.score === 1 || samples === 0 || work.isPerson) return undefined;
  if (needsAll && isMissing.test(current.failure)) return undefined;
  const suspects = await suspectsFor(folder, examples.map(({ text }) => text).join("\n"), room / 2);
  if (suspects.length === 0) return undefined;
  const before = work.project.origin ? await runProjectTests(folder) : undefined;
  async function score(): Promise<Scored> {
    const scored = await scoreByExamples(folder, examples, sources);
    const after = before && scored.score > current.score && (await runProjectTests(folder));
    // A fix that breaks something else is no better than none.
    return after && newFailures(before, after).length + lostTests(before, after).length > 0 ? current : scored;
  }
  const originals = await readFiles(folder, [...new Set(suspects.map(({ path }) => path))]);
  // Almost any change stops a crash, so only a wanted result can pick one.
  const canMutate = work.isSmall && work.project.origin && examples.some(({ expects }) => expects !== "no error");
  const mutated = canMutate && (await fixByMutation(work, suspects, originals, score));
  if (mutated) {
    await putFiles(folder, mutated);
    return { written: Object.keys(mutated), attempts: 1 };
  }
  const generate = (attempt: Attempt<Candidate, Scored>) => sampleFix(work, suspects, current.failure, attempt);
  const found = await keepBest(folder, { samples, current, generate, score });
  await trim(folder, originals, found.result?.score ?? 0, score);
  const now = await readFiles(folder, found.written);
  return { ...found, written: found.written.filter((path) => now[path] !== originals[path]) };
}

/** Writes each file once those that it needs are there, and independent ones at the same time. */
async function draftFiles(work: Work, design: Design, tasks: Tasks["tasks"]): Promise<string[]> {
  const { ctx, project, folder, room } = work;
  const theirs = new Set(await folder.tracked());
  const entry = !project.origin && entryOf(design.files.map(({ path }) => path));
  const done = new Map<string, Promise<void>>();
  async function draft(path: string, needs: readonly string[]): Promise<void> {
    await Promise.all(needs.map((other) => done.get(other)));
    const { purpose = "", interface: signatures = [] } = design.files.find((file) => file.path === path) ?? {};
    const isUsers = theirs.has(path);
    if (path.endsWith("__init__.py") && signatures.length === 0 && !isUsers) return saveSource(folder, path, "");
    const rules = project.origin ? "Keep to the style of the project." : toolchainOf(languageOfFile(path))?.rules;
    const task = sections(
      `${isUsers ? "Change" : "Write"} ${path}. ${purpose}`,
      path === entry && "If the request is for a program and not a library, running this file starts it.",
      signatures.length > 0 && `The design gives it:\n${bullets(signatures)}`,
      `Where anything differs from the request, follow the request. Leave nothing unfinished. ${rules ?? ""}`.trim(),
    );
    const context = await contextFor(work, [...needs, ...design.related]);
    const change = { path, request: project.request, task, isUsers };
    await saveSource(folder, path, await draftSource(ctx, folder, context, change, { max: room }));
  }
  for (const { file, needs } of tasks) done.set(file, draft(file, needs));
  // So that no call is left running when one fails.
  await Promise.allSettled(done.values());
  await Promise.all(done.values());
  return [...done.keys()];
}

/** What the model is told for one file: the request, and the interfaces of the files that it uses. */
export async function contextFor(work: Work, uses: readonly string[]): Promise<string> {
  const interfaces = await work.folder.interfacesOf(uses);
  return sections(
    briefOf(work),
    interfaces.length > 0 &&
      `These files are there already. Import from them, and do not write them again.\n\n${interfaces.join("\n\n")}`,
  );
}
