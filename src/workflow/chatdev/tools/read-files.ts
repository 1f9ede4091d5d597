import { z } from "zod";
import { cleanPath } from "../../../tools/file-name.js";
import type { Tool } from "../../../tools/tool.js";
import { maxFileMegabytes, Workspace } from "../../../tools/workspace.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { decodeText } from "../../../util/decode.js";
import { maxTextLength, maxTextOutput, type NodeToolContext, nodeTool, toolError } from "./context.js";
import { attachmentsFolder, pathSchema } from "./paths.js";
import { countCodePoints, readText, sliceCodePoints, splitLines } from "./text.js";

export const readingTools = (): Tool[] => [
  nodeTool({
    name: "load_file",
    description: "Gives the text of a file, or shows an image. It also finds an attachment by its name.",
    input: z.object({ path_or_id: z.string().describe("a path in the workspace, or the name of an attachment") }),
    maxOutput: maxTextOutput + 1000,
    run({ path_or_id }, ctx) {
      const tree = new WorkspaceTree(ctx.workspace);
      const path = tree.resolve(orAttachment(ctx, path_or_id));
      const entry = tree.entry(path);
      if (!entry) throw toolError(`There is no file ${path}. describe_available_files lists those that there are.`);
      if (entry.size === undefined) throw toolError(`${path || "The workspace"} is not a file.`);
      if (entry.size > maxFileMegabytes * 1024 ** 2) return `${path} has ${entry.size} bytes, too many to load.`;
      if (/\.(png|jpe?g|gif|webp)$/i.test(path)) return `[image attachment: ${path}]`;
      const decoded = decodeText(new Workspace(ctx.workspace).readBytes(path));
      if (decoded === undefined)
        return `${path} has ${entry.size} bytes, and is neither UTF-8 text nor an image. If it is text, give its encoding to read_text_file_snippet.`;
      const text = ctx.redact(decoded);
      const start = sliceCodePoints(text, 0, maxTextLength);
      if (start.length === text.length) return text;
      return `${start}\n[Cut after ${maxTextLength} of ${countCodePoints(text)} characters. read_text_file_snippet reads on.]`;
    },
  }),
  nodeTool({
    name: "read_text_file_snippet",
    description: "Reads part of a text file: limit characters, from offset on.",
    input: z.object({
      path: pathSchema,
      offset: z.int().min(0).default(0),
      limit: z.int().min(1).default(4000),
      encoding: z.string().default("utf-8"),
    }),
    maxOutput: maxTextOutput,
    run({ path, offset, limit, encoding }, ctx) {
      const text = readText(ctx, orAttachment(ctx, path), encoding);
      const [length, count] = [countCodePoints(text), Math.min(limit, maxTextLength)];
      return { snippet: sliceCodePoints(text, offset, count), truncated: offset + count < length, length, offset };
    },
  }),
  nodeTool({
    name: "read_file_segment",
    description: "Reads some lines of a text file. The first line is number 1.",
    input: z.object({
      path: pathSchema,
      start_line: z.int().min(1).default(1),
      line_count: z.int().min(1).default(40),
      inline_line_numbers: z.boolean().default(false),
      encoding: z.string().default("auto").describe("auto is UTF-8"),
      include_line_offsets: z.boolean().default(false).describe("also give the character at which each line starts"),
    }),
    maxOutput: maxTextOutput,
    run({ path, start_line, line_count, inline_line_numbers, encoding, include_line_offsets }, ctx) {
      const all = splitLines(readText(ctx, orAttachment(ctx, path), encoding));
      if (start_line > Math.max(all.length, 1)) throw toolError(`The file has only ${all.length} lines.`);
      const first = countCodePoints(all.slice(0, start_line - 1).join(""));
      const line_offsets: { line: number; offset: number }[] = [];
      let [whole, offset] = ["", first];
      for (const [index, text] of all.slice(start_line - 1, start_line - 1 + line_count).entries()) {
        const line = start_line + index;
        const next = inline_line_numbers ? `${line}:${text}` : text;
        if (index > 0 && whole.length + next.length > maxTextLength) break;
        line_offsets.push({ line, offset });
        whole += next;
        offset += countCodePoints(text);
      }
      const snippet = sliceCodePoints(whole, 0, maxTextLength);
      const end_line = start_line + line_offsets.length - 1;
      const truncated = end_line < all.length || snippet !== whole;
      const segment = { snippet, start_line, end_line, total_lines: all.length, truncated };
      return include_line_offsets ? { ...segment, line_offsets } : segment;
    },
  }),
];

/** Prompts name an attachment without its folder. */
function orAttachment(ctx: NodeToolContext, path: string): string {
  const tree = new WorkspaceTree(ctx.workspace);
  const name = cleanPath(path);
  const attachment = `${attachmentsFolder}/${name}`;
  return !name.includes("/") && !tree.entry(path) && tree.entry(attachment) ? attachment : path;
}
