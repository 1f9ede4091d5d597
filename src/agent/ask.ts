import { type Answer, answerSchema } from "../llm/attempt.js";
import { type PromptPart, toChat } from "../llm/chat.js";
import { complete } from "../llm/complete.js";
import type { Model } from "../llm/models.js";
import { type ErrorCode, TroupeError } from "../run/errors.js";
import { shortHash } from "../run/ids.js";
import type { Scope } from "../run/scope.js";
import type { Action } from "./action.js";
import type { Actor } from "./context.js";
import type { Runtime } from "./runtime.js";
import type { Reader } from "./structured.js";

/** Who asks, and from inside which step. */
export interface Asker {
  readonly runtime: Runtime;
  readonly scope: Scope;
  readonly role: Actor;
  readonly action?: Action;
  /** How much of the role's memory is committed. */
  readonly lasting: number;
}

interface Fault {
  readonly code: ErrorCode;
  /** For whoever answered. */
  readonly problem: string;
  /** For the user, if it never gets better. */
  readonly remedy: string;
  readonly final?: boolean;
}

const modelTries = 3;
const personTries = 10;

/** The one agent loop: ask, read the answer, and ask again with what was wrong, a bounded number of times. */
export async function ask<T = string>(asker: Asker, prompt: readonly PromptPart[], reader?: Reader<T>): Promise<T> {
  const { runtime, scope, role, action } = asker;
  const model = role.is_human ? undefined : await runtime.models.of(role, action);
  const paths: string[] = [];
  let last: { answer: Answer; fault: Fault } | undefined;

  for (;;) {
    const parts = model ? [...prompt, ...guidance(reader, last)] : prompt;
    // Keys, URLs, limits and our own wording stay out of the hash, so that a run resumes after any of them changes.
    const request = [model?.llm.model, toChat(prompt), reader?.schema, last?.answer.text];
    const name = scope.numbered(shortHash(JSON.stringify(request), 16));
    paths.push(scope.pathOf(name));
    const answer = await scope.step(
      { kind: model ? "call" : "answer", name, schema: answerSchema, isInterchangeable: true },
      (step) =>
        model
          ? askModel(asker, step, model, parts, reader)
          : askPerson(asker, step, parts, reader, last?.fault.problem),
    );

    const reading = await read(answer, scope, Boolean(model), reader);
    if ("value" in reading) return reading.value;
    last = { answer, fault: reading };
    if (reading.final || paths.length === (model ? modelTries : personTries)) {
      const tries = paths.length > 1 ? ` in ${paths.length} tries` : "";
      const message = `${answer.model ?? "The person"} gave no usable answer${tries}. ${reading.problem} ${reading.remedy}`;
      throw runtime.causedBy(paths, new TroupeError(reading.code, message.trim()));
    }
  }
}

async function read<T>(
  answer: Answer,
  scope: Scope,
  byModel: boolean,
  reader?: Reader<T>,
): Promise<{ value: T } | Fault> {
  const { text, cutOff, reasoned, refusal, model } = answer;
  if (refusal)
    return { code: "MODEL_REFUSED", problem: `It declined: "${refusal}"`, remedy: "Reword the prompt.", final: true };
  const raise = "Raise max_token, or context_length if the window is full";
  if (byModel && text.trim() === "") {
    const problem = cutOff
      ? `The answer is empty: ${reasoned ? "thinking used up" : "it reached"} the output limit.`
      : `The answer is empty${reasoned ? " but for its reasoning" : ""}.`;
    const remedy = cutOff
      ? `${raise}${reasoned ? ', or set "think: false"' : ""}.`
      : "Reword the prompt, or try another model.";
    return { code: "EMPTY_ANSWER", problem, remedy, final: cutOff };
  }
  if (!reader) {
    if (cutOff)
      scope.warn(
        "OUTPUT_CUT_OFF",
        `An answer of ${model} to ${scope.place.role} was cut off at the output limit. ${raise}.`,
      );
    return { value: text as T };
  }
  if (cutOff)
    return { code: "OUTPUT_CUT_OFF", problem: "The answer was cut off at the output limit.", remedy: `${raise}.` };
  const reading = await reader.read(text);
  if ("problem" in reading) {
    return {
      code: "INVALID_ANSWER",
      problem: reading.problem.replace(/(?<!\.)$/, "."),
      remedy: byModel ? "Simplify the schema, or use a stronger model." : "",
    };
  }
  if (reading.repaired)
    scope.warn("JSON_REPAIRED", `An answer to ${scope.place.role} was not quite JSON, and was repaired.`);
  return reading;
}

/** What follows the prompt. Only the last failed try is shown, so the prompt does not grow with each. */
function guidance(reader: Reader<unknown> | undefined, last?: { answer: Answer; fault: Fault }): PromptPart[] {
  const hint: PromptPart[] = reader?.hint ? [{ role: "user", content: reader.hint }] : [];
  if (!last) return hint;
  const { answer, fault } = last;
  if (fault.code === "INVALID_ANSWER") {
    const correction = `That answer cannot be used: ${fault.problem}\nWrite the whole answer again, corrected.`;
    return [...hint, { role: "assistant", content: answer.text }, { role: "user", content: correction }];
  }
  return [
    ...hint,
    {
      role: "user",
      content: answer.cutOff
        ? "Keep it short: your last answer was cut off."
        : "Your last answer was empty. Answer now.",
    },
  ];
}

async function askModel(
  asker: Asker,
  step: Scope,
  model: Model,
  parts: readonly PromptPart[],
  reader?: Reader<unknown>,
): Promise<Answer> {
  const { ledger } = asker.runtime;
  step.place = { ...step.place, call: step.path };
  step.emit({ type: "callStart", model: model.llm.model });
  try {
    const { answer, charge, fitted } = await complete(step, model, parts, reader?.serverSchema);
    step.notes = { usage: charge, prompt: record(asker, fitted.parts) };
    step.afterwards = () =>
      step.emit({ type: "callEnd", model: answer.model as string, usage: charge, total: ledger.usage });
    return answer;
  } catch (error) {
    step.emit({ type: "callEnd", model: model.llm.model, total: ledger.usage });
    throw error;
  }
}

async function askPerson(
  asker: Asker,
  step: Scope,
  parts: readonly PromptPart[],
  reader?: Reader<unknown>,
  problem?: string,
): Promise<Answer> {
  const { runtime, role, action } = asker;
  const question = {
    role: role.name,
    action: action?.name,
    prompt: parts.at(-1)?.content ?? "",
    schema: reader?.schema,
    problem,
  };
  const text = await runtime.desk.ask(step, question, toChat(parts));
  step.notes = { prompt: record(asker, parts) };
  return { text };
}

function record({ runtime, role, lasting }: Asker, parts: readonly PromptPart[]): unknown {
  return runtime.store && runtime.prompts.record(role.name, parts, lasting);
}
