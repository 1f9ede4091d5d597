import fs from "node:fs";
import { basename, dirname, join, posix, relative, sep } from "node:path";
import { badPath, Confinement, isWithin } from "./confinement.js";
import { findNameProblem } from "./file-name.js";
import { maxFileMegabytes, maxFiles } from "./workspace.js";

export interface Entry {
  readonly name: string;
  /** Relative to the workspace. */
  readonly path: string;
  readonly type: "file" | "directory" | "link" | "other";
  /** In bytes, for a file. */
  readonly size?: number;
}

/**
 * Folder operations on the workspace, confined and synchronous like `Workspace`. Moving or removing a link does not
 * affect its target.
 */
export class WorkspaceTree {
  readonly #confinement: Confinement;

  constructor(root: string) {
    this.#confinement = new Confinement(root);
  }

  /** Resolves a path, which need not exist. The result is relative to the workspace, whose own path is "". */
  resolve(path: string): string {
    return this.#confinement.withRealPath(path, (real) => this.#relative(real));
  }

  /** Like `resolve`, but does not follow a link at the end of the path. */
  locate(path: string): string {
    return this.#at(path, (place) => this.#relative(place));
  }

  /** The entry at a path, or undefined if there is none. */
  entry(path: string): Entry | undefined {
    return this.#at(path, (place) => (fs.existsSync(dirname(place)) ? this.#entryAt(place) : undefined));
  }

  /**
   * Walks a folder breadth-first, sorted by name. An entry that is not `wanted` is skipped, with all that it contains.
   */
  *walk(folder: string, depth = Infinity, wanted: (entry: Entry) => boolean = () => true): Generator<Entry> {
    const folders = [{ real: this.#confinement.withRealPath(folder, (real) => real), level: 1 }];
    let seen = 0;
    for (const { real, level } of folders) {
      const entries = this.#confinement.withRealPath(folder, () =>
        this.#confinement.inFolder(real, false, (at) =>
          fs
            .readdirSync(at)
            .sort()
            .flatMap((name) => readEntry(join(at, name), this.#relative(join(real, name))) ?? []),
        ),
      );
      for (const entry of entries.filter(wanted)) {
        if (++seen > maxFiles) throw badPath(folder || ".", `holds over ${maxFiles} files; name a folder within it`);
        if (entry.type === "directory" && level < depth)
          folders.push({ real: join(real, entry.name), level: level + 1 });
        yield entry;
      }
    }
  }

  /** Also creates missing parent folders. */
  makeFolder(path: string): void {
    this.#confinement.withRealPath(path, (real) => {
      if (!fs.existsSync(real)) this.#checkName(real, path);
      this.#confinement.inFolder(real, true, () => {});
    });
  }

  /** Removes a file, or a folder and its contents. */
  remove(path: string): void {
    this.#at(path, (place) => {
      if (place === this.#confinement.root) throw badPath(path, "is the workspace itself");
      for (const { path: each, type } of this.#treeAt(place, path).reverse())
        this.#inParent(join(this.#confinement.root, each), false, type === "directory" ? fs.rmdirSync : fs.unlinkSync);
    });
  }

  /** Replaces whatever is at `to`. */
  move(from: string, to: string): void {
    this.#transfer(from, to, (source, target) => {
      if (!this.entry(from)) throw badPath(from, "does not exist");
      if (this.entry(to)) this.remove(to);
      this.#inParent(source, false, (old) => this.#inParent(target, true, (moved) => fs.renameSync(old, moved)));
    });
  }

  /** Replaces whatever is at `to`. Pipes and sockets are left out. */
  copy(from: string, to: string): void {
    this.#transfer(from, to, (source, target) => {
      const entries = this.#treeAt(source, from);
      const tooLarge = entries.find(({ size = 0 }) => size > maxFileMegabytes * 1024 ** 2);
      if (tooLarge) throw badPath(tooLarge.path, `is over the limit of ${maxFileMegabytes} MB; copy it with code`);
      if (this.entry(to)) this.remove(to);
      for (const { path, type } of entries) {
        const original = join(this.#confinement.root, path);
        const copy = join(target, relative(source, original));
        if (type === "directory") this.#confinement.inFolder(copy, true, () => {});
        if (type === "link") {
          const linkTarget = this.#inParent(original, false, (at) => fs.readlinkSync(at));
          this.#inParent(copy, true, (at) => fs.symlinkSync(linkTarget, at));
        }
        if (type === "file") {
          const { mode } = this.#inParent(original, false, (at) => fs.lstatSync(at));
          this.#confinement.replace(copy, this.#confinement.read(original, path, maxFileMegabytes), mode & 0o777);
        }
      }
    });
  }

  #transfer(from: string, to: string, use: (source: string, target: string) => void): void {
    const source = this.#at(from, (place) => place);
    this.#at(to, (target) => {
      if (source === this.#confinement.root) throw badPath(from, "is the workspace itself");
      if (isWithin(source, target)) throw badPath(to, "is the source, or lies within it");
      if (isWithin(target, source)) throw badPath(to, "holds the source");
      this.#checkName(target, to);
      use(source, target);
    });
  }

  /** Resolves every link in the path except one at its end. */
  #at<T>(path: string, use: (place: string) => T): T {
    return this.#confinement.withCleanPath(path, (clean) => {
      const plain = posix.normalize(clean);
      return use(join(this.#confinement.realPath(posix.dirname(plain)), posix.basename(plain)));
    });
  }

  /** An entry and its descendants, each folder before its contents. */
  #treeAt(place: string, path: string): Entry[] {
    const top = this.#entryAt(place);
    if (!top) throw badPath(path, "does not exist");
    return top.type === "directory" ? [top, ...this.walk(path)] : [top];
  }

  #entryAt(place: string): Entry | undefined {
    if (place === this.#confinement.root) return { name: "", path: "", type: "directory" };
    return this.#inParent(place, false, (at) => readEntry(at, this.#relative(place)));
  }

  #inParent<T>(place: string, make: boolean, use: (at: string) => T): T {
    return this.#confinement.inFolder(dirname(place), make, (folder) => use(join(folder, basename(place))));
  }

  #checkName(place: string, path: string): void {
    const problem = findNameProblem(this.#relative(place));
    if (problem) throw badPath(path, problem);
  }

  #relative(real: string): string {
    return relative(this.#confinement.root, real).replaceAll(sep, "/");
  }
}

function readEntry(at: string, path: string): Entry | undefined {
  const stats = fs.lstatSync(at, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const name = posix.basename(path);
  if (stats.isFile()) return { name, path, type: "file", size: stats.size };
  return { name, path, type: stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "link" : "other" };
}
