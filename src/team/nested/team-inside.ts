import { z } from "zod";
import type { Caller } from "../../agent/caller.js";
import { addressesSchema, type MessageInput, toMessage } from "../../agent/message.js";
import { asTranscript } from "../../agent/messages/transcript.js";
import type { RunSetup } from "../../agent/run-options.js";
import type { RunnableProtocol } from "../../agent/runnable.js";
import { checkOptions } from "../../util/validate.js";
import type { TeamExecution, TeamResult } from "../execution.js";
import { checkNested, type NestedTeam, runNested } from "./nested-team.js";

export const teamInputSchema = z.object({
  idea: z.custom<MessageInput>().optional(),
  send_to: addressesSchema.optional(),
  n_round: z.int().nonnegative().optional(),
});
const inputSchema = teamInputSchema.required({ idea: true });

type Inside = Pick<RunnableProtocol<unknown, Pick<TeamResult, "output" | "history">>, "check" | "runInside">;

/** How a team with these options runs inside another run. */
export function teamInside(execution: TeamExecution, options: RunSetup): Inside {
  function nestedIn({ step }: Caller): NestedTeam {
    const { human, workspace, registry, context, services, config } = options;
    if (human || workspace || registry || context || services) {
      const what = "A team inside another run uses that run's human, workspace, registry, context and services.";
      step.run.reporter.warn({}, "CONFIG", `${what} Its own are not used.`);
    }
    const { run, state, chosenSchedule: schedule } = execution;
    const use = run.services.user.teamMiddleware;
    return { name: "the team", roles: state.roles, schedule, config, use, budget: run.ledger.invested };
  }

  return {
    check: (caller) => checkNested(caller, nestedIn(caller)),
    async runInside(caller, input) {
      const given = typeof input === "string" ? { idea: input } : input;
      const { idea, send_to, n_round } = checkOptions(inputSchema, given, "ctx.run(team, { idea, n_round })");
      const fields = typeof idea === "string" ? { content: idea } : idea;
      const message = toMessage(send_to ? { ...fields, send_to } : fields);
      const history = await runNested(caller, nestedIn(caller), message, n_round);
      return { output: history.at(-1)?.content ?? "", history: asTranscript([...history]) };
    },
  };
}
