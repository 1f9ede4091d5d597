import type { InspectorOptions } from "../inspector/watched-run.js";
import type { Store } from "../store/store.js";
import type { Project } from "./project.js";
import type { Runner } from "./runs/job.js";

/** What the studio's routes work with. */
export interface Studio extends InspectorOptions {
  readonly project: Project;
  /** From `--store`: where new runs are saved, in place of a folder. */
  readonly store?: Store;
  /** From `--var`, for every workflow. */
  readonly vars?: Readonly<Record<string, unknown>>;
  readonly runner: Runner;
}
