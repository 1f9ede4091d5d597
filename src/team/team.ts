import type { Observable } from "rxjs";
import { z } from "zod";
import type { Runnable } from "../agent/action.js";
import { launch, load } from "../agent/launch.js";
import type { Message } from "../agent/message.js";
import { notInTroupe } from "../agent/metagpt/first-guesses.js";
import { type RunSetup, setUp } from "../agent/run-options.js";
import { protocol, type RunnableProtocol } from "../agent/runnable.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import { type Budget, budgetSchema, type Usage } from "../run/budget/ledger.js";
import type { RunEvent } from "../run/reporting/events.js";
import { defaultName, selectRunStore } from "../store/select-store.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { check, checkOptions } from "../util/validate.js";
import { Environment, executionKey } from "./environment.js";
import type { TeamExecution, TeamResult } from "./execution.js";
import { migrationOf, setMigration } from "./migration/migration.js";
import { copyRole } from "./nested/copy-role.js";
import { teamInside } from "./nested/team-inside.js";
import { serializeTeam } from "./persistence/serialize.js";
import type { Role } from "./role.js";
import { checkActions, Routing } from "./validation/routing.js";
import {
  type TeamInput,
  type TeamOptions,
  type TeamOutput,
  type TeamRunOptions,
  teamOptionsSchema,
  teamRunSchema,
} from "./validation/team-options.js";

export type { TeamInput, TeamOptions, TeamOutput, TeamRunOptions };

const pathSchema = z.string().min(1);

/**
 * Roles that share a message bus and a budget. Add them with `hire`, then call `run` with an idea. The run is saved by
 * default, so it can resume after a crash, and each call of `run` continues the same run.
 */
export class Team implements Runnable<TeamInput, TeamOutput> {
  declare readonly "~runs": { readonly input: TeamInput; readonly output: TeamOutput };
  /** The message bus that its roles share. */
  readonly env: Environment = new Environment();
  readonly #execution: TeamExecution = this.env[executionKey];
  readonly #options: RunSetup;

  constructor(options: TeamOptions = {}) {
    const { store, storage, schedule, ...rest } = checkOptions(teamOptionsSchema, options, "new Team()");
    const { run, state } = this.#execution;
    this.#options = rest;
    migrationOf(run).given = rest.migrate;
    this.#execution.chosenSchedule = schedule;
    state.schedule = schedule ?? "rounds";
    // A config of its own, even an empty one, so that a run's config goes over it and not under a later one.
    setUp(run, { ...rest, config: rest.config ?? {} }, this);
    run.store = selectRunStore(storage ?? defaultName(run, store), run.name, undefined, store);
  }

  /** @internal `copy` gives another team like this one, for a run of its own. */
  get [protocol](): RunnableProtocol<TeamInput | string, TeamOutput, TeamExecution> & { copy(): Team } {
    return {
      kind: "team",
      execution: () => this.#execution,
      ...teamInside(this.#execution, this.#options),
      copy: () => this.#copy(),
    };
  }

  /** Its roles, in hiring order. */
  get roles(): readonly Role[] {
    return this.env.roles;
  }

  /** Every message published, oldest first. */
  get history(): readonly Message[] {
    return this.env.history;
  }

  /** Each message as it is published, in the order of `history`. */
  get messages$(): Observable<Message> {
    return this.env.messages$;
  }

  /** Each event of the run as it happens, such as a token, a tool call or a warning. */
  get events$(): Observable<RunEvent> {
    return this.env.events$;
  }

  /** The calls, tokens and cost of the run so far, over all its resumes. */
  get usage(): Usage {
    return this.#execution.run.ledger.usage;
  }

  /** What people have yet to answer. */
  get questions(): readonly OpenQuestion[] {
    return this.#execution.run.services.questions.open;
  }

  /** Adds a role or a list of roles, whose names must be unique in the team. */
  hire(roles: Role | readonly Role[], ...others: never[]): this {
    if (others.length > 0) throw new TroupeError("INVALID_ARGUMENT", "Give team.hire() its roles as a list: [a, b].");
    this.env.addRoles(roles);
    return this;
  }

  /** Sets the budget of the whole run, which is checked before every call. It replaces any earlier one. */
  invest(budget: Budget): this {
    this.#execution.run.ledger.invest(check(budgetSchema, budget, "team.invest()"));
    return this;
  }

  /** Answers an open question; `id` is needed if there are several. If the run has stopped, call `run` to resume it. */
  answer(answer: HumanAnswer, id?: string): this {
    this.#execution.run.services.questions.answer(answer, id);
    return this;
  }

  /** Runs until the team is idle or something stops it. `run(5)` is short for `run({ n_round: 5 })`. */
  async run(options: TeamRunOptions | number = {}): Promise<TeamResult> {
    const given = typeof options === "number" ? { n_round: options } : options;
    const { idea, send_to, n_round, migrate, ...rest } = checkOptions(
      teamRunSchema,
      given,
      "team.run({ idea, n_round })",
    );
    if (migrate) setMigration(this.#execution.state, migrate, rest.recoverPath !== undefined);
    return launch(this.#execution, { idea, send_to, n_round }, rest);
  }

  /** Saves the team as `team.json` in a folder, by default its own. That file is enough to resume from. */
  async serialize(folder?: string): Promise<void> {
    await serializeTeam(this.#execution, check(pathSchema.optional(), folder ?? undefined, "team.serialize()"));
  }

  /** Loads a saved run into this team, from its folder or its team.json. `run` then continues in that folder. */
  async deserialize(path: string): Promise<this> {
    await load(this.#execution, check(pathSchema, path, "team.deserialize()"));
    return this;
  }

  /** @deprecated A MetaGPT method. Use `new Team().hire(roles).run({ recoverPath })`. */
  static deserialize(..._: never[]): unknown {
    return notInTroupe("Team.deserialize");
  }

  /** @deprecated A MetaGPT method. Use `team.run({ idea })`. */
  run_project(..._: never[]): unknown {
    return notInTroupe("run_project");
  }

  /** Finds mistakes in the routing and in the names of tools, with no model call. `send_to` is who will get the idea. */
  validate({ send_to }: Pick<TeamRunOptions, "send_to"> = {}): Finding[] {
    const { state, run } = this.#execution;
    return [
      ...new Routing(state, send_to).findings(),
      ...this.roles.flatMap((role) => checkActions(role, run.services.tools)),
    ];
  }

  /** A diagram of which role triggers which, as Mermaid source. */
  toMermaid({ send_to }: Pick<TeamRunOptions, "send_to"> = {}): string {
    return new Routing(this.#execution.state, send_to).toMermaid();
  }

  /** Those who subscribe to this team hear of the copy's run. */
  #copy(): Team {
    const { run, state, chosenSchedule: schedule } = this.#execution;
    if (this.history.length > 0) {
      const remedy = "Give a function that makes a new team, and new roles, for each run.";
      throw new TroupeError("INVALID_ARGUMENT", `The team already has messages, so it cannot be copied. ${remedy}`);
    }
    this.#execution.isCopied = true;
    const use = run.services.user.teamMiddleware;
    const team = new Team({ ...this.#options, use, budget: run.ledger.invested, schedule, storage: false });
    team.messages$.subscribe((message) => state.bus.announce(message));
    team.events$.subscribe((event) => run.reporter.passOn(event));
    return team.hire(this.roles.map(copyRole));
  }
}
