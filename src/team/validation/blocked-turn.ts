import type { AgentStep } from "../../agent/services.js";
import type { OwnChanges } from "../../agent/state/own-changes.js";
import type { EntryValues } from "../../run/entries.js";
import type { StepResult } from "../../run/step.js";
import { TroupeError } from "../../util/errors.js";
import { rollBack } from "../persistence/roll-back.js";
import type { RoleState } from "../role-state.js";

/**
 * Ends a blocked turn with no reply if a newer message from the user is waiting, since it would block that one too.
 * Any other error is thrown again.
 */
export function skipBlockedTurn(
  step: AgentStep,
  member: RoleState,
  error: unknown,
  changes: OwnChanges | undefined,
): StepResult<EntryValues["action"]> {
  const { role, turn } = member;
  const isBlocked = error instanceof TroupeError && error.code === "BLOCKED";
  if (!isBlocked || !turn?.held.some(({ sent_from }) => sent_from === "")) throw error;
  rollBack(step.run, member, error, changes);
  step.warn("BLOCKED", `${role.name}'s turn was blocked, and a newer message is waiting, so it ends with no reply.`);
  return { value: { role: role.name } };
}
