import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { softwareCompany } from "troupe/roles";
import { z } from "zod";
import type { Arm } from "./attempt.js";
import { git } from "./git.js";

const reportSchema = z.object({ status: z.string(), directory: z.string(), branch: z.string().optional() });

/** It is graded on the branch that its report names, whether or not it checked that out. */
export const company: Arm = {
  projectIn: (workspace) => resolve(workspace, "../project"),

  team: ({ repository }, project) =>
    softwareCompany(repository ? { projectPath: project } : { projectName: "project" }),

  async delivered(history, { project, workspace }) {
    const report = reportSchema.safeParse(history.at(-1)?.data).data;
    if (!report) return { folder: project };
    const folder = resolve(realpathSync(workspace), report.directory);
    if (report.branch !== undefined) {
      await git(folder, "switch", "--quiet", "--discard-changes", report.branch);
      // Ignored files stay, since installed packages are among them.
      await git(folder, "clean", "--quiet", "--force", "-d", "--exclude=node_modules", "--exclude=.packages");
    }
    return { folder, verdict: report.status };
  },
};
