import { z } from "zod";
import type { Tool } from "../../../tools/tool.js";
import { bareTitle, type Chapter, findChapter, isTitled, scan, splitParent, within } from "./chapters.js";
import { maxTextOutput, type NodeToolContext, nodeTool, toolError } from "./context.js";
import { readResearch, writeResearch } from "./research-notes.js";

export const reportFile = "deep_research/report.md";
const emptyReport = "The report is empty.";
const title = z.string().trim().min(1).max(500).describe("a chapter's title, or Parent/Child");
const content = z.string().describe("Markdown, without the chapter's own heading");

interface Report {
  readonly lines: readonly string[];
  readonly chapters: readonly Chapter[];
}

// Agents call these side by side, so none awaits between its read and its write.
export const reportTools = (): Tool[] => [
  nodeTool({
    name: "report_read",
    description: "Gives the whole report.",
    maxOutput: maxTextOutput,
    run: (_, ctx) => readResearch(ctx, reportFile) || emptyReport,
  }),
  nodeTool({
    name: "report_outline",
    description: "Gives the report's headings.",
    run: (_, ctx) => formatOutline(reportIn(ctx)),
  }),
  nodeTool({
    name: "report_read_chapter",
    description: "Gives one chapter of the report, with its subchapters.",
    input: z.object({ title }),
    maxOutput: maxTextOutput,
    run: ({ title }, ctx) =>
      withChapter(ctx, title, ({ start, end }, lines) => joinTrimmed(lines.slice(start + 1, end))),
  }),
  nodeTool({
    name: "report_create_chapter",
    description: "Adds a chapter to the report.",
    input: z.object({
      title: title.describe(
        '"New" goes last, "Parent/New" last in Parent, "Previous|New" after Previous, and "|New" first',
      ),
      level: z.int().min(1).max(6).describe("1 for #, 2 for ##, and so on"),
      content: content.default(""),
    }),
    run: (args, ctx) => create(ctx, args.title, args.level, args.content),
  }),
  nodeTool({
    name: "report_rewrite_chapter",
    description: "Replaces all that is under a chapter's heading, subchapters included.",
    input: z.object({ title, content }),
    run: ({ title, content }, ctx) =>
      withChapter(ctx, title, (chapter, lines) => {
        save(ctx, [lines.slice(0, chapter.start + 1), chapterBody(content, chapter.title), lines.slice(chapter.end)]);
        return `Rewrote "${chapter.title}".`;
      }),
  }),
  nodeTool({
    name: "report_continue_chapter",
    description: "Adds text at the end of a chapter.",
    input: z.object({ title, content }),
    run: ({ title, content }, ctx) =>
      withChapter(ctx, title, (chapter, lines) => {
        save(ctx, [lines.slice(0, chapter.end), chapterBody(content, chapter.title), lines.slice(chapter.end)]);
        return `Added to "${chapter.title}".`;
      }),
  }),
  nodeTool({
    name: "report_del_chapter",
    description: "Deletes a chapter, with its subchapters.",
    input: z.object({ title }),
    run: ({ title }, ctx) =>
      withChapter(ctx, title, (chapter, lines) => {
        save(ctx, [lines.slice(0, chapter.start), lines.slice(chapter.end)]);
        return `Deleted "${chapter.title}".`;
      }),
  }),
  nodeTool({
    name: "report_reorder_chapters",
    description: "Puts the named chapters in this order, in the places that they now have. The others stay.",
    input: z.object({ new_order: z.array(title).min(1) }),
    run: ({ new_order }, ctx) => reorder(ctx, new_order),
  }),
];

function create(ctx: NodeToolContext, path: string, requestedLevel: number, content: string): string {
  const report = reportIn(ctx);
  const { parent, rest } = splitParent(report.chapters, path);
  const siblings = within(report.chapters, parent);
  const bar = rest.indexOf("|");
  const title = bareTitle(rest.slice(bar + 1).replace(/\s+/g, " "));
  if (title === "") throw toolError("The new chapter needs a title.");
  // Of the parent's rank, it would end the parent and not be within it.
  const level = Math.min(6, Math.max(requestedLevel, (parent?.level ?? 0) + 1));
  const last = parent?.end ?? report.lines.length;
  let at = bar < 0 ? last : (siblings.find((chapter) => chapter.level >= level)?.start ?? last);
  if (bar > 0) {
    const previous = findChapter(siblings, rest.slice(0, bar));
    if (!previous) return noChapter(report, path.slice(0, path.length - rest.length + bar));
    at = previous.end;
  }
  const above = report.chapters.findLast((chapter) => chapter.start < at && chapter.level < level);
  if (within(report.chapters, above).some((chapter) => chapter.level === level && isTitled(chapter, title)))
    return `There already is a chapter "${title}". Use report_continue_chapter or report_rewrite_chapter.`;
  const heading = formatHeading({ level, title });
  save(ctx, [report.lines.slice(0, at), [heading], chapterBody(content, title), report.lines.slice(at)]);
  return `Created "${title}"${above ? ` in "${above.title}"` : ""}.`;
}

function reorder(ctx: NodeToolContext, titles: string[]): string {
  const report = reportIn(ctx);
  const missing = titles.find((title) => !findChapter(report.chapters, title));
  if (missing) return noChapter(report, missing);
  const moved = titles.flatMap((title) => findChapter(report.chapters, title) ?? []);
  const slots = moved.toSorted((a, b) => a.start - b.start);
  if (slots.some(({ start }, index) => start < (slots[index - 1]?.end ?? 0)))
    throw toolError("Name each chapter once, and none together with a chapter that holds it.");
  const parts = moved.flatMap(({ start, end }, index) => [
    report.lines.slice(start, end),
    report.lines.slice(slots[index]?.end, slots[index + 1]?.start),
  ]);
  save(ctx, [report.lines.slice(0, slots[0]?.start), ...parts]);
  return `The outline is now:\n${formatOutline(reportIn(ctx))}`;
}

function withChapter(
  ctx: NodeToolContext,
  title: string,
  use: (chapter: Chapter, lines: readonly string[]) => string,
): string {
  const report = reportIn(ctx);
  const chapter = findChapter(report.chapters, title);
  return chapter ? use(chapter, report.lines) : noChapter(report, title);
}

function reportIn(ctx: NodeToolContext): Report {
  const lines = readResearch(ctx, reportFile).split(/\r?\n/);
  return { lines, chapters: scan(lines).chapters };
}

function save(ctx: NodeToolContext, parts: (readonly string[])[]): void {
  const text = parts.map(joinTrimmed).filter(Boolean).join("\n\n");
  writeResearch(ctx, reportFile, text && `${text}\n`);
}

/** A repeated heading would leave the chapter empty, and an open fence would swallow the chapters after it. */
function chapterBody(content: string, title: string): string[] {
  const lines = joinTrimmed(content.split(/\r?\n/)).split("\n");
  const { chapters, openFence } = scan(lines);
  const repeatsHeading = chapters[0]?.start === 0 && isTitled(chapters[0], title);
  return [...lines.slice(repeatsHeading ? 1 : 0), openFence ?? ""];
}

function joinTrimmed(lines: readonly string[]): string {
  const isText = (line: string): boolean => line.trim() !== "";
  return lines.slice(lines.findIndex(isText), lines.findLastIndex(isText) + 1).join("\n");
}

function formatHeading({ level, title }: Pick<Chapter, "level" | "title">): string {
  return `${"#".repeat(level)} ${title}`;
}

function formatOutline({ chapters }: Report): string {
  return chapters.map(formatHeading).join("\n") || "The report has no chapters.";
}

function noChapter(report: Report, title: string): string {
  return `There is no chapter "${title}".\n${formatOutline(report)}`;
}
