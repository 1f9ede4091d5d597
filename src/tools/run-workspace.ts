import { existsSync, mkdirSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import type { Run } from "../run/run.js";
import {
  claimWorkspace,
  copyDue,
  copyWorkspace,
  isOwnWorkspace,
  noteWaiting,
  ownWorkspace,
  realPathOf,
  stampOf,
  waitingRunIn,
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
  enter(outer: WorkspaceService | undefined): void;
  leave(): void;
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

/** A run's use of a folder, from one start to the next stop. Runs inside its actions share it. */
interface Use {
  path: string;
  readonly releases: (() => void)[];
  users: number;
  /** Whether the question of who uses its files is settled. */
  hasFiles: boolean;
  /** Given at the first use of files, since it does not concern a run that has none. */
  warning?: string;
}

/** Chooses the folder for a run's files, and keeps other runs out of it. */
export class RunWorkspace implements WorkspaceService {
  given: string | undefined;
  readonly #run: Run;
  readonly #configured: () => string | undefined;
  #default: string | undefined;
  #use: Use | undefined;
  /** The workspace of the enclosing run, while this one shares it. */
  #outer: RunWorkspace | undefined;

  constructor(run: Run, configured: () => string | undefined) {
    this.#run = run;
    this.#configured = configured;
  }

  get path(): string {
    return this.#use?.path ?? this.#own ?? this.#named;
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

  get #usual(): string {
    this.#default ??= resolve(this.#configured() ?? "workspace");
    return this.#default;
  }

  get #named(): string {
    return this.given ?? this.#usual;
  }

  /** Set for a fork, and for a run that once started beside another. */
  get #own(): string | undefined {
    const { saved } = this;
    const { id } = this.#run.identity;
    const beside = ownWorkspace(this.#named, id);
    if (saved === undefined) return undefined;
    if (!isOwnWorkspace(saved, id)) return saved.endsWith(copyDue) || existsSync(beside) ? beside : undefined;
    if (!existsSync(saved)) return beside;
    return this.given === undefined || realPathOf(beside) === realPathOf(saved) ? saved : undefined;
  }

  enter(enclosing: WorkspaceService | undefined): void {
    const outer = enclosing instanceof RunWorkspace ? enclosing : undefined;
    if (this.saved === undefined) this.#default = undefined;
    const own = this.#own;
    const isSame = outer && (this.given ? this.given === outer.path : this.#usual === outer.#usual);
    if (!own && isSame && outer.#use) {
      [this.#outer, this.#use] = [outer, outer.#use];
      this.#use.users += 1;
      return;
    }
    const path = own ?? this.#named;
    // A worker gives each run a folder, which must pass at once to the next worker.
    const use: Use = { path, releases: [], users: 1, hasFiles: this.#run.isUnattended };
    this.#use = use;
    if (use.hasFiles) return;
    const rival = claim(use, "start");
    if (path === this.saved || own) this.#claimFiles(use);
    else if (rival) this.#avoid(use, rival);
  }

  leave(): void {
    const use = this.#use;
    const { status, store, isUnattended } = this.#run;
    const isDefault = use?.hasFiles && !use.warning && !this.#outer && !this.given && use.path === this.#usual;
    if (isDefault && store?.folder && !isUnattended) noteWaiting(use.path, store.folder, status === "waiting");
    [this.#use, this.#outer] = [undefined, undefined];
    if (use && --use.users === 0) for (const release of use.releases) release();
  }

  open(): string {
    const { identity, isRunning, reporter } = this.#run;
    const outer = this.#outer;
    if (outer && outer.#use === this.#use) outer.open();
    if (this.#use && !this.#use.hasFiles) this.#claimFiles(this.#use);
    const { path } = this;
    if (!isRunning) return makeFolder(path, identity.id).path;
    if (this.#use?.warning) {
      reporter.warn({}, "CONFIG", this.#use.warning);
      // A role gives no result to carry the warning.
      if (!reporter.listening) reporter.notice({}, this.#use.warning);
    }
    if (this.saved?.endsWith(copyDue)) this.#copyForFork(this.saved, path);
    else this.#record(path, makeFolder(path, identity.id).isNew);
    return path;
  }

  /** A run that has started here and used no files is no reason to refuse one that has its files here. */
  #claimFiles(use: Use): void {
    const rival = claim(use, "files");
    const isNewcomer = !use.warning && use.path === this.#usual && use.path !== this.saved && !this.given;
    const waiting = isNewcomer ? waitingRunIn(use.path) : undefined;
    if (rival) this.#avoid(use, rival);
    else if (waiting && waiting !== this.#run.store?.folder) this.#avoid(use, `${waiting}, which waits for a person`);
    use.hasFiles = true;
  }

  #avoid(use: Use, rival: string): void {
    const { path } = use;
    const hasFiles = path === this.saved;
    if (path === this.given && !hasFiles) return;
    const what = `The workspace ${path} is in use by another run, in ${rival}.`;
    if (path === this.given) use.warning = `${what} Both were given it, so they share its files.`;
    else if (hasFiles || path !== this.#named) {
      const remedy = "Resume it when that one has stopped. Runs that go on at the same time each need a workspace.";
      throw new TroupeError("STORAGE_IN_USE", `${what} This run has its files there. ${remedy}`);
    } else {
      for (const release of use.releases.splice(0)) release();
      use.path = ownWorkspace(path, this.#run.identity.id);
      use.warning = `Another run was using the workspace ${path}, in ${rival}. So this one has its files in ${use.path}.`;
    }
  }

  /** The copy is of the folder that the program names, since a saved file does not get to choose what a model reads. */
  #copyForFork(saved: string, path: string): void {
    const { identity, reporter } = this.#run;
    const source = this.#named;
    if (existsSync(source) && !existsSync(path)) copyWorkspace(source, path);
    makeFolder(path, identity.id);
    reporter.notice({}, `This fork has its files in ${path}, a copy of ${source}.`);
    const original = basename(saved) === copyDue ? source : saved.slice(0, -copyDue.length);
    if (realPathOf(original) !== realPathOf(source)) {
      const what = `The original of this fork kept its files in ${original}, and the fork has a copy of ${source}.`;
      reporter.warn({}, "RECOVERY", `${what} Unless you moved them, resume it with the workspace of the original.`);
      // So that following that advice gives a copy too.
      if (this.given === undefined) return;
    }
    this.#append(path);
  }

  /** A saved file does not get to choose the folder that is written to, so a change is only pointed out. */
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
    void this.#run.journal.append({ kind: "workspace", value: relative(this.#base, path), stamp: stampOf(path) });
  }
}

/** Gives where the run is that has the claim already, if one has. */
function claim(use: Use, kind: "start" | "files"): string | undefined {
  try {
    const { release, rival } = claimWorkspace(use.path, kind);
    if (release) use.releases.push(release);
    return rival && `process ${rival.pid}`;
  } catch (error) {
    const what = `Other runs cannot be kept out of the workspace ${use.path} (${messageOf(error)}).`;
    use.warning = `${what} Set TMPDIR to a folder that you may write to.`;
    return undefined;
  }
}

function makeFolder(path: string, id: string): { path: string; isNew: boolean } {
  const mode = path === ownWorkspace(path, id) ? privateFolder : undefined;
  return { path, isNew: mkdirSync(path, { recursive: true, mode }) !== undefined };
}
