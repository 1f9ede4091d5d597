import { z } from "zod";
import { type Message, revived } from "../agent/message.js";
import { graphEntries, graphFormat, readGraphFile } from "../graph/graph-file.js";
import { annotationEntries, type Entry, kernelEntries } from "../run/entries.js";
import { assertOneRun, parseEntry } from "../run/snapshot.js";
import { RepeatReader } from "../store/repeats.js";
import { parseSnapshotJson } from "../store/snapshot-text.js";
import type { StoredRun } from "../store/store.js";
import { teamEntries } from "../team/entries.js";
import { editedSchema } from "../team/persistence/edited-idea.js";
import { readTeamFile, type TeamFile } from "../team/persistence/restore.js";

/** A snapshot of either format. */
export type SavedSnapshot = TeamFile | ReturnType<typeof readGraphFile>;

/** Ends the entries that a fork inherits. `edited` has the old texts, which all calls before it saw. */
const forkSchema = z.object({
  run: z.string(),
  at: z.string(),
  edited: editedSchema.optional(),
  /** The paths of the edited node runs, and "input" if steps are kept that saw the old one. */
  editedNodes: z.array(z.string()).optional(),
});

declare module "../run/entries.js" {
  interface EntryValues {
    fork: z.infer<typeof forkSchema>;
  }
}

export function hasEdits({ edited = [], editedNodes = [] }: z.infer<typeof forkSchema>): boolean {
  return edited.length + editedNodes.length > 0;
}

const withdrawn = z.object({ path: z.string() });
const teamSchemas = { ...kernelEntries, ...teamEntries, ...annotationEntries, withdrawn, fork: forkSchema };
const graphSchemas = { ...teamSchemas, ...graphEntries, start: kernelEntries.start };

export function readSnapshot(stored: StoredRun): SavedSnapshot {
  const isGraph = Object(parseSnapshotJson(stored)).format === graphFormat.format;
  const saved = isGraph ? readGraphFile(stored) : readTeamFile(stored).file;
  assertOneRun(saved.run, stored);
  return saved;
}

export function isTeam(saved: SavedSnapshot): saved is TeamFile {
  return saved.format === "troupe-team";
}

/** Every message that a team has published. Undefined for a graph. */
export function readHistory(stored: StoredRun): Message[] | undefined {
  const saved = readSnapshot(stored);
  return isTeam(saved) ? saved.messages.filter(({ round }) => round !== undefined).map(revived) : undefined;
}

/** The messages that an entry publishes. */
export function publishedMessages({ kind, value }: Entry): Message[] {
  if (kind === "message") return [value.message];
  return kind === "action" ? (value.sent ?? []).concat(value.reply ?? []) : [];
}

/** The records of a journal from this index on, checked. To follow a journal, give the same `reader` each time. */
export function parseEntries(
  { format }: Pick<SavedSnapshot, "format">,
  journal: StoredRun["journal"],
  { first = 0, reader = new RepeatReader() } = {},
): Entry[] {
  const schemas = format === graphFormat.format ? graphSchemas : teamSchemas;
  reader.skip(journal?.records.slice(0, first) ?? []);
  return (
    journal?.records
      .slice(first)
      .map((record, index) => parseEntry(record, schemas, journal.locateRecord(first + index), reader)) ?? []
  );
}
