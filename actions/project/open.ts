import { constants, cpSync, existsSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { type ActionContext, filePath, TroupeError } from "../../src/index.js";
import type { Project } from "../documents.js";
import { knownProject, readSettings, requestText } from "../job.js";
import { ProjectFolder } from "./folder.js";
import { copyGeneratedFiles } from "./generated-files.js";
import { git, unlessRefused } from "./git.js";
import { Repository } from "./repository.js";
import { savedDocument } from "./save.js";
import { fileLanguage } from "./source.js";

/** A few words as a name that suits a folder, a package and a branch. */
export function slugify(text: string, separator: string): string {
  const words =
    text
      .normalize("NFKD")
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  const slug = words.slice(0, 5).join(separator).slice(0, 40).replace(/[_-]$/, "");
  return filePath.safeParse(slug).data ?? "project";
}

/** Throws early, before any model call, for problems that would stop the work later. */
export async function checkSetUp(ctx: ActionContext): Promise<void> {
  const { projectName, projectPath, runTests, implement, reqaFile } = readSettings(ctx);
  const refuse = (message: string): TroupeError => new TroupeError("INVALID_ARGUMENT", message);
  const problem = projectName && filePath.safeParse(projectName).error?.issues[0]?.message;
  if (problem) throw refuse(`The project name ${problem}.`);
  if (reqaFile && !projectPath)
    throw refuse("reqaFile (--reqa-file) is a file of an existing project. Give its projectPath (--project-path) too.");
  await git(".", "--version");
  if (!runTests || !implement) return;
  // In PowerShell the checks would fail on correct code, and start rounds of fixes that cost money.
  if (process.platform === "win32") {
    const remedy = "Run Troupe inside WSL 2, or go without tests with --no-run-tests.";
    throw new TroupeError("NO_SANDBOX", `The checks of a project need a POSIX shell, which Windows lacks. ${remedy}`);
  }
  await ctx.exec({ command: "echo The sandbox works." }).catch((error) => {
    if (error?.code !== "NO_SANDBOX") throw error;
    throw new TroupeError("NO_SANDBOX", `${error.message} To go without tests, start a new run with --no-run-tests.`, {
      cause: error,
    });
  });
}

/** The project of this job. The first call opens it: as a copy of the existing project, or in a new folder. */
export async function ensureProject(ctx: ActionContext): Promise<Project> {
  return knownProject(ctx) ?? checkSetUp(ctx).then(() => openProject(ctx));
}

/** Call `checkSetUp` first. */
export async function openProject(ctx: ActionContext, suggestedName?: string): Promise<Project> {
  const { projectName, projectPath } = readSettings(ctx);
  const request = requestText(ctx);
  if (projectPath) return copyProject(ctx, projectPath, request);
  const name = projectName ?? slugify(suggestedName ?? request, "_");
  const root = await ctx.files.createFolder(name);
  await ctx.step("git init", () => new Repository(join(ctx.workspace, root)).initialise());
  return { name: basename(name), request, root, folder: "", docs: "docs" };
}

async function inspect(given: string, workspace: string) {
  const refuse = (what: string): TroupeError =>
    new TroupeError("INVALID_ARGUMENT", `The project path ${given} ${what}`);
  if (!statSync(given, { throwIfNoEntry: false })?.isDirectory()) throw refuse("is not a folder. Check the path.");
  const path = realpathSync(given);
  if (!(await unlessRefused(git(path, "ls-tree", "HEAD", "--", "."))))
    throw refuse(
      'has no files that git has committed, so a change could not be told from your work. In it, run "git init", "git add -A" and "git commit".',
    );
  const top = await git(path, "rev-parse", "--show-toplevel");
  if (await unlessRefused(git(top, "rev-parse", "--verify", "refs/heads/troupe")))
    throw refuse('has a branch named "troupe", so none can be named "troupe/...". Rename it.');
  return {
    name: basename(path),
    folder: (await git(path, "rev-parse", "--show-prefix")).replace(/\/$/, ""),
    path: relative(realpathSync(workspace), top),
    base: await git(top, "rev-parse", "HEAD"),
    head: await git(top, "rev-parse", "--symbolic-full-name", "HEAD"),
    hadChanges: (await git(path, "status", "--porcelain", "--untracked-files=no", "--", ".")) !== "",
  };
}

/** The work is done on a copy of the last commit, so neither a model nor its code ever touches the user's own files. */
async function copyProject(ctx: ActionContext, given: string, request: string): Promise<Project> {
  const { name, folder, ...origin } = await ctx.step("inspect", () => inspect(given, ctx.workspace));
  const root = await ctx.files.createFolder(`.copies/${slugify(name, "_")}`);
  await ctx.step("copy", async () => {
    const [from, to] = [resolve(realpathSync(ctx.workspace), origin.path), join(ctx.workspace, root)];
    await new Repository(to).initialise(...(origin.base.length === 64 ? ["--object-format=sha256"] : []));
    await git(to, "fetch", "--quiet", "--no-tags", "--depth=1", "--update-shallow", from, origin.base);
    await git(to, "reset", "--quiet", "--hard", origin.base);
    // Its tests need them, and git does not have them.
    for (const installed of new Set(["node_modules", join(folder, "node_modules"), join(folder, ".packages")])) {
      if (!existsSync(join(from, installed)) || existsSync(join(to, installed))) continue;
      // After a kill, a partial copy must not look complete.
      const partial = join(to, ".git", "troupe-partial");
      rmSync(partial, { recursive: true, force: true });
      cpSync(realpathSync(join(from, installed)), partial, {
        recursive: true,
        verbatimSymlinks: true,
        mode: constants.COPYFILE_FICLONE,
      });
      renameSync(partial, join(to, installed));
    }
    await copyGeneratedFiles(from, new Repository(to), folder);
  });
  const copy = new ProjectFolder(ctx, { root, folder });
  const tracked = await copy.tracked();
  const { reqaFile } = readSettings(ctx);
  if (reqaFile && !tracked.includes(filePath.safeParse(reqaFile).data ?? ""))
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${given} has no committed file ${reqaFile}. Give its path from that folder.`,
    );
  // Fail now, before paying a model to work around a file that it cannot be shown.
  const words = new Set(request.match(/[\w./-]*\w/g)).add(filePath.safeParse(reqaFile).data ?? "");
  for (const path of tracked.filter((path) => words.has(path) && fileLanguage(path))) await copy.readWhole(path);
  // In an external project, the documents get a folder of their own.
  const docs = (await savedDocument(copy, "docs", "prd")) ? "docs" : "docs/troupe";
  return { name, request, root, folder, docs, origin };
}
