import { z } from "zod";
import { type Tool, type ToolContext, tool } from "../../../tools/tool.js";
import { TroupeError } from "../../../util/errors.js";
import { listOf } from "../../../util/validate.js";
import { functionsAdvice, type LoadContext, type NodeExecution } from "../../compiled-workflow.js";
import type { ConfigOf } from "../../file/schema.js";
import { needSandbox } from "../../nodes/python.js";
import { recordedTools, serverFor } from "./bind-mcp.js";
import type { NodeToolContext } from "./context.js";
import { builtInGroups } from "./groups.js";

type Entry = ConfigOf<"agent">["tooling"][number];

export interface Tooling {
  /** Whether a call can change or see what another node does. */
  readonly hasEffects: boolean;
  /** Starts its MCP servers, if they are not running. */
  toolsFor(execution: NodeExecution): Promise<Tool[]>;
}

const missingGroups = { video: ["concat_videos", "render_manim"], weather: ["get_city_num", "get_weather"] };
const skillTools = ["activate_skill", "read_skill_file"];
const missingTag = "lacking";
const aliases = new Map([["get_webpage_content", "read_webpage_content"]]);
const groupAliases = new Map(Object.entries({ uv: "uv_related", code: "code_executor" }));

/** The tools that a file can name. A user's tool replaces a built-in one with the same name, also in its group. */
export function toolsWith(own: readonly Tool[]): Map<string, Tool> {
  const missing = Object.entries(missingGroups).flatMap(([group, names]) =>
    names.map((name) => placeholder(name, group)),
  );
  const tools = new Map([...[...builtInGroups().values()].flat(), ...missing].map((each) => [each.name, each]));
  for (const each of own)
    tools.set(each.name, { ...each, tags: [...(tools.get(each.name)?.tags.slice(0, 1) ?? []), ...each.tags] });
  return tools;
}

/** It is offered as in ChatDev, so that a model that does not call it behaves the same. */
function placeholder(name: string, group: string): Tool {
  return tool({
    name,
    tags: [group, missingTag],
    description: `${name.replaceAll("_", " ")}.`,
    input: z.looseObject({}),
    run() {
      throw new TroupeError(
        "UNKNOWN_TOOL",
        `The model called ${name}, which Troupe does not provide. ${functionsAdvice}`,
      );
    },
  });
}

function bindFunctions(
  { tools: requested, timeout }: Extract<Entry, { type: "function" }>["config"],
  loadContext: LoadContext,
): Tool[] {
  const { report, tools } = loadContext;
  const groups = new Set([...tools.values()].flatMap(({ tags }) => tags).filter((tag) => tag !== missingTag));
  if (requested.length === 0 && !report.hasGaps(requested))
    report.error(report.at(requested), "MISSING_FIELD", "tools is empty. Name one, or take this entry of tooling out.");
  const bound = new Map<string, Tool>();
  for (const [index, entry] of requested.entries()) {
    const { name, description, parameters } =
      typeof entry === "string" ? { name: entry, description: undefined, parameters: undefined } : entry;
    const location = report.at(requested, index);
    const written = /^(.+):all$/i.exec(name)?.[1];
    const group = written && !groups.has(written) ? (groupAliases.get(written) ?? written) : written;
    const found = group
      ? [...tools.values()].filter(({ tags }) => tags.includes(group)).sort((a, b) => (a.name < b.name ? -1 : 1))
      : [tools.get(name) ?? tools.get(aliases.get(name) ?? "") ?? []].flat();
    if (found.length === 0)
      report.unknown(
        location,
        group ? "group of tools" : "tool",
        group ?? name,
        group ? groups : [...tools.keys(), ...[...groups].map((tag) => `${tag}:All`)],
        functionsAdvice,
      );
    const missing = found.filter(({ tags }) => tags.includes(missingTag)).map((each) => each.name);
    if (missing.length > 0)
      report.warn(
        location,
        "UNSUPPORTED",
        `Troupe does not provide ${listOf(missing)}, so the run fails if the model calls ${missing.length > 1 ? "one" : "it"}. ${functionsAdvice}`,
      );
    if (group && (description || parameters))
      report.error(
        location,
        "INVALID_VALUE",
        `${name} is a group, which takes no description or parameters. Name the tool itself.`,
      );
    for (const each of found) {
      const own = {
        name: group ? each.name : name,
        description: description ?? each.description,
        timeout: timeout ?? each.timeout,
      };
      bound.set(own.name, { ...each, ...own, ...(parameters && Object.keys(parameters).length > 0 && { parameters }) });
    }
  }
  return [...bound.values()];
}

function prefixed(prefix: string | undefined, each: Tool): Tool {
  const name = `${prefix ? `${prefix}_` : ""}${each.ownName ?? each.name}`;
  return { ...each, name: name.replace(/[^\w-]/g, "_").slice(0, 64) };
}

function findNameClash(tools: readonly Tool[]): string | undefined {
  const seen = new Set<string>();
  const twice = tools.find(({ name }) => seen.size === seen.add(name).size);
  return twice && `two of its tools are called "${twice.name}". Give one entry of tooling a prefix.`;
}

export function bindTooling(entries: readonly Entry[], loadContext: LoadContext): Tooling {
  const { report, checks } = loadContext;
  const parts = entries.map((entry) =>
    entry.type === "function"
      ? { tools: bindFunctions(entry.config, loadContext).map((each) => prefixed(entry.prefix, each)) }
      : { tools: [], server: serverFor(entry, loadContext), prefix: entry.prefix },
  );
  const known = parts.flatMap(({ tools }) => tools);
  const clash = findNameClash(known);
  if (clash) report.error(report.at(entries), "REPEATED_NAME", clash);
  const has = (...groups: string[]): boolean => known.some(({ tags }) => tags.some((tag) => groups.includes(tag)));
  if (has("uv_related", "code_executor")) checks.push(needSandbox);

  return {
    hasEffects:
      parts.some(({ server }) => server) || known.some(({ tags }) => !["web", "user", "utils"].includes(tags[0] ?? "")),
    async toolsFor(execution) {
      const { context, ctx } = execution;
      const { run } = context;
      const standIns = parts.some(({ server }) => server)
        ? run.services.tools.placeholdersAt?.(context.path)
        : undefined;
      const all: Tool[] = [];
      for (const { tools, server, prefix } of parts) {
        const remote = server && !standIns ? await recordedTools(server, execution) : [];
        all.push(...tools, ...remote.map((each) => prefixed(prefix, each)));
      }
      for (const each of standIns ?? [])
        if (!skillTools.includes(each.name) && !all.some(({ name }) => name === each.name))
          all.push({ ...each, repeatable: true });
      const late = findNameClash(all);
      if (late) throw new TroupeError("INVALID_GRAPH", late);
      const more: Omit<NodeToolContext, keyof ToolContext> = {
        run,
        askPerson: (question) => ctx.askPerson(question),
        warn: (message) => ctx.warn("TOOL_FAILED", message),
      };
      return all.map((each) => ({
        ...each,
        run: (args, own) => each.run(args, Object.assign(Object.create(own), more)),
      }));
    },
  };
}
