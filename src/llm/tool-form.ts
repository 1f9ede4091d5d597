import type { LlmSettings } from "../config/schema.js";
import { parseExactJson, stringifyExactJson } from "../structured/big-integers.js";
import { findJson } from "../structured/find-json.js";
import { shortHash } from "../util/ids.js";
import { isRecord } from "../util/json.js";
import { endsInBlock, unfenced } from "../util/markdown/code-blocks.js";
import { asMessage, type PromptPart, toChat } from "./chat.js";
import type { ChatMessage, ToolCall, ToolSpec } from "./provider.js";

/** Begins a call in a reply's text. */
export const callTag = "<tool_call>";

export function modelId({ api_type, model }: LlmSettings): string {
  return `${api_type} ${model}`;
}

/**
 * How a prompt differs from the default: native tool calls, a system message, and user and assistant in turn.
 * With "byMiddleware", its messages or tools are not those that the caller gave.
 */
export type PromptForm = "toolsAsText" | "callsShown" | "toolReminder" | "noSystem" | "asGiven" | "byMiddleware";

/** The messages that a provider is given. */
export function formatPrompt(
  parts: readonly PromptPart[],
  form: readonly PromptForm[],
  tools?: readonly ToolSpec[],
): ChatMessage[] {
  const formed =
    tools && form.includes("callsShown")
      ? withCallsShown(parts, tools, form.includes("toolReminder"))
      : form.includes("toolsAsText")
        ? withCallsReported(parts, tools)
        : parts;
  return form.includes("asGiven") ? formed.map(asMessage) : toChat(formed, !form.includes("noSystem"));
}

/** For a provider that takes tools. Extra fields go back only to the model that wrote them. */
export function inNativeForm(parts: readonly PromptPart[], llm: LlmSettings): PromptPart[] {
  return parts.map((part) => {
    if (!part.toolCalls) return part;
    const isOwn = part.by === modelId(llm) && llm.send_reasoning !== false;
    const toolCalls = part.toolCalls.map((call) => ({ ...call, extra: isOwn ? call.extra : undefined }));
    return { ...part, toolCalls, extra: isOwn ? part.extra : undefined };
  });
}

/**
 * Tools, calls and results as plain text. A model that never sees its own calls says that it does things, and calls
 * nothing. One that may call no tool is only told of the results, since it would copy the calls.
 */
function withCallsShown(parts: readonly PromptPart[], tools: readonly ToolSpec[], reminds: boolean): PromptPart[] {
  const turns = parts.flatMap((part): PromptPart[] => {
    const { content, cue, toolCalls } = part;
    if (!toolCalls) return [part];
    const calls = toolCalls.map(
      (call) => `${callTag}{"name": "${call.name}", "arguments": ${call.arguments}}</tool_call>`,
    );
    const results = toolCalls.map((call) => `Result of ${call.name}:\n${call.result}`);
    return [
      { role: "assistant", content: [content, ...calls].filter(Boolean).join("\n"), cue },
      { role: "user", content: results.join("\n\n") },
    ];
  });
  // In a conversation the list of tools is far above, and a small model goes by what it read last.
  const which = parts.at(-1)?.toolCalls ? "another" : reminds && "a";
  if (which)
    turns.push({
      role: "user",
      content: `If the request needs ${which} tool, call it now. If not, answer in your own words.`,
    });
  return [...turns, { role: "system", content: toolInstructions(tools) }];
}

/** Calls as reports of their results. With `tools`, it is the form in which older saved runs sent their prompts. */
function withCallsReported(parts: readonly PromptPart[], tools?: readonly ToolSpec[]): readonly PromptPart[] {
  const turns = parts.flatMap((part): PromptPart[] => {
    const { content, toolCalls } = part;
    if (!toolCalls) return [part];
    const results = toolCalls.map((call) => `Result of ${call.name} ${call.arguments}:\n${call.result}`);
    const next = tools
      ? ["If that is enough, answer the request in your own words. If not, call the tool that you still need."]
      : [];
    return [
      ...(content === "" ? [] : [{ role: "assistant", content } as const]),
      { role: "user", content: [...results, ...next].join("\n\n") },
    ];
  });
  return tools ? [...turns, { role: "system", content: toolInstructions(tools) }] : turns;
}

function toolInstructions(tools: readonly ToolSpec[]): string {
  return [
    "You can call these tools:",
    `<tools>\n${tools.map(({ name, description, parameters }) => JSON.stringify({ name, description, parameters })).join("\n")}\n</tools>`,
    "To call one, reply with nothing but this line, and wait for its result:",
    '<tool_call>{"name": "the tool\'s name", "arguments": {"argument": "value"}}</tool_call>',
    "When you need no tool, answer in plain words.",
  ].join("\n");
}

/**
 * The calls that a model wrote into its text. Bare JSON counts only if the whole reply is calls of offered tools,
 * since it may be an example. A model that was told to use tags may say something before them.
 */
export function callsInText(
  text: string,
  tools: readonly ToolSpec[],
  wasToldOfTags: boolean,
): { text: string; toolCalls: ToolCall[] } | undefined {
  const reply = unfenced(text).trim();
  const start = reply.search(/^[ \t]*<tool_call>/m);
  const lead = reply.slice(0, Math.max(start, 0));
  if (start === 0 || (start > 0 && wasToldOfTags && !endsInBlock(lead))) {
    const bodies = reply
      .slice(start)
      .split(/(?:^\s*|\n[^\S\n]*|<\/tool_call>\s*)<tool_call>/)
      .slice(1);
    const toolCalls: ToolCall[] = [];
    for (const body of bodies) {
      const [json] = findJson(body);
      // A call that cannot be read is still one, so that the model hears what was wrong with it.
      for (const call of callsIn(json?.value) ?? [{ id: "", name: "", arguments: "" }]) toolCalls.push(call);
      // A model that writes on has not waited for the result, so the arguments of its later calls are guesses.
      const after = body.slice(body.indexOf(json?.source ?? "") + (json?.source ?? body).length);
      if (wasToldOfTags && /\p{L}/u.test(after.replace(/<\/tool_call>|```\w*/g, ""))) break;
    }
    return { text: lead.trim(), toolCalls };
  }
  // With a name alone it may well be the answer.
  const toolCalls = /"(arguments|parameters)"/.test(reply) ? callsIn(parseExactJson(reply)) : undefined;
  const areOffered = toolCalls?.every((call) => tools.some(({ name }) => name === call.name));
  return toolCalls && areOffered ? { text: "", toolCalls } : undefined;
}

function callsIn(value: unknown): ToolCall[] | undefined {
  const calls = [value].flat().map((item) => {
    const call = isRecord(item) && isRecord(item.function) ? item.function : item;
    if (!isRecord(call)) return undefined;
    const { name, arguments: given, parameters, type: _, id: __, ...rest } = call;
    if (typeof name !== "string" || Object.keys(rest).length > 0) return undefined;
    const args = given ?? parameters ?? {};
    return { id: "", name, arguments: typeof args === "string" ? args : stringifyExactJson(args) };
  });
  return calls.length > 0 && calls.every((call) => call !== undefined) ? calls : undefined;
}

/** Every call with an id of its own. Nine letters and digits suit the strictest server. */
export function withIds(calls: readonly ToolCall[], path: string): ToolCall[] {
  const seen = new Set([""]);
  return calls.map((call, index) => {
    const id = seen.has(call.id) ? shortHash(`${path} ${index}`, 9) : call.id;
    seen.add(id);
    return { ...call, id };
  });
}
