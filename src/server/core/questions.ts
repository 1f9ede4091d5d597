import { z } from "zod";
import type { HumanAnswer, OpenQuestion } from "../../human/question.js";
import { isYes, type Verdict } from "../../human/verdict.js";
import { shortHash } from "../../util/ids.js";
import { badRequest } from "./errors.js";
import type { UserQuestion } from "./reply.js";

/** An answer that has been checked against its question. */
export interface Answered {
  readonly question: OpenQuestion;
  readonly answer: HumanAnswer;
  readonly isRefusal: boolean;
}

/** It has no `arguments`, so an approval holds only for those that the server has recorded. */
export const verdictSchema = z.object({ approved: z.boolean(), reason: z.string().optional() });

/** For a protocol that can only say it in words. */
export const waitingForOthers = "This is waiting for an answer from someone else.";

/** The id of an exchange's reply. */
export function replyIdOf(userMessageId: string): string {
  return `reply-${userMessageId}`;
}

/** The same for a call before and after its approval, in any process. */
export function callIdOf(replyId: string, step: string): string {
  return `call-${shortHash(`${replyId} ${step}`, 24)}`;
}

export function toUserQuestion(question: OpenQuestion, replyId: string): UserQuestion {
  const { id, problem, schema, approval, review, step } = question;
  const prompt = problem ? `${question.prompt}\n\nThe last answer did not fit: ${problem}` : question.prompt;
  const call = approval
    ? { id: step === undefined ? id : callIdOf(replyId, step), name: approval.tool, input: approval.arguments }
    : { id, name: review ? "review" : "question", input: { prompt, schema } };
  return { id, prompt, isApproval: Boolean(approval ?? review), schema, call };
}

/** For a client that shows only text. */
export function inWords({ prompt, schema, isApproval }: UserQuestion): string {
  return schema && !isApproval
    ? `${prompt}\n\nAnswer with JSON that fits this schema: ${JSON.stringify(schema)}`
    : prompt;
}

export function checkAnswer(question: OpenQuestion, given: unknown): Answered {
  if (given === undefined || given === null) throw badRequest("The answer is missing.");
  if (!question.approval && !question.review) return { question, answer: given as HumanAnswer, isRefusal: false };
  const verdict = toVerdict(given);
  return { question, answer: verdict, isRefusal: !verdict.approved };
}

function toVerdict(given: unknown): Verdict {
  if (typeof given === "boolean") return { approved: given };
  if (typeof given === "string") return isYes(given) ? { approved: true } : { approved: false, reason: given };
  const { data } = verdictSchema.safeParse(given);
  if (!data) throw badRequest("Answer an approval with { approved, reason }.");
  return data;
}
