import { signatureLines, splitLines } from "../project/definitions.js";
import type { Trace } from "./line-search.js";
import type { Question } from "./model-changes.js";
import { findCodeLines } from "./mutations.js";
import type { Fix } from "./ranking.js";

const maxRounds = 6;
const maxFunctions = 4;
/** A longer function takes minutes to write. */
const maxFunctionChars = 1000;

/** What to ask a small model about a bug, most useful first. */
export function planQuestions(trace: Trace, fixes: readonly Fix[]): Question[] {
  const likely = fixes.filter(({ isUsual }) => isUsual).map(({ change }) => change.suspect);
  const functions = [...new Set([...likely, ...trace.run])].filter(({ isValue }) => !isValue);
  const ofFixes = fixes
    .map(({ change }) => change)
    .filter(({ suspect, start, end }) => !suspect.isValue && end === start + 1);
  const others = functions.flatMap((suspect) =>
    findCodeLines(suspect)
      .filter(({ at, code }) => (at > suspect.start || code.includes("=>")) && trace.isRun(suspect, at))
      .filter(({ code }) => /[(=[]|return \w/.test(code))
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
      questions.push({ kind: "rewrite", suspect, round }, ...lines.splice(0, 1));
      // A model that sees the code mostly copies it, so this cannot choose among fixes.
      if (fixes.length === 0 && round % 3 === 0) questions.push({ kind: "correct", suspect, round });
    }
  }
  return [...questions, ...lines];
}
