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
  /** Scores the project's folder, which holds the candidate meanwhile. */
  score(): Promise<Scored>;
  /** What the files score as they are. A candidate must do better. */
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
    // With nothing to fall back on, the user must hear why no answer was of use.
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

/** The texts that these files have now. Undefined stands for one that is not there. */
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

/** Does some work while the folder holds a candidate. If the run stops in it, a resume goes on from there. */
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
  return scoreOf(await runExamples(folder, examples, sources));
}

export function scoreOf(results: readonly ExampleResult[]): Scored {
  const failed = results.filter(({ status }) => status === "failed");
  return {
    score: 1 - failed.length / (results.length || 1),
    failure: failed.slice(0, 2).map(describeResult).join("\n"),
  };
}
