import type { Observable } from "rxjs";
import { z } from "zod";
import type { Runnable } from "../agent/context.js";
import type { Caller } from "../agent/loop.js";
import { addressesSchema, type Message, type MessageInput, type Named, toMessage } from "../agent/message.js";
import {
  type RunOptions,
  type RunSetup,
  type Runtime,
  runOptionsSchema,
  runSetupSchema,
  storageSchema,
} from "../agent/services.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import { type Budget, budgetSchema, type Usage } from "../run/budget/ledger.js";
import type { RunEvent } from "../run/events.js";
import { defaultStorage, FolderStore, storeFor } from "../store/folder-store.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { check, checkOptions } from "../util/validate.js";
import { scheduleSchema } from "./entries.js";
import { Environment } from "./environment.js";
import type { TeamExecution, TeamResult } from "./execution.js";
import { copyRole } from "./fields/copy-role.js";
import { type Cast, checkCast, playCast } from "./nested.js";
import { formerIdeasOf, unlessFormer } from "./persistence/edited-idea.js";
import { rebuildRole } from "./persistence/rebuild.js";
import { restoreTeam } from "./persistence/restore.js";
import { teamFileOf } from "./persistence/team-file.js";
import type { Role } from "./role.js";
import { faultsWithin, Routing } from "./validation/routing.js";

export interface TeamOptions extends RunSetup {
  /** The folder in which the run is saved, or false for memory only. By default a new one, to which `storage/team` leads. */
  readonly storage?: string | false;
  /** In "rounds", the default, the history never depends on timing. In "eager" nobody waits for an unrelated role. */
  readonly schedule?: "rounds" | "eager";
}

export interface TeamRunOptions extends RunOptions {
  readonly idea?: MessageInput;
  /** Who gets the idea. By default everyone. */
  readonly send_to?: Named | readonly Named[];
  /** The most rounds to play. By default, those that an interrupted call had left, or else 100. */
  readonly n_round?: number;
}

/** What `ctx.run` gives a team. */
type TeamInput = Pick<TeamRunOptions, "send_to" | "n_round"> & { readonly idea: MessageInput };

const pathSchema = z.string().min(1);
const optionsSchema = runSetupSchema.extend({ storage: storageSchema, schedule: scheduleSchema.optional() });
const runSchema = runOptionsSchema.extend({
  idea: z.custom<MessageInput>().optional(),
  send_to: addressesSchema.optional(),
  n_round: z.int().nonnegative().optional(),
});

const inputSchema = runSchema.pick({ idea: true, send_to: true, n_round: true }).required({ idea: true });

/** Roles, a budget and a saved run. Each call of `run` carries the same run on. */
export class Team implements Runnable<TeamInput, Pick<TeamResult, "output" | "history">> {
  declare readonly "~runs": { readonly input: TeamInput; readonly output: Pick<TeamResult, "output" | "history"> };
  readonly env: Environment = new Environment();
  readonly #director: TeamExecution = this.env.director;
  readonly #runtime: Runtime = this.#director.state.runtime;
  readonly #schedule: TeamOptions["schedule"];
  readonly #options: RunSetup;
  /** Of a loaded fork: what its idea was before it was edited. */
  #formerIdeas: readonly string[] = [];

  constructor(options: TeamOptions = {}) {
    const { storage = defaultStorage("team"), schedule, ...rest } = checkOptions(optionsSchema, options, "new Team()");
    const director = this.#director;
    this.#schedule = schedule;
    this.#options = rest;
    director.state.schedule = schedule ?? "rounds";
    // A config of its own, even an empty one, so that a run's config goes over it and not under a later one.
    this.#runtime.setUp({ ...rest, config: rest.config ?? {} });
    director.snapshot = () => teamFileOf(director);
    this.#useStorage(storage);
  }

  get roles(): readonly Role[] {
    return this.env.roles;
  }

  get history(): readonly Message[] {
    return this.env.history;
  }

  get messages$(): Observable<Message> {
    return this.env.messages$;
  }

  get events$(): Observable<RunEvent> {
    return this.env.events$;
  }

  /** What the run has used so far, before any stop included. */
  get usage(): Usage {
    return this.#runtime.ledger.usage;
  }

  /** What people have yet to answer. */
  get questions(): readonly OpenQuestion[] {
    return this.#runtime.desk.open;
  }

  hire(roles: Role | readonly Role[], ...others: never[]): this {
    if (others.length > 0) throw new TroupeError("INVALID_ARGUMENT", "Give team.hire() its roles as a list: [a, b].");
    this.env.addRoles(roles);
    return this;
  }

  /** Sets the budget of the whole run, which is checked before every call. It replaces any earlier one. */
  invest(budget: Budget): this {
    this.#runtime.ledger.invest(check(budgetSchema, budget, "team.invest()"));
    return this;
  }

  /** Answers an open question; `id` is needed if there are several. After a stop, `run` then carries on with it. */
  answer(answer: HumanAnswer, id?: string): this {
    this.#runtime.desk.answer(answer, id);
    return this;
  }

  /** Plays until the team is idle or something stops it. `run(5)` is short for `run({ n_round: 5 })`. */
  async run(options: TeamRunOptions | number = {}): Promise<TeamResult> {
    const given = typeof options === "number" ? { n_round: options } : options;
    const {
      idea,
      send_to,
      n_round,
      signal,
      storage,
      recoverPath,
      answers = {},
      onEvent,
      ...rest
    } = checkOptions(runSchema, given, "team.run({ idea, n_round })");
    this.#runtime.assertStopped("start again");
    const listening = onEvent && this.events$.subscribe(onEvent);
    try {
      if (recoverPath !== undefined && !this.#isAheadOf(recoverPath)) await this.deserialize(recoverPath);
      for (const [id, answer] of Object.entries(answers)) this.answer(answer, id);
      if (storage !== undefined) this.#useStorage(storage);
      this.#runtime.configure(rest);
      const onDone = (): void => this.#warnOfDeadWatches();
      const fresh = unlessFormer(idea, this.#formerIdeas, this.#director);
      return await this.#director.play({ idea: fresh, send_to, n_round, signal, onDone });
    } finally {
      listening?.unsubscribe();
    }
  }

  /** Saves the team as `team.json` in a folder, by default its own. That file is enough to resume from. */
  async serialize(folder?: string): Promise<void> {
    const director = this.#director;
    const { runtime } = director.state;
    const own = runtime.store;
    const path = check(pathSchema, folder ?? own?.location ?? defaultStorage("team"), "team.serialize()");
    const isOwn = own instanceof FolderStore ? own.isAt(path) : own?.location === path;
    const store = own && isOwn ? own : new FolderStore(path, { exactly: true, name: "team" });
    if (runtime.isRunning && store === own) return runtime.saveNow();
    if (!runtime.isRunning) director.captureStates();
    const { savedWorkspace } = runtime;
    let text: string;
    try {
      runtime.savedWorkspace = runtime.savedWorkspaceFrom(store.folder ?? ".");
      text = teamFileOf(director);
    } finally {
      runtime.savedWorkspace = savedWorkspace;
    }
    await store.open(runtime.identity);
    await store.saveSnapshot(text).finally(() => store.close());
  }

  /** Loads a saved run into this team, from its folder or its team.json. `run` then carries on in that folder. */
  async deserialize(path: string): Promise<this> {
    const { state: stage } = this.#director;
    stage.runtime.assertStopped("load a saved run");
    const store = new FolderStore(check(pathSchema, path, "team.deserialize()"), { name: "team" });
    const stored = await store.load();
    restoreTeam(this.#director, stored, rebuildRole);
    this.#formerIdeas = formerIdeasOf(stored, this.#director);
    stage.runtime.store = store;
    stage.schedule = this.#schedule ?? stage.schedule;
    return this;
  }

  /** Finds mistakes in the routing and in the names of tools, with no model call. `send_to` is who will get the idea. */
  validate({ send_to }: Pick<TeamRunOptions, "send_to"> = {}): Finding[] {
    const { members: seats, runtime } = this.#director.state;
    return [
      ...new Routing([...seats.values()], send_to).findings(),
      ...this.roles.flatMap((role) => faultsWithin(role, runtime.toolbox)),
    ];
  }

  /** Who wakes whom, as Mermaid source. */
  toMermaid({ send_to }: Pick<TeamRunOptions, "send_to"> = {}): string {
    return new Routing([...this.#director.state.members.values()], send_to).toMermaid();
  }

  /** @internal Another team like this one, for a run of its own. Those who subscribe to this one hear of that run. */
  copy(): Team {
    const runtime = this.#runtime;
    if (this.history.length > 0) {
      const remedy = "Give a function that makes a new team, and new roles, for each run.";
      throw new TroupeError("INVALID_ARGUMENT", `The team already has messages, so it cannot be copied. ${remedy}`);
    }
    this.#director.isCopied = true;
    const budget = runtime.ledger.invested;
    const team = new Team({ ...this.#options, budget, schedule: this.#schedule, storage: false });
    team.messages$.subscribe((message) => this.#director.state.announce(message));
    team.events$.subscribe((event) => runtime.reporter.passOn(event));
    return team.hire(this.roles.map(copyRole));
  }

  /** @internal */
  checkWithin(asker: Caller): Promise<void> {
    const { human, workspace, registry } = this.#options;
    if (human || workspace || registry) {
      const what = "A team inside another run has that run's human, workspace and registry, so its own are not used.";
      asker.runtime.reporter.warn({}, "CONFIG", what);
    }
    return checkCast(asker, this.#cast);
  }

  /** @internal */
  async runWithin(asker: Caller, input: TeamInput | string): Promise<Pick<TeamResult, "output" | "history">> {
    const given = typeof input === "string" ? { idea: input } : input;
    const { idea, send_to, n_round } = checkOptions(inputSchema, given, "ctx.run(team, { idea, n_round })");
    const fields = typeof idea === "string" ? { content: idea } : idea;
    const history = await playCast(asker, this.#cast, toMessage(send_to ? { ...fields, send_to } : fields), n_round);
    return { output: history.at(-1)?.content ?? "", history: [...history] };
  }

  get #cast(): Cast {
    const budget = this.#runtime.ledger.invested;
    return { name: "the team", roles: this.roles, schedule: this.#schedule, config: this.#options.config, budget };
  }

  /** Whether this is that saved run, with an answer or message given since, which loading it again would drop. */
  #isAheadOf(path: string): boolean {
    const { status, journal, store } = this.#runtime;
    return status !== "new" && journal.hasUnwritten && store instanceof FolderStore && store.isAt(path);
  }

  /** At the end, since until then a message from outside or a new hire might bring what is watched. */
  #warnOfDeadWatches(): void {
    for (const { role, message } of new Routing([...this.#director.state.members.values()]).deadWatches())
      this.#runtime.reporter.warn({ role }, "NOBODY_WOKE", `${role} never had a turn. ${message}`);
  }

  #useStorage(storage: string | false): void {
    this.#runtime.moveTo(storeFor(storage, "team", this.#runtime.store));
  }
}
