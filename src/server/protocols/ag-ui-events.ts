import { z } from "zod";
import type { History } from "../core/conversation.js";
import { verdictSchema } from "../core/questions.js";
import type { Call, Outcome, ReplyView, TextPart, ToolPart, UserQuestion } from "../core/reply.js";

/** Marks the id of a user's message that came from the server's record, so that it is not taken for a new one. */
export const savedPrefix = "saved-";

interface Interrupt {
  id: string;
  reason: "approval" | "question";
  message: string;
  toolCallId: string;
  responseSchema?: Record<string, unknown>;
}

type ToolCall = { id: string; type: "function"; function: { name: string; arguments: string } };

export type AgUiMessage =
  | { id: string; role: "user" | "reasoning"; content: string }
  | { id: string; role: "assistant"; name?: string; content?: string; toolCalls?: ToolCall[] }
  | { id: string; role: "tool"; toolCallId: string; content: string };

export interface RunIds {
  threadId: string;
  runId: string;
}

type RunOutcome = { type: "success" } | { type: "cancelled" } | { type: "interrupt"; interrupts: Interrupt[] };

/** The events of AG-UI that are used here. */
export type AgUiEvent =
  | ({ type: "RUN_STARTED" } & RunIds)
  | ({ type: "RUN_FINISHED"; outcome: RunOutcome; result: { status: Outcome["status"] } } & RunIds)
  | { type: "RUN_ERROR"; message: string; code: string }
  | { type: "TEXT_MESSAGE_START"; messageId: string; role: "assistant"; name: string }
  | { type: "REASONING_MESSAGE_START"; messageId: string; role: "reasoning" }
  | { type: "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT"; messageId: string; delta: string }
  | { type: "TEXT_MESSAGE_END" | "REASONING_START" | "REASONING_MESSAGE_END" | "REASONING_END"; messageId: string }
  | { type: "TOOL_CALL_START"; toolCallId: string; toolCallName: string; parentMessageId: string }
  | { type: "TOOL_CALL_ARGS"; toolCallId: string; delta: string }
  | { type: "TOOL_CALL_END"; toolCallId: string }
  | { type: "TOOL_CALL_RESULT"; messageId: string; toolCallId: string; content: string }
  | { type: "MESSAGES_SNAPSHOT"; messages: AgUiMessage[] };

/** The events of one run. It keeps the list of messages as the client has it, since a snapshot is how text is taken back. */
export class AgUiRun {
  readonly #ids: RunIds;
  readonly #messages: Map<string, AgUiMessage>;

  /** `messages` are those that the client is to have before the reply. */
  constructor(ids: RunIds, messages: readonly AgUiMessage[]) {
    this.#ids = ids;
    this.#messages = new Map(messages.map((message) => [message.id, message]));
  }

  /** `view` is a status if nothing runs. `replacesMessages` is set if the client has others than those given. */
  async *events(view: ReplyView | "done" | "cancelled", replacesMessages: boolean): AsyncGenerator<AgUiEvent> {
    yield { type: "RUN_STARTED", ...this.#ids };
    if (replacesMessages) yield this.#snapshot();
    if (typeof view === "string") return yield* this.#end({ status: view, text: "", questions: [] });
    for await (const update of view.updates) {
      switch (update.type) {
        case "textStart":
          yield* this.#startText(update.part);
          break;
        case "textDelta":
          yield this.#addText(update.part, update.text);
          break;
        case "textEnd": {
          const { kind, id: messageId } = update.part;
          if (kind === "text") yield { type: "TEXT_MESSAGE_END", messageId };
          else
            yield* [
              { type: "REASONING_MESSAGE_END", messageId } as const,
              { type: "REASONING_END", messageId } as const,
            ];
          break;
        }
        case "retract":
          this.#messages.delete(update.part.id);
          yield this.#snapshot();
          break;
        case "toolStart":
          yield* this.#call(update.part);
          break;
        case "toolEnd":
          yield this.#result(update.part);
          break;
        case "end":
          yield* this.#end(update.outcome);
      }
    }
  }

  #snapshot(): AgUiEvent {
    return { type: "MESSAGES_SNAPSHOT", messages: [...this.#messages.values()] };
  }

  #startText({ kind, id, role: name }: TextPart): AgUiEvent[] {
    if (kind === "text") {
      this.#messages.set(id, { id, role: "assistant", name, content: "" });
      return [{ type: "TEXT_MESSAGE_START", messageId: id, role: "assistant", name }];
    }
    this.#messages.set(id, { id, role: "reasoning", content: "" });
    return [
      { type: "REASONING_START", messageId: id },
      { type: "REASONING_MESSAGE_START", messageId: id, role: "reasoning" },
    ];
  }

  #addText({ kind, id: messageId }: TextPart, delta: string): AgUiEvent {
    const message = this.#messages.get(messageId);
    if (message) message.content += delta;
    return { type: kind === "text" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT", messageId, delta };
  }

  /** Nothing, if the client has the call from before its approval. */
  #call({ id: toolCallId, name, input }: Call): AgUiEvent[] {
    const id = `message-${toolCallId}`;
    if (this.#messages.has(id)) return [];
    const args = JSON.stringify(input);
    const call = { id: toolCallId, type: "function", function: { name, arguments: args } } as const;
    this.#messages.set(id, { id, role: "assistant", toolCalls: [call] });
    return [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: name, parentMessageId: id },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: args },
      { type: "TOOL_CALL_END", toolCallId },
    ];
  }

  #result({ id: toolCallId, state, output }: ToolPart): AgUiEvent {
    const id = `result-${toolCallId}`;
    const text = typeof output === "string" ? output : JSON.stringify(output);
    const content = state === "done" ? text : state === "denied" ? "It was not approved." : "The tool failed.";
    this.#messages.set(id, { id, role: "tool", toolCallId, content });
    return { type: "TOOL_CALL_RESULT", messageId: id, toolCallId, content };
  }

  #end({ status, error, questions }: Outcome): AgUiEvent[] {
    if (error) return [{ type: "RUN_ERROR", message: error.message, code: error.code }];
    const outcome: RunOutcome =
      questions.length > 0
        ? { type: "interrupt", interrupts: questions.map(toInterrupt) }
        : { type: status === "cancelled" ? "cancelled" : "success" };
    const calls = questions.flatMap(({ call }) => this.#call(call));
    return [...calls, { type: "RUN_FINISHED", ...this.#ids, outcome, result: { status } }];
  }
}

function toInterrupt({ id, isApproval, prompt, call, schema }: UserQuestion): Interrupt {
  const responseSchema = isApproval ? z.toJSONSchema(verdictSchema) : schema;
  return { id, reason: isApproval ? "approval" : "question", message: prompt, toolCallId: call.id, responseSchema };
}

/** The server's record, without the reply of the latest exchange, which is replayed. */
export function toAgUiMessages({ exchanges }: History): AgUiMessage[] {
  return exchanges.flatMap(({ message, replies }, index): AgUiMessage[] => [
    { id: savedPrefix + message.id, role: "user", content: message.content },
    ...(index === exchanges.length - 1 ? [] : replies).map(
      ({ id, sent_from: name, content }) => ({ id, role: "assistant", name, content }) as const,
    ),
  ]);
}
