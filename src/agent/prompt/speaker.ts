import type { PromptPart } from "../../llm/chat.js";
import type { Actor } from "../action.js";
import type { Caller } from "../caller.js";
import { logOf } from "../memory.js";

/** The role, if it is answering a user: in a thread or a team with handoffs, and from its history. */
export function speakerOf({ role, team }: Caller, prompt: readonly PromptPart[]): Actor | undefined {
  const isConversation = logOf(role.memory).maxSize !== undefined || team?.handoffs.isUsed;
  return isConversation && prompt.some(({ remembered }) => remembered !== undefined) ? role : undefined;
}
