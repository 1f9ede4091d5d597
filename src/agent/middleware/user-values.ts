import { z } from "zod";
import { type Middleware, useSchema } from "../../llm/middleware/types.js";
import { contextSchema, freezeContext, type RunValues, type SavedContext } from "../../run/context/run-context.js";
import type { Run } from "../../run/run.js";

export interface UserOptions extends Partial<RunValues> {
  /** Middleware around every model call and tool call, the outermost first. */
  readonly use?: readonly Middleware[];
}

export const userOptionsSchema = z.object({
  use: useSchema.optional(),
  context: contextSchema.optional(),
  services: z.custom<RunValues["services"]>().optional(),
});

const empty = Object.freeze({});

/** The `use`, `context` and `services` of a run. */
export class UserValues implements RunValues {
  services: RunValues["services"] = empty;
  /** That of the run's options. It is outside that of its team. */
  runMiddleware: readonly Middleware[] = [];
  teamMiddleware: readonly Middleware[] = [];
  readonly #run: Run;
  readonly #loadSecrets: () => unknown;
  #revealed: { from: SavedContext; context: SavedContext } | undefined;

  constructor(run: Run, loadSecrets: () => unknown) {
    this.#run = run;
    this.#loadSecrets = loadSecrets;
  }

  /** Each option that is given replaces the earlier one. */
  configure({ use, context, services }: UserOptions): void {
    if (context) this.#run.context = freezeContext(context);
    if (services !== undefined) this.services = services;
    if (use) this.runMiddleware = use;
  }

  /** A saved context has placeholders for API keys, which the config can fill in. */
  get context(): RunValues["context"] {
    const run = this.#run;
    if (!run.context) return empty;
    if (this.#revealed?.from !== run.context) {
      if (run.hasConcealedKeys) this.#loadSecrets();
      this.#revealed = { from: run.context, context: freezeContext(run.reveal(run.context)) };
    }
    return this.#revealed.context;
  }
}
