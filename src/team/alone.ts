import { type Message, type MessageInput, toMessage } from "../agent/message.js";
import { runOptionsSchema, signalSchema } from "../agent/runtime.js";
import { checkOptions } from "../run/check.js";
import { TroupeError } from "../run/errors.js";
import { Director } from "./director.js";
import type { Role } from "./role.js";

const optionsSchema = runOptionsSchema.extend({ signal: signalSchema });
const stops = {
  limit: ["LIMIT", "kept waking itself for 100 turns. Put it in a Team to set n_round"],
  budget: ["BUDGET", "stopped because its budget is spent"],
  waiting: ["WAITING", "needs a person's answer, and nobody gave one"],
  aborted: ["ABORTED", "was cancelled"],
} as const;

/** A run of one role, in memory. With no result to carry a reason, any stop but "done" is an error. */
export async function runAlone(role: Role, input: MessageInput, options: unknown): Promise<Message | undefined> {
  const { signal, ...given } = checkOptions(optionsSchema, options, "role.run()");
  const director = new Director();
  director.stage.runtime.configure(given);
  director.hire(role);
  const message = toMessage(input);
  let isNew = false;
  const wake = (): void => {
    isNew = !role.memory.has(message);
    const seat = director.stage.seats.get(role.name);
    if (isNew && seat) seat.inbox = [role.memory.add(message)];
  };
  try {
    const { reason, history } = await director.play({ signal }, wake);
    if (reason === "done") return history.at(-1);
    const [code, what] = stops[reason];
    throw new TroupeError(code, `${role.name} ${what}.`, { role: role.name });
  } catch (error) {
    // An input that led to nothing is taken back, so that the caller can simply try again.
    if (isNew && role.memory.messages.at(-1) === message) role.memory.truncate(role.memory.size - 1);
    throw error;
  }
}
