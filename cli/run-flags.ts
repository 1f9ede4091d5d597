import type { TeamRunOptions } from "../src/index.js";
import type { BudgetFlags } from "./budget.js";
import type { InspectFlags } from "./inspect.js";
import type { LoadFlags } from "./load.js";
import type { StoreFlags } from "./store.js";

export interface SandboxFlags {
  readonly allowNetwork?: boolean;
  readonly allowUnsandboxed?: boolean;
  readonly allowMcpCommands?: boolean;
}

export interface RunFlags extends LoadFlags, InspectFlags, StoreFlags, SandboxFlags, BudgetFlags {
  readonly inspect?: boolean;
  readonly nRound?: number;
  readonly maxSteps?: number;
  readonly sendTo?: string[];
  readonly recoverPath?: string;
  readonly storage?: string | false;
  readonly workspace?: string;
  readonly json?: boolean;
}

export function sandboxConfig(flags: SandboxFlags): TeamRunOptions["config"] {
  const sandbox = {
    allow_network: flags.allowNetwork,
    allow_unsandboxed: flags.allowUnsandboxed,
    allow_mcp_commands: flags.allowMcpCommands,
  };
  return Object.values(sandbox).some(Boolean) ? { sandbox } : undefined;
}
