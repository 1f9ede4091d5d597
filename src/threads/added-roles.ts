import { everyone, type Message } from "../agent/message.js";
import { newName } from "../run/recovery/renames.js";
import type { StoredRun } from "../store/store.js";
import { migrationOf } from "../team/migration/migration.js";
import { readTeamFile } from "../team/persistence/restore.js";
import type { TeamState } from "../team/team-state.js";

/**
 * For `migrate: { history }`. Loading gives a new role the messages of the loaded run, which is one exchange.
 * This adds the earlier ones that were sent to everyone, as far as another role still has them.
 */
export function shareEarlierExchanges(team: TeamState, stored: StoredRun): void {
  const { history: names = [], roles: renames = {} } = migrationOf(team.run).given ?? {};
  const isEarlier = (message: Message): boolean => !team.roundOf.has(message) && message.send_to.includes(everyone);
  if (names.length === 0) return;
  const saved = new Set(readTeamFile(stored).file.roles.map(({ name }) => newName(renames, name)));
  const memories = team.roles.flatMap(({ name, memory }) => (saved.has(name) ? [memory.get().filter(isEarlier)] : []));
  const [longest = []] = memories.sort((a, b) => b.length - a.length);
  for (const name of names.filter((each) => !saved.has(each))) {
    const member = team.members.get(name);
    member?.load({ memory: [...longest, ...member.role.memory.get()] });
  }
}
