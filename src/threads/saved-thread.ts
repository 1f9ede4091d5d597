import { resolve } from "node:path";
import { z } from "zod";
import { sumDetails, type Usage, usageSchema } from "../run/budget/ledger.js";
import { parseSnapshot } from "../run/snapshot.js";
import {
  type ListedRun,
  type RunIdentity,
  type RunStore,
  runIdentitySchema,
  type Store,
  type StoredRun,
} from "../store/store.js";
import { isOtherStoreFile, storeFileOf } from "../stores/store-file.js";
import { TroupeError } from "../util/errors.js";
import { newId, shortHash } from "../util/ids.js";
import { check } from "../util/validate.js";
import { type ListedThread, noUsage } from "./request.js";
import { peekIfSaved, readExchange } from "./saved-exchange.js";
import { mergeFiles, noFiles, type ThreadFiles, threadFilesSchema } from "./thread-files.js";

// A thread is a small record, an ordinary run for each exchange, and a record for each key. storage/README.md describes them.

const threadFormat = { format: "troupe-thread", version: 1 } as const;
const keyFormat = { format: "troupe-thread-key", version: 1 } as const;
type Format = typeof threadFormat | typeof keyFormat;

const threadSchema = z.object({
  id: z.string(),
  run: runIdentitySchema,
  /** The number of the latest exchange. After a kill there may be one more. */
  last: z.int().nonnegative(),
  /** Of all exchanges before that one. */
  earlierUsage: usageSchema,
  updated: z.number(),
  files: threadFilesSchema.optional(),
  /** The working folder of the process that saved it, and the store's file if that is SQLite. */
  origin: z.object({ folder: z.string(), store: z.string().optional() }).optional(),
});
type ThreadRecord = z.infer<typeof threadSchema>;

/** `runId` is that of the exchange's run. A kill may have kept that run from starting, and another then has its number. */
const keySchema = z.object({ run: runIdentitySchema, exchange: z.int().positive(), runId: z.string() });
type KeyRecord = z.infer<typeof keySchema>;

const threadPrefix = "thread/";
const partPrefixes = ["exchange/", "thread-key/"] as const;

/** Stands for an id of any text in the names of runs and folders. JSON keeps lone surrogates apart. */
function safeName(id: string): string {
  const readable = id
    .slice(0, 24)
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .replace(/^-|-$/g, "");
  return `${readable || "thread"}-${shortHash(JSON.stringify(id), 24)}`;
}

export function newIdentity(): RunIdentity {
  return { id: newId(), started: new Date().toISOString() };
}

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    calls: a.calls + b.calls,
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    ...sumDetails(a, b),
    cost: a.cost === null || b.cost === null ? null : Math.round((a.cost + b.cost) * 1e12) / 1e12,
  };
}

export async function listThreads(store: Store): Promise<ListedThread[]> {
  const listed: ListedThread[] = [];
  const all: Pick<ListedRun, "name" | "summary">[] =
    (await store.summaries?.(threadPrefix)) ?? (await store.list(threadPrefix)).map((name) => ({ name }));
  for (const { name, summary } of all) {
    // In the SQL stores, a small record is its own summary.
    const stored = summary?.startsWith(`{"format":"${threadFormat.format}"`)
      ? { snapshot: [summary], snapshotLocation: name }
      : await peekIfSaved(store.run(name));
    const record = stored && parseRecord(stored, threadFormat, threadSchema);
    if (record) listed.push({ id: record.id, updated: record.updated });
  }
  return listed.sort((a, b) => b.updated - a.updated);
}

/** For the name of an exchange's run: its thread's name and record, and its number. */
export function parseExchangeName(name: string): { thread: string; record: string; number: number } | undefined {
  const [, thread, number] = /^exchange\/([^/]+-[\da-f]{24})\/[^/]+\/(\d+)$/.exec(name) ?? [];
  return thread ? { thread, record: threadPrefix + thread, number: Number(number) } : undefined;
}

/** The runs among a store's names that can be continued. Of a thread, that is only its latest exchange. */
export function continuableRuns(names: readonly string[]): { name: string; thread?: string }[] {
  const all = new Set(names);
  return names.flatMap((name) => {
    const exchange = parseExchangeName(name);
    if (!exchange) return isThreadRecord(name) ? [] : { name };
    return all.has(name.replace(/\d+$/, String(exchange.number + 1))) ? [] : { name, thread: exchange.thread };
  });
}

/** Whether a name in a store is that of a thread's own record or of a key. Those are no runs. */
function isThreadRecord(name: string): boolean {
  return /^thread(-key)?\/[^/]+-[\da-f]{24}(\/|$)/.test(name);
}

/** For the name of a thread's own record: the name of that thread. */
export function parseThreadName(name: string): string | undefined {
  return /^thread\/([a-z\d-]+-[\da-f]{24})$/.exec(name)?.[1];
}

/** One thread in a store. Only the holder of its lock may change it. */
export class SavedThread {
  readonly id: string;
  readonly name: string;
  /** Its own record, whose lock is that of the thread. */
  readonly handle: RunStore;
  readonly #store: Store;
  #record: ThreadRecord | undefined;

  /** A thread that is given by its `name` alone cannot be created. */
  constructor(store: Store, id: string, name = safeName(id)) {
    this.id = id;
    this.name = name;
    this.handle = store.run(threadPrefix + this.name);
    this.#store = store;
  }

  /** The number of the latest exchange, or 0. */
  get last(): number {
    return this.#record?.last ?? 0;
  }

  get earlierUsage(): Usage {
    return this.#record?.earlierUsage ?? noUsage;
  }

  get record(): Readonly<ThreadRecord> | undefined {
    return this.#record;
  }

  /** The file of the store that saved it, if that still exists and this one is a copy. Its `files` belong to that store. */
  get copiedFrom(): string | undefined {
    const file = this.#record?.origin?.store;
    return file !== undefined && isOtherStoreFile(file, this.#store) ? file : undefined;
  }

  /** Call it first. With "load", this handle can then save the thread. */
  async read(how: "load" | "peek"): Promise<void> {
    const { handle } = this;
    const stored = how === "peek" ? await peekIfSaved(handle) : (await handle.exists()) && (await handle.load());
    if (!stored) return;
    this.#record = parseRecord(stored, threadFormat, threadSchema);
    // The record is saved when an exchange stops, so it lacks one that is running or was killed.
    while (await this.exchange(this.last + 1).exists())
      this.advance((await readExchange(this.exchange(this.last)))?.usage ?? noUsage);
  }

  /** Where it has data outside the store. It does the `read`, and passes over damage, so that any thread can be deleted. */
  async findFiles(): Promise<ThreadFiles> {
    await this.read("peek").catch(ignoreDamage);
    if (this.copiedFrom) return noFiles;
    const { files = noFiles, origin } = this.#record ?? {};
    if (files.workspaces.length > 0 || this.last === 0) return files;
    // After a kill, only the exchange tells of a folder that it was the first to use.
    const folder = (await readExchange(this.exchange(this.last)).catch(ignoreDamage))?.workspace;
    return folder === undefined ? files : { ...files, workspaces: [resolve(origin?.folder ?? ".", folder, "../..")] };
  }

  async createIfNew(files: ThreadFiles): Promise<void> {
    if (this.#record) return;
    this.#record = { id: this.id, run: newIdentity(), last: 0, earlierUsage: noUsage, updated: 0 };
    await this.save(files);
  }

  /** Makes the next exchange the latest. `usage` is that of the one before it. */
  advance(usage: Usage): void {
    const record = this.#record as ThreadRecord;
    record.last += 1;
    record.earlierUsage = addUsage(record.earlierUsage, usage);
  }

  /** `used` are added to its files. */
  save(used: ThreadFiles): Promise<void> {
    const record = this.#record as ThreadRecord;
    record.files = this.copiedFrom ? used : mergeFiles(record.files ?? noFiles, used);
    record.origin = { folder: process.cwd(), store: storeFileOf(this.#store) };
    record.updated = Date.now();
    return saveRecord(this.handle, threadFormat, record);
  }

  exchange(number: number): RunStore {
    return this.#part("exchange/", String(number));
  }

  async findKey(key: string): Promise<KeyRecord | undefined> {
    const handle = this.#keyHandle(key);
    return this.#record && (await handle.exists()) ? parseRecord(await handle.peek(), keyFormat, keySchema) : undefined;
  }

  async saveKey(key: string, exchange: number, runId: string): Promise<void> {
    const handle = this.#keyHandle(key);
    const run = (await handle.exists()) ? parseRecord(await handle.load(), keyFormat, keySchema).run : newIdentity();
    await saveRecord(handle, keyFormat, { run, exchange, runId });
  }

  /** Its own record goes first, so the thread is never half there. The SQL stores delete its parts with that. */
  async delete(): Promise<boolean> {
    const existed = await this.handle.delete();
    for (const prefix of partPrefixes) {
      for (const name of await this.#store.list(`${prefix}${this.name}/`)) {
        const part = this.#store.run(name);
        const release = await part.lock?.();
        await part.delete().finally(release);
      }
    }
    return existed;
  }

  #keyHandle(key: string): RunStore {
    return this.#part("thread-key/", shortHash(JSON.stringify(key), 32));
  }

  /** The name has a part of the record's id, so a new thread never finds what an old one of the same id has left. */
  #part(prefix: (typeof partPrefixes)[number], name: string): RunStore {
    const fullName = `${prefix}${this.name}/${this.#record?.run.id.slice(0, 8)}/${name}`;
    return this.#store.run(fullName, { exactly: true, parent: this.handle });
  }
}

function ignoreDamage(error: unknown): undefined {
  if (!(error instanceof TroupeError && error.code === "INVALID_SAVE")) throw error;
}

function parseRecord<T>(stored: StoredRun, format: Format, schema: z.ZodType<T>): T {
  return check(schema, parseSnapshot(stored, format), `${stored.snapshotLocation} is damaged`, "INVALID_SAVE");
}

async function saveRecord(
  handle: RunStore,
  { format, version }: Format,
  record: ThreadRecord | KeyRecord,
): Promise<void> {
  await handle.open(record.run);
  try {
    await handle.saveSnapshot([`${JSON.stringify({ format, version, ...record })}\n`]);
  } finally {
    await handle.close();
  }
}
