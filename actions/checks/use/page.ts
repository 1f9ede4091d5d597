import { posix } from "node:path";
import type { ProjectFolder } from "../../project/folder.js";
import { bullets, cut } from "../../text.js";
import { findEntryPoints, isAuxiliary, pagesIn } from "./entry-points.js";
import { pluralize, type TrialOutcome, withoutPositions } from "./outcome.js";
import { probe, type Visit } from "./probe.js";
import { Sources } from "./sources.js";
import type { PageTrial, ServerTrial } from "./trial.js";

const install =
  "Install Chromium or Chrome (not as a snap). If it is outside /usr, list its folder under sandbox.readable in the config";
const forNode = /^#!|["']node:|\brequire\(|\bprocess\.(argv|env)/;

/** Serves a project's pages, opens them in a browser, and interacts with them. */
export async function tryPage(copy: ProjectFolder, trial: PageTrial, isNew: boolean): Promise<TrialOutcome> {
  const { root, keys, clicks } = trial;
  const pages = trial.pages.map(
    (path) => `/${posix.relative(root, path).split("/").map(encodeURIComponent).join("/")}`,
  );
  const report = await probe(copy, { root, pages, keys, clicks });
  if (typeof report !== "string" && report.visit) return visitOutcome(copy, trial, report.visit, isNew);
  return { check: "page", status: "unverified", summary: `The page could not be opened. ${report}` };
}

export async function visitOutcome(
  copy: ProjectFolder,
  trial: PageTrial | ServerTrial,
  visit: Visit,
  isNew: boolean,
): Promise<TrialOutcome> {
  const { noBrowser, errors, missing, outside, keys, clicks } = visit;
  const shared = { check: "page", command: trial.start } as const;
  const unverified = (why: string, seen: readonly string[] = []): TrialOutcome => ({
    ...shared,
    status: "unverified",
    summary: `The page could not be tried: ${why}.`,
    ...(seen.length > 0 && { output: bullets(seen) }),
  });
  const lacksGraphics = errors.some((error) => /webgl/i.test(error));
  const problems = [
    ...missing.map((each) => `It asks for ${each}`),
    // A correct page also throws if a script that it needs could not be loaded.
    ...(lacksGraphics || outside.some(({ isCode }) => isCode) ? [] : errors),
    ...(isNew ? await findUnloadedScripts(copy, visit) : []).map(
      (path) => `It never loads ${path}. Load that file from the page, or remove it.`,
    ),
  ];
  if (problems[0] !== undefined) {
    const summary = `The page fails: ${cut(problems[0].split("\n")[0] as string, 0, 200)}`;
    return {
      ...shared,
      status: "failed",
      summary,
      output: bullets(problems),
      problems: problems.map(withoutPositions),
    };
  }
  if (noBrowser === "") return unverified(`there is no browser in the sandbox. ${install}`);
  if (noBrowser !== undefined) return unverified(`the browser did not work in the sandbox. ${install}`, [noBrowser]);
  if (outside[0])
    return unverified(
      `it needs ${outside[0].url}, which could not be reached. Pass --allow-network, or keep that file in the project`,
      errors,
    );
  if (lacksGraphics)
    return unverified("it needs WebGL, which the browser in the sandbox lacks. Open it yourself", errors);
  if (trial.kind === "page" && trial.gap) return unverified(`it loads with no error, but ${trial.gap}`);
  return {
    ...shared,
    status: "passed",
    summary: `The page loaded in Chromium and took ${pluralize(keys, "key")} and ${pluralize(clicks, "click")} with no error.`,
  };
}

/** The project's scripts that no page loads. Their tests may pass, but prove nothing about the page. */
function findUnloadedScripts(copy: ProjectFolder, { loaded }: Visit): Promise<string[]> {
  return copy.ctx.step("find unused scripts", async () => {
    const sources = new Sources(copy, await copy.paths());
    const { entries } = findEntryPoints(sources, sources.paths, true);
    if (entries.some(({ kind, file }) => kind === "server" && !file) && pagesIn(sources).length === 0) return [];
    const scripts = sources.paths.filter((path) => /\.m?[jt]sx?$/.test(path) && !isAuxiliary(path));
    const names = loaded.map((path) => posix.basename(path));
    // Include the files that these refer to, since a script may be loaded later.
    const used = sources.reach([
      ...sources.paths.filter((path) => /\.html?$/.test(path) && !isAuxiliary(path)),
      ...entries.flatMap(({ kind, file, takesInput }) => (file && (kind === "server" || takesInput) ? file : [])),
      ...scripts.filter((path) => names.includes(encodeURI(posix.basename(path)))),
    ]);
    const isForNode = (path: string): boolean =>
      forNode.test(sources.code(path)) && !/\b(document|window)\./.test(sources.code(path));
    return scripts.filter((path) => !used.includes(path) && !isForNode(path));
  });
}
