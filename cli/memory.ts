import { existsSync } from "node:fs";
import { LongTermMemory, listNamespaces } from "../src/memory/long-term-memory.js";
import { didYouMean, listOf } from "../src/util/validate.js";
import { printResult, usageError } from "./print.js";

interface MemoryFlags {
  readonly path: string;
  readonly search?: string;
  readonly limit: number;
  readonly delete?: string[];
  readonly clear?: boolean;
  readonly json?: boolean;
}

export async function manageMemory(namespace: string | undefined, flags: MemoryFlags): Promise<void> {
  const { path, search, limit, clear, json } = flags;
  const show = (result: object, lines: string[]): void =>
    printResult(json ? JSON.stringify(result) : lines.join("\n") || "No entries.");
  if (!existsSync(path)) throw usageError(`There is no memory store at ${path}. Name one with --path.`);
  const actionCount = [search, flags.delete, clear].filter((flag) => flag !== undefined).length;
  if (actionCount > 1) throw usageError("Give one of --search, --delete and --clear.");
  const namespaces = listNamespaces(path);
  const names = namespaces.map((found) => found.namespace);
  if (namespace === undefined && actionCount === 0)
    return show(
      { namespaces },
      namespaces.map((found) => `${found.namespace}: ${formatCount(found.entries)}`),
    );
  if (namespace === undefined)
    throw usageError(`Say whose memories, as in: troupe memory NAMESPACE. There are: ${listOf(names)}.`);
  if (!names.includes(namespace))
    throw usageError(
      `${path} has no entries of "${namespace}".${didYouMean(namespace, names)} It has: ${listOf(names)}.`,
    );

  const memory = new LongTermMemory({ namespace, path });
  if (flags.delete || clear) {
    const ids = flags.delete?.flatMap((word) => word.split(",").filter(Boolean)) ?? [];
    const invalid = ids.find((id) => !/^\d{1,15}$/.test(id));
    if (invalid) throw usageError(`"${invalid}" is not an id. "troupe memory ${namespace}" shows them.`);
    const deleted = await (clear ? memory.clear() : memory.delete(ids.map(Number)));
    if (deleted < new Set(ids).size)
      throw usageError(`Deleted ${formatCount(deleted)}. The other ids are not among those of ${namespace}.`);
    return show({ deleted }, [`Deleted ${formatCount(deleted)}.`]);
  }
  const entries = await (search === undefined ? memory.list({ limit }) : memory.search(search, limit));
  const lines = entries.map(
    ({ id, time, sent_from, content }) =>
      `${id}  ${new Date(time).toISOString().slice(0, 10)}  ${sent_from || "User"}: ${content.replace(/\s+/g, " ")}`,
  );
  return show({ entries }, lines);
}

function formatCount(entries: number): string {
  return `${entries} ${entries === 1 ? "entry" : "entries"}`;
}
