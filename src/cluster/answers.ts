import { z } from "zod";
import { fittingAnswer } from "../history/answer.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { type Connection, limited } from "./connection.js";

// An answer waits in Valkey until a worker takes it. All but text is marked as JSON, so that `true` and "true" stay apart.

const takenSchema = z.tuple([z.string().nullable(), z.string().nullable()]);

export async function giveAnswer(
  link: Connection,
  run: string,
  question: OpenQuestion,
  answer: HumanAnswer,
): Promise<void> {
  const isText = typeof answer === "string";
  const text = isText ? answer : JSON.stringify(copyJson(answer ?? null, "The answer"));
  if (!isText && text === "null")
    throw new TroupeError("INVALID_ARGUMENT", "The answer is missing. Give text, a number, true, false or an object.");
  fittingAnswer(question, answer);
  const refusal = await link.onRun("answer", run, [question.id, limited(text, "The answer"), isText ? 0 : 1]);
  const why = {
    over: `The run ${run} has stopped. Resume it, and then answer.`,
    answered: `Someone else has just answered that question of the run ${run}.`,
    gone: `The run ${run} no longer asks the question ${question.id}, so the answer was not taken.`,
  }[String(refusal)];
  if (why) throw new TroupeError("INVALID_ARGUMENT", why);
}

/** For the worker that has the run. The answer stays until the run is handed back, in case that worker dies. */
export async function takeAnswer(
  link: Connection,
  run: string,
  token: string,
  question: string,
): Promise<HumanAnswer | undefined> {
  const reply = await link.onRun("takeAnswer", run, [token, question]);
  if (reply === "lost") throw new TroupeError("STORAGE_FAILED", "This worker has lost its lock on the run.");
  const [text, isJson] = takenSchema.parse(reply);
  return text === null ? undefined : decode(text, isJson);
}

/** By the ids of their questions. */
export async function answersOf(link: Connection, run: string): Promise<Map<string, HumanAnswer>> {
  const fields = await link.send(() => link.redis.hgetall(link.keyOf("answers", run)));
  const answers = Object.entries(fields).filter(([name]) => !name.includes(":"));
  return new Map(answers.map(([id, text]) => [id, decode(text, fields[`${id}:isJson`])]));
}

function decode(text: string, isJson: string | null | undefined): HumanAnswer {
  return isJson ? JSON.parse(text) : text;
}
