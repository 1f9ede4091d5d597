import { z } from "zod";
import { fileTools, type Tool, type ToolContext, TroupeError, tool } from "../../src/index.js";

import { projectFile } from "../documents.js";
import { readSettings, writtenSoFar } from "../job.js";
import { installPackages } from "../packages/install.js";
import type { ProjectFolder } from "../project/folder.js";
import { lossOf } from "../project/loss.js";
import { describeLoss } from "../project/revise.js";
import { fileLanguage } from "../project/source.js";
import { sections } from "../text.js";
import type { Work } from "./work.js";

/** What the engineer wrote, and what its commands left behind. */
type List = "written" | "left";

const pathsSchema = z.array(z.string());

/** Stored on disk, since a resumed run skips the tool calls that it has recorded. */
function readPathList({ repository }: ProjectFolder, list: List): string[] {
  return pathsSchema.parse(JSON.parse(repository.note(list) ?? "[]"));
}

export function addToPathList(folder: ProjectFolder, paths: readonly string[], list: List = "written"): void {
  folder.repository.setNote(list, JSON.stringify([...new Set([...readPathList(folder, list), ...paths])]));
}

/**
 * The files that differ from the base commit. `own` are the work: source code, and what a file tool wrote. `unclear` are
 * others that a command made or changed, which may be only the output of a trial.
 */
export async function changesIn({ ctx, folder }: Work): Promise<{ own: string[]; unclear: string[] }> {
  const [written, left] = await ctx.step("noted files", () => [
    readPathList(folder, "written"),
    readPathList(folder, "left"),
  ]);
  const known = new Set([...(written ?? []), ...writtenSoFar(ctx)]);
  const tracked = new Set(await folder.tracked());
  const added = (await folder.paths()).filter((path) => !tracked.has(path));
  const all = [...(await folder.changed()), ...added].filter((path) => projectFile.safeParse(path).success);
  const isOwn = (path: string): boolean =>
    known.has(path) || (fileLanguage(path) !== undefined && !/(^|\/)(dist|build|out|coverage)\//.test(path));
  return { own: all.filter(isOwn), unclear: all.filter((path) => !isOwn(path) && !left?.includes(path)) };
}

/** Tools that can access only the project. */
export function toolsFor(work: Work): Tool[] {
  const { ctx, project, folder, room } = work;
  const maxOutput = Math.max(Math.floor(room / 5), 2000);
  const files = fileTools(project.root, project.folder).map((each) => ({
    ...(/^(write|edit)_/.test(each.name) ? withLossCheck(each, work) : each),
    maxOutput,
  }));
  if (!readSettings(ctx).runTests) return files;
  const run = tool({
    name: "run_command",
    description:
      "Runs a shell command in the project's folder, and gives its exit code and output. Files last; processes and /tmp do not. Install packages with install_packages.",
    input: z.object({ command: z.string() }),
    timeout: Infinity,
    maxOutput,
    async run({ command }) {
      const { exitCode, stdout, stderr, stoppedBy } = await folder.exec(command);
      const end = stoppedBy ? `It was stopped at the limit on ${stoppedBy}.` : `Exit code ${exitCode}.`;
      return sections(end, stdout.trimEnd(), stderr.trimEnd());
    },
  });
  const install = tool({
    name: "install_packages",
    description:
      "Adds packages to the project's manifest, pins their versions and installs them. With none, installs what the manifest lists.",
    input: z.object({
      packages: z.array(z.string()).default([]),
      dev: z.boolean().default(false).describe("true if only tests and builds need them"),
    }),
    timeout: Infinity,
    async run({ packages, dev }) {
      const { written, evidence } = await installPackages(folder, { add: packages, dev });
      addToPathList(folder, written);
      return evidence ? sections(evidence.summary, evidence.output) : "All is installed.";
    },
  });
  return [...files, run, install];
}

/** Records what is written, and refuses a new version of a file that omits code. An edit must quote what it removes. */
function withLossCheck(write: Tool, { folder, project }: Work): Tool {
  return {
    ...write,
    async run(args: { path: string; content?: string }, ctx: ToolContext) {
      const path = projectFile.safeParse(args.path).data;
      const isUsers = path !== undefined && (await folder.readBase(path)) !== undefined;
      const before = path === undefined ? undefined : await folder.readWhole(path);
      const loss =
        before === undefined || args.content === undefined
          ? undefined
          : lossOf(before, args.content, project.request, isUsers);
      if (loss && (isUsers || loss.isElided))
        throw new TroupeError("TOOL_FAILED", `${describeLoss(args.path, loss)}. To remove code, use edit_file.`);
      const result = await write.run(args as never, ctx);
      addToPathList(folder, [path ?? args.path]);
      return result;
    },
  };
}
