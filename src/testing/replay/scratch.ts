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

const mostBytes = 64 * 1024 ** 2;
const mostFiles = 2000;

/** A temporary copy of a workspace, which today's code may read and spoil. */
export class Scratch {
  readonly folder: string;
  /** What the copy lacks. */
  readonly leftOut: string[] = [];
  readonly #root = realpathSync(mkdtempSync(join(tmpdir(), "troupe-replay-")));
  /** Ways to write a path in here, each with what it stands for. Longest first, as one may hold another. */
  readonly #spellings: [string, string][];

  constructor(workspace: string) {
    const real = existsSync(workspace) ? realpathSync(workspace) : workspace;
    // It lies as deep as the real one, so that a path which leads out of it can be translated too.
    const mirrorOf = (path: string): string => join(this.#root, path.replace(/^(\w):/, "$1"));
    this.folder = mirrorOf(real);
    this.#spellings = [[this.folder, workspace]];
    for (let at = real; at !== dirname(at); at = dirname(at)) {
      const [from, to] = [relative(".", mirrorOf(at)), relative(".", at)];
      this.#spellings.push([mirrorOf(at), at], [from, to || "."], [from + sep, to && to + sep]);
    }
    this.#spellings.push([this.#root, ""], [relative(".", this.#root), relative(".", sep)]);
    this.#spellings.sort(([a], [b]) => b.length - a.length);
    mkdirSync(this.folder, { recursive: true });
    if (existsSync(real)) this.#copy(real);
  }

  /** A text with the real paths in place of those in here. */
  asReal(text: string): string {
    return this.#spellings.reduce((all, [from, to]) => all.replaceAll(from, () => to), text);
  }

  remove(): void {
    rmSync(this.#root, { recursive: true, force: true });
  }

  /** The top comes first. No link is copied, since it could lead a write back to the real files. */
  #copy(real: string): void {
    let [bytes, files] = [0, 0];
    const paths = readdirSync(real);
    const copy = (path: string): boolean => {
      const [from, to] = [join(real, path), join(this.folder, path)];
      const stats = lstatSync(from);
      const fits = path.split(sep)[0] === "attachments" || (files < mostFiles && bytes + stats.size <= mostBytes);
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
        if (!copy(path)) this.leftOut.push(path);
      } catch {
        this.leftOut.push(path);
      }
    }
  }
}
