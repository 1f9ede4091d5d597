import { posix } from "node:path";
import { fileLanguage, isTest } from "../../project/source.js";
import type { Sources } from "./sources.js";
import { declaredCommands, type StartCommand, startCommandFor } from "./start-commands.js";

/** A program that a user would start. */
export interface EntryPoint extends StartCommand {
  readonly kind: "command" | "server" | "page";
  /** Its files, with the entry file first. */
  readonly files: readonly string[];
  readonly takesInput?: boolean;
  readonly needs?: "screen" | "terminal";
  /** The HTML files that it shows, and for a page the folder to serve. */
  readonly pages?: readonly string[];
  readonly root?: string;
}

const maxCommands = 2;
const maxPages = 5;
const listens =
  /\.listen\(|\bserve_forever\(|\buvicorn\.run\(|\brun_app\(|\bListenAndServe\(|\bserve\(\s*[{a]|\b(Flask|Bottle)\([\s\S]*\.run\(/;
const parsesArguments =
  /\bsys\.argv|\bimport argv|\b(argparse|optparse|docopt|getopts?)\b|\b(import|from) (click|typer|fire)\b|process\.argv(?!\[1\])|\bparseArgs\(|["'](commander|yargs|cac|meow)["'/]|\bos\.Args|\bflag\.Parse|env::args|\bclap\b|\bargv\[|\bmain\(String[\s\S]*\bargs(\[|\.length)|\bARGV\b|"\$\{?[1@]/;
const readsInput =
  /(?<![\w.])input\(|\b(sys|process)\.stdin|\bfileinput\b|\bcmdloop\(|["'](node:)?readline|readFileSync\((0|["']\/dev\/stdin)|\bos\.Stdin|\bstdin\(\)|System\.in\b|\b(scanf|fgets)\(|\bcin\b/;
const opensWindow =
  /^\s*(import|from) (tkinter|customtkinter|pygame|turtle|PyQt\d|PySide\d|wx|kivy|pyglet|arcade)\b|\bjavax\.swing\b/m;
const drivesTerminal = /^\s*(import|from) (curses|termios|textual|urwid)\b/m;
const usesBrowser = /\b(document|window)\.\w/;
const isManifest = /^(package\.json|pyproject\.toml|requirements\.txt|go\.mod|Cargo\.toml)$/;

/** Whether a file is a tool for the project's developers, and not for its users. */
export function isAuxiliary(path: string): boolean {
  const folders = /(^|\/)(\.[^/]+|docs?|examples?|bench(marks?)?|fixtures|migrations|vendor|coverage)\//;
  return (
    isTest(path) ||
    folders.test(path) ||
    /(^|\/)(setup|conftest|noxfile)\.py$|(^|\/)\.|\.(config|conf|d)\.\w+$/.test(path)
  );
}

/** The HTML files that are whole pages. */
export function pagesIn(sources: Sources): string[] {
  const rank = (path: string): number => 2 * path.split("/").length - Number(posix.basename(path) === "index.html");
  return sources.paths
    .filter((path) => /\.html?$/.test(path) && !isAuxiliary(path))
    .filter((path) => /<(!doctype|html|body|script)\b/i.test(sources.code(path)))
    .sort((a, b) => rank(a) - rank(b));
}

/**
 * The programs that a change can affect, and the changed files of a library. `skipped` are the programs over the
 * limits. With `onlyImports`, a command counts only if its entry file has changed.
 */
export function findEntryPoints(
  sources: Sources,
  changed: readonly string[],
  isNew: boolean,
  onlyImports = false,
): { entries: EntryPoint[]; modules: string[]; skipped: string[] } {
  const pages = pagesIn(sources);
  const inPages = sources.reach(pages);
  const own = sources.paths.filter((path) => fileLanguage(path) && !isAuxiliary(path));
  const isForBrowser = (path: string): boolean =>
    /\.[cm]?[jt]sx?$/.test(path) &&
    (inPages.includes(path) ||
      (pages.length > 0 && usesBrowser.test(sources.code(path)) && !listens.test(sources.code(path))));

  const declared = declaredCommands(sources);
  const inDeclared = sources.reach(declared.flatMap(({ file }) => file ?? []));
  const starts = own
    .filter((path) => !inDeclared.includes(path) && !isForBrowser(path))
    .flatMap((path) => startCommandFor(path, sources) ?? [])
    .map((start) => toEntryPoint(start, sources, pages));
  // A file that another program imports is part of that program. If two import each other, the first is kept.
  const isPartOf = (one: EntryPoint, other: EntryPoint): boolean =>
    other !== one && other.files.includes(one.file as string);
  const found = starts
    .filter((one, at) => !starts.some((other, index) => isPartOf(one, other) && (index < at || !isPartOf(other, one))))
    .filter((entry) => isProgram(entry, sources, isNew, changed));

  const all = [...declared.map((start) => toEntryPoint(start, sources, pages)), ...found].filter(
    ({ file }, at, list) => !file || list.findIndex((other) => other.file === file) === at,
  );
  const skippedPages: string[] = [];
  if (!all.some(({ kind }) => kind === "server")) {
    // An HTML file that a program names is its template or its output.
    const plain = pages.filter(
      (path) => !/\{%|<%|<\?php/.test(sources.code(path)) && !all.some(({ files }) => files.includes(path)),
    );
    const affected = plain.filter((path) => isNew || sources.reach([path]).some((each) => changed.includes(each)));
    if (affected.length > 0) all.unshift(toPageEntry(affected.slice(0, maxPages), sources));
    skippedPages.push(...affected.slice(maxPages));
  }

  const work = changed.filter((path) => !isAuxiliary(path) && !/\.(md|rst)$/.test(path));
  const isAffected = ({ file, files, kind }: EntryPoint): boolean =>
    work.some(
      (path) => files.includes(path) || (kind !== "page" && (!file || isManifest.test(path) || !canBeTraced(file))),
    );
  const affected = all
    .filter((entry) => isNew || isAffected(entry))
    .filter(({ kind, file = "" }) => !onlyImports || kind !== "command" || changed.includes(file));
  const isPageChanged = isNew || inPages.some((path) => changed.includes(path));
  const commands = affected.filter(({ kind }) => kind === "command");
  const isChanged = ({ file }: EntryPoint): number => Number(!isNew && changed.includes(file ?? ""));
  const entries = [
    ...affected
      .filter(({ kind }) => kind !== "command")
      .slice(0, 1)
      .map((entry) => (isPageChanged ? entry : { ...entry, pages: [] })),
    ...commands.sort((a, b) => isChanged(b) - isChanged(a)).slice(0, maxCommands),
  ];
  // A framework finds its files by their location, and compiles them in its own way.
  const isBundled = entries.some(({ file, kind }) => kind === "server" && !file);
  const modules = own.filter(
    (path) =>
      changed.includes(path) &&
      /\.(py|[cm]?[jt]s)$/.test(path) &&
      !isBundled &&
      !isForBrowser(path) &&
      !all.some(({ file }) => file === path) &&
      !entries.some(({ files }) => files.includes(path)),
  );
  const left = affected.filter(
    ({ start, file }) => !entries.some((each) => each.start === start && each.file === file),
  );
  return { entries, modules, skipped: [...left.map(({ start, file }) => start || (file ?? "")), ...skippedPages] };
}

function canBeTraced(file: string): boolean {
  return /^(python|javascript|typescript|bash)$/.test(fileLanguage(file) ?? "javascript");
}

/** A library file may end with a demo, or call something when it loads. */
function isProgram(entry: EntryPoint, sources: Sources, isNew: boolean, changed: readonly string[]): boolean {
  const file = entry.file as string;
  if (!isNew && /^(scripts?|tools|ci)\/|\.sh$/.test(file) && !changed.includes(file)) return false;
  if (entry.kind === "server" || entry.takesInput || entry.needs || file.endsWith("__main__.py")) return true;
  return isNew && !/^(export|module\.exports)\b/m.test(sources.code(file));
}

function toEntryPoint(start: StartCommand, sources: Sources, pages: readonly string[]): EntryPoint {
  const { file, is } = start;
  const files = sources.reach(file ? [file] : []);
  const code = files.filter((path) => path === file || fileLanguage(path));
  const isIn = (pattern: RegExp, paths = code): boolean => paths.some((path) => sources.matches(path, pattern));
  // A command may have a server among its parts.
  if (is === "server" || isIn(listens, code.slice(0, 1)) || (isIn(listens) && !isIn(parsesArguments)))
    return {
      ...start,
      kind: "server",
      files: sources.reach([...files, ...pages]),
      pages,
      takesInput: isIn(parsesArguments, code.slice(0, 1)),
    };
  const needs =
    is === "window" || isIn(opensWindow, code.slice(0, 6))
      ? "screen"
      : isIn(drivesTerminal, code.slice(0, 1))
        ? "terminal"
        : undefined;
  // Only a package's __main__ commonly leaves argument parsing to another file of a large project.
  const near = code.slice(0, start.name || file?.endsWith("__main__.py") || code.length <= 12 ? undefined : 1);
  return { ...start, kind: "command", files, needs, takesInput: isIn(parsesArguments, near) || isIn(readsInput, near) };
}

function toPageEntry(pages: readonly string[], sources: Sources): EntryPoint {
  const first = pages[0] as string;
  const folder = posix.dirname(first);
  const fromTop = [...sources.code(first).matchAll(/\b(?:src|href)=["']\/([\w./-]+)/g)];
  const root = fromTop.some(([, path]) => sources.has(`${folder}/${path}`)) ? folder : ".";
  const within = pages.filter((path) => root === "." || path.startsWith(`${root}/`));
  return { kind: "page", start: "", file: first, root, pages: within, files: sources.reach(within) };
}
