import { assertRunnable } from "../../agent/action.js";
import type { Runtime } from "../../agent/services.js";
import type { Step } from "../../run/step.js";
import { toolChoicesSchema } from "../../tools/toolbox.js";
import { TroupeError, withLocation } from "../../util/errors.js";
import { check } from "../../util/validate.js";
import type { Role } from "../role.js";

/** Finds what can be found of a role before any money is spent. */
export function checkRole(runtime: Runtime, role: Role): void {
  const { models, toolbox } = runtime;
  for (const action of role.actions.length === 1 ? role.actions : [undefined, ...role.actions]) {
    try {
      if (action?.tools && !runtime.recording) toolbox.check(check(toolChoicesSchema, action.tools, "tools"));
      if (role.longTermMemory) void models.embedding;
      if (role.mode === "plan_and_act" && role.actions.length === 0)
        throw new TroupeError("INVALID_ARGUMENT", "It plans, but has no action to do its tasks with. Give it one.");
      if (role.review && role.mode !== "plan_and_act")
        throw new TroupeError(
          "INVALID_ARGUMENT",
          'review is of a plan. Set mode: "plan_and_act", or leave review out.',
        );
      if (action && role.isPlain) assertRunnable(action);
      const choosesByModel = role.mode === "react" && role.actions.length > 1;
      if (!role.is_human && (action || choosesByModel)) models.check(role, action);
    } catch (error) {
      throw withLocation(error, { role: role.name, action: action?.name });
    }
  }
}

/** The same for what takes time: servers that do not start, a sandbox that is not there, and the nodes of graphs. */
export async function prepareRoles(runtime: Runtime, scope: Step, roles: readonly Role[]): Promise<void> {
  const prepared = roles.flatMap((role) =>
    role.actions
      .filter(({ tools, checkWithin }) => tools || checkWithin)
      .map(async (action) => {
        try {
          if (action.tools && !role.is_human) await runtime.selectTools(action.tools);
          await action.checkWithin?.({ runtime, scope, role, action, lasting: 0 });
        } catch (error) {
          throw runtime.withLocation(error, { role: role.name, action: action.name });
        }
      }),
  );
  await Promise.all(prepared);
}
