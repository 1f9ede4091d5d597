import type { Attempt } from "../../src/patterns/index.js";
import { languageNamed } from "../checks/examples/example.js";
import { type Example, runExamples } from "../checks/examples/index.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests } from "../checks/test-results.js";
import type { Repair } from "../documents.js";
import { unlessUnusable } from "../job.js";
import { linesOf } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { isTest, languageOfFile } from "../project/source.js";
import { casesIn } from "./cases.js";
import {
  behaviorWith,
  clearLead,
  type Fault,
  isYesOrNo,
  type LineFix,
  searchLines,
  withVariant,
} from "./line-search.js";
import { sampleFix, showable } from "./samples.js";
import {
  type Candidate,
  type Found,
  keepBest,
  putFiles,
  readFiles,
  type Scored,
  scoreByExamples,
  scoreOf,
  withFiles,
} from "./search.js";
import { type Suspect, suspectsFor } from "./suspects.js";
import { trim } from "./trim.js";
import type { Work } from "./work.js";

export type Repaired = Found & { readonly repair?: Repair };

/** How an example fails when what it calls is yet to be written. An error within the project's code names its line. */
const isMissing =
  /(not define|has no attribute|is not a function|unexpected keyword|positional argument)(?!.*, line \d+\))/;
/** In characters of code. No model reads it. */
const maxSearched = 30_000;
/** A fix whose cost is less than this below the next one's is in doubt. */
const minLead = 0.75;
const maxTestFiles = 20;
const maxTested = 3;
const maxOpinions = 2;
const maxShown = 2;

/**
 * Fixes the code that some examples use. Undefined if none of them fails, or that code is not found.
 * With `needsAll`, also if they call something that is yet to be written.
 */
export async function repair(
  work: Work,
  examples: readonly Example[],
  sources: readonly string[],
  samples: number,
  { needsAll = false } = {},
): Promise<Repaired | undefined> {
  const { ctx, folder, project, room } = work;
  if (samples === 0 || work.isPerson) return undefined;
  const results = await runExamples(folder, examples, sources);
  const current = scoreOf(results);
  if (current.score === 1 || (needsAll && isMissing.test(current.failure))) return undefined;
  const canSearch = work.isSmall && needsAll;
  const code = examples.map(({ text }) => text).join("\n");
  const suspects = await suspectsFor(folder, code, canSearch ? maxSearched : room / 2);
  if (suspects.length === 0) return undefined;

  const began = await ctx.step("time", () => Date.now());
  const tests = project.origin ? await runProjectTests(folder) : undefined;
  const testSeconds = await ctx.step("time", () => (Date.now() - began) / 1000);
  async function score(): Promise<Scored> {
    const scored = await scoreByExamples(folder, examples, sources);
    const after = tests && scored.score > current.score && (await runProjectTests(folder));
    // A fix that breaks something else is no better than none.
    return after && newFailures(tests, after).length + lostTests(tests, after).length > 0 ? current : scored;
  }
  const originals = await readFiles(folder, [...new Set(suspects.map(({ path }) => path))]);
  const fault: Fault = {
    examples: ["failed", "passed"].flatMap((wanted) =>
      results.flatMap(({ example, status }) => (status === wanted ? example : [])),
    ),
    files: Object.fromEntries(Object.entries(originals).map(([path, text = ""]) => [path, linesOf(text).join("\n")])),
    sources,
    suspects,
    tested: canSearch ? await casesUsing(folder, suspects, examples[0]?.language) : [],
    tests,
    testSeconds,
  };
  const { run, fixes } = canSearch ? await searchLines(work, fault) : { run: suspects, fixes: [] };
  const chosen = await choose(work, fault, fixes, current, score);
  if (chosen) return chosen;

  const shown = showable(run.length > 0 ? run : suspects, room / 2);
  const generate = (attempt: Attempt<Candidate, Scored>) => sampleFix(work, shown, current.failure, attempt);
  const found = await keepBest(folder, { samples, current, generate, score });
  await trim(folder, originals, found.result?.score ?? 0, score);
  const now = await readFiles(folder, found.written);
  return { ...found, written: found.written.filter((path) => now[path] !== originals[path]) };
}

/** A few cases of the project's tests, those first that call what the example calls. */
async function casesUsing(
  folder: ProjectFolder,
  suspects: readonly Suspect[],
  language: Example["language"] = "shell",
): Promise<Example[]> {
  if (language === "shell") return [];
  const cases: Example[] = [];
  const paths = (await folder.tracked()).filter(
    (path) => isTest(path) && languageNamed(languageOfFile(path)) === language,
  );
  for (const path of paths.slice(0, maxTestFiles)) cases.push(...casesIn((await folder.read(path)) ?? "", language));
  const using = suspects.flatMap(({ name }) => cases.filter(({ text }) => text.includes(`${name}(`)));
  return [...new Set(using)].slice(0, maxTested);
}

/** Applies the best of a search's fixes. Unless that is clear, the model fixes the same functions, and its result decides. */
async function choose(
  work: Work,
  fault: Fault,
  fixes: readonly LineFix[],
  current: Scored,
  score: () => Promise<Scored>,
): Promise<Repaired | undefined> {
  const { folder } = work;
  const passes = async (candidate: Candidate) => (await withFiles(folder, candidate, score)).score === 1;
  const [best, rival] = fixes;
  if (!best || !(await passes(withVariant(fault, best)))) return undefined;
  async function apply(fix: LineFix, more: string, doubt?: string): Promise<Repaired> {
    await putFiles(folder, withVariant(fault, fix));
    const account = `The fix was found by trying small changes to the lines that the example runs: ${describe(fault, fix)}.${more}`;
    return { written: [fix.path], attempts: 1, repair: { account, doubt } };
  }
  const lead = (rival?.cost ?? Infinity) - best.cost;
  const doubt =
    rival && lead < (isYesOrNo(fault) ? clearLead : minLead)
      ? `Another change passes the same checks, and gives other results: ${describe(fault, rival)}.`
      : fault.examples.every(({ expects }) => expects === "no error")
        ? "The change stops the error, but the request does not say which result is right."
        : !best.isUsual && "The change is no usual slip, and may fit the example by chance.";
  if (!doubt && lead >= clearLead) return apply(best, " No model chose it.");

  const advice = " Add an example to the request to settle it.";
  // `sampleFix` takes them from the end.
  const suspects = [...new Set(fixes.map(({ suspect }) => suspect))]
    .filter(({ isValue }) => !isValue)
    .slice(0, maxShown)
    .reverse();
  let own: Candidate | undefined;
  for (let index = 0; index < maxOpinions && suspects.length > 0; index++) {
    const config = index > 0 && suspects.length === 1 ? { llm: { temperature: 0.8 } } : undefined;
    const sampling = { index: index + Number(suspects.length > 1), config, result: undefined };
    const shown = [...suspects, ...fault.suspects.filter(({ isValue }) => isValue)];
    const candidate = await unlessUnusable(sampleFix(work, shown, current.failure, sampling));
    if (!candidate || !(await passes(candidate))) continue;
    const behavior = await behaviorWith(work, fault, candidate);
    const agreed = fixes.find((fix) => fix.behavior === behavior);
    if (agreed && (await passes(withVariant(fault, agreed))))
      return apply(agreed, " The model's own fix gave the same results on similar input.");
    own ??= candidate;
  }
  if (!own || !doubt) return apply(best, " No model chose it.", doubt ? doubt + advice : undefined);

  // Where the search is in doubt, code that was written for its meaning is the likelier fix.
  const originals = await readFiles(folder, Object.keys(own));
  await putFiles(folder, own);
  await trim(folder, originals, 1, score);
  const other = `A small change passes the same checks as the model's fix, and gives other results: ${describe(fault, best)}.`;
  return {
    written: Object.keys(own),
    attempts: 1,
    repair: { account: "The model wrote the fix.", doubt: other + advice },
  };
}

function describe({ files }: Fault, { path, start, end, lines }: LineFix): string {
  const shown = (some: readonly string[]): string => `\`${some.map((line) => line.trim()).join(" ")}\``;
  const before = linesOf(files[path] ?? "").slice(start, end);
  const isMove = end > start + 1 || shown(before) === shown(lines);
  const change = lines.length === 0 ? "is removed" : isMove ? "is moved" : `becomes ${shown(lines)}`;
  return `in ${path}, line ${start + 1}, ${shown(before.slice(0, 1))} ${change}`;
}
