import { actionName } from "../../agent/message.js";
import { toAction } from "../../agent/runnable.js";
import type { Member } from "../member.js";

/** A subclass may set `actions` and `watch` as fields, past the constructor that turns classes into instances and names. */
export function resolveClassFields<R extends Member>(role: R): R {
  return Object.assign(role, { actions: role.actions.map(toAction), watch: role.watch.map(actionName) });
}
