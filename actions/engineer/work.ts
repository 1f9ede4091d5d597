import type { ActionContext } from "../../src/index.js";
import type { Example } from "../checks/examples/index.js";
import { type Project, prdData, type Repair } from "../documents.js";
import { latestOf } from "../job.js";
import type { Ability } from "../model.js";
import type { ProjectFolder } from "../project/folder.js";
import { bullets, sections } from "../text.js";

/** What every part of the engineer's work needs. */
export interface Work extends Ability {
  readonly ctx: ActionContext;
  readonly project: Project;
  readonly folder: ProjectFolder;
  /** Those of the request. */
  readonly examples: readonly Example[];
}

/** What came of one piece of work. */
export interface Outcome {
  readonly written: readonly string[];
  readonly summary: string;
  /** Why the engineer can do no more. */
  readonly stopped?: string;
  /** Set if the change was taken back, since it broke an example of the request. */
  readonly brokeExample?: boolean;
  readonly repair?: Repair;
}

/** The request and its requirements. Every prompt begins with this, so that a prompt cache can hold it. */
export function briefOf({ ctx, project }: Pick<Work, "ctx" | "project">): string {
  const requirements = latestOf(ctx, "WritePRD", prdData)?.requirements ?? [];
  return sections(
    `The request:\n${project.request}`,
    requirements.length > 0 && `The requirements:\n${bullets(requirements)}`,
  );
}
