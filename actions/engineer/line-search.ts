import { isInProcess } from "../checks/examples/in-process.js";
import { type Example, examplesByRule, runExamples } from "../checks/examples/index.js";
import { runVariants, type Variant, type VariantOutcome } from "../checks/examples/variants.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests, type TestResults, withStatus } from "../checks/test-results.js";
import { inCopy } from "../project/copy.js";
import { indentWidth, splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { fitCosts, type ReportedResult } from "./fit.js";
import { findCodeLines, type Mutation, mutationsOf } from "./mutations.js";
import type { Candidate } from "./search.js";
import { similarCalls } from "./similar-calls.js";
import type { Suspect } from "./suspects.js";
import type { Work } from "./work.js";

/** The input of a search. */
export interface BugContext {
  /** The first of them fails. */
  readonly examples: readonly Example[];
  /** The files that this job has written so far. */
  readonly sources: readonly string[];
  readonly suspects: readonly Suspect[];
  /** The files of the suspects, with LF line endings. */
  readonly files: Readonly<Record<string, string>>;
  /** Cases of the project's tests that use a suspect. */
  readonly tested: readonly Example[];
  /** The project's tests before the fix, and how long they took. */
  readonly tests?: TestResults;
  readonly testSeconds: number;
}

interface Passing extends Mutation {
  /** In a search for a reported result: what the call gives, and the part of the cost that is due to it. */
  readonly result?: { readonly text: string; readonly cost: number };
}

/** A change that passes the examples and breaks no test. */
export interface LineFix extends Passing {
  /** The same for two changes that give the same results on calls near the example. */
  readonly behavior: string;
  /** Whether it fixes a common kind of mistake. Any other change often passes an example by chance. */
  readonly isUsual: boolean;
}

export interface SearchResult {
  /** The suspects that the failing example runs. */
  readonly run: readonly Suspect[];
  /** The most likely fix, then those that are nearly as likely. No two behave the same. */
  readonly fixes: readonly LineFix[];
}

/** A fix that costs this much more than the best is left out. */
const margin = 2;
/** If every other fix costs this much more than the best, the best one is certain. */
export const clearLead = 1.1;
/** The cheap changes go first, and the others are tried only if they could still matter. */
const tiers = [2.5, Infinity];
const seconds = { probes: 20, tier: 45, nearby: 30, tests: 90 };
/** Tests seldom run a program's entry, so a wrong change there is seldom found out. */
const entryFile = /(^|\/)(__main__|main|cli)\.\w+$/;
const maxPassing = 120;
const maxDocumented = 12;
const maxCommonMistakeCost = 3;
const callsNearExample = 24;
const callsNearTest = 8;
const maxTestsVaried = 3;

/** Boolean examples prove little, since many changes turn true into false. */
function isYesOrNo({ examples }: BugContext): boolean {
  return examples.every(({ expects, expected = "" }) => expects === "truthy" || /^(true|false)$/i.test(expected));
}

export function withVariant({ files }: Pick<BugContext, "files">, { path, start, end, lines }: Variant): Candidate {
  return {
    [path]: splitLines(files[path] ?? "")
      .toSpliced(start, end - start, ...lines)
      .join("\n"),
  };
}

/**
 * Tries small changes to each line that a failing example runs. That is faster than a small model reads the lines.
 * With `reported`, a change need not pass the example, but its result must fit the report.
 */
export function searchLines(
  { folder, project }: Work,
  bug: BugContext,
  reported?: ReportedResult,
): Promise<SearchResult> {
  const { examples, sources, suspects, files } = bug;
  return inCopy(folder, sources, async (copy) => {
    const skipped = await linesNotRun(copy, bug);
    const isRun = ({ path }: Suspect, at: number): boolean => !skipped.has(`${path}:${at}`);
    const run = suspects.filter((each) => findCodeLines(each).every(({ at }, n) => n !== 1 || isRun(each, at)));
    const all = run
      .flatMap((each) =>
        mutationsOf(each, files[each.path] ?? "", `${project.request}\n${examples[0]?.text}`, (at) => isRun(each, at)),
      )
      .sort((a, b) => a.cost - b.cost);
    const fixes: LineFix[] = [];
    for (const [n, most] of tiers.entries()) {
      const least = tiers[n - 1] ?? -Infinity;
      const [first, second] = distinct(fixes);
      if (first && Math.min(least, second?.cost ?? least) >= first.cost + clearLead) break;
      // With no wanted value, some unusual change always fits.
      if (first && reported?.hasWanted === false && (first.result?.cost ?? 0) > fitCosts.isQuoted) break;
      const variants = all.filter(({ cost }) => cost > least && cost <= most);
      const passing = reported ? await fitting(copy, bug, variants, reported) : await passingAll(copy, bug, variants);
      const ranked = await rank(copy, bug, passing.slice(0, maxPassing));
      fixes.push(...(await passingTests(copy, bug, ranked, fixes)));
    }
    return { run, fixes: distinct(fixes) };
  });
}

async function passingAll<Each extends Variant>(
  copy: ProjectFolder,
  { files, examples, sources }: BugContext,
  variants: readonly Each[],
): Promise<Each[]> {
  if (examples.length === 0) return [...variants];
  const run = { files, variants, examples, sources, onlyPassing: true, seconds: seconds.tier };
  return [...(await runVariants(copy, run)).keys()];
}

/** The changes whose result may be the right one, best first. They are many, so the tests' cases are run here first. */
async function fitting(
  copy: ProjectFolder,
  bug: BugContext,
  mutations: readonly Mutation[],
  reported: ReportedResult,
): Promise<Passing[]> {
  const { files, examples, sources } = bug;
  const base = unchanged(bug);
  const variants = [base, ...mutations];
  const results = await runVariants(copy, {
    files,
    variants,
    examples,
    sources,
    withText: true,
    seconds: seconds.tier,
  });
  const resultOf = (variant: Variant) => /^gives (.*)/s.exec(results.get(variant)?.[0]?.text ?? "")?.[1];
  // Today's code may give no result, but an error.
  const before = resultOf(base) ?? "";
  const found = mutations.flatMap((mutation) => {
    const text = resultOf(mutation);
    const cost = text ? reported.cost(before, text) : undefined;
    return text && cost !== undefined ? { ...mutation, cost: mutation.cost + cost, result: { text, cost } } : [];
  });
  for (const [path, text] of Object.entries(files)) await copy.files.write(path, text);
  const tested = (await runExamples(copy, bug.tested, sources)).filter(({ status }) => status === "passed");
  const sorted = found.sort((a, b) => a.cost - b.cost);
  return passingAll(copy, { ...bug, examples: tested.map(({ example }) => example) }, sorted);
}

/** The cheapest fix for each distinct behavior, best first. */
function distinct(fixes: readonly LineFix[]): LineFix[] {
  const sorted = fixes.toSorted((a, b) => a.cost - b.cost);
  return sorted.filter(
    (fix) =>
      sorted.find(({ behavior }) => behavior === fix.behavior) === fix && fix.cost < (sorted[0]?.cost ?? 0) + margin,
  );
}

const unchanged = ({ suspects }: BugContext): Variant => ({
  path: suspects[0]?.path ?? "",
  start: 0,
  end: 0,
  lines: [],
});
const behaviorKey = (outcomes: readonly VariantOutcome[] = []): string => outcomes.map(({ digest }) => digest).join();

/** Returns "path:line" entries. A line does not run if raising an error just before it changes no result. */
async function linesNotRun(copy: ProjectFolder, bug: BugContext): Promise<Set<string>> {
  const { files, examples, sources, suspects } = bug;
  const probes = suspects
    .filter(({ isValue }) => !isValue)
    .flatMap((suspect) =>
      findCodeLines(suspect)
        .filter(
          ({ at, code }) => at > suspect.start && /^\s*(?!(else|elif|except|finally|case|default)\b)\w/.test(code),
        )
        .map(({ at, line }): Variant => {
          const stop = suspect.path.endsWith(".py") ? "raise SystemExit" : "throw new URIError();";
          return { path: suspect.path, start: at, end: at, lines: [line.slice(0, indentWidth(line)) + stop] };
        }),
    );
  const base = unchanged(bug);
  const variants = [base, ...probes];
  const results = await runVariants(copy, {
    files,
    variants,
    examples: examples.slice(0, 1),
    sources,
    seconds: seconds.probes,
  });
  const idle = probes.filter(
    (probe) => results.has(probe) && behaviorKey(results.get(probe)) === behaviorKey(results.get(base)),
  );
  return new Set(idle.map(({ path, start }) => `${path}:${start}`));
}

/** Runs the examples in the suspects' documentation, and calls similar to the failing example and to the tests. */
async function observe<Each extends Variant>(copy: ProjectFolder, bug: BugContext, variants: readonly Each[]) {
  const { files, examples, sources } = bug;
  const [failing] = examples as [Example];
  const documented = Object.values(files)
    .flatMap((text) =>
      examplesByRule(
        text
          .match(/"""[\s\S]*?"""|\/\*\*[\s\S]*?\*\//g)
          ?.join("\n")
          .replace(/^ *\*(?!\/)|"""/gm, "") ?? "",
        failing.language,
      ),
    )
    .filter(({ language }) => language === failing.language)
    .slice(0, maxDocumented);
  const nearTests = bug.tested.slice(0, maxTestsVaried).flatMap((each) => similarCalls(each, callsNearTest));
  const calls = [failing, ...documented, ...nearTests, ...similarCalls(failing, callsNearExample)];
  const results = await runVariants(copy, { files, variants, examples: calls, sources, seconds: seconds.nearby });
  return new Map(
    [...results].map(([variant, [, ...all]]) => [
      variant,
      {
        documented: all.slice(0, documented.length),
        nearby: all.slice(documented.length),
        nearTests: all.slice(documented.length, documented.length + nearTests.length),
      },
    ]),
  );
}

/** How other versions of the files behave, to compare with a `LineFix`. */
export async function behaviorWith({ folder }: Work, bug: BugContext, candidate: Candidate): Promise<string> {
  const base = unchanged(bug);
  const files = { ...bug.files, ...candidate };
  const seen = await inCopy(folder, bug.sources, (copy) => observe(copy, { ...bug, files }, [base]));
  return behaviorKey(seen.get(base)?.nearby);
}

/**
 * Many changes pass a single example. A change costs more if it fails documented examples, crashes on or ignores other
 * input, or changes the results of calls that are similar to the project's passing tests.
 */
async function rank(copy: ProjectFolder, bug: BugContext, passing: readonly Passing[]): Promise<LineFix[]> {
  if (passing.length === 0) return [];
  const base = unchanged(bug);
  const seen = await observe(copy, bug, [base, ...passing]);
  // A correct fix rarely turns every true result near the example into false.
  const steady = isYesOrNo(bug) ? "nearby" : "nearTests";
  const before = seen.get(base)?.[steady] ?? [];
  const all = [...seen.values()].map(({ nearby }) => nearby);
  // If every version crashes on a call, its input is invalid.
  const valid = (all[0] ?? []).flatMap((_, at) => (all.some((some) => some[at]?.is !== "crashed") ? at : []));
  const kindsOf = (some: readonly VariantOutcome[]): number => new Set(valid.map((at) => some[at]?.digest)).size;
  const mayVary = all.some((some) => kindsOf(some) > 1);
  const fixes = passing.flatMap((mutation) => {
    const { documented, nearby, [steady]: after = [] } = seen.get(mutation) ?? {};
    if (!documented || !nearby) return [];
    const crashes = valid.filter((at) => nearby[at]?.is === "crashed").length / (valid.length || 1);
    const isConstant = mayVary && kindsOf(nearby) === 1;
    const failed = documented.filter(
      ({ is }, at) => is !== "passed" && [...seen.values()].some((other) => other.documented[at]?.is === "passed"),
    );
    const changed = before.filter(({ is, digest }, at) => is !== "crashed" && after[at]?.digest !== digest);
    const cost = mutation.cost + 2 * failed.length + Number(isConstant) + (entryFile.test(mutation.path) ? 0.7 : 0);
    const doubts = 5 * crashes + ((steady === "nearby" ? 3 : 2) * changed.length) / (before.length || 1);
    // With no call to compare them on, no two fixes are known to behave the same.
    const seenToDo = behaviorKey(nearby) || `${mutation.start} ${mutation.lines}`;
    // A command's input is hard to vary, so the calls near it do not tell two lines' fixes apart.
    const place = isInProcess(bug.examples[0] as Example) ? `${mutation.path} ${mutation.start}` : "";
    const behavior = seenToDo + place + (mutation.result?.text ?? "");
    const ofQuote = Math.min(mutation.result?.cost ?? 0, fitCosts.isQuoted);
    return { ...mutation, cost: cost + doubts, behavior, isUsual: cost - ofQuote <= maxCommonMistakeCost };
  });
  return fixes.sort((a, b) => a.cost - b.cost);
}

/** Runs the project's tests on each change that could be best or second best. Fixing a failing test lowers its cost. */
async function passingTests(
  copy: ProjectFolder,
  bug: BugContext,
  ranked: readonly LineFix[],
  known: readonly LineFix[],
): Promise<LineFix[]> {
  const { files, tests, testSeconds } = bug;
  if (!tests) return [...ranked];
  const kept: LineFix[] = [];
  const failedBefore = withStatus(tests, "failed").length;
  let runs = Math.max(3, Math.min(25, seconds.tests / testSeconds));
  for (const fix of ranked) {
    const all = [...known, ...kept];
    if (runs <= 0 || all.some(({ cost }) => cost + margin <= fix.cost - (failedBefore > 0 ? 1 : 0))) break;
    if (all.some(({ behavior, cost }) => behavior === fix.behavior && cost <= fix.cost)) continue;
    runs--;
    for (const [path, text] of Object.entries({ ...files, ...withVariant(bug, fix) }))
      await copy.files.write(path, text);
    const after = await runProjectTests(copy, Math.ceil(5 + 3 * testSeconds));
    if (!after || newFailures(tests, after).length + lostTests(tests, after).length > 0) continue;
    kept.push({ ...fix, cost: fix.cost - (withStatus(after, "failed").length < failedBefore ? 1 : 0) });
  }
  return kept;
}
