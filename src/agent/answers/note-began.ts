import type { Caller } from "../caller.js";

/** For each step, the action that it was last noted with. */
const noted = new WeakMap<Caller["step"], string | undefined>();

/**
 * Saves which node or action makes a model call, so that a killed run shows what was under way. A `turn` entry says that
 * already, unless the role has a choice of actions.
 */
export function noteBegan({ step, role, action }: Caller): void {
  const { node } = step.place;
  const hasChoice = role.actions.length > 1 && !("mode" in role && role.mode === "by_order");
  if (!step.run.store || (node === undefined && !(action && hasChoice))) return;
  if (noted.has(step) && noted.get(step) === action?.name) return;
  noted.set(step, action?.name);
  step.annotate("began", { node, action: action?.name });
}
