import { z } from "zod";
import type { Routes } from "../inspector/routes.js";
import { workflowForm } from "../workflow/edit/form.js";
import type { Checker } from "./checker.js";
import type { Project } from "./project.js";
import { WorkflowFiles } from "./workflow-files.js";

const fileSchema = z.object({ file: z.string().min(1).max(1000) });
const textSchema = fileSchema.extend({ text: z.string().max(1024 * 1024, "it is over the limit of 1 MB") });

/** The routes of the workflow editor. */
export function editorRoutes(project: Project, checker: Checker): Routes {
  const files = new WorkflowFiles(project);
  return {
    "GET /api/studio/workflow/form": () => [200, workflowForm()],
    "GET /api/studio/workflow": ({ query }) => [200, files.read(query(fileSchema).file)],
    async "PUT /api/studio/workflow"({ body }) {
      const { file, text, version } = await body(textSchema.extend({ version: z.string() }));
      const saved = files.save(file, text, version);
      const error = version
        ? `${file} was changed elsewhere, so it was not saved.`
        : `${file} exists already. Choose another name.`;
      return saved ? [200, saved] : [409, { error }];
    },
    async "POST /api/studio/workflow/check"({ body }) {
      const { file, text } = await body(textSchema);
      const path = project.resolve(file);
      const findings = await checker.check({ file: path, text, mayBeSubgraph: !project.isNamed(file) });
      // The file's own findings have no `file`.
      return [
        200,
        findings.map((each) => ({ ...each, file: each.file === path ? undefined : project.pathOf(each.file ?? "") })),
      ];
    },
  };
}
