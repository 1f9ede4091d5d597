import { unittestExample } from "../checks/examples/in-process.js";
import { type Example, examplesByRule } from "../checks/examples/index.js";
import { runVariants, type Variant, type VariantOutcome } from "../checks/examples/variants.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests, withStatus } from "../checks/test-results.js";
import type { ProjectFolder } from "../project/folder.js";
import { type BugContext, unchanged, withVariant } from "./bug-context.js";
import type { ReportedResult } from "./fit.js";
import { type Behavior, type Change, type Fix, margin, rank } from "./ranking.js";
import { similarCalls } from "./similar-calls.js";

const seconds = { examples: 40, nearby: 20, tests: 20 };
const minTestRuns = 6;
const maxPassing = 60;
const maxDocumented = 12;
const callsNearExample = 32;
const callsNearTest = 8;
const maxTestsVaried = 3;

/**
 * Collects the changes that pass a bug's examples and the project's tests, whether a rule or the model made them.
 * With `reported`, a change need not pass the example, but its result must fit the report.
 */
export class FixPool {
  /** Lines that the model wrote as they are, without seeing them, as "path:index". */
  readonly confirmedLines = new Set<string>();
  /** Lines where some change has altered the example's result without an error, as "path:index". */
  readonly relevantLines = new Set<string>();
  readonly #observed = new Map<Change, Behavior>();
  /** The changes that have passed the project's tests, and whether they fixed one. */
  readonly #tested = new Map<Change, boolean>();
  #base?: Behavior;
  #isIncomplete = false;

  constructor(
    readonly bug: BugContext,
    readonly reported?: ReportedResult,
  ) {}

  /** The most likely fix, then those that are nearly as likely. No two behave the same. */
  get fixes(): Fix[] {
    const all = this.#ranked().filter(({ change }) => this.#tested.has(change));
    const isFirst = (fix: Fix): boolean => all.find(({ key }) => key === fix.key) === fix;
    return all
      .filter((fix) => isFirst(fix) && fix.cost < (all[0]?.cost ?? 0) + margin)
      .map((fix) => ({ ...fix, mayHaveUntriedRival: this.#isIncomplete }));
  }

  /** How many functions that the model wrote afresh have passed. */
  get votes(): number {
    return [...this.#tested.keys()].filter(({ vote }) => vote === "function").length;
  }

  /** Tries the changes in a copy of the project. */
  async add(copy: ProjectFolder, changes: readonly Change[]): Promise<void> {
    const { bug } = this;
    const passing = await passingUnittest(copy, bug, await this.#passing(copy, changes));
    if (passing.length > 0) {
      const base = unchanged(bug);
      const best = passing.toSorted((a, b) => a.cost - b.cost).slice(0, maxPassing);
      const seen = await observe(copy, bug, [...(this.#base ? [] : [base]), ...best]);
      this.#noteUntried(best, seen);
      this.#base ??= seen.get(base);
      for (const change of passing) {
        const behavior = seen.get(change);
        if (behavior) this.#observed.set(change, behavior);
      }
    }
    await this.#runTests(copy);
  }

  /** The cases of the project's tests are run here too, since that is much faster than a run of its tests. */
  async #passing(copy: ProjectFolder, changes: readonly Change[]): Promise<Change[]> {
    if (changes.length === 0) return [];
    const { bug, reported } = this;
    const { files, sources, examples, tested } = bug;
    const base = unchanged(bug);
    const common = { files, sources, stopsAtFailure: true, seconds: seconds.examples };
    const results = await runVariants(copy, {
      ...common,
      variants: [base, ...changes],
      examples: reported ? examples : [...examples, ...tested],
      withText: reported !== undefined,
    });
    this.#noteUntried(changes, results);
    for (const [{ path, start }, [outcome]] of results)
      if (outcome?.is !== "crashed" && outcome?.digest !== results.get(base)?.[0]?.digest)
        this.relevantLines.add(`${path}:${start}`);
    if (!reported) return changes.filter((change) => hasPassed(results.get(change)));

    const resultOf = (variant: Variant) => /^gives (.*)/s.exec(results.get(variant)?.[0]?.text ?? "")?.[1];
    // Today's code may give no result, but an error.
    const before = resultOf(base) ?? "";
    const variants = changes
      .flatMap((change) => {
        const text = resultOf(change);
        const cost = text ? reported.cost(before, text) : undefined;
        return text && cost !== undefined ? { ...change, cost: change.cost + cost, result: { text, cost } } : [];
      })
      .sort((a, b) => a.cost - b.cost);
    if (tested.length === 0) return variants;
    const ofTests = await runVariants(copy, { ...common, variants, examples: tested });
    this.#noteUntried(variants, ofTests);
    return variants.filter((change) => hasPassed(ofTests.get(change)));
  }

  /** Changes run in order, so a run that ended early has no result for the last one. */
  #noteUntried(changes: readonly Change[], results: ReadonlyMap<Variant, unknown>): void {
    const last = changes.at(-1);
    if (last && !results.has(last)) this.#isIncomplete = true;
  }

  #ranked(): Fix[] {
    const { bug, confirmedLines } = this;
    return rank({ bug, base: this.#base, observed: this.#observed, tested: this.#tested, confirmedLines });
  }

  /** Runs the project's tests on each vote, and on each change that could be best or second best. */
  async #runTests(copy: ProjectFolder): Promise<void> {
    const { files, tests, testSeconds } = this.bug;
    if (!tests) {
      for (const change of this.#observed.keys()) this.#tested.set(change, false);
      return;
    }
    const failedBefore = withStatus(tests, "failed").length;
    for (let runs = Math.max(minTestRuns, Math.min(20, seconds.tests / testSeconds)); runs > 0; runs--) {
      const kept = this.fixes;
      const isOpen = ({ cost, key }: Fix): boolean =>
        cost - Number(failedBefore > 0) < (kept[0]?.cost ?? Infinity) + margin &&
        !kept.some((other, at) => (other.key === key || at > 1) && other.cost <= cost);
      const untested = this.#ranked().filter(({ change }) => !this.#tested.has(change));
      const { change } = untested.find((fix) => fix.change.vote) ?? untested.find(isOpen) ?? {};
      if (!change) return;
      for (const [path, text] of Object.entries({ ...files, ...withVariant(this.bug, change) }))
        await copy.files.write(path, text);
      const after = await runProjectTests(copy, Math.ceil(5 + 3 * testSeconds));
      if (!after || newFailures(tests, after).length + lostTests(tests, after).length > 0)
        this.#observed.delete(change);
      else this.#tested.set(change, withStatus(after, "failed").length < failedBefore);
    }
  }
}

/** Many changes pass an example and break a test. Python's own tests can reject them in one process. */
async function passingUnittest(copy: ProjectFolder, bug: BugContext, changes: Change[]): Promise<Change[]> {
  const { files, sources, examples, tests } = bug;
  if (!tests || examples[0]?.language !== "python" || changes.length <= minTestRuns) return changes;
  const base = unchanged(bug);
  const run = { files, sources, examples: [unittestExample], stopsAtFailure: true, seconds: seconds.tests };
  const results = await runVariants(copy, { ...run, variants: [base, ...changes] });
  if (!hasPassed(results.get(base))) return changes;
  return changes.filter((change) => !results.has(change) || hasPassed(results.get(change)));
}

function hasPassed(outcomes: readonly VariantOutcome[] | undefined): boolean {
  return outcomes?.every(({ is }) => is === "passed") ?? false;
}

/** Runs the examples in the suspects' documentation, and calls similar to the failing example and to the tests. */
async function observe(copy: ProjectFolder, bug: BugContext, variants: readonly Variant[]) {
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
  const strict = /^[-\d\s,[\]]+$/.test(failing.expected ?? "") ? { ...failing, tolerance: 0 } : failing;
  const calls = [strict, ...documented, ...nearTests, ...similarCalls(failing, callsNearExample)];
  const results = await runVariants(copy, { files, variants, examples: calls, sources, seconds: seconds.nearby });
  return new Map(
    [...results].map(([variant, [own, ...all]]): [Variant, Behavior] => [
      variant,
      {
        isExact: own?.is === "passed",
        documented: all.slice(0, documented.length),
        nearby: all.slice(documented.length),
        nearTests: all.slice(documented.length, documented.length + nearTests.length),
      },
    ]),
  );
}
