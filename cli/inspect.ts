import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Human, RunEvent } from "../src/index.js";
import { runsIn } from "../src/inspector/folders.js";
import { Live } from "../src/inspector/live.js";
import { type Inspector, serveInspector } from "../src/inspector/server.js";
import { Shelf, type Source } from "../src/inspector/shelf.js";
import { messageOf, TroupeError } from "../src/run/errors.js";
import { commandLine, say, shortPath } from "./print.js";

export interface InspectFlags {
  readonly port?: number;
  readonly open?: boolean;
}

export const defaultFolder = "storage";

/** The runs in a folder. The usual one need not exist yet. */
export function sourceOf(folder = defaultFolder): Source {
  if (folder === defaultFolder || existsSync(folder)) return runsIn([folder]);
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `${folder}: there is no such folder. Give that of a run, or one that holds runs.`,
  );
}

/** `troupe inspect`. */
export async function inspect(folder: string | undefined, flags: InspectFlags): Promise<void> {
  const shelf = new Shelf(sourceOf(folder));
  const inspector = await serveInspector(flags.port ?? 0, { shelf, commandLine });
  const runs = await shelf.list();
  await show(inspector, runs.length === 1 ? runs[0]?.key : undefined, flags);
  await untilInterrupted(inspector);
}

export interface Attendant {
  onEvent(event: RunEvent): void;
  /** Takes the first answer, from the page or from the run's own `human`. */
  besides(own: Human | undefined): Human;
  /** Keeps the page up after the run. */
  linger(): Promise<void>;
}

/** `--inspect`. It listens before the run begins, so that a port in use costs nothing. */
export async function attend(flags: InspectFlags): Promise<Attendant> {
  const folders = [defaultFolder];
  const live = new Live();
  const inspector = await serveInspector(flags.port ?? 0, { shelf: new Shelf(runsIn(folders)), live, commandLine });
  return {
    onEvent(event) {
      live.onEvent(event);
      if (event.type !== "runStart" || !event.storage) return;
      folders.push(shortPath(event.storage));
      void show(inspector, event.run, flags);
    },
    besides: (own) => async (question) => {
      const onPage = live.ask(question);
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
    linger: () => untilInterrupted(inspector),
  };
}

async function show({ url }: Inspector, key: string | undefined, { open = true }: InspectFlags): Promise<void> {
  const link = key === undefined ? url : `${url}#/runs/${key}`;
  say(`Inspector: ${link}`, "cyan");
  if (!open) return;
  await import("open")
    .then((browser) => browser.default(link))
    .then((child) => once(child, "spawn"))
    .catch((error) => say(`No browser could be opened (${messageOf(error)}). Open the link yourself.`, "yellow"));
}

async function untilInterrupted(inspector: Inspector): Promise<void> {
  say("Press Ctrl-C to close the inspector.", "dim");
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  inspector.close();
}
