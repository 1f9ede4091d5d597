import { definitionsIn } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { type Loss, lossOf } from "../project/loss.js";
import { describeLoss } from "../project/revise.js";
import { fileLanguage, isTest } from "../project/source.js";
import type { Evidence } from "./evidence.js";

/** The user's files that lost a definition (which no other changed file has), or have "..." in place of code. */
export async function findLosses(
  folder: ProjectFolder,
  changed: readonly string[],
  request: string,
): Promise<Map<string, Loss>> {
  const versions: { path: string; before?: string; now: string }[] = [];
  for (const path of changed.filter((path) => fileLanguage(path) && !isTest(path)))
    versions.push({ path, before: await folder.readBase(path), now: (await folder.read(path)) ?? "" });
  const namesIn = (code = ""): string[] => definitionsIn(code).flatMap(({ name, owner }) => [name, owner ?? name]);
  const moved = new Set(
    versions.flatMap(({ before, now }) => {
      const had = new Set(namesIn(before));
      return namesIn(now).filter((name) => !had.has(name));
    }),
  );
  return new Map(
    versions.flatMap(({ path, before, now }) => {
      const loss = before === undefined ? undefined : lossOf(before, now, request, true);
      const definitions = loss?.definitions.filter((name) => !moved.has(name.split(".").at(-1) ?? "")) ?? [];
      if (loss?.isElided) return [[path, loss] as const];
      return loss && definitions.length > 0 ? [[path, { ...loss, definitions, lines: [] }] as const] : [];
    }),
  );
}

/** Checks that a change to an existing project modifies some code, and deletes none by accident. */
export async function checkDiff(folder: ProjectFolder, changed: readonly string[], request: string): Promise<Evidence> {
  if (changed.length === 0 || (await folder.diff(changed)) === "")
    return { check: "diff", status: "unverified", summary: "No code was changed." };
  const losses = [...(await findLosses(folder, changed, request))];
  const elided = losses.find(([, loss]) => loss.isElided);
  if (elided) {
    const summary = `${elided[0]} has dots in the place of code.`;
    return { check: "diff", status: "failed", summary, output: describeLoss(...elided) };
  }
  const gone = losses.flatMap(([, { definitions }]) => definitions);
  const summary = gone.length > 0 ? `It removes ${gone.join(", ")}.` : "It removes no definition.";
  return { check: "diff", status: "passed", summary };
}
