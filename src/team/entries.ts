import { z } from "zod";
import { savedMessage } from "../agent/message.js";
import { savedQuestionSchema } from "../human/pending-questions.js";
import { kernelEntries, type ValuesOf } from "../run/entries.js";
import { patchSchema } from "../util/json-patch.js";
import { editSchema } from "../util/text-diff.js";
import { migrateEntrySchema } from "./migration/entry.js";
import { exchangeStartSchema } from "./persistence/exchange-start.js";
import { savedRoleSchema } from "./persistence/saved-role.js";

const round = z.int().nonnegative();
export const scheduleSchema = z.enum(["rounds", "eager"]);
/** The last round that a call of `run` may run, and whether the user chose it. */
export const limitSchema = z.object({ round, chosen: z.boolean() });
const messages = z.array(savedMessage);
/** Version 1 of the journal has an edit of the value's JSON text. */
const changeSchema = z.union([editSchema, patchSchema]);
export type Change = z.infer<typeof changeSchema>;

const settingsSchema = z.object({
  schedule: scheduleSchema,
  limit: limitSchema,
  /** The roles that are new, or that the user has changed since the last stop. `memory` counts messages, and `inbox` has ids. */
  cast: z
    .array(z.object({ name: z.string(), state: z.string().optional(), memory: round, inbox: z.array(z.string()) }))
    .optional(),
  absent: z.array(z.string()).optional(),
  thread: exchangeStartSchema.optional(),
});
export type TeamSettings = z.infer<typeof settingsSchema>;

const ownEntries = {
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
    state: changeSchema.optional(),
    plan: changeSchema.optional(),
    /** Set if the turn goes on. */
    more: z.literal(true).optional(),
  }),
  /** What this role has to send goes out. With no role, everyone's does, in hiring order. */
  deliver: z.object({ role: z.string().optional() }),
  /** For people to read: the roles of a team that runs inside the step at `path`. */
  cast: z.object({ path: z.string(), roles: z.array(savedRoleSchema.extend({ remembered: messages })) }),
};

/** The entries of a team's journal. `TeamState` is a reducer over them. */
export const teamEntries = {
  ...ownEntries,
  start: kernelEntries.start.extend(settingsSchema.shape),
  question: savedQuestionSchema,
  migrate: migrateEntrySchema,
};

declare module "../run/entries.js" {
  interface StartValue extends Partial<TeamSettings> {}
  interface EntryValues extends ValuesOf<typeof ownEntries> {}
}
