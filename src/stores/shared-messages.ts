// Each exchange of a thread begins with what the roles remember, so its snapshot repeats most of the one before it.
// Such a message is saved once, under the parent run. storage/README.md describes this. Readers get whole snapshots.

import { z } from "zod";
import { damaged } from "../store/errors.js";
import type { Transaction } from "./database.js";
import { bigintSchema } from "./schema.js";

/** The first of the two pieces of a `FormattedItem`. Only a message that is remembered, and not published, comes as one. */
const rememberedStart = /^,\n {4}\{"n":(\d+),$/;
/** JSON has no tab of its own. */
const referencePattern = /\t(\d+) (\d+) (\d+)/g;
/** Up to this many rows that are not needed are read, to save a query. */
const maxGap = 16;

const lastSchema = z.object({ last: bigintSchema });
const rowsSchema = z.array(z.object({ seq: bigintSchema, message: z.string() }));

/** The rows `from` to `to` are the messages of a snapshot from number `n` on. */
interface Reference {
  readonly n: number;
  readonly from: number;
  to: number;
}

/** Saved messages by `keyOf`. Each is its JSON after `n`. */
export type SharedMessages = Map<string, z.infer<typeof rowsSchema>[number]>;

/** The start of a message's JSON, up to the end of its id. Hashing all of it would take longer than comparing it. */
function keyOf(message: string): string {
  return message.slice(0, message.indexOf('",'));
}

/** Gives the pieces with references in place of the remembered messages, and saves those that are not `known`. */
export function* shareMessages(
  parent: number,
  pieces: readonly string[],
  known: SharedMessages,
): Transaction<{ pieces: string[]; added: SharedMessages }> {
  const added: SharedMessages = new Map();
  const result: (string | Reference)[] = [];
  let last: number | undefined;
  for (let index = 0; index < pieces.length; index++) {
    const piece = pieces[index] as string;
    const start = rememberedStart.exec(piece);
    if (!start) {
      result.push(piece);
      continue;
    }
    const message = pieces[++index] as string;
    const saved = known.get(keyOf(message));
    let seq = saved?.message === message ? saved.seq : undefined;
    if (seq === undefined) {
      last ??= yield* lastSeq(parent);
      seq = ++last;
      added.set(keyOf(message), { seq, message });
      yield ["insert into troupe_messages (run, seq, message) values ($1, $2, $3)", parent, seq, message];
    }
    const before = result.at(-1);
    if (typeof before === "object" && before.to === seq - 1) before.to = seq;
    else result.push({ n: Number(start[1]), from: seq, to: seq });
  }
  return {
    pieces: result.map((each) => (typeof each === "string" ? each : `\t${each.n} ${each.from} ${each.to}`)),
    added,
  };
}

/** Puts the messages back into the parts of a snapshot, and adds them to `known`. */
export function* withSharedMessages(
  parent: number,
  parts: readonly string[],
  known: SharedMessages,
  place: string,
): Transaction<string[]> {
  const messages = new Map<number, string>();
  for (const { from, to } of rangesToRead(parts)) {
    const select = "select seq, message from troupe_messages where run = $1 and seq >= $2 and seq <= $3";
    for (const row of rowsSchema.parse((yield [select, parent, from, to]).rows)) {
      messages.set(row.seq, row.message);
      known.set(keyOf(row.message), row);
    }
  }
  function expand({ n, from, to }: Reference): string {
    let text = "";
    for (let seq = from; seq <= to; seq++) {
      if (!messages.has(seq)) throw damaged(place, `message ${n + seq - from} is missing`);
      text += `,\n    {"n":${n + seq - from},${messages.get(seq)}`;
    }
    return text;
  }
  return parts.map((part) => part.replace(referencePattern, (...match) => expand(toReference(match))));
}

export function withoutSharedMessages(parts: readonly string[]): string[] {
  return parts.map((part) => part.replace(referencePattern, ""));
}

function* lastSeq(parent: number): Transaction<number> {
  const { rows } = yield ["select coalesce(max(seq), 0) as last from troupe_messages where run = $1 limit 1", parent];
  return lastSchema.parse(rows[0]).last;
}

function rangesToRead(parts: readonly string[]): Reference[] {
  const references = parts.flatMap((part) => Array.from(part.matchAll(referencePattern), toReference));
  const ranges: Reference[] = [];
  for (const reference of references.sort((a, b) => a.from - b.from)) {
    const before = ranges.at(-1);
    if (before && reference.from - before.to <= maxGap) before.to = Math.max(before.to, reference.to);
    else ranges.push(reference);
  }
  return ranges;
}

function toReference([, n, from, to]: readonly unknown[]): Reference {
  return { n: Number(n), from: Number(from), to: Number(to) };
}
