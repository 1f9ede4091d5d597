import { type Example, languageNamed } from "../checks/examples/example.js";
import { filesNamedIn, isBugReport } from "../planning.js";
import { fixSymptom } from "./loose-fix.js";
import { examplesOfBug } from "./reproduce.js";
import type { Work, WorkResult } from "./work.js";

const advice = "Add a call or a command to the request, with what it gives and what it should give.";

/** Finds the examples of a report. `result` is set if that ends the work, and else the staged path follows. */
export async function workOnReport(
  work: Work,
  languageName: string | undefined,
): Promise<{ examples: readonly Example[]; reproduced?: Example; result?: WorkResult }> {
  const { ctx, project, isSmall } = work;
  const language = languageNamed(languageName);
  if (!language) return { examples: work.examples };
  const { examples, reproduced, symptom, hasFailing } = await examplesOfBug(work, language);
  if (hasFailing || !isSmall) return { examples, reproduced };
  const isReport = isBugReport(ctx, project.request);
  const fixed = symptom && (isReport || /\bshould\b/.test(project.request)) && (await fixSymptom(work, symptom));
  if (fixed) {
    const { written, repair, example } = fixed;
    const result = { written, repair, summary: `Wrote ${written.join(", ")}.` };
    return { examples: [...examples, example], reproduced: example, result };
  }
  // With no example, a small model that is not told the file rewrites several, slowly and wrongly.
  if (!isReport || filesNamedIn(project.request).length > 0) return { examples };
  const stopped = symptom
    ? `No small change makes ${symptom.call.code} give a result that fits the request. ${advice}`
    : `The bug could not be reproduced. ${advice}`;
  return { examples, result: { written: [], summary: stopped, stopped } };
}
