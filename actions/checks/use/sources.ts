import { readFileSync, realpathSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import type { ProjectFolder } from "../../project/folder.js";

const maxFileSize = 500_000;
const scriptEndings = ["", ".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cjs", "/index.ts", "/index.js"];

/** A project's files and their dependencies. It reads the disk, so create and use it within one step. */
export class Sources {
  readonly paths: readonly string[];
  readonly #known: ReadonlySet<string>;
  readonly #byName = new Map<string, string[]>();
  readonly #top: string;
  readonly #code = new Map<string, string>();
  readonly #matches = new Map<string, boolean>();
  readonly #uses = new Map<string, string[]>();

  constructor({ ctx, place }: ProjectFolder, paths: readonly string[]) {
    this.#top = join(realpathSync(ctx.workspace), place.root, place.folder);
    this.paths = paths;
    this.#known = new Set(paths);
    for (const path of paths)
      this.#byName.set(posix.basename(path), [...(this.#byName.get(posix.basename(path)) ?? []), path]);
  }

  has(path: string): boolean {
    return this.#known.has(path);
  }

  /** Empty for anything but a regular file of the project. A symbolic link could point anywhere. */
  text(path: string): string {
    const place = join(this.#top, path);
    const stats = this.has(path) ? statSync(place, { throwIfNoEntry: false }) : undefined;
    if (!stats?.isFile() || stats.size > maxFileSize || realpathSync(place) !== place) return "";
    return new TextDecoder().decode(readFileSync(place)).replaceAll("\r\n", "\n");
  }

  /** Its text without whole-line comments and Python docstrings. */
  code(path: string): string {
    // Also match and keep a string that starts mid-line, or its end would look like the start of a docstring.
    const comments = path.endsWith(".py")
      ? /^[ \t]*r?("""|''')[\s\S]*?\1|^[ \t]*#.*|(?<kept>("""|''')[\s\S]*?\3)/gm
      : /<!--[\s\S]*?-->|^[ \t]*\/\*[\s\S]*?\*\/|^[ \t]*\/\/.*|(?<kept>(?!))/gm;
    if (!this.#code.has(path)) this.#code.set(path, this.text(path).replace(comments, "$<kept>"));
    return this.#code.get(path) as string;
  }

  /** Cached, since many programs share a file. */
  matches(path: string, pattern: RegExp): boolean {
    const key = `${path}\0${pattern.source}`;
    if (!this.#matches.has(key)) this.#matches.set(key, pattern.test(this.code(path)));
    return this.#matches.get(key) as boolean;
  }

  /** The files that a file imports, or names in quotes. */
  uses(path: string): string[] {
    if (!this.#uses.has(path)) {
      const isCode = /\.(py|[cm]?[jt]sx?|html?|css|vue|svelte)$|(^|\/)[^.]+$/.test(path);
      const found = isCode ? [...(path.endsWith(".py") ? this.#imported(path) : []), ...this.#named(path)] : [];
      this.#uses.set(
        path,
        [...new Set(found)].filter((each) => each !== path),
      );
    }
    return this.#uses.get(path) as string[];
  }

  /** These files and their transitive dependencies, nearest first. */
  reach(paths: readonly string[]): string[] {
    const reached = new Set(paths);
    for (const path of reached) for (const used of this.uses(path)) reached.add(used);
    return [...reached];
  }

  /** The source file of a script, which may be named without its extension or by its compiled name. */
  script(path: string): string | undefined {
    const stem = posix.normalize(path).replace(/\.[cm]?jsx?$/, "");
    const built = /^(dist|build|out|lib)\//;
    return [posix.normalize(path), stem, stem.replace(built, "src/"), stem.replace(built, "")]
      .flatMap((each) => scriptEndings.map((ending) => each + ending))
      .find((each) => this.has(each));
  }

  /** The files of a Python module and of the packages that it is in. */
  module(name: string, roots: readonly string[] = [".", "src"]): string[] {
    const parts = name.split(".").filter(Boolean);
    const stems = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
    return roots
      .flatMap((root) =>
        stems.flatMap((stem) => [posix.join(root, stem, "__init__.py"), posix.join(root, `${stem}.py`)]),
      )
      .filter((path) => this.has(path));
  }

  #imported(path: string): string[] {
    const statements = /^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|.*)/gm;
    return [...this.code(path).matchAll(statements)].flatMap(([, dots = "", from = "", names = ""]) => {
      const folder = posix.dirname(path);
      const roots = dots ? [posix.join(folder, "../".repeat(dots.length - 1))] : [".", "src", folder];
      return names.split(",").flatMap((name) => this.module(`${from}.${/[\w.]+/.exec(name)?.[0] ?? ""}`, roots));
    });
  }

  #named(path: string): string[] {
    const names = /["'`]([\w@~./-]+)(?:\?[\w=.&]*)?(?=["'`])|\b(?:src|href)=([\w./-]+)/g;
    return [...this.code(path).matchAll(names)].flatMap(([, inQuotes, bare]) => {
      const name = (inQuotes ?? bare) as string;
      const target = /^[@~]\//.test(name) ? `src/${name.slice(2)}` : posix.join(posix.dirname(path), name);
      const exact = /^(\.\.?|[@~])\//.test(name) ? this.script(target) : undefined;
      if (exact || !/\.\w+$/.test(name)) return exact ?? [];
      return this.has(target) ? target : (this.#byName.get(posix.basename(name)) ?? []);
    });
  }
}
