import { z } from "zod";
import { savedMessage } from "../agent/message.js";
import { savedQuestionSchema } from "../human/pending-questions.js";
import { startSchema } from "../run/snapshot.js";
import { editSchema } from "../util/text-diff.js";
import { savedRoleSchema } from "./persistence/saved-role.js";

const round = z.int().nonnegative();
export const scheduleSchema = z.enum(["rounds", "eager"]);
/** The last round that a call of `run` may play, and whether the user chose it. */
export const limitSchema = z.object({ round, chosen: z.boolean() });
const messages = z.array(savedMessage);

/** How a role stands at a start, since users can change that between runs. `memory` counts messages; `inbox` has ids. */
const standingSchema = z.object({
  name: z.string(),
  state: z.string().optional(),
  memory: z.int().nonnegative(),
  inbox: z.array(z.string()),
});
/** The roles of a team that plays inside a step. */
export const innerCastSchema = z.object({
  path: z.string(),
  roles: z.array(savedRoleSchema.extend({ remembered: messages })),
});

/** The journal entries that change a team, by kind. `Stage` is what they add up to. */
export const teamEntries = {
  start: startSchema.extend({
    schedule: scheduleSchema,
    limit: limitSchema,
    cast: z.array(standingSchema).optional(),
    absent: z.array(z.string()).optional(),
  }),
  /** A message from outside. */
  message: z.object({ round, message: savedMessage }),
  /** A role that joins in the middle of a run. */
  hire: z.object({ role: savedRoleSchema, state: z.string(), remembered: messages }),
  /** These roles take their news and begin a turn. */
  turn: z.object({ round, roles: z.array(z.string()) }),
  /** All that one action did, so that it commits together or not at all. */
  action: z.object({
    role: z.string(),
    /** Absent if `think` chose none. */
    action: z.string().optional(),
    reply: savedMessage.optional(),
    sent: messages.optional(),
    remembered: messages.optional(),
    state: editSchema.optional(),
    plan: editSchema.optional(),
    /** Set if the turn goes on. */
    more: z.literal(true).optional(),
  }),
  /** What this role has to send goes out. With no role, everyone's does, in hiring order. */
  deliver: z.object({ role: z.string().optional() }),
  question: savedQuestionSchema,
};

export type TeamEntries = { [Kind in keyof typeof teamEntries]: z.infer<(typeof teamEntries)[Kind]> };
