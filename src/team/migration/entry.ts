import { z } from "zod";
import { renamesSchema } from "../../run/recovery/renames.js";
import { savedRoleSchema } from "../persistence/saved-role.js";

/** `before` has the roles as they were, since the snapshot no longer does and the earlier entries need them. */
export const migrateEntrySchema = renamesSchema.extend({ before: z.array(savedRoleSchema) });
export type MigrateEntry = z.infer<typeof migrateEntrySchema>;

/** A snapshot has the entry until the journal does, so that a kill between the two loses nothing. */
export const pendingMigrationSchema = migrateEntrySchema.extend({ n: z.int().positive() });
export type PendingMigration = z.infer<typeof pendingMigrationSchema>;

/** An action that was unfinished at a migration. It keeps its step, and so its idempotency keys and its questions' ids. */
export const migratedActionSchema = renamesSchema.extend({ step: z.string() });
export type MigratedAction = z.infer<typeof migratedActionSchema>;

declare module "../../run/entries.js" {
  interface EntryValues {
    migrate: MigrateEntry;
  }
}
