import type { z } from "zod";
import { type Message, revived } from "../agent/message.js";
import type { Entry } from "../run/journal.js";
import { ancestorsOf, parentOf, roleAt } from "../run/paths.js";
import { Step } from "../run/step.js";
import type { StoredRun } from "../store/store.js";
import type { TeamEntries } from "../team/entries.js";
import { TeamExecution } from "../team/execution.js";
import { placeholderRole } from "../team/persistence/rebuild.js";
import { fillSeat, pickMessages, restoreTeam, type TeamFile } from "../team/persistence/restore.js";
import type { RoleState } from "../team/role-state.js";
import { TeamState } from "../team/team-state.js";
import { Prompts } from "./prompts.js";
import { entriesOf, isTeam, readSaved, type remarks, type Saved } from "./saved.js";

/**
 * A saved run, played again from its journal with none of the user's code. Stand-ins for the roles sit on real stages,
 * so who heard what comes from the same routing as in the run itself.
 */
export class RunHistory {
  readonly saved: Saved;
  /** Those that were stored when it was opened. None is applied yet. */
  readonly entries: readonly Entry[];
  /** Whether the journal goes back to the start of the run. If not, a team stands as its snapshot has it. */
  readonly isWhole: boolean;
  readonly team = new TeamExecution();
  readonly prompts = new Prompts((path) => this.#seatAround(path)?.role);
  /** By the path of the step that each plays in. A team's own is at "". */
  readonly #stages = new Map<string, TeamState>();
  #savedMessages: Message[] | undefined;

  constructor(stored: StoredRun) {
    const saved = readSaved(stored);
    const entries = entriesOf(saved, stored.journal);
    this.saved = saved;
    this.entries = entries;
    this.isWhole = entries.length > 0 && entries.every(({ n }, index) => n === index + 1) && !this.#beganEarlier();
    if (!isTeam(saved)) return;
    const { state: stage } = this.team;
    this.#stages.set("", stage);
    if (!this.isWhole) restoreTeam(this.team, { ...stored, journal: undefined }, placeholderRole, { onlyToRead: true });
    else if (!(entries.find(({ kind }) => kind === "start")?.value as TeamEntries["start"] | undefined)?.cast) {
      const hires = entries.filter(({ kind }) => kind === "hire").map(({ value }) => value as TeamEntries["hire"]);
      const later = new Set(hires.map(({ role }) => role.name));
      for (const role of saved.roles) if (!later.has(role.name)) stage.add(placeholderRole(role));
    }
    stage.isRecovering = true;
  }

  /** Call it for each entry, in order. */
  apply(entry: Entry): void {
    const { n, kind, path, value } = entry;
    const { state: stage } = this.team;
    this.prompts.take(entry);
    if (!this.isWhole && n <= this.saved.run.entries) return;
    if (kind === "start" && this.isWhole && isTeam(this.saved)) this.#recast(this.saved, value as TeamEntries["start"]);
    if (kind === "hire") {
      const { role, state, remembered } = value as TeamEntries["hire"];
      fillSeat(stage.members.get(role.name) ?? stage.add(placeholderRole(role)), state, remembered);
    }
    if (kind === "cast") this.#openStage(value as z.infer<typeof remarks.cast>);
    if (kind === "team") this.#stages.get(path as string)?.leave();
    stage.runtime.journal.apply(entry);
  }

  /** The stage whose own entries, such as its turns and actions, lie directly at this path. */
  stageOf(path = ""): TeamState | undefined {
    return this.#stages.get(parentOf(path));
  }

  #seatAround(path: string): RoleState | undefined {
    for (const step of ancestorsOf(path)) {
      const seat = this.stageOf(step)?.members.get(roleAt(step));
      if (seat) return seat;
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
  #recast(saved: TeamFile, { cast = [] }: TeamEntries["start"]): void {
    const { state: stage } = this.team;
    const roles = new Map(saved.roles.map((role) => [role.name, role]));
    const published = new Map(cast.length > 0 ? stage.history.map((message) => [message.id, message]) : []);
    for (const { name, state, memory, inbox } of cast) {
      const role = roles.get(name);
      if (!role) continue;
      const seat = stage.members.get(name) ?? stage.add(placeholderRole(role));
      if (seat.role.memory.size !== memory) {
        this.#savedMessages ??= saved.messages.map(revived);
        const then = pickMessages(role.memory, this.#savedMessages, name).slice(0, memory);
        fillSeat(
          seat,
          seat.state,
          then.map((message) => published.get(message.id) ?? message),
        );
      }
      seat.state = state ?? seat.state;
      seat.inbox = inbox.flatMap((id) => published.get(id) ?? []);
    }
  }

  #openStage({ path, roles }: z.infer<typeof remarks.cast>): void {
    const { runtime } = this.team.state;
    this.#stages.get(path)?.leave();
    const stage = new TeamState(runtime, new Step(runtime, path));
    stage.isRecovering = true;
    for (const role of roles) fillSeat(stage.add(placeholderRole(role)), "{}", role.remembered);
    this.#stages.set(path, stage);
  }
}
