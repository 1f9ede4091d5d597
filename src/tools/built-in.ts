import { setImmediate as nextTick } from "node:timers/promises";
import { z } from "zod";
import { hasTextName } from "../util/decode.js";
import { TroupeError } from "../util/errors.js";
import { takeEnd, takeStart } from "../util/text.js";
import { listOf } from "../util/validate.js";
import { lineBreakAt, withLineBreak } from "./line-breaks.js";
import type { Execution } from "./sandbox/program.js";
import { type Tool, type ToolContext, tool } from "./tool.js";
import { Workspace } from "./workspace.js";

const path = z.string().describe("relative to the workspace");
const folder = z.string().optional().describe("by default the whole workspace");
const maxMatches = 200;

const files = { tags: ["workspace"] };
// The sandbox has a timeout of its own.
const code = { tags: ["code"], timeout: Infinity };

/**
 * The built-in file tools, confined to one folder of the workspace, whose `.git` they cannot change. Each further
 * argument is a subfolder of the one before.
 */
export function fileTools(...folders: readonly string[]): Tool[] {
  const openWorkspace = (ctx: ToolContext): Workspace =>
    folders.reduce((outer, inner) => outer.within(inner), new Workspace(ctx.workspace));
  return [
    tool({
      ...files,
      name: "read_file",
      description: "Reads a text file. For a long one, give a range of lines.",
      input: z.object({ path, from_line: z.int().min(1).optional(), to_line: z.int().min(1).optional() }),
      async run({ path, from_line = 1, to_line }, ctx) {
        const lines = (await openWorkspace(ctx).read(path)).split(/(?<=\n)/);
        return (
          lines.slice(from_line - 1, to_line).join("") ||
          `(Nothing. The file has ${lines[0] ? lines.length : 0} lines.)`
        );
      },
    }),
    tool({
      ...files,
      name: "write_file",
      description: "Makes or replaces a text file, and any folders that it needs.",
      input: z.object({ path, content: z.string() }),
      run: ({ path, content }, ctx) => `Wrote ${openWorkspace(ctx).writeText(path, content)}.`,
    }),
    tool({
      ...files,
      name: "edit_file",
      description: "Replaces one passage of a text file. old_text must occur exactly once.",
      input: z.object({ path, old_text: z.string().min(1), new_text: z.string() }),
      run({ path, old_text, new_text }, ctx) {
        openWorkspace(ctx).change(path, (text) => replaceOnce(text, old_text, new_text));
        return `Edited ${path}.`;
      },
    }),
    tool({
      ...files,
      name: "list_files",
      description: "Lists the files in a folder and in the folders below it.",
      input: z.object({ folder }),
      run: async ({ folder }, ctx) => (await openWorkspace(ctx).list(folder)).join("\n") || "(No files.)",
    }),
    tool({
      ...files,
      name: "search_files",
      description: "Finds the lines that hold a text, in any letter case. It is not a regular expression.",
      input: z.object({ text: z.string().min(1), folder }),
      async run({ text, folder }, ctx) {
        const wanted = text.toLowerCase();
        const found: string[] = [];
        const skipped: string[] = [];
        const note = (): string => (skipped.length > 0 ? `\n(${describeSkipped(skipped)})` : "");
        for (const file of await openWorkspace(ctx).list(folder)) {
          await nextTick(undefined, { signal: ctx.signal });
          const content = await openWorkspace(ctx)
            .read(file)
            .catch(() => void skipped.push(file));
          for (const [index, line] of ctx
            .redact(content ?? "")
            .split(/\r?\n/)
            .entries()) {
            const at = line.toLowerCase().indexOf(wanted);
            if (at < 0) continue;
            if (found.length === maxMatches)
              return `${found.join("\n")}\n(There are more. Search for something narrower.)${note()}`;
            const start = takeStart(line, at + 150);
            found.push(`${file}:${index + 1}: ${takeEnd(start, start.length - at + 150).trim()}`);
          }
        }
        return (found.join("\n") || "(No matches.)") + note();
      },
    }),
  ];
}

const codeTools = (): Tool[] => [
  ...(["python", "javascript"] as const).map((language) =>
    tool({
      ...code,
      name: `run_${language}`,
      description: `Runs a ${language === "python" ? "Python" : "Node.js"} program in the workspace, and gives what it prints. Files last from run to run; variables do not.`,
      input: z.object({ code: z.string() }),
      run: async (args, ctx) => formatExecution(await ctx.exec({ language, ...args })),
    }),
  ),
  tool({
    ...code,
    name: "run_command",
    description: "Runs a shell command in the workspace, and gives what it prints.",
    input: z.object({ command: z.string() }),
    run: async (args, ctx) => formatExecution(await ctx.exec(args)),
  }),
];

let cachedTools: Tool[] | undefined;

/** Created on first use, so that building their schemas does not slow down importing Troupe. */
export function builtInTools(): Tool[] {
  cachedTools ??= [...fileTools(), ...codeTools()];
  return cachedTools;
}

export function runsCode(candidate: Tool): boolean {
  return candidate.tags === code.tags;
}

/** Lists text files first, since the list may be truncated and skipping a binary file is expected. */
export function describeSkipped(files: readonly string[]): string {
  const names = listOf(files.toSorted((a, b) => Number(hasTextName(b)) - Number(hasTextName(a))));
  return `Not searched, as not UTF-8 text or too large: ${names}. Save a text file as UTF-8, or search it with code.`;
}

function replaceOnce(text: string, before: string, after: string): string {
  // A model writes \n, whatever the file has.
  const withCrlf = withLineBreak(before, "\r\n");
  const passage = text.includes(withCrlf) ? withCrlf : before;
  const at = text.indexOf(passage);
  if (at < 0)
    throw new TroupeError("TOOL_FAILED", "old_text is not in the file. Read it, and copy the passage exactly.");
  if (text.includes(passage, at + 1))
    throw new TroupeError("TOOL_FAILED", "old_text occurs more than once. Include more of the lines around it.");
  return text.slice(0, at) + withLineBreak(after, lineBreakAt(text, at)) + text.slice(at + passage.length);
}

export function formatExecution({ exitCode, stdout, stderr, stoppedBy }: Execution): string {
  const output = [stdout.trimEnd(), stderr.trimEnd()].filter(Boolean).join("\n");
  if (exitCode === 0) return output || "(It ran, and printed nothing.)";
  return `${output}\n${stoppedBy ? `It was stopped at the limit on ${stoppedBy}.` : `It failed with exit code ${exitCode}.`}`.trim();
}
