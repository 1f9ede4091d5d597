import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  utimesSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, sep } from "node:path";

const maxBytes = 64 * 1024 ** 2;
const maxFiles = 2000;

/** A temporary copy of a workspace, which today's code may read and change. */
export class WorkspaceCopy {
  readonly folder: string;
  /** What the copy lacks. */
  readonly skipped: string[] = [];
  readonly #root = realpathSync(mkdtempSync(join(tmpdir(), "troupe-replay-")));
  /** Each way to write a path in the copy, with the real path. Longest first, since one may contain another. */
  readonly #replacements: [string, string][];

  constructor(workspace: string) {
    const real = existsSync(workspace) ? realpathSync(workspace) : workspace;
    // It is as deep as the real one, so that a path which leads out of it can be translated too.
    const pathInCopy = (path: string): string => join(this.#root, path.replace(/^(\w):/, "$1"));
    this.folder = pathInCopy(real);
    this.#replacements = [[this.folder, workspace]];
    for (let at = real; at !== dirname(at); at = dirname(at)) {
      const [from, to] = [relative(".", pathInCopy(at)), relative(".", at)];
      this.#replacements.push([pathInCopy(at), at], [from, to || "."], [from + sep, to && to + sep]);
    }
    this.#replacements.push([this.#root, ""], [relative(".", this.#root), relative(".", sep)]);
    this.#replacements.sort(([a], [b]) => b.length - a.length);
    mkdirSync(this.folder, { recursive: true });
    if (existsSync(real)) this.#copy(real);
  }

  /** A text with the real paths in place of those of the copy. */
  withRealPaths(text: string): string {
    return this.#replacements.reduce((all, [from, to]) => all.replaceAll(from, () => to), text);
  }

  remove(): void {
    rmSync(this.#root, { recursive: true, force: true });
  }

  /** Breadth first. No link is copied, since it could lead a write back to the real files. */
  #copy(real: string): void {
    let [bytes, files] = [0, 0];
    const paths = readdirSync(real);
    const copy = (path: string): boolean => {
      const [from, to] = [join(real, path), join(this.folder, path)];
      const stats = lstatSync(from);
      const fits = path.split(sep)[0] === "attachments" || (files < maxFiles && bytes + stats.size <= maxBytes);
      if (!fits || !(stats.isFile() || stats.isDirectory())) return false;
      [bytes, files] = [bytes + stats.size, files + 1];
      if (stats.isFile()) {
        copyFileSync(from, to);
        utimesSync(to, stats.atime, stats.mtime);
      } else {
        mkdirSync(to);
        for (const name of readdirSync(from)) paths.push(join(path, name));
      }
      return true;
    };
    for (const path of paths) {
      try {
        if (!copy(path)) this.skipped.push(path);
      } catch {
        this.skipped.push(path);
      }
    }
  }
}
