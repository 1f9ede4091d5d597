import type { z } from "zod";
import { protocol, protocolOf } from "../src/agent/runnable.js";
import { holdsSecret, isSecretName } from "../src/config/mcp-secrets.js";
import { variables } from "../src/config/variables.js";
import { parseYamlFile } from "../src/config/yaml-file.js";
import { throwIfInvalid } from "../src/graph/execution.js";
import type { Target, VariableView } from "../src/inspector/control-view.js";
import { toDetailedSchema } from "../src/structured/json-schema.js";
import { isYamlName } from "../src/studio/project.js";
import type { TeamSource } from "../src/threads/team-source.js";
import type { RunnerSettings } from "../src/threads/thread-runner.js";
import { settingsKey, Threads } from "../src/threads/threads.js";
import { causeChain, messageOf } from "../src/util/errors.js";
import { shortenUserFolders } from "../src/util/user-folders.js";
import { graphTraits, type Loaded, type LoadFlags, loadExports, toLoaded } from "./load.js";
import { openWorkflow } from "./studio-workflow.js";

/** Loads a file, and says what its form needs. */
export async function describeFile(file: string, flags: LoadFlags): Promise<Target> {
  if (isYamlName(file)) return describeWorkflow(file, flags);
  const exports = await loadExports(file);
  if (isThreads(exports.made) || protocolOf(exports.made)?.kind === "role") {
    const { makeTeam, setup } = threadSettings(exports);
    const team = await makeTeam();
    return { kind: "chat", caps: setup.budget ?? team[protocol].execution().run.ledger.caps };
  }
  return describeLoaded(toLoaded(file, exports));
}

/** The message, and the line of the user's code that has thrown. */
export function describeLoadError(error: unknown): string {
  const frames = causeChain(error).at(-1)?.stack?.split("\n") ?? [];
  const own = frames.find(
    (line) => /^\s+at /.test(line) && line.includes(process.cwd()) && !/node_modules|[\\/]dist[\\/]/.test(line),
  );
  return shortenUserFolders([messageOf(error), own?.replace("file://", "") ?? []].flat().join("\n"));
}

/** How a module's team, role or `Threads` runs an exchange. */
export function threadSettings({ default: exported, made }: Awaited<ReturnType<typeof loadExports>>): RunnerSettings {
  return (isThreads(made) ? made : new Threads(exported as TeamSource))[settingsKey];
}

function isThreads(value: unknown): value is Threads {
  return settingsKey in Object(value);
}

function describeLoaded(loaded: Loaded): Target {
  const { idea } = loaded;
  if ("team" in loaded) return { kind: "team", idea, caps: loaded.team[protocol].execution().run.ledger.caps };
  if ("workflow" in loaded) return { kind: "workflow", idea, instruction: loaded.workflow.instruction };
  return { kind: "graph", idea, schema: formSchema(graphTraits(loaded.graph).inputSchema()) };
}

function formSchema(schema: z.ZodType | undefined): Target["schema"] {
  try {
    return schema && { ...toDetailedSchema(schema) };
  } catch {
    // It has a type that JSON lacks. The form is then one box of JSON.
    return undefined;
  }
}

/** A variable with no value is no mistake here, since the form asks for it. */
async function describeWorkflow(file: string, flags: LoadFlags): Promise<Target> {
  const { findings, instruction } = await openWorkflow(file, flags);
  const errors = findings.filter(({ severity }) => severity === "error");
  const missing = errors.flatMap(({ message }) => /the variable (\w+) is not defined/.exec(message)?.[1] ?? []);
  if (missing.length < errors.length) throwIfInvalid(file, findings);
  return { kind: "workflow", instruction: instruction(), variables: listVariables(file, flags, missing) };
}

/** Call it only after a load, which limits what aliases may expand to. */
function readContent(file: string): unknown {
  return parseYamlFile(file, "workflow").document.toJS({ maxAliasCount: -1 });
}

function fieldOf(map: unknown, name: string): unknown {
  return Object.entries(Object(map)).find(([key]) => key.toLowerCase() === name)?.[1];
}

/** `missing` may have names from the files of its subgraphs. */
function listVariables(file: string, flags: LoadFlags, missing: readonly string[]): VariableView[] {
  const content = readContent(file);
  const own = new Map(Object.entries(Object(fieldOf(content, "vars"))));
  const used = [...JSON.stringify(content).matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name as string);
  const environment = variables({ keepEmpty: true });
  return [...new Set([...missing, ...own.keys(), ...used])].map((name): VariableView => {
    const value = own.get(name);
    if (missing.includes(name)) return { name, isSecret: isSecretName(name) };
    if (!own.has(name) || flags.var?.some((pair) => pair.startsWith(`${name}=`)))
      return { name, from: "outside", isSecret: holdsSecret(name, environment(name)) || /api_?key$/i.test(name) };
    const isSecret = holdsSecret(name, value);
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return { name, from: "file", isSecret, default: isSecret ? undefined : text };
  });
}
