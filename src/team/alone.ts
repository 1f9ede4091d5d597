import { type Message, type MessageInput, toMessage } from "../agent/message.js";
import { runOptionsSchema } from "../agent/services.js";
import { FolderStore, storeFor } from "../store/folder-store.js";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import { TeamExecution } from "./execution.js";
import { formerIdeasOf, unlessFormer } from "./persistence/edited-idea.js";
import { restoreTeam } from "./persistence/restore.js";
import { teamFileOf } from "./persistence/team-file.js";
import type { Role } from "./role.js";

const stops = {
  limit: ["LIMIT", "kept waking itself for 100 turns. Put it in a Team to set n_round"],
  budget: ["BUDGET", "stopped because its budget is spent"],
  waiting: ["WAITING", "needs a person's answer, and nobody gave one"],
  aborted: ["ABORTED", "was cancelled"],
} as const;

/** A run of one role. With no result to carry a reason, any stop but "done" is an error. */
export async function runAlone(
  role: Role,
  input: MessageInput | undefined,
  options: unknown,
): Promise<Message | undefined> {
  const {
    signal,
    storage,
    recoverPath,
    answers = {},
    onEvent,
    ...setup
  } = checkOptions(runOptionsSchema, options, "role.run()");
  const director = new TeamExecution();
  const { runtime, members: seats } = director.state;
  if (onEvent) runtime.reporter.events$.subscribe(onEvent);
  director.hire(role);
  director.snapshot = () => teamFileOf(director);
  const formerIdeas = recoverPath === undefined ? [] : await restore(director, role, recoverPath);
  for (const [id, answer] of Object.entries(answers)) runtime.desk.answer(answer, id);
  if (storage !== undefined) runtime.moveTo(storeFor(storage, "team", runtime.store));
  runtime.configure(setup);

  // A saved run is that of a team of one, with the input as its idea, so that whatever reads runs can read it.
  const isSaved = runtime.store !== undefined || recoverPath !== undefined;
  const given = input === undefined && recoverPath !== undefined ? undefined : toMessage(input as MessageInput);
  const message = given && isSaved ? toMessage({ ...given, send_to: role.name }) : given;
  const isNew = message !== undefined && !role.memory.has(message);
  const wake = (): void => {
    const seat = seats.get(role.name);
    if (isNew && seat) seat.inbox = [role.memory.add(message)];
  };
  try {
    const idea = unlessFormer(message, formerIdeas, director);
    const result = await (isSaved ? director.play({ idea, signal }) : director.play({ signal }, wake));
    const last = result.history.at(-1);
    if (result.reason === "done") return director.ideas.some(({ id }) => id === last?.id) ? undefined : last;
    const [code, what] = stops[result.reason];
    const remedy = result.storage ? ` To carry on, give it the recoverPath ${result.storage}.` : "";
    throw new TroupeError(code, `${role.name} ${what}.${remedy}`, { role: role.name });
  } catch (error) {
    // An input that led to nothing is taken back, so that the caller can simply try again.
    if (isNew && role.memory.messages.at(-1)?.id === message.id) role.memory.truncate(role.memory.size - 1);
    throw error;
  }
}

/** Gives what the input was before a fork edited it. */
async function restore(director: TeamExecution, role: Role, path: string): Promise<string[]> {
  const store = new FolderStore(path, { name: "team" });
  const stored = await store.load();
  restoreTeam(director, stored, ({ name }) => {
    const what = `${store.location} has the role ${name}, so ${role.name} cannot carry it on alone.`;
    throw new TroupeError("MISSING_ROLE", `${what} Give the recoverPath to a team.`, { role: name });
  });
  director.state.runtime.store = store;
  return formerIdeasOf(stored, director);
}
