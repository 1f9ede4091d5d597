import { execFile } from "node:child_process";
import { devNull } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const settings = [`core.hooksPath=${devNull}`, "core.fsmonitor=false", "user.name=Eval", "user.email=eval@localhost"];

/** Runs git on this folder alone, never on a repository around it, and without the user's settings. */
export async function git(folder: string, ...args: string[]): Promise<string> {
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_DIR: join(folder, ".git"),
    GIT_WORK_TREE: folder,
  };
  const options = settings.flatMap((setting) => ["-c", setting]);
  return (await promisify(execFile)("git", [...options, ...args], { cwd: folder, env })).stdout;
}

export async function commitAll(folder: string): Promise<void> {
  await git(folder, "init", "--quiet", "--initial-branch=main");
  await git(folder, "add", "--all");
  await git(folder, "commit", "--quiet", "--message", "Start");
}
