import { logOf } from "../../agent/memory.js";
import type { Message } from "../../agent/message.js";
import { writeRoleData } from "../../agent/state/role-data.js";
import type { Entry } from "../../run/entries.js";
import type { TeamSettings } from "../../team/entries.js";
import type { TeamExecution, TeamResult } from "../../team/execution.js";
import { roundsDone } from "../../team/scheduler.js";
import { comparable } from "./compare.js";
import type { Playback } from "./playback.js";
import type { Recording } from "./recording.js";

/** Stops and starts a team as often as the saved one was, and does to it what was done from outside. */
export async function playTeam(director: TeamExecution, tape: Recording, playback: Playback): Promise<TeamResult> {
  const { state: stage } = director;
  const roles = new Map([...stage.members].map(([name, { role }]) => [name, role]));
  const [first, ...later] = tape.sessions;
  const joinedLate = new Set(later.flatMap(({ cast }) => cast.map(({ name }) => name)));
  for (const { name } of first?.cast ?? []) joinedLate.delete(name);
  if (first?.cast.length && stage.history.length === 0 && [...joinedLate].some((name) => roles.has(name))) {
    stage.clear();
    for (const [name, role] of roles) if (!joinedLate.has(name)) stage.add(role);
  }
  // Today's code may have published these itself, as it made the team.
  const own = stage.history.map((message) => comparable(message));
  const publish = (message: Message): void => void director.publish(message);

  let result: TeamResult | undefined;
  for (const sitting of tape.sessions) {
    const { schedule, limit } = sitting.start.value as TeamSettings;
    const changed = sitting === first ? [] : sitting.cast;
    for (const role of changed.flatMap(({ name }) => roles.get(name) ?? []))
      if (!stage.members.has(role.name)) stage.add(role);
    stage.schedule = schedule;
    director.run.context = (sitting.start as Entry<"start">).value.context ?? director.run.context;
    for (const message of sitting.prelude) {
      const at = own.indexOf(comparable(message));
      if (at < 0) publish(message);
      else own.splice(at, 1);
    }
    for (const { name, state, memory } of changed) {
      const role = stage.members.get(name)?.role;
      if (role && state !== undefined) writeRoleData(role, JSON.parse(state));
      if (role && memory) logOf(role.memory).replace(memory);
    }
    playback.beginSitting();
    const n_round = Math.max(0, limit.round - roundsDone(stage));
    const input = { n_round, mayGoOn: true, beforeTurn: (role: string) => playback.conductor.turnOfRole(role) };
    result = await playback.conductor.conduct(sitting, (signal) => playback.launch(director, input, signal), publish);
  }
  return result as TeamResult;
}
