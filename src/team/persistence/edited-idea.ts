import { z } from "zod";
import type { StoredRun } from "../../store/store.js";
import { tryJson } from "../../util/json.js";
import type { TeamState } from "../team-state.js";

/** The messages that a fork has edited, with the text that each had. */
export const editedSchema = z.array(z.object({ id: z.string(), was: z.string() }));
const forkEntrySchema = z.object({ kind: z.literal("fork"), value: z.object({ edited: editedSchema }) });

/** What the latest idea of a loaded fork said before it was edited. */
export function formerIdeasOf({ journal }: StoredRun, { ideas }: TeamState): string[] {
  return (journal?.records ?? [])
    .filter((record) => record.includes('"kind":"fork"'))
    .flatMap((record) => forkEntrySchema.safeParse(tryJson(record)).data?.value.edited ?? [])
    .flatMap(({ id, was }) => (id === ideas.at(-1)?.id ? was : []));
}
