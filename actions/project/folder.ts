import { isUtf8 } from "node:buffer";
import { delimiter, join, posix } from "node:path";
import { type ActionContext, type Execution, type Files, type Program, TroupeError } from "../../src/index.js";
import type { Project } from "../documents.js";
import { unlessRefused } from "./git.js";
import { fromNulList, Repository } from "./repository.js";
import { summarizeInterface } from "./source.js";

type Place = Pick<Project, "root" | "folder">;

/** For a copy: the root of the repository that it was made from, and the tree that it holds. */
interface Source {
  readonly root: string;
  readonly tree: string;
}

const onlyTracked = ["--no-renames", "--diff-filter=a", "--ignore-submodules"];
const importable = [".", "src", ".packages"];

/** Access to a project's files and programs, isolated from the rest of the workspace. */
export class ProjectFolder {
  readonly files: Files;
  readonly ctx: ActionContext;
  readonly place: Place;
  readonly #source: Source | undefined;

  constructor(ctx: ActionContext, { root, folder }: Place, source?: Source) {
    this.ctx = ctx;
    this.place = { root, folder };
    this.#source = source;
    this.files = ctx.files.within(root).within(folder);
  }

  get repository(): Repository {
    if (!this.#source) return this.#history;
    throw new TroupeError("INVALID_ARGUMENT", "A copy for checks has no git. Use the project's own folder.");
  }

  /** For reading committed content, which a copy may do too. */
  get #history(): Repository {
    return new Repository(join(this.ctx.workspace, (this.#source ?? this.place).root));
  }

  /** Runs git at the repository root. In a subfolder, the project's code could have created another repository. */
  git(...args: string[]): Promise<string> {
    return this.repository.git(args);
  }

  /** A path relative to the repository root. */
  fromTop(path = "."): string {
    const joined = posix.join(this.place.folder, path);
    if (!posix.isAbsolute(path) && !/(^|\/)(\.\.|\.git)(\/|$)/i.test(path)) return joined;
    throw new TroupeError("BAD_PATH", `The path ${JSON.stringify(path)} is not one of the project's files.`);
  }

  #fromHere(paths: readonly string[]): string[] {
    return paths.map((path) => posix.relative(this.fromTop(), path));
  }

  /** The paths that a git command lists within the project. It must be given -z. */
  async listed(...args: string[]): Promise<string[]> {
    return this.#fromHere(fromNulList(await this.git(...args, "--", this.fromTop())));
  }

  /** The files that the project had before this job. */
  tracked(): Promise<string[]> {
    return this.ctx.step("tracked files", async () =>
      this.#fromHere(await this.#history.filesOf(await this.#history.base(), this.fromTop())),
    );
  }

  /** Its files as they would be committed: none that is ignored, installed or a cache. */
  paths(): Promise<string[]> {
    return this.ctx.step("paths", async () => {
      const [tree, within] = [this.#source?.tree, this.fromTop()];
      return this.#fromHere(await (tree ? this.#history.filesOf(tree, within) : this.repository.workingFiles(within)));
    });
  }

  /** The tracked files that differ from the base commit, or are gone. */
  changed(): Promise<string[]> {
    return this.ctx.step("changed files", async () =>
      this.listed("diff", "--name-only", "-z", ...onlyTracked, await this.repository.base()),
    );
  }

  /** A unified diff of these paths against the base commit, new files included. */
  diff(paths: readonly string[], context = 3): Promise<string> {
    return this.ctx.step("diff", async () => {
      const { repository, place } = this;
      const trees = [await repository.base(), await repository.treeWith(paths.map((path) => this.fromTop(path)))];
      return this.git(
        "diff-tree",
        "--patch",
        `--unified=${context}`,
        ...(place.folder ? [`--relative=${place.folder}/`] : []),
        ...trees,
      );
    });
  }

  /** A file as the base commit has it, read as `read` would. Undefined if it is not there, or is not text. */
  async readBase(path: string): Promise<string | undefined> {
    const text = await this.ctx.step(`base of ${path}`, async () => {
      const bytes = await unlessRefused(this.#history.bytes(["cat-file", "--filters", `HEAD:${this.fromTop(path)}`]));
      return bytes && isUtf8(bytes) && !bytes.includes(0) ? new TextDecoder().decode(bytes) : null;
    });
    return text ?? undefined;
  }

  /** Restores a file from the base commit. A new file is removed. */
  restore(path: string): Promise<void> {
    return this.ctx.step(`restore ${path}`, () => this.repository.restore(this.fromTop(path)));
  }

  /** Whether a change to this file can be made and committed: it is text, and no link. */
  async isPlainText(path: string): Promise<boolean> {
    const entry = await this.ctx.step(`mode of ${path}`, () =>
      this.git("ls-files", "--stage", "--", this.fromTop(path)),
    );
    return entry.startsWith("100") && (await this.read(path)) !== undefined;
  }

  /** The interfaces of these files. */
  async interfacesOf(paths: readonly string[]): Promise<string[]> {
    const shown: string[] = [];
    for (const path of paths) {
      const code = await this.read(path);
      if (code !== undefined) shown.push(summarizeInterface(path, code));
    }
    return shown;
  }

  /** Undefined if it is not there, or is not text. */
  read(path: string): Promise<string | undefined> {
    return this.readWhole(path).catch((error) => (error?.code === "BAD_PATH" ? undefined : Promise.reject(error)));
  }

  /** For a required file. Undefined only if it is missing, so that a binary file is never overwritten. */
  async readWhole(path: string): Promise<string | undefined> {
    // Check first, since the result is recorded: a resume must not see a file that was written later.
    return (await this.files.exists(path)) ? this.files.read(path) : undefined;
  }

  /** Runs a shell line, or a program with its arguments, with the project's code and packages on its paths. */
  async exec(
    command: string | readonly string[],
    options: Pick<Program, "timeout" | "network" | "loopback" | "input" | "env" | "maxOutput"> & {
      installer?: "npm" | "pip";
    } = {},
  ): Promise<Execution> {
    const { root, folder: cwd } = this.place;
    // Do this before any program runs, since it could otherwise create a .git with its own config.
    if (!this.#source) await this.repository.initialiseIfMissing();
    // Also as absolute sandbox paths, for a program that starts in another folder.
    const PYTHONPATH = [...importable, ...importable.map((path) => posix.join("/workspace", cwd, path))].join(
      delimiter,
    );
    return this.ctx.exec({ command, root, cwd, ...options, env: { CI: "1", PYTHONPATH, ...options.env } });
  }
}
