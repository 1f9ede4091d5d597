import type { Message } from "../../agent/message.js";
import type { Plan } from "../../agent/state/task.js";
import type { SavedQuestion } from "../../human/pending-questions.js";
import { migratedKey, type Summary } from "../../run/context/summaries.js";
import { outermostOf, segmentOf } from "../../run/paths.js";
import { combineRenames, isRetired, newName, type Renames } from "../../run/recovery/renames.js";
import type { Member } from "../member.js";
import type { RoleProgress, RoleState } from "../role-state.js";
import type { TeamState } from "../team-state.js";
import { renameEntry, renameMessage } from "./rename.js";

type RenameMessage = (message: Message) => Message;

/**
 * Applies a `migrate` entry to a team of placeholders. `roleFor` gives the role that takes the place of each, by its
 * new name. Gives a warning for each retired role that had work left.
 */
export function applyMigration(team: TeamState, renames: Renames, roleFor: (name: string) => Member): string[] {
  const { journal } = team.run;
  const { questions } = team.run.services;
  const rename = renameOnce(renames);
  const rounds = [...team.roundOf];
  const [history, absent] = [team.history, [...team.absent.keys()]];
  const members = [...team.members.values(), ...team.absent.values()];
  const retired = members.filter(({ role }) => isRetired(renames, role.name));

  team.clear();
  const { handedTo } = team.handoffs;
  team.handoffs.handedTo = handedTo && !isRetired(renames, handedTo) ? newName(renames.roles, handedTo) : undefined;
  team.history = history.map(rename);
  team.ideas = team.ideas.map(rename);
  for (const [message, round] of rounds) team.roundOf.set(rename(message), round);
  for (const { role, turns } of members.filter(({ role }) => Object.hasOwn(renames.roles, role.name))) {
    team.formerTurns.set(role.name, turns);
    team.bus.forget(role.name);
  }
  for (const before of members.filter((member) => !retired.includes(member))) {
    const member = team.add(roleFor(newName(renames.roles, before.role.name)));
    // A role that once had this name may have used the paths of these turns.
    const turns = member.turns > before.turns ? member.turns + 1 : before.turns;
    member.load({ ...renameProgress(before, renames, rename), turns }).joined = before.joined;
  }
  team.setAbsent(absent.map((name) => newName(renames.roles, name)));

  team.run.summaries.restore(team.run.summaries.saved?.flatMap((summary) => renameSummary(summary, renames)));
  const dropped = new Set(retired.map(({ nextStep }) => segmentOf(nextStep)));
  for (const path of dropped) journal.deleteResult(path);
  const open = questions.saved.filter(({ path }) => !dropped.has(outermostOf(path)));
  questions.restore(open.map((question) => renameQuestion(question, renames)));
  // The entries of a team inside an action are renamed when that team is known.
  for (const step of journal.finishedWithin(""))
    if (step.kind === "inner" || step.kind === "team") journal.setResult(renameEntry(step, renames));
  return retired.flatMap(({ role, hasWork }) =>
    hasWork ? `${role.name} is retired. It had work left, which is not done, and its questions are closed.` : [],
  );
}

/** Messages are compared by identity, so each has one renamed copy. */
function renameOnce(renames: Renames): RenameMessage {
  const renamed = new Map<Message, Message>();
  return (message) => {
    if (!renamed.has(message)) renamed.set(message, renameMessage(message, renames));
    return renamed.get(message) as Message;
  };
}

function renameProgress(member: RoleState, renames: Renames, rename: RenameMessage): RoleProgress {
  const { data, plan, memory = [], inbox = [], turn } = member.progress;
  const earlier = turn?.migrated ? [turn.migrated] : [];
  return {
    data,
    plan: plan && renamePlan(plan as Plan, renames),
    memory: memory.map(rename),
    inbox: inbox.map(rename),
    turn: turn && {
      ...turn,
      news: Object.freeze(turn.news.map(rename)),
      next: turn.next && newName(renames.actions, turn.next),
      reply: turn.reply && rename(turn.reply),
      outbox: turn.outbox.map(rename),
      held: turn.held.map(rename),
      migrated: turn.finished ? undefined : { step: member.nextStep, ...combineRenames([...earlier, renames]) },
    },
  };
}

function renameSummary(summary: Summary, renames: Renames): Summary[] {
  if (isRetired(renames, summary.role)) return [];
  const role = newName(renames.roles, summary.role);
  return [{ ...summary, role, key: summary.through === undefined ? summary.key : migratedKey(role, summary.through) }];
}

function renamePlan(plan: Plan, { actions }: Renames): Plan {
  const tasks = plan.tasks.map((task) => (task.action ? { ...task, action: newName(actions, task.action) } : task));
  return { ...plan, tasks };
}

function renameQuestion(question: SavedQuestion, { roles, actions }: Renames): SavedQuestion {
  const { approval, action, prompt } = question;
  const role = newName(roles, question.role);
  return {
    ...question,
    role,
    ...(action !== undefined && { action: newName(actions, action) }),
    prompt: approval && prompt.startsWith(question.role) ? role + prompt.slice(question.role.length) : prompt,
  };
}
