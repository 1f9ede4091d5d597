import { type Example, languageNamed } from "../checks/examples/example.js";
import { inProcess, programsIn } from "../checks/examples/in-process.js";
import { runExamples } from "../checks/examples/index.js";
import type { Variant } from "../checks/examples/variants.js";
import { cachedBaseTests, lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests, type TestResults } from "../checks/test-results.js";
import { inCopy } from "../project/copy.js";
import { splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { fileLanguage, isTest } from "../project/source.js";
import { casesIn } from "./cases.js";
import { type Candidate, readFiles } from "./search.js";
import { type Suspect, suspectsFor } from "./suspects.js";
import type { Work } from "./work.js";

/** What is known of a bug before a fix is looked for. */
export interface BugContext {
  /** The first of them fails. */
  readonly examples: readonly Example[];
  /** The files that this job has written so far. */
  readonly sources: readonly string[];
  readonly suspects: readonly Suspect[];
  /** The files of the suspects, as they are and with LF line endings. */
  readonly originals: Readonly<Record<string, string | undefined>>;
  readonly files: Readonly<Record<string, string>>;
  /** Cases of the project's tests that use a suspect, and pass. */
  readonly tested: readonly Example[];
  /** The project's tests before the fix, and how long they took. */
  readonly tests?: TestResults;
  readonly testSeconds: number;
}

/** In characters of code. No model reads it. */
const maxSearched = 30_000;
const maxTestFiles = 20;
const maxTested = 20;

/** Collects what a fix needs. The first example is the failing one. Undefined if the code that it uses is not found. */
export async function describeBug(
  { ctx, folder, project, room }: Work,
  examples: readonly Example[],
  sources: readonly string[],
  canSearch: boolean,
): Promise<BugContext | undefined> {
  const hasCommand = canSearch && examples.some(({ language }) => language === "shell");
  const programs = hasCommand ? await programsIn(folder) : undefined;
  const commands = examples.map((example) => programs && inProcess(example, programs));
  const runnable = examples.map((example, at) => commands[at]?.example ?? example);
  const entries = await readFiles(folder, [...new Set(commands.flatMap((command) => command?.file ?? []))]);
  const code = [...runnable.map(({ text }) => text), ...Object.values(entries)].join("\n");
  const suspects = await suspectsFor(folder, code, canSearch ? maxSearched : room / 2);
  if (suspects.length === 0) return undefined;

  const began = await ctx.step("time", () => Date.now());
  // With nothing written yet, the checks can use the same run.
  const before = project.origin && (await (sources.length > 0 ? runProjectTests(folder) : cachedBaseTests(folder, [])));
  const testSeconds = await ctx.step("time", () => (Date.now() - began) / 1000);
  const originals = { ...entries, ...(await readFiles(folder, [...new Set(suspects.map(({ path }) => path))])) };
  return {
    examples: runnable,
    originals,
    files: Object.fromEntries(
      Object.entries(originals).map(([path, text = ""]) => [path, splitLines(text).join("\n")]),
    ),
    sources,
    suspects,
    tested: canSearch ? await casesUsing(folder, sources, suspects, runnable[0]?.language) : [],
    tests: before?.tests.length ? before : undefined,
    testSeconds,
  };
}

/** The variant that changes nothing. */
export function unchanged({ suspects }: BugContext): Variant {
  return { path: suspects[0]?.path ?? "", start: 0, end: 0, lines: [] };
}

export function withVariant({ files }: BugContext, { path, start, end, lines }: Variant): Candidate {
  const changed = splitLines(files[path] ?? "").toSpliced(start, end - start, ...lines);
  return { [path]: changed.join("\n") };
}

/** Whether the project's tests do worse than before the fix. */
export async function breaksTests(folder: ProjectFolder, { tests }: BugContext): Promise<boolean> {
  const after = tests && (await runProjectTests(folder));
  return Boolean(tests && after && newFailures(tests, after).length + lostTests(tests, after).length > 0);
}

/** Some of the project's passing test cases. Those that call the same function as the example come first. */
async function casesUsing(
  folder: ProjectFolder,
  sources: readonly string[],
  suspects: readonly Suspect[],
  language: Example["language"] = "shell",
): Promise<Example[]> {
  if (language === "shell") return [];
  const cases: Example[] = [];
  const paths = (await folder.tracked()).filter(
    (path) => isTest(path) && languageNamed(fileLanguage(path)) === language,
  );
  for (const path of paths.slice(0, maxTestFiles)) cases.push(...casesIn((await folder.read(path)) ?? "", language));
  const using = suspects.flatMap(({ name }) => cases.filter(({ text }) => text.includes(`${name}(`)));
  const some = [...new Set(using)].slice(0, maxTested);
  const results = some.length > 0 ? await inCopy(folder, sources, (copy) => runExamples(copy, some, sources)) : [];
  return results.flatMap(({ example, status }) => (status === "passed" ? example : []));
}
