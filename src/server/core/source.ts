import { protocolOf } from "../../agent/runnable.js";
import { isThreads } from "../../cluster/served-threads.js";
import { flowKey, parseInput, servicesKey } from "../../graph/definition.js";
import type { Flow } from "../../graph/flow.js";
import { parseCommandInput } from "../../graph/keys.js";
import { isTeamOrRole } from "../../team/nested/to-team.js";
import { Role } from "../../team/role.js";
import { Team } from "../../team/team.js";
import { Threads, type ThreadsOptions } from "../../threads/threads.js";
import { TroupeError } from "../../util/errors.js";
import { badRequest } from "./errors.js";

/** What can be served. All but `Threads` get threads with the default options. */
export type ServedSource = Threads | Team | Role | Flow | (() => Team | Role | Flow | Promise<Team | Role | Flow>);

/** `options` are not used if the source has its own. */
export function toThreads(source: ServedSource, options?: ThreadsOptions): Threads {
  if (isThreads(source)) return source;
  if (typeof source === "function") return new Threads(async () => toTeamOrRole(await source()), options);
  return new Threads(toTeamOrRole(source), options);
}

/** A graph becomes the one action of a role, so each message runs it once. */
function toTeamOrRole(made: Team | Role | Flow): Team | Role {
  if (isTeamOrRole(made)) return made;
  if (protocolOf(made)?.kind !== "graph") {
    const what = "Only Threads, a team, a role, a graph or a workflow can be served";
    throw new TroupeError("INVALID_ARGUMENT", `${what}, or a function that makes one of the last four.`);
  }
  const action = made.asAction({ input: ({ news }) => toInput(made, news.at(-1)?.content ?? "") });
  return new Team({ services: Reflect.get(made, servicesKey) }).hire(new Role({ name: made.name, actions: [action] }));
}

/** A message is the graph's only input, or else its fields as JSON. */
function toInput(graph: Flow, text: string): unknown {
  const keys = graph[flowKey].inputKeys;
  if (keys?.length === 1) return text;
  if (keys?.length === 0 && !text.trimStart().startsWith("{")) return {};
  try {
    return parseInput(graph, parseCommandInput(text));
  } catch {
    const fields = keys?.length ? `the fields ${keys.join(", ")}` : "its input fields";
    throw badRequest(`Write the message as a JSON object with ${fields}.`);
  }
}
