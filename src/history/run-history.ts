import { type Message, revived } from "../agent/message.js";
import { createRun } from "../agent/services.js";
import type { Entry, EntryValues } from "../run/entries.js";
import { ancestorsOf, parentOf, roleAt } from "../run/paths.js";
import { RepeatReader } from "../store/repeats.js";
import type { StoredRun } from "../store/store.js";
import { placeholderRole } from "../team/persistence/rebuild.js";
import { pickMessages, restoreTeam, type TeamFile } from "../team/persistence/restore.js";
import type { RoleState } from "../team/role-state.js";
import { TeamState } from "../team/team-state.js";
import { beginAsExchange } from "./exchange-start.js";
import { Migrations } from "./migrations.js";
import { Prompts } from "./prompts.js";
import { isTeam, parseEntries, publishedMessages, readSnapshot, type SavedSnapshot } from "./saved.js";

/**
 * Which saved changes are applied to the roles of the run's own team. By default none is: a change takes time to apply,
 * and throws if it does not fit, as after an edit of team.json.
 */
interface RoleChanges {
  readonly state?: boolean;
  readonly plan?: boolean;
}

/**
 * A saved run, read from its journal with none of the user's code. Its teams are real `TeamState`s with placeholder
 * roles, so messages are routed just as they were in the run.
 */
export class RunHistory {
  readonly saved: SavedSnapshot;
  /** Those that were stored when it was opened. None is applied yet. */
  readonly entries: readonly Entry[];
  /** Whether the journal goes back to the start of the run. If not, a team begins as its snapshot has it. */
  readonly isComplete: boolean;
  /** False if the first `start` does not list the roles, as in the oldest journals. Their first state is then unknown. */
  readonly hasInitialRoles: boolean;
  /** For parsing the records that are added later. */
  readonly reader = new RepeatReader();
  readonly team = new TeamState(createRun());
  readonly prompts = new Prompts((path, n) => this.#enclosingMember(path, n)?.role);
  readonly migrations: Migrations;
  /** By the path of the step that each runs in. The run's own is at "". */
  readonly #teams = new Map<string, TeamState>();
  readonly #changes: RoleChanges;
  #savedMessages: Message[] | undefined;

  constructor(stored: StoredRun, changes: RoleChanges = {}) {
    const saved = readSnapshot(stored);
    const entries = parseEntries(saved, stored.journal, { reader: this.reader });
    this.saved = saved;
    this.entries = entries;
    this.#changes = changes;
    this.migrations = new Migrations(saved, entries);
    this.isComplete = entries.length > 0 && entries.every(({ n }, index) => n === index + 1) && !this.#wasImported();
    this.hasInitialRoles = entries.find((entry) => entry.kind === "start")?.value.cast !== undefined;
    this.team.unsubscribe();
    if (!isTeam(saved)) return;
    this.#teams.set("", this.team);
    if (!this.isComplete)
      restoreTeam(this.team, { ...stored, journal: undefined }, placeholderRole, { onlyToRead: true });
    else if (!this.hasInitialRoles) this.#addRolesFromSnapshot();
    this.team.recovery = placeholderRole;
  }

  /** Call it for each entry, in order. */
  apply(entry: Entry): void {
    const { n, kind, path, value } = entry;
    this.prompts.apply(entry);
    if (!this.isComplete && n <= this.saved.run.entries) return;
    if (kind === "start" && this.isComplete && isTeam(this.saved)) this.#updateRoles(this.saved, n, value);
    if (kind === "start" && value.thread) beginAsExchange(this.team, value.thread);
    if (kind === "migrate") this.migrations.apply(this.team, n, value);
    if (kind === "cast") this.#addNestedTeam(value);
    // The journal gets the whole entry, since a fork's snapshot has its results.
    this.team.run.journal.apply(entry);
    const team = this.teamAt(path);
    if (team?.nesting) this.migrations.applyToNested(team, entry);
    if (kind !== "action") team?.apply(entry);
    else {
      const { state, plan }: RoleChanges = team === this.team ? this.#changes : {};
      const changes = { state: state ? value.state : undefined, plan: plan ? value.plan : undefined };
      team?.apply({ kind, path, value: { ...value, ...changes } });
    }
  }

  /** The team whose own entries, such as its turns and actions, are directly at this path. */
  teamAt(path = ""): TeamState | undefined {
    return this.#teams.get(parentOf(path));
  }

  /** The member whose action is the step at this path, as of the entry with this number. */
  memberAt(path: string, n = Infinity): RoleState | undefined {
    const team = this.teamAt(path);
    return team && this.migrations.memberAt(team, roleAt(path), n);
  }

  #enclosingMember(path: string, n: number): RoleState | undefined {
    for (const step of ancestorsOf(path)) {
      const member = this.memberAt(step, n);
      if (member) return member;
    }
    return undefined;
  }

  /** The journal of a run that MetaGPT began counts from 1 too, but lacks the first message. */
  #wasImported(): boolean {
    const first = isTeam(this.saved) ? this.saved.messages.find(({ round }) => round !== undefined) : undefined;
    return (
      first !== undefined && !this.entries.some((entry) => publishedMessages(entry).some(({ id }) => id === first.id))
    );
  }

  #addRolesFromSnapshot(): void {
    const roles = this.migrations.rolesAt(0);
    const hiredLater = new Set(this.entries.flatMap(({ kind, value }) => (kind === "hire" ? value.role.name : [])));
    for (const role of roles) if (!hiredLater.has(role.name)) this.team.add(placeholderRole(role));
  }

  /** Applies what the user did to the roles before a start. */
  #updateRoles(saved: TeamFile, n: number, { cast: changedRoles = [] }: EntryValues["start"]): void {
    if (changedRoles.length === 0) return;
    const { team } = this;
    const roles = new Map(this.migrations.rolesAt(n).map((role) => [role.name, role]));
    const memories = new Map<string | undefined, string>(saved.roles.map(({ name, memory }) => [name, memory]));
    const published = new Map(team.history.map((message) => [message.id, message]));
    for (const { name, state, memory, inbox } of changedRoles) {
      const role = roles.get(name);
      // A role that joined since the snapshot is only in the journal.
      const member = team.members.get(name) ?? (role && team.add(placeholderRole(role)));
      if (role && member && member.role.memory.size !== memory) {
        // A memory only grows, so the one in the snapshot begins with what the role had then.
        this.#savedMessages ??= saved.messages.map(revived);
        const ranges = memories.get(this.migrations.latestName(name, n));
        // The snapshot has no memory of a retired role.
        const messages =
          ranges === undefined
            ? team.history.filter((message) => message.sent_from === name || member.route(message) !== "elsewhere")
            : pickMessages(ranges, this.#savedMessages, name);
        member.load({ memory: messages.slice(0, memory).map((message) => published.get(message.id) ?? message) });
      }
      member?.load({ data: state && JSON.parse(state), inbox: inbox.flatMap((id) => published.get(id) ?? []) });
    }
  }

  #addNestedTeam({ path, roles }: EntryValues["cast"]): void {
    const team = new TeamState(this.team.run, { path });
    team.unsubscribe();
    team.recovery = placeholderRole;
    for (const role of roles) team.add(placeholderRole(role)).load({ memory: role.remembered });
    this.#teams.set(path, team);
  }
}
