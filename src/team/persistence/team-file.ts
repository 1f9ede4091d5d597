import { z } from "zod";
import { logOf } from "../../agent/memory.js";
import { type Message, messageSchema } from "../../agent/message.js";
import { type Plan, planSchema } from "../../agent/state/task.js";
import { savedQuestionSchema } from "../../human/pending-questions.js";
import { finishedStepSchema } from "../../run/entries.js";
import { segmentOf } from "../../run/paths.js";
import { savedRunSchema, saveRun, snapshotPieces } from "../../run/snapshot.js";
import type { FormattedItem } from "../../store/snapshot-text.js";
import { isSameJson } from "../../util/json.js";
import { limitSchema, scheduleSchema } from "../entries.js";
import { migratedActionSchema, pendingMigrationSchema } from "../migration/entry.js";
import { madeMigration } from "../migration/migration.js";
import type { RoleState } from "../role-state.js";
import type { TeamState } from "../team-state.js";
import { savedJsonOf } from "./saved-json.js";
import { savedRoleSchema, saveRole } from "./saved-role.js";

export const teamFormat = { format: "troupe-team", version: 2 } as const;

/** Numbers of messages, such as "1-4, 7". */
const ranges = z
  .string()
  .regex(/^[\d\s,-]*$/, 'expected numbers of messages, such as "1-4, 7"')
  .default("");
const count = z.int().nonnegative();

const turnSchema = z.object({
  round: count,
  news: ranges,
  taken: count,
  finished: z.boolean().default(false),
  next: z.string().optional(),
  migrated: migratedActionSchema.optional(),
  reply: ranges,
  outbox: ranges,
  held: ranges,
  steps: z.array(finishedStepSchema).default([]),
});

/** team.json. storage/README.md describes it. */
export const teamFileSchema = z.object({
  format: z.literal(teamFormat.format),
  version: z.literal([1, teamFormat.version]),
  /** For people to read: the start of the first of `ideas`. */
  idea: z.string().optional(),
  ideas: ranges,
  /** Whether the run has once come to its end since the latest idea. */
  ideaFinished: z.boolean().optional(),
  run: savedRunSchema,
  schedule: scheduleSchema,
  round: count,
  limit: limitSchema.optional(),
  formerTurns: z.record(z.string(), count).optional(),
  migration: pendingMigrationSchema.optional(),
  /** The role that the conversation was last handed to. */
  handedTo: z.string().optional(),
  questions: z.array(savedQuestionSchema).default([]),
  roles: z.array(
    savedRoleSchema.extend({
      joined: z.boolean().optional(),
      absent: z.boolean().optional(),
      state: z.custom<Record<string, unknown>>((state) => typeof state === "object").default({}),
      plan: planSchema.optional(),
      memory: ranges,
      inbox: ranges,
      turns: count,
      turn: turnSchema.optional(),
    }),
  ),
  /** The history comes first, and is the messages that have a `round`. */
  messages: z.array(messageSchema.extend({ n: count, round: count.optional() })),
});
export type TeamFile = z.input<typeof teamFileSchema>;

interface SnapshotOptions {
  /** For a team of placeholders: what the saved run says of each role. */
  readonly describe?: typeof saveRole;
  /** For a snapshot that is saved in another folder: the workspace as a path from there. */
  readonly workspace?: string;
}

/** The committed state of a team at this moment, as the pieces of team.json. */
export function teamSnapshot(
  team: TeamState,
  { describe = saveRole, workspace }: SnapshotOptions = {},
): Iterable<string> {
  const { run, ideas } = team;
  const numbers = new Map(team.history.map((message, index) => [message, index + 1]));

  function rangesOf(messages: readonly Message[]): string | undefined {
    const spans: [number, number][] = [];
    for (const message of messages) {
      const number = numbers.get(message) ?? numbers.set(message, numbers.size + 1).size;
      const last = spans.at(-1);
      if (last && last[1] === number - 1) last[1] = number;
      else spans.push([number, number]);
    }
    return spans.map(([from, to]) => (from === to ? from : `${from}-${to}`)).join(", ") || undefined;
  }

  function saveMember(member: RoleState): TeamFile["roles"][number] {
    const { role, saved, joined, data, plan, committedLength, inbox, turns, turn, nextStep } = member;
    const steps = turn ? run.journal.finishedWithin(segmentOf(nextStep)) : [];
    return Object.assign({}, saved ?? describe(role), joined ? { joined } : undefined, {
      absent: team.absent.has(role.name) || undefined,
      state: isSameJson({}, data.value) ? undefined : (data.value as Record<string, unknown>),
      plan: plan.value as Plan | undefined,
      memory: rangesOf(logOf(role.memory).items.slice(0, committedLength)),
      inbox: rangesOf(inbox),
      turns,
      turn: turn && {
        round: turn.round,
        news: rangesOf(turn.news),
        taken: turn.taken,
        finished: turn.finished || undefined,
        next: turn.next,
        migrated: turn.migrated,
        reply: rangesOf(turn.reply ? [turn.reply] : []),
        outbox: rangesOf(turn.outbox),
        held: rangesOf(turn.held),
        steps: steps.length > 0 ? steps : undefined,
      },
    });
  }

  const questions = run.services.questions.saved;
  const head: Omit<TeamFile, "messages"> = {
    format: teamFormat.format,
    version: teamFormat.version,
    idea: ideas[0] && run.secrets.scrub(ideas[0].content).slice(0, 200),
    ideas: rangesOf(ideas),
    ideaFinished: team.isIdeaFinished || undefined,
    run: Object.assign(saveRun(run), { workspace: workspace ?? run.savedWorkspace }),
    schedule: team.schedule,
    round: team.round,
    limit: team.limit,
    formerTurns: team.formerTurns.size > 0 ? Object.fromEntries(team.formerTurns) : undefined,
    migration: run.journal.hasUnwritten ? madeMigration(run) : undefined,
    handedTo: team.handoffs.handedTo,
    questions: questions.length > 0 ? questions.map((question) => savedQuestionSchema.parse(question)) : undefined,
    roles: [...team.members.values(), ...team.absent.values()].map(saveMember),
  };
  const messages = Array.from(numbers, ([message, n]): object | FormattedItem => {
    const round = team.roundOf.get(message);
    const json = round === undefined ? savedJsonOf(run, message) : undefined;
    return json === undefined ? { n, round, ...message } : [n, json];
  });
  return snapshotPieces(run, head, { messages });
}
