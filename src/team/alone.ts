import { launch } from "../agent/launch.js";
import { logOf } from "../agent/memory.js";
import { type Message, type MessageInput, outsideMessage } from "../agent/message.js";
import type { CheckedRunOptions } from "../agent/run-options.js";
import { TroupeError } from "../util/errors.js";
import { TeamExecution } from "./execution.js";
import type { Member } from "./member.js";

const stops = {
  limit: ["LIMIT", "kept waking itself for 100 turns. Put it in a Team to set n_round"],
  budget: ["BUDGET", "stopped because its budget is spent"],
  waiting: ["WAITING", "needs a person's answer, and nobody gave one"],
  aborted: ["ABORTED", "was cancelled"],
} as const;

/** A role's own run is that of a team of one, so that whatever reads runs can read it. */
export function teamOfOne(role: Member, savedIn = "The saved run"): TeamExecution {
  const execution = new TeamExecution(({ name }) => {
    const what = `${savedIn} has the role ${name}, so ${role.name} cannot resume it alone.`;
    throw new TroupeError("MISSING_ROLE", `${what} Give the recoverPath to a team.`, { role: name });
  });
  execution.state.handoffs.isOff = true;
  execution.hire(role);
  return execution;
}

/** `role.run`. With no result to carry a reason, any stop but "done" is an error. */
export async function runAlone(
  role: Member,
  input: MessageInput | undefined,
  options: CheckedRunOptions,
): Promise<Message | undefined> {
  const { storage, recoverPath } = options;
  const execution = teamOfOne(role, recoverPath);
  // A saved run has the input as its idea.
  const isSaved = Boolean(storage ?? options.store) || recoverPath !== undefined;
  const to = isSaved ? role.name : undefined;
  const message = input === undefined && recoverPath !== undefined ? input : outsideMessage(input as MessageInput, to);
  const isNew = message !== undefined && !role.memory.has(message);
  const start = isSaved ? { idea: message } : { direct: isNew ? { role, message } : undefined };
  try {
    const result = await launch(execution, { ...start, mayGoOn: true }, options);
    const last = result.history.at(-1);
    if (result.reason === "done") return execution.state.ideas.some(({ id }) => id === last?.id) ? undefined : last;
    const [code, what] = stops[result.reason];
    const remedy = result.storage ? ` To resume, give it the recoverPath ${result.storage}.` : "";
    throw new TroupeError(code, `${role.name} ${what}.${remedy}`, { role: role.name });
  } catch (error) {
    // An input that led to nothing is taken back, so that the caller can simply try again.
    if (isNew && role.memory.get(1)[0]?.id === message.id) logOf(role.memory).truncate(role.memory.size - 1);
    throw error;
  }
}
