import { type Message, userRequirement } from "../../agent/message.js";
import type { Member } from "../member.js";

/** Why a team's work on its latest idea is a failure. Of each action only the last message counts, so a later try can put it right. */
export function findFailure(history: readonly Message[], roles: readonly Member[]): string | undefined {
  const start = history.findLastIndex(({ cause_by }) => cause_by === userRequirement);
  const recent = history.slice(start + 1);
  const failures = roles.flatMap((role) =>
    role.actions.flatMap((action) => {
      const isOwn = ({ sent_from, cause_by }: Message): boolean => sent_from === role.name && cause_by === action.name;
      const last = action.failureOf && recent.findLast(isOwn);
      return (last && action.failureOf?.(last, role)) ?? [];
    }),
  );
  return failures.length > 0 ? failures.join(" ") : undefined;
}
