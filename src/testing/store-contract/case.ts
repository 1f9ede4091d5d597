import assert from "node:assert/strict";
import type { RunIdentity, RunStore, Store, StoredRun } from "../../store/store.js";
import type { ErrorCode } from "../../util/errors.js";

export interface Case {
  readonly name: string;
  readonly needs?: "lock";
  check(subject: Subject): Promise<void>;
}

export const identity = (id: string): RunIdentity => ({ id, started: "2026-01-02T03:04:05.000Z" });
export const snapshotOf = (id: string, note = ""): string => JSON.stringify({ run: identity(id), note });
export const recordOf = (value: unknown): string => JSON.stringify({ value });

export function valuesIn(journal: StoredRun["journal"]): unknown[] | undefined {
  return journal?.records.map((record) => JSON.parse(record).value);
}

/** Opens the run, saves a snapshot and a record for each value, and closes it. */
export async function save(run: RunStore, id: string, values: readonly unknown[]): Promise<RunStore> {
  await run.open(identity(id));
  await run.saveSnapshot([snapshotOf(id)]);
  for (const value of values) await run.append(recordOf(value));
  await run.close();
  return run;
}

export function rejectsWith(code: ErrorCode, work: Promise<unknown>): Promise<void> {
  return assert.rejects(work, { code });
}

/** The store under test, as one case sees it. Its names begin with a prefix of its own. */
export class Subject {
  readonly connect: () => Store;
  readonly prefix: string;
  readonly #handles: RunStore[] = [];

  constructor(connect: () => Store, prefix: string) {
    this.connect = connect;
    this.prefix = prefix;
  }

  /** A handle, as another process would get it. */
  at(name = "here"): RunStore {
    const handle = this.connect().run(this.prefix + name);
    this.#handles.push(handle);
    return handle;
  }

  async names(prefix = ""): Promise<string[]> {
    const names = await this.connect().list(this.prefix + prefix);
    return names.map((name) => name.slice(this.prefix.length)).sort();
  }

  async values(name?: string): Promise<unknown[] | undefined> {
    return valuesIn((await this.at(name).load()).journal);
  }

  async snapshot(): Promise<string> {
    return (await this.at().peek()).snapshot.join("");
  }

  /** Its errors are left out, since they would hide that of the case. */
  async cleanUp(): Promise<void> {
    for (const handle of this.#handles) await Promise.allSettled([(async () => handle.close())()]);
    const names = new Set(this.#handles.map(({ name }) => name));
    for (const name of names) await Promise.allSettled([(async () => this.connect().run(name).delete())()]);
  }
}
