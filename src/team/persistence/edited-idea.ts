import { z } from "zod";
import type { MessageInput } from "../../agent/message.js";
import type { StoredRun } from "../../store/store.js";
import { tryJson } from "../../util/json.js";
import type { TeamExecution } from "../execution.js";

/** The messages that a fork has edited, with the text that each had. */
export const editedSchema = z.array(z.object({ id: z.string(), was: z.string() }));
const forkEntrySchema = z.object({ kind: z.literal("fork"), value: z.object({ edited: editedSchema }) });

/** What the latest idea of a loaded fork said before it was edited. */
export function formerIdeasOf({ journal }: StoredRun, { ideas }: TeamExecution): string[] {
  return (journal?.records ?? [])
    .filter((record) => record.includes('"kind":"fork"'))
    .flatMap((record) => forkEntrySchema.safeParse(tryJson(record)).data?.value.edited ?? [])
    .flatMap(({ id, was }) => (id === ideas.at(-1)?.id ? was : []));
}

/** A script that runs again from its top passes the idea as it was. While the fork works on the edited one, that is no news. */
export function unlessFormer(
  idea: MessageInput | undefined,
  former: readonly string[],
  { state: stage }: TeamExecution,
): MessageInput | undefined {
  const text = typeof idea === "string" ? idea : idea?.content;
  return text !== undefined && former.includes(text) && !stage.isIdle ? undefined : idea;
}
