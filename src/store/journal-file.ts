import fs from "node:fs";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { damaged } from "../run/snapshot.js";
import { TroupeError } from "../util/errors.js";
import { makePrivate, privateFile } from "../util/file-modes.js";
import { tryJson } from "../util/json.js";
import type { RunIdentity } from "./store.js";

const format = "troupe-journal";
const version = 1;
const headerSchema = z.object({
  format: z.literal(format),
  version: z.coerce.number(),
  id: z.string(),
  started: z.string(),
});
const longestStop = 16 * 1024;
const syncDelay = 200;
const sealLength = ',"crc":"00000000"}'.length;

/** Where a journal's good part ends, which is all that is needed to add to it. */
export interface JournalEnd {
  readonly bytes: number;
  readonly checksum: number;
  /** True if the last record is whole but has no line break. */
  readonly unterminated?: boolean;
}

const nothing: JournalEnd = { bytes: 0, checksum: 0 };

// Each checksum continues the one before, so a lost or moved line is noticed as well as a changed one.
function seal(checksum: number): string {
  return `,"crc":"${checksum.toString(16).padStart(8, "0")}"}`;
}

/** The whole records after `from`. */
export function readRecords(file: string, from: JournalEnd = nothing): { records: string[]; end: JournalEnd } {
  const bytes = bytesAfter(file, from.bytes);
  const records: string[] = [];
  let end = from;
  for (let start = 0; start < bytes.length; ) {
    const lineBreak = bytes.indexOf(10, start);
    const next = lineBreak < 0 ? bytes.length : lineBreak + 1;
    const line = bytes.toString("utf8", start, next).trim();
    start = next;
    if (line === "") continue;
    if (end.bytes === 0) refuseNewer(line, file);
    const checksum = crc32(line.slice(0, -sealLength), end.checksum);
    if (!line.endsWith(seal(checksum))) {
      // Or all of it would pass for one torn line, and be written over.
      if (/"crc":"\w{8}"\}\r\{/.test(line))
        throw new TroupeError("INVALID_SAVE", `The lines of ${file} end in CR alone. Save it with LF or CRLF.`);
      const isTorn = next === bytes.length && tryJson(line) === undefined;
      if (isTorn) break;
      const number = bytes.toString("latin1", 0, next - 1).split("\n").length;
      throw damaged(`${file}:${number}`, "it does not match its checksum, or a line before it is missing");
    }
    records.push(line);
    end = { bytes: from.bytes + next, checksum, unterminated: lineBreak < 0 };
  }
  return { records, end };
}

function bytesAfter(file: string, start: number): Buffer {
  const descriptor = fs.openSync(file, "r");
  try {
    const bytes = Buffer.allocUnsafe(Math.max(fs.fstatSync(descriptor).size - start, 0));
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, start));
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Unchecked, and whole only if it is as short as the record of a stop. */
export function lastRecordOf(file: string): string {
  const end = bytesAfter(file, Math.max(fs.statSync(file).size - longestStop, 0))
    .toString()
    .trimEnd();
  return end.slice(end.lastIndexOf("\n") + 1);
}

export function readJournal(file: string): { run: string; records: string[]; end: JournalEnd } | undefined {
  const { records, end } = readRecords(file);
  const first = records.shift();
  if (first === undefined) return undefined;
  const header = headerSchema.safeParse(tryJson(first));
  if (!header.success) throw damaged(`${file}:1`, "it is not the header of a journal");
  return { run: header.data.id, records, end };
}

function refuseNewer(line: string, file: string): void {
  const found = headerSchema.pick({ version: true }).safeParse(tryJson(line)).data?.version ?? version;
  if (found <= version) return;
  const remedy = "Upgrade Troupe to open it.";
  throw new TroupeError(
    "INVALID_SAVE",
    `${file}:1 has the newer format ${found}; this Troupe reads ${version}. ${remedy}`,
  );
}

/** Appends records. Each reaches the file at once, and the disk with the next batch. */
export class JournalWriter {
  end: JournalEnd;
  readonly #descriptor: number;
  #timer: NodeJS.Timeout | undefined;
  #syncing: Promise<void> = Promise.resolve();
  #syncFailure: unknown;

  constructor(file: string, { id, started }: RunIdentity, end: JournalEnd = nothing) {
    this.end = end;
    makePrivate(file);
    this.#descriptor = fs.openSync(file, fs.constants.O_WRONLY | fs.constants.O_CREAT, privateFile);
    try {
      fs.ftruncateSync(this.#descriptor, end.bytes);
      if (end.bytes === 0) this.append(JSON.stringify({ format, version, id, started }));
    } catch (error) {
      fs.closeSync(this.#descriptor);
      throw error;
    }
  }

  append(record: string): void {
    if (this.#syncFailure) throw this.#syncFailure;
    const body = record.slice(0, -1);
    const checksum = crc32(body, this.end.checksum);
    const line = Buffer.from(`${this.end.unterminated ? "\n" : ""}${body}${seal(checksum)}\n`);
    try {
      for (let done = 0; done < line.length; )
        done += fs.writeSync(this.#descriptor, line, done, line.length - done, this.end.bytes + done);
    } catch (error) {
      // A nearly full disk takes part of a line before it refuses the rest.
      fs.ftruncateSync(this.#descriptor, this.end.bytes);
      throw error;
    }
    this.end = { bytes: this.end.bytes + line.length, checksum };
    this.#timer ??= setTimeout(() => this.#sync(), syncDelay).unref();
  }

  async close(): Promise<void> {
    this.#sync();
    await this.#syncing;
    fs.closeSync(this.#descriptor);
    if (this.#syncFailure) throw this.#syncFailure;
  }

  #sync(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#syncing = this.#syncing
      .then(() => promisify(fs.fdatasync)(this.#descriptor))
      .catch((error) => {
        this.#syncFailure ??= error;
      });
  }
}
