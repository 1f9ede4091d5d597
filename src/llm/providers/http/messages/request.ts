import type {
  ContentBlockParam,
  JSONOutputFormat,
  MessageCreateParams,
  ThinkingConfigParam,
} from "@anthropic-ai/sdk/resources/messages";
import { isRecord } from "../../../../util/json.js";
import { toChat } from "../../../chat.js";
import type { JsonSchema, ModelRequest } from "../../../provider.js";
import { paramsOf } from "../params.js";
import type { Form, Quirks } from "../quirks.js";
import { schemaRules, toolParameters } from "../safe-schema.js";
import { jsonSchemaOutputFormat } from "./client.js";
import { History, type Turn, textBlocks } from "./history.js";

type Level = "low" | "medium" | "high";

/** For the models that have no adaptive thinking. */
const thinkingBudgets: Record<Level, number> = { low: 2048, medium: 8192, high: 24_576 };
const minThinkingBudget = 1024;
/** A request may have four cache marks, and one is for the system prompt. */
const marksInTurns = 3;
/** From a mark, the server looks this many blocks back for what an earlier request has cached. */
const lookBack = 20;

/** `historyHash` is for the thinking blocks of the answer: see `History`. */
export function toRequestBody(
  request: ModelRequest,
  maxTokens: number,
  quirks: Quirks,
): { body: MessageCreateParams; historyHash(): string } {
  const { llm } = request;
  const params = paramsOf(request);
  const chat = toChat(request.messages);
  const system = textBlocks(chat[0]?.role === "system" ? [chat.shift()?.content ?? ""] : []);
  const tools = request.tools?.map((tool) => ({
    name: tool.name,
    description: tool.description,
    input_schema: { ...toolParameters(tool), type: "object" as const },
  }));

  const level = llm.think === true ? "medium" : llm.think;
  const thinking = level === undefined ? undefined : quirks.firstOf("thinking", thinkingForms(level, maxTokens));
  // A model that cannot stop thinking is told to think little.
  const wanted = level === false && !thinking ? "low" : level || undefined;
  const effort = quirks.optional("effort", wanted, { aliases: /output_config(?!\.f)/, ifLeftOut: false });
  const format = quirks.optional("output_config.format", request.schema && outputFormat(request.schema), schemaRules);
  const settings = {
    stream: quirks.optional("stream", llm.stream === false ? undefined : true),
    stop_sequences: quirks.optional("stop_sequences", llm.stop),
    // The SDK no longer has these three, but older models and other servers take them.
    temperature: quirks.optional("temperature", llm.temperature),
    top_p: quirks.optional("top_p", llm.top_p),
    top_k: quirks.optional("top_k", llm.top_k),
  };
  // A user's own `cache_control` replaces our marks.
  const marks = quirks.optional("cache_control", "cache_control" in params ? undefined : true);
  const sendsThinking = quirks.optional("its earlier thinking", chat.some(({ extra }) => extra?.blocks) || undefined, {
    aliases: /\bsignature\b|redacted_thinking/i,
  });
  const history = new History([tools, system], chat, Boolean(sendsThinking));

  const body: MessageCreateParams = {
    model: llm.model,
    max_tokens: maxTokens,
    tools,
    system: system.length === 0 ? undefined : marks ? system.map(withMark) : system,
    messages: marks ? withCacheMarks(history.turns) : history.turns,
    thinking,
    output_config: (effort || format) && { effort, format },
    ...settings,
  };
  return { body: quirks.withParams(body, params), historyHash: () => history.hash() };
}

function thinkingForms(level: Level | false, maxTokens: number): Form<ThinkingConfigParam>[] {
  if (level === false)
    return [{ value: { type: "disabled" } }, { value: { type: "between_tools" }, onlyIf: /between_tools/ }];
  // The budget is a part of the cap, and must leave room for the answer.
  const budget_tokens = Math.max(Math.min(thinkingBudgets[level], Math.floor(maxTokens / 2)), minThinkingBudget);
  const withBudget: Form<ThinkingConfigParam> = { value: { type: "enabled", budget_tokens } };
  return [{ value: { type: "adaptive", display: "summarized" } }, ...(budget_tokens < maxTokens ? [withBudget] : [])];
}

/** Undefined for a schema that the API cannot hold an answer to. The prompt describes it in any case. */
function outputFormat(schema: JsonSchema): JSONOutputFormat | undefined {
  if (isOpenEnded(schema)) return undefined;
  try {
    return { type: "json_schema", schema: jsonSchemaOutputFormat(schema as { type: "object" }).schema };
  } catch {
    return undefined;
  }
}

/** The SDK closes every object to further keys, which would leave a record always empty. It has no tuples. */
function isOpenEnded(part: unknown): boolean {
  if (Array.isArray(part)) return part.some(isOpenEnded);
  if (!isRecord(part)) return false;
  const isRecordType = part.type === "object" && (!part.properties || Boolean(part.additionalProperties));
  return isRecordType || "prefixItems" in part || Object.values(part).some(isOpenEnded);
}

function withMark<Block extends ContentBlockParam>(block: Block): Block {
  return { ...block, cache_control: { type: "ephemeral" } };
}

/**
 * Marks the last blocks. The very last serves a conversation that goes on from this request. Those before it serve one
 * whose final instruction is replaced. Only what is new is paid for, however many marks there are.
 */
function withCacheMarks(turns: readonly Turn[]): Turn[] {
  const blocksOf = (some: readonly Turn[]) => some.flatMap(({ content }) => content);
  const newest = blocksOf(turns.slice(-2));
  const marked = blocksOf(turns.slice(-marksInTurns))
    .filter(({ type }) => !type.endsWith("thinking"))
    .slice(-marksInTurns);
  // The previous request ended before the newest two turns. If the server would not look that far back, a mark goes there.
  const previousEnd = turns.at(-3)?.content.at(-1);
  if (previousEnd && newest.length >= lookBack) marked[0] = previousEnd;
  return turns.map((turn, at) =>
    at < turns.length - marksInTurns
      ? turn
      : { ...turn, content: turn.content.map((block) => (marked.includes(block) ? withMark(block) : block)) },
  );
}
