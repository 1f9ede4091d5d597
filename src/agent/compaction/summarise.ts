import type { Answer } from "../../llm/answer.js";
import type { PromptPart } from "../../llm/chat.js";
import { estimateTokens, leftOutNote } from "../../llm/context-window.js";
import type { Model } from "../../llm/models.js";
import type { Summary } from "../../run/context/summaries.js";
import { TroupeError } from "../../util/errors.js";
import { clip } from "../../util/text.js";
import { askModel } from "../answers/ask-model.js";
import type { Caller } from "../caller.js";
import { afterSummary, summaryPart } from "../prompt/own-notes.js";

/** The `label` of a summary's call. Its step's name begins with it too. */
export const summaryLabel = "summary";

const maxSummaryTokens = 2000;
/** For the turn that may follow an earlier summary. */
const cueTokens = 8;
const system: PromptPart = { role: "system", content: "You summarise conversations." };

/** How long a summary should be, in a prompt that may have so many tokens. */
export function summaryTokens(allowance: number): number {
  return Math.min(Math.ceil(allowance / 8), maxSummaryTokens);
}

function instruction(allowance: number): PromptPart {
  const words = Math.ceil(summaryTokens(allowance) * 0.6);
  const content =
    `Summarise the whole conversation above in at most ${words} words, as notes that will replace it. ` +
    "Begin with every code, id, number and name, exactly as written. " +
    "Then give the decisions, what tools returned, and what is still to do. Write only the summary.";
  return { role: "user", content };
}

/** How many tokens of history one call can summarise. */
export function chunkTokens(allowance: number, earlier: string | undefined): number {
  const frame = estimateTokens([system, summaryPart(earlier ?? ""), instruction(allowance)]);
  return Math.max(Math.min(allowance - frame - cueTokens, allowance * 0.8), allowance / 4);
}

export interface SummaryRequest extends Omit<Summary, "text"> {
  /** The summary of what came before `parts`. */
  readonly earlier: string | undefined;
  readonly parts: readonly PromptPart[];
}

/** Makes a summary by a call of its own, inside the step of the call that needs it. */
export async function summarise(caller: Caller, model: Model, request: SummaryRequest): Promise<Summary> {
  const { step } = caller;
  const { earlier, parts: history, ...identity } = request;
  const { allowance } = model.window;
  // They keep their form, so that middleware sees each text as it did before.
  const chunk = history.map((part) => fitted(part, chunkTokens(allowance, earlier)));
  const soFar = earlier === undefined ? chunk : afterSummary({ ...summaryPart(earlier), droppable: false }, chunk);
  const parts = [system, ...soFar, instruction(allowance)];
  function toSummary({ text, refusal, cutOff }: Pick<Answer, "text" | "refusal" | "cutOff">): Summary {
    if (cutOff) {
      const what = `The summary of ${identity.role}'s older messages was cut off at the output limit, so its end is missing`;
      step.warn("OUTPUT_CUT_OFF", `${what}. Raise max_token.`);
    }
    if (text.trim() !== "" && !refusal) return { ...identity, text: clip(text.trim(), summaryTokens(allowance) * 8) };
    const what = `The summary of ${identity.role}'s older messages was blocked, refused or empty`;
    step.warn("HISTORY_TRIMMED", `${what}, so they are left out of its prompts.`);
    return { ...identity, text: withLeftOutNote(earlier) };
  }
  let summary: Summary | undefined;
  try {
    const answer = await askModel(
      { ...caller, label: summaryLabel },
      step.numbered(`${summaryLabel} ${identity.key}`),
      model,
      { identity: { model: model.llm.model, prompt: parts }, parts },
      // Its tokens are not streamed, since a listener would take them for the reply.
      { emit: () => {} },
      { toSummary: (given) => (summary = toSummary(given)) },
    );
    summary ??= toSummary(answer);
  } catch (error) {
    // It would be refused again at every later call, and so stop the role for good.
    if (!(error instanceof TroupeError) || (error.code !== "BLOCKED" && error.code !== "MODEL_REFUSED")) throw error;
    summary = toSummary({ text: "" });
  }
  step.run.summaries.add(summary);
  return summary;
}

/** A summary that also says that messages after it are missing. */
export function withLeftOutNote(summary: string | undefined): string {
  return summary?.endsWith(leftOutNote) ? summary : [summary, leftOutNote].filter(Boolean).join("\n\n");
}

/** A part for the summary's prompt. One that is too long by itself loses its middle and its attachments. */
function fitted(part: PromptPart, maxTokens: number): PromptPart {
  // `round` refers to the calls before the one that needs the summary.
  const whole = { ...part, droppable: true, round: undefined };
  if (estimateTokens([part]) <= maxTokens) return whole;
  const bare = { ...whole, images: undefined, files: undefined, attachAfter: undefined };
  const share = (0.8 * maxTokens) / estimateTokens([bare]);
  const shorten = (text: string): string => clip(text, Math.floor(text.length * share));
  const toolCalls = part.toolCalls?.map((call) => ({ ...call, result: shorten(call.result) }));
  return { ...bare, content: shorten(part.content), toolCalls };
}
