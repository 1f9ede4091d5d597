import { posix } from "node:path";
import { z } from "zod";
import type { Tool } from "../../../tools/tool.js";
import { type Entry, WorkspaceTree } from "../../../tools/workspace-tree.js";
import { maxTextOutput, nodeTool, toolError } from "./context.js";
import { assertWritable, entryFilter, pathSchema, sandboxPath } from "./paths.js";

const maxEntries = 2000;
const no = z.boolean().default(false);
const yes = z.boolean().default(true);

export const folderTools = (): Tool[] => [
  nodeTool({
    name: "describe_available_files",
    description: "Lists the files and folders of the workspace, with the user's attachments.",
    input: z.object({ recursive: yes, limit: z.int().min(1).default(200), include_hidden: no }),
    maxOutput: maxTextOutput,
    run({ recursive, limit, include_hidden }, ctx) {
      const walk = new WorkspaceTree(ctx.workspace).walk("", recursive ? 8 : 1, entryFilter(include_hidden));
      const { entries, truncated } = takeEntries(walk, limit);
      return { files: entries, truncated };
    },
  }),
  nodeTool({
    name: "list_directory",
    description: "Lists what is in one folder of the workspace, and with recursive what is below it.",
    input: z.object({
      path: pathSchema.default("."),
      recursive: no,
      max_depth: z.int().min(1).default(3),
      include_hidden: no,
      limit: z.int().min(1).default(500),
    }),
    maxOutput: maxTextOutput,
    run({ path, recursive, max_depth, include_hidden, limit }, ctx) {
      const tree = new WorkspaceTree(ctx.workspace);
      const walk = tree.walk(path, recursive ? max_depth : 1, entryFilter(include_hidden));
      return { directory: tree.resolve(path) || ".", ...takeEntries(walk, limit), recursive };
    },
  }),
  nodeTool({
    name: "create_folder",
    description: "Makes a folder.",
    input: z.object({ path: pathSchema, parents: yes, exist_ok: yes }),
    run({ path: written, parents, exist_ok }, ctx) {
      const tree = new WorkspaceTree(ctx.workspace);
      const path = assertWritable(tree, tree.resolve(written));
      const there = tree.entry(path);
      if (there && there.type !== "directory") throw toolError(`${path} exists, and is not a folder.`);
      if (there && !exist_ok) throw toolError(`${path} already exists.`);
      if (!parents && !tree.entry(posix.dirname(path)))
        throw toolError(`${posix.dirname(path)} does not exist. Set parents to make it too.`);
      tree.makeFolder(written);
      return { path, absolute_path: sandboxPath(path), created: !there };
    },
  }),
  nodeTool({
    name: "delete_path",
    description: "Deletes a file, or with recursive a folder and all that is in it.",
    input: z.object({ path: pathSchema, recursive: no, missing_ok: no }),
    run({ path: written, recursive, missing_ok }, ctx) {
      const tree = new WorkspaceTree(ctx.workspace);
      const path = assertWritable(tree, tree.locate(written));
      const there = tree.entry(written);
      if (!there && missing_ok) return { path, deleted: false };
      if (!there) throw toolError(`${path} does not exist.`);
      if (there.type === "directory" && !recursive) throw toolError(`${path} is a folder. Set recursive to delete it.`);
      tree.remove(written);
      return { path, deleted: true, type: there.type };
    },
  }),
  transferTool("rename_path", "Renames", "move"),
  transferTool("move_path", "Moves", "move"),
  transferTool("copy_path", "Copies", "copy"),
];

function transferTool(name: string, verb: string, operation: "move" | "copy"): Tool {
  return nodeTool({
    name,
    description: `${verb} a file or a folder. dst is its whole new path, and is replaced only with overwrite.`,
    input: z.object({ src: pathSchema, dst: pathSchema, overwrite: no }),
    run({ src, dst, overwrite }, ctx) {
      const tree = new WorkspaceTree(ctx.workspace);
      const source = operation === "copy" ? tree.resolve(src) : assertWritable(tree, tree.locate(src));
      const destination = assertWritable(tree, tree.locate(dst));
      if (!overwrite && tree.entry(dst)) throw toolError(`${destination} already exists. Set overwrite to replace it.`);
      if (tree.entry(dst)?.type === "directory" && tree.entry(src)?.type === "file")
        throw toolError(`${destination} is a folder. Give the file's whole new path as dst.`);
      tree[operation](operation === "copy" ? sandboxPath(source) : src, dst);
      return { source, destination, operation };
    },
  });
}

/** The nearest entries, so that one large folder does not crowd out the rest. */
function takeEntries(walk: Iterable<Entry>, limit: number): { entries: Entry[]; truncated: boolean } {
  const max = Math.min(limit, maxEntries);
  const found: Entry[] = [];
  for (const entry of walk) if (found.push(entry) > max) break;
  return { entries: found.slice(0, max).sort((a, b) => (a.path < b.path ? -1 : 1)), truncated: found.length > max };
}
