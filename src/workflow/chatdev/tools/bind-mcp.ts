import { basename } from "node:path";
import PQueue from "p-queue";
import { z } from "zod";
import { addMcpSecrets } from "../../../config/mcp-secrets.js";
import type { McpSettings } from "../../../config/schema.js";
import type { GraphContext } from "../../../graph/graph-context.js";
import { hasConsent } from "../../../human/consent.js";
import { createMcpServer, type McpServer } from "../../../tools/mcp-server.js";
import { type Tool, tool } from "../../../tools/tool.js";
import { TroupeError } from "../../../util/errors.js";
import type { LoadContext, NodeExecution } from "../../compiled-workflow.js";
import { entriesOf } from "../../file/item.js";
import type { ConfigOf } from "../../file/schema.js";
import { guardKeys } from "../../nodes/model.js";
import { maxTextLength, toolError } from "./context.js";

type Entry = Exclude<ConfigOf<"agent">["tooling"][number], { type: "function" }>;
type Command = Extract<Entry, { type: "mcp_local" }>["config"];

const withoutEffect = ["cache_ttl", "tool_sources", "startup_timeout", "wait_for_log"];
const listedSchema = z.array(z.object({ name: z.string(), ownName: z.string().optional() }));
const consents = {};
const serverQueues = {};

export function serverFor({ type, config }: Entry, { report, checks, scrub }: LoadContext): McpServer {
  for (const [key, value] of Object.entries(config)) {
    if (withoutEffect.includes(key) && value && String(value) !== "")
      report.warn(report.at(config, key), "UNSUPPORTED", `${key} has no effect, as in ChatDev. Take it out.`);
  }
  let server: McpServer;
  if (type === "mcp_remote") {
    const { server: url, headers, timeout } = config;
    const address = report.at(config, "server");
    const parsed = URL.parse(url);
    if (!/^https?:$/.test(parsed?.protocol ?? ""))
      report.error(address, "INVALID_VALUE", "server is not an http or https address. Correct it.");
    const sent = [address.item, ...(headers ? entriesOf(report.at(config, "headers").item).values() : [])];
    for (const item of sent) guardKeys({ ...address, item }, address, url, report);
    server = createMcpServer(parsed?.host ?? "", { url, headers, timeout });
  } else {
    const { command, args, cwd, env, inherit_env } = config;
    const settings = { command, args, cwd, env: { ...(inherit_env && (process.env as McpSettings["env"])), ...env } };
    server = createMcpServer(
      basename(args.findLast((arg) => /^[\w@./-]*mcp[\w@./-]*$/i.test(arg)) ?? command),
      settings,
    );
    const line = scrub(commandLine(config));
    report.warn(
      report.at(config, "command"),
      "NEEDS_CONSENT",
      `with your consent, it runs this command outside the sandbox: ${line}`,
    );
    // With placeholders for its tools, the server is not started.
    checks.push(
      (context) => context.run.isRunning && !context.run.services.tools.placeholdersAt && assertConsent(line, context),
    );
  }
  checks.push(({ run }) => addMcpSecrets(server.settings, run.secrets));
  return server;
}

/** A server's tools as they were when the execution began, since their names are in the hash of each request. */
export async function recordedTools(server: McpServer, { context, record }: NodeExecution): Promise<Tool[]> {
  const current = new Map((await currentTools(server, context)).map((each) => [each.name, each]));
  const name = `tools ${context.run.secrets.hashOf(server.name)}`;
  const listed = record(name, listedSchema, () =>
    [...current.values()].map(({ name, ownName }) => ({ name, ownName })),
  );
  return listed.map(({ name, ownName }) => current.get(name) ?? { ...removedTool(name), ownName });
}

function removedTool(name: string): Tool {
  const description = "Its server no longer has this tool.";
  return tool({ name, description, input: z.looseObject({}), run: () => Promise.reject(toolError(description)) });
}

/** As in ChatDev, a call may be repeated to poll, and a local server is given one at a time. */
async function currentTools(server: McpServer, context: GraphContext): Promise<Tool[]> {
  const { tools } = await context.run.services.tools.select([server]);
  const all = [...tools.values()].map((each) => ({ ...each, repeatable: true, maxOutput: maxTextLength }));
  if (server.settings.url) return all;
  const known = context.stateFor(serverQueues, () => new Map<string, PQueue>());
  const key = JSON.stringify(server.settings);
  const queue = known.get(key) ?? new PQueue({ concurrency: 1 });
  known.set(key, queue);
  return all.map((each) => ({
    ...each,
    // The timeout starts when the call leaves the queue.
    timeout: Infinity,
    run: (args, ctx) =>
      queue.add(async () => {
        const signal = AbortSignal.any([ctx.signal, AbortSignal.timeout(each.timeout * 1000)]);
        return each.run(args, Object.assign(Object.create(ctx), { signal }));
      }),
  }));
}

function commandLine({ command, args, cwd, env = {} }: Command): string {
  const words = [...Object.entries(env).map((pair) => pair.join("=")), command, ...args];
  const quoted = words.map((word) => (/^[\w./:=@-]+$/.test(word) ? word : JSON.stringify(word)));
  return `${quoted.join(" ")}${cwd ? ` (in ${JSON.stringify(cwd)})` : ""}`;
}

/** The command runs outside the sandbox, so the user is shown all of it. Each is asked about once in a run. */
async function assertConsent(line: string, context: GraphContext): Promise<void> {
  const { run } = context;
  const given = context.stateFor(consents, () => new Set<string>());
  if (given.has(line)) return;
  const what = `The workflow starts an MCP server with this command, outside the sandbox and with all your rights:\n  ${line}\n`;
  if (await hasConsent(run, run.services.models.precedence.global.sandbox.allow_mcp_commands, `${what}Allow it?`))
    return void given.add(line);
  const remedy =
    'If you trust it, pass --allow-mcp-commands or put "allow_mcp_commands: true" under "sandbox:" in the config.';
  throw new TroupeError("NO_CONSENT", `${what}Nothing was started. ${remedy}`);
}
