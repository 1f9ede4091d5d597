import { inCopy } from "../project/copy.js";
import { splitLines } from "../project/definitions.js";
import type { BugContext } from "./bug-context.js";
import { fitCosts, type ReportedResult } from "./fit.js";
import { FixPool } from "./fix-pool.js";
import { searchLines } from "./line-search.js";
import { ModelChanges } from "./model-changes.js";
import { planQuestions } from "./questions.js";
import { altersCheck, type Change, clearLead, type Fix } from "./ranking.js";
import type { Work } from "./work.js";

/** When one common mistake alone explains the bug, the model is asked only this often for a second opinion. */
const maxSecondOpinions = 3;
const maxVotes = 3;

/**
 * The fixes for a bug, best first. Small changes are tried, and unless one is clearly right, the model adds its own.
 * `failure` is what the example does today.
 */
export async function findFixes(
  work: Work,
  bug: BugContext,
  failure: string,
  reported?: ReportedResult,
): Promise<Fix[]> {
  const pool = new FixPool(bug, reported);
  const trace = await searchLines(work, pool, failure);
  const [best, rival] = pool.fixes;
  if (best && isQuoted(best) && !whyOpen(bug, pool.fixes) && !altersCheck(bug, best.change)) return pool.fixes;

  const model = new ModelChanges(work, bug);
  const questions = planQuestions(trace, pool.fixes);
  const isLikely = best?.isUsual && (!rival || rival.cost >= best.cost + clearLead);
  for (const question of isLikely ? questions.slice(0, maxSecondOpinions) : questions) {
    if (model.isSpent || isSettled(pool)) break;
    const changes = await model.ask(question);
    const [first] = changes;
    if (question.kind === "line" && first && isSameCode(replacedBy(bug, first), first.lines))
      pool.confirmedLines.add(`${first.path}:${first.start}`);
    else if (first) await inCopy(work.folder, bug.sources, (copy) => pool.add(copy, changes));
  }
  return pool.fixes;
}

/** Whether the best fix was found twice: by a rule and by the model, or in two of the model's answers. */
function isSettled({ fixes: [best], votes }: FixPool): boolean {
  return votes >= maxVotes || (best !== undefined && best.votesFor > Number(best.change.isByModel ?? false));
}

/** Whether the report has the result of a fix. It does if the fix passes an example. */
export function isQuoted({ change }: Fix): boolean {
  return (change.result?.cost ?? 0) <= fitCosts.isQuoted;
}

/** A doubt about the best fix that the model's opinion may remove. */
function whyOpen(bug: BugContext, [best, rival]: readonly Fix[]): string | undefined {
  if (!best) return undefined;
  if (best.change.isByModel) return "A small model wrote the change, and one example does not show that it is right.";
  if (rival && rival.cost < best.cost + clearLead)
    return `Another change passes the same checks, and gives other results: ${describe(bug, rival.change)}.`;
  if (!best.isUsual) return "The change fixes no common mistake, and may fit the example by chance.";
  if (best.votesAgainst > 0) return "The model's own code passes the same checks, and gives other results.";
  const isUnchecked = !bug.tests && bug.examples.length === 1 && !best.isConfirmed;
  return isUnchecked ? "The project has no tests, so only one example checks the change." : undefined;
}

/** Why the best of the fixes may be wrong. */
export function describeDoubt(bug: BugContext, fixes: readonly Fix[]): string | undefined {
  const [{ change, mayHaveUntriedRival }] = fixes as [Fix];
  if (altersCheck(bug, change))
    return "The change is to a check that raises an error, which may now let wrong input through.";
  if (bug.examples.every(({ expects }) => expects === "no error"))
    return "The change stops the error, but the request does not say which result is right.";
  const untried = "The search ended before it had tried every change, and another may fit as well.";
  return whyOpen(bug, fixes) ?? (mayHaveUntriedRival ? untried : undefined);
}

export function accountOf(bug: BugContext, { change, votesFor }: Fix): string {
  if (change.isByModel) return `The model wrote the fix: ${describe(bug, change)}.`;
  const how = votesFor > 0 ? " The model's own code gave the same results on similar input." : "";
  return `The fix was found by trying small changes to the lines that the example runs: ${describe(bug, change)}.${how}`;
}

function replacedBy({ files }: BugContext, { path, start, end }: Change): string[] {
  return splitLines(files[path] ?? "").slice(start, end);
}

function isSameCode(one: readonly string[], other: readonly string[]): boolean {
  const plain = (lines: readonly string[]) => lines.join("").replace(/[\s;]/g, "").replaceAll("'", '"');
  return plain(one) === plain(other);
}

function describe(bug: BugContext, change: Change): string {
  const { path, start, lines, suspect, isByModel } = change;
  const before = replacedBy(bug, change);
  if (isByModel && Math.max(before.length, lines.length) > 1) return `in ${path}, ${suspect.name} is rewritten`;
  const shown = (some: readonly string[]): string => `\`${some.map((line) => line.trim()).join(" ")}\``;
  const place = `in ${path}, line ${start + 1}`;
  if (before.length === 0) return `${place}, ${shown(lines)} is added`;
  const isMove = before.length > 1 || shown(before) === shown(lines);
  const what = lines.length === 0 ? "is removed" : isMove ? "is moved" : `becomes ${shown(lines)}`;
  return `${place}, ${shown(before.slice(0, 1))} ${what}`;
}
