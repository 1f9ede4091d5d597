import type { OwnChanges } from "../../agent/state/own-changes.js";
import { readRoleData } from "../../agent/state/role-data.js";
import type { Run } from "../../run/run.js";
import { messageOf } from "../../util/errors.js";
import type { RoleState } from "../role-state.js";

/** Takes back what an action did to its role before it ended with `error`. */
export function rollBack({ reporter }: Run, member: RoleState, error: unknown, changes: OwnChanges | undefined): void {
  const { role } = member;
  const warn = (message: string): void => reporter.warn({ role: role.name }, "RECOVERY", message);
  member.rollBackMemory();
  try {
    member.data.changeTo(readRoleData(role));
  } catch (notJson) {
    // It would fail the next attempt too, so the user hears of it now, beside the error at hand.
    if (messageOf(notJson) !== messageOf(error)) warn(messageOf(notJson));
  }
  for (const field of member.writeToRole(changes)) {
    const what = `${role.name}'s field ${field} was not rolled back after an unfinished action, since other code may have changed it.`;
    warn(`${what} If the action changed it, that will happen again: keep such data in state, or assign a new value.`);
  }
}
