import { type Attempt, bestOf } from "../../src/patterns/index.js";
import { describeResult, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import { unlessUnusable } from "../job.js";
import type { ProjectFolder } from "../project/folder.js";
import { saveSource } from "../project/source.js";

/** New texts of files, by their paths. */
export type Candidate = Readonly<Record<string, string>>;

/** How well the project's files do. */
export interface Scored {
  /** 1 if nothing fails. */
  readonly score: number;
  /** What fails, for a prompt. */
  readonly failure: string;
}

export interface Search {
  readonly samples: number;
  generate(attempt: Attempt<Candidate, Scored>): Promise<Candidate | undefined>;
  /** Scores the project's folder while the candidate is written to it. */
  score(): Promise<Scored>;
  /** The score of the unchanged files. A candidate must beat it. */
  readonly current?: Scored;
}

export interface Found {
  /** Empty if no candidate was better than what was there. */
  readonly written: readonly string[];
  readonly result?: Scored;
  readonly attempts: number;
}

/** Tries candidates, and leaves the best in the project's folder. */
export async function keepBest(folder: ProjectFolder, { samples, generate, score, current }: Search): Promise<Found> {
  const { best, result, attempts } = await bestOf<Candidate, Scored>({
    samples,
    // With no fallback, the user must be told why no answer was usable.
    generate: (attempt) =>
      attempt.index === samples - 1 && !attempt.best && !current
        ? generate(attempt)
        : unlessUnusable(generate(attempt)),
    score: (candidate) => withFiles(folder, candidate, score),
  });
  if (!best || result.score <= (current?.score ?? -1)) return { written: [], result: current, attempts };
  await putFiles(folder, best);
  return { written: Object.keys(best), result, attempts };
}

/** The current texts of these files. Undefined for a missing file. */
export async function readFiles(
  folder: ProjectFolder,
  paths: readonly string[],
): Promise<Record<string, string | undefined>> {
  const entries: [string, string | undefined][] = [];
  for (const path of paths) entries.push([path, await folder.readWhole(path)]);
  return Object.fromEntries(entries);
}

export async function putFiles(folder: ProjectFolder, files: Record<string, string | undefined>): Promise<void> {
  for (const [path, code] of Object.entries(files)) {
    if (code !== undefined) await saveSource(folder, path, code);
    else if (await folder.files.exists(path)) await folder.files.delete(path);
  }
}

/** Runs `work` while the candidate is written to the folder. If the run stops inside, a resume continues there. */
export async function withFiles<T>(folder: ProjectFolder, candidate: Candidate, work: () => Promise<T>): Promise<T> {
  const before = await readFiles(folder, Object.keys(candidate));
  await putFiles(folder, candidate);
  const result = await work();
  await putFiles(folder, before);
  return result;
}

/** The share of the examples that do not fail. */
export async function scoreByExamples(
  folder: ProjectFolder,
  examples: readonly Example[],
  sources: readonly string[],
): Promise<Scored> {
  return passRate(await runExamples(folder, examples, sources));
}

export function passRate(results: readonly ExampleResult[]): Scored {
  const failed = results.filter(({ status }) => status === "failed");
  return {
    score: 1 - failed.length / (results.length || 1),
    failure: failed.slice(0, 2).map(describeResult).join("\n"),
  };
}
