import { settingsOf } from "../config/role-settings.js";
import { samplingSettings } from "../config/sampling.js";
import type { OpenQuestion } from "../human/question.js";
import type { PromptPart } from "../llm/chat.js";
import type { RequestOptions } from "../llm/layer.js";
import type { ToolCall } from "../llm/provider.js";
import type { Reader } from "../structured/reader.js";
import { TroupeError } from "../util/errors.js";
import type { AskOptions } from "./action.js";
import { askModel } from "./answers/ask-model.js";
import { askPerson } from "./answers/ask-person.js";
import { againAfter, hasNewLimits, wasBuiltOn } from "./answers/cut-off.js";
import { type AnswerProblem, correctionAfter, type RejectedAnswer, readAnswer } from "./answers/read-answer.js";
import type { Caller } from "./caller.js";
import { PromptCompaction } from "./compaction/compaction.js";
import { speakerOf } from "./prompt/speaker.js";
import type { AgentRequest } from "./request-key.js";
import { toolCallerOf } from "./tool-calls/approval.js";
import { ToolRounds } from "./tool-calls/tool-rounds.js";

interface LoopOptions<T> extends Pick<AskOptions, "tools" | "maxToolRounds" | "partial" | "config"> {
  readonly reader?: Reader<T>;
  /** Set if the answer, as it is, becomes the result of the caller's action. */
  readonly returned?: boolean;
  /** Set to ask a person although the role is not one. */
  readonly ofPerson?: Pick<OpenQuestion, "approval" | "review">;
  readonly requestOptions?: RequestOptions;
  /** Set to make the tool calls of one answer one after another. It sees each once it is made, on a resume too. */
  readonly afterEachCall?: (call: ToolCall) => void;
  /** Sees each round of tool calls, on a resume too, and gives parts to follow it. */
  readonly afterRound?: (round: PromptPart) => Promise<readonly PromptPart[]>;
}

const maxModelTries = 3;
const maxPersonTries = 10;
const noMoreTools = "No more tools can be called. Give your answer now, from what you have.";

/**
 * The one agent loop: ask, call the tools that the answer names and ask again with their results, read the answer,
 * and ask again with what was wrong. Each of the two is done a bounded number of times.
 */
export async function ask<T = string>(
  caller: Caller,
  prompt: readonly PromptPart[],
  options: LoopOptions<T> = {},
): Promise<T> {
  const { step, role } = caller;
  const { reader, tools: choices = [], maxToolRounds, partial, config, ofPerson, requestOptions, afterRound } = options;
  const { models } = step.run.services;
  const byModel = !role.is_human && !ofPerson;
  if (byModel && choices.length > 0) models.expectTools(caller, config);
  const model = byModel ? await (config === undefined ? models.of(caller) : models.ofCall(caller, config)) : undefined;
  const tools =
    model && choices.length > 0
      ? await ToolRounds.open(toolCallerOf(caller), choices, prompt, maxToolRounds)
      : undefined;
  const sampling = model && config !== undefined ? [samplingSettings(config)] : undefined;
  const asked = { model: model?.llm.model, prompt, schema: reader?.schema, sampling };
  const hint: PromptPart[] = reader?.hint ? [{ role: "user", content: reader.hint }] : [];
  const speaker = reader ? undefined : speakerOf(caller, prompt);
  let tries = 0;
  let unusable: string[] = [];
  let last: RejectedAnswer | undefined;
  let follows: string | undefined;

  for (;;) {
    // The last try has no tools, since only then can a server hold the answer to its schema.
    const offered = tools?.closed || tries === maxModelTries - 1 ? undefined : tools?.offered;
    const closing: PromptPart[] = tools && !offered ? [{ role: "user", content: noMoreTools }] : [];
    const request: AgentRequest = {
      identity: { ...asked, rejected: last?.answer.text, toolTrail: tools?.trail },
      parts: model ? prompt.concat(hint, tools?.parts ?? [], closing, correctionAfter(last)) : prompt,
      tools: offered,
      toolRounds: tools,
      otherModel: model?.otherDefault,
    };
    const name = step.numbered(step.run.services.requestKey(step, request));
    const compaction = settingsOf(role).compact ? new PromptCompaction(caller, request.parts) : undefined;
    const chatOptions = { schema: reader?.serverSchema, tools: offered, compaction, speaker, ...requestOptions };
    const answer = await (model
      ? askModel(caller, name, model, request, chatOptions, { follows, returned: options.returned })
      : askPerson(caller, name, request, { schema: reader?.schema, problem: last?.reason.problem, ...ofPerson }));

    const callsTools = Boolean(offered && answer.toolCalls);
    const acceptsCutOff = partial && !reader?.schema && !answer.toolCalls;
    const isIncomplete =
      answer.cutOff && !acceptsCutOff && ((reader && !callsTools) || !wasBuiltOn(step, name, answer));
    if (tools && callsTools && !isIncomplete) {
      const round = await tools.callAll(answer, name, options.afterEachCall);
      if (afterRound) tools.parts.push(...(await afterRound(round)));
      caller.handoffs?.throwIfChosen();
      // An answer that tools have followed must stand, or a resumed model would not know of their effects.
      [last, follows, unusable] = [undefined, step.pathOf(name), []];
      if (tools.closed)
        step.warn("TOOL_LIMIT", `${role.name} had to answer without further tools: it ${tools.closed}.`);
      continue;
    }
    const isStuck = tools?.closed && answer.toolCalls && answer.text.trim() === "";
    const reading: { value: T } | AnswerProblem = isStuck
      ? {
          code: "TOOL_LIMIT",
          problem: `It went on calling tools after it had ${tools.closed}.`,
          remedy: "",
          final: true,
        }
      : await readAnswer(answer, step, { byModel, isIncomplete }, reader);
    if ("value" in reading) return reading.value;

    // It was told to keep it short, and did not. A further try would be cut off too.
    const isCutOffAgain = answer.limits && last?.answer.cutOff;
    last = { answer, reason: reading };
    unusable.push(step.pathOf(name));
    if (answer.cutOff && !answer.limits) unusable.push(step.pathOf(againAfter(name)));
    // Calls that were cut off do not bring the last try, which has no tools, any nearer.
    if (!callsTools) tries++;
    if (tries < (model ? maxModelTries : maxPersonTries) && !reading.final && !isCutOffAgain) continue;
    if (model && answer.cutOff && hasNewLimits(step, name, answer, model)) {
      unusable.push(step.pathOf(againAfter(name)));
      [last, tries] = [undefined, 0];
      continue;
    }
    const count = isCutOffAgain ? Math.max(tries, 2) : tries;
    const times = count > 1 ? ` in ${count} tries` : "";
    const message = `${answer.model ?? "The person"} gave no usable answer${times}. ${reading.problem} ${reading.remedy}`;
    throw step.run.causedBy(unusable, new TroupeError(reading.code, message.trim()));
  }
}
