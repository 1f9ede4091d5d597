import { toolResultSchema } from "../agent/tool-calls/call-tool.js";
import { errorMessage } from "../history/saved-step.js";
import { answerSchema } from "../llm/answer.js";
import { formatExecution } from "../tools/built-in.js";
import { executionSchema } from "../tools/sandbox/program.js";
import { cellSchema } from "../tools/sandbox/python-session.js";
import type { Trace } from "./trace.js";
import { maxNews, type TraceStep } from "./trace-step.js";
import type { StepDetail } from "./view.js";

/** All that is known of a step. */
export function stepDetail(trace: Trace, step: TraceStep): Omit<StepDetail, "fork"> {
  const { entry, attempt } = step;
  const { prompts } = trace.history;
  const request = entry && prompts.request(entry);
  const question =
    step.kind === "answer" && step.input !== undefined ? [{ role: "user", content: step.input } as const] : undefined;
  const news = step.lineage.find(({ isTurn }) => isTurn)?.news ?? [];
  const toolCalls = entry?.kind === "call" ? prompts.toolCalls(entry) : [];
  return {
    ...step.view,
    wokenBy: news.slice(0, maxNews).flatMap((id) => trace.conversation.messages.get(id)?.view ?? []),
    prompt: request?.messages ?? question,
    tools: request?.tools,
    input: stepInput(trace, step),
    output: stepOutput(step),
    toolCalls: toolCalls.map(([{ name, arguments: args }, result]) => ({ name, arguments: args, step: result?.path })),
    retries: attempt.annotations.flatMap(({ kind, time, value }) =>
      kind === "retry" ? { time, reason: value.reason, wait: value.wait } : [],
    ),
    error: errorMessage(attempt),
    notes: [...stepNotes(step), ...(news.length > maxNews ? [`${news.length} messages woke it.`] : [])],
  };
}

export function stepInput(trace: Trace, { kind, entry, input, path }: TraceStep): string | undefined {
  if (typeof entry?.prompt === "string") return entry.prompt;
  if (entry?.kind === "cell") return cellSchema.safeParse(entry.value).data?.code;
  if (kind !== "tool") return undefined;
  const modelCall = trace.steps.at(path.replace(/ [^ /]+ \w+#\d+$/, ""))?.entry;
  const toolCalls = modelCall ? trace.history.prompts.toolCalls(modelCall) : [];
  return toolCalls.find(([, result]) => result?.path === path)?.[0].arguments ?? input;
}

export function stepOutput({ entry, messages }: TraceStep): string | undefined {
  if (entry?.value === undefined || entry.kind === "error") return undefined;
  const { kind, value } = entry;
  if (kind === "action" || messages.length > 0) return messages.map(({ fields }) => fields.content).join("\n\n");
  if (kind === "call" || kind === "answer") return answerSchema.safeParse(value).data?.text;
  if (kind === "tool") return toolResultSchema.safeParse(value).data?.text;
  const execution = kind === "exec" && executionSchema.safeParse(value).data;
  if (execution) return formatExecution(execution);
  const cell = kind === "cell" && cellSchema.safeParse(value).data;
  if (cell) return [cell.output, cell.error].filter(Boolean).join("\n");
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function stepNotes({ entry, attempt, kind }: TraceStep): string[] {
  const answer = entry?.kind === "call" ? answerSchema.safeParse(entry.value).data : undefined;
  const toolResult = entry?.kind === "tool" ? toolResultSchema.safeParse(entry.value).data : undefined;
  const notes = [
    answer?.cutOff && "The reply was cut off at the output limit.",
    answer?.refusal && `The model declined: ${answer.refusal}`,
    answer?.reasoned && "The model reasoned first. Reasoning is not saved.",
    entry?.usage?.estimated && "The server gave no token counts, so these are estimates.",
    toolResult?.failed && "It failed, and the model was told so.",
    kind === "call" && attempt.state === "failed" && "The prompt is shown as it was before it was fitted to the model.",
    kind === "call" && !entry && "A prompt is saved with its reply, so it is not known yet.",
    ...attempt.earlierErrors.map((error) => `It was resumed after it had failed: ${error}`),
  ];
  return notes.flatMap((note) => note || []);
}
