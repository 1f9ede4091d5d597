import { type Command, InvalidArgumentError, Option } from "commander";

export function numberParser(pattern: RegExp, expected: string): (text: string) => number {
  return (text) => {
    const value = Number(text.replace("$", ""));
    if (pattern.test(text.trim()) && value <= Number.MAX_SAFE_INTEGER) return value;
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };
}

export const positiveInteger = (example: number): ((text: string) => number) =>
  numberParser(/^[1-9]\d*$/, `a whole number, such as ${example}`);
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const secondsPerUnit = { s: 1, m: 60, h: 3600, d: 86_400 };

export function seconds(text: string): number {
  if (/^forever$/i.test(text.trim())) return Infinity;
  const [, count, unit] = /^(\d+\.?\d*)\s*([smhd])$/.exec(text.trim().toLowerCase()) ?? [];
  if (count) return Number(count) * secondsPerUnit[unit as keyof typeof secondsPerUnit];
  throw new InvalidArgumentError("Expected a time with its unit, such as 30s, 10m, 12h or 7d.");
}

// Flags that several commands take.
export const varFlag = [
  "--var <NAME=VALUE>",
  "for a workflow: the value of a variable; may be repeated",
  collect,
] as const;
export const functionsFlag = [
  "--functions <module>",
  "for a workflow: a module that exports tools, conditions or processors",
] as const;
export const roundsFlag = [
  "--n-round <rounds>",
  "the maximum number of rounds; in a workflow, for each loop (default: 100 at most)",
  numberParser(/^\d+$/, "a whole number, such as 5"),
] as const;
export const stepsFlag = [
  "--max-steps <steps>",
  "for a StateGraph: the maximum number of node runs",
  positiveInteger(50),
] as const;
export const sendToFlag = ["--send-to <address...>", "who gets the idea (default: everyone)"] as const;
export const networkFlag = ["--allow-network", "let sandboxed code reach the network"] as const;
export const unsandboxedFlag = [
  "--allow-unsandboxed",
  "run model-written code even where there is no sandbox",
] as const;
export const mcpFlag = [
  "--allow-mcp-commands",
  "let a workflow start the local MCP servers that it names, outside the sandbox",
] as const;
export const portFlag = [
  "--port <port>",
  "the inspector's port (default: any that is free)",
  numberParser(/^\d{1,5}$/, "a port, such as 8080"),
] as const;
export const noOpenFlag = ["--no-open", "print the inspector's link, and open no browser"] as const;
export const jsonFlag = ["--json", "print the result as one JSON object"] as const;
export const queueFlag = [
  "--queue <name>",
  "the queue, if several kinds of run share one Valkey (default: troupe)",
] as const;
export const storeOption = (): Option =>
  new Option("--store <url>", "the database that has the runs: sqlite:PATH, or postgres://...").env("TROUPE_STORE");
export const redisOption = (): Option =>
  new Option("--redis <url>", "the address of Valkey or Redis").env("TROUPE_REDIS");

/** Adds the three caps of a budget. `scope` says what they cap, such as "the whole run". */
export function addBudgetFlags(command: Command, scope = "the whole run"): Command {
  const dollars = numberParser(/^\$?(\d+\.?\d*|\.\d+)$/, "an amount in dollars, such as 2.50");
  return command
    .option("--investment <dollars>", `the budget of ${scope}`, dollars)
    .option("--max-tokens <tokens>", `the maximum tokens of ${scope}`, positiveInteger(100_000))
    .option("--max-calls <calls>", `the maximum model calls of ${scope}`, positiveInteger(50));
}
