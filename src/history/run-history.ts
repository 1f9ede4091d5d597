import { type Message, revived } from "../agent/message.js";
import { createRun } from "../agent/services.js";
import type { Entry, EntryValues } from "../run/entries.js";
import { ancestorsOf, joinPath, parentOf, roleAt } from "../run/paths.js";
import type { StoredRun } from "../store/store.js";
import { initialStates } from "../team/nested/nested-team.js";
import { placeholderRole } from "../team/persistence/rebuild.js";
import { pickMessages, restoreTeam, type TeamFile } from "../team/persistence/restore.js";
import type { RoleState } from "../team/role-state.js";
import { TeamState } from "../team/team-state.js";
import { Prompts } from "./prompts.js";
import { entriesOf, isTeam, readSaved, type Saved } from "./saved.js";

/**
 * A saved run, read from its journal with none of the user's code. Placeholders for the roles are in real team states,
 * so who heard what comes from the same routing as in the run itself.
 */
export class RunHistory {
  readonly saved: Saved;
  /** Those that were stored when it was opened. None is applied yet. */
  readonly entries: readonly Entry[];
  /** Whether the journal goes back to the start of the run. If not, a team stands as its snapshot has it. */
  readonly isWhole: boolean;
  readonly team = new TeamState(createRun());
  readonly prompts = new Prompts((path) => this.#memberAround(path)?.role);
  /** By the path of the step that each runs in. The run's own is at "". */
  readonly #teams = new Map<string, TeamState>();
  #savedMessages: Message[] | undefined;

  constructor(stored: StoredRun) {
    const saved = readSaved(stored);
    const entries = entriesOf(saved, stored.journal);
    this.saved = saved;
    this.entries = entries;
    this.isWhole = entries.length > 0 && entries.every(({ n }, index) => n === index + 1) && !this.#beganEarlier();
    if (!isTeam(saved)) return;
    this.#teams.set("", this.team);
    if (!this.isWhole) restoreTeam(this.team, { ...stored, journal: undefined }, placeholderRole, { onlyToRead: true });
    this.team.recovery = placeholderRole;
  }

  /** Call it for each entry, in order. */
  apply(entry: Entry): void {
    const { n, kind, path, value } = entry;
    this.prompts.take(entry);
    if (!this.isWhole && n <= this.saved.run.entries) return;
    if (kind === "start" && this.isWhole && isTeam(this.saved)) this.#updateRoles(this.saved, value);
    if (kind === "cast") this.#openNestedTeam(value);
    if (kind === "team") this.#teams.get(path as string)?.unsubscribe();
    this.team.run.journal.apply(entry);
  }

  /** The team whose own entries, such as its turns and actions, lie directly at this path. */
  teamAt(path = ""): TeamState | undefined {
    return this.#teams.get(parentOf(path));
  }

  #memberAround(path: string): RoleState | undefined {
    for (const step of ancestorsOf(path)) {
      const member = this.teamAt(step)?.members.get(roleAt(step));
      if (member) return member;
    }
    return undefined;
  }

  /** So for a run that MetaGPT began, whose journal counts from 1 all the same. */
  #beganEarlier(): boolean {
    const first = isTeam(this.saved) ? this.saved.messages.find(({ round }) => round !== undefined) : undefined;
    const holdsIt = ({ kind, value }: Entry): boolean =>
      (kind === "message" || kind === "action") && JSON.stringify(value).includes(first?.id as string);
    return first !== undefined && !this.entries.some(holdsIt);
  }

  /** A memory only grows, so what the snapshot has begins with what the role had then. */
  #updateRoles(saved: TeamFile, { cast = [] }: EntryValues["start"]): void {
    const { team } = this;
    const roles = new Map(saved.roles.map((role) => [role.name, role]));
    const published = new Map(cast.length > 0 ? team.history.map((message) => [message.id, message]) : []);
    for (const { name, state, memory, inbox } of cast) {
      const role = roles.get(name);
      if (!role) continue;
      const member = team.members.get(name) ?? team.add(placeholderRole(role));
      if (member.role.memory.size !== memory) {
        this.#savedMessages ??= saved.messages.map(revived);
        const then = pickMessages(role.memory, this.#savedMessages, name).slice(0, memory);
        member.load({ memory: then.map((message) => published.get(message.id) ?? message) });
      }
      member.load({ data: state && JSON.parse(state), inbox: inbox.flatMap((id) => published.get(id) ?? []) });
    }
  }

  #openNestedTeam({ path, roles }: EntryValues["cast"]): void {
    const { run } = this.team;
    this.#teams.get(path)?.unsubscribe();
    const team = new TeamState(run, { path });
    const states = initialStates.schema.safeParse(
      run.journal.useResult(joinPath(path, initialStates.name))?.value,
    ).data;
    team.recovery = placeholderRole;
    for (const role of roles)
      team.add(placeholderRole(role)).load({ data: JSON.parse(states?.[role.name] ?? "{}"), memory: role.remembered });
    this.#teams.set(path, team);
  }
}
