import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Project } from "../documents.js";
import { git, unlessRefused } from "./git.js";
import { slugify } from "./open.js";

/** Adds a branch to the user's repository. Checks it out, unless its checks failed or that would affect their work. */
export async function handOver(
  workspace: string,
  { root, request }: Project,
  { path, head, base }: NonNullable<Project["origin"]>,
  isFailing: boolean,
): Promise<{ branch: string; note: string }> {
  const [copy, theirs] = [join(workspace, root), resolve(realpathSync(workspace), path)];
  const made = await git(copy, "rev-parse", "HEAD");
  const tipOf = (name: string): Promise<string | undefined> =>
    unlessRefused(git(theirs, "rev-parse", "--verify", `refs/heads/${name}`));
  const wanted = `troupe/${slugify(request, "-")}`;
  let branch = wanted;
  for (let number = 2; ![undefined, made].includes(await tipOf(branch)); number++) branch = `${wanted}-${number}`;
  if ((await tipOf(branch)) === undefined) {
    await git(theirs, "fetch", "--quiet", "--no-tags", copy, "HEAD");
    await git(theirs, "branch", branch, made);
  }
  if (isFailing)
    return { branch, note: `The branch is not checked out, since it fails. To look at it: git switch ${branch}` };
  const now = (await git(theirs, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).replace("\n", " ");
  const why = [`${base} ${head}`, `${made} refs/heads/${branch}`].includes(now)
    ? await git(theirs, "switch", "--quiet", "--no-overwrite-ignore", branch).catch(
        (error: Error) => `git said: ${String(Object(error.cause).stderr).replace(/\s+/g, " ").trim()}`,
      )
    : "You have committed or switched since the run began.";
  return {
    branch,
    note:
      why &&
      `The branch is not checked out. ${why} Once your own work is committed or moved away, take it with: git merge ${branch}`,
  };
}
