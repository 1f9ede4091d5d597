import type { z } from "zod";
import { type Message, revived } from "../../agent/message.js";
import { segmentOf } from "../../run/paths.js";
import {
  checkSnapshot,
  entriesAfter,
  hasConcealedKeys,
  parseSnapshot,
  restoreRun,
  untouched,
} from "../../run/snapshot.js";
import type { StoredRun } from "../../store/store.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { type TeamEntries, teamEntries } from "../entries.js";
import type { TeamExecution } from "../execution.js";
import type { Role } from "../role.js";
import type { RoleState } from "../role-state.js";
import { castOf, type Rebuild } from "./match-roles.js";
import { fromMetaGpt, isMetaGptSave, lostByMetaGpt } from "./metagpt-import.js";
import type { SavedRole } from "./saved-role.js";
import { teamFileSchema, teamFormat } from "./team-file.js";

export type TeamFile = z.output<typeof teamFileSchema>;

/**
 * Puts a saved run into a team. Everything is checked first, so a refusal leaves the team as it was.
 * `rebuild` makes the saved roles that were not hired; with `onlyToRead`, all of them. Those that the program
 * no longer hires are kept as absent.
 */
export function restoreTeam(
  director: TeamExecution,
  stored: StoredRun,
  rebuild: Rebuild,
  { onlyToRead = false } = {},
): void {
  const { state: stage } = director;
  const { runtime } = stage;
  const { file, warnings } = readTeamFile(stored);
  const entries = entriesAfter(file.run, stored, teamEntries);
  const hires = entries.flatMap(({ kind, value }) => (kind === "hire" ? [(value as TeamEntries["hire"]).role] : []));
  const hired = new Map([...stage.members].map(([name, { role }]) => [name, role]));
  const everyone = [...file.roles, ...hires.map((role) => ({ ...role, joined: true }))];
  if (onlyToRead) for (const saved of file.roles) if (!saved.absent) hired.set(saved.name, rebuild(saved));
  if (onlyToRead) for (const saved of hires) hired.set(saved.name, rebuild(saved));
  const { cast, absent } = castOf(everyone, hired, rebuild, stored);
  const messages = file.messages.map(revived);
  const ideas = pickMessages(file.ideas, messages, `${stored.snapshotPlace}: ideas`);
  const fills = file.roles.map((saved) => seatFiller(saved, messages, stored.snapshotPlace));

  stage.clear();
  stage.trackFields(...cast.values());
  restoreRun(runtime, file.run, entries);
  runtime.hasConcealedKeys = hasConcealedKeys(stored);
  runtime.desk.restore(file.questions);
  Object.assign(director, {
    ideas,
    isIdeaFinished: file.ideaFinished ?? file.run.status === "done",
    limit: file.limit,
  });
  Object.assign(stage, { round: file.round, schedule: file.schedule });
  for (const [index, { round }] of file.messages.entries()) {
    if (round === undefined) continue;
    stage.history.push(messages[index] as Message);
    stage.roundOf.set(messages[index] as Message, round);
  }
  for (const [index, saved] of file.roles.entries()) {
    const role = cast.get(saved.name) as Role;
    fills[index]?.(Object.assign(stage.add(role), { joined: saved.joined ?? false }));
    for (const step of saved.turn?.steps ?? []) runtime.journal.remember(step);
    const names = ({ actions }: SavedRole | Role): string => actions.map(({ name }) => name).join(", ");
    if (names(saved) !== names(role))
      warnings.push(`${role.name} was saved with the actions ${names(saved)}, and now has ${names(role)}.`);
  }

  stage.setAbsent(file.roles.flatMap(({ name, absent }) => (absent ? [name] : [])));

  stage.isRecovering = true;
  try {
    for (const entry of entries) {
      if (entry.kind === "hire") {
        const { role, state, remembered } = entry.value as TeamEntries["hire"];
        fillSeat(Object.assign(stage.add(cast.get(role.name) as Role), { joined: true }), state, remembered);
      }
      runtime.journal.apply(entry);
    }
  } finally {
    stage.isRecovering = false;
  }
  for (const seat of stage.members.values()) seat.showCommitted();
  director.markSaved();
  for (const [name, saved] of absent) {
    const seat = stage.members.get(name);
    if (seat) warnings.push(leftOut(seat));
    stage.setAbsent([name]);
    Object.assign(stage.absent.get(name) as RoleState, { saved });
  }
  const paths = [...stage.absent.values()].map(({ nextStep }) => `${segmentOf(nextStep)}/`);
  runtime.desk.restore(runtime.desk.saved.filter(({ path }) => !paths.some((start) => path.startsWith(start))));
  for (const role of hired.values()) if (!stage.members.has(role.name)) stage.add(role);
  for (const warning of warnings) runtime.reporter.warn({}, "RECOVERY", warning);
}

export function readTeamFile(stored: StoredRun): { file: TeamFile; warnings: string[] } {
  const { snapshotPlace, journal } = stored;
  const json = parseSnapshot(stored, teamFormat);
  try {
    const isImport = isMetaGptSave(json);
    const file = checkSnapshot(teamFileSchema, isImport ? fromMetaGpt(json) : json, "is not a saved team");
    const misplaced = file.messages.findIndex(({ n }, index) => n !== index + 1);
    if (misplaced >= 0) throw new Error(`lacks message ${misplaced + 1}`);
    const warnings = isImport ? [lostByMetaGpt] : [];
    if (file.run.status === "running" && !journal && file.round > 0) {
      warnings.push(
        `${snapshotPlace} was saved while the run went on, and has no journal beside it. Any later work is done again.`,
      );
    }
    return { file, warnings };
  } catch (cause) {
    throw new TroupeError("INVALID_SAVE", `${snapshotPlace} ${messageOf(cause)}. ${untouched}`, { cause });
  }
}

function leftOut({ role, hasWork }: RoleState): string {
  const work = hasWork ? " It had work left, which is not done." : "";
  return `The saved run has the role ${role.name}, which is not hired, so the run goes on without it.${work} Hire it again to have it back as it was.`;
}

export function fillSeat(seat: RoleState, state: string, memory: readonly Message[]): void {
  seat.state = state;
  seat.role.memory.truncate(0);
  for (const message of memory) seat.role.memory.append(message);
}

function seatFiller(
  { name, state, plan, memory, inbox, turns, turn }: TeamFile["roles"][number],
  messages: Message[],
  place: string,
): (seat: RoleState) => void {
  const pick = (ranges: string): Message[] => pickMessages(ranges, messages, `${place}: ${name}`);
  const remembered = pick(memory);
  const progress = {
    inbox: pick(inbox),
    plan: plan ? JSON.stringify(plan) : "",
    turns,
    turn: turn && {
      round: turn.round,
      taken: turn.taken,
      finished: turn.finished,
      next: turn.next,
      news: Object.freeze(pick(turn.news)),
      reply: pick(turn.reply)[0],
      outbox: pick(turn.outbox),
      held: pick(turn.held),
    },
  };
  return (seat) => fillSeat(Object.assign(seat, progress), JSON.stringify(state), remembered);
}

export function pickMessages(ranges: string, messages: Message[], owner: string): Message[] {
  const picked: Message[] = [];
  for (const range of ranges.split(",").filter((part) => part.trim() !== "")) {
    const [from = 0, to = from] = range.split("-").map(Number);
    const isRange = /^\d+(\s*-\s*\d+)?$/.test(range.trim());
    if (!isRange || from < 1 || to < from || to > messages.length || picked.length + to - from >= messages.length) {
      throw new TroupeError(
        "INVALID_SAVE",
        `${owner} refers to messages ${range.trim()}, but ${isRange ? `there are ${messages.length}` : 'a list reads "1-4, 7"'}. ${untouched}`,
      );
    }
    for (let number = from; number <= to; number++) picked.push(messages[number - 1] as Message);
  }
  return picked;
}
