import { existsSync, mkdirSync, opendirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import type { RunRecord } from "./status.js";

/**
 * The folder of one run in a worker's workspace. It is named for the run's id, unless that name is taken: an id can
 * be reused after its run has expired, and in other queues. A file beside the folder says which run owns the name.
 */
export class RunFolder {
  readonly name: string;
  readonly path: string;
  readonly #id: string;
  readonly #hadFiles: boolean;
  readonly #ownerFile: string | undefined;

  constructor(workspace: string, queue: string, id: string, record: RunRecord, isSaved: boolean) {
    const owner = shortHash(`${queue} ${id} ${record.submitted}`);
    const ownerFile = join(workspace, `.${id}.owner`);
    const mayTake = (record.folder ?? id) === id;
    if (mayTake && (isSaved || !existsSync(join(workspace, id)))) claimName(workspace, ownerFile, owner);
    this.#ownerFile = mayTake && readOwner(ownerFile) === owner ? ownerFile : undefined;
    this.name = this.#ownerFile ? id : `${id}.${owner}`;
    this.path = join(workspace, this.name);
    this.#id = id;
    this.#hadFiles = record.hasFiles;
  }

  get hasFiles(): boolean {
    try {
      const folder = opendirSync(this.path, { bufferSize: 1 });
      const first = folder.readSync();
      folder.closeSync();
      return first !== null;
    } catch {
      return false;
    }
  }

  /** Without its files, the run would continue to a wrong result. */
  assertHasItsFiles(): void {
    if (!this.#hadFiles || existsSync(this.path)) return;
    const what = `The run ${this.#id} has made files, and this worker does not have their folder, ${this.path}.`;
    const remedy = "Give all workers one shared workspace with that folder in it, and resume the run.";
    throw new TroupeError("STORAGE_FAILED", `${what} ${remedy} To go on without the files, create an empty one.`);
  }

  /** Deletes the owner file if the run never made its folder. */
  releaseIfUnused(): void {
    if (this.#ownerFile && !existsSync(this.path)) rmSync(this.#ownerFile, { force: true });
  }
}

function claimName(workspace: string, ownerFile: string, owner: string): void {
  try {
    mkdirSync(workspace, { recursive: true });
    writeFileSync(ownerFile, owner, { flag: "wx" });
  } catch {
    // It is taken, or the workspace is read-only, which is fine for a run without files.
  }
}

function readOwner(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return undefined;
  }
}
