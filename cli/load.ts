import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Flow } from "../src/graph/flow.js";
import type { Fields } from "../src/graph/keys.js";
import { messageOf, TroupeError } from "../src/run/errors.js";
import type { Team } from "../src/team/team.js";

interface Exports {
  readonly default?: unknown;
  readonly idea?: unknown;
}

export type AnyGraph = Flow<Fields, Fields, { maxSteps?: number }>;

/** The team or graph that a module exports, and its own idea if it has one. */
export async function loadModule(
  file: string,
): Promise<{ team: Team; idea?: string } | { graph: AnyGraph; idea?: string | Fields }> {
  const refuse = (message: string, cause?: unknown): TroupeError =>
    new TroupeError("INVALID_ARGUMENT", `${file}: ${message}`, { cause });
  if (!existsSync(file)) throw refuse("there is no such file. The file comes first, then the idea.");
  if (!/\.[cm]?[jt]s$/i.test(file)) throw refuse("expected a .ts or .js module.");
  let exported: Exports;
  let team: unknown;
  try {
    exported = await importModule(resolve(file));
    team = await (typeof exported.default === "function" ? exported.default() : exported.default);
  } catch (cause) {
    const isMissing = /Cannot find (module|package) '(troupe|zod)'/.test(messageOf(cause));
    throw refuse(
      isMissing
        ? `${messageOf(cause).split("\n")[0]}. Install it in the project that holds this file.`
        : messageOf(cause),
      cause,
    );
  }
  if (typeof (team as AnyGraph | undefined)?.asAction === "function")
    return { graph: team as AnyGraph, idea: exported.idea as string | Fields | undefined };
  if (typeof (team as Team | undefined)?.hire !== "function") {
    throw refuse(
      'its default export must be a Team, a graph or a function that returns one, such as "export default new Team().hire([...])".',
    );
  }
  return { team: team as Team, idea: typeof exported.idea === "string" ? exported.idea : undefined };
}

async function importModule(path: string): Promise<Exports> {
  if (/\.mjs$/i.test(path)) return import(pathToFileURL(path).href);
  const { createJiti } = await import("jiti");
  // No cache on disk, since a module may hold a key.
  return createJiti(import.meta.url, { fsCache: false, interopDefault: false }).import<Exports>(path);
}
