import type { Message } from "../../agent/message.js";
import type { TeamEntries } from "../../team/entries.js";
import type { TeamExecution, TeamResult } from "../../team/execution.js";
import { setState } from "../../team/fields/tracked-fields.js";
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
    const { schedule, limit } = sitting.start.value as TeamEntries["start"];
    const changed = sitting === first ? [] : sitting.cast;
    for (const role of changed.flatMap(({ name }) => roles.get(name) ?? []))
      if (!stage.members.has(role.name)) stage.add(role);
    stage.schedule = schedule;
    for (const message of sitting.prelude) {
      const at = own.indexOf(comparable(message));
      if (at < 0) publish(message);
      else own.splice(at, 1);
    }
    for (const { name, state, memory } of changed) {
      const role = stage.members.get(name)?.role;
      if (role && state !== undefined) setState(role, JSON.parse(state));
      if (memory) role?.memory.truncate(0);
      for (const message of memory ?? []) role?.memory.append(message);
    }
    playback.beginSitting();
    const n_round = Math.max(0, limit.round - roundsDone(stage));
    result = await playback.conductor.conduct(sitting, (signal) => director.play({ n_round, signal }), publish);
  }
  return result as TeamResult;
}
