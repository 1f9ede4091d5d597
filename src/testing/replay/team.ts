import { logOf } from "../../agent/memory.js";
import type { Message } from "../../agent/message.js";
import { writeRoleData } from "../../agent/state/role-data.js";
import { beginAsExchange } from "../../history/exchange-start.js";
import type { TeamExecution, TeamResult } from "../../team/execution.js";
import { roundsDone } from "../../team/scheduler.js";
import { comparable } from "./compare.js";
import type { Playback } from "./playback.js";
import type { Recording } from "./recording.js";
import { addRetiredRoles, retiredBefore } from "./retired-roles.js";

/** Stops and starts a team as often as the saved one was, and repeats what the user did to it in between. */
export async function replayTeam(
  execution: TeamExecution,
  recording: Recording,
  playback: Playback,
): Promise<TeamResult> {
  const { state: team } = execution;
  addRetiredRoles(team, recording);
  const roles = new Map([...team.members].map(([name, { role }]) => [name, role]));
  const [first, ...later] = recording.sessions;
  const joinedLater = new Set(later.flatMap(({ changedRoles }) => changedRoles.map(({ name }) => name)));
  for (const { name } of first?.changedRoles ?? []) joinedLater.delete(name);
  if (first?.changedRoles.length && team.history.length === 0 && [...joinedLater].some((name) => roles.has(name))) {
    team.clear();
    for (const [name, role] of roles) if (!joinedLater.has(name)) team.add(role);
  }
  // Today's code may have published some messages itself, as it made the team.
  const alreadyPublished = team.history.map((message) => comparable(message));
  const publish = (message: Message): void => void execution.publish(message);

  const thread = recording.sessions.find(({ start }) => start.value.thread)?.start.value.thread;
  if (thread) beginAsExchange(team, thread);

  let result: TeamResult | undefined;
  for (const session of recording.sessions) {
    const { schedule = team.schedule, limit } = session.start.value;
    // Today's code makes the roles as they first were, except in a thread.
    const changed = session === first && !thread ? [] : session.changedRoles;
    for (const role of changed.flatMap(({ name }) => roles.get(name) ?? []))
      if (!team.members.has(role.name)) team.add(role);
    team.setAbsent(retiredBefore(session, recording));
    team.schedule = schedule;
    team.run.context = session.start.value.context ?? (session === first ? undefined : team.run.context);
    for (const message of session.initialMessages) {
      const index = alreadyPublished.indexOf(comparable(message));
      if (index < 0) publish(message);
      else alreadyPublished.splice(index, 1);
    }
    for (const { name, state, memory } of changed) {
      const role = team.members.get(name)?.role;
      if (role && state !== undefined) writeRoleData(role, JSON.parse(state));
      if (role && memory) logOf(role.memory).replace(memory);
    }
    const n_round = limit && Math.max(0, limit.round - roundsDone(team));
    const input = { n_round, mayGoOn: true, beforeTurn: (role: string) => playback.sequencer.holdTurn(role) };
    result = await playback.runSession(session, execution, input, publish);
  }
  return result as TeamResult;
}
