import fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { type Caps, type Charge, chargeSchema, Ledger } from "../run/budget/ledger.js";
import { Reservations } from "../run/budget/reservations.js";
import { replaceFile } from "../store/atomic-write.js";
import { lockFolder } from "../store/folder-lock.js";
import { realPath } from "../store/workspace-folders.js";
import { TroupeError } from "../util/errors.js";
import { privateFile, privateFolder } from "../util/file-modes.js";
import { newId, shortHash } from "../util/ids.js";
import { appendRecords, readRecords, writeError, writing } from "./json-lines.js";
import { readReport, reportName, rowsName } from "./report/read.js";
import type { EvalRow, SavedEvalReport } from "./report/schema.js";

const spentName = "spent.jsonl";
const spentSchema = z.object({ eval: z.string(), charge: chargeSchema });

/** A name that is safe on every file system. The hash keeps ids apart that differ only in letter case or in signs. */
export function folderName(id: string): string {
  const readable = id
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, 40)
    .replace(/^-|-$/g, "");
  return `${readable || "case"}-${shortHash(JSON.stringify(id))}`;
}

/** The folder of one repetition of a case, from that of its eval. */
export function samplePath(id: string, repetition: number): string {
  return `cases/${folderName(id)}${repetition > 1 ? `-${repetition}` : ""}`;
}

export function workspaceOf(storage: string, id: string, repetition: number): string {
  return resolve(storage, samplePath(id, repetition), "workspace");
}

/** Replaces a file atomically. */
export async function writeWhole(file: string, pieces: Iterable<string>): Promise<void> {
  writing(file, () => fs.mkdirSync(dirname(file), { recursive: true }));
  await replaceFile(file, pieces, () => false).catch((error) => Promise.reject(writeError(file, error)));
}

/** The locked folder of an eval: its report, its rows and what it has spent. */
export class EvalFolder {
  readonly path: string;
  /** That of the unfinished eval that was here, or else a new one. */
  readonly identity: Pick<SavedEvalReport, "id" | "started" | "seconds">;
  readonly ledger = new Ledger();
  readonly reservations = new Reservations(this.ledger);
  readonly release: () => void;
  /** Set once a charge could not be saved. */
  failure: unknown;
  /** Where each row is in the file, by its index. */
  readonly #places: ([start: number, length: number] | undefined)[] = [];
  #rowBytes = 0;

  static async open(storage: string, budget: Caps): Promise<EvalFolder> {
    const path = realPath(resolve(storage));
    writing(path, () => fs.mkdirSync(path, { recursive: true, mode: privateFolder }));
    const release = await lockFolder(path).catch((error) => Promise.reject(writeError(path, error)));
    try {
      return new EvalFolder(path, budget, () => release());
    } catch (error) {
      release();
      throw error;
    }
  }

  private constructor(path: string, budget: Caps, release: () => void) {
    this.path = path;
    this.release = release;
    const names = fs.readdirSync(path);
    const earlier = names.includes(reportName) ? readReport(path) : undefined;
    const taken = earlier
      ? undefined
      : names.find((name) => [rowsName, spentName, "cases", "team.json"].includes(name));
    if (taken)
      throw new TroupeError("STORAGE_IN_USE", `${path} has a ${taken} that is no eval's. Give another folder.`);
    const { id, started, seconds } =
      earlier && earlier.reason !== "done" ? earlier : { id: newId(), started: new Date().toISOString(), seconds: 0 };
    this.identity = { id, started, seconds };
    this.ledger.invest(budget);
    for (const spent of readRecords(join(path, spentName), spentSchema))
      if (spent.eval === id) this.ledger.add(spent.charge);
  }

  /** Saves a first report. Every row is then added anew, so none of an earlier day remains. */
  async begin(report: SavedEvalReport): Promise<void> {
    await this.saveReport(report);
    await writeWhole(this.#rowsFile, []);
  }

  saveReport(report: SavedEvalReport): Promise<void> {
    return writeWhole(join(this.path, reportName), [JSON.stringify(report, null, 2), "\n"]);
  }

  /** Counts a call against the budget. It never throws, since the answer must still be recorded. */
  charge(charge: Charge): void {
    this.ledger.add(charge);
    try {
      appendRecords(join(this.path, spentName), { eval: this.identity.id, charge });
    } catch (error) {
      this.failure ??= error;
    }
  }

  addRow(index: number, row: EvalRow): void {
    const bytes = Buffer.from(`${JSON.stringify(row)}\n`);
    writing(this.#rowsFile, () => fs.appendFileSync(this.#rowsFile, bytes, { mode: privateFile }));
    this.#places[index] = [this.#rowBytes, bytes.length];
    this.#rowBytes += bytes.length;
  }

  /** Writes the rows again in order. `missing` gives those that were never added. */
  sortRows(count: number, missing: (index: number) => EvalRow): Promise<void> {
    return writeWhole(this.#rowsFile, this.#sortedRows(count, missing));
  }

  *#sortedRows(count: number, missing: (index: number) => EvalRow): Generator<string> {
    const descriptor = fs.openSync(this.#rowsFile, "r");
    try {
      for (let index = 0; index < count; index++) {
        const [start, length] = this.#places[index] ?? [0, 0];
        const bytes = Buffer.alloc(length);
        fs.readSync(descriptor, bytes, 0, length, start);
        yield length > 0 ? bytes.toString() : `${JSON.stringify(missing(index))}\n`;
      }
    } finally {
      fs.closeSync(descriptor);
    }
  }

  get #rowsFile(): string {
    return join(this.path, rowsName);
  }
}
