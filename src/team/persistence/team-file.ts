import { z } from "zod";
import { type Message, messageSchema } from "../../agent/message.js";
import { planSchema } from "../../agent/task.js";
import { savedQuestionSchema } from "../../human/pending-questions.js";
import { finishedStepSchema } from "../../run/journal.js";
import { segmentOf } from "../../run/paths.js";
import { savedRunSchema, saveRun } from "../../run/snapshot.js";
import { limitSchema, scheduleSchema } from "../entries.js";
import type { TeamExecution } from "../execution.js";
import type { RoleState } from "../role-state.js";
import { savedRoleSchema, saveRole } from "./saved-role.js";

export const teamFormat = { format: "troupe-team", version: 1 } as const;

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
  reply: ranges,
  outbox: ranges,
  held: ranges,
  steps: z.array(finishedStepSchema).default([]),
});

/** team.json. storage/README.md describes it. */
export const teamFileSchema = z.object({
  format: z.literal(teamFormat.format),
  version: z.literal(teamFormat.version),
  /** For people to read: the start of the first of `ideas`. */
  idea: z.string().optional(),
  ideas: ranges,
  /** Whether the run has once come to its end since the latest idea. */
  ideaFinished: z.boolean().optional(),
  run: savedRunSchema,
  schedule: scheduleSchema,
  round: count,
  limit: limitSchema.optional(),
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

/** The committed state of a team, as the text of team.json. `describe` is for a team of stand-ins. */
export function teamFileOf({ state: stage, ideas, isIdeaFinished, limit }: TeamExecution, describe = saveRole): string {
  const { runtime } = stage;
  const numbers = new Map(stage.history.map((message, index) => [message, index + 1]));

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

  function saveSeat(seat: RoleState): TeamFile["roles"][number] {
    const { role, saved, joined, state, plan, committedLength: lasting, inbox, turns, turn, nextStep } = seat;
    const steps = turn ? runtime.journal.finishedWithin(segmentOf(nextStep)) : [];
    return {
      ...(saved ?? describe(role)),
      ...(joined && { joined }),
      absent: stage.absent.has(role.name) || undefined,
      state: state === "{}" ? undefined : JSON.parse(state),
      plan: plan === "" ? undefined : JSON.parse(plan),
      memory: rangesOf(role.memory.messages.slice(0, lasting)),
      inbox: rangesOf(inbox),
      turns,
      turn: turn && {
        round: turn.round,
        news: rangesOf(turn.news),
        taken: turn.taken,
        finished: turn.finished || undefined,
        next: turn.next,
        reply: rangesOf(turn.reply ? [turn.reply] : []),
        outbox: rangesOf(turn.outbox),
        held: rangesOf(turn.held),
        steps: steps.length > 0 ? steps : undefined,
      },
    };
  }

  const questions = runtime.desk.saved;
  const file: TeamFile = {
    ...teamFormat,
    idea: ideas[0] && runtime.secrets.scrub(ideas[0].content).slice(0, 200),
    ideas: rangesOf(ideas),
    ideaFinished: isIdeaFinished || undefined,
    run: saveRun(runtime),
    schedule: stage.schedule,
    round: stage.round,
    limit,
    questions: questions.length > 0 ? questions.map((question) => savedQuestionSchema.parse(question)) : undefined,
    roles: [...stage.members.values(), ...stage.absent.values()].map(saveSeat),
    messages: Array.from(numbers, ([message, n]) => ({ n, round: stage.roundOf.get(message), ...message })),
  };
  // A list of names reads best on one line. No text can match, as JSON escapes its line breaks.
  const text = JSON.stringify(file, null, 2).replace(/\[\n +("[^\n]{0,60}")\n +\]/g, "[$1]");
  return `${runtime.scrubForStorage(text)}\n`;
}
