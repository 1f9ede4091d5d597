import { z } from "zod";
import { checkAnswer } from "../history/answer.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { type Connection, checkLength } from "./connection.js";

// An answer waits in Valkey until a worker takes it. Anything but text is marked as JSON, so `true` and "true" differ.

const takenSchema = z.tuple([z.string().nullable(), z.string().nullable()]);

export async function giveAnswer(
  connection: Connection,
  run: string,
  question: OpenQuestion,
  answer: HumanAnswer,
): Promise<void> {
  const isText = typeof answer === "string";
  const text = isText ? answer : JSON.stringify(copyJson(answer ?? null, "The answer"));
  if (!isText && text === "null")
    throw new TroupeError("INVALID_ARGUMENT", "The answer is missing. Give text, a number, true, false or an object.");
  checkAnswer(question, answer);
  const refusal = await connection.runScript("answer", run, [
    question.id,
    checkLength(text, "The answer"),
    isText ? 0 : 1,
  ]);
  const why = {
    over: `The run ${run} has stopped. Resume it, and then answer.`,
    answered: `Someone else has just answered that question of the run ${run}.`,
    gone: `The run ${run} no longer asks the question ${question.id}, so the answer was not taken.`,
  }[String(refusal)];
  if (why) throw new TroupeError("INVALID_ARGUMENT", why);
}

/** For the worker that has the run. The answer stays until the run is handed back, in case that worker dies. */
export async function takeAnswer(
  connection: Connection,
  run: string,
  token: string,
  question: string,
): Promise<HumanAnswer | undefined> {
  const reply = await connection.runScript("takeAnswer", run, [token, question]);
  if (reply === "lost") throw new TroupeError("STORAGE_FAILED", "This worker has lost its lock on the run.");
  const [text, isJson] = takenSchema.parse(reply);
  return text === null ? undefined : decode(text, isJson);
}

/** The pending answers, by question id. */
export async function readAnswers(connection: Connection, run: string): Promise<Map<string, HumanAnswer>> {
  const fields = await connection.send(() => connection.redis.hgetall(connection.key("answers", run)));
  const answers = Object.entries(fields).filter(([name]) => !name.includes(":"));
  return new Map(answers.map(([id, text]) => [id, decode(text, fields[`${id}:isJson`])]));
}

function decode(text: string, isJson: string | null | undefined): HumanAnswer {
  return isJson ? JSON.parse(text) : text;
}
