import { answerText } from "../human/desk.js";
import { problemWith } from "../human/form.js";
import type { HumanAnswer } from "../human/question.js";
import { listOf } from "../run/check.js";
import { TroupeError } from "../run/errors.js";
import type { Store } from "../run/store.js";
import { entriesOf, readSaved } from "./saved.js";
import { Tally } from "./tally.js";

/** Answers a question of a run that has stopped. The run finds the answer when it is carried on. */
export async function answerSaved(store: Store, id: string, answer: HumanAnswer): Promise<void> {
  const stored = await store.load();
  const saved = readSaved(stored);
  const tally = new Tally(saved);
  for (const entry of entriesOf(saved, stored.journal)) tally.take(entry);
  const question = tally.questions.find((open) => open.id === id);
  if (!question) {
    const open = listOf(tally.questions.map((other) => `${other.id} (${other.role})`));
    throw new TroupeError("INVALID_ARGUMENT", `No question with the id "${id}" is open. Open questions: ${open}.`);
  }
  // The run would ask again, but nobody may be there by then.
  const problem = question.schema && typeof answer !== "string" && problemWith(answer, question.schema);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", `That answer does not fit: ${problem}`);
  const value = { text: answerText(answer) };
  await store.open(tally.identity);
  try {
    await store.append(
      JSON.stringify({ n: tally.length + 1, time: Date.now(), kind: "answer", path: question.path, value }),
    );
  } finally {
    await store.close();
  }
}
