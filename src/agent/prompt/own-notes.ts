import { z } from "zod";
import type { PromptPart } from "../../llm/chat.js";
import { type Message, toMessage } from "../message.js";

// Two kinds of message that a thread puts into a role's memory, and that are never published.

export const summaryCause = "<summary>";
const toolsCause = "<tools>";
const summaryCue = "What has happened so far?";

const toolRoundSchema = z.object({
  /** The action that made the calls. */
  action: z.string().optional(),
  /** What the model wrote beside them. */
  text: z.string(),
  calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string(), result: z.string() })).min(1),
});
export type ToolRound = z.infer<typeof toolRoundSchema>;

export function summaryMessage(role: string, text: string): Message {
  return toMessage(text, { name: role, profile: "", action: summaryCause, send_to: [role] });
}

/** One message holds the calls and their results, so nothing can part them. */
export function toolRoundMessage(role: string, round: ToolRound): Message {
  const content = round.calls.map((call) => `Called ${call.name} ${call.arguments}`).join("\n");
  return toMessage({ content, data: round }, { name: role, profile: "", action: toolsCause, send_to: [role] });
}

export function toolRoundOf({ cause_by, data }: Message): ToolRound | undefined {
  return cause_by === toolsCause ? toolRoundSchema.safeParse(data).data : undefined;
}

/** It is the model's own turn, so that text which came from a user or a tool is not passed off as an instruction. */
export function summaryPart(text: string, remembered?: number): PromptPart {
  return { role: "assistant", content: text, cue: summaryCue, droppable: true, remembered };
}

/** The user's turn between a summary and the role's next turn, which would otherwise be merged into it. */
export function cueAfter(part: PromptPart | undefined): string | undefined {
  return part?.cue === summaryCue ? "Go on." : undefined;
}

/** A summary, and the parts that follow it. */
export function afterSummary(summary: PromptPart, parts: readonly PromptPart[]): PromptPart[] {
  const content = parts[0]?.role === "assistant" && parts[0].cue === undefined ? cueAfter(summary) : undefined;
  return content === undefined ? [summary, ...parts] : [summary, { role: "user", content }, ...parts];
}
