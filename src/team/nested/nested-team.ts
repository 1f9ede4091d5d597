import { z } from "zod";
import { contentToHash } from "../../agent/attachments/attachments.js";
import type { Caller } from "../../agent/caller.js";
import { keepMemories } from "../../agent/effects/recall.js";
import { type Message, savedMessage } from "../../agent/message.js";
import type { MiddlewareScope } from "../../agent/middleware/use.js";
import type { AgentStep } from "../../agent/services.js";
import type { ConfigInput } from "../../config/config.js";
import type { Caps } from "../../run/budget/ledger.js";
import { withBudget } from "../../run/budget/nested-budgets.js";
import type { NewEntry } from "../../run/entries.js";
import { parentOf } from "../../run/paths.js";
import { parseResult } from "../../run/saved-result.js";
import { type StopReason, TroupeError } from "../../util/errors.js";
import { teamEntries } from "../entries.js";
import { checkHandoffs } from "../handoffs/targets.js";
import type { Member } from "../member.js";
import { renameNestedEntry } from "../migration/unfinished.js";
import { revealKeys } from "../persistence/reveal-keys.js";
import { saveRole } from "../persistence/saved-role.js";
import { defaultRounds, runSchedule } from "../scheduler.js";
import { TeamState } from "../team-state.js";
import { checkRole, prepareRoles } from "../validation/check-roles.js";
import { checkNestedNames } from "../validation/minified-names.js";
import { copyRole } from "./copy-role.js";
import { restoreInitialMemory } from "./initial-memory.js";

/** Roles that are to run inside another's run. Each time they are copied, so that they can run many times at once. */
export interface NestedTeam extends Pick<MiddlewareScope, "use"> {
  readonly name: string;
  readonly roles: readonly Member[];
  /** Set for a role that runs by itself, and so cannot hand off. */
  readonly isAlone?: boolean;
  readonly schedule?: TeamState["schedule"];
  readonly config?: ConfigInput;
  /** Caps each of their runs, besides the budget of the enclosing run. */
  readonly budget?: Caps;
}

const historySchema = z.array(savedMessage);
/** The step that has each role's data as JSON, as it was at the start. The journal's changes are made against that. */
export const initialStates = { kind: "step", name: "states", schema: z.record(z.string(), z.string()) } as const;

export async function checkNested(caller: Caller, nested: NestedTeam): Promise<void> {
  const [roles, outer] = [nested.roles.map(copyRole), scopeOf(caller, nested)];
  checkNestedNames(caller.step.run, roles);
  if (!nested.isAlone) checkHandoffs(roles);
  for (const role of roles) checkRole(caller.step.run, role, outer);
  await prepareRoles(caller.step, roles, outer);
}

/** Runs as one step of the caller's run. Gives the history, which starts with the idea. */
export function runNested(caller: Caller, nested: NestedTeam, idea: Message, n_round?: number): Promise<Message[]> {
  const { step: parent } = caller;
  const { run } = parent;
  const name = parent.numbered(`run ${nested.name} ${run.secrets.hashOf(contentToHash(idea))}`);
  return parent.child({ kind: "team", name, schema: historySchema }, async (step) => {
    const { node } = step.place;
    const team = new TeamState(run, {
      path: step.path,
      place: node === undefined ? {} : { node },
      outer: scopeOf(caller, nested),
    });
    try {
      team.schedule = nested.schedule ?? "rounds";
      team.handoffs.isOff = nested.isAlone ?? false;
      addCopies(team, step, nested.roles);
      checkNestedNames(run, team.roles);
      restoreInitialMemory({ ...caller, step }, nested.roles, team.roles);
      team.handoffs.check();
      applyEarlierAttempt(team, step);
      if (team.history.length === 0) {
        if (run.store)
          step.annotate("cast", {
            roles: team.roles.map((role) => ({ ...saveRole(role), remembered: role.memory.get() })),
          });
        await team.record("message", { round: 0, message: idea });
      }
      if (team.history.length === 1 && team.round === 0 && team.isIdle)
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `The idea woke no role of ${nested.name}. Have one watch ${idea.cause_by}.`,
        );
      const schedule = (): Promise<StopReason> => runSchedule(team, step, { lastRound: n_round ?? defaultRounds });
      const owner = `${nested.name} that ${node ?? caller.role.name} runs`;
      const reason = await (nested.budget ? withBudget(step, owner, nested.budget, schedule) : schedule());
      if (reason === "limit" && n_round === undefined)
        throw new TroupeError(
          "STEP_LIMIT",
          `${nested.name} was not idle after ${defaultRounds} rounds. Give it an n_round, and resume.`,
        );
      for (const role of team.roles) keepMemories(run, role);
      return { value: team.history };
    } finally {
      team.unsubscribe();
    }
  });
}

function scopeOf(caller: Caller, { name, config, use }: NestedTeam): MiddlewareScope {
  return { role: { name, profile: "", config }, outer: caller, use };
}

function addCopies(team: TeamState, step: AgentStep, roles: readonly Member[]): void {
  const members = roles.map((role) => team.add(copyRole(role)));
  team.trackFields();
  for (const member of members) member.readFromRole();
  const states = step.recordValue(initialStates, () =>
    Object.fromEntries(members.map(({ role, data }) => [role.name, JSON.stringify(data.value)])),
  );
  for (const [name, json] of Object.entries(states)) team.members.get(name)?.load({ data: JSON.parse(json) });
}

/** A nested team has no snapshot. Its entries are results of its step, and go through the same reducer. */
function applyEarlierAttempt(team: TeamState, step: AgentStep): void {
  const { journal } = team.run;
  team.recovery = ({ name }) => team.members.get(name)?.role as Member;
  for (const finished of journal.finishedWithin(step.path)) {
    const { kind, path } = finished;
    if (parentOf(path) !== step.path || !Object.hasOwn(teamEntries, kind)) continue;
    journal.useResult(path);
    const schema: z.ZodType = teamEntries[kind as keyof typeof teamEntries];
    const entry = { kind, path, value: parseResult(team.run.reveal(finished), schema) } as NewEntry;
    team.apply(renameNestedEntry(team, entry));
  }
  team.recovery = undefined;
  for (const member of team.members.values()) member.writeToRole();
  revealKeys(team);
}
