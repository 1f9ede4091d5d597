import { z } from "zod";
import type { Caller } from "../../agent/caller.js";
import { logOf } from "../../agent/memory.js";
import type { ConfigScope } from "../../config/precedence.js";
import type { Member } from "../member.js";

const initialSizes = { kind: "remembered", name: "remembered", schema: z.record(z.string(), z.int()) } as const;

/**
 * A role of an enclosing team goes on hearing messages while its copy works. On a resume they would change the copy's
 * prompts, so the copy remembers only as many as it first did. `caller` has the step that the copies run in.
 */
export function restoreInitialMemory(caller: Caller, originals: readonly Member[], copies: readonly Member[]): void {
  const hired = originals.filter((role) => isHired(role, caller));
  if (hired.length === 0) return;
  const read = (): Record<string, number> => Object.fromEntries(hired.map(({ name, memory }) => [name, memory.size]));
  const sizes = new Map(Object.entries(caller.step.recordValue(initialSizes, read)));
  for (const { name, memory } of copies) logOf(memory).truncate(sizes.get(name) ?? memory.size);
}

function isHired(role: Member, scope: (ConfigScope & Pick<Caller, "team">) | undefined): boolean {
  return scope !== undefined && (scope.team?.roles.includes(role) || isHired(role, scope.outer));
}
