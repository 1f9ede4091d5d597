import type { z } from "zod";
import { type Message, revived } from "../../agent/message.js";
import type { NewEntry } from "../../run/entries.js";
import { segmentOf } from "../../run/paths.js";
import { missingRecords, type StartEvidence, startOf } from "../../run/recovery/missing-entries.js";
import { entriesAfter, hasConcealedKeys, parseSnapshot, restoreRun } from "../../run/snapshot.js";
import { nothingChanged } from "../../store/errors.js";
import { numberOfRecord } from "../../store/repeats.js";
import type { StoredRun } from "../../store/store.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { check } from "../../util/validate.js";
import { teamEntries } from "../entries.js";
import type { Member } from "../member.js";
import { applyMigration } from "../migration/apply.js";
import type { MigrateEntry } from "../migration/entry.js";
import { checkMigration, migrationOf, planMigration } from "../migration/migration.js";
import { renameRoles } from "../migration/rename.js";
import { followMigratedActions } from "../migration/unfinished.js";
import type { RoleProgress, RoleState } from "../role-state.js";
import type { TeamState } from "../team-state.js";
import { matchRoles, type Rebuild } from "./match-roles.js";
import { fromMetaGpt, isMetaGptSave, lostByMetaGpt } from "./metagpt-import.js";
import { assertSameNames } from "./same-names.js";
import { noteSavedJson } from "./saved-json.js";
import { addressesOfSaved, type SavedRole } from "./saved-role.js";
import { teamFileSchema, teamFormat } from "./team-file.js";

export type TeamFile = z.output<typeof teamFileSchema>;

/**
 * Puts a saved run into a team: first its snapshot, and then the newer entries, through the team's reducer.
 * Both are checked first, so refusing them leaves the team as it was. `rebuild` makes the saved roles that were not
 * hired; with `onlyToRead`, all of them. Says whether the store's snapshot will do for the team as it now is.
 */
export function restoreTeam(
  team: TeamState,
  stored: StoredRun,
  rebuild: Rebuild,
  { onlyToRead = false } = {},
): { isSnapshotCurrent: boolean } {
  const { run } = team;
  const { file, warnings } = readTeamFile(stored);
  const entries = entriesAfter(file.run, stored, teamEntries);
  const hires = entries.flatMap(({ kind, value }) => (kind === "hire" ? [{ ...value.role, joined: true }] : []));
  const everyone: (SavedRole & { absent?: boolean })[] = [...file.roles, ...hires];
  const hired = new Map(team.roles.map((role) => [role.name, role]));
  for (const saved of onlyToRead ? everyone : []) if (!saved.absent) hired.set(saved.name, rebuild(saved));
  const { given: migration } = migrationOf(run);
  if (migration) checkMigration(migration, team.roles);
  const renames = migration && planMigration(migration, everyone, file.messages, stored.snapshotLocation);
  const renamed = renames ? renameRoles(everyone, renames) : everyone;
  if (!onlyToRead)
    assertSameNames(renamed, team.roles, () => undeliveredIn(file, entries, stored), stored.snapshotLocation);
  const { roles, absent } = matchRoles(renamed, hired, rebuild, stored);
  const todaysRole = (name: string): Member => roles.get(name) as Member;
  // Until the migration, placeholders route the messages by the old names.
  const roleFor = (saved: SavedRole): Member =>
    renames ? rebuild({ ...saved, addresses: addressesOfSaved(saved) }) : todaysRole(saved.name);
  const messages = file.messages.map(revived);
  noteSavedJson(run, messages, stored);
  const ideas = pickMessages(file.ideas, messages, `${stored.snapshotLocation}: ideas`);
  const progress = file.roles.map((saved) => progressOf(saved, messages, stored.snapshotLocation));
  const missing = missingRecords(file.run, stored, () => startEvidence(file, progress, stored));

  team.clear();
  team.trackFields(...roles.values());
  restoreRun(run, file.run, entries, missing);
  run.hasConcealedKeys = hasConcealedKeys(stored);
  run.services.questions.restore(file.questions);
  loadHistory(team, file, messages, ideas);
  for (const [index, saved] of file.roles.entries()) {
    team.add(roleFor(saved)).load(progress[index] as RoleProgress).joined = saved.joined ?? false;
    for (const step of saved.turn?.steps ?? []) run.journal.setResult(step);
  }
  for (const saved of renames ? renameRoles(file.roles, renames) : file.roles) {
    const role = todaysRole(saved.name);
    const names = ({ actions }: SavedRole | Member): string => actions.map(({ name }) => name).join(", ");
    if (names(saved) !== names(role))
      warnings.push(`${role.name} was saved with the actions ${names(saved)}, and now has ${names(role)}.`);
  }
  team.setAbsent(file.roles.flatMap(({ name, absent }) => (absent ? [name] : [])));

  team.recovery = roleFor;
  try {
    for (const entry of entries) run.journal.apply(entry);
    team.loadError = undefined;
  } catch (error) {
    team.loadError = error;
    throw error;
  } finally {
    team.recovery = undefined;
  }
  migrationOf(run).made = undefined;
  if (renames) warnings.push(...migrate(team, renames, todaysRole));
  followMigratedActions(team);
  for (const member of team.members.values()) member.writeToRole();
  const leftOut = leaveOut(team, absent);
  const added = [...hired.values()].filter(({ name }) => !team.members.has(name));
  for (const role of added) {
    const isNew = !team.absent.has(role.name);
    const member = team.add(role);
    if (isNew && migration?.history?.includes(role.name))
      member.load({ memory: [...new Set([...role.memory.get(), ...team.history])] });
  }
  for (const warning of [...warnings, ...leftOut]) run.reporter.warn({}, "RECOVERY", warning);
  const isChanged = renames !== undefined || leftOut.length + added.length > 0;
  return { isSnapshotCurrent: file.version === teamFormat.version && !isChanged };
}

/** The addresses of the messages that a resume will route, among the entries or in an open turn. */
function undeliveredIn(file: TeamFile, entries: unknown, { snapshotLocation }: StoredRun): string {
  const messages = file.messages.map(revived);
  const inTurns = file.roles.flatMap(({ turn }) => (turn ? [turn.reply, turn.outbox, turn.held] : []));
  const waiting = inTurns.flatMap((ranges) => pickMessages(ranges, messages, snapshotLocation));
  return (
    JSON.stringify([entries, waiting])
      .match(/"send_to":\[.*?\]/g)
      ?.join() ?? ""
  );
}

/** Its entry is written after the snapshot of the next start, so no load finds one among the newer entries. */
function migrate(team: TeamState, entry: MigrateEntry, roleFor: (name: string) => Member): string[] {
  const { run } = team;
  void run.journal.append({ kind: "migrate", value: entry });
  migrationOf(run).made = { run: run.identity.id, entry: { ...entry, n: run.journal.length } };
  return applyMigration(team, entry, roleFor);
}

/** `progress` is that of each role in the file. */
function startEvidence(file: TeamFile, progress: readonly RoleProgress[], { journal }: StoredRun): StartEvidence {
  const { roles, schedule, limit } = file;
  const cast = roles.flatMap(({ name, state, absent }, index) => {
    const { memory = [], inbox = [] } = progress[index] as RoleProgress;
    return absent
      ? []
      : { name, state: JSON.stringify(state), memory: memory.length, inbox: inbox.map(({ id }) => id) };
  });
  const absent = roles.flatMap(({ name, absent }) => (absent ? name : []));
  const history = file.messages.filter(({ round }) => round !== undefined);
  const lastKnown = history.findLastIndex(
    ({ id, sent_from }) =>
      roles.some(({ name }) => name === sent_from) || journal?.records.some((record) => record.includes(id)),
  );
  const messages = history
    .slice(lastKnown + 1)
    .map((saved): NewEntry => ({ kind: "message", value: { round: saved.round ?? 0, message: revived(saved) } }));
  if (file.migration) {
    const { n, ...value } = file.migration;
    const lastRecord = journal?.records.at(-1);
    if (lastRecord === undefined || numberOfRecord(lastRecord) < n) messages.unshift({ kind: "migrate", value });
  }
  return {
    start: { ...startOf(file.run), schedule, limit, cast, absent: absent.length > 0 ? absent : undefined },
    steps: roles.flatMap(({ turn }) => turn?.steps ?? []),
    messages,
  };
}

function loadHistory(team: TeamState, file: TeamFile, messages: readonly Message[], ideas: Message[]): void {
  team.ideas = ideas;
  team.isIdeaFinished = file.ideaFinished ?? file.run.status === "done";
  team.limit = file.limit;
  team.formerTurns = new Map(Object.entries(file.formerTurns ?? {}));
  team.handoffs.handedTo = file.handedTo;
  team.round = file.round;
  team.schedule = file.schedule;
  for (const [index, { round }] of file.messages.entries()) {
    if (round === undefined) continue;
    team.history.push(messages[index] as Message);
    team.roundOf.set(messages[index] as Message, round);
  }
}

/** Keeps the roles that the program no longer hires as absent, without their questions. Gives a warning for each that is newly so. */
function leaveOut(team: TeamState, absent: ReadonlyMap<string, SavedRole>): string[] {
  const { questions } = team.run.services;
  const members = [...absent.keys()].flatMap((name) => team.members.get(name) ?? []);
  team.setAbsent([...absent.keys()]);
  for (const [name, saved] of absent) (team.absent.get(name) as RoleState).saved = saved;
  const paths = [...team.absent.values()].map(({ nextStep }) => `${segmentOf(nextStep)}/`);
  questions.restore(questions.saved.filter(({ path }) => !paths.some((start) => path.startsWith(start))));
  return members.map(({ role, hasWork }) => {
    const work = hasWork ? " It had work left, which is not done." : "";
    return `The saved run has the role ${role.name}, which is not hired, so the run goes on without it.${work} Hire it again to have it back as it was, or rename or retire it with migrate.`;
  });
}

export function readTeamFile(stored: StoredRun): { file: TeamFile; warnings: string[] } {
  const { snapshotLocation, journal } = stored;
  const json = parseSnapshot(stored, teamFormat);
  try {
    const isImport = isMetaGptSave(json);
    const file = check(teamFileSchema, isImport ? fromMetaGpt(json) : json, "is not a saved team");
    const misplaced = file.messages.findIndex(({ n }, index) => n !== index + 1);
    if (misplaced >= 0) throw new Error(`lacks message ${misplaced + 1}`);
    const warnings = isImport ? [lostByMetaGpt] : [];
    if (file.run.status === "running" && !journal && file.round > 0) {
      warnings.push(
        `${snapshotLocation} was saved while the run went on, and has no journal beside it. Any later work is done again.`,
      );
    }
    return { file, warnings };
  } catch (cause) {
    throw new TroupeError("INVALID_SAVE", `${snapshotLocation} ${messageOf(cause)}. ${nothingChanged}`, { cause });
  }
}

function progressOf(
  { name, state, plan, memory, inbox, turns, turn }: TeamFile["roles"][number],
  messages: Message[],
  place: string,
): RoleProgress {
  const pick = (ranges: string): Message[] => pickMessages(ranges, messages, `${place}: ${name}`);
  return {
    data: state,
    plan,
    memory: pick(memory),
    inbox: pick(inbox),
    turns,
    turn: turn && {
      round: turn.round,
      taken: turn.taken,
      finished: turn.finished,
      next: turn.next,
      migrated: turn.migrated,
      news: Object.freeze(pick(turn.news)),
      reply: pick(turn.reply)[0],
      outbox: pick(turn.outbox),
      held: pick(turn.held),
    },
  };
}

export function pickMessages(ranges: string, messages: Message[], owner: string): Message[] {
  const picked: Message[] = [];
  for (const range of ranges.split(",").filter((part) => part.trim() !== "")) {
    const [from = 0, to = from] = range.split("-").map(Number);
    const isRange = /^\d+(\s*-\s*\d+)?$/.test(range.trim());
    if (!isRange || from < 1 || to < from || to > messages.length || picked.length + to - from >= messages.length) {
      throw new TroupeError(
        "INVALID_SAVE",
        `${owner} refers to messages ${range.trim()}, but ${isRange ? `there are ${messages.length}` : 'a list reads "1-4, 7"'}. ${nothingChanged}`,
      );
    }
    for (let number = from; number <= to; number++) picked.push(messages[number - 1] as Message);
  }
  return picked;
}
