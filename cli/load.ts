import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { protocolOf } from "../src/agent/runnable.js";
import type { Servable } from "../src/cluster/index.js";
import { type FlowDefinition, flowKey } from "../src/graph/definition.js";
import type { Flow } from "../src/graph/flow.js";
import type { Fields } from "../src/graph/keys.js";
import { isTeamOrRole, toTeam } from "../src/team/nested/to-team.js";
import type { Team } from "../src/team/team.js";
import { messageOf, TroupeError } from "../src/util/errors.js";
import type { Workflow, WorkflowOptions } from "../src/workflow/index.js";

interface Exports {
  readonly default?: unknown;
  readonly idea?: unknown;
}

export type AnyGraph = Flow<Fields, Fields, { maxSteps?: number }>;

export interface LoadFlags {
  readonly var?: string[];
  readonly functions?: string;
  readonly attach?: string[];
}

export type Loaded =
  { team: Team; idea?: string } | { graph: AnyGraph; idea?: string | Fields } | { workflow: Workflow; idea?: string };

const badExportMessage =
  'its default export must be a Team, a Role, a graph or a function that returns one, such as "export default new Team().hire([...])".';

function fileError(file: string, message: string, cause?: unknown): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", `${file}: ${message}`, { cause });
}

/** A workflow, or what a module exports along with its own idea. */
export async function loadFile(file: string, flags: LoadFlags): Promise<Loaded> {
  if (isYaml(file, flags)) return { workflow: await loadYaml(file, flags) };
  const loaded = toLoaded(file, await loadExports(file));
  if (flags.attach && !("workflow" in loaded)) throw fileError(file, "--attach is for a workflow.");
  return loaded;
}

/** The same for a worker, which calls an exported function once for each run. */
export async function loadServable(file: string, flags: LoadFlags): Promise<Servable> {
  return (await loadServableWithExports(file, flags)).servable;
}

/** A workflow has no `exports`. */
export async function loadServableWithExports(
  file: string,
  flags: LoadFlags,
): Promise<{ servable: Servable; exports?: object }> {
  if (isYaml(file, flags)) return { servable: await loadYaml(file, flags) };
  const exports = await importFile<Exports>(file);
  const { default: exported } = exports;
  if (typeof exported === "function") return { servable: () => withFileErrors(file, () => exported()), exports };
  if (exported) return { servable: exported as Servable, exports };
  throw fileError(file, badExportMessage);
}

/** What a module exports. An error names the file. */
export function importFile<Module>(file: string): Promise<Module> {
  return withFileErrors(file, () => importModule<Module>(file));
}

/** Whether a file is a workflow. It throws unless it is that or a module. */
export function isYaml(file: string, flags: LoadFlags): boolean {
  if (!existsSync(file)) throw fileError(file, "there is no such file. The file comes first, then the idea.");
  if (/\.ya?ml$/i.test(file)) return true;
  if (!/\.[cm]?[jt]s$/i.test(file)) throw fileError(file, "expected a .ts or .js module, or a .yaml workflow.");
  if (flags.var || flags.functions) throw fileError(file, "--var and --functions are for a .yaml workflow.");
  return false;
}

/** What `--var` and `--functions` give a workflow. */
export async function workflowOptions({ var: pairs = [], functions }: LoadFlags): Promise<WorkflowOptions> {
  const vars = pairs.map((pair) => {
    const [, name, value] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (name) return [name, value];
    throw new TroupeError("INVALID_ARGUMENT", "--var takes NAME=VALUE, with a name of letters, digits and _.");
  });
  if (functions && !existsSync(functions)) throw fileError(functions, "there is no such file. Check --functions.");
  const own = functions ? await importFile<WorkflowOptions>(functions) : {};
  const { tools, conditions, processors } = own;
  // One that exports nothing may have registered tools or a provider.
  if (functions && !tools && !conditions && !processors && Object.keys(own).length > 0)
    throw fileError(
      functions,
      'it exports no tools, conditions or processors. Export them by name, such as "export const tools = [...]".',
    );
  return { vars: Object.fromEntries(vars), tools, conditions, processors };
}

async function loadYaml(file: string, flags: LoadFlags): Promise<Workflow> {
  const { functions } = flags;
  const { loadWorkflow } = await import("../src/workflow/index.js");
  return loadWorkflow(file, await workflowOptions(flags)).catch((error) => {
    const isOwn = functions && error?.code === "INVALID_ARGUMENT";
    throw isOwn ? fileError(functions, messageOf(error).replace("loadWorkflow(): ", "its export ")) : error;
  });
}

async function withFileErrors<T>(file: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw fileError(file, withRemedy(messageOf(cause)), cause);
  }
}

function withRemedy(message: string): string {
  if (/Cannot find (module|package) '(troupe|zod)'/.test(message))
    return `${message.split("\n")[0]}. Install it in the project that holds this file.`;
  // jiti names the module "troupe" _troupe, and does not check what it exports.
  const [, name] = /\b_troupe\d*\.(\w+)\)? is not a (?:constructor|function)/.exec(message) ?? [];
  const others = "troupe/graph, /workflow, /patterns, /roles, /stores, /server, /evals, /cluster or /testing";
  return name ? `"troupe" does not export ${name}. Import it from its own entry point: ${others}.` : message;
}

/** A module's exports. If the default one is a function, `made` is what that returns. */
export async function loadExports(file: string): Promise<Exports & { made: unknown }> {
  const { default: exported, idea } = await importFile<Exports>(file);
  const made = await withFileErrors(file, () => (typeof exported === "function" ? exported() : exported));
  return { default: exported, idea, made };
}

/** It throws unless the module gives a team, a role or a graph. */
export function toLoaded(file: string, { made: runnable, ...exported }: Exports & { made: unknown }): Loaded {
  const idea = typeof exported.idea === "string" ? exported.idea : undefined;
  if (isTeamOrRole(runnable)) return { team: toTeam(runnable), idea };
  if (protocolOf(runnable)?.kind !== "graph") throw fileError(file, badExportMessage);
  if (graphTraits(runnable as AnyGraph).isWorkflow) return { workflow: runnable as Workflow, idea };
  return { graph: runnable as AnyGraph, idea: exported.idea as string | Fields | undefined };
}

/** The one place where the command reads a graph's internal members. */
export function graphTraits(graph: AnyGraph): {
  isWorkflow: boolean;
  takesMaxSteps: boolean;
  inputSchema(): FlowDefinition["inputSchema"];
  toText(output: Fields): string;
} {
  const { ownOptions, toText } = graph[flowKey];
  return {
    isWorkflow: "attachments" in ownOptions,
    takesMaxSteps: "maxSteps" in ownOptions,
    inputSchema: () => graph[flowKey].inputSchema,
    toText,
  };
}

async function importModule<Module>(file: string): Promise<Module> {
  const path = resolve(file);
  if (/\.mjs$/i.test(path)) return import(pathToFileURL(path).href);
  const { createJiti } = await import("jiti");
  // No cache on disk, since a module may hold a key.
  return createJiti(import.meta.url, { fsCache: false, interopDefault: false }).import<Module>(path);
}
