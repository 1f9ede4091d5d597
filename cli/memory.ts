import { existsSync } from "node:fs";
import { LongTermMemory, listNamespaces } from "../src/memory/long-term-memory.js";
import { TroupeError } from "../src/util/errors.js";
import { didYouMean, listOf } from "../src/util/validate.js";
import { printResult } from "./print.js";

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
  const refuse = (message: string): TroupeError => new TroupeError("INVALID_ARGUMENT", message);
  const show = (result: object, lines: string[]): void =>
    printResult(json ? JSON.stringify(result) : lines.join("\n") || "No entries.");
  if (!existsSync(path)) throw refuse(`There is no memory store at ${path}. Name one with --path.`);
  const asked = [search, flags.delete, clear].filter((flag) => flag !== undefined).length;
  if (asked > 1) throw refuse("Give one of --search, --delete and --clear.");
  const namespaces = listNamespaces(path);
  const names = namespaces.map((found) => found.namespace);
  if (namespace === undefined && asked === 0)
    return show(
      { namespaces },
      namespaces.map((found) => `${found.namespace}: ${countOf(found.entries)}`),
    );
  if (namespace === undefined)
    throw refuse(`Say whose memories, as in: troupe memory NAMESPACE. There are: ${listOf(names)}.`);
  if (!names.includes(namespace))
    throw refuse(`${path} has no entries of "${namespace}".${didYouMean(namespace, names)} It has: ${listOf(names)}.`);

  const memory = new LongTermMemory({ namespace, path });
  if (flags.delete || clear) {
    const ids = flags.delete?.flatMap((word) => word.split(",").filter(Boolean)) ?? [];
    const wrong = ids.find((id) => !/^\d{1,15}$/.test(id));
    if (wrong) throw refuse(`"${wrong}" is not an id. "troupe memory ${namespace}" shows them.`);
    const deleted = await (clear ? memory.clear() : memory.delete(ids.map(Number)));
    if (deleted < new Set(ids).size)
      throw refuse(`Deleted ${countOf(deleted)}. The other ids are not among those of ${namespace}.`);
    return show({ deleted }, [`Deleted ${countOf(deleted)}.`]);
  }
  const entries = await (search === undefined ? memory.list({ limit }) : memory.search(search, limit));
  const lines = entries.map(
    ({ id, time, sent_from, content }) =>
      `${id}  ${new Date(time).toISOString().slice(0, 10)}  ${sent_from || "User"}: ${content.replace(/\s+/g, " ")}`,
  );
  return show({ entries }, lines);
}

function countOf(entries: number): string {
  return `${entries} ${entries === 1 ? "entry" : "entries"}`;
}
