import { findToolchain } from "../checks/toolchains.js";
import type { Design, Tasks } from "../documents.js";
import { readSettings } from "../job.js";
import { isBugReport, isFeature } from "../planning.js";
import { draftSource, fileLanguage, findEntryFile, isTest, mainLanguage, saveSource } from "../project/source.js";
import { bullets, sections } from "../text.js";
import { designChange } from "../write-design.js";
import { sortByDependency } from "../write-tasks.js";
import { setUpPackages } from "./packages.js";
import { type Repaired, repair } from "./repair.js";
import { sampleFile } from "./samples.js";
import { keepBest, scoreByExamples } from "./search.js";
import { buildBrief, type Work, type WorkResult } from "./work.js";

export const samplesForFix = 3;

/**
 * For a model that is too weak for a tool loop. It writes a draft, and while an example fails, takes the best sample.
 */
export async function workInStages(work: Work, design: Design, tasks: Tasks["tasks"]): Promise<WorkResult> {
  const { ctx, project, folder, examples } = work;
  const samples = work.isPerson ? 1 : 1 + samplesForFix * readSettings(ctx).maxFixes;
  const [only, ...others] = tasks.map(({ file }) => file);
  if (!project.origin && only && others.length === 0 && !work.isPerson) {
    const found = await keepBest(folder, {
      samples,
      generate: (attempt) => sampleFile(work, only, attempt),
      score: () => scoreByExamples(folder, examples, [only]),
    });
    return toWorkResult(found.written, found);
  }

  // A bug that an example shows needs no design: the code that the example uses is where to look.
  const fixed =
    project.origin &&
    !isFeature(ctx, project.request) &&
    (await repair(work, examples, [], samples, { needsAll: true }));
  if (fixed) return toWorkResult(fixed.written, fixed);

  const plan =
    tasks.length > 0 ? design : { ...design, ...(await designChange(ctx, folder, project, buildBrief(work))) };
  const isNewPlan = plan !== design && plan.packages.length > 0;
  const manifest = isNewPlan
    ? await setUpPackages(work, mainLanguage(plan.files.map(({ path }) => path)), plan.packages)
    : [];
  // The project's tests check a fix, so a model that is this weak must not rewrite them.
  const keepsTests = project.origin && !work.isPerson && isBugReport(ctx, project.request);
  const planned = tasks.length > 0 ? tasks : sortByDependency(plan, []);
  const drafted = await draftFiles(
    work,
    plan,
    planned.filter(({ file }) => !(keepsTests && isTest(file))),
  );
  const found = await repair(work, examples, drafted, samples - 1);
  return toWorkResult([...manifest, ...drafted, ...(found?.written ?? [])], found ?? {});
}

function toWorkResult(paths: readonly string[], { result, attempts, repair }: Partial<Repaired>): WorkResult {
  const written = [...new Set(paths)];
  const wrote = written.length > 0 ? `Wrote ${written.join(", ")}` : "Changed nothing";
  const why = attempts
    ? `No sample of ${attempts} passed. The best was kept.`
    : "Neither a small change nor the model's own code passed the example and the tests.";
  return {
    written,
    repair,
    summary: `${wrote}${attempts && attempts > 1 ? `, after ${attempts} samples` : ""}.`,
    stopped: result && result.score < 1 ? why : undefined,
  };
}

/** Writes each file once those that it needs are there, and independent ones at the same time. */
async function draftFiles(work: Work, design: Design, tasks: Tasks["tasks"]): Promise<string[]> {
  const { ctx, project, folder, room } = work;
  const theirs = new Set(await folder.tracked());
  const entry = !project.origin && findEntryFile(design.files.map(({ path }) => path));
  const done = new Map<string, Promise<void>>();
  async function draft(path: string, needs: readonly string[]): Promise<void> {
    await Promise.all(needs.map((other) => done.get(other)));
    const { purpose = "", interface: signatures = [] } = design.files.find((file) => file.path === path) ?? {};
    const isUsers = theirs.has(path);
    if (path.endsWith("__init__.py") && signatures.length === 0 && !isUsers) return saveSource(folder, path, "");
    const rules = project.origin ? "Keep to the style of the project." : findToolchain(fileLanguage(path))?.rules;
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
    buildBrief(work),
    interfaces.length > 0 &&
      `These files are there already. Import from them, and do not write them again.\n\n${interfaces.join("\n\n")}`,
  );
}
