import type { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import type { CallToolResult } from "@modelcontextprotocol/client";
import pidtree from "pidtree";
import { z } from "zod";
import type { Run } from "../run/run.js";
import { stringifyMarked } from "../structured/big-integers.js";
import { causeChain, messageOf, TroupeError } from "../util/errors.js";
import { isRecord, tryJson } from "../util/json.js";
import { lazy } from "../util/optional.js";
import { publicUrl } from "../util/secrets.js";
import { takeEnd, takeStart } from "../util/text.js";
import { didYouMean, listOf } from "../util/validate.js";
import { Client, SSEClientTransport, StdioClientTransport, StreamableHTTPClientTransport } from "./mcp-sdk.js";
import { formatInstructions, type McpServer, qualifiedToolName } from "./mcp-server.js";
import { exactContentKey, type McpTransport, transportFor } from "./mcp-transport.js";
import { type Tool, type ToolContext, toolDefaults } from "./tool.js";

const { version } = lazy.manifest();
const anyArguments = z.record(z.string(), z.unknown());
const maxTimerMs = 2 ** 31 - 1;
const closeTimeout = 2000;
const sseStartTimeout = 10_000;
const maxInstructionChars = 4000;
/** How a server that speaks only the older HTTP+SSE answers a request of streamable HTTP. */
const notStreamable = [400, 404, 405];

/** One run's connection to an MCP server. If the server goes away, the next call reconnects. */
export class McpConnection {
  readonly #server: McpServer;
  readonly #run: Run;
  #client: Promise<Client> | undefined;
  #tools: Promise<Tool[]> | undefined;
  /** A tool that the server takes off its list stays, and the server answers a call of it. */
  readonly #known = new Map<string, Tool>();
  #firstNames: string[] | undefined;
  readonly #onChange: () => void;
  #hasStopped = false;
  /** The end of the server's standard error, for error messages. */
  #stderr = "";

  /** `onChange` is called when the server says that its tools have changed. */
  constructor(server: McpServer, run: Run, onChange: () => void) {
    this.#onChange = onChange;
    this.#server = server;
    this.#run = run;
    run.onStop(() => {
      this.#hasStopped = true;
    });
  }

  tools(): Promise<Tool[]> {
    this.#tools ??= this.#list().then(
      (tools) => {
        for (const tool of tools) this.#known.set(tool.name, tool);
        return [...this.#known.values()];
      },
      (error) => {
        if (this.#known.size === 0 || this.#run.signal.aborted) throw error;
        this.#run.reporter.warn({}, "TOOL_FAILED", `${messageOf(error)} Its earlier list is used.`);
        return [...this.#known.values()];
      },
    );
    return this.#tools;
  }

  async #list(): Promise<Tool[]> {
    const { name: server, settings } = this.#server;
    const client = await this.#connected();
    const { tools } = await client.listTools(undefined, this.#limits).catch((error) => {
      throw this.#failure("did not list its tools", error);
    });
    this.#firstNames ??= tools.map(({ name }) => name);
    const names = this.#firstNames;
    const said = takeStart(client.getInstructions()?.trim() ?? "", maxInstructionChars);
    const instructions = said ? formatInstructions(server, said) : undefined;
    const appliesTo = (key: "approval" | "repeatable"): ((name: string) => boolean) => {
      const chosen = settings[key] ?? false;
      if (typeof chosen === "boolean") return () => chosen;
      // A typo here would let a call run without approval.
      const unknown = chosen.find((name) => !names.includes(name));
      if (unknown === undefined) return (name) => chosen.includes(name);
      const what = `The MCP server ${server} has no tool "${unknown}", which its ${key} names.`;
      throw new TroupeError("UNKNOWN_TOOL", `${what}${didYouMean(unknown, names)} It has ${listOf(names)}.`);
    };
    const [needsApproval, isRepeatable] = [appliesTo("approval"), appliesTo("repeatable")];
    return tools.map(({ name, title, description, inputSchema: { $schema: _, ...parameters } }) => ({
      ...toolDefaults,
      name: qualifiedToolName(server, name),
      ownName: name,
      description: description || title || name,
      parameters,
      // The server validates the arguments, and its error goes back to the model.
      input: anyArguments,
      tags: [server],
      instructions,
      // A tool that came later could not be in the user's list.
      approval: needsApproval(name) || (Array.isArray(settings.approval) && !names.includes(name)),
      repeatable: isRepeatable(name),
      timeout: settings.timeout ?? toolDefaults.timeout,
      run: (args: Record<string, unknown>, ctx: ToolContext) => this.#call(name, args, ctx),
    }));
  }

  get #limits(): { signal: AbortSignal; timeout: number } {
    return {
      signal: this.#run.signal,
      timeout: Math.max(this.#server.settings.timeout ?? 0, toolDefaults.timeout) * 1000,
    };
  }

  async #call(name: string, args: Record<string, unknown>, ctx: ToolContext): Promise<unknown> {
    const connecting = this.#connected();
    const client = await connecting;
    const request = {
      name,
      arguments: JSON.parse(stringifyMarked(args)),
      _meta: { "troupe/idempotency-key": ctx.key },
    };
    const result = await client.callTool(request, { signal: ctx.signal, timeout: maxTimerMs }).catch((error) => {
      // A JSON-RPC error is the server's own answer.
      const isAnswer = typeof error?.code === "number" && error.code < 0;
      if (isAnswer && error.data) throw new Error(`${error.message} ${JSON.stringify(error.data)}`, { cause: error });
      if (isAnswer || ctx.signal.aborted) throw error;
      // The session may have expired. The next call opens a new one, and calls in flight keep this one.
      if (this.#server.settings.url && this.#client === connecting) this.#client = undefined;
      throw new Error(`${messageOf(error)}. The call may or may not have taken effect.`, { cause: error });
    });
    const texts = await Promise.all(result.content.map((block, index) => contentToText(block, index, ctx)));
    const data = result._meta?.[exactContentKey] ?? result.structuredContent;
    const isNew = data !== undefined && !repeatsData(texts, result.structuredContent);
    const text = [...texts, isNew ? JSON.stringify(data) : ""].filter(Boolean).join("\n");
    if (result.isError) throw new TroupeError("TOOL_FAILED", text || "The server gave no reason.");
    return texts.some(Boolean) ? text : data;
  }

  #connected(): Promise<Client> {
    if (this.#hasStopped)
      throw new TroupeError("MCP_FAILED", `The MCP server ${this.#server.name} has stopped with its run.`);
    this.#client ??= this.#connect();
    return this.#client;
  }

  async #connect(): Promise<Client> {
    const { settings } = this.#server;
    const { command, url } = settings;
    try {
      return await this.#open(transportFor(settings)).catch((error) => {
        if (!causeChain(error).some((link) => notStreamable.includes(Object(link).status))) throw error;
        // If that fails too, the first error says more.
        return this.#open(transportFor({ ...settings, type: "sse" })).catch(() => Promise.reject(error));
      });
    } catch (error) {
      throw this.#failure(url ? `cannot be reached at ${publicUrl(url)}` : `did not start with "${command}"`, error);
    }
  }

  async #open(transport: McpTransport): Promise<Client> {
    if (transport instanceof StdioClientTransport) {
      (transport.stderr as Readable | null)?.setEncoding("utf8").on("data", (text) => {
        this.#stderr = takeEnd(this.#run.secrets.scrub(this.#stderr + text), 4000);
      });
    }
    const isStreamable = transport instanceof StreamableHTTPClientTransport;
    const onChanged = (): void => {
      this.#tools = undefined;
      this.#onChange();
    };
    const client = new Client(
      { name: "troupe", version },
      {
        // Negotiating the protocol version would start a stdio server twice.
        versionNegotiation: { mode: isStreamable ? "auto" : "legacy" },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    this.#run.onStop(() => disconnect(client, transport));
    const connecting = client.connect(transport, this.#limits);
    await (transport instanceof SSEClientTransport ? this.#startSse(transport, connecting) : connecting);
    client.onclose = () => {
      if (transport instanceof StdioClientTransport) this.#client = undefined;
    };
    return client;
  }

  /** The SDK would wait for ever for the stream's first event, and would go on reconnecting after a failure. */
  async #startSse(transport: SSEClientTransport, connecting: Promise<void>): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      const limit = Math.max((this.#server.settings.timeout ?? 0) * 1000, sseStartTimeout);
      timer = setTimeout(() => reject(new Error(`no answer within ${limit / 1000} s`)), limit);
    });
    try {
      await this.#run.cancellation.unlessAborted(Promise.race([connecting, late]));
    } catch (error) {
      await transport.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  #failure(what: string, error: unknown): unknown {
    if (this.#run.signal.aborted) return this.#run.signal.reason;
    const { name, settings } = this.#server;
    const scrub = (text: string): string => this.#run.secrets.scrub(text).trim();
    const reason = takeStart(scrub(messageOf(causeChain(error).at(-1) ?? error)), 300);
    const said = this.#stderr.trim() === "" ? "" : ` It said:\n${takeEnd(scrub(this.#stderr), 1000)}`;
    const isOneString = /ENOENT/.test(reason) && settings.command?.includes(" ");
    const remedy = isOneString
      ? "command is the program alone: put the rest under args."
      : `Check its ${settings.url ? "url and headers" : "command, args, cwd and env"}.`;
    return new TroupeError("MCP_FAILED", `The MCP server ${name} ${what} (${reason}). ${remedy}${said}`);
  }
}

async function disconnect(client: Client, transport: McpTransport): Promise<void> {
  let descendants: number[] = [];
  if (transport instanceof StreamableHTTPClientTransport) {
    const timer = setTimeout(() => void client.close(), closeTimeout);
    await transport.terminateSession().catch(() => {});
    clearTimeout(timer);
  } else if (transport instanceof StdioClientTransport && transport.pid)
    descendants = await pidtree(transport.pid).catch(() => []);
  await client.close();
  await transport.close();
  // The SDK ends only the process that it started, which may be a launcher such as npx.
  for (const pid of descendants) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It has ended by itself, as most do.
    }
  }
}

/** Whether a result's text only repeats its structured content. Python servers put a plain value under "result". */
function repeatsData(texts: string[], data: unknown): boolean {
  const forms = [data, ...(isRecord(data) && Object.keys(data).join() === "result" ? [data.result] : [])];
  const values = texts.map((text) => tryJson(text));
  const said = [...texts, ...values, texts, values];
  return texts.some(Boolean) && forms.some((form) => said.some((each) => isDeepStrictEqual(each, form)));
}

/** A model is given text. Anything else is saved in the workspace, and the model is told where. */
async function contentToText(
  block: CallToolResult["content"][number],
  index: number,
  ctx: ToolContext,
): Promise<string> {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[${block.name}: ${block.uri}]`;
  const item = block.type === "resource" ? block.resource : block;
  if ("text" in item) return item.text;
  const suffix = /^\w+\/(?:x-)?([a-z\d]{1,8})\b/.exec(item.mimeType ?? "")?.[1] ?? "bin";
  const path = `mcp/${ctx.key.slice(0, 8)}-${index + 1}.${suffix}`;
  await ctx.files.write(path, Buffer.from("data" in item ? item.data : item.blob, "base64"));
  return `[${item.mimeType ?? "A file"}, saved as ${path}]`;
}
