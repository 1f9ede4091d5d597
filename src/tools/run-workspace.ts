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

/** A run's hold on a folder, from a start to the next stop. Nested runs share it. */
interface Use {
  path: string;
  readonly releases: (() => void)[];
  users: number;
  /** Whether the run has claimed the folder's files, or needs no claim. */
  hasFiles: boolean;
  /** Raised at the first use of files, since it does not concern a run that uses none. */
  warning?: string;
}

/** Chooses the folder for a run's files, and keeps other runs out of it. */
export class RunWorkspace {
  /** The `workspace` option. */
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

  /** The workspace's path. The folder is not created. */
  get path(): string {
    return this.#use?.path ?? this.#own ?? this.#named;
  }

  /** Where the run has kept its files so far. */
  get saved(): string | undefined {
    const { savedWorkspace } = this.#run;
    return savedWorkspace === undefined ? undefined : resolve(this.#base, savedWorkspace);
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

  /** The run's private folder. Only a fork has one, or a run that once started while another used the workspace. */
  get #own(): string | undefined {
    const { saved } = this;
    const { id } = this.#run.identity;
    const beside = ownWorkspace(this.#named, id);
    if (saved === undefined) return undefined;
    if (!isOwnWorkspace(saved, id)) return saved.endsWith(copyDue) || existsSync(beside) ? beside : undefined;
    if (!existsSync(saved)) return beside;
    return this.given === undefined || realPathOf(beside) === realPathOf(saved) ? saved : undefined;
  }

  /** Claims a folder until `leave`. `outer` is the workspace of the enclosing run, if there is one. */
  enter(outer: RunWorkspace | undefined): void {
    if (this.saved === undefined) this.#default = undefined;
    const own = this.#own;
    const isSame = outer && (this.given ? this.given === outer.path : this.#usual === outer.#usual);
    if (!own && isSame && outer.#use) {
      [this.#outer, this.#use] = [outer, outer.#use];
      this.#use.users += 1;
      return;
    }
    const path = own ?? this.#named;
    // A worker gives each run its own folder. It is not locked, so that the next worker can take over at once.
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

  /** Creates the folder if needed, and returns its path. */
  open(): string {
    const { identity, isRunning: isDriving, reporter } = this.#run;
    const outer = this.#outer;
    if (outer && outer.#use === this.#use) outer.open();
    if (this.#use && !this.#use.hasFiles) this.#claimFiles(this.#use);
    const { path } = this;
    if (!isDriving) return makeFolder(path, identity.id).path;
    if (this.#use?.warning) {
      reporter.warn({}, "CONFIG", this.#use.warning);
      // `role.run()` returns no result object that could carry the warning.
      if (!reporter.listening) reporter.notice({}, this.#use.warning);
    }
    if (this.saved?.endsWith(copyDue)) this.#copyForFork(this.saved, path);
    else this.#record(path, makeFolder(path, identity.id).isNew);
    return path;
  }

  /** Files are claimed separately, so that a run which uses no files does not block one that has its files here. */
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

  /** Copies the configured folder and not the saved one, since a saved file must not choose what a model can read. */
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
    void this.#run.journal.append({ kind: "workspace", value: relative(this.#base, path), stamp: stampOf(path) });
  }
}

/** Claims the folder. If another run holds the claim, returns a description of that run's process. */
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
