import { assertAnswerFits } from "../human/changed-arguments.js";
import { findSchemaProblem } from "../human/form.js";
import { answerText, chooseQuestion } from "../human/pending-questions.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import type { RunStore } from "../store/store.js";
import { isFreeText } from "../structured/json-schema.js";
import { TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { RunProgress } from "./run-progress.js";
import { parseEntries, readSnapshot } from "./saved.js";

/** Checks an answer for a run that is not running here. The run would ask again, but the person may have left by then. */
export function checkAnswer(question: OpenQuestion, answer: HumanAnswer): string {
  const { schema } = question;
  const text = answerText(answer);
  assertAnswerFits(question, text);
  const value = typeof answer !== "string" ? answer : schema && isFreeText(schema) ? answer : tryJson(answer);
  const problem =
    schema && (typeof answer !== "string" || typeof value === "object") && findSchemaProblem(value, schema);
  if (!problem) return text;
  throw new TroupeError("INVALID_ARGUMENT", `That answer does not fit: ${problem}`);
}

/** Answers a question of a run that has stopped. The run finds the answer when it is resumed. */
export async function answerSaved(store: RunStore, id: string, answer: HumanAnswer): Promise<void> {
  const stored = await store.load();
  const saved = readSnapshot(stored);
  const progress = new RunProgress(saved);
  for (const entry of parseEntries(saved, stored.journal)) progress.apply(entry);
  const question = chooseQuestion(progress.questions, id);
  const value = { text: checkAnswer(question, answer) };
  await store.open(progress.identity);
  try {
    await store.append(
      JSON.stringify({ n: progress.length + 1, time: Date.now(), kind: "answer", path: question.path, value }),
    );
  } finally {
    await store.close();
  }
}
