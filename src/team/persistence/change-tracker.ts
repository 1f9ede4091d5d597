import type { TeamSettings } from "../entries.js";
import type { RoleState } from "../role-state.js";
import type { TeamState } from "../team-state.js";

interface RoleMark {
  readonly memory: number;
  /** Compared by identity: it is frozen, and replaced when it changes. */
  readonly data: unknown;
}

/** Finds what a user has done to a team between two runs, which the journal does not see. */
export class ChangeTracker {
  readonly #team: TeamState;
  #atLastStop = new Map<RoleState, RoleMark>();
  /** The team as its store has it, if that is known. */
  #saved: { history: number; roles: Map<RoleState, RoleMark> } | undefined;

  constructor(team: TeamState) {
    this.#team = team;
  }

  /** A snapshot of an older format is written again at the next start, so that an older Troupe refuses the newer entries. */
  noteLoaded(isSnapshotCurrent: boolean): void {
    this.#saved = undefined;
    if (isSnapshotCurrent) this.noteSaved();
  }

  noteSaved(): void {
    this.#saved = { history: this.#team.history.length, roles: this.#marks() };
  }

  noteStop(): void {
    this.#atLastStop = this.#marks();
  }

  /** With `changedRoles`, the journal alone tells how the team stood at any point, which a fork needs. */
  noteStart(): { isSnapshotCurrent: boolean; changedRoles: TeamSettings["cast"] } {
    const { history, members, run } = this.#team;
    const saved = this.#saved;
    this.#saved = undefined;
    if (!run.store) return { isSnapshotCurrent: false, changedRoles: undefined };
    const all = [...members.values()];
    const changed = all
      .filter((member) => !isAt(member, this.#atLastStop.get(member)))
      .map((member) => ({
        name: member.role.name,
        state: this.#atLastStop.get(member)?.data === member.data.value ? undefined : JSON.stringify(member.data.value),
        memory: member.role.memory.size,
        inbox: member.inbox.map(({ id }) => id),
      }));
    const isSnapshotCurrent =
      saved?.history === history.length && all.every((member) => isAt(member, saved.roles.get(member)));
    return { isSnapshotCurrent, changedRoles: changed.length > 0 ? changed : undefined };
  }

  #marks(): Map<RoleState, RoleMark> {
    const members = [...this.#team.members.values()];
    return new Map(members.map((member) => [member, { memory: member.role.memory.size, data: member.data.value }]));
  }
}

function isAt({ role, data }: RoleState, mark: RoleMark | undefined): boolean {
  return mark?.memory === role.memory.size && mark.data === data.value;
}
