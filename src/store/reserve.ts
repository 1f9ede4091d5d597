import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { privateFile } from "../util/file-modes.js";
import { maxBytesPerCharacter } from "./errors.js";

const kilobyte = 1024;
const minBytes = 256 * kilobyte;
const maxBytes = 64 * kilobyte ** 2;
const minBytesPerCall = 32 * kilobyte;
/** Disks allocate space in blocks, and the entries of a stop must fit too. */
const margin = 16 * kilobyte;
/** Random, since a file system may compress zeros to nothing. */
let filler: Buffer | undefined;

export function isDiskFull(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG"].includes((error as NodeJS.ErrnoException).code ?? "");
}

/** A file that reserves disk space. On a full disk it shrinks, so that answers that were paid for can be saved. */
export class Reserve {
  readonly #file: string;
  #size = 0;
  #perCall = minBytesPerCall;
  /** The size of the file left by the last stop, which is the space needed to resume. */
  readonly #neededNow: number;
  /** The space that the next start must find. */
  #neededNext: number;

  constructor(file: string) {
    this.#file = file;
    this.#neededNow = fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    this.#neededNext = this.#neededNow;
  }

  bytesFor(calls: number): number {
    return Math.max(minBytes, this.#neededNow, Math.min(calls * this.#perCall, maxBytes));
  }

  /** If the record is an answer, later ones may be as large. */
  noteRecord(record: string): void {
    const mayBeLarger = record.length * maxBytesPerCharacter + margin > this.#perCall;
    if (mayBeLarger && record.includes('"usage":'))
      this.#perCall = Math.max(this.#perCall, Buffer.byteLength(record) + margin);
  }

  /** Throws if the disk has no space for the answers of this many calls. */
  allocate(calls: number): void {
    const needed = this.bytesFor(calls);
    if (this.#size >= needed) return;
    filler ??= randomBytes(minBytes);
    const descriptor = fs.openSync(this.#file, fs.constants.O_WRONLY | fs.constants.O_CREAT, privateFile);
    try {
      while (this.#size < needed)
        this.#size += fs.writeSync(descriptor, filler, 0, Math.min(minBytes, needed - this.#size), this.#size);
    } finally {
      fs.closeSync(descriptor);
    }
    this.#neededNext = 0;
  }

  /** Frees space for this many bytes, and keeps the rest for other calls. False if none is left. */
  free(bytes: number): boolean {
    if (this.#size === 0) return false;
    this.#size = Math.max(this.#size - bytes - margin, 0);
    fs.truncateSync(this.#file, this.#size);
    return true;
  }

  /** A record of this size was lost, so a resume must not pay for it again until it fits. */
  requireForResume(bytes: number): void {
    this.#neededNext = Math.max(this.#neededNext, bytes + minBytes);
  }

  close(): void {
    if (this.#neededNext === 0) {
      fs.rmSync(this.#file, { force: true });
      return;
    }
    // A sparse file, which takes no space.
    fs.writeFileSync(this.#file, "", { mode: privateFile });
    fs.truncateSync(this.#file, this.#neededNext);
  }
}
