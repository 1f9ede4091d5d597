import { everyone, userRequirement } from "../../agent/message.js";
import { settingsOf } from "../../config/role-settings.js";
import { TroupeError } from "../../util/errors.js";
import type { Finding } from "../../util/finding.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { type Member, watchGiven } from "../member.js";

/** The roles that a role may hand off to, in hiring order. */
export function targetsOf(role: Member, roles: readonly Member[]): Member[] {
  const names = settingsOf(role).handoffs;
  if (names.length === 0) return [];
  return roles.filter((other) => other !== role && (names.includes(other.name) || names.includes(everyone)));
}

/** The other roles that one or more handoffs lead to. */
export function reachableFrom(start: Member, roles: readonly Member[]): Member[] {
  const found = new Set([start]);
  for (const role of found) for (const target of targetsOf(role, roles)) found.add(target);
  return [...found].slice(1);
}

/** Whether it watches ideas because its author said so, and not by default. */
export function asksForIdeas(role: Member): boolean {
  return role.watch.includes(userRequirement) && (watchGiven in role || role.watch.length > 1);
}

/**
 * The roles that an idea wakes before any handoff. A role that handoffs lead to is not among them by default.
 * Of roles that only hand off to each other, the first that was hired is.
 */
export function firstRoles(roles: readonly Member[]): Set<Member> {
  const watching = roles.filter(({ watch }) => watch.includes(userRequirement));
  const senders = roles.filter((role) => settingsOf(role).handoffs.length > 0);
  const targets = new Set(senders.flatMap((role) => targetsOf(role, roles)));
  const candidates = [
    ...senders.filter((role) => !targets.has(role) || asksForIdeas(role)),
    ...senders.filter((role) => watching.includes(role)),
  ];
  const reached = new Set<Member>();
  for (const start of new Set(candidates)) {
    if (!reached.has(start)) for (const role of reachableFrom(start, roles)) reached.add(role);
  }
  return new Set(watching.filter((role) => !reached.has(role) || asksForIdeas(role)));
}

export function handoffFindings(roles: readonly Member[]): Finding[] {
  return roles.flatMap((sender) =>
    settingsOf(sender).handoffs.flatMap((target): Finding[] => {
      const role = sender.name;
      const others = roles.map(({ name }) => name).filter((name) => name !== role);
      if (target === everyone || others.includes(target)) return [];
      const hint = didYouMean(target, others) || ` Hire it, or name one of the other roles: ${listOf(others)}.`;
      const message =
        target === role
          ? `${role} hands off to itself. Take its name out of its handoffs.`
          : `${role} hands off to "${target}", and the team has no role of that name.${hint}`;
      return [{ severity: "error", code: "UNKNOWN_ADDRESS", role, message }];
    }),
  );
}

export function checkHandoffs(roles: readonly Member[]): void {
  const [mistake] = handoffFindings(roles);
  if (mistake) throw new TroupeError("INVALID_ARGUMENT", mistake.message, { role: mistake.role });
}
