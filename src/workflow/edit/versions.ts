// Differences between two versions of a text.
import { diffArrays } from "diff";
import { commonEnds } from "../../util/json-match.js";
import { applySplices, type Splice } from "./splice.js";

const linesOf = (text: string): string[] => text.match(/[^\r\n]*(\r\n?|\n)|[^\r\n]+/g) ?? [];
/** Comparing takes time by the square of this. Beyond it, all lines count as changed. */
const maxEditLength = 2000;

/** A text as the editor has it: with line feeds, and no byte-order mark. */
export const toEditorText = (text: string): string => text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");

/** The runs of whole lines that differ. */
function changedLines(before: string, after: string): Splice[] {
  const parts = diffArrays(linesOf(before), linesOf(after), { maxEditLength });
  if (!parts) return [{ from: 0, to: before.length, insert: after }];
  const splices: Splice[] = [];
  let at = 0;
  for (const [index, { value, added, removed }] of parts.entries()) {
    const text = value.join("");
    const previous = parts[index - 1];
    const joined = added || removed ? (previous?.added || previous?.removed ? splices.pop() : undefined) : undefined;
    const { from = at, insert = "" } = joined ?? {};
    if (!added) at += text.length;
    if (added || removed) splices.push({ from, to: at, insert: added ? insert + text : insert });
  }
  return splices;
}

/** The small splices that turn one text into another, so that a cursor elsewhere stays where it is. */
export function splicesBetween(before: string, after: string): Splice[] {
  return changedLines(before, after).map(({ from, to, insert }) => {
    const [start, end] = commonEnds(before.slice(from, to), insert);
    return { from: from + start, to: to - end, insert: insert.slice(start, insert.length - end) };
  });
}

/** A text with the changes of two versions of it. Undefined if they changed the same lines. */
export function merge(base: string, mine: string, theirs: string): string | undefined {
  const all = [...changedLines(base, mine), ...changedLines(base, theirs)];
  const splices = [...new Map(all.map((splice) => [JSON.stringify(splice), splice])).values()].sort(
    (a, b) => a.from - b.from,
  );
  const overlaps = splices.some(({ from }, index) => {
    const previous = splices[index - 1];
    return previous && (from < previous.to || from === previous.from);
  });
  return overlaps ? undefined : applySplices(base, splices);
}

/** Gives an edited text the byte-order mark and the line ends of the file. A line that is not changed keeps its own. */
export function toFileText(edited: string, file: string): string {
  const mark = file.startsWith("\ufeff") ? "\ufeff" : "";
  const ends = file.match(/\r\n?|\n/g) ?? [];
  const [usual = "\n"] = ["\n", "\r\n", "\r"].sort(
    (a, b) => ends.filter((end) => end === b).length - ends.filter((end) => end === a).length,
  );
  const before = toEditorText(file);
  const countLines = (from: number, to?: number): number => before.slice(from, to).split("\n").length - 1;
  let [result, at, line] = [mark, 0, 0];
  const last = { from: before.length, to: before.length, insert: "" };
  for (const { from, to, insert } of [...changedLines(before, edited), last]) {
    result += before.slice(at, from).replaceAll("\n", () => ends[line++] as string);
    const replaced = ends.slice(line, line + countLines(from, to));
    line += replaced.length;
    result += insert.replaceAll("\n", () => replaced.shift() ?? usual);
    at = to;
  }
  return result;
}
