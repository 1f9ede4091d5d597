import type { Database } from "./database.js";

/** An embedding. */
export type Vector = readonly number[];

/** An entry that has no embedding yet. */
export interface Unembedded {
  readonly id: number;
  readonly content: string;
}

const quantizedBits = 512;
/** How many candidates are picked by their quantized vectors, and then compared exactly. */
const maxCandidates = 64;
/** With common embedding models, unrelated texts score below this. */
const defaultMinSimilarity = 0.25;

/**
 * The embeddings of one namespace by one model. Each model's are stored separately, so switching back embeds nothing
 * again.
 */
export class Vectors {
  readonly #database: Database;
  readonly #namespace: string;
  readonly #space: number;

  constructor(database: Database, namespace: string, model: string) {
    this.#database = database.withVectors();
    this.#namespace = namespace;
    this.#space = database.spaceId(namespace, model);
  }

  /** The oldest entries that have no embedding yet. */
  missing(limit: number): Unembedded[] {
    return this.#database.all(
      "select id, content from entries where namespace = ? and id > (select upto from spaces where id = ?) order by id limit ?",
      ...[this.#namespace, this.#space, limit],
    );
  }

  add(entries: readonly Unembedded[], vectors: readonly Vector[]): void {
    const database = this.#database;
    if (entries.length === 0) return;
    database.transaction(() => {
      for (const [index, { id: entry }] of entries.entries()) {
        const vector = vectors[index] as Vector;
        // Another process may have embedded or deleted the entry meanwhile.
        const sql = "insert or ignore into vectors (entry, space, vector) select id, ?, ? from entries where id = ?";
        const id = database.run(sql, this.#space, toBytes(vector), entry);
        if (id === undefined) continue;
        database.run(
          "insert into sketches (rowid, space, bits) values (cast(? as integer), cast(? as integer), vec_bit(?))",
          ...[id, this.#space, quantize(vector)],
        );
      }
      database.run("update spaces set upto = max(upto, ?) where id = ?", entries.at(-1)?.id, this.#space);
    });
  }

  /** Adds what was embedded in a copy of this file, as far as the entries are the same in both. */
  addFromCopy(entries: readonly Unembedded[], vectors: readonly Vector[]): void {
    const missing = this.missing(entries.length);
    const end = missing.findIndex(({ id, content }, at) => id !== entries[at]?.id || content !== entries[at].content);
    this.add(end < 0 ? missing : missing.slice(0, end), vectors);
  }

  /** The ids of the entries that are closest in meaning, best first. */
  nearest(query: Vector, limit: number, minSimilarity = defaultMinSimilarity): number[] {
    const bytes = toBytes(query);
    return this.#database
      .all<{ entry: number; distance: number }>(
        `with near as materialized (select rowid from sketches where bits match vec_bit(?) and space = cast(? as integer) and k = ${maxCandidates})
         select entry, vec_distance_cosine(vector, ?) as distance from near cross join vectors on vectors.id = near.rowid
         where length(vector) = ? order by distance nulls last limit ?`,
        ...[quantize(query), this.#space, bytes, bytes.length, limit],
      )
      .filter(({ distance }) => distance !== null && 1 - distance >= minSimilarity)
      .map(({ entry }) => entry);
  }
}

export function deleteVectors(database: Database, entry: number): void {
  for (const { id } of database.all<{ id: number }>("select id from vectors where entry = ?", entry)) {
    database.run("delete from sketches where rowid = cast(? as integer)", id);
    database.run("delete from vectors where id = ?", id);
  }
}

function toBytes(vector: Vector): Buffer {
  return Buffer.from(Float32Array.from(vector).buffer);
}

/** Binary quantization: the signs of a vector, folded to a fixed width. Similar vectors differ in few bits. */
function quantize(vector: Vector): Buffer {
  const sums = new Float64Array(quantizedBits);
  for (const [index, value] of vector.entries())
    sums[index % quantizedBits] = (sums[index % quantizedBits] as number) + value;
  const bits = Buffer.alloc(quantizedBits / 8);
  for (const [index, sum] of sums.entries())
    if (sum > 0) bits[index >> 3] = (bits[index >> 3] as number) | (1 << (index & 7));
  return bits;
}
