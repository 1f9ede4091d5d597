import { join, posix } from "node:path";
import type { ActionContext, Execution, Files, Program } from "../../src/index.js";
import type { Project } from "../documents.js";
import { git, linesOf } from "./git.js";

/** A project's files and programs. Neither can reach anything else in the workspace. */
export class ProjectFolder {
  readonly files: Files;
  readonly #ctx: ActionContext;
  readonly #project: Pick<Project, "root" | "folder">;

  constructor(ctx: ActionContext, project: Pick<Project, "root" | "folder">) {
    this.#ctx = ctx;
    this.#project = project;
    this.files = ctx.files.within(posix.join(project.root, project.folder));
  }

  /** On this machine. */
  get path(): string {
    return join(this.#ctx.workspace, this.#project.root, this.#project.folder);
  }

  /** The files that the project had before this job, as git knows them. */
  tracked(): Promise<string[]> {
    return this.#ctx.step("tracked files", async () => linesOf(await git(this.path, "ls-files", "-z")));
  }

  /** Undefined if it is not there, or is not text. */
  async read(path: string): Promise<string | undefined> {
    // Asked first, since that answer is recorded: a replay must not find a file that was written since.
    const reading = this.files.exists(path).then((isThere) => (isThere ? this.files.read(path) : undefined));
    return reading.catch((error) => (error?.code === "BAD_PATH" ? undefined : Promise.reject(error)));
  }

  exec(command: string, options: Pick<Program, "timeout" | "network" | "input"> = {}): Promise<Execution> {
    const { root, folder: cwd } = this.#project;
    return this.#ctx.exec({ command, root, cwd, env: { CI: "1" }, ...options });
  }
}
