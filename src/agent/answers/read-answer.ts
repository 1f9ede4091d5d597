import type { Answer } from "../../llm/answer.js";
import type { PromptPart } from "../../llm/chat.js";
import type { Step } from "../../run/step.js";
import type { Reader } from "../../structured/reader.js";
import type { ErrorCode } from "../../util/errors.js";
import { withNewNames } from "../renames/renamed-answer.js";

/** Why an answer cannot be used. */
export interface AnswerProblem {
  readonly code: ErrorCode;
  /** For whoever answered. */
  readonly problem: string;
  /** For the user, if it never gets better. */
  readonly remedy: string;
  /** Set if asking again would not help. */
  readonly final?: boolean;
}

export interface RejectedAnswer {
  readonly answer: Answer;
  readonly reason: AnswerProblem;
}

/** The value in an answer. `isIncomplete` is set if it was cut off, and the caller does not accept that. */
export async function readAnswer<T>(
  answer: Answer,
  step: Step,
  { byModel, isIncomplete }: { byModel: boolean; isIncomplete?: boolean },
  reader?: Reader<T>,
): Promise<{ value: T } | AnswerProblem> {
  const { text, cutOff, reasoned, refusal, model } = answer;
  if (refusal)
    return { code: "MODEL_REFUSED", problem: `It declined: "${refusal}"`, remedy: "Reword the prompt.", final: true };
  const raise = "Raise max_token, or context_length if the window is full";
  if (isIncomplete && answer.toolCalls) {
    const problem = "Its tool calls were cut off at the output limit, and were not made.";
    return { code: "OUTPUT_CUT_OFF", problem, remedy: `${raise}.` };
  }
  if (byModel && text.trim() === "") {
    const problem = cutOff
      ? `The answer is empty: ${reasoned ? "thinking used up" : "it reached"} the output limit.`
      : `The answer is empty${reasoned ? " but for its reasoning" : ""}.`;
    const remedy = cutOff
      ? `${raise}${reasoned ? ', or set "think: false"' : ""}.`
      : "Reword the prompt, or try another model.";
    return { code: "EMPTY_ANSWER", problem, remedy, final: cutOff };
  }
  if (isIncomplete) {
    const remedy = `${raise}.${reader?.schema ? "" : " To accept such text, set partial: true on the action or the ask."}`;
    return { code: "OUTPUT_CUT_OFF", problem: "The answer was cut off at the output limit.", remedy };
  }
  if (cutOff)
    step.warn(
      "OUTPUT_CUT_OFF",
      `An answer of ${model} to ${step.place.role} was cut off at the output limit. ${raise}.`,
    );
  if (!reader) return { value: text as T };
  const given = withNewNames(text, reader.schema, step);
  const reading = await (!byModel && reader.readTyped ? reader.readTyped(given) : reader.read(given));
  if ("problem" in reading) {
    return {
      code: "INVALID_ANSWER",
      problem: reading.problem.replace(/(?<!\.)$/, "."),
      remedy: byModel ? `${reader.schema ? "Simplify the schema" : "Reword the prompt"}, or use a stronger model.` : "",
    };
  }
  if (reading.repaired)
    step.warn("JSON_REPAIRED", `An answer to ${step.place.role} was not quite JSON, and was repaired.`);
  return reading;
}

/** Only the last failed attempt is shown, so the prompt does not grow with each. */
export function correctionAfter(last: RejectedAnswer | undefined): PromptPart[] {
  if (!last) return [];
  const { answer, reason } = last;
  if (reason.code === "INVALID_ANSWER") {
    const content = `That answer cannot be used: ${reason.problem}\nWrite the whole answer again, corrected.`;
    return [
      { role: "assistant", content: answer.text },
      { role: "user", content },
    ];
  }
  const calls = answer.toolCalls ? " None of its tool calls was made. Send less at a time." : "";
  const content = answer.cutOff
    ? `Keep it short: your last answer was cut off.${calls}`
    : "Your last answer was empty. Answer now.";
  return [{ role: "user", content }];
}
