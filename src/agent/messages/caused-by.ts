import type { Action, MessageOf } from "../action.js";
import { actionName, type Message } from "../message.js";

/** Whether this action made the message. If so, its `data` has the type of the action's `output`. */
export function isCausedBy<A extends Action>(
  message: Message | undefined,
  action: A | (abstract new (...args: never[]) => A),
): message is MessageOf<A> {
  return message?.cause_by === actionName(action);
}
