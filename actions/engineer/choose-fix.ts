import type { Variant } from "../checks/examples/variants.js";
import type { Repair } from "../documents.js";
import { splitLines } from "../project/definitions.js";
import { type BugContext, behaviorWith, clearLead, type LineFix, withVariant } from "./line-search.js";
import { sampleLine } from "./samples.js";
import { putFiles, type Scored, withFiles } from "./search.js";
import type { Work } from "./work.js";

const maxLines = 3;
const advice = "Add an example to the request to settle it.";

/** Why the best fix of a search may be wrong. */
export function describeDoubt(bug: BugContext, best: LineFix, rival: LineFix | undefined): string | undefined {
  if (rival && rival.cost < best.cost + clearLead) return describeAlternative(bug, rival);
  const changed = splitLines(bug.files[best.path] ?? "").slice(best.start, best.end + 1);
  if (/\bif\b.*\s(raise|throw)\b/s.test(changed.join("\n")))
    return "The change is to a check that raises an error, which may now let wrong input through.";
  if (bug.examples.every(({ expects }) => expects === "no error"))
    return "The change stops the error, but the request does not say which result is right.";
  return best.isUsual ? undefined : "The change is no usual slip, and may fit the example by chance.";
}

/** Applies the best fix of a search. If it is doubtful, the model rewrites each candidate line without seeing it. */
export async function chooseFix(
  work: Work,
  bug: BugContext,
  fixes: readonly LineFix[],
  score: () => Promise<Scored>,
): Promise<{ written: string[]; repair: Repair } | undefined> {
  const { folder } = work;
  const passes = async (fix: Variant) => (await withFiles(folder, withVariant(bug, fix), score)).score === 1;
  async function apply(fix: Variant, how: string, doubt?: string) {
    await putFiles(folder, withVariant(bug, fix));
    return { written: [fix.path], repair: { account: accountOf(bug, fix, how), doubt: doubt && `${doubt} ${advice}` } };
  }
  const [best, rival] = fixes;
  if (!best || !(await passes(best))) return undefined;
  const doubt = describeDoubt(bug, best, rival);
  if (!doubt) return apply(best, "No model chose it.");

  const isOnLineOf = (one: Variant, other: Variant): boolean => one.path === other.path && one.start === other.start;
  const places = fixes.filter((fix) => !fix.suspect.isValue && fixes.find((other) => isOnLineOf(fix, other)) === fix);
  for (const { suspect, start } of places.slice(0, maxLines)) {
    const own = await sampleLine(work, suspect, start, bug.examples[0]?.text ?? "");
    if (!own || !(await passes(own))) continue;
    const behavior = await behaviorWith(work, bug, withVariant(bug, own));
    const agreed = fixes.find((fix) => fix.behavior === behavior);
    if (agreed && (await passes(agreed)))
      return apply(agreed, "The model's own line gave the same results on similar input.");
    // Code that the model wrote from the function's intent is more likely to be the right fix.
    return apply(own, "The model wrote that line.", describeAlternative(bug, best));
  }
  return apply(best, "No model chose it.", doubt);
}

export function accountOf(bug: BugContext, fix: Variant, how: string): string {
  return `The fix was found by trying small changes to the lines that the example runs: ${describe(bug, fix)}. ${how}`;
}

function describeAlternative(bug: BugContext, rival: Variant): string {
  return `Another change passes the same checks, and gives other results: ${describe(bug, rival)}.`;
}

function describe({ files }: BugContext, { path, start, end, lines }: Variant): string {
  const shown = (some: readonly string[]): string => `\`${some.map((line) => line.trim()).join(" ")}\``;
  const before = splitLines(files[path] ?? "").slice(start, end);
  const isMove = end > start + 1 || shown(before) === shown(lines);
  const change = lines.length === 0 ? "is removed" : isMove ? "is moved" : `becomes ${shown(lines)}`;
  return `in ${path}, line ${start + 1}, ${shown(before.slice(0, 1))} ${change}`;
}
