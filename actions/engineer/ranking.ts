import { isInProcess } from "../checks/examples/in-process.js";
import type { VariantOutcome } from "../checks/examples/variants.js";
import { splitLines } from "../project/definitions.js";
import type { BugContext } from "./bug-context.js";
import { fitCosts } from "./fit.js";
import type { Mutation } from "./mutations.js";

/** A change that a rule or the model made. */
export interface Change extends Mutation {
  readonly isByModel?: boolean;
  /** Set if it is a whole answer of the model, which was not shown the code that it replaces. */
  readonly vote?: "line" | "function";
  /** In a search for a reported result: what the call gives, and the part of the cost that is due to it. */
  readonly result?: { readonly text: string; readonly cost: number };
}

/** What a version of the code does on other input than the example's. */
export interface Behavior {
  /** False if it gives floats where the example has integers. */
  readonly isExact: boolean;
  readonly documented: readonly VariantOutcome[];
  /** The calls near the tests, then those near the example. */
  readonly nearby: readonly VariantOutcome[];
  readonly nearTests: readonly VariantOutcome[];
}

/** A change that passes the examples. The lower its cost, the more likely it is right. */
export interface Fix {
  readonly change: Change;
  readonly cost: number;
  /** The same for two changes that give the same results on the nearby calls. */
  readonly key: string;
  /** Whether it fixes a common kind of mistake. Any other change often passes an example by chance. */
  readonly isUsual: boolean;
  /** How many of the model's answers give its results on the nearby calls, and how many do not. */
  readonly votesFor: number;
  readonly votesAgainst: number;
  /** Whether one of those for it is a whole function. A single line may agree by chance. */
  readonly isConfirmed: boolean;
  /** Whether the search ended before it had tried every change, as when it ran out of time. */
  readonly mayHaveUntriedRival?: boolean;
}

interface Observations {
  readonly bug: BugContext;
  /** Of the unchanged code. */
  readonly base?: Behavior;
  readonly observed: ReadonlyMap<Change, Behavior>;
  /** The changes that pass the project's tests, and whether they fix one. */
  readonly tested: ReadonlyMap<Change, boolean>;
  readonly confirmedLines: ReadonlySet<string>;
}

/** A fix that costs this much more than the best is left out. */
export const margin = 2;
/** If every other fix costs this much more than the best, the best one is certain. */
export const clearLead = 1.1;
const maxCommonMistakeCost = 2.7;
/** Tests seldom run a program's entry, so a wrong change there is seldom found out. */
const entryFile = /(^|\/)(__main__|main|cli)\.\w+$/;

/** Boolean examples prove little, since many changes turn true into false. */
function isYesOrNo({ examples }: BugContext): boolean {
  return examples.every(({ expects, expected = "" }) => expects === "truthy" || /^(true|false)$/i.test(expected));
}

/** Whether a change is to an `if` that raises an error, or to the line that raises it. */
export function altersCheck({ files }: BugContext, { path, start, end }: Change): boolean {
  const lines = splitLines(files[path] ?? "");
  const raises = /^\s*(raise|throw)\b/.test(lines[start] ?? "");
  return raises || /\bif\b.*\s(raise|throw)\b/s.test(lines.slice(start, end + 1).join("\n"));
}

/** The share of the calls that `reference` answers on which `other` gives something else. */
function difference(reference: readonly VariantOutcome[], other: readonly VariantOutcome[]): number {
  const answered = [...reference.entries()].filter(([, { is }]) => is !== "crashed");
  return answered.filter(([at, { digest }]) => other[at]?.digest !== digest).length / (answered.length || 1);
}

/**
 * Many changes pass a single example. A change costs more if it fails documented examples, crashes on or ignores other
 * input, changes the results of calls near the project's passing tests, or differs from what the model wrote.
 */
export function rank({ bug, base, observed, tested, confirmedLines }: Observations): Fix[] {
  const all = [...(base ? [base] : []), ...observed.values()];
  // A correct fix rarely turns every true result near the example into false.
  const [steady, weightOfSteady] = isYesOrNo(bug) ? (["nearby", 3] as const) : (["nearTests", 2] as const);
  // If every version crashes on a call, its input is invalid.
  const valid = (all[0]?.nearby ?? []).flatMap((_, at) =>
    all.some(({ nearby }) => nearby[at]?.is !== "crashed") ? at : [],
  );
  const kindsOf = ({ nearby }: Behavior): number => new Set(valid.map((at) => nearby[at]?.digest)).size;
  const mayVary = all.some((each) => kindsOf(each) > 1);
  const bestFit = Math.min(...[...tested.keys()].map(({ result }) => result?.cost ?? 0));
  const counts = ({ vote, result }: Change): boolean =>
    (vote === "function" || (vote === "line" && !isYesOrNo(bug))) &&
    (result?.cost ?? 0) <= Math.max(bestFit, fitCosts.isQuoted);
  const votes = [...observed].filter(([change]) => tested.has(change) && counts(change));
  // A command's input is hard to vary, so the calls near it do not tell two lines' fixes apart.
  const isCommand = bug.examples.some(isInProcess);

  const fixes = [...observed].map(([change, own]): Fix => {
    const { path, start, end, lines, result } = change;
    const failed = own.documented.filter(
      ({ is }, at) => is !== "passed" && all.some(({ documented }) => documented[at]?.is === "passed"),
    );
    const isConstant = mayVary && kindsOf(own) === 1;
    const ofChange = change.cost + 2 * failed.length + Number(isConstant) + (entryFile.test(path) ? 0.7 : 0);
    const crashes = valid.filter((at) => own.nearby[at]?.is === "crashed").length / (valid.length || 1);
    // Any error can be stopped at its check, though the cause is mostly elsewhere.
    const ofCheck = altersCheck(bug, change) ? 1.2 : 0;
    const isInexact = !result && !own.isExact;
    const ofBehavior =
      2 * Number(isInexact) + 5 * crashes + weightOfSteady * difference(base?.[steady] ?? [], own[steady]);

    const differences = votes.map(([vote, { nearby }]) => {
      const isComparable = nearby.some(({ is }) => is !== "crashed") && (!isCommand || vote.suspect === change.suspect);
      const isSameText = vote.path === path && vote.start === start && String(vote.lines) === String(lines);
      if (vote.result?.text !== result?.text) return 1;
      return isComparable ? difference(nearby, own.nearby) : Number(!isSameText) / 2;
    });
    const against = differences.filter((share) => share > 0);
    const ofVotes = against.reduce((sum, share) => sum + 1.2 + 3 * share, 0) / (votes.length || 1);
    const isOnConfirmedLine = end === start + 1 && confirmedLines.has(`${path}:${start}`);
    // With no call to compare them on, no two fixes are known to behave the same.
    const results = own.nearby.map(({ digest }) => digest).join() || `${start} ${lines}`;
    return {
      change,
      cost:
        ofChange +
        ofCheck +
        ofBehavior +
        ofVotes +
        1.5 * Number(isOnConfirmedLine) -
        Number(tested.get(change) ?? false),
      key: [results, isCommand && `${path} ${start}`, result?.text].join(" "),
      isUsual: !change.isByModel && ofChange - Math.min(result?.cost ?? 0, fitCosts.isQuoted) <= maxCommonMistakeCost,
      votesFor: votes.length - against.length,
      votesAgainst: against.length,
      isConfirmed: votes.some(([{ vote }], at) => vote === "function" && differences[at] === 0),
    };
  });
  return fixes.sort((a, b) => a.cost - b.cost);
}
