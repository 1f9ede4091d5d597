import { z } from "zod";
import { copyJson, isRecord } from "../../util/json.js";

/** The fields of `ctx.context`. Declare yours with `declare module "troupe" { interface RunContext { ... } }`. */
// biome-ignore lint/suspicious/noEmptyInterface: users add its fields
export interface RunContext {}

/** The fields of `ctx.services`. Declare yours as for `RunContext`. */
// biome-ignore lint/suspicious/noEmptyInterface: users add its fields
export interface RunServices {}

/** The fields that a program has declared. Until it declares any, all are allowed. */
export type Declared<Fields> = keyof Fields extends never ? Readonly<Record<string, unknown>> : Readonly<Fields>;

/** What a program gives to a run, for its actions, nodes, tools and middleware. */
export interface RunValues {
  /** Frozen JSON, such as the user's id. It is saved with the run. */
  readonly context: Declared<RunContext>;
  /** Anything, such as a database client. It is never saved, so give it again on a resume. */
  readonly services: Declared<RunServices>;
}

export const contextSchema = z.custom<Record<string, unknown>>(isRecord, "expected an object of JSON values");
export type SavedContext = z.infer<typeof contextSchema>;

/** What a saved run says of its `context`, `use` and `services`. */
export const savedUserSchema = z.object({
  context: contextSchema.optional(),
  hasMiddleware: z.array(z.enum(["run", "team", "graph"])).optional(),
  hasServices: z.literal(true).optional(),
});

/** Which options the run had that cannot be saved. A resume must pass them again. */
export type UnsavedOptions = Omit<z.infer<typeof savedUserSchema>, "context">;

export function unsavedOptionsIn({ hasMiddleware, hasServices }: UnsavedOptions): UnsavedOptions {
  return { hasMiddleware, hasServices };
}

export function freezeContext(context: SavedContext): SavedContext {
  return copyJson(context, "context", { freeze: true });
}
