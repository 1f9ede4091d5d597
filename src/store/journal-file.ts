import fs from "node:fs";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { makePrivate, privateFile } from "../util/file-modes.js";
import { tryJson } from "../util/json.js";
import { damaged, maxBytesPerCharacter, newerFormat } from "./errors.js";
import { readChunks } from "./read-chunks.js";
import type { RunIdentity } from "./store.js";

const format = "troupe-journal";
/**
 * A journal of version 1 keeps its header when it is continued, since every checksum depends on it. An older Troupe
 * still refuses that run: its snapshot is replaced by a current one before the first new entry is written.
 */
const version = 2;
const headerSchema = z.object({
  format: z.literal(format),
  version: z.coerce.number(),
  id: z.string(),
  started: z.string(),
});
const maxStopRecordBytes = 16 * 1024;
const syncDelay = 200;
const suffixLength = ',"crc":"00000000"}'.length;
/** Most lines are put together in here, which is quicker than a new buffer for each. */
const sharedLine = Buffer.allocUnsafe(32 * 1024);

/** Where the valid part of a journal ends. That is all that is needed to append to it. */
export interface JournalEnd {
  readonly bytes: number;
  readonly checksum: number;
  /** True if the last record is complete but has no line break. */
  readonly unterminated?: boolean;
}

const emptyJournal: JournalEnd = { bytes: 0, checksum: 0 };

// Each checksum continues the one before, so a lost or moved line is noticed as well as a changed one.
function checksumSuffix(checksum: number): string {
  return `,"crc":"${hexOf(checksum >>> 16)}${hexOf(checksum & 0xffff)}"}`;
}

/** Four digits at a time, since `toString(16)` is slow for a number of 32 bits. */
function hexOf(half: number): string {
  return half.toString(16).padStart(4, "0");
}

/** The complete records after `from`. */
export function readRecords(file: string, from: JournalEnd = emptyJournal): { records: string[]; end: JournalEnd } {
  const records: string[] = [];
  let end = from;
  let position = from.bytes;
  let lineNumber = 0;
  for (const { bytes, isLast } of readChunks(file, from.bytes)) {
    for (let start = 0; start < bytes.length; ) {
      const lineBreak = bytes.indexOf(10, start);
      const next = lineBreak < 0 ? bytes.length : lineBreak + 1;
      const line = bytes.toString("utf8", start, next).trim();
      start = next;
      lineNumber += 1;
      if (line === "") continue;
      if (end.bytes === 0) refuseNewer(line, file);
      const checksum = crc32(line.slice(0, -suffixLength), end.checksum);
      if (!line.endsWith(checksumSuffix(checksum))) {
        // Otherwise the whole file would count as one torn line, and be overwritten.
        if (/"crc":"\w{8}"\}\r\{/.test(line))
          throw new TroupeError("INVALID_SAVE", `The lines of ${file} end in CR alone. Save it with LF or CRLF.`);
        const isTorn = isLast && next === bytes.length && tryJson(line) === undefined;
        if (isTorn) break;
        throw damaged(`${file}:${lineNumber}`, "it does not match its checksum, or a line before it is missing");
      }
      records.push(line);
      end = { bytes: position + next, checksum, unterminated: lineBreak < 0 };
    }
    position += bytes.length;
  }
  return { records, end };
}

/** Not checked, and complete only if it is as short as the record of a stop. */
export function readLastRecord(file: string): string {
  const [chunk] = readChunks(file, Math.max(fs.statSync(file).size - maxStopRecordBytes, 0));
  const tail = chunk?.bytes.toString().trimEnd() ?? "";
  return tail.slice(tail.lastIndexOf("\n") + 1);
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
  if (found > version) throw newerFormat(`${file}:1`, found, version);
}

/** Appends records. Each is written at once, and synced to the disk with the next batch. */
export class JournalWriter {
  end: JournalEnd;
  readonly #descriptor: number;
  #timer: NodeJS.Timeout | undefined;
  #syncing: Promise<void> = Promise.resolve();
  #syncFailure: unknown;

  constructor(file: string, { id, started }: RunIdentity, end: JournalEnd = emptyJournal) {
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
    const { bytes, unterminated } = this.end;
    const fits = record.length * maxBytesPerCharacter + suffixLength < sharedLine.length;
    const line = fits ? sharedLine : Buffer.allocUnsafe(Buffer.byteLength(record) + suffixLength + 1);
    const start = unterminated ? line.write("\n") : 0;
    // The suffix takes the place of the record's closing brace.
    const bodyEnd = start + line.write(record, start) - 1;
    const checksum = crc32(line.subarray(start, bodyEnd), this.end.checksum);
    const length = bodyEnd + line.write(`${checksumSuffix(checksum)}\n`, bodyEnd);
    try {
      for (let done = 0; done < length; )
        done += fs.writeSync(this.#descriptor, line, done, length - done, bytes + done);
    } catch (error) {
      // A nearly full disk takes part of a line before it refuses the rest.
      fs.ftruncateSync(this.#descriptor, bytes);
      throw error;
    }
    this.end = { bytes: bytes + length, checksum };
    this.#timer ??= setTimeout(() => this.sync(), syncDelay).unref();
  }

  async close(): Promise<void> {
    this.sync();
    await this.#syncing;
    fs.closeSync(this.#descriptor);
    if (this.#syncFailure) throw this.#syncFailure;
  }

  /** Starts to sync what has been written since the last time. */
  sync(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#syncing = this.#syncing
      .then(() => promisify(fs.fdatasync)(this.#descriptor))
      .catch((error) => {
        this.#syncFailure ??= error;
      });
  }
}
