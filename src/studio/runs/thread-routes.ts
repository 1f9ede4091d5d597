import { z } from "zod";
import type { ControlView, ListedThreadView, ThreadView } from "../../inspector/control-view.js";
import type { Routes } from "../../inspector/routes.js";
import { Team } from "../../team/team.js";
import { listThreads, parseExchangeName, SavedThread } from "../../threads/saved-thread.js";
import { Threads } from "../../threads/threads.js";
import type { SavedRuns } from "./saved-runs.js";

const maxExchanges = 100;
const fileSchema = z.object({ file: z.string() });

/** Each file has threads of its own, since a thread fits only the team that began it. */
export function threadId(file: string, id: string): string {
  return `${id} ${file}`;
}

async function listAll(runs: SavedRuns): Promise<(ListedThreadView & { file: string; whole: string })[]> {
  const threads = runs.hasThreads ? await listThreads(runs.threads.store) : [];
  return threads.flatMap(({ id: whole, updated }) => {
    const [, id, file] = /^(\S+) (.+)$/s.exec(whole) ?? [];
    return id && file ? { id, file, updated, whole } : [];
  });
}

/** The studio's thread that has an exchange of this name, if one has. */
export async function findThread(runs: SavedRuns, location: string): Promise<ControlView["thread"]> {
  const name = parseExchangeName(location)?.thread;
  const threads = name === undefined ? [] : await listAll(runs);
  const found = threads.find(({ whole }) => new SavedThread(runs.threads.store, whole).name === name);
  return found && { file: found.file, id: found.id };
}

async function readThread(runs: SavedRuns, id: string): Promise<ThreadView> {
  const { store, source } = runs.threads;
  // Reading makes no team.
  const state =
    runs.hasThreads && (await new Threads(() => new Team(), { store }).get(id, { exchanges: maxExchanges }));
  if (!state) return { messages: [], isPartial: false };
  const thread = new SavedThread(store, id);
  await thread.read("peek");
  const latest = thread.exchange(thread.last).name;
  return {
    messages: state.history.map(({ id, sent_from: from, content, files = [], images = [] }) => {
      return { id, from, content, attachments: [...files.map(({ name }) => name), ...images.map(() => "image")] };
    }),
    isPartial: thread.last > maxExchanges,
    usage: state.usage,
    run: (await source.list()).find(({ location }) => location === latest)?.key,
  };
}

/** The routes that read threads. A message is sent as a start, and a question is answered in its exchange's run. */
export function threadRoutes(runs: SavedRuns): Routes {
  return {
    "GET /api/studio/threads": async ({ query }) => {
      const { file } = query(fileSchema);
      const own = (await listAll(runs)).filter((thread) => thread.file === file);
      return [200, own.map(({ id, updated }) => ({ id, updated }))];
    },
    "GET /api/studio/thread": async ({ query }) => {
      const { file, id } = query(fileSchema.extend({ id: z.string().min(1) }));
      return [200, await readThread(runs, threadId(file, id))];
    },
  };
}
