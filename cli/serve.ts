import { hash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { parse, relative } from "node:path";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { getRequestListener } from "@hono/node-server";
import type * as Stdio from "@modelcontextprotocol/server/stdio";
import { isThreads } from "../src/cluster/served-threads.js";
import { isLoopback, localUser } from "../src/server/access.js";
import { Service } from "../src/server/core/service.js";
import { type ServedSource, toThreads } from "../src/server/core/source.js";
import { handlerOf, recover } from "../src/server/handler.js";
import { type HandlerOptions, toSettings } from "../src/server/options.js";
import { createMcpServer, loadMcpSdk } from "../src/server/protocols/mcp.js";
import { sqliteStore } from "../src/stores/index.js";
import type { Threads } from "../src/threads/threads.js";
import { messageOf, toStopReason } from "../src/util/errors.js";
import { loadOptional } from "../src/util/optional.js";
import { type BudgetFlags, toCaps } from "./budget.js";
import { type LoadFlags, loadServableWithExports } from "./load.js";
import { nextSignal } from "./next-signal.js";
import { printResult, reserveStandardOutput, say, usageError } from "./print.js";
import { type SandboxFlags, sandboxConfig } from "./run-flags.js";
import { openStoreFlag, type StoreFlags } from "./store.js";

interface ServeFlags extends BudgetFlags, LoadFlags, StoreFlags, SandboxFlags {
  readonly port: number;
  readonly host: string;
  readonly token?: string;
  readonly stdio?: boolean;
  readonly role?: string[];
}

/** How long a stop waits for the exchanges that are under way, in seconds. Docker kills after 10. */
const stopTimeout = 8;

/** `troupe serve`. Returns the exit code. */
export async function serve(file: string, flags: ServeFlags): Promise<number> {
  const writeOutput = process.stdout.write.bind(process.stdout);
  reserveStandardOutput();
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!toStopReason(error)) throw error;
  });
  const { servable, exports } = await loadServableWithExports(file, flags);
  const threads = await openThreads(servable as ServedSource, file, flags);
  const options = withFlags(Object(exports).serveOptions ?? {}, flags);
  const service = new Service(threads, toSettings(options, `${file}: its export serveOptions`), toCaps(flags));
  // So that a mistake in the team or the store shows now, and not at the first request.
  await Promise.all([service.team(), threads.get("start", { exchanges: 0 })]);
  return flags.stdio ? serveStdio(service, writeOutput) : serveHttp(service, file, flags);
}

async function openThreads(source: ServedSource, file: string, flags: ServeFlags): Promise<Threads> {
  const config = sandboxConfig(flags);
  if (isThreads(source)) {
    if (config || (flags.store && flags.store !== process.env.TROUPE_STORE))
      throw usageError(
        `${file} exports Threads, so set the store and the sandbox in their options, and not by a flag.`,
      );
    return source;
  }
  // One for each file, since another team must not carry on these threads.
  const { dir, name } = parse(relative(".", file));
  const path = `storage/serve-${`${dir}/${name}`.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-/, "")}.db`;
  return toThreads(source, { store: (await openStoreFlag(flags, { create: true })) ?? sqliteStore(path), config });
}

function withFlags(options: HandlerOptions, { token, role }: ServeFlags): HandlerOptions {
  const merged = { ...options, roles: role ?? options.roles };
  if (token === undefined) return merged;
  if (!/^[\x21-\x7e]+$/.test(token)) throw usageError("The token must not be empty, and must be ASCII with no spaces.");
  if (options.authenticate) throw usageError("The file has its own authenticate. Leave out --token and TROUPE_TOKEN.");
  const digest = (text: string): Buffer => hash("sha256", text, "buffer");
  const authenticate: HandlerOptions["authenticate"] = ({ headers }) => {
    const [, given = ""] = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "") ?? [];
    return timingSafeEqual(digest(given), digest(token)) ? localUser : undefined;
  };
  return { ...merged, authenticate };
}

async function serveHttp(service: Service, file: string, { host, port }: ServeFlags): Promise<number> {
  if (!isLoopback(host) && !service.settings.authenticate) {
    const remedy = "Give --token, or export serveOptions with an authenticate function.";
    throw usageError(`On ${host}, anyone who can reach this machine could use the team. ${remedy}`);
  }
  // By default V8 lets its heap grow to several times what is in use, and many open streams make garbage quickly.
  setFlagsFromString("--heap-growing-percent=20");
  const server = createServer(getRequestListener(handlerOf(service), { overrideGlobalObjects: false }));
  try {
    await once(server.listen({ port, host, backlog: 4096 }), "listening");
  } catch (error) {
    throw usageError(`Cannot listen on ${host}, port ${port} (${messageOf(error)}). Choose another with --port.`);
  }
  const stopped = nextSignal();
  const url = `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  say(`Serving ${file}: /api/chat for useChat, /agui for AG-UI, /v1 for OpenAI's clients and /mcp for MCP.`, "green");
  printResult(url);
  recoverInBackground(service);

  await stopped;
  const closed = once(server.close(), "close");
  await drain(service);
  // The last events are still on their way.
  const idle = setInterval(() => server.closeIdleConnections(), 20);
  await Promise.race([closed, sleep(1000)]);
  clearInterval(idle);
  return 0;
}

/** Whoever can start the process is its user, so there is no authentication. */
async function serveStdio(service: Service, write: typeof process.stdout.write): Promise<number> {
  const sdk = loadMcpSdk();
  const { serveStdio, StdioServerTransport } = loadOptional<typeof Stdio>(
    "@modelcontextprotocol/server/stdio",
    "Serving MCP",
  );
  const output = new Writable({ write: (chunk, _, done) => void write(chunk, done) });
  serveStdio(() => createMcpServer(sdk, service, localUser), {
    transport: new StdioServerTransport(process.stdin, output),
    onerror: (error) => service.report(error),
  });
  recoverInBackground(service);
  await Promise.race([nextSignal(), once(process.stdin, "end")]);
  await drain(service);
  return 0;
}

function recoverInBackground(service: Service): void {
  recover(service).then(
    (count) => count > 0 && say(`Resuming ${count} interrupted ${count === 1 ? "exchange" : "exchanges"}.`),
    (error) => service.report(error),
  );
}

/** What is left is not cancelled, so the next start carries it on. */
async function drain(service: Service): Promise<void> {
  const closed = service.close().then(() => true);
  if (await Promise.race([closed, sleep(100)])) return;
  say(`Waiting up to ${stopTimeout} s for the exchanges that are under way. Press Ctrl-C again to exit at once.`);
  if (!(await Promise.race([closed, sleep(stopTimeout * 1000)]))) say("The next start resumes the rest.");
}
