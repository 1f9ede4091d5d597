import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { activeRuns } from "../run/run.js";
import { rootRunId } from "../util/fork-ids.js";
import { shortHash } from "../util/ids.js";
import { check, checkOptions } from "../util/validate.js";
// It declares `memoryCopies` on a run.
import type {} from "./copies.js";
import { Database } from "./database.js";
import { indexWords, searchKeywords } from "./keywords.js";
import { deleteVectors, type Unembedded, type Vector, Vectors } from "./vectors.js";
import { addWriter, currentWriter, hiddenEntries } from "./writers.js";

export const memoryEntrySchema = z.object({
  id: z.int(),
  namespace: z.string(),
  /** The role that said it. Empty if it came from outside. */
  sent_from: z.string(),
  content: z.string(),
  /** When it was last seen, in milliseconds since 1970. */
  time: z.number(),
});
/** One stored text of a long-term memory. */
export type MemoryEntry = Readonly<z.infer<typeof memoryEntrySchema>>;

/** The options of `new LongTermMemory()`. */
export interface LongTermMemoryOptions {
  /** Whose memories these are, such as a role's name or a user's id. Namespaces do not see each other. */
  readonly namespace: string;
  /** The SQLite file. By default `storage/memory.db`. */
  readonly path?: string;
  /** The maximum number of entries that are recalled into a prompt. By default 5. */
  readonly limit?: number;
}

/** A text to store. One with an `id` is stored once, and stays deleted even if a resumed role sees it again. */
interface NewEntry {
  readonly id?: string;
  readonly sent_from: string;
  readonly content: string;
  /** If set, it is not split into chunks, and is stored even if the same text is there already. It needs an `id`. */
  readonly isWhole?: boolean;
}

/** A symbol, so that no member of a subclass can collide with it. Registered, for other copies of this package. */
export const storageKey = Symbol.for("troupe.longTermMemory");

/** The internal side of a `LongTermMemory`. */
interface MemoryStorage {
  insert(entries: readonly NewEntry[]): void;
  keepNewest(count: number): void;
  /** Searches by keywords, and merges in the ranking by embeddings if there is one. */
  find(query: string, limit: number, byMeaning?: readonly number[]): MemoryEntry[];
  withVectors<T>(model: string, work: (vectors: Vectors) => T): T;
  addVectors(model: string, entries: readonly Unembedded[], vectors: readonly Vector[]): void;
  /** For an index of files, which holds nothing that a run said: a run with `memoryCopies` uses the file itself. */
  neverCopy(): void;
}

export const defaultMemoryPath = "storage/memory.db";
const limitSchema = z.int().positive();
const optionsSchema = z.object({
  namespace: z.string().min(1),
  path: z.string().min(1).optional(),
  limit: limitSchema.max(100).optional(),
});
const pageSchema = z.object({ limit: limitSchema.optional(), before: z.int().optional() });
const columns = "id, namespace, sent_from, content, time";
const maxEntryLength = 1200;
/** The usual constant of reciprocal rank fusion. */
const rankOffset = 60;

/** What a role remembers from run to run, in a SQLite file that processes can share. */
export class LongTermMemory {
  /** Whose memories these are. Namespaces do not see each other. */
  readonly namespace: string;
  /** The absolute path of the SQLite file. */
  readonly path: string;
  /** The maximum number of entries that are recalled into a prompt. By default 5. */
  readonly limit: number;
  #mayCopy = true;

  constructor(options: LongTermMemoryOptions) {
    const {
      namespace,
      path = defaultMemoryPath,
      limit = 5,
    } = checkOptions(optionsSchema, options, "new LongTermMemory()");
    this.namespace = namespace;
    this.path = resolve(path);
    this.limit = limit;
  }

  /** Stores texts as if the role had received them. A long text becomes several entries, and a duplicate is skipped. */
  async add(texts: string | readonly string[]): Promise<void> {
    const checked = check(z.array(z.string()), [texts].flat(), "The texts to remember");
    this.#insert(checked.map((content) => ({ content, sent_from: "" })));
  }

  /** The entries, newest first: 100 unless `limit` says otherwise, and only those below the id `before`. */
  async list(page: { readonly limit?: number; readonly before?: number } = {}): Promise<MemoryEntry[]> {
    const { limit = 100, before = Number.MAX_SAFE_INTEGER } = checkOptions(pageSchema, page, "list()");
    const sql = `select ${columns} from entries where namespace = ? and id < ? order by id desc limit ?`;
    const read = (database: Database): MemoryEntry[] => {
      const hidden = hiddenEntries(database);
      const maxRows = Math.min(limit + hidden.size, Number.MAX_SAFE_INTEGER);
      const entries = database.all<MemoryEntry>(sql, this.namespace, before, maxRows);
      return entries.filter(({ id }) => !hidden.has(id)).slice(0, limit);
    };
    return this.#ifStored(read) ?? [];
  }

  /** The entries that best match by keywords, best first. */
  async search(query: string, limit = this.limit): Promise<MemoryEntry[]> {
    return this.#find(check(z.string(), query, "The query"), check(limitSchema, limit, "The limit"));
  }

  /** Erases these entries of this namespace from the file, and returns how many there were. */
  async delete(ids: number | readonly number[]): Promise<number> {
    const checked = check(z.array(z.int()), [ids].flat(), "The ids to delete");
    return this.#erase(checked);
  }

  /** Erases all entries of this namespace, and returns how many there were. */
  async clear(): Promise<number> {
    const rows = this.#ifStored((database) =>
      database.all<{ id: number }>("select id from entries where namespace = ?", this.namespace),
    );
    return this.delete(rows?.map(({ id }) => id) ?? []);
  }

  /** @internal */
  get [storageKey](): MemoryStorage {
    return {
      insert: (entries) => this.#insert(entries),
      keepNewest: (count) => this.#keepNewest(count),
      find: (query, limit, byMeaning) => this.#find(query, limit, byMeaning),
      withVectors: (model, work) => this.#withVectors(this.#file, model, work),
      addVectors: (model, entries, vectors) => this.#addVectors(model, entries, vectors),
      neverCopy: () => {
        this.#mayCopy = false;
      },
    };
  }

  /** `path`, or the current run's copy of it. */
  get #file(): string {
    const copies = this.#mayCopy ? activeRuns().find((run) => run.memoryCopies)?.memoryCopies : undefined;
    return copies?.fileFor(this.path, Database.close) ?? this.path;
  }

  #withVectors<T>(file: string, model: string, work: (vectors: Vectors) => T): T {
    return Database.use(file, (database) => work(new Vectors(database, this.namespace, model)));
  }

  #addVectors(model: string, entries: readonly Unembedded[], vectors: readonly Vector[]): void {
    const file = this.#file;
    this.#withVectors(file, model, (stored) => stored.add(entries, vectors));
    // The original gets those of its own entries, or every copy of it would pay for them again.
    if (file !== this.path && existsSync(this.path))
      this.#withVectors(this.path, model, (stored) => stored.addFromCopy(entries, vectors));
  }

  #insert(newEntries: readonly NewEntry[]): void {
    if (activeRuns().some(({ isDryRun }) => isDryRun)) return;
    const { namespace } = this;
    const time = Date.now();
    const run = currentWriter();
    const store = (database: Database): void => {
      const space = database.spaceId(namespace);
      for (const { id: message, sent_from, content: whole, isWhole } of newEntries) {
        const isSeen =
          message && database.run("insert or ignore into seen values (?, ?)", namespace, message) === undefined;
        // A fork continues, so that it is recorded as a writer of the messages that it inherited.
        if (isSeen && rootRunId(run) === run) continue;
        for (const content of splitIntoChunks(whole, isWhole ? Infinity : maxEntryLength)) {
          const hash = shortHash(isWhole ? `${message}` : `${sent_from}\n${content}`, 24);
          const find = "select id from entries where namespace = ? and hash = ?";
          const [known] = database.all<{ id: number }>(find, namespace, hash);
          if (known && !isSeen) database.run("update entries set time = ? where id = ?", time, known.id);
          if (known) addWriter(database, known.id, message ? run : "", false);
          if (known || isSeen) continue;
          const sql = "insert into entries (namespace, hash, sent_from, content, time) values (?, ?, ?, ?, ?)";
          const id = database.run(sql, namespace, hash, sent_from, content, time) as number;
          indexWords(database, space, id, content);
          if (message) addWriter(database, id, run, true);
        }
      }
    };
    if (newEntries.length > 0) Database.use(this.#file, (database) => database.transaction(() => store(database)));
  }

  #keepNewest(count: number): void {
    const sql = "select id from entries where namespace = ? order by id desc limit -1 offset ?";
    const older = this.#ifStored((database) => database.all<{ id: number }>(sql, this.namespace, count)) ?? [];
    if (older.length > 0) this.#erase(older.map(({ id }) => id));
  }

  #find(query: string, limit: number, byMeaning: readonly number[] = []): MemoryEntry[] {
    const search = (database: Database): MemoryEntry[] => {
      const scores = new Map<number, number>();
      const hidden = hiddenEntries(database);
      for (const ranking of [searchKeywords(database, this.namespace, query, limit + hidden.size), byMeaning]) {
        const visible = ranking.filter((id) => !hidden.has(id));
        for (const [rank, id] of visible.entries()) scores.set(id, (scores.get(id) ?? 0) + 1 / (rankOffset + rank));
      }
      const best = [...scores].sort((a, b) => b[1] - a[1]).slice(0, limit);
      return best.flatMap(([id]) => database.all<MemoryEntry>(`select ${columns} from entries where id = ?`, id));
    };
    return this.#ifStored(search) ?? [];
  }

  #erase(ids: readonly number[]): number {
    const erase = (database: Database): number => {
      if (database.all("select 1 from vectors limit 1").length > 0) database.withVectors();
      const erased = database.transaction(() =>
        ids.filter((id) => {
          if (database.run("delete from entries where id = ? and namespace = ?", id, this.namespace) === undefined)
            return false;
          database.run("delete from words where rowid = cast(? as integer)", id);
          database.run("delete from writers where entry = ?", id);
          deleteVectors(database, id);
          return true;
        }),
      );
      // Otherwise the write-ahead log would still contain the deleted text.
      database.all("pragma wal_checkpoint(truncate)");
      return erased.length;
    };
    return this.#ifStored(erase) ?? 0;
  }

  /** Skips `work` if the file does not exist, so that reading does not create it. */
  #ifStored<T>(work: (database: Database) => T): T | undefined {
    const file = this.#file;
    return existsSync(file) ? Database.use(file, work) : undefined;
  }
}

/** The namespaces of a store, with how many entries each has. */
export function listNamespaces(path: string): { namespace: string; entries: number }[] {
  const sql = "select namespace, count(*) as entries from entries group by namespace";
  return Database.use(resolve(path), (database) => database.all(sql));
}

/** Splits a text into chunks that are small enough to recall, preferably at a paragraph, a sentence or a space. */
export function splitIntoChunks(whole: string, maxLength = maxEntryLength): string[] {
  // SQLite's UTF-8 cannot hold lone surrogates, and its driver ends a text at NUL.
  const text = whole.replace(/\0|\p{Cs}/gu, "\ufffd").trim();
  const pieces: string[] = [];
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + maxLength);
    if (start + piece.length < text.length) {
      const cuts = ["\n\n", "\n", ". ", "。", " "].map((mark) => piece.lastIndexOf(mark) + 1);
      piece = piece
        .slice(
          0,
          cuts.find((cut) => cut > maxLength / 2),
        )
        .replace(/\p{Cs}$/u, "");
    }
    start += piece.length;
    if (piece.trim() !== "") pieces.push(piece.trim());
  }
  return pieces;
}
