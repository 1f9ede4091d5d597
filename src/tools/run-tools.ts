import type { Layer } from "../config/layer.js";
import type { Run } from "../run/run.js";
import { builtInTools, runsCode } from "./built-in.js";
import type { ToolRegistry } from "./registry.js";
import type { SandboxService } from "./run-sandbox.js";
import { type WorkspaceService, warnIfExposed } from "./run-workspace.js";
import type { Tool } from "./tool.js";
import { Toolbox, type ToolChoice, type ToolSelection } from "./toolbox.js";

export interface ToolService {
  registry: ToolRegistry;
  /** Raises every mistake that can be found without starting a server. */
  check(choices: readonly ToolChoice[]): void;
  select(choices: readonly ToolChoice[]): Promise<ToolSelection>;
  /** Present if no server is started: the tools that take the place of the servers' in the step at `path`. */
  placeholdersAt?(path: string): Tool[];
}

interface Needed {
  readonly workspace: WorkspaceService;
  readonly sandbox: SandboxService;
}

/** A run's tools, with their servers started and the sandbox open, so that what they lack is known before a model is paid. */
export class RunTools extends Toolbox implements ToolService {
  readonly #run: Run;
  readonly #services: Needed;

  constructor(run: Run, services: Needed, servers: () => Layer["mcpServers"]) {
    super(run, servers);
    this.#run = run;
    this.#services = services;
  }

  override async select(choices: readonly ToolChoice[]): Promise<ToolSelection> {
    if (!this.#run.isRunning) {
      // Outside a run, only check the names. Nothing would shut the MCP servers down.
      this.check(choices);
      return { tools: new Map(), named: new Set() };
    }
    const selection = await super.select(choices);
    const tools = [...selection.tools.values()];
    if (tools.some((tool) => builtInTools().includes(tool))) warnIfExposed(this.#run, this.#services.workspace);
    if (tools.some(runsCode)) await this.#services.sandbox.open();
    return selection;
  }
}
