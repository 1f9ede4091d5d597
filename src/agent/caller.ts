import type { PromptPart } from "../llm/chat.js";
import type { Place } from "../run/reporting/events.js";
import type { Action, Actor } from "./action.js";
import type { Message } from "./message.js";
import type { MiddlewareScope } from "./middleware/use.js";
import type { AgentStep } from "./services.js";
import type { OwnChanges } from "./state/own-changes.js";
import type { CurrentTask } from "./state/task.js";
import type { HandoffOffer } from "./tool-calls/handoff-offer.js";

/** Who makes a call, and from inside which step. */
export interface Caller extends MiddlewareScope {
  readonly step: AgentStep;
  readonly role: Actor;
  readonly action?: Action;
  /** How much of the role's memory is committed. By default none. */
  readonly committedLength?: number;
  /** In a turn: the messages that the role is answering. */
  readonly news?: readonly Message[];
  readonly team?: { readonly roles: readonly Actor[]; readonly handoffs: { readonly isUsed: boolean } };
  readonly handoffs?: HandoffOffer;
  readonly task?: CurrentTask;
  /** Set for a node of a graph, which has no system prompt unless it gives one. */
  readonly isNode?: boolean;
  /** What long-term memory adds to this action's prompts. */
  readonly recalled?: PromptPart;
  readonly label?: string;
  readonly ownChanges?: OwnChanges;
}

/** The place of the steps that a caller starts. */
export function placeOf({ step, label }: Pick<Caller, "step" | "label">): Place {
  return label === undefined ? step.place : { ...step.place, label };
}
