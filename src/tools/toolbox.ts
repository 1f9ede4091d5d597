import { z } from "zod";
import type { Layer } from "../config/layer.js";
import { addMcpSecrets } from "../config/mcp-secrets.js";
import type { Run } from "../run/run.js";
import { TroupeError } from "../util/errors.js";
import { didYouMean, listOf } from "../util/validate.js";
import { builtInTools } from "./built-in.js";
import type { McpConnection } from "./mcp.js";
import { createMcpServer, findSettingsProblem, isMcpServer, type McpServer, toolNamePrefix } from "./mcp-server.js";
import { defaultRegistry, type ToolRegistry } from "./registry.js";
import { type Tool, toolSchema } from "./tool.js";

/** A tool, an MCP server, the name of either, a tag, or `"<all>"`. */
export type ToolChoice = Tool | McpServer | string;

export const toolChoicesSchema = z.array(
  z.union([z.string(), toolSchema, z.custom<McpServer>(isMcpServer)], "expected a name, a tool() or an mcpServer()"),
  'expected a list, such as ["<all>"]',
);

export interface ToolSelection {
  readonly tools: ReadonlyMap<string, Tool>;
  /** The tools that were chosen individually. They are always offered, however many there are. */
  readonly named: ReadonlySet<Tool>;
  /** Whether an MCP server has changed its tools since, so that the same choices may now give more. */
  isStale?(): boolean;
}

const all = "<all>";

export function choiceName(choice: ToolChoice): string {
  return typeof choice === "string" ? choice : choice.name;
}

/** Resolves tool choices for one run, and keeps its MCP servers running until it stops. */
export class Toolbox {
  registry: ToolRegistry = defaultRegistry;
  readonly #run: Run;
  readonly #configured: () => Layer["mcpServers"];
  readonly #connected = new Map<string, Promise<McpConnection | undefined>>();
  #changes = 0;

  constructor(run: Run, configured: () => Layer["mcpServers"]) {
    this.#run = run;
    this.#configured = configured;
  }

  /** Throws for any invalid choice that can be detected without starting a server. */
  check(choices: readonly ToolChoice[]): void {
    for (const choice of choices) {
      if (typeof choice !== "string") continue;
      const found = this.#serversFor(choice).length + matching(choice, this.#local).length;
      if (found === 0 && choice !== all) throw this.#unknown(choice, this.#local);
    }
  }

  async select(choices: readonly ToolChoice[]): Promise<ToolSelection> {
    this.check(choices);
    const changes = this.#changes;
    const groups = await Promise.all(choices.map((choice) => this.#resolve(choice)));
    const tools = new Map<string, Tool>();
    for (const tool of groups.flat()) {
      if ((tools.get(tool.name) ?? tool) !== tool)
        throw new TroupeError("INVALID_ARGUMENT", `Two of the chosen tools are called "${tool.name}". Rename one.`);
      tools.set(tool.name, tool);
    }
    const named = new Set(choices.flatMap((choice) => tools.get(choiceName(choice)) ?? []));
    return { tools, named, isStale: () => this.#changes !== changes };
  }

  /** A registered tool overrides a built-in one with the same name. */
  get #local(): Tool[] {
    return [...new Map([...builtInTools(), ...this.registry.tools].map((tool) => [tool.name, tool])).values()];
  }

  async #resolve(choice: ToolChoice): Promise<Tool[]> {
    if (typeof choice !== "string") return isMcpServer(choice) ? this.#toolsOf(choice) : [choice];
    const remote = (await Promise.all(this.#serversFor(choice).map((server) => this.#toolsOf(server)))).flat();
    // "<all>" excludes the built-in tools: file access and running code must be chosen by name or tag.
    if (choice === all) return [...this.registry.tools, ...remote];
    const known = [...this.#local, ...remote];
    const found = matching(choice, known);
    if (found.length > 0 || this.#configured().has(choice)) return found;
    throw this.#unknown(choice, known);
  }

  #serversFor(choice: string): McpServer[] {
    return [...this.#configured()].flatMap(([name, { origin, settings, error }]) => {
      if (choice !== all && choice !== name && !choice.startsWith(toolNamePrefix(name))) return [];
      if (error) throw error;
      const problem = findSettingsProblem(settings);
      if (problem) throw new TroupeError("INVALID_CONFIG", `${origin}: the MCP server ${name} ${problem}`);
      return [createMcpServer(name, settings)];
    });
  }

  async #toolsOf(server: McpServer): Promise<Tool[]> {
    return (await this.#connect(server))?.tools() ?? [];
  }

  #connect(server: McpServer): Promise<McpConnection | undefined> {
    const run = this.#run;
    const key = JSON.stringify([server.name, server.settings]);
    const known = this.#connected.get(key);
    if (known) return known;
    addMcpSecrets(server.settings, run.secrets);
    const connection: Promise<McpConnection | undefined> = import("./mcp.js").then(({ McpConnection }) =>
      // The run may have stopped while the client was loading.
      this.#connected.get(key) === connection ? new McpConnection(server, run, () => this.#changes++) : undefined,
    );
    this.#connected.set(key, connection);
    run.onStop(() => this.#connected.delete(key));
    return connection;
  }

  #unknown(choice: string, known: Tool[]): TroupeError {
    const names = known.map(({ name }) => name);
    const tags = new Set([...known.flatMap((tool) => tool.tags), ...this.#configured().keys(), all]);
    return new TroupeError(
      "UNKNOWN_TOOL",
      `There is no tool or tag "${choice}".${didYouMean(choice, [...names, ...tags])} Tools: ${listOf(names, 200)}. Tags: ${listOf(tags)}.`,
    );
  }
}

function matching(choice: string, tools: Tool[]): Tool[] {
  const named = tools.filter(({ name }) => name === choice);
  return named.length > 0 ? named : tools.filter(({ tags }) => tags.includes(choice));
}
