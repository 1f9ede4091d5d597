import { z } from "zod";
import { sandboxHome } from "../../../tools/file-name.js";
import { ignoredFolders, packagesFolder } from "../../../tools/workspace.js";
import type { Entry, WorkspaceTree } from "../../../tools/workspace-tree.js";
import { toolError } from "./context.js";

export const attachmentsFolder = "attachments";
export const pathSchema = z.string().describe("relative to the workspace");

/** A path as sandboxed code sees it, which says nothing of this machine. */
export function sandboxPath(path: string): string {
  return path === "" ? sandboxHome : `${sandboxHome}/${path}`;
}

/** Gives back a resolved path, unless it is the workspace itself or lies among the user's attachments. */
export function assertWritable(tree: WorkspaceTree, resolved: string): string {
  if (resolved === "") throw toolError("That is the workspace itself. Name a file or a folder within it.");
  const guarded = [attachmentsFolder];
  try {
    guarded.push(tree.resolve(attachmentsFolder));
  } catch {
    // It is a link out of the workspace, where nothing can be changed anyway.
  }
  // Some file systems ignore case.
  const isUnder = (folder: string, path: string): boolean =>
    `${path}/`.toLowerCase().startsWith(`${folder}/`.toLowerCase());
  if (guarded.some((folder) => isUnder(folder, resolved) || isUnder(resolved, folder)))
    throw toolError(`The folder ${attachmentsFolder} holds the user's files, and is read-only. Use a path outside it.`);
  return resolved;
}

/** Which entries a listing or a search takes in. */
export function entryFilter(includeHidden: boolean): (entry: Entry) => boolean {
  return ({ name }) =>
    includeHidden ? name !== packagesFolder : !name.startsWith(".") && !ignoredFolders.includes(name);
}
