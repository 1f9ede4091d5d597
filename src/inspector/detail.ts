import { toolResultSchema } from "../agent/tool-calls/call-tool.js";
import { answerSchema } from "../llm/answer.js";
import type { ToolCall } from "../llm/provider.js";
import { reportOf } from "../tools/built-in.js";
import { executionSchema } from "../tools/sandbox/program.js";
import { isRecord } from "../util/json.js";
import type { Step } from "./step.js";
import type { Trace } from "./trace.js";
import type { StepDetail } from "./view.js";

const mostWakers = 100;

/** All that is known of a step. */
export function detailOf(trace: Trace, step: Step): Omit<StepDetail, "fork"> {
  const { entry } = step;
  const { prompts } = trace.chronicle;
  const request = entry && prompts.requestOf(entry);
  const asked =
    step.kind === "answer" && step.input !== undefined ? [{ role: "user", content: step.input } as const] : undefined;
  const news = step.lineage.find(({ isTurn }) => isTurn)?.news ?? [];
  const toolCalls = entry?.kind === "call" ? prompts.toolCallsOf(entry) : [];
  return {
    ...step.view,
    wokenBy: news.slice(0, mostWakers).flatMap((id) => trace.messages.get(id)?.view ?? []),
    prompt: request?.messages ?? asked,
    tools: request?.tools,
    input: inputOf(trace, step),
    output: outputOf(step),
    toolCalls: toolCalls.map(([{ name, arguments: args }, result]) => ({ name, arguments: args, step: result?.path })),
    retries: step.retries,
    error: step.error,
    remarks: [...remarksOn(step), ...(news.length > mostWakers ? [`${news.length} messages woke it.`] : [])],
  };
}

export function inputOf(trace: Trace, { kind, entry, input, path }: Step): string | undefined {
  if (typeof entry?.prompt === "string") return entry.prompt;
  if (entry?.kind === "cell") return Object(entry.value).code;
  if (kind !== "tool") return undefined;
  const origin = trace.steps.at(path.replace(/ [^ /]+ \w+#\d+$/, ""))?.entry;
  const calls = origin ? trace.chronicle.prompts.toolCallsOf(origin) : [];
  const call: ToolCall | undefined = calls.find(([, result]) => result?.path === path)?.[0];
  return call?.arguments ?? input;
}

export function outputOf({ entry, said }: Step): string | undefined {
  const { kind, value } = entry ?? {};
  if (value === undefined || kind === "error") return undefined;
  if (kind === "action" || said.length > 0) return said.map(({ fields }) => fields.content).join("\n\n");
  const execution = kind === "exec" && executionSchema.safeParse(value).data;
  if (execution) return reportOf(execution);
  if (kind === "cell" && isRecord(value)) return [value.output, value.error].filter(Boolean).join("\n");
  if (["call", "answer", "tool"].includes(kind ?? "")) return Object(value).text;
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function remarksOn({ entry, errors, state, kind }: Step): string[] {
  const answer = entry?.kind === "call" ? answerSchema.safeParse(entry.value).data : undefined;
  const remarks = [
    answer?.cutOff && "The reply was cut off at the output limit.",
    answer?.refusal && `The model declined: ${answer.refusal}`,
    answer?.reasoned && "The model reasoned first. Reasoning is not saved.",
    entry?.usage?.estimated && "The server gave no token counts, so these are estimates.",
    entry?.kind === "tool" &&
      toolResultSchema.safeParse(entry.value).data?.failed &&
      "It failed, and the model was told so.",
    kind === "call" && state === "failed" && "The prompt is shown as it was before it was fitted to the model.",
    kind === "call" && !entry && "A prompt is saved with its reply, so it is not known yet.",
    ...errors.map((error) => `It was resumed after it had failed: ${error}`),
  ];
  return remarks.filter((remark) => typeof remark === "string" && remark !== "") as string[];
}
