import { codeBlocks, TroupeError } from "../../src/index.js";
import { doTask, isSmallModel, requirementText, saveNotebook, type Work } from "./analysis.js";
import { collectEvidence, type Evidence, objectionTo } from "./evidence.js";
import { type Figure, figuresIn, isAmong, numbersIn } from "./figures.js";
import { findLiterals } from "./literals.js";
import { isWritten } from "./notebook.js";
import { latestPlots } from "./plots.js";
import { answerRequest, correctionRequest, missingFigures } from "./prompts.js";
import { describeValues, readVariables, valuesIn } from "./values.js";

/** Writes the answer in prose. If its figures do not come from the cells, asks again, and finally fails the run. */
export async function writeAnswer(work: Work): Promise<string> {
  const { ctx, analysis, maxAttempts } = work;
  const { cells } = analysis;
  const requirement = requirementText(ctx);
  const said = [requirement, ...ctx.history.map(({ content }) => content)].join("\n");
  const given = [...numbersIn(said), ...figuresIn(said).flatMap(({ readings }) => readings.map(({ value }) => value))];
  const background = `${said}\n${analysis.setting}`;
  const isSmall = await isSmallModel(ctx);
  // A small model rounds 9.958124999999999 to 10.00.
  const mayRound = isSmall && !/decimal|digit|precis|exact/i.test(requirement);
  const barred: Figure[] = [];
  let evidence = await gather(work);
  const ask = async (...after: { role: "assistant" | "user"; content: string }[]): Promise<string> => {
    const images = await latestPlots(ctx, cells);
    return ctx.ask([answerRequest(requirement, cells, evidence.values, mayRound), ...after], { tools: [], images });
  };

  let answer = await ask();
  for (let returns = 0; ; returns++) {
    const objection = objectionTo(answer, requirement, evidence, { given, background, barred });
    if (!objection) {
      await saveNotebook(work, { values: describeValues(evidence.values), answer });
      return answer;
    }
    if (returns === maxAttempts)
      throw new TroupeError(
        "INVALID_ANSWER",
        `Its answer was sent back ${returns === 1 ? "once" : `${returns} times`}, and still cannot be used: ${objection.reason}. ` +
          `${analysis.notebook} has what its code printed. Raise maxAttempts and resume, reword the request, or use a stronger model.`,
      );
    // Given the choice, a small model repeats its answer. So it is first made to compute.
    const mustCompute = isSmall && returns === 0 && objection.figures.length > 0 && objection.meant === undefined;
    const reply = mustCompute
      ? undefined
      : await ask({ role: "assistant", content: answer }, { role: "user", content: correctionRequest(objection) });
    if (reply !== undefined && !codeBlocks(reply).some(({ language }) => language === "python")) {
      answer = reply;
      continue;
    }
    const before = cells.length;
    await doTask(work, missingFigures(requirement), { first: reply, isNeeded: true });
    const typed = findLiterals(cells.slice(before), { inStrings: true }).filter((n) => n > 12 && n !== 100);
    barred.push(...objection.figures.filter((figure) => isAmong(figure, typed)));
    evidence = await gather(work);
    answer = await ask();
  }
}

async function gather({ ctx, analysis: { cells, tables = [] } }: Work): Promise<Evidence> {
  const reading = await readVariables(ctx, cells);
  const written = cells.filter(isWritten);
  // It stays among the cells, or the next one would have to rebuild the session.
  if (reading) cells.push({ ...reading, task: "", isReading: true });
  return collectEvidence(ctx, written, valuesIn(reading), tables, requirementText(ctx));
}
