import { z } from "zod";
import { type McpOptions, type McpSettings, mcpServerSchema } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { checkOptions } from "../util/validate.js";

/** An MCP server. Wherever tools are accepted, it means all of the server's tools. */
export interface McpServer {
  readonly name: string;
  /** @internal Not enumerable, so that printing a role shows no key. */
  readonly settings: McpSettings;
}

const optionsSchema = mcpServerSchema.extend({ name: z.string().trim().min(1) });
const maxNameLength = 64;
const brand = Symbol.for("troupe.mcpServer");

/** Declares an MCP server in code. A run starts it when its tools are needed, and stops it when the run ends. */
export function mcpServer(options: McpOptions & { readonly name: string }): McpServer {
  const { name, ...settings } = checkOptions(optionsSchema, options, "mcpServer()");
  const problem = findSettingsProblem(settings);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", `The MCP server ${name} ${problem}`);
  return createMcpServer(name, settings);
}

export function createMcpServer(name: string, settings: McpSettings): McpServer {
  return Object.defineProperties({ name }, { settings: { value: settings }, [brand]: { value: true } }) as McpServer;
}

export function isMcpServer(given: unknown): given is McpServer {
  return brand in Object(given);
}

export function findSettingsProblem({ command, url, args, env, cwd, headers }: McpSettings): string | undefined {
  if ((command === undefined) === (url === undefined)) return "needs either a command to start or a url to reach.";
  if (url === undefined) return headers && "has headers, which go with a url. For a command, use env.";
  if (args || env || cwd) return "has args, env or cwd, which go with a command. For a url, use headers.";
  return /^https?:$/.test(URL.parse(url)?.protocol ?? "")
    ? undefined
    : "has a url that does not start with http(s)://.";
}

/** A server's instructions, as a model is given them. */
export function formatInstructions(server: string, text: string): string {
  return `The MCP server ${server} says this of its tools:\n${text}`;
}

/** Whether `formatInstructions` made a text for the server that has this tool. */
export function isInstructionsFor(tool: string, text: string): boolean {
  const server = /^The MCP server (.+) says this of its tools:\n/.exec(text)?.[1];
  return server !== undefined && tool.startsWith(toolNamePrefix(server));
}

export function toolNamePrefix(server: string): string {
  return `${sanitize(server)
    .replace(/^(?=[\d-])/, "_")
    .slice(0, 24)}__`;
}

/**
 * A tool name that every model server accepts. A name that had to be changed ends in a hash, so that it stays unique.
 */
export function qualifiedToolName(server: string, tool: string): string {
  const name = toolNamePrefix(server) + sanitize(tool);
  const isUnchanged = name === `${server}__${tool}` && name.length <= maxNameLength && !/__|_$/.test(server);
  return isUnchanged ? name : `${name.slice(0, maxNameLength - 7)}_${shortHash(JSON.stringify([server, tool]), 6)}`;
}

function sanitize(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}
