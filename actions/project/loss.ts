import { type Line, parseOutline, wordsIn } from "./outline.js";

/** What a new version of a file has omitted, found by comparing lines. */
export interface Loss {
  readonly definitions: readonly string[];
  /** Those outside the lost definitions. */
  readonly lines: readonly string[];
  /** Whether "..." has replaced code. That is never wanted. */
  readonly isElided: boolean;
  /**
   * Whether the request names all the deleted code, and nothing suggests that the model only abbreviated the file.
   * Never true for a user's definition: a request may name one that it wants kept.
   */
  readonly isNamed: boolean;
}

/** A line, and the definition that it belongs to in either version. */
interface OwnedLine extends Line {
  readonly owner: string;
}

/** The changed lines of one definition, between two unchanged lines. */
interface Hunk {
  readonly gone: OwnedLine[];
  readonly added: OwnedLine[];
}

const strings = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`/g;
const commentAfterCode = /(?<=\s(?:#|\/\/|-- )|\/\*|<!--).*|^[([（][^,()]*[)\]）]$/;
/** An ellipsis that does not end a sentence or a series. */
const dots = /(\.\.\.|…)(?![\w$[({"'`])(?<!\w, ?\.\.\.)(?<![\w)]\.\.\.)|^\W{0,4} ?(\.\.\.|…)/;
/** A body that is only dots, or an assigned list with dots for its items. */
const dotsForContent = /(:|=>) ?(\.\.\.|…);?$|\{ ?(\.\.\.|…) ?\}|= ?[[{]([^()[\]]*, ?)?(\.\.\.|…) ?[,\]}]/;
const emptyBody = /^[^{]*\{ ?(\.\.\.|…|\/\*[^*]*\*\/) ?\}[;,]?$|(:|=>) ?(\.\.\.|…);?$/;
const remark = /(^|\s)(#|\/\/|\/\*|--\s|<!--)|^[(（].*[)）]$/;
/** In a file that a model wrote itself, new code may be this many lines shorter than the code that it replaces. */
const maxDroppedLines = 2;

/** Undefined if all of `before` is still there, or was changed into other code. */
export function lossOf(before: string, after: string, request: string, isUsers: boolean): Loss | undefined {
  const [old, now] = assignOwners(parseOutline(before, isUsers), parseOutline(after, isUsers));
  const [gone, added] = diffLines(old, now);
  const defined = new Set(now.flatMap(({ defines, owner }) => (defines ? owner : [])));
  const lost = old.filter(({ defines, owner }) => defines && !defined.has(owner));
  const lostOwners = new Set(lost.map(({ owner }) => owner));
  const isMostlyKept = gone.size * 2 <= old.length;
  const gaps = findHunks(old, now, gone, added).flatMap((hunk) => {
    const own = hunk.gone.filter(({ owner, isCode }) => !lostOwners.has(owner) && (isCode || isUsers));
    return findDroppedLines({ ...hunk, gone: own }, isUsers, isMostlyKept) ?? [];
  });
  if (lost.length + gaps.length === 0) return undefined;

  const news = [...added];
  // Chinese and Japanese put no space around a name.
  const asked = new Set(wordsIn(request).flatMap((word) => [word, ...(word.match(/[\w$]+/g) ?? [])]));
  const used = new Set(now.flatMap(({ isCode, words }) => (isCode ? words : [])));
  const isRemovable = ({ within }: Line): boolean => within.some((name) => asked.has(name) && !used.has(name));
  const isReplaceable = ({ within }: Line): boolean => asked.has(within.at(-1) ?? "");
  const isDeletable = ({ words }: Line): boolean =>
    !isUsers || words.some((word) => word.length > 3 && asked.has(word));
  // A model that shows only the part that it changed has nothing else of the old file.
  const isWhole = news.length === 0 || old.some((line) => line.isCode && !line.defines && !gone.has(line));
  return {
    definitions: [...new Set(lost.map(({ within }) => within.join(".")))],
    lines: gaps.flatMap(({ missing }) => missing.map(({ text }) => text)),
    isElided: gaps.some(({ isElided }) => isElided) || (lost.length > 0 && news.some(isCommentWithDots)),
    isNamed:
      isWhole &&
      (lost.length === 0 || (!isUsers && lost.every(isRemovable) && !news.some(isRemark))) &&
      gaps.every(
        ({ missing, hasRemark, isReplaced }) =>
          !hasRemark && (isReplaced ? missing.every(isReplaceable) : news.length === 0 && missing.every(isDeletable)),
      ),
  };
}

/** The lines that were deleted from one place and replaced by too little, if any. */
function findDroppedLines({ gone, added }: Hunk, isUsers: boolean, isMostlyKept: boolean) {
  const codeIn = (lines: readonly Line[]): number => lines.filter(({ isCode }) => isCode).length;
  const missing = unmatchedLines(gone, added);
  const isElided =
    (added.some(isEmptied) && codeIn(gone) > 0 && !gone.some(isEmptied)) ||
    (added.some(hasDots) && codeIn(missing) > 0 && !gone.some(hasDots));
  const hasRemark = codeIn(missing) > 0 && added.some(isRemark);
  const isReplaced = codeIn(added) > 0;
  // At the top level, new lines count as replacements only if the code around them is still there.
  const isDoubtful = isUsers && (hasRemark || (gone[0]?.owner === "" && !isMostlyKept));
  const written = isDoubtful ? 0 : Math.max(codeIn(added) - (codeIn(gone) - codeIn(missing)), 0);
  const allowed = written + (isUsers || hasRemark || !isReplaced ? 0 : maxDroppedLines);
  const fewerComments = missing.length - codeIn(missing) - (added.length - codeIn(added));
  const isGap = isElided || codeIn(missing) > allowed || fewerComments > 1;
  return isGap ? { missing: isElided ? gone : missing, isElided, hasRemark, isReplaced } : undefined;
}

function hasDots(line: Line): boolean {
  if (!line.isCode) return dots.test(line.text);
  const code = withoutStrings(line);
  return dotsForContent.test(code) || dots.test(commentAfterCode.exec(code)?.[0] ?? "");
}

const withoutStrings = ({ text }: Line): string => text.slice(0, 300).replace(strings, '""');
const isEmptied = (line: Line): boolean => line.defines && emptyBody.test(withoutStrings(line));
const isRemark = ({ text, isCode }: Line): boolean => !isCode || remark.test(text);
const isCommentWithDots = (line: Line): boolean => !line.isCode && line.words.length > 0 && hasDots(line);

/** Ignore the name of a class that only one version has, so that the methods of a renamed class are still found. */
function assignOwners(old: readonly Line[], now: readonly Line[]): [OwnedLine[], OwnedLine[]] {
  const beside = (lines: readonly Line[], other: readonly Line[]): OwnedLine[] => {
    const names = new Set(other.flatMap(({ within }) => within));
    const ownerOf = (within: readonly string[]): string =>
      within.map((name, at) => (at === within.length - 1 || names.has(name) ? name : "?")).join(".");
    return lines.map((line) => ({ ...line, owner: ownerOf(line.within) }));
  };
  return [beside(old, now), beside(now, old)];
}

/** The lines that only the old version has, and those that only the new one has. One that has moved is in both. */
function diffLines(old: readonly OwnedLine[], now: readonly OwnedLine[]): [Set<OwnedLine>, Set<OwnedLine>] {
  const [gone, added] = [new Set(old), new Set(now)];
  for (const keyOf of [({ owner, text }: OwnedLine) => `${owner} ${text}`, ({ text }: OwnedLine) => text]) {
    const waiting = new Map<string, OwnedLine[]>();
    for (const line of [...added].reverse()) getOrCreate(waiting, keyOf(line), []).push(line);
    for (const line of gone) {
      const same = waiting.get(keyOf(line))?.pop();
      if (same && added.delete(same)) gone.delete(line);
    }
  }
  return [gone, added];
}

function findHunks(
  old: readonly OwnedLine[],
  now: readonly OwnedLine[],
  gone: Set<OwnedLine>,
  added: Set<OwnedLine>,
): Hunk[] {
  const hunks = new Map<string, Hunk>();
  for (const [side, lines, differ] of [
    ["gone", old, gone],
    ["added", now, added],
  ] as const) {
    let lastKept = "";
    for (const line of lines) {
      // A definition is one hunk. The top level may have many.
      if (differ.has(line)) getOrCreate(hunks, line.owner || ` ${lastKept}`, { gone: [], added: [] })[side].push(line);
      else if (line.owner === "") lastKept = line.text;
    }
  }
  return [...hunks.values()];
}

/** The deleted lines that no added line resembles. A changed line keeps most of its words. */
function unmatchedLines(gone: readonly Line[], added: readonly Line[]): Line[] {
  const left = new Map<string, number>();
  for (const { isCode, words } of added)
    for (const word of words) left.set(`${isCode} ${word}`, (left.get(`${isCode} ${word}`) ?? 0) + 1);
  return gone.filter(({ isCode, words }) => {
    const keys = [...new Set(words)].map((word) => `${isCode} ${word}`);
    const found = keys.filter((key) => left.get(key));
    const isChanged = found.length * 2 > keys.length || (found.length * 2 === keys.length && found[0] === keys[0]);
    if (isChanged) for (const key of found) left.set(key, (left.get(key) as number) - 1);
    return !isChanged;
  });
}

function getOrCreate<Value>(map: Map<string, Value>, key: string, empty: Value): Value {
  if (!map.has(key)) map.set(key, empty);
  return map.get(key) as Value;
}
