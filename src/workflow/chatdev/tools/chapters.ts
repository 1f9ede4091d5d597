import { openFences } from "../../../util/markdown/code-blocks.js";

/** A heading and what follows it, up to the next of the same or a higher rank. */
export interface Chapter {
  readonly title: string;
  readonly level: number;
  /** The index of the heading's line. */
  readonly start: number;
  /** The index of the first line after it. */
  end: number;
}

/** The chapters of Markdown, and the code fence that it leaves open, if it does. */
export function scan(lines: readonly string[]): { chapters: Chapter[]; openFence?: string } {
  const chapters: Chapter[] = [];
  const open: Chapter[] = [];
  const fences = openFences(lines);
  for (const [start, line] of lines.entries()) {
    if (fences[start]) continue;
    const [, marks, title = ""] = /^ {0,3}(#{1,6})[ \t](.*)/.exec(line) ?? [];
    if (!marks) continue;
    while ((open.at(-1)?.level ?? 0) >= marks.length) (open.pop() as Chapter).end = start;
    const chapter = { title: title.trim().replace(/ #+$/, "").trim(), level: marks.length, start, end: lines.length };
    open.push(chapter);
    chapters.push(chapter);
  }
  return { chapters, openFence: fences.at(-1) };
}

export function within(chapters: readonly Chapter[], parent: Chapter | undefined): readonly Chapter[] {
  return parent ? chapters.filter(({ start }) => start > parent.start && start < parent.end) : chapters;
}

/** A title without the marks that a model copies from the outline. */
export function bareTitle(written: string): string {
  return written.trim().replace(/^#+\s+/, "");
}

export function isTitled({ title }: Chapter, written: string): boolean {
  return title.toLowerCase() === bareTitle(written).toLowerCase();
}

/** By its title, or by `Parent/Child`. A title may have a slash of its own. */
export function findChapter(chapters: readonly Chapter[], path: string): Chapter | undefined {
  const whole = chapters.find((chapter) => isTitled(chapter, path));
  if (whole) return whole;
  const { parent, rest } = splitParent(chapters, path);
  return parent && within(chapters, parent).find((chapter) => isTitled(chapter, rest));
}

/** Follows `A/B/C` for as long as it names chapters, and leaves at least the last part. */
export function splitParent(chapters: readonly Chapter[], path: string): { parent?: Chapter; rest: string } {
  for (const { index } of path.matchAll(/\//g)) {
    const parent = chapters.find((chapter) => isTitled(chapter, path.slice(0, index)));
    if (!parent) continue;
    const deeper = splitParent(within(chapters, parent), path.slice(index + 1));
    return { parent: deeper.parent ?? parent, rest: deeper.rest };
  }
  return { rest: path };
}
