import { problemWith } from "../human/form.js";
import { answerText, chooseQuestion } from "../human/pending-questions.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import type { RunStore } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { RunProgress } from "./run-progress.js";
import { entriesOf, readSaved } from "./saved.js";

/** For a run that is not there to hear it. It would ask again, but nobody may be there by then. */
export function fittingAnswer({ schema }: OpenQuestion, answer: HumanAnswer): string {
  const text = answerText(answer);
  const value = typeof answer === "string" ? tryJson(answer) : answer;
  const problem = schema && (typeof answer !== "string" || typeof value === "object") && problemWith(value, schema);
  if (!problem) return text;
  throw new TroupeError("INVALID_ARGUMENT", `That answer does not fit: ${problem}`);
}

/** Answers a question of a run that has stopped. The run finds the answer when it is carried on. */
export async function answerSaved(store: RunStore, id: string, answer: HumanAnswer): Promise<void> {
  const stored = await store.load();
  const saved = readSaved(stored);
  const tally = new RunProgress(saved);
  for (const entry of entriesOf(saved, stored.journal)) tally.take(entry);
  const question = chooseQuestion(tally.questions, id);
  const value = { text: fittingAnswer(question, answer) };
  await store.open(tally.identity);
  try {
    await store.append(
      JSON.stringify({ n: tally.length + 1, time: Date.now(), kind: "answer", path: question.path, value }),
    );
  } finally {
    await store.close();
  }
}
