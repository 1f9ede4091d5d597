import { execFile } from "node:child_process";
import { devNull } from "node:os";
import { promisify } from "node:util";
import { TroupeError } from "../../src/index.js";

// Git runs outside the sandbox, so these settings stop it from running any other program.
const settings = [`core.hooksPath=${devNull}`, "core.fsmonitor=false", "commit.gpgsign=false", "gc.auto=0"];
const author = {
  GIT_AUTHOR_NAME: "Troupe",
  GIT_COMMITTER_NAME: "Troupe",
  GIT_AUTHOR_EMAIL: "troupe@localhost",
  GIT_COMMITTER_EMAIL: "troupe@localhost",
};

export interface GitOptions {
  readonly env?: Readonly<Record<string, string>>;
  readonly input?: string;
}

/** Runs git in a folder, and returns its output without the last line break. */
export async function git(folder: string, ...args: string[]): Promise<string> {
  return (await gitBytes(folder, args)).toString().replace(/\n$/, "");
}

/** Runs git in a folder, and returns its exact output. */
export async function gitBytes(folder: string, args: readonly string[], options: GitOptions = {}): Promise<Buffer> {
  // Inside one of the user's hooks, GIT_DIR and similar variables would point to another repository.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)$/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ...author,
    GIT_LITERAL_PATHSPECS: "1",
    GIT_OPTIONAL_LOCKS: "0",
    LC_ALL: "C",
    ...options.env,
  };
  try {
    const words = [...settings.flatMap((setting) => ["-c", setting]), "-C", folder, ...args];
    const running = promisify(execFile)("git", words, { env, maxBuffer: 256 * 1024 ** 2, encoding: "buffer" });
    // If git ends without reading it, its exit code says why.
    running.child.stdin?.on("error", () => {}).end(options.input);
    return (await running).stdout;
  } catch (cause) {
    const { code, stderr } = cause as { code?: string; stderr?: Buffer };
    if (code === "ENOENT")
      throw new TroupeError("MISSING_DEPENDENCY", "The software company needs git. Install it.", { cause });
    throw new TroupeError(
      "STORAGE_FAILED",
      `git ${args[0]} failed in ${folder}: ${stderr?.toString().trim() || code}`,
      { cause },
    );
  }
}

/** For a git command that answers with its exit code. Undefined means no. */
export function unlessRefused<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: TroupeError) => (error.code === "STORAGE_FAILED" ? undefined : Promise.reject(error)));
}
