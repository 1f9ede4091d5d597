import { protocol } from "../src/agent/runnable.js";
import { flowKey } from "../src/graph/definition.js";
import type { GraphResult, GraphRunOptions } from "../src/graph/index.js";
import { type Fields, typedInput } from "../src/graph/keys.js";
import type { Message, RunEvent, StopReason, Team, TeamRunOptions } from "../src/index.js";
import { TroupeError } from "../src/util/errors.js";
import { listOf } from "../src/util/validate.js";
import type { Workflow } from "../src/workflow/index.js";
import { type BudgetFlags, budgetOf, raised, savedCaps } from "./budget.js";
import type { Attendant, InspectFlags } from "./inspect.js";
import type { AnyGraph, LoadFlags } from "./load.js";
import { describeUsage, say } from "./print.js";
import { showProgress } from "./progress.js";

export interface SandboxFlags {
  readonly allowNetwork?: boolean;
  readonly allowUnsandboxed?: boolean;
  readonly allowMcpCommands?: boolean;
}

export function sandboxConfigOf({
  allowNetwork,
  allowUnsandboxed,
  allowMcpCommands,
}: SandboxFlags): TeamRunOptions["config"] {
  const sandbox = {
    allow_network: allowNetwork,
    allow_unsandboxed: allowUnsandboxed,
    allow_mcp_commands: allowMcpCommands,
  };
  return Object.values(sandbox).some(Boolean) ? { sandbox } : undefined;
}

export interface RunFlags extends LoadFlags, InspectFlags, SandboxFlags, BudgetFlags {
  readonly inspect?: boolean;
  readonly nRound?: number;
  readonly maxSteps?: number;
  readonly sendTo?: string[];
  readonly recoverPath?: string;
  readonly storage?: string | false;
  readonly workspace?: string;
  readonly json?: boolean;
}

export interface Played {
  readonly result: GraphResult<unknown>;
  /** What is left to print of its output. */
  readonly text: string;
  /** Reasons in more detail. */
  readonly why?: Partial<Record<StopReason, string>>;
  readonly pending?: readonly string[];
  readonly limitWasChosen?: boolean;
  /** The flags that take it further, if its budget is spent. */
  readonly nextBudget?: BudgetFlags;
  /** The --n-round that takes it further. */
  readonly nextRounds?: number;
}

/** Runs one kind of thing for `troupe run`, and shows its progress. */
export type Player = (
  options: Pick<TeamRunOptions, "storage" | "workspace" | "config" | "signal">,
  onEvent: (event: RunEvent) => void,
  attendant?: Attendant,
) => Promise<Played>;

function refuse(message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", message);
}

interface PlayedTeam {
  readonly team: Team;
  readonly idea?: string;
  /** Whether a message is left out of the progress, since the caller prints it as the result. */
  isResult?(message: Message): boolean;
}

export function teamPlayer(
  { team, idea: own, isResult }: PlayedTeam,
  given: string | undefined,
  flags: RunFlags,
): Player {
  const { nRound, maxSteps, sendTo, recoverPath } = flags;
  const { state, run } = team[protocol].execution();
  if (maxSteps) throw refuse("--max-steps is for a StateGraph. A team takes --n-round.");
  return async (options, onEvent, attendant) => {
    const progress = showProgress(team.roles.flatMap(({ name, is_human }) => (is_human ? name : [])));
    for (const listener of [onEvent, (event: RunEvent) => progress.onEvent(event)]) team.events$.subscribe(listener);
    team.messages$.subscribe((message) => isResult?.(message) || progress.onMessage(message));
    const idea = given ?? own;
    if (recoverPath === undefined) {
      if (idea === undefined && team.env.isIdle) throw refuse('Give the team an idea: troupe run FILE "what to do"');
      // The run itself refuses the others.
      const mistakes = team
        .validate({ send_to: sendTo })
        .filter(({ severity, code, node }) => severity === "error" && code !== "UNKNOWN_TOOL" && !node);
      for (const { message } of mistakes) say(`warning: ${message}`, "yellow");
    } else {
      await team.deserialize(recoverPath);
      say(`Carrying on ${recoverPath}. So far: ${describeUsage(team.usage)}`);
      if (given !== undefined && !state.ideas.some(({ content }) => content === given))
        say("warning: a saved run keeps its own idea, so the one given now is not used.", "yellow");
    }
    if (attendant && !(options.storage ?? run.store))
      throw refuse("--inspect shows the saved run, and this team is not saved. Add --storage storage/team.");
    const result = await team.run({
      ...(recoverPath === undefined && { idea, send_to: sendTo }),
      n_round: nRound,
      budget: await budgetOf(flags, () => run.ledger.caps),
      ...options,
      human: attendant?.besides(run.services.questions.human),
    });
    const { round } = state;
    return {
      result,
      // On one terminal it has just been shown.
      text: process.stdout.isTTY && process.stderr.isTTY ? "" : result.output,
      why: {
        limit: `the rounds ran out after round ${round}`,
        budget: `the budget of ${run.ledger.exhausted() ?? "a team inside it"} is spent`,
      },
      pending: result.pending.map(
        ({ role, news }) => `${role} (woken by ${listOf(new Set(news.map(({ cause_by }) => cause_by)))})`,
      ),
      nextBudget: result.reason === "budget" ? raised(run.ledger.caps, result.usage) : undefined,
      limitWasChosen: state.limit?.chosen,
    };
  };
}

export function graphPlayer(
  { graph, idea }: { graph: AnyGraph; idea?: string | Fields },
  given: string | undefined,
  flags: RunFlags,
): Player {
  const { nRound, maxSteps, sendTo, recoverPath } = flags;
  if (nRound !== undefined || sendTo) throw refuse("--n-round and --send-to are for a team, and this is a graph.");
  if (maxSteps && !("maxSteps" in graph[flowKey].ownOptions))
    throw refuse("--max-steps is for a StateGraph. One inside another graph has its own maxSteps.");
  const input = given === undefined ? (recoverPath === undefined ? idea : undefined) : typedInput(given);
  return async (options, onEvent, attendant) => {
    const result = await graph.run(input, {
      ...options,
      ...(maxSteps && { maxSteps }),
      ...(await flowOptions(graph.name, flags, onEvent, attendant)),
    });
    return {
      result,
      text: result.reason === "done" ? graph[flowKey].toText(result.output) : "",
      nextBudget: await nextBudgetOf(graph.name, result),
    };
  };
}

export function workflowPlayer(
  { workflow, idea }: { workflow: Workflow; idea?: string },
  given: string | undefined,
  flags: RunFlags,
): Player {
  const { nRound, maxSteps, sendTo, recoverPath, attach } = flags;
  if (maxSteps || sendTo) throw refuse("--max-steps and --send-to are not for a workflow. Its loops take --n-round.");
  if (nRound === 0) throw refuse("--n-round must be 1 or more for a workflow.");
  const task = given ?? (recoverPath === undefined ? (idea ?? (attach && "")) : undefined);
  if (task === undefined && recoverPath === undefined) {
    const hint = workflow.instruction ? ` The file says: ${workflow.instruction.trim()}` : "";
    throw refuse(`Give the workflow a task: troupe run FILE "what to do". For none, give "".${hint}`);
  }
  return async (options, onEvent, attendant) => {
    const result = await workflow.run(task, {
      ...options,
      n_round: nRound,
      attachments: attach,
      ...(await flowOptions(workflow.name, flags, onEvent, attendant)),
    });
    const { reason, output, limit } = result;
    return {
      result,
      text: reason === "done" || reason === "limit" ? output : "",
      why: limit && { limit: `the loop of ${listOf(limit.loop)} has not ended after ${limit.n_round} rounds` },
      limitWasChosen: nRound !== undefined,
      nextBudget: await nextBudgetOf(workflow.name, result),
      nextRounds: limit && limit.n_round * 2,
    };
  };
}

async function nextBudgetOf(name: string, { reason, storage, usage }: Played["result"]): Promise<Played["nextBudget"]> {
  return reason === "budget" ? raised(await savedCaps(name, storage), usage) : undefined;
}

async function flowOptions(
  name: string,
  flags: RunFlags,
  note: (event: RunEvent) => void,
  attendant?: Attendant,
): Promise<GraphRunOptions> {
  const { recoverPath } = flags;
  const budget = await budgetOf(flags, () => savedCaps(name, recoverPath));
  const progress = showProgress();
  const onEvent = (event: RunEvent): void => {
    note(event);
    progress.onEvent(event);
  };
  return { recoverPath, budget, onEvent, human: attendant?.besides(undefined) };
}
