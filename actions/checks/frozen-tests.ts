import { inCopy } from "../project/copy.js";
import type { ProjectFolder } from "../project/folder.js";
import { isTest } from "../project/source.js";
import { parseManifest } from "./runners/npm-script.js";
import { runProjectTests, type TestResults } from "./test-results.js";

/** Files that only configure tests or hold their expected output. */
export const testSettings =
  /(^|\/)(conftest\.py|(site|user)customize\.py|\.?pytest\.(ini|toml)|\.mocharc\.\w+|(jest|vitest)\.[\w.]+|setupTests\.\w+)$|(^|\/)(__snapshots__|__mocks__|testdata)\//;
/** Files that may configure tests, among other things. */
const sharedSettings = /(^|\/)(package\.json|pyproject\.toml|setup\.cfg|tox\.ini|Makefile|vite\.config\.\w+)$/;
const manifestKeys = ["scripts", "jest", "mocha", "ava", "tap"];

function pytestSections(text = ""): string {
  const tables = text.replaceAll("\r\n", "\n").split(/^(?=\[)/m);
  return tables.flatMap((table) => (/^\[(tool[.:])?pytest/.test(table) ? table.trim() : [])).join("\n");
}

/**
 * The current file with the base commit's test settings. If those cannot be separated, the base commit's whole file.
 */
function withBaseSettings(path: string, before: string | undefined, now: string | undefined): string | undefined {
  if (/\.(toml|cfg|ini)$/.test(path)) return pytestSections(before) === pytestSections(now) ? now : before;
  const [old, current] = path.endsWith("package.json") ? [parseManifest(before), parseManifest(now)] : [];
  if (!old || !current) return path.includes("vite.config") ? before : (before ?? now);
  if (manifestKeys.every((key) => JSON.stringify(old[key]) === JSON.stringify(current[key]))) return now;
  return JSON.stringify({ ...current, ...Object.fromEntries(manifestKeys.map((key) => [key, old[key]])) });
}

/** Runs the base's tests, with their settings, against the new code. Undefined if the change touches neither. */
export async function runFrozenTests(
  folder: ProjectFolder,
  changed: readonly string[],
): Promise<TestResults | undefined> {
  const isFrozen = (path: string): boolean => isTest(path) || testSettings.test(path);
  const code: string[] = [];
  const rewritten = new Map<string, string>();
  for (const path of changed.filter((each) => !isFrozen(each))) {
    const isShared = sharedSettings.test(path);
    const now = isShared ? await folder.read(path) : undefined;
    const text = isShared ? withBaseSettings(path, await folder.readBase(path), now) : now;
    if (text === now) code.push(path);
    else if (text !== undefined) rewritten.set(path, text);
  }
  if (code.length === changed.length) return undefined;
  return inCopy(folder, code, async (copy) => {
    for (const [path, text] of rewritten) await copy.files.write(path, text);
    return (await runProjectTests(copy)) ?? { command: "", tests: [], output: "" };
  });
}
