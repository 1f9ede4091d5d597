import { z } from "zod";
import { type Middleware, useSchema } from "../../llm/middleware/types.js";
import { contextSchema, freezeContext, type RunValues, type SavedContext } from "../../run/context/run-context.js";
import type { Run } from "../../run/run.js";
import { TroupeError } from "../../util/errors.js";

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
  #runMiddleware: readonly Middleware[] | undefined;
  teamMiddleware: readonly Middleware[] | undefined;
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
    if (use) this.#runMiddleware = use;
  }

  /** That of the run and the team, the outermost first. */
  get middleware(): Middleware[] {
    return [...(this.#runMiddleware ?? []), ...(this.teamMiddleware ?? [])];
  }

  /** Call it as the run starts. It refuses to go on without the middleware that a saved run had. */
  checkMiddleware(): void {
    if (this.#run.hasMiddleware && !this.#runMiddleware && !this.teamMiddleware) {
      const remedy = "Give the same `use` again, or `use: []` to go on without it.";
      throw new TroupeError("INVALID_ARGUMENT", `The saved run had middleware, which is not saved. ${remedy}`);
    }
    this.#run.hasMiddleware = this.middleware.length > 0 || undefined;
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
