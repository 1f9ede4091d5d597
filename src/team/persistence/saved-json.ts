// Every exchange of a thread saves all that its roles remember, twice. Nearly all of that is as it was loaded, so the
// loaded text is written again. A message is frozen, so its text cannot be out of date.

import type { Message } from "../../agent/message.js";
import type { AgentRun } from "../../agent/services.js";
import { withinSizeLimit } from "../../store/errors.js";
import type { StoredRun } from "../../store/store.js";

/** The start of the line of a message that is only remembered. A published one has a `round` here. */
const rememberedStart = /^ {4}\{"n":(\d+),(?="id":)/;

const createCache = (): { json?: WeakMap<Message, string> } => ({});

/** Turns it on for a run. Others would only hold each message twice. */
export function keepSavedJson(run: AgentRun): void {
  run.services.state(createCache).json = new WeakMap();
}

/** `messages` are those of the snapshot, in its order. */
export function noteSavedJson(run: AgentRun, messages: readonly Message[], { snapshot }: StoredRun): void {
  const { json } = run.services.state(createCache);
  if (!json) return;
  for (const line of snapshot.flatMap((part) => part.split("\n"))) {
    const start = rememberedStart.exec(line);
    const message = start && messages[Number(start[1]) - 1];
    if (message && !line.includes('"repeats":'))
      json.set(message, line.slice(start[0].length, line.endsWith(",") ? -1 : undefined));
  }
}

/** A message as it is saved, without its opening brace. Undefined unless `keepSavedJson` was called. */
export function savedJsonOf(run: AgentRun, message: Message): string | undefined {
  const { json } = run.services.state(createCache);
  if (json && !json.has(message))
    json.set(message, withinSizeLimit("a message", () => run.conceal(JSON.stringify(message))).slice(1));
  return json?.get(message);
}
