import { assertHasWork } from "../../agent/action.js";
import { refuseMetaGptHooks } from "../../agent/metagpt/first-guesses.js";
import { graphChecksOf } from "../../agent/runnable.js";
import type { AgentRun, AgentStep } from "../../agent/services.js";
import { watchUnsavedFields } from "../../agent/state/role-data.js";
import { checkDelegates } from "../../agent/tool-calls/delegate.js";
import type { ConfigScope } from "../../config/precedence.js";
import { toolChoicesSchema } from "../../tools/toolbox.js";
import { TroupeError, withLocation } from "../../util/errors.js";
import { check } from "../../util/validate.js";
import { isPlainRole, type Member, overrides } from "../member.js";
import { warnOfOptionsAsFields } from "./class-fields.js";

/** Not a WeakMap: a run refers to its roles, so V8 would keep every run until a full garbage collection. */
const latestRun = Symbol("latestRun");

/** Refuses a role that is working in another run. */
export function claimRole(run: AgentRun, role: Member): void {
  const other: AgentRun | undefined = Object.getOwnPropertyDescriptor(role, latestRun)?.value;
  if (other && other !== run && other.isRunning) {
    const remedy = "A role has one memory, so make a new one for each run that goes on at the same time.";
    throw new TroupeError("INVALID_ARGUMENT", `${role.name} is already working in another run. ${remedy}`, {
      role: role.name,
    });
  }
  Object.defineProperty(role, latestRun, { value: run, writable: true });
}

/** Finds what can be found of a role before any money is spent. */
export function checkRole(run: AgentRun, role: Member, outer?: ConfigScope): void {
  const { models, tools } = run.services;
  for (const action of role.actions.length === 1 ? role.actions : [undefined, ...role.actions]) {
    try {
      refuseMetaGptHooks(role, (method) => overrides(role, method));
      if (action?.tools) tools.check(check(toolChoicesSchema, action.tools, "tools"));
      if (role.longTermMemory) void models.embeddingModel();
      if (role.mode === "plan_and_act" && role.actions.length === 0)
        throw new TroupeError("INVALID_ARGUMENT", "It plans, but has no action to do its tasks with. Give it one.");
      if (role.review && role.mode !== "plan_and_act")
        throw new TroupeError(
          "INVALID_ARGUMENT",
          'review is of a plan. Set mode: "plan_and_act", or leave review out.',
        );
      if (action && isPlainRole(role)) assertHasWork(action);
      const choosesByModel = role.mode === "react" && role.actions.length > 1;
      if (!role.is_human && (action || choosesByModel)) models.check({ role, action, outer });
    } catch (error) {
      throw withLocation(error, { role: role.name, action: action?.name });
    }
  }
}

/** The same for what takes time: servers that do not start, a sandbox that is not there, and the nodes of graphs. */
export async function prepareRoles(step: AgentStep, roles: readonly Member[], outer?: ConfigScope): Promise<void> {
  const { run } = step;
  warnOfOptionsAsFields(run, roles);
  const prepared = roles.flatMap((role) =>
    role.actions
      .filter((action) => action.tools || graphChecksOf(action))
      .map(async (action) => {
        try {
          if (action.tools && !role.is_human)
            await checkDelegates(await run.services.tools.select(action.tools), { step, role, action, outer });
          await graphChecksOf(action)?.check({ step, role, action, outer });
        } catch (error) {
          throw run.withLocation(error, { role: role.name, action: action.name });
        }
      }),
  );
  await Promise.all(prepared);
  if (!outer) run.services.models.precedence.roleEntries.assertNoneLost();
}

/** When the run stops, names the role's fields that have changed and cannot be saved. */
export function warnOfUnsavedFields(run: AgentRun, role: Member): void {
  const changed = watchUnsavedFields(role);
  run.onStop(() => {
    for (const field of changed()) {
      const what = `${role.name} has changed its field ${field}, which JSON cannot hold, so a resumed run will not have the change.`;
      run.reporter.warn({ role: role.name }, "RECOVERY", `${what} Unless it is a cache, use arrays and plain objects.`);
    }
  });
}
