import type { TargetView } from "../../inspector/control-view.js";
import { TroupeError } from "../../util/errors.js";
import { isYamlName, type Project } from "../project.js";
import { Job, type Runner } from "./job.js";

/** Throws unless the studio has loaded this file, and it is still below its folder. */
export function assertLoaded(project: Project, file: string): void {
  project.resolve(file);
  if (project.files().some(({ path }) => path === file)) return;
  throw new TroupeError("INVALID_ARGUMENT", `${file} is not loaded. Name it when you start the studio.`);
}

interface Loaded {
  view: TargetView;
  revision: string;
  job: Job | undefined;
}

/** What the project's files export. Each is loaded again once any source file has changed. */
export class Targets {
  readonly #project: Project;
  readonly #runner: Runner;
  readonly #loaded = new Map<string, Loaded>();
  #isClosed = false;

  constructor(project: Project, runner: Runner) {
    this.#project = project;
    this.#runner = runner;
  }

  /** It does not wait. With `file`, only that one. */
  list(file?: string): TargetView[] {
    if (file !== undefined) assertLoaded(this.#project, file);
    const paths = file === undefined ? this.#project.files().map(({ path }) => path) : [file];
    const revision = this.#project.revision();
    const stale = paths.filter((path) => this.#loaded.get(path)?.revision !== revision && this.#isInside(path));
    // Workflows have no code that could end the process, so they share one.
    const groups = [stale.filter(isYamlName), ...stale.flatMap((path) => (isYamlName(path) ? [] : [[path]]))];
    for (const group of groups) if (group.length > 0 && !this.#isClosed) this.#load(group, revision);
    return paths.map((path) => {
      const { view, job } = this.#loaded.get(path) as Loaded;
      return { ...view, isLoading: job !== undefined };
    });
  }

  /** Has the next `list` load it again, as after a change outside the folder. */
  forget(file: string): void {
    const loaded = this.#loaded.get(file);
    if (loaded) loaded.revision = "";
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#loaded.values()].map(({ job }) => job?.kill("The studio has ended.")));
  }

  /** A file may have become a link since the start. */
  #isInside(path: string): boolean {
    try {
      return Boolean(this.#project.resolve(path));
    } catch (error) {
      this.#loaded.set(path, { view: { path, error: (error as Error).message }, revision: "", job: undefined });
      return false;
    }
  }

  #load(files: readonly string[], revision: string): void {
    const { script, flags } = this.#runner;
    const settle = (view: TargetView): void => {
      if (this.#loaded.get(view.path)?.job === job) this.#loaded.set(view.path, { view, revision, job: undefined });
    };
    const job = new Job(script, { kind: "describe", files, flags }, (message) => {
      if (message.type === "described") settle(message.view);
    });
    const earlier = new Set(files.map((path) => this.#loaded.get(path)?.job));
    for (const path of files) this.#loaded.set(path, { view: this.#loaded.get(path)?.view ?? { path }, revision, job });
    for (const { job: needed } of this.#loaded.values()) earlier.delete(needed);
    for (const old of earlier) void old?.kill("The file has changed.");
    void job.ended.then(({ error = "It could not be loaded." }) => {
      for (const path of files) settle({ path, error });
    });
  }
}
