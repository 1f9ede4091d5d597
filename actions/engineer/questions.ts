import { signatureLines, splitLines } from "../project/definitions.js";
import type { Trace } from "./line-search.js";
import type { Question } from "./model-changes.js";
import { findCodeLines } from "./mutations.js";
import type { Fix } from "./ranking.js";
import type { Suspect } from "./suspects.js";

const maxRounds = 4;
const maxFunctions = 4;
const linesPerRound = 2;
/** A longer function takes minutes to write. */
const maxFunctionChars = 1000;

/** The beginnings of the words in prose or code, so that "parsing" matches `parseLine`. */
function stemsIn(text: string): Set<string> {
  return new Set(text.match(/[A-Z]?[a-z]{4,}/g)?.map((word) => word.slice(0, 5).toLowerCase()));
}

/**
 * The functions that the example runs, most suspicious first: those with a likely fix, the one that raised the error,
 * those where some change made the example pass, and those that share rare words with the report.
 */
function bySuspicion({ run, passing }: Trace, fixes: readonly Fix[], report: string): Suspect[] {
  const told = stemsIn(report);
  const stems = new Map(run.map((each) => [each, stemsIn(`${each.path} ${each.text}`)]));
  const rarity = (stem: string): number => 1 / [...stems.values()].filter((own) => own.has(stem)).length;
  const [, path, line = 0] = /\(([^()]+), line (\d+)\)/.exec(report) ?? [];
  function suspicion(suspect: Suspect): number {
    const shared = [...(stems.get(suspect) ?? [])].filter((stem) => told.has(stem));
    const ofWords = shared.reduce((sum, stem) => sum + rarity(stem), 0) / Math.log2(suspect.text.length);
    const hasError = suspect.path === path && suspect.start < Number(line) && Number(line) <= suspect.end;
    const place = fixes.findIndex(({ change }) => change.suspect === suspect);
    const hasPassed = passing.some((each) => each.suspect === suspect);
    return (place < 0 ? 0 : 2 / (1 + place)) + Number(hasError) + Number(hasPassed) / 2 + ofWords;
  }
  const scored = run.filter(({ isValue }) => !isValue).map((suspect) => ({ suspect, score: suspicion(suspect) }));
  return scored.sort((a, b) => b.score - a.score).map(({ suspect }) => suspect);
}

/** What to ask a small model about a bug, most useful first. `report` includes what the example does today. */
export function planQuestions(trace: Trace, fixes: readonly Fix[], report: string): Question[] {
  const functions = bySuspicion(trace, fixes, report);
  const ofFixes = fixes.map(({ change }) => change).filter(({ start, end }) => end === start + 1);
  const others = functions.flatMap((suspect) =>
    findCodeLines(suspect)
      .filter(({ at, code }) => (at > suspect.start || code.includes("=>")) && trace.isRun(suspect, at))
      .filter(({ code }) => /[(=[]/.test(code))
      // A mistake needs room, so long lines go first.
      .sort((a, b) => b.line.trim().length - a.line.trim().length)
      .map(({ at }) => ({ suspect, start: at })),
  );
  const lines = [...ofFixes, ...others]
    .filter(
      (one, n, all) => all.findIndex(({ suspect, start }) => suspect === one.suspect && start === one.start) === n,
    )
    .map(({ suspect, start }): Question => ({ kind: "line", suspect, at: start }));
  const short = functions.slice(0, maxFunctions).filter(({ text }) => {
    const body = splitLines(text).slice(signatureLines(splitLines(text)).docstring);
    return body.length > 0 && body.join().length <= maxFunctionChars;
  });

  const questions: Question[] = [];
  for (let round = 0; round < maxRounds; round++) {
    for (const suspect of short) {
      questions.push({ kind: "rewrite", suspect, round }, ...lines.splice(0, linesPerRound));
      // A model that sees the code mostly copies it, so this cannot choose among fixes.
      if (fixes.length === 0 && round % 2 === 0) questions.push({ kind: "correct", suspect, round });
    }
  }
  return [...questions, ...lines];
}
