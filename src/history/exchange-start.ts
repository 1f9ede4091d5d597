import { logOf } from "../agent/memory.js";
import type { ExchangeStart } from "../team/persistence/exchange-start.js";
import type { TeamState } from "../team/team-state.js";

/** Gives a team what an exchange of a thread began with, besides the memories and states of its roles. */
export function beginAsExchange(team: TeamState, thread: ExchangeStart): void {
  for (const role of team.roles) logOf(role.memory).maxSize = thread.maxHistory ?? Infinity;
  for (const summary of thread.summaries ?? []) team.run.summaries.add(summary);
  team.handoffs.handedTo ??= thread.handedTo;
  team.handoffs.update();
}
