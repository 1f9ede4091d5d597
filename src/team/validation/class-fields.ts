import { actionName, everyone } from "../../agent/message.js";
import { toAction } from "../../agent/runnable.js";
import type { AgentRun } from "../../agent/services.js";
import { settingsOf } from "../../config/role-settings.js";
import type { Member } from "../member.js";

/** A subclass may set `actions` and `watch` as fields, past the constructor that turns classes into instances and names. */
export function resolveClassFields<R extends Member>(role: R): R {
  return Object.assign(role, { actions: role.actions.map(toAction), watch: role.watch.map(actionName) });
}

/** A field `handoffs` or `compact` is the subclass's own. One that looks like the option was probably meant as that. */
export function warnOfOptionsAsFields({ reporter }: AgentRun, roles: readonly Member[]): void {
  const isRoleName = (value: unknown): boolean => roles.some(({ name }) => name === value || value === everyone);
  for (const role of roles) {
    const { handoffs, compact } = role as { handoffs?: unknown; compact?: unknown };
    const settings = settingsOf(role);
    const warn = (key: string): void => {
      const what = `${role.name}'s field ${key} is not the option of that name, so Troupe does not read it.`;
      reporter.warn({ role: role.name }, "CONFIG", `${what} If you mean the option, write super({ ${key}: ... }).`);
    };
    const names = Array.isArray(handoffs) ? handoffs.map((target) => target?.name ?? target) : [];
    if (settings.handoffs.length === 0 && names.some(isRoleName)) warn("handoffs");
    if (settings.compact && compact === false) warn("compact");
  }
}
