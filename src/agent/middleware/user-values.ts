import { isDeepStrictEqual, types } from "node:util";
import { z } from "zod";
import { type Middleware, useSchema } from "../../llm/middleware/types.js";
import { contextSchema, freezeContext, type RunValues, type SavedContext } from "../../run/context/run-context.js";
import type { Run } from "../../run/run.js";
import { TroupeError } from "../../util/errors.js";
import { fieldMiddleware, givenMiddleware } from "./use.js";

/** The options that give a run your own middleware, `context` and `services`. */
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
  /** Set in the run of a graph, which applies its own middleware. */
  graph: { readonly name: string } | undefined;
  /** That of the run's options. It is outside that of its team. */
  #runMiddleware: readonly Middleware[] | undefined;
  #team: { owner?: object; use?: readonly Middleware[]; context?: SavedContext } = {};
  /** Whether the latest call of `run` was given a context. */
  #hasRunContext = false;
  readonly #run: Run;
  readonly #loadSecrets: () => unknown;
  #revealed: { from: SavedContext; context: SavedContext } | undefined;

  constructor(run: Run, loadSecrets: () => unknown) {
    this.#run = run;
    this.#loadSecrets = loadSecrets;
  }

  /** Takes the options of a team or an environment. A subclass of that may also have a field `use`. */
  setTeam(owner: object, { use, context }: UserOptions): void {
    this.#team = { owner, use, context: context && freezeContext(context) };
  }

  /** Each option that is given replaces the earlier one. */
  configure({ use, context, services }: UserOptions): void {
    this.#hasRunContext = context !== undefined;
    if (context) this.#setContext(freezeContext(context));
    if (services !== undefined) this.services = services;
    if (use) this.#runMiddleware = use;
  }

  /** A new idea may come from another user, so it does not inherit the context of an earlier call. */
  beginIdea(): void {
    if (!this.#hasRunContext && this.#run.context) this.#setContext(this.#team.context ?? empty);
  }

  /** An equal one is kept, so that it is not saved again. */
  #setContext(context: SavedContext): void {
    if (!isDeepStrictEqual(context, this.#run.context)) this.#run.context = context;
  }

  /** Undefined if the team has no `use`, not even an empty one. */
  get teamMiddleware(): readonly Middleware[] | undefined {
    const { owner, use } = this.#team;
    const field = fieldMiddleware(owner);
    return field ? [...(use ?? []), ...field] : use;
  }

  /** That of the run and the team, the outermost first. */
  get middleware(): Middleware[] {
    return [...(this.#runMiddleware ?? []), ...(this.teamMiddleware ?? [])];
  }

  /** A Proxy is never read, since a container may make its services on demand, and throw for an unknown name. */
  get hasServices(): boolean {
    return types.isProxy(this.services) || !isDeepStrictEqual(this.services, empty);
  }

  /** Call it as the run starts. It refuses to go on without the middleware or the services that a saved run had. */
  checkUnsavedOptions(): void {
    const saved = this.#run.unsavedOptions;
    if (saved.hasServices && this.services === empty) {
      const remedy = "Give the same `services` again, or `services: {}` to go on without them.";
      throw new TroupeError("INVALID_ARGUMENT", `The saved run had services, which are not saved. ${remedy}`);
    }
    const given = { run: this.#runMiddleware, team: this.teamMiddleware, graph: givenMiddleware(this.graph) };
    const missing = saved.hasMiddleware?.filter((owner) => !given[owner]) ?? [];
    if (missing.length > 0) {
      const where = missing.map((owner) => (owner === "run" ? "run()" : `the ${owner}`)).join(" and of ");
      const what = `The saved run had middleware in the options of ${where}, and middleware is not saved.`;
      const remedy = "Give the same `use` there again, or `use: []` to go on without it.";
      throw new TroupeError("INVALID_ARGUMENT", `${what} ${remedy}`);
    }
    const owners = (["run", "team", "graph"] as const).filter((owner) => given[owner]?.length);
    this.#run.unsavedOptions = {
      hasMiddleware: owners.length > 0 ? owners : undefined,
      hasServices: this.hasServices || undefined,
    };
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
