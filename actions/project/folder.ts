import { join, posix } from "node:path";
import type { ActionContext, Execution, Files, Program } from "../../src/index.js";
import type { Project } from "../documents.js";
import { git } from "./git.js";
import { interfaceOf } from "./source.js";

/** A project's files and programs. Neither can reach anything else in the workspace. */
export class ProjectFolder {
  readonly files: Files;
  readonly #ctx: ActionContext;
  readonly #project: Pick<Project, "root" | "folder">;

  constructor(ctx: ActionContext, project: Pick<Project, "root" | "folder">) {
    this.#ctx = ctx;
    this.#project = project;
    this.files = ctx.files.within(project.root).within(project.folder);
  }

  /** Runs git at the repository's top. Further down, the project's code could have made a repository of its own. */
  git(...args: string[]): Promise<string> {
    return git(join(this.#ctx.workspace, this.#project.root), ...args);
  }

  /** A path as git knows it. */
  fromTop(path = "."): string {
    return posix.join(this.#project.folder, path);
  }

  /** The paths that a git command lists within the project. It must be given -z. */
  async listed(...args: string[]): Promise<string[]> {
    const paths = (await this.git(...args, "--", this.fromTop())).split("\0").filter(Boolean);
    return paths.map((path) => posix.relative(this.fromTop(), path));
  }

  /** The files that the project had before this job. */
  tracked(): Promise<string[]> {
    return this.#ctx.step("tracked files", () => this.listed("ls-files", "-z"));
  }

  /** Whether a change to this file can be made and committed: it is text, and no link. */
  async isPlainText(path: string): Promise<boolean> {
    const entry = await this.#ctx.step(`mode of ${path}`, () =>
      this.git("ls-files", "--stage", "--", this.fromTop(path)),
    );
    return entry.startsWith("100") && (await this.read(path)) !== undefined;
  }

  /** What other files need to know of these. */
  async interfacesOf(paths: readonly string[]): Promise<string[]> {
    const shown: string[] = [];
    for (const path of paths) {
      const code = await this.read(path);
      if (code !== undefined) shown.push(interfaceOf(path, code));
    }
    return shown;
  }

  /** Undefined if it is not there, or is not text. */
  read(path: string): Promise<string | undefined> {
    return this.readWhole(path).catch((error) => (error?.code === "BAD_PATH" ? undefined : Promise.reject(error)));
  }

  /** For a file that the work needs. Undefined only if it is not there, so that one which is not text is never replaced. */
  async readWhole(path: string): Promise<string | undefined> {
    // Asked first, since that answer is recorded: a replay must not find a file that was written since.
    return (await this.files.exists(path)) ? this.files.read(path) : undefined;
  }

  exec(command: string, options: Pick<Program, "timeout" | "network" | "input"> = {}): Promise<Execution> {
    const { root, folder: cwd } = this.#project;
    return this.#ctx.exec({ command, root, cwd, env: { CI: "1" }, ...options });
  }
}
