import type { Message } from "../../agent/message.js";
import type { History } from "../core/conversation.js";
import { textRetracted } from "../core/errors.js";
import type { Call, Outcome, ReplyView, ToolPart, UserQuestion } from "../core/reply.js";

/** The chunks of the AI SDK's UI message stream that are used here. Versions 6 and 7 both know them. */
export type UiChunk =
  | { type: "start"; messageId: string }
  | { type: "text-start" | "reasoning-start"; id: string; providerMetadata: RoleMetadata }
  | { type: "text-delta" | "reasoning-delta"; id: string; delta: string }
  | { type: "text-end" | "reasoning-end"; id: string }
  | { type: "tool-input-available"; toolCallId: string; toolName: string; input: unknown; providerExecuted: boolean }
  | { type: "tool-approval-request"; approvalId: string; toolCallId: string }
  | { type: "tool-output-available"; toolCallId: string; output: unknown }
  | { type: "tool-output-error"; toolCallId: string; errorText: string }
  | { type: "tool-output-denied"; toolCallId: string }
  | { type: "finish"; finishReason: "stop" | "tool-calls"; messageMetadata: { status: Outcome["status"] } }
  | { type: "abort" }
  | { type: "error"; errorText: string };

type RoleMetadata = { troupe: { role: string } };

type UiPart =
  | { type: "text"; text: string; providerMetadata?: RoleMetadata }
  | { type: "file"; mediaType: string; url: string; filename?: string }
  | ({ type: `tool-${string}`; toolCallId: string; input: unknown } & (
      | { state: "input-available" }
      | { state: "approval-requested"; approval: { id: string }; providerExecuted: true }
    ));

export interface UiMessage {
  id: string;
  role: "user" | "assistant";
  parts: UiPart[];
}

export async function* toUiChunks({ id, updates }: ReplyView): AsyncGenerator<UiChunk | "[DONE]"> {
  yield { type: "start", messageId: id };
  const openCalls = new Set<string>();
  for await (const update of updates) {
    switch (update.type) {
      case "textStart": {
        const { kind, id, role } = update.part;
        yield { type: `${kind}-start`, id, providerMetadata: { troupe: { role } } };
        break;
      }
      case "textDelta":
        yield { type: `${update.part.kind}-delta`, id: update.part.id, delta: update.text };
        break;
      case "textEnd":
        yield { type: `${update.part.kind}-end`, id: update.part.id };
        break;
      case "retract":
        yield* [{ type: "error", errorText: (update.error ?? textRetracted()).message } as const, "[DONE]" as const];
        return;
      case "toolStart":
        openCalls.add(update.part.id);
        yield inputChunk(update.part, true);
        break;
      case "toolEnd":
        openCalls.delete(update.part.id);
        yield outputChunk(update.part);
        break;
      case "end":
        yield* lastChunks(update.outcome, openCalls);
    }
  }
  yield "[DONE]";
}

function inputChunk({ id, name, input }: Call, providerExecuted: boolean): UiChunk {
  return { type: "tool-input-available", toolCallId: id, toolName: name, input, providerExecuted };
}

function outputChunk({ id: toolCallId, state, output }: ToolPart): UiChunk {
  if (state === "denied") return { type: "tool-output-denied", toolCallId };
  if (state === "failed") return { type: "tool-output-error", toolCallId, errorText: "The tool failed." };
  return { type: "tool-output-available", toolCallId, output };
}

function* lastChunks({ status, error, questions }: Outcome, openCalls: Set<string>): Generator<UiChunk> {
  for (const { id, call, isApproval } of questions) {
    openCalls.delete(call.id);
    // A question is a tool that the client carries out.
    yield inputChunk(call, isApproval);
    if (isApproval) yield { type: "tool-approval-request", approvalId: id, toolCallId: call.id };
  }
  // The SDK sends approvals only once every other call has an output. The real one replaces this later.
  if (questions.length > 0)
    for (const toolCallId of openCalls) yield { type: "tool-output-available", toolCallId, output: { waiting: true } };
  if (error) yield { type: "error", errorText: error.message };
  else if (status === "cancelled") yield { type: "abort" };
  else yield { type: "finish", finishReason: status === "done" ? "stop" : "tool-calls", messageMetadata: { status } };
}

/** The server's record, as the `messages` of `useChat`. */
export function toUiMessages({ exchanges, questions }: History): UiMessage[] {
  return exchanges.flatMap(({ message, replyId, replies }, index): UiMessage[] => {
    const parts = replies.map(
      ({ content: text, sent_from: role }): UiPart => ({ type: "text", text, providerMetadata: { troupe: { role } } }),
    );
    if (index === exchanges.length - 1) parts.push(...questions.map(questionPart));
    const asked: UiMessage = { id: message.id, role: "user", parts: userParts(message) };
    return parts.length > 0 ? [asked, { id: replyId, role: "assistant", parts }] : [asked];
  });
}

function questionPart({ id, isApproval, call }: UserQuestion): UiPart {
  const part = { type: `tool-${call.name}`, toolCallId: call.id, input: call.input } as const;
  return isApproval
    ? { ...part, state: "approval-requested", approval: { id }, providerExecuted: true }
    : { ...part, state: "input-available" };
}

function userParts({ content, images = [], files = [] }: Message): UiPart[] {
  const parts = images.map(
    (url): UiPart => ({ type: "file", mediaType: /^data:([^;,]+)/.exec(url)?.[1] ?? "image/*", url }),
  );
  for (const file of files) {
    const { name: filename, mediaType } = file;
    const data = "text" in file ? Buffer.from(file.text).toString("base64") : file.data;
    parts.push({ type: "file", mediaType, filename, url: `data:${mediaType};base64,${data}` });
  }
  return content === "" ? parts : [...parts, { type: "text", text: content }];
}
