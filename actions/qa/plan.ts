import type { ActionContext } from "../../src/index.js";
import { examplesIn } from "../checks/examples/index.js";
import { planTrial } from "../checks/usage.js";
import type { Project, Tests } from "../documents.js";
import { latestCode } from "../job.js";
import { ProjectFolder } from "../project/folder.js";
import { mainLanguage } from "../project/source.js";

/** The checks beside the tests: the request's examples, and how the engineer's result is run. */
export async function planChecks(
  ctx: ActionContext,
  project: Project,
  subjects: readonly string[],
): Promise<Required<Pick<Tests, "examples">> & Pick<Tests, "trial">> {
  const { request, origin } = project;
  const code = latestCode(ctx);
  const changed = code?.sources.map(({ file }) => file);
  // The example already runs the line that the search changed. More planning takes a small model longer than the fix.
  const onlyImports = code?.repair !== undefined;
  const folder = new ProjectFolder(ctx, project);
  return {
    examples: code?.examples ?? (await examplesIn(ctx, request, mainLanguage(subjects))),
    trial: changed && (await planTrial(ctx, folder, { request, changed, isNew: !origin, onlyImports })),
  };
}
