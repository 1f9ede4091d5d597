import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { type GitOptions, git, gitBytes, unlessRefused } from "./git.js";

/** Installed packages and caches, as names of files and folders. They are never listed or committed. */
const generated =
  `node_modules .packages .copies .venv .tox .npm __pycache__ *.pyc *.egg-info .pytest_cache .mypy_cache .ruff_cache
  .hypothesis .coverage .nyc_output .eslintcache *.tsbuildinfo`.split(/\s+/);

export function isGenerated(path: string): boolean {
  return path
    .split("/")
    .some((name) => generated.some((each) => (each.startsWith("*") ? name.endsWith(each.slice(1)) : name === each)));
}

/** Whether no parent folder of the path is a symbolic link. The project's code may have linked one to anywhere. */
export function hasRealFolders(top: string, path: string): boolean {
  const parent = posix.dirname(path);
  if (parent === ".") return true;
  return hasRealFolders(top, parent) && lstatSync(join(top, parent), { throwIfNoEntry: false })?.isDirectory() === true;
}

/** Creates the parent folders of a path. False if a link or a file is in the way. */
export function makeFolders(top: string, path: string): boolean {
  const parent = posix.dirname(path);
  if (parent === ".") return true;
  if (makeFolders(top, parent) && !lstatSync(join(top, parent), { throwIfNoEntry: false }))
    mkdirSync(join(top, parent));
  return hasRealFolders(top, path);
}

export function fromNulList(text: string): string[] {
  return text.split("\0").filter(Boolean);
}

function toNulList(items: readonly string[]): string {
  return items.map((item) => `${item}\0`).join("");
}

/** By folder. Parallel steps share one `git init`, since a second would fail on the lock of the first. */
const initialising = new Map<string, Promise<void>>();

type Git = (args: readonly string[], input?: string) => Promise<string>;

/** The working repository. Paths are relative to its root. Nothing here is recorded, so use it within a step. */
export class Repository {
  readonly top: string;

  constructor(top: string) {
    this.top = top;
  }

  async initialise(...options: string[]): Promise<void> {
    await git(this.top, "init", "--quiet", "--template=", ...options);
    await git(this.top, "symbolic-ref", "HEAD", "refs/heads/main");
  }

  /** A folder that an action of the user's own has made may have no .git yet. */
  async initialiseIfMissing(): Promise<void> {
    const { top } = this;
    if (!initialising.has(top) && existsSync(top) && !existsSync(join(top, ".git")))
      initialising.set(
        top,
        this.initialise().finally(() => initialising.delete(top)),
      );
    await initialising.get(top);
  }

  /** It is told where .git is, so that it never works on a repository further up. */
  async bytes(args: readonly string[], { env, input }: GitOptions = {}): Promise<Buffer> {
    await this.initialiseIfMissing();
    return gitBytes(this.top, args, { input, env: { GIT_DIR: join(this.top, ".git"), ...env } });
  }

  async git(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.bytes(args, options)).toString().replace(/\n$/, "");
  }

  /** The tree that the work starts from. In a new project it is empty. */
  async base(): Promise<string> {
    return (await unlessRefused(this.git(["rev-parse", "--verify", "HEAD^{tree}"]))) ?? this.git(["mktree"]);
  }

  async filesOf(tree: string, within = "."): Promise<string[]> {
    return fromNulList(await this.git(["ls-tree", "-r", "-z", "--name-only", tree, "--", within]));
  }

  /** The files that are there and are not ignored. */
  async workingFiles(within: string): Promise<string[]> {
    const excluded = generated.map((name) => `--exclude=${name}`);
    const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", ...excluded, "--", within];
    const carried = this.carried();
    return fromNulList(await this.git(listing))
      .filter((path) => !carried.has(path) && this.#isFile(path))
      .sort();
  }

  /** The base with the working tree's version of these paths. */
  async treeWith(paths: readonly string[]): Promise<string> {
    const base = await this.base();
    if (paths.length === 0) return base;
    const [tracked, carried] = [new Set(await this.filesOf(base)), this.carried()];
    const wanted = paths.filter((path) => tracked.has(path) || !(isGenerated(path) || carried.has(path)));
    const [there, gone] = [wanted.filter((path) => this.#isFile(path)), wanted.filter((path) => !this.#isFile(path))];
    return this.#withIndex(base, async (git) => {
      if (gone.length > 0) await git(["update-index", "--force-remove", "-z", "--stdin"], toNulList(gone));
      await git(["update-index", "--add", "--replace", "-z", "--stdin"], toNulList(there));
      return git(["write-tree"]);
    });
  }

  /** Writes a tree and the copied generated files into a new folder. Git never writes through a link. */
  async checkOut(tree: string, folder: string): Promise<void> {
    mkdirSync(folder, { recursive: true });
    const carried = [...this.carried()].map(([path, blob]) => `100644 ${blob}\t${path}`);
    await this.#withIndex(tree, async (git) => {
      if (carried.length > 0) await git(["update-index", "-z", "--index-info"], toNulList(carried));
      await git([`--work-tree=${folder}`, "checkout-index", "--all", "--force"]);
    });
  }

  /** Gives a file the content that it has in the base, or removes it if it is new. */
  async restore(path: string): Promise<void> {
    const base = await this.base();
    if ((await this.filesOf(base, path)).includes(path))
      await this.#withIndex(base, (git) => git(["checkout-index", "--force", "--", path]));
    else if (this.#isFile(path)) rmSync(join(this.top, path));
  }

  /** The git-ignored files that were copied from the user's folder, each with its blob id. */
  carried(): Map<string, string> {
    return new Map(JSON.parse(this.note("carried") ?? "[]"));
  }

  /** Notes are kept in .git, where neither a model nor its code can change them. */
  note(name: string): string | undefined {
    const file = this.#own(name);
    return existsSync(file) ? readFileSync(file, "utf8") : undefined;
  }

  setNote(name: string, text: string | undefined): void {
    const file = this.#own(name);
    if (text === undefined) rmSync(file, { force: true });
    else {
      writeFileSync(`${file}.new`, text);
      renameSync(`${file}.new`, file);
    }
  }

  #own(name: string): string {
    return join(this.top, ".git", `troupe-${name}`);
  }

  #isFile(path: string): boolean {
    const stats = hasRealFolders(this.top, path) && lstatSync(join(this.top, path), { throwIfNoEntry: false });
    return stats ? stats.isFile() || stats.isSymbolicLink() : false;
  }

  /** A temporary index leaves the repository's own unchanged, and a lock that a kill leaves behind blocks nothing. */
  async #withIndex<T>(tree: string, use: (git: Git) => Promise<T>): Promise<T> {
    const env = { GIT_INDEX_FILE: this.#own(`index-${randomUUID()}`) };
    const git: Git = (args, input) => this.git(args, { env, input });
    try {
      await git(["read-tree", tree]);
      return await use(git);
    } finally {
      rmSync(env.GIT_INDEX_FILE, { force: true });
    }
  }
}
