import { isDeepStrictEqual } from "node:util";
import type { Runnable } from "../agent/action.js";
import { type LaunchOptions, launch, load } from "../agent/launch.js";
import type { Message } from "../agent/message.js";
import { protocol, protocolOf } from "../agent/runnable.js";
import type { AgentRun } from "../agent/services.js";
import { flowKey, parseInput } from "../graph/definition.js";
import type { Flow } from "../graph/flow.js";
import type { OpenQuestion } from "../human/question.js";
import type { RunResult } from "../run/lifecycle.js";
import { defaultStore } from "../store/select-store.js";
import { teamOfOne } from "../team/alone.js";
import type { TeamExecution } from "../team/execution.js";
import { copyRole } from "../team/nested/copy-role.js";
import { markAsUsed, unsharedTeam } from "../team/nested/unshared-team.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { describeError, messageOf, TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import type { CheckedCase } from "./cases/case.js";
import { checkInputs, graphInput, teamInput } from "./inputs.js";

/** A team, a role, a graph or a workflow. */
export type Evaluable = Runnable<unknown, unknown>;

/**
 * What `evaluate` runs: an `Evaluable`, a function that makes one, or an object whose `forCase` makes one for each
 * case.
 */
export type EvalTarget<Made = Evaluable, Input = unknown, Expected = unknown> =
  | Made
  | (() => Made | Promise<Made>)
  | { forCase(each: CheckedCase<Input, Expected> & { readonly workspace: string }): Made | Promise<Made> };

/** What a run has made, in one shape for every kind of runnable. */
export interface Outcome extends Pick<RunResult, "reason" | "failure"> {
  readonly output: unknown;
  readonly text: string;
  readonly data?: unknown;
  readonly history: readonly Message[];
  readonly questions: readonly OpenQuestion[];
}

export function isFinished({ reason }: Outcome): boolean {
  return reason === "done" || reason === "limit";
}

/** One run of one case, which has not started. */
export interface CaseRun {
  readonly run: AgentRun;
  /** With `recoverPath`, it carries that run on. */
  launch(options: LaunchOptions): Promise<Outcome>;
  /** The messages so far, also after a failure. */
  history(): readonly Message[];
}

/** Makes runs that share no team or role. */
export class Target {
  readonly #source: EvalTarget;
  readonly #rounds: number | undefined;
  readonly #seenRoles = new WeakSet<Role>();

  constructor(source: EvalTarget, rounds: number | undefined) {
    this.#source = source;
    this.#rounds = rounds;
  }

  /** Raises what can be found before a model is paid. Only after this first call can shared roles be told from new ones. */
  async check(cases: readonly CheckedCase[], workspace: string): Promise<void> {
    const made = await this.#make(cases[0] as CheckedCase, workspace);
    const { kind } = protocolOf(made) ?? {};
    if (kind === "team") unsharedTeam(made as Team, made === this.#source);
    if (kind === "role") this.#unshared(made as Role);
    // `forCase` may give each case another kind of thing to run.
    if ("forCase" in this.#source) return;
    const graph = kind === "graph" ? (made as Flow) : undefined;
    if (graph && this.#rounds !== undefined && !("n_round" in graph[flowKey].ownOptions))
      throw new TroupeError("INVALID_ARGUMENT", "n_round is for a team or a workflow, and this is a graph.");
    checkInputs(cases, graph);
  }

  async runFor(each: CheckedCase, workspace: string): Promise<CaseRun> {
    const made = await this.#make(each, workspace);
    const { kind } = protocolOf(made) ?? {};
    if (kind === "graph") return graphRun(made as Flow, each.input, this.#rounds);
    if (kind === "role") {
      const role = this.#unshared(made as Role);
      return teamRun(teamOfOne(role), each.input, this.#rounds, role.name);
    }
    const team = unsharedTeam(made as Team, made === this.#source);
    markAsUsed(team);
    return teamRun(team[protocol].execution(), each.input, this.#rounds);
  }

  async #make(each: CheckedCase, workspace: string): Promise<Evaluable> {
    const source = this.#source;
    const isMaker = !protocolOf(source) && typeof Object(source).forCase === "function";
    const made = await (typeof source === "function"
      ? source()
      : isMaker
        ? withCaseInError("forCase", each, () => Object(source).forCase({ ...each, workspace }))
        : source);
    if (protocolOf(made)) return made;
    const message = "evaluate() takes a team, a role, a graph or a workflow, or a function that returns one.";
    throw new TroupeError("INVALID_ARGUMENT", message);
  }

  #unshared(role: Role): Role {
    const isShared = role === this.#source || this.#seenRoles.has(role);
    this.#seenRoles.add(role);
    return isShared ? copyRole(role) : role;
  }
}

/** `alone` is the name of a role that runs with no team, whatever it watches. */
export function teamRun(execution: TeamExecution, input: unknown, rounds?: number, alone?: string): CaseRun {
  const { run, state } = execution;
  const idea = teamInput(input);
  return {
    run,
    history: () => [...state.history],
    async launch({ recoverPath, ...options }) {
      if (recoverPath !== undefined) await load(execution, recoverPath, defaultStore);
      const start =
        recoverPath === undefined
          ? { idea, send_to: alone, n_round: rounds }
          : { n_round: run.status === "limit" ? 0 : undefined };
      const result = await launch(execution, { ...start, mayGoOn: alone !== undefined }, options);
      const { reason, failure, history, questions } = result;
      // If no role answered, the last message is the input, which must not be scored as an output.
      const reply = history.at(-1)?.sent_from ? history.at(-1) : undefined;
      const text = reply?.content ?? "";
      return { reason, failure, history, questions, output: text, text, data: reply?.data };
    },
  };
}

function graphRun(graph: Flow, given: unknown, n_round: number | undefined): CaseRun {
  const execution = graph[protocol].execution();
  return {
    run: execution.run,
    history: () => [],
    async launch(options) {
      const input = options.recoverPath === undefined ? graphInput(graph, given) : undefined;
      const { reason, failure, questions, output } = await launch(execution, { input, options: { n_round } }, options);
      const text = reason === "done" || typeof output === "string" ? graphText(graph, given, output) : "";
      return { reason, failure, questions, history: [], output, text, data: isRecord(output) ? output : undefined };
    },
  };
}

/** A state holds its input. That is left out, or `contains` would find the answer in the question and `exact` never match. */
function graphText(graph: Flow, given: unknown, output: unknown): string {
  const definition = graph[flowKey];
  if (!isRecord(output)) return definition.toText(output);
  const input = parseInput(graph, graphInput(graph, given));
  const made = Object.entries(output).filter(([key, value]) => !isDeepStrictEqual(value, input[key]));
  return definition.toText(made.length > 0 ? Object.fromEntries(made) : output);
}

/** Calls the user's code for a case. An error there stops the eval, so it must say which case it was. */
export async function withCaseInError<T>(what: string, { id }: CheckedCase, call: () => T): Promise<Awaited<T>> {
  try {
    return await call();
  } catch (cause) {
    throw new TroupeError(describeError(cause).code, `${what} failed for the case ${id}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
