import { type Example, examplesByRule } from "../checks/examples/index.js";
import { runVariants, type Variant, type VariantOutcome } from "../checks/examples/variants.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests, type TestResults, withStatus } from "../checks/test-results.js";
import { inCopy } from "../project/copy.js";
import { indentOf, linesOf } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { codeLinesOf, type Mutation, mutationsOf } from "./mutations.js";
import { callsNear } from "./nearby.js";
import type { Candidate } from "./search.js";
import type { Suspect } from "./suspects.js";
import type { Work } from "./work.js";

/** What a search starts from. */
export interface Fault {
  /** The first of them fails. */
  readonly examples: readonly Example[];
  /** The files that this job has written so far. */
  readonly sources: readonly string[];
  readonly suspects: readonly Suspect[];
  /** The suspects' files, with \n for a line break. */
  readonly files: Readonly<Record<string, string>>;
  /** Cases of the project's tests that use a suspect. */
  readonly tested: readonly Example[];
  /** The project's tests before the fix, and how long they took. */
  readonly tests?: TestResults;
  readonly testSeconds: number;
}

/** A change that passes the examples and breaks no test. */
export interface LineFix extends Mutation {
  /** The same for two changes that give the same results on calls near the example. */
  readonly behavior: string;
  /** Whether it undoes a usual slip. Any other change often fits an example by chance. */
  readonly isUsual: boolean;
}

export interface Searched {
  /** The suspects that the failing example runs. */
  readonly run: readonly Suspect[];
  /** The likeliest, then those that are nearly as likely. No two behave alike. */
  readonly fixes: readonly LineFix[];
}

/** A fix that costs this much more than the best is left out. */
const margin = 2;
/** A fix that costs this much more than the best leaves no doubt of it. */
export const clearLead = 1.1;
/** The cheap changes go first, and the others are tried only if they could still matter. */
const tiers = [2.5, Infinity];
const seconds = { probes: 20, tier: 45, nearby: 30, tests: 90 };
const maxPassing = 120;
const maxDocumented = 12;
const maxUsualCost = 3;
const callsNearExample = 24;
const callsNearTest = 8;

/** Such examples say little, since many changes turn a yes into a no. */
function isYesOrNo({ examples }: Fault): boolean {
  return examples.every(({ expects, expected = "" }) => expects === "truthy" || /^(true|false)$/i.test(expected));
}

export function withVariant({ files }: Pick<Fault, "files">, { path, start, end, lines }: Variant): Candidate {
  return {
    [path]: linesOf(files[path] ?? "")
      .toSpliced(start, end - start, ...lines)
      .join("\n"),
  };
}

/** Tries small changes to each line that a failing example runs. It takes less time than a small model needs to read them. */
export function searchLines({ folder, project }: Work, fault: Fault): Promise<Searched> {
  const { examples, sources, suspects, files } = fault;
  return inCopy(folder, sources, async (copy) => {
    const skipped = await linesNotRun(copy, fault);
    const isRun = ({ path }: Suspect, at: number): boolean => !skipped.has(`${path}:${at}`);
    const run = suspects.filter((each) => codeLinesOf(each).every(({ at }, n) => n !== 1 || isRun(each, at)));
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
      const variants = all.filter(({ cost }) => cost > least && cost <= most);
      const passing = await runVariants(copy, {
        files,
        variants,
        examples,
        sources,
        onlyPassing: true,
        seconds: seconds.tier,
      });
      const ranked = await rank(copy, fault, [...passing.keys()].slice(0, maxPassing));
      fixes.push(...(await passingTests(copy, fault, ranked, fixes)));
    }
    return { run, fixes: distinct(fixes) };
  });
}

/** The cheapest of each behavior, best first. */
function distinct(fixes: readonly LineFix[]): LineFix[] {
  const sorted = fixes.toSorted((a, b) => a.cost - b.cost);
  return sorted.filter(
    (fix) =>
      sorted.find(({ behavior }) => behavior === fix.behavior) === fix && fix.cost < (sorted[0]?.cost ?? 0) + margin,
  );
}

const unchanged = ({ suspects }: Fault): Variant => ({ path: suspects[0]?.path ?? "", start: 0, end: 0, lines: [] });
const behaviorOf = (outcomes: readonly VariantOutcome[] = []): string => outcomes.map(({ digest }) => digest).join();

/** As "path:line". A line does not run if an error that is raised before it changes nothing. */
async function linesNotRun(copy: ProjectFolder, fault: Fault): Promise<Set<string>> {
  const { files, examples, sources, suspects } = fault;
  const probes = suspects
    .filter(({ isValue }) => !isValue)
    .flatMap((suspect) =>
      codeLinesOf(suspect)
        .filter(
          ({ at, code }) => at > suspect.start && /^\s*(?!(else|elif|except|finally|case|default)\b)\w/.test(code),
        )
        .map(({ at, line }): Variant => {
          const stop = suspect.path.endsWith(".py") ? "raise SystemExit" : "throw new URIError();";
          return { path: suspect.path, start: at, end: at, lines: [line.slice(0, indentOf(line)) + stop] };
        }),
    );
  const base = unchanged(fault);
  const variants = [base, ...probes];
  const results = await runVariants(copy, {
    files,
    variants,
    examples: examples.slice(0, 1),
    sources,
    seconds: seconds.probes,
  });
  const idle = probes.filter(
    (probe) => results.has(probe) && behaviorOf(results.get(probe)) === behaviorOf(results.get(base)),
  );
  return new Set(idle.map(({ path, start }) => `${path}:${start}`));
}

/** The outcomes of the examples in the suspects' documentation, and of calls near the failing one and near the tests. */
async function observe<Each extends Variant>(copy: ProjectFolder, fault: Fault, variants: readonly Each[]) {
  const { files, examples, sources } = fault;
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
  const nearTests = fault.tested.flatMap((each) => callsNear(each, callsNearTest));
  const calls = [failing, ...documented, ...nearTests, ...callsNear(failing, callsNearExample)];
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
export async function behaviorWith({ folder }: Work, fault: Fault, candidate: Candidate): Promise<string> {
  const base = unchanged(fault);
  const files = { ...fault.files, ...candidate };
  const seen = await inCopy(folder, fault.sources, (copy) => observe(copy, { ...fault, files }, [base]));
  return behaviorOf(seen.get(base)?.nearby);
}

/**
 * One example fits many changes. Those cost more that fail documented examples, crash on other input or ignore it, and
 * those that change the results of calls which are much like the project's passing tests.
 */
async function rank(copy: ProjectFolder, fault: Fault, passing: readonly Mutation[]): Promise<LineFix[]> {
  if (passing.length === 0) return [];
  const base = unchanged(fault);
  const seen = await observe(copy, fault, [base, ...passing]);
  // A right fix seldom turns every yes near the example into a no.
  const steady = isYesOrNo(fault) ? "nearby" : "nearTests";
  const before = seen.get(base)?.[steady] ?? [];
  const all = [...seen.values()].map(({ nearby }) => nearby);
  // A call on which every version crashes is no valid input.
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
    const cost = mutation.cost + 2 * failed.length + Number(isConstant);
    const doubts = 5 * crashes + ((steady === "nearby" ? 3 : 2) * changed.length) / (before.length || 1);
    // With no call to tell them apart, no two are known to be alike.
    const behavior = behaviorOf(nearby) || `${mutation.start} ${mutation.lines}`;
    return { ...mutation, cost: cost + doubts, behavior, isUsual: cost <= maxUsualCost };
  });
  return fixes.sort((a, b) => a.cost - b.cost);
}

/** Runs the project's tests on each change that could be the best or its rival. One that also mends a failing test costs less. */
async function passingTests(
  copy: ProjectFolder,
  fault: Fault,
  ranked: readonly LineFix[],
  known: readonly LineFix[],
): Promise<LineFix[]> {
  const { files, tests, testSeconds } = fault;
  if (!tests) return [...ranked];
  const kept: LineFix[] = [];
  const failedBefore = withStatus(tests, "failed").length;
  let runs = Math.max(3, Math.min(25, seconds.tests / testSeconds));
  for (const fix of ranked) {
    const all = [...known, ...kept];
    if (runs <= 0 || all.some(({ cost }) => cost + margin <= fix.cost - (failedBefore > 0 ? 1 : 0))) break;
    if (all.some(({ behavior, cost }) => behavior === fix.behavior && cost <= fix.cost)) continue;
    runs--;
    for (const [path, text] of Object.entries({ ...files, ...withVariant(fault, fix) }))
      await copy.files.write(path, text);
    const after = await runProjectTests(copy, Math.ceil(5 + 3 * testSeconds));
    if (!after || newFailures(tests, after).length + lostTests(tests, after).length > 0) continue;
    kept.push({ ...fix, cost: fix.cost - (withStatus(after, "failed").length < failedBefore ? 1 : 0) });
  }
  return kept;
}
