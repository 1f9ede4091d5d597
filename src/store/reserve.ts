import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { privateFile } from "../util/file-modes.js";

const kilobyte = 1024;
const leastBytes = 256 * kilobyte;
const mostBytes = 64 * kilobyte ** 2;
const leastPerCall = 32 * kilobyte;
/** Disks give out room in blocks, and the entries of a stop must fit too. */
const margin = 16 * kilobyte;
/** Random, since a file system may compress zeros to nothing. */
let filling: Buffer | undefined;

export function isDiskFull(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG"].includes((error as NodeJS.ErrnoException).code ?? "");
}

/** A file that holds room on the disk, to be given up for answers that have been paid for. */
export class Reserve {
  readonly #file: string;
  #held = 0;
  #perCall = leastPerCall;
  /** The size of the file that the last stop left: so much room is needed to go on. */
  readonly #leftOver: number;
  /** What the next start must find room for. */
  #owed: number;

  constructor(file: string) {
    this.#file = file;
    this.#leftOver = fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    this.#owed = this.#leftOver;
  }

  bytesFor(calls: number): number {
    return Math.max(leastBytes, this.#leftOver, Math.min(calls * this.#perCall, mostBytes));
  }

  /** Later answers may be as large as this one. */
  expect(bytes: number): void {
    this.#perCall = Math.max(this.#perCall, bytes + margin);
  }

  /** Throws if the disk has no room for the answers of so many calls. */
  hold(calls: number): void {
    const wanted = this.bytesFor(calls);
    if (this.#held >= wanted) return;
    filling ??= randomBytes(leastBytes);
    const descriptor = fs.openSync(this.#file, fs.constants.O_WRONLY | fs.constants.O_CREAT, privateFile);
    try {
      while (this.#held < wanted)
        this.#held += fs.writeSync(descriptor, filling, 0, Math.min(leastBytes, wanted - this.#held), this.#held);
    } finally {
      fs.closeSync(descriptor);
    }
    this.#owed = 0;
  }

  /** Gives up room for so many bytes, and keeps the rest for other calls. False if it holds none. */
  free(bytes: number): boolean {
    if (this.#held === 0) return false;
    this.#held = Math.max(this.#held - bytes - margin, 0);
    fs.truncateSync(this.#file, this.#held);
    return true;
  }

  /** A record of this size was lost, so no resume may pay for it again before it would fit. */
  owe(bytes: number): void {
    this.#owed = Math.max(this.#owed, bytes + leastBytes);
  }

  close(): void {
    if (this.#owed === 0) {
      fs.rmSync(this.#file, { force: true });
      return;
    }
    // A file that is lengthened this way takes no room.
    fs.writeFileSync(this.#file, "", { mode: privateFile });
    fs.truncateSync(this.#file, this.#owed);
  }
}
