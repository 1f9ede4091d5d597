import { z } from "zod";
import { lineBreakAt, withLineBreak } from "../../../tools/line-breaks.js";
import type { Tool } from "../../../tools/tool.js";
import { Workspace } from "../../../tools/workspace.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { decodeText } from "../../../util/decode.js";
import { nodeTool, toolError } from "./context.js";
import { assertWritable, pathSchema, sandboxPath } from "./paths.js";
import { resolveEncoding, splitLines, withoutLineEnd } from "./text.js";

const lineEnds = { lf: "\n", crlf: "\r\n", cr: "\r" };

// Strict, since under a wrong name the new lines would be taken for none, and the old ones deleted.
const editSchema = z.strictObject({
  path: pathSchema,
  start_line: z.int().min(1),
  end_line: z.int().min(0).optional().describe("the last line to replace; by default start_line"),
  replacement: z.string().default("").describe("the new lines; empty to delete"),
  encoding: z.string().default("auto").describe("only UTF-8"),
  newline: z.enum(["preserve", "lf", "crlf", "cr"]).default("preserve"),
  ensure_trailing_newline: z.boolean().optional().describe("by default the file ends as it did"),
});

export const writingTools = (): Tool[] => [
  nodeTool({
    name: "save_file",
    description: "Writes a text file, or adds to its end. It makes any folders that it needs.",
    input: z.object({
      path: pathSchema,
      content: z.string(),
      encoding: z.string().default("utf-8").describe("only UTF-8"),
      mode: z.enum(["overwrite", "append"]).default("overwrite"),
    }),
    run({ path: written, content, encoding, mode }, ctx) {
      requireUtf8(encoding);
      const [tree, files] = [new WorkspaceTree(ctx.workspace), new Workspace(ctx.workspace)];
      const path = assertWritable(tree, tree.resolve(written));
      if (mode === "append" && tree.entry(path))
        files.writeSync(written, appended(path, files.readBytes(written), content));
      else files.writeText(written, content);
      return { path, absolute_path: sandboxPath(path), size: tree.entry(path)?.size };
    },
  }),
  nodeTool({
    name: "apply_text_edits",
    description:
      "Replaces the lines from start_line to end_line of a text file, both included. The first line is number 1. " +
      "To insert before a line, set end_line to start_line - 1.",
    input: editSchema,
    run(edit, ctx) {
      requireUtf8(edit.encoding);
      const tree = new WorkspaceTree(ctx.workspace);
      const path = assertWritable(tree, tree.resolve(edit.path));
      let lines: string[] = [];
      new Workspace(ctx.workspace).change(edit.path, (text) => {
        const mark = text.startsWith("\ufeff") ? "\ufeff" : "";
        lines = edited(splitLines(text.slice(mark.length)), edit);
        return mark + lines.join("");
      });
      return { path, lines_written: splitLines(edit.replacement).length, total_lines: lines.length };
    },
  }),
];

function appended(path: string, bytes: Buffer, content: string): Buffer {
  const before = decodeText(bytes);
  if (before === undefined)
    throw toolError(`${path} is not UTF-8 text, so nothing was added. Save it as UTF-8, or add to it with code.`);
  return Buffer.concat([bytes, Buffer.from(withLineBreak(content, lineBreakAt(before, before.length)))]);
}

function requireUtf8(encoding: string): void {
  if (resolveEncoding(encoding) !== "utf-8")
    throw toolError("This tool writes only UTF-8. Leave encoding out, or write the file with code.");
}

function edited(lines: string[], edit: z.output<typeof editSchema>): string[] {
  const { start_line, end_line = start_line, replacement, newline } = edit;
  if (start_line > lines.length + 1) throw toolError(`The file has only ${lines.length} lines.`);
  if (end_line < start_line - 1) throw toolError("end_line must be at least start_line - 1.");
  const endOf = (line = ""): string => line.slice(withoutLineEnd(line).length);
  const fallback = newline === "preserve" ? endOf(lines[0]) || "\n" : lineEnds[newline];
  const endsInBreak = edit.ensure_trailing_newline ?? endOf(lines.at(-1) ?? replacement) !== "";
  const added = splitLines(replacement).map(withoutLineEnd);
  return [...lines.slice(0, start_line - 1), ...added, ...lines.slice(end_line)].map((line, index, all) => {
    const end = (newline === "preserve" && endOf(line)) || fallback;
    return withoutLineEnd(line) + (index < all.length - 1 || endsInBreak ? end : "");
  });
}
