import { setImmediate as nextTick } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import picomatch from "picomatch";
import { z } from "zod";
import { describeSkipped } from "../../../tools/built-in.js";
import { cleanPath } from "../../../tools/file-name.js";
import type { Tool } from "../../../tools/tool.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { messageOf, TroupeError } from "../../../util/errors.js";
import { PythonPattern } from "../regex/pattern.js";
import { maxTextLength, maxTextOutput, nodeTool, toolError } from "./context.js";
import { entryFilter } from "./paths.js";
import { sliceCodePoints, splitLines, withoutLineEnd } from "./text.js";

const maxLineLength = 500;
/** In milliseconds. */
const globTimeout = 1000;
const globsSchema = z.array(z.string()).default([]);
const contextSchema = z.int().min(0).max(100).default(2);

export const searchTool = (): Tool =>
  nodeTool({
    name: "search_in_files",
    description: "Finds the lines of the workspace's text files that match a pattern, with the lines around them.",
    input: z.object({
      pattern: z.string().min(1).describe("a Python regular expression, or plain text if use_regex is false"),
      globs: globsSchema.describe("search only these files, such as *.py or src/**"),
      exclude_globs: globsSchema,
      use_regex: z.boolean().default(true),
      case_sensitive: z.boolean().default(false),
      max_results: z.int().min(1).default(200),
      before_context: contextSchema,
      after_context: contextSchema,
      include_hidden: z.boolean().default(false),
    }),
    maxOutput: maxTextOutput,
    async run(args, ctx) {
      const source = args.use_regex ? args.pattern : args.pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      const pattern = withPatternAdvice(() => new PythonPattern(source, { ignoreCase: !args.case_sensitive }));
      const entries = [...new WorkspaceTree(ctx.workspace).walk("", Infinity, entryFilter(args.include_hidden))];
      const paths = entries.flatMap(({ type, path }) => (type === "file" ? path : []));
      const matches: object[] = [];
      const skipped: string[] = [];
      let searched_files = 0;
      const result = (limited: boolean): object => ({
        matches,
        limited,
        searched_files,
        skipped_files: skipped.length,
        note: skipped.length > 0 ? describeSkipped(skipped) : undefined,
      });
      let room = maxTextLength;
      for (const file of filterByGlobs(paths, args.globs, args.exclude_globs)) {
        await nextTick(undefined, { signal: ctx.signal });
        const text = await ctx.files.read(file).catch(() => undefined);
        if (text === undefined) skipped.push(file);
        else searched_files++;
        const lines = splitLines(ctx.redact(text ?? "")).map(withoutLineEnd);
        const around = (from: number, to: number): string[] =>
          lines.slice(Math.max(0, from), to).map((line) => sliceCodePoints(line, 0, maxLineLength));
        for (const [index, at] of withPatternAdvice(() => pattern.indexIn(lines)).entries()) {
          if (at < 0) continue;
          if (matches.length === args.max_results || room < 0) return result(true);
          const line = lines[index] ?? "";
          const column = at + 1;
          const match = {
            file,
            line: index + 1,
            column,
            line_text: sliceCodePoints(
              line,
              line.length > maxLineLength ? column - maxLineLength / 2 : 0,
              maxLineLength,
            ),
            before: around(index - args.before_context, index),
            after: around(index + 1, index + 1 + args.after_context),
          };
          room -= JSON.stringify(match).length;
          matches.push(match);
        }
      }
      return result(false);
    },
  });

function withPatternAdvice<T>(use: () => T): T {
  try {
    return use();
  } catch (error) {
    if (!(error instanceof TroupeError) || !["INVALID_ARGUMENT", "PATTERN_TIMEOUT"].includes(error.code)) throw error;
    throw toolError(`${error.message} To search for plain text, set use_regex to false.`);
  }
}

function filterByGlobs(paths: string[], globs: string[], excluded: string[]): string[] {
  // One without a slash names a file or a folder at any depth.
  const matcherOf = (list: string[]): ((path: string) => boolean) =>
    picomatch(
      list
        .map((glob) => cleanPath(glob).replace(/\/$/, ""))
        .filter(Boolean)
        .map((glob) => (glob.includes("/") ? glob : `**/${glob}`))
        .flatMap((glob) => (glob.endsWith("*") ? [glob] : [glob, `${glob}/**`])),
      { dot: true },
    );
  const choose = (): string[] => {
    const [isIncluded, isExcluded] = [matcherOf(globs), matcherOf(excluded)];
    return paths.filter((path) => (!globs.some(Boolean) || isIncluded(path)) && !isExcluded(path));
  };
  try {
    // A glob becomes a regular expression, which may backtrack for hours. Only vm's timeout can interrupt one.
    return runInNewContext("choose()", { choose }, { timeout: globTimeout });
  } catch (error) {
    throw toolError(`The globs could not be matched (${messageOf(error)}). Use simpler ones.`);
  }
}
