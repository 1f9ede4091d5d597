import { z } from "zod";
import type { Actor } from "../agent/context.js";
import { keepMemories } from "../agent/effects/recall.js";
import type { Caller } from "../agent/loop.js";
import { type Message, savedMessage } from "../agent/message.js";
import type { ConfigInput } from "../config/config.js";
import type { Caps } from "../run/budget/ledger.js";
import { withBudget } from "../run/budget/nested-budgets.js";
import { type StopReason, TroupeError } from "../util/errors.js";
import { copyRole } from "./fields/copy-role.js";
import { revealKeys } from "./persistence/reveal-keys.js";
import { saveRole } from "./persistence/saved-role.js";
import type { Role } from "./role.js";
import { defaultRounds, runSchedule } from "./scheduler.js";
import { TeamState } from "./team-state.js";
import { checkRole, prepareRoles } from "./validation/check-roles.js";

/** Roles that are to play inside another's run. */
export interface Cast {
  readonly name: string;
  readonly roles: readonly Role[];
  readonly schedule?: TeamState["schedule"];
  readonly config?: ConfigInput;
  /** Caps each play of theirs, besides the budget of the run. */
  readonly budget?: Caps;
}

const historySchema = z.array(savedMessage);
const statesSchema = z.record(z.string(), z.string());

export async function checkCast(asker: Caller, cast: Cast): Promise<void> {
  const roles = understudies(asker, cast);
  for (const role of roles) checkRole(asker.runtime, role);
  await prepareRoles(asker.runtime, asker.scope, roles);
}

/** Plays as one step of the asker's run, on a stage of its own. Gives the history, which starts with the idea. */
export function playCast(asker: Caller, cast: Cast, idea: Message, n_round?: number): Promise<Message[]> {
  const { runtime, scope } = asker;
  const name = scope.numbered(`run ${cast.name} ${runtime.secrets.hashOf(idea.content)}`);
  return scope.step({ kind: "team", name, schema: historySchema }, async (step) => {
    const roles = understudies(asker, cast);
    const stage = new TeamState(runtime, step);
    try {
      stage.schedule = cast.schedule ?? "rounds";
      stage.trackFields(...roles);
      // Recorded, since the journal's edits of a state are made against this text.
      const read = (): Record<string, string> =>
        Object.fromEntries(roles.map((role) => [role.name, runtime.stateTextOf(role)]));
      const states = step.instant({ kind: "step", name: "states", schema: statesSchema }, read);
      for (const role of roles) stage.add(role).state = runtime.asSaved(states[role.name] ?? runtime.stateTextOf(role));
      stage.catchUp();
      revealKeys(stage);
      if (stage.history.length === 0) {
        if (runtime.store)
          step.annotate("cast", { roles: roles.map((role) => ({ ...saveRole(role), remembered: role.memory.get() })) });
        await stage.record("message", { round: 0, message: idea });
      }
      if (stage.history.length === 1 && stage.round === 0 && stage.isIdle)
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `The idea woke no role of ${cast.name}. Have one watch ${idea.cause_by}.`,
        );
      const play = (): Promise<StopReason> => runSchedule(stage, step, n_round ?? defaultRounds);
      const owner = `${cast.name} that ${step.place.node ?? asker.role.name} runs`;
      const reason = await (cast.budget ? withBudget(step, owner, cast.budget, play) : play());
      if (reason === "limit" && n_round === undefined)
        throw new TroupeError(
          "STEP_LIMIT",
          `${cast.name} was not idle after ${defaultRounds} rounds. Give it an n_round, and resume.`,
        );
      for (const role of roles) keepMemories(runtime, role);
      return stage.history;
    } finally {
      stage.leave();
    }
  });
}

/** Copies with a memory and a state of their own, so that what holds the roles can run many times at once. */
function understudies({ role: outer, action }: Caller, { name, roles, config }: Cast): Role[] {
  const host: Actor["host"] = [{ name, profile: "", config, host: [outer, action] }];
  return roles.map((role) => Object.assign(copyRole(role), { host }));
}
