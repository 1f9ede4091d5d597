import { existsSync, mkdirSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import type { Run } from "../run/run.js";
import {
  claimWorkspace,
  copyWorkspace,
  findWaitingRun,
  isPrivateWorkspace,
  pendingCopySuffix,
  privateWorkspace,
  realPath,
  setWaitingRun,
  workspaceStamp,
} from "../store/workspace-folders.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { isWithin } from "./workspace.js";

export interface WorkspaceService {
  /** The `workspace` option. */
  given: string | undefined;
  /** Where it is to be. Nothing is made. */
  readonly path: string;
  /** Makes the folder if it is not there, and gives its path. */
  open(): string;
  /** Takes a folder until `leave`. `outer` is the workspace of the run in whose action this one starts. */
  acquire(outer: WorkspaceService | undefined): void;
  release(): void;
  /** An absolute path as one from the workspace, if it lies in there. */
  relativePath(path: string): string | undefined;
  /** Where the run has kept its files so far, as a path from this folder. */
  savedFrom(folder: string): string | undefined;
}

export function warnIfExposed({ store, reporter }: Run, workspace: WorkspaceService): void {
  if (![process.cwd(), store?.folder].some((path) => path && isWithin(workspace.open(), path))) return;
  const what =
    "The workspace holds the working folder or the saved run, so a model can read and change your config, keys and code.";
  reporter.warn({}, "CONFIG", `${what} Unless you mean that, give it a folder of its own.`);
}

/** A run's hold on a folder, from a start to the next stop. Nested runs share it. */
interface Lease {
  path: string;
  readonly releases: (() => void)[];
  users: number;
  /** Whether the run has claimed the folder's files, or needs no claim. */
  hasFiles: boolean;
  /** Raised at the first use of files, since it does not concern a run that uses none. */
  warning?: string;
}

/** Chooses the folder for a run's files, and keeps other runs out of it. */
export class RunWorkspace implements WorkspaceService {
  given: string | undefined;
  readonly #run: Run;
  readonly #configured: () => string | undefined;
  #default: string | undefined;
  #lease: Lease | undefined;
  /** The workspace of the enclosing run, while this one shares it. */
  #outer: RunWorkspace | undefined;

  constructor(run: Run, configured: () => string | undefined) {
    this.#run = run;
    this.#configured = configured;
  }

  get path(): string {
    return this.#lease?.path ?? this.#privatePath ?? this.#requestedPath;
  }

  /** Where the run has kept its files so far. */
  get saved(): string | undefined {
    const { savedWorkspace } = this.#run;
    return savedWorkspace === undefined ? undefined : resolve(this.#base, savedWorkspace);
  }

  savedFrom(folder: string): string | undefined {
    return this.saved && relative(folder, this.saved);
  }

  relativePath(path: string): string | undefined {
    return isWithin(this.path, path) ? relative(this.path, path) : undefined;
  }

  get #base(): string {
    return this.#run.store?.folder ?? ".";
  }

  get #defaultPath(): string {
    this.#default ??= resolve(this.#configured() ?? "workspace");
    return this.#default;
  }

  get #requestedPath(): string {
    return this.given ?? this.#defaultPath;
  }

  /** The run's private folder. Only a fork has one, or a run that once started while another used the workspace. */
  get #privatePath(): string | undefined {
    const { saved } = this;
    const { id } = this.#run.identity;
    const sibling = privateWorkspace(this.#requestedPath, id);
    if (saved === undefined) return undefined;
    if (!isPrivateWorkspace(saved, id))
      return saved.endsWith(pendingCopySuffix) || existsSync(sibling) ? sibling : undefined;
    if (!existsSync(saved)) return sibling;
    return this.given === undefined || realPath(sibling) === realPath(saved) ? saved : undefined;
  }

  acquire(enclosing: WorkspaceService | undefined): void {
    const outer = enclosing instanceof RunWorkspace ? enclosing : undefined;
    if (this.saved === undefined) this.#default = undefined;
    const privatePath = this.#privatePath;
    const isSame = outer && (this.given ? this.given === outer.path : this.#defaultPath === outer.#defaultPath);
    if (!privatePath && isSame && outer.#lease) {
      [this.#outer, this.#lease] = [outer, outer.#lease];
      this.#lease.users += 1;
      return;
    }
    const path = privatePath ?? this.#requestedPath;
    // A worker gives each run its own folder. It is not locked, so that the next worker can take over at once.
    const lease: Lease = { path, releases: [], users: 1, hasFiles: this.#run.isUnattended };
    this.#lease = lease;
    if (lease.hasFiles) return;
    const holder = claim(lease, "start");
    if (path === this.saved || privatePath) this.#claimFiles(lease);
    else if (holder) this.#resolveConflict(lease, holder);
  }

  release(): void {
    const lease = this.#lease;
    const { status, store, isUnattended } = this.#run;
    const isDefault =
      lease?.hasFiles && !lease.warning && !this.#outer && !this.given && lease.path === this.#defaultPath;
    if (isDefault && store?.folder && !isUnattended) setWaitingRun(lease.path, store.folder, status === "waiting");
    [this.#lease, this.#outer] = [undefined, undefined];
    if (lease && --lease.users === 0) for (const release of lease.releases) release();
  }

  open(): string {
    const { identity, isRunning, reporter } = this.#run;
    const outer = this.#outer;
    if (outer && outer.#lease === this.#lease) outer.open();
    if (this.#lease && !this.#lease.hasFiles) this.#claimFiles(this.#lease);
    const { path } = this;
    if (!isRunning) return makeFolder(path, identity.id).path;
    if (this.#lease?.warning) {
      reporter.warn({}, "CONFIG", this.#lease.warning);
      // A role gives no result to carry the warning.
      if (!reporter.listening) reporter.notice({}, this.#lease.warning);
    }
    if (this.saved?.endsWith(pendingCopySuffix)) this.#copyForFork(this.saved, path);
    else this.#record(path, makeFolder(path, identity.id).isNew);
    return path;
  }

  /** Files are claimed separately, so that a run which uses no files does not block one that has its files here. */
  #claimFiles(lease: Lease): void {
    const holder = claim(lease, "files");
    const isFirstUse = !lease.warning && lease.path === this.#defaultPath && lease.path !== this.saved && !this.given;
    const waiting = isFirstUse ? findWaitingRun(lease.path) : undefined;
    if (holder) this.#resolveConflict(lease, holder);
    else if (waiting && waiting !== this.#run.store?.folder)
      this.#resolveConflict(lease, `${waiting}, which waits for a person`);
    lease.hasFiles = true;
  }

  #resolveConflict(lease: Lease, holder: string): void {
    const { path } = lease;
    const hasFiles = path === this.saved;
    if (path === this.given && !hasFiles) return;
    const what = `The workspace ${path} is in use by another run, in ${holder}.`;
    if (path === this.given) lease.warning = `${what} Both were given it, so they share its files.`;
    else if (hasFiles || path !== this.#requestedPath) {
      const remedy = "Resume it when that one has stopped. Runs that go on at the same time each need a workspace.";
      throw new TroupeError("STORAGE_IN_USE", `${what} This run has its files there. ${remedy}`);
    } else {
      for (const release of lease.releases.splice(0)) release();
      lease.path = privateWorkspace(path, this.#run.identity.id);
      lease.warning = `Another run was using the workspace ${path}, in ${holder}. So this one has its files in ${lease.path}.`;
    }
  }

  /** Copies the configured folder and not the saved one, since a saved file must not choose what a model can read. */
  #copyForFork(saved: string, path: string): void {
    const { identity, reporter } = this.#run;
    const source = this.#requestedPath;
    if (existsSync(source) && !existsSync(path)) copyWorkspace(source, path);
    makeFolder(path, identity.id);
    reporter.notice({}, `This fork has its files in ${path}, a copy of ${source}.`);
    const original = basename(saved) === pendingCopySuffix ? source : saved.slice(0, -pendingCopySuffix.length);
    if (realPath(original) !== realPath(source)) {
      const what = `The original of this fork kept its files in ${original}, and the fork has a copy of ${source}.`;
      reporter.warn({}, "RECOVERY", `${what} Unless you moved them, resume it with the workspace of the original.`);
      // Record nothing, so that a resume with the original's workspace makes a new copy.
      if (this.given === undefined) return;
    }
    this.#append(path);
  }

  /** A changed workspace only raises a warning, since a saved file must not choose the folder that is written to. */
  #record(path: string, isNew: boolean): void {
    const { saved } = this;
    const { store, reporter } = this.#run;
    if (store && saved === path && isNew) {
      const what = `The workspace of this run, ${path}, was not there any more, so the files that it had made are missing.`;
      reporter.warn({}, "RECOVERY", `${what} Put them back; on workers, give all of them one shared workspace.`);
    }
    if (store && saved !== path && saved !== undefined) {
      const what = `This run has so far kept its files in ${saved}, and its workspace is now ${path}.`;
      reporter.warn({}, "RECOVERY", `${what} Unless you moved them, resume it with the workspace that it had.`);
    }
    if (saved !== path || isNew) this.#append(path);
  }

  #append(path: string): void {
    void this.#run.journal.append({
      kind: "workspace",
      value: relative(this.#base, path),
      stamp: workspaceStamp(path),
    });
  }
}

/** Claims the folder. If another run holds the claim, returns a description of that run's process. */
function claim(lease: Lease, kind: "start" | "files"): string | undefined {
  try {
    const { release, holder } = claimWorkspace(lease.path, kind);
    if (release) lease.releases.push(release);
    return holder && `process ${holder.pid}`;
  } catch (error) {
    const what = `Other runs cannot be kept out of the workspace ${lease.path} (${messageOf(error)}).`;
    lease.warning = `${what} Set TMPDIR to a folder that you may write to.`;
    return undefined;
  }
}

function makeFolder(path: string, id: string): { path: string; isNew: boolean } {
  const mode = path === privateWorkspace(path, id) ? privateFolder : undefined;
  return { path, isNew: mkdirSync(path, { recursive: true, mode }) !== undefined };
}
