import { z } from "zod";

/** The workspace's path inside the sandbox, which a model sees in tracebacks. */
export const sandboxHome = "/workspace";
export const maxPathLength = 1024;

/** Removes quotes, backticks and stray spaces from a path that a model wrote, and uses forward slashes. */
export function cleanPath(written: string): string {
  let path = written.slice(0, 2 * maxPathLength).trim();
  while (/^(["'`*]).*\1$|^[“‘].*[”’]$/s.test(path)) path = path.slice(1, -1).trim();
  path = path.replaceAll("\\", "/");
  const inside = `${path}/`.startsWith(`${sandboxHome}/`) ? `.${path.slice(sandboxHome.length)}` : path;
  return inside.replace(/^(\.\/+)+/, "").replace(/\/(\.?\/)+/g, "/");
}

/** Why a path could lead out of the workspace, if it could. */
export function findEscapeProblem(path: string): string | undefined {
  if (path.length > maxPathLength) return `is longer than ${maxPathLength} characters`;
  if (/^(\/|~\/|[a-z]:\/)/i.test(path)) return "is absolute; give a path relative to the workspace";
  if (path.split("/").includes("..")) return 'has ".." in it; give a path inside the workspace';
  return /\p{Cc}/u.test(path) ? "holds a line break or a control character" : undefined;
}

/** Why a new file of this name would not work on every operating system, if it would not. */
export function findNameProblem(path: string): string | undefined {
  if (path === "" || path === "." || path.endsWith("/")) return "names a folder, not a file";
  if (/[<>:"|?*`]/.test(path)) return 'holds one of < > : " | ? * `, which a file name may not';
  for (const name of path.split("/")) {
    if (/^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i.test(name)) return `uses the name "${name}", which Windows reserves`;
    if (/[. ]$/.test(name)) return "has a name that ends in a dot or a space";
    if (Buffer.byteLength(name) > 255) return "has a name of over 255 bytes";
  }
  return undefined;
}

/** For a schema: a relative path that is safe on every operating system. A model that gives any other is asked again. */
export const filePath: z.ZodString = z
  .string()
  .overwrite(cleanPath)
  .superRefine((path, issues) => {
    const problem = findEscapeProblem(path) ?? findNameProblem(path);
    if (problem) issues.addIssue(`${JSON.stringify(path)} ${problem}`);
  });
