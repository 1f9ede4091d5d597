import type { ActionContext } from "../../src/index.js";
import type { Example } from "../checks/examples/index.js";
import { type Project, prdData, type Repair } from "../documents.js";
import { latestData } from "../job.js";
import type { ModelCapability } from "../model.js";
import type { ProjectFolder } from "../project/folder.js";
import { bullets, sections } from "../text.js";

/** The context that all of the engineer's functions share. */
export interface Work extends ModelCapability {
  readonly ctx: ActionContext;
  readonly project: Project;
  readonly folder: ProjectFolder;
  /** The examples in the request. */
  readonly examples: readonly Example[];
}

/** The result of one piece of work. */
export interface WorkResult {
  readonly written: readonly string[];
  readonly summary: string;
  /** Why the engineer cannot continue. */
  readonly stopped?: string;
  /** Set if the change was reverted, since it broke an example of the request. */
  readonly brokeExample?: boolean;
  readonly repair?: Repair;
}

/** The request and its requirements. Every prompt begins with this, so that a prompt cache can hold it. */
export function buildBrief({ ctx, project }: Pick<Work, "ctx" | "project">): string {
  const requirements = latestData(ctx, "WritePRD", prdData)?.requirements ?? [];
  return sections(
    `The request:\n${project.request}`,
    requirements.length > 0 && `The requirements:\n${bullets(requirements)}`,
  );
}
