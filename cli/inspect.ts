import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Human, RunEvent, Store } from "../src/index.js";
import { FolderSource } from "../src/inspector/folder-source.js";
import { LiveRun, type LiveRuns } from "../src/inspector/live.js";
import { type Inspector, serveInspector } from "../src/inspector/server.js";
import type { RunSource } from "../src/inspector/source.js";
import { storeSource } from "../src/inspector/store-source.js";
import { messageOf, TroupeError } from "../src/util/errors.js";
import type { ClusterFlags } from "./cluster.js";
import { commandLine, say, shortPath } from "./print.js";
import { openStoreFlag, type StoreFlags, storeArguments } from "./store.js";

export interface InspectFlags {
  readonly port?: number;
  readonly open?: boolean;
}

export const defaultFolder = "storage";

/** For a command that takes both `--store` and `--redis`. A flag goes before a variable, and then the store first. */
export async function chooseStore(flags: StoreFlags & ClusterFlags): Promise<Store | undefined> {
  const namesQueue = flags.queue || (flags.redis && flags.redis !== process.env.TROUPE_REDIS);
  if (!namesQueue) return openStoreFlag(flags);
  if (!flags.store || flags.store === process.env.TROUPE_STORE) return undefined;
  throw new TroupeError("INVALID_ARGUMENT", "Give --store, or --redis and --queue, not both.");
}

/** The runs in a store, in a folder, or else in Valkey if that is named. The default folder need not exist yet. */
export async function openSource(folder: string | undefined, flags: StoreFlags & ClusterFlags): Promise<RunSource> {
  const store = await chooseStore(flags);
  if (store) return storeSource(store, { prefix: folder, flags: storeArguments(flags) });
  if (folder !== undefined && flags.redis && flags.redis !== process.env.TROUPE_REDIS)
    throw new TroupeError("INVALID_ARGUMENT", "Give a folder or --redis, not both.");
  if (folder === undefined && (flags.redis || flags.queue)) {
    const [{ clusterOptions, clusterArguments }, { Cluster }, { valkeySource }] = await Promise.all([
      import("./cluster.js"),
      import("../src/cluster/index.js"),
      import("../src/inspector/valkey-source.js"),
    ]);
    return valkeySource(new Cluster(clusterOptions(flags)), clusterArguments(flags));
  }
  if (folder === undefined || folder === defaultFolder || existsSync(folder))
    return new FolderSource([folder ?? defaultFolder]);
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `${folder}: there is no such folder. Give that of a run, or one that holds runs.`,
  );
}

/** `troupe inspect`. */
export async function inspect(
  folder: string | undefined,
  flags: InspectFlags & StoreFlags & ClusterFlags,
): Promise<void> {
  const source = await openSource(folder, flags);
  const runs = await source.list();
  const inspector = await serveInspector(flags.port ?? 0, { source, commandLine });
  void show(inspector, runs.length === 1 ? runs[0]?.key : undefined, flags);
  await untilInterrupted(inspector);
}

export interface LiveInspector {
  onEvent(event: RunEvent): void;
  /** A `human` that takes the first answer, from the page or from the run's own `human`. */
  withPageAnswers(own: Human | undefined): Human;
  /** Serves the page after the run, until Ctrl-C. */
  keepOpen(): Promise<void>;
  close(): Promise<void>;
}

/** `--inspect`. It listens before the run starts, so that a port in use costs nothing. `store` is a database. */
export async function startLiveInspector(flags: InspectFlags & StoreFlags, store?: Store): Promise<LiveInspector> {
  const folders = [defaultFolder];
  const live = new LiveRun();
  const runs: LiveRuns = { get: (id) => (id === live.run ? live : undefined) };
  const source = store
    ? storeSource(store, { flags: storeArguments(flags), live: runs })
    : new FolderSource(folders, runs);
  const inspector = await serveInspector(flags.port ?? 0, { source, commandLine });
  return {
    onEvent(event) {
      live.onEvent(event);
      if (event.type !== "runStart" || !event.storage) return;
      folders.push(shortPath(event.storage));
      void show(inspector, event.run, flags);
    },
    withPageAnswers: (own) => async (question) => {
      const onPage = live.ask(question);
      void onPage.then(() => say(`The question for ${question.role} was answered on the page.`, "dim"));
      // Where nobody can type, the console would stop the run at once.
      if (!own && !process.stdin.isTTY) {
        say(`${question.role} is waiting for an answer on the page.`, "yellow");
        return onPage;
      }
      const { askAtConsole } = await import("../src/human/console.js");
      return Promise.race([
        onPage,
        own ? Promise.resolve(own(question)).then((answer) => answer ?? onPage) : askAtConsole(question),
      ]);
    },
    keepOpen: () => untilInterrupted(inspector),
    close: inspector.close,
  };
}

/** Prints the link, and opens it. */
export async function show(
  { url }: Inspector,
  key: string | undefined,
  { open = true }: InspectFlags,
  name = "Inspector",
): Promise<void> {
  const address = key === undefined ? url : `${url}#/runs/${key}`;
  say(`${name}: ${address}`, "cyan");
  if (!open) return;
  const failure = await import("open")
    .then((browser) => browser.default(address))
    .then((child) => once(child, "exit"))
    .then(([code]) => code && `the opener exited with code ${code}`, messageOf);
  if (failure) say(`No browser could be opened (${failure}). Open the link yourself.`, "yellow");
}

/** Serves the page until Ctrl-C. */
export async function untilInterrupted(inspector: Inspector, name = "inspector"): Promise<void> {
  say(`Press Ctrl-C to close the ${name}.`, "dim");
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  await inspector.close();
}
