import { constants } from "node:buffer";
import { messageOf, TroupeError } from "../util/errors.js";
import { nothingChanged, withinSizeLimit } from "./errors.js";
import { RepeatReader, RepeatWriter } from "./repeats.js";
import type { StoredRun } from "./store.js";

// A snapshot is one JSON object. Each item of its long lists has a line of its own, so it can be written and read
// even if it is longer than a string can be.

type SnapshotText = Pick<StoredRun, "snapshot" | "snapshotLocation">;

const listStart = /^ {2}"(\w+)": \[$/;
const itemStart = '    {"';

/** A list item that is formatted already: its number `n`, and its JSON after that. Each of the two becomes a piece. */
export type FormattedItem = readonly [n: number, rest: string];
type Lists = Record<string, readonly (object | FormattedItem)[]>;

/** The text of a snapshot, in pieces. `head` is read now. The items of `lists` are read later, and must not change. */
export function formatSnapshot(head: object, lists: Lists, conceal: (json: string) => string): Iterable<string> {
  // A list with one name goes on one line. No text can match, as JSON escapes its line breaks.
  const start = withinSizeLimit("the state of the run", () =>
    conceal(JSON.stringify(head, null, 2).replace(/\[\n +("[^\n]{0,60}")\n +\]/g, "[$1]")),
  );
  return pieces(start, lists, conceal);
}

function* pieces(start: string, lists: Lists, conceal: (json: string) => string): Generator<string> {
  yield start.slice(0, -"\n}".length);
  for (const [key, items] of Object.entries(lists)) {
    yield `,\n  "${key}": [`;
    const what = `one of the run's ${key}`;
    const repeats = new RepeatWriter({ withChecksums: true });
    for (const [index, item] of items.entries()) {
      const lineStart = index > 0 ? ",\n    " : "\n    ";
      if (Array.isArray(item)) yield* [`${lineStart}{"n":${item[0]},`, item[1]];
      else yield lineStart + repeats.shorten(withinSizeLimit(what, () => conceal(JSON.stringify(item))));
    }
    yield "\n  ]";
  }
  yield "\n}\n";
}

/** The JSON value of a snapshot. One that fits in a string may have any layout. */
export function parseSnapshotJson(text: SnapshotText): unknown {
  const { snapshot, snapshotLocation } = text;
  return fitsInString(snapshot) ? parseJson(snapshot.join(""), snapshotLocation) : parseByLines(text);
}

/** Puts the repeated values back into the lists of a parsed snapshot. */
export function expandLists(json: unknown, snapshotLocation: string): unknown {
  for (const [key, items] of Object.entries(Object(json))) {
    if (!Array.isArray(items) || !items.some((item) => item?.repeats)) continue;
    const reader = new RepeatReader();
    try {
      for (const item of items) reader.expand(item);
    } catch (cause) {
      const what = `${snapshotLocation} is damaged: in its ${key}, ${messageOf(cause).replace(/\.$/, "")}.`;
      throw new TroupeError("INVALID_SAVE", `${what} ${nothingChanged}`, { cause });
    }
  }
  return json;
}

/** Parses each list item by itself, and then the rest of the document, with a 0 in place of each item. */
export function parseByLines({ snapshot, snapshotLocation }: SnapshotText): unknown {
  const lists = new Map<string, unknown[]>();
  const rest: string[] = [];
  let key = "";
  for (const line of lines(snapshot)) {
    if (line.startsWith(itemStart)) {
      const hasComma = line.endsWith(",");
      const items = lists.get(key) ?? [];
      items.push(parseJson(hasComma ? line.slice(0, -1) : line, snapshotLocation, rest.length + 1));
      lists.set(key, items);
      rest.push(hasComma ? "0,\n" : "0\n");
    } else {
      key = listStart.exec(line)?.[1] ?? key;
      rest.push(`${line}\n`);
    }
  }
  const wrongLayout = (): TroupeError => {
    const what = `${snapshotLocation} is over 512 MB, so it must have one list item a line, as Troupe wrote it.`;
    return new TroupeError("INVALID_SAVE", `${what} ${nothingChanged}`);
  };
  if (!fitsInString(rest)) throw wrongLayout();
  const json = Object(parseJson(rest.join(""), snapshotLocation));
  for (const [name, items] of lists) {
    if (!Array.isArray(json[name]) || json[name].length !== items.length) throw wrongLayout();
    json[name] = items;
  }
  return json;
}

function* lines(pieces: readonly string[]): Generator<string> {
  for (const piece of pieces) {
    const parts = piece.split("\n");
    if (parts.at(-1) === "") parts.pop();
    for (const line of parts) yield line.trimEnd();
  }
}

function fitsInString(pieces: readonly string[]): boolean {
  return pieces.reduce((length, piece) => length + piece.length, 0) <= constants.MAX_STRING_LENGTH;
}

/** `line` is given if the text is a single line of the file. */
function parseJson(text: string, place: string, line?: number): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const problem = messageOf(cause);
    const offset = /position (\d+)/.exec(problem)?.[1] ?? (/end of JSON/.test(problem) ? text.length : undefined);
    const number = line ?? (offset === undefined ? undefined : text.slice(0, Number(offset)).split("\n").length);
    const where = number === undefined ? place : `${place}:${number}`;
    throw new TroupeError("INVALID_SAVE", `${where} is not valid JSON (${problem}). ${nothingChanged}`, { cause });
  }
}
