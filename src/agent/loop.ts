import { samplingOf } from "../config/sampling.js";
import type { OpenQuestion } from "../human/question.js";
import { isYes, verdictIn } from "../human/verdict.js";
import { visible } from "../human/visible.js";
import type { Answer, Manner, Wanted } from "../llm/attempt.js";
import { type PromptPart, toChat } from "../llm/chat.js";
import { complete } from "../llm/complete.js";
import type { Model } from "../llm/models.js";
import type { ToolCall } from "../llm/provider.js";
import { describeChat, describeUsage, modelSpan } from "../llm/span.js";
import { traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import type { Reader } from "../structured/reader.js";
import { type ErrorCode, TroupeError } from "../util/errors.js";
import type { Action } from "./action.js";
import {
  againAfter,
  hasNewLimits,
  limitsOf,
  type SavedAnswer,
  savedAnswerSchema,
  wasBuiltOn,
} from "./answers/cut-off.js";
import { PromptLog, type Sent } from "./answers/prompt-log.js";
import type { Actor, AskOptions } from "./context.js";
import type { Runtime } from "./services.js";
import type { CurrentTask } from "./task.js";
import { jsonOf, type ToolCaller } from "./tool-call.js";
import { ToolRounds } from "./tool-rounds.js";

/** Who asks, and from inside which step. */
export interface Caller {
  readonly runtime: Runtime;
  readonly scope: Step;
  readonly role: Actor;
  readonly action?: Action;
  /** How much of the role's memory is committed. */
  readonly lasting: number;
  readonly task?: CurrentTask;
  /** Set for a node of a graph, which has no system prompt unless it gives one. */
  readonly isBare?: boolean;
  /** What long-term memory has to say to this action's prompts. */
  readonly recalled?: PromptPart;
}

interface Asking<T> extends Pick<AskOptions, "tools" | "maxToolRounds" | "partial" | "config"> {
  readonly reader?: Reader<T>;
  /** Set to ask a person although the role is not one. */
  readonly ofPerson?: Pick<OpenQuestion, "approval" | "review">;
  readonly manner?: Manner;
  /** Set to make the calls of one answer one after another. It sees each once it is made, on replay too. */
  readonly inTurn?: (call: ToolCall) => void;
  /** Sees each round of tool calls, on replay too, and gives parts to follow it. */
  readonly afterRound?: (round: PromptPart) => Promise<readonly PromptPart[]>;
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
const noMoreTools = "No more tools can be called. Give your answer now, from what you have.";

/**
 * The one agent loop: ask, call the tools that the answer names and ask again with their results, read the answer,
 * and ask again with what was wrong. Each of the two is done a bounded number of times.
 */
export async function ask<T = string>(
  asker: Caller,
  prompt: readonly PromptPart[],
  asking: Asking<T> = {},
): Promise<T> {
  const { runtime, scope, role } = asker;
  const { reader, tools: choices = [], maxToolRounds, partial, config, ofPerson, manner, inTurn, afterRound } = asking;
  const model = role.is_human || ofPerson ? undefined : await modelOf(asker, config, choices.length > 0);
  // A failed call hands its place in the journal to the next of the same hash, which must not be another sample.
  const sampling = model && config !== undefined ? [samplingOf(config)] : [];
  const tools =
    model && choices.length > 0
      ? await ToolRounds.open(toolCallerOf(asker), choices, prompt, maxToolRounds)
      : undefined;
  const hint: PromptPart[] = reader?.hint ? [{ role: "user", content: reader.hint }] : [];
  const chat = toChat(prompt);
  let tries = 0;
  let unusable: string[] = [];
  let last: { answer: Answer; fault: Fault } | undefined;
  let follows: string | undefined;

  for (;;) {
    // The last try has no tools, since only then can a server hold the answer to its schema.
    const offered = tools?.closed || tries === modelTries - 1 ? undefined : tools?.offered;
    const closing: PromptPart[] = tools && !offered ? [{ role: "user", content: noMoreTools }] : [];
    const parts = model ? [...prompt, ...hint, ...(tools?.parts ?? []), ...closing, ...correction(last)] : prompt;
    // Keys, URLs, limits and our own wording stay out of the hash, so that a run resumes after any of them changes.
    const request = [
      model?.llm.model,
      chat,
      reader?.schema,
      last?.answer.text,
      ...(tools ? [tools.trail] : []),
      ...sampling,
    ];
    const name = scope.numbered(
      runtime.recording?.hashOf(scope, request, parts, offered) ?? hashOfCall(scope, request, model),
    );
    const answer = await scope.step<SavedAnswer>(
      { kind: model ? "call" : "answer", name, schema: savedAnswerSchema, isInterchangeable: true },
      (step) =>
        model
          ? askModel(asker, step, model, parts, { schema: reader?.serverSchema, tools: offered, ...manner }, follows)
          : askPerson(asker, step, parts, { schema: reader?.schema, problem: last?.fault.problem, ...ofPerson }),
    );

    const callsTools = Boolean(offered && answer.toolCalls);
    const takesHalf = partial && !reader?.schema && !answer.toolCalls;
    const isHalf =
      answer.cutOff && !takesHalf && ((reader && !callsTools) || !wasBuiltOn(runtime, scope, name, answer));
    if (tools && callsTools && !isHalf) {
      const round = await tools.play(answer, name, inTurn);
      if (afterRound) tools.parts.push(...(await afterRound(round)));
      // An answer that tools have followed must stand, or a resumed model would not know of their effects.
      [last, follows, unusable] = [undefined, scope.pathOf(name), []];
      if (tools.closed)
        scope.warn("TOOL_LIMIT", `${role.name} had to answer without further tools: it ${tools.closed}.`);
      continue;
    }
    const isStuck = tools?.closed && answer.toolCalls && answer.text.trim() === "";
    const reading: { value: T } | Fault = isStuck
      ? {
          code: "TOOL_LIMIT",
          problem: `It went on calling tools after it had ${tools.closed}.`,
          remedy: "",
          final: true,
        }
      : await read(answer, scope, { byModel: Boolean(model), isHalf }, reader);
    if ("value" in reading) return reading.value;
    // It was told to keep it short, and did not. A further try would be cut off too.
    const isHopeless = answer.limits && last?.answer.cutOff;
    last = { answer, fault: reading };
    unusable.push(scope.pathOf(name));
    if (answer.cutOff && !answer.limits) unusable.push(scope.pathOf(againAfter(name)));
    // Calls that were cut off do not bring the last try, which has no tools, any nearer.
    if (!callsTools) tries++;
    if (tries === (model ? modelTries : personTries) || reading.final || isHopeless) {
      if (model && answer.cutOff && hasNewLimits(scope, name, answer, model)) {
        unusable.push(scope.pathOf(againAfter(name)));
        [last, tries] = [undefined, 0];
        continue;
      }
      const count = isHopeless ? Math.max(tries, 2) : tries;
      const times = count > 1 ? ` in ${count} tries` : "";
      const message = `${answer.model ?? "The person"} gave no usable answer${times}. ${reading.problem} ${reading.remedy}`;
      throw runtime.causedBy(unusable, new TroupeError(reading.code, message.trim()));
    }
  }
}

function modelOf(
  { runtime: { models }, role, action }: Caller,
  config: AskOptions["config"],
  hasTools: boolean,
): Promise<Model> {
  if (hasTools) models.expectTools(role, action, config);
  return config === undefined ? models.of(role, action) : models.ofCall(role, action, config);
}

/** A run may have been saved on the other default model. What that one has answered is not asked again. */
function hashOfCall(scope: Step, request: readonly unknown[], model: Model | undefined): string {
  const own = hashOfRequest(scope, request);
  if (!model?.otherDefault) return own;
  const other = hashOfRequest(scope, request.with(0, model.otherDefault));
  const saved = scope.run.journal.finishedWithin(scope.path);
  return saved.some(({ path }) => path.startsWith(scope.pathOf(other))) ? other : own;
}

export function hashOfRequest(scope: Step, request: readonly unknown[]): string {
  return scope.hashOf(JSON.stringify(request), 16);
}

/** What a tool call needs of the one who asks. */
export function toolCallerOf(asker: Caller): Omit<ToolCaller, "tools"> {
  // The question is a step inside the call's, and is named by its text. So its answer holds for these arguments alone.
  async function objectionTo(step: Step, tool: string, args: unknown): Promise<string | undefined> {
    const shown = asker.runtime.secrets.scrub(jsonOf(args, 2));
    const content = `${asker.role.name} wants to call ${tool} with:\n${shown}\nAnswer "yes" to allow it. Any other answer is passed on as the reason why not.`;
    const ofPerson = { approval: { tool, arguments: JSON.parse(shown) } };
    const answer = await ask({ ...asker, scope: step }, [{ role: "user", content }], { ofPerson });
    if (isYes(answer)) return undefined;
    const verdict = verdictIn(answer);
    return verdict ? (verdict.reason ?? "no") : answer.replace(/^(false|)$/, "no");
  }
  return { runtime: asker.runtime, scope: asker.scope, objectionTo };
}

async function read<T>(
  answer: Answer,
  scope: Step,
  { byModel, isHalf }: { byModel: boolean; isHalf?: boolean },
  reader?: Reader<T>,
): Promise<{ value: T } | Fault> {
  const { text, cutOff, reasoned, refusal, model } = answer;
  if (refusal)
    return { code: "MODEL_REFUSED", problem: `It declined: "${refusal}"`, remedy: "Reword the prompt.", final: true };
  const raise = "Raise max_token, or context_length if the window is full";
  if (isHalf && answer.toolCalls) {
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
  if (isHalf) {
    const remedy = `${raise}.${reader?.schema ? "" : " To accept such text, set partial: true on the action or the ask."}`;
    return { code: "OUTPUT_CUT_OFF", problem: "The answer was cut off at the output limit.", remedy };
  }
  if (cutOff)
    scope.warn(
      "OUTPUT_CUT_OFF",
      `An answer of ${model} to ${scope.place.role} was cut off at the output limit. ${raise}.`,
    );
  if (!reader) return { value: text as T };
  const reading = await reader.read(text);
  if ("problem" in reading) {
    return {
      code: "INVALID_ANSWER",
      problem: reading.problem.replace(/(?<!\.)$/, "."),
      remedy: byModel ? `${reader.schema ? "Simplify the schema" : "Reword the prompt"}, or use a stronger model.` : "",
    };
  }
  if (reading.repaired)
    scope.warn("JSON_REPAIRED", `An answer to ${scope.place.role} was not quite JSON, and was repaired.`);
  return reading;
}

/** Only the last failed try is shown, so the prompt does not grow with each. */
function correction(last?: { answer: Answer; fault: Fault }): PromptPart[] {
  if (!last) return [];
  const { answer, fault } = last;
  if (fault.code === "INVALID_ANSWER") {
    const content = `That answer cannot be used: ${fault.problem}\nWrite the whole answer again, corrected.`;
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

/** `follows` is the call whose tool results this one brings back. */
async function askModel(
  asker: Caller,
  step: Step,
  model: Model,
  parts: readonly PromptPart[],
  wanted: Wanted,
  follows: string | undefined,
): Promise<SavedAnswer> {
  const { ledger } = asker.runtime;
  step.place = { ...step.place, call: step.path };
  step.emit({ type: "callStart", model: model.llm.model });
  try {
    const { answer, charge, fitted, form } = await traced(
      step,
      () => modelSpan("chat", step, model.llm),
      async (span) => {
        const reply = await complete(step, model, parts, wanted);
        if (span) for (const describe of [describeUsage, describeChat]) describe(span, reply);
        return reply;
      },
    );
    step.notes = { usage: charge, prompt: record(asker, fitted.parts, { tools: wanted.tools, follows, form }) };
    step.afterwards = () =>
      step.emit({ type: "callEnd", model: answer.model as string, usage: charge, total: ledger.usage });
    if (answer.cutOff) Object.assign(answer, { limits: limitsOf(model) });
    // The request's hash has that name in it, and a replay has no config to find it in.
    return answer.model === model.llm.model ? answer : Object.assign(answer, { insteadOf: model.llm.model });
  } catch (error) {
    if (!asker.runtime.isPause(error))
      step.notes = { prompt: record(asker, parts, { tools: wanted.tools, follows }, false) };
    step.emit({ type: "callEnd", model: model.llm.model, total: ledger.usage });
    throw error;
  }
}

async function askPerson(
  asker: Caller,
  step: Step,
  prompt: readonly PromptPart[],
  details: Pick<OpenQuestion, "schema" | "problem" | "approval" | "review">,
): Promise<Answer> {
  const { runtime, role, action } = asker;
  const parts = details.approval ? prompt.map((part) => ({ ...part, content: visible(part.content) })) : prompt;
  const question = { role: role.name, action: action?.name, prompt: parts.at(-1)?.content ?? "", ...details };
  const text = await runtime.desk.ask(step, question, toChat(parts));
  step.notes = { prompt: record(asker, parts) };
  return { text };
}

function record({ runtime, role, lasting }: Caller, parts: readonly PromptPart[], sent?: Sent, isSure = true): unknown {
  // Later prompts must not build on one that may never reach the journal.
  const log = isSure ? runtime.prompts : new PromptLog(runtime.secrets.scrub);
  return runtime.store && log.record(role.name, parts, lasting, sent);
}
