import type { Observable } from "rxjs";
import type { RunExecution } from "../src/agent/launch.js";
import { protocol } from "../src/agent/runnable.js";
import type { GraphResult } from "../src/graph/index.js";
import { type Fields, parseCommandInput } from "../src/graph/keys.js";
import type { Message, Team, TeamResult } from "../src/index.js";
import { listOf } from "../src/util/validate.js";
import type { Workflow, WorkflowResult } from "../src/workflow/index.js";
import { isImage } from "../src/workflow/message.js";
import { type AnyGraph, graphTraits, type Loaded } from "./load.js";
import type { CommandOutcome, CommandResult } from "./outcome.js";
import { say, usageError } from "./print.js";
import type { RunFlags } from "./run-flags.js";

/** What `troupe run` starts: an execution, and all that differs between a team, a graph and a workflow. */
export interface RunTarget<Result extends CommandResult = CommandResult> {
  readonly execution: RunExecution<unknown, Result>;
  /** The messages to show in the progress. */
  readonly messages$?: Observable<Message>;
  /** The names of the roles that are people. */
  readonly people?: readonly string[];
  /** The input for `launch`. Call it after a saved run is loaded. */
  launchInput(): unknown;
  summarize(result: Result): CommandOutcome;
}

/** `idea` is the one from the command line. It replaces the module's own. */
export function toRunTarget(loaded: Loaded, idea: string | undefined, flags: RunFlags): RunTarget {
  if ("team" in loaded) return teamTarget(loaded, idea, flags);
  return "graph" in loaded ? graphTarget(loaded, idea, flags) : workflowTarget(loaded, idea, flags);
}

/** A message for a team, with the files at these paths. */
export function withAttachments(content: string | undefined, paths: readonly string[]) {
  return { content, images: paths.filter(isImage), files: paths.filter((path) => !isImage(path)) };
}

export function teamTarget(
  { team, idea: defaultIdea }: { team: Team; idea?: string },
  given: string | undefined,
  { nRound, maxSteps, sendTo, recoverPath, attach }: RunFlags,
): RunTarget<TeamResult> {
  if (maxSteps) throw usageError("--max-steps is for a StateGraph. A team takes --n-round.");
  const idea = given ?? defaultIdea;
  if (recoverPath === undefined && idea === undefined && team.env.isIdle)
    throw usageError('Give the team an idea: troupe run FILE "what to do"');
  const execution = team[protocol].execution();
  const { state, run } = execution;
  return {
    execution,
    messages$: team.messages$,
    people: team.roles.flatMap(({ name, is_human }) => (is_human ? name : [])),
    launchInput() {
      if (recoverPath !== undefined) {
        if (given !== undefined && !state.ideas.some(({ content }) => content === given))
          say("warning: a saved run keeps its own idea, so the one given now is not used.", "yellow");
        return { n_round: nRound };
      }
      // The run itself refuses the other errors.
      const routingErrors = team
        .validate({ send_to: sendTo })
        .filter(({ severity, code, node }) => severity === "error" && code !== "UNKNOWN_TOOL" && !node);
      for (const { message } of routingErrors) say(`warning: ${message}`, "yellow");
      return { idea: attach ? withAttachments(idea, attach) : idea, send_to: sendTo, n_round: nRound };
    },
    summarize: (result) => ({
      result,
      // On a shared terminal, the progress has just shown it.
      text: process.stdout.isTTY && process.stderr.isTTY ? "" : result.output,
      why: {
        limit: `the rounds ran out after round ${state.round}`,
        budget: `the budget of ${run.ledger.exhausted() ?? "a team inside it"} is spent`,
      },
      pending: result.pending.map(
        ({ role, news }) => `${role} (triggered by ${listOf(new Set(news.map(({ cause_by }) => cause_by)))})`,
      ),
      limitWasChosen: state.limit?.chosen,
    }),
  };
}

function graphTarget(
  { graph, idea }: { graph: AnyGraph; idea?: string | Fields },
  given: string | undefined,
  { nRound, maxSteps, sendTo, recoverPath }: RunFlags,
): RunTarget<GraphResult<Fields>> {
  const { takesMaxSteps, toText } = graphTraits(graph);
  if (nRound !== undefined || sendTo) throw usageError("--n-round and --send-to are for a team, and this is a graph.");
  if (maxSteps && !takesMaxSteps)
    throw usageError("--max-steps is for a StateGraph. One inside another graph has its own maxSteps.");
  const input = given === undefined ? (recoverPath === undefined ? idea : undefined) : parseCommandInput(given);
  return {
    execution: graph[protocol].execution(),
    launchInput: () => ({ input, options: { maxSteps } }),
    summarize: (result) => ({ result, text: result.reason === "done" ? toText(result.output) : "" }),
  };
}

function workflowTarget(
  { workflow, idea }: { workflow: Workflow; idea?: string },
  given: string | undefined,
  { nRound, maxSteps, sendTo, recoverPath, attach }: RunFlags,
): RunTarget<GraphResult<string> & Pick<WorkflowResult, "limit">> {
  if (maxSteps || sendTo)
    throw usageError("--max-steps and --send-to are not for a workflow. Its loops take --n-round.");
  if (nRound === 0) throw usageError("--n-round must be 1 or more for a workflow.");
  const task = given ?? (recoverPath === undefined ? (idea ?? (attach && "")) : undefined);
  if (task === undefined && recoverPath === undefined) {
    const hint = workflow.instruction ? ` The file says: ${workflow.instruction.trim()}` : "";
    throw usageError(`Give the workflow a task: troupe run FILE "what to do". For none, give "".${hint}`);
  }
  return {
    execution: workflow[protocol].execution(),
    launchInput: () => ({ input: task, options: { n_round: nRound, attachments: attach } }),
    summarize(result) {
      const { reason, output, limit } = result;
      return {
        result,
        text: reason === "done" || reason === "limit" ? output : "",
        why: limit && { limit: `the loop of ${listOf(limit.loop)} has not ended after ${limit.n_round} rounds` },
        limitWasChosen: nRound !== undefined,
        nextRounds: limit && limit.n_round * 2,
      };
    },
  };
}
