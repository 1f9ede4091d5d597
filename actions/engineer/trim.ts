import { diffLines } from "diff";
import type { ProjectFolder } from "../project/folder.js";
import { saveSource } from "../project/source.js";
import type { Scored } from "./search.js";

/** A piece of a file in its old and its new form. */
interface Part {
  before: string;
  after: string;
}

const maxHunks = 12;

/**
 * Reverts each part of a fix that the checks do not need. A small model that corrects one line also rewrites others,
 * and drops comments and special cases that no test covers.
 */
export async function trim(
  folder: ProjectFolder,
  originals: Readonly<Record<string, string | undefined>>,
  reached: number,
  score: () => Promise<Scored>,
): Promise<void> {
  const files = new Map<string, Part[]>();
  for (const [path, before = ""] of Object.entries(originals))
    files.set(path, splitIntoHunks(before, (await folder.read(path)) ?? ""));
  const hunks = [...files].flatMap(([path, parts]) =>
    parts.filter(({ before, after }) => before !== after).map((part) => ({ path, part })),
  );
  if (hunks.length < 2) return;
  const save = (path: string): Promise<void> =>
    saveSource(
      folder,
      path,
      files
        .get(path)
        ?.map(({ after }) => after)
        .join("") ?? "",
    );
  for (const { path, part } of hunks.slice(0, maxHunks)) {
    const { before, after } = part;
    part.after = before;
    await save(path);
    if ((await score()).score >= reached) continue;
    part.after = after;
    await save(path);
  }
}

function splitIntoHunks(before: string, after: string): Part[] {
  const parts: Part[] = [];
  let open: Part | undefined;
  for (const { value, added, removed } of diffLines(before, after)) {
    if (!open || !(added || removed)) parts.push({ before: "", after: "" });
    const part = parts.at(-1) as Part;
    if (!added) part.before += value;
    if (!removed) part.after += value;
    open = added || removed ? part : undefined;
  }
  return parts;
}
