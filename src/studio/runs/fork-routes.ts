import { z } from "zod";
import { nodeEditText } from "../../history/fork/edit-node.js";
import { toEditText } from "../../history/fork/edit-value.js";
import { fork } from "../../history/fork/fork.js";
import { findNodeRun, listNodeRuns } from "../../history/fork/node-runs.js";
import type { RunHistory } from "../../history/run-history.js";
import { isTeam, publishedMessages } from "../../history/saved.js";
import { StepTree } from "../../history/step-tree.js";
import type { Routes } from "../../inspector/routes.js";
import { TroupeError } from "../../util/errors.js";
import { historyOf, type SavedRuns } from "./saved-runs.js";

/** `what` is as in `troupe fork --edit`. */
const editSchema = z.object({ run: z.string(), what: z.string() });

/** The page shows Markdown that is made from a value, and an edit needs the value itself. */
function editText({ saved, entries }: RunHistory, what: string, id: string): string {
  if (!isTeam(saved) && what === "input") return toEditText(saved.input);
  if (!isTeam(saved) || !/^\d+$/.test(what)) {
    const step = findNodeRun(listNodeRuns(new StepTree(saved, entries)), what, () => {});
    return nodeEditText(step, isTeam(saved) ? undefined : saved.diagram);
  }
  const message = entries.flatMap(publishedMessages).find((each) => each.id === id);
  if (!message)
    throw new TroupeError("INVALID_SAVE", "The journal does not have this message, so it cannot be edited.");
  const { content, data } = message;
  if (data === undefined) return content;
  return JSON.stringify(content === JSON.stringify(data) ? data : { content, data }, null, 2);
}

/** The routes that fork a run at an edit. */
export function forkRoutes(runs: SavedRuns): Routes {
  /** By the ids of their requests, so that one which is sent twice makes one fork. */
  const made = new Map<string, Promise<object>>();

  async function forkAt(key: string, what: string, text: string): Promise<object> {
    const { summary, store } = await runs.find(key);
    const { id, storage, notes } = await fork(summary.location, { edits: [{ what, text }] }, undefined, store);
    // The fork of an eval's run lies too deep to be found.
    if (store.run(storage).folder && !(await runs.list()).some((run) => run.key === id)) runs.addFolder(storage);
    return { run: id, notes };
  }

  return {
    "GET /api/studio/edit-text": async ({ query }) => {
      const { run, what, message } = query(editSchema.extend({ message: z.string() }));
      return [200, { text: editText(await historyOf(await runs.find(run)), what, message) }];
    },
    "POST /api/studio/fork": async ({ body }) => {
      const { id, run, what, text } = await body(editSchema.extend({ id: z.string().max(100), text: z.string() }));
      if (!made.has(id)) made.set(id, forkAt(run, what, text));
      return [200, await made.get(id)];
    },
  };
}
