import { z } from "zod";
import { answerSchema } from "../llm/answer.js";

const { toolCalls, extra, by } = answerSchema.shape;
const messageSchema = z.object({
  role: z.enum(["system", "user", "assistant"]),
  text: z.string(),
  /** Paths in the workspace. */
  attachments: z.array(z.string()).optional(),
  /** The node that sent it, or TASK. */
  source: z.string().optional(),
  /** It stays in the queue after the node has run. */
  keep: z.literal(true).optional(),
  /** Edges do not change its role. */
  pinned: z.literal(true).optional(),
  /** It came over a dynamic edge, so a fan-out splits it. */
  dynamic: z.literal(true).optional(),
  /** For a round of tool calls that an agent has kept in its own queue. */
  toolCalls: z.array(toolCalls.unwrap().element.extend({ result: z.string() })).optional(),
  extra,
  by,
});

/** A message between the nodes of a workflow. */
export type WorkflowMessage = Readonly<z.infer<typeof messageSchema>>;

export const typeChanged = "it is not what this type of node gives. If you have changed its type, give it a new id too";
export const outputsSchema = z.array(
  messageSchema.extend({
    /** The rounds of tool calls that led to it. */
    trace: z.array(messageSchema).optional(),
    /** The start of the input, for a memory. */
    about: z.string().optional(),
  }),
  typeChanged,
);
/** A message as a node returns it. */
export type NodeOutput = Readonly<z.infer<typeof outputsSchema>[number]>;

export const emptyMessage: WorkflowMessage = { role: "user", text: "" };
/** The maximum number of messages in a queue, and of units in a fan-out. */
export const maxMessages = 100_000;

export function isImage(path: string): boolean {
  return /\.(png|jpe?g|gif|webp)$/i.test(path);
}

/** The text that conditions, processors and people see. */
export function messageText({ text, attachments }: WorkflowMessage): string {
  const names = attachments?.map((path) => `[${isImage(path) ? "image" : "file"} attachment: ${path}]`) ?? [];
  return [...(text === "" ? [] : [text]), ...names].join("\n");
}

export function withText({ attachments: _, ...message }: WorkflowMessage, text: string): WorkflowMessage {
  return { ...message, text };
}

/** A queue as one text, each message under its sender. */
export function labelledText(queue: readonly WorkflowMessage[]): string {
  return queue
    .filter((message) => !message.toolCalls)
    .map((message) => `=== INPUT FROM ${message.source ?? "TASK"} (${message.role}) ===\n\n${messageText(message)}`)
    .join("\n\n");
}

/** The queue after a node has run: the kept messages, and as many of the newest others as fit the window. */
export function trimQueue(queue: readonly WorkflowMessage[], window: number): WorkflowMessage[] {
  if (window < 0) return [...queue];
  const others = queue.filter(({ keep }) => !keep).length;
  let toDrop = others - Math.max(window - (queue.length - others), 0);
  return queue.filter(({ keep }) => keep || toDrop-- <= 0);
}
