import { type Example, languageNamed } from "../checks/examples/example.js";
import { runExamples } from "../checks/examples/index.js";
import { filesNamedIn, isBugReport } from "../planning.js";
import { fixSymptom } from "./loose-fix.js";
import { examplesOfBug } from "./reproduce.js";
import type { Work, WorkResult } from "./work.js";

const advice = "Add a call or a command to the request, with what it gives and what it should give.";
const doubtOfGuess = `The example was guessed from the request, and may show another fault than the reported one. ${advice}`;

/**
 * A report's transcript often shows the wrong result. Read as an example it passes today, and would fail the right fix.
 * So a passing example is kept only beside a failing one, with another call.
 */
export async function withoutTheBug({ ctx, project, folder, examples }: Work): Promise<readonly Example[]> {
  if (!isBugReport(ctx, project.request) && !/^\s*(>>>|>|\$) /m.test(project.request)) return examples;
  const results = await runExamples(folder, examples, []);
  const failing = results.filter(({ status }) => status === "failed").map(({ example }) => example.code);
  const mayShowBug = ({ code }: Example): boolean => failing.length === 0 || failing.includes(code);
  return results.flatMap(({ example, status }) => (status === "passed" && mayShowBug(example) ? [] : example));
}

/** Finds the examples of a report. `result` is set if that ends the work, and else the staged path follows. */
export async function workOnReport(
  work: Work,
  languageName: string | undefined,
): Promise<{ examples: readonly Example[]; reproduced?: Example; doubt?: string; result?: WorkResult }> {
  const { ctx, project, isSmall } = work;
  const language = languageNamed(languageName);
  if (!language) return { examples: work.examples };
  const { examples, reproduced, symptom, hasFailing, isGuess } = await examplesOfBug(work, language);
  if (hasFailing || !isSmall)
    return { examples, reproduced, doubt: reproduced && isGuess && isSmall ? doubtOfGuess : undefined };
  const isReport = isBugReport(ctx, project.request);
  const fixed =
    symptom && (isReport || symptom.isOwn || /\bshould\b/.test(project.request)) && (await fixSymptom(work, symptom));
  if (fixed) {
    const { written, repair, example } = fixed;
    const result = { written, repair, summary: `Wrote ${written.join(", ")}.` };
    return { examples: [...examples, example], reproduced: example, result };
  }
  // With no example, a small model that is not told the file rewrites several, slowly and wrongly.
  const tracked = await work.folder.tracked();
  const namesFile = filesNamedIn(project.request).some((name) =>
    tracked.some((path) => `/${path}`.endsWith(`/${name}`)),
  );
  if (!(isReport || symptom?.isOwn) || namesFile) return { examples };
  const stopped = symptom
    ? `No small change makes ${symptom.call.code} give a result that fits the request. ${advice}`
    : `The bug could not be reproduced. ${advice}`;
  return { examples, result: { written: [], summary: stopped, stopped } };
}
