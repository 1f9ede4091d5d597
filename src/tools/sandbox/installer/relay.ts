import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { connect as connectSecurely, rootCertificates } from "node:tls";
import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch } from "undici";
import { causeChain } from "../../../util/errors.js";
import { decodeOrigin, encodeOrigin, toDirectUrls } from "./addresses.js";
import { Credentials } from "./credentials.js";
import { findDownloads, isArchive } from "./links.js";
import { basicAuth, type InstallerSettings, type Login, splitLogin } from "./settings.js";

/**
 * An HTTP server outside the sandbox that adds the user's credentials to an installer's downloads, so that neither a
 * package's setup.py nor a project's .npmrc can leak them. It forwards only GET and HEAD, and adds credentials only to
 * requests for packages.
 */
export class Relay {
  readonly #settings: InstallerSettings;
  readonly #credentials: Credentials;
  /** Keeps other users of this machine out. */
  readonly #token = `relay-${randomBytes(16).toString("hex")}`;
  readonly #agents = new Map<string, Dispatcher>();
  readonly #tunnels = new Set<Duplex>();
  readonly #server = createServer((request, response) => {
    this.#handle(request, response).catch((error) => {
      const code = causeChain(error).flatMap((cause) => Object(cause).code ?? [])[0] ?? "Bad Gateway";
      if (response.headersSent) response.destroy();
      // Installers print a 421 with its text. They would retry a 502 without printing it.
      else response.writeHead(421, `Cannot connect (${String(code).replace(/[^\w ]/g, "")})`).end();
    });
  }).on("connect", (request, socket) => this.#tunnel(request, socket));

  private constructor(settings: InstallerSettings) {
    this.#settings = settings;
    this.#credentials = new Credentials(settings);
  }

  static async start(settings: InstallerSettings): Promise<Relay> {
    const relay = new Relay(settings);
    await once(relay.#server.listen(0, "127.0.0.1"), "listening");
    return relay;
  }

  get #host(): string {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The proxy for the installer: the user's, or this relay in front of one that needs a login. */
  get proxy(): string | undefined {
    const { proxy } = this.#settings;
    return proxy?.includes("@") ? `http://troupe:${this.#token}@${this.#host}` : proxy;
  }

  /** Rewrites each URL in a text that needs credentials, so that it points to this relay. */
  readonly toRelayUrls = (text: string): string =>
    toDirectUrls(text).replace(/\b(https?):\/\/([\w.-]+|\[[\da-f:]+\])(:\d+)?/gi, (origin) =>
      this.#credentials.forHost(URL.parse(origin)).length > 0
        ? `http://${this.#host}/${this.#token}/${encodeOrigin(origin)}`
        : origin,
    );

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    for (const tunnel of this.#tunnels) tunnel.destroy();
    await Promise.all([...this.#agents.values()].map((agent) => agent.destroy()));
  }

  #mayUseProxy({ headers }: IncomingMessage): boolean {
    return this.#settings.proxy !== undefined && headers["proxy-authorization"] === basicAuth("troupe", this.#token);
  }

  #agentFor(url: URL, login: Login | undefined): Dispatcher {
    const { logins, ca, proxy, noProxy = "", isVerified } = this.#settings;
    const tls = {
      ...(ca.length > 0 && { ca: [...rootCertificates, ...ca] }),
      cert: login?.cert,
      key: login?.key,
      rejectUnauthorized: isVerified(url),
    };
    const { address, authorization: token } = splitLogin(proxy ?? "");
    const proxied = { httpProxy: address, httpsProxy: address, noProxy, token, requestTls: tls, proxyTunnel: false };
    const key = `${url.origin} ${login && logins.indexOf(login)}`;
    const agent =
      this.#agents.get(key) ??
      (proxy ? new EnvHttpProxyAgent({ connect: tls, ...proxied }) : new Agent({ connect: tls }));
    this.#agents.set(key, agent);
    return agent;
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "", url: requestUrl = "", headers } = request;
    const [, pass, origin = "", rest = ""] = /^\/([^/]+)\/([\da-f]+)(\/.*)?$/.exec(requestUrl) ?? [];
    const isRelayed = pass === this.#token;
    const url = URL.parse(isRelayed ? decodeOrigin(origin) + rest : requestUrl);
    const isAllowed = isRelayed ? this.#credentials.forHost(url).length > 0 : this.#mayUseProxy(request);
    if (!url || !["GET", "HEAD"].includes(method) || !isAllowed) return void response.writeHead(403).end();

    // Requests for other paths on the host are sent without credentials.
    const login = isRelayed ? this.#credentials.loginFor(url) : undefined;
    const upstream = await fetch(url, {
      method,
      redirect: "manual",
      headers: {
        accept: headers.accept ?? "*/*",
        ...(login?.authorization && { authorization: login.authorization }),
        "accept-encoding": "identity",
      },
      dispatcher: this.#agentFor(url, login),
    });
    const [type, location] = [upstream.headers.get("content-type") ?? "", upstream.headers.get("location")];
    const hasArchiveName = isArchive(url.pathname);
    const mayBeText = !hasArchiveName || /json|html|xml|^text\//.test(type);
    // Drop the body of an error response, since it often quotes the credentials.
    if (!upstream.ok) await upstream.body?.cancel();
    const body = upstream.ok && mayBeText ? Buffer.from(await upstream.arrayBuffer()) : undefined;
    if ([type, location, body].some((part) => part && this.#credentials.appearIn(part))) {
      if (!upstream.bodyUsed) await upstream.body?.cancel();
      return void response.writeHead(421, "Answer withheld (it holds your credentials)").end();
    }

    const target = location ? new URL(location, url) : undefined;
    const isPage = isRelayed && /json|html/.test(type) && !hasArchiveName && !url.pathname.endsWith(".metadata");
    const page = isPage ? body?.toString() : undefined;
    if (login)
      for (const linked of target ? [target] : findDownloads(page ?? "", url)) this.#credentials.allow(linked, login);
    response.writeHead(upstream.status, {
      ...(type && { "content-type": type }),
      ...(target && { location: this.toRelayUrls(target.href) }),
    });
    if (page) response.end(this.toRelayUrls(page.replace(/(href=["']|"url":\s*")\/(?!\/)/g, `$1${url.origin}/`)));
    else if (body || !upstream.ok || !upstream.body) response.end(body);
    else await pipeline(upstream.body, response);
  }

  /** Forwards a CONNECT request to the user's proxy, with the login added. */
  #tunnel(request: IncomingMessage, socket: Duplex): void {
    socket.on("error", () => {});
    const { address, authorization } = splitLogin(this.#settings.proxy ?? "");
    if (!authorization || !this.#mayUseProxy(request)) return void socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const { protocol, hostname: host, port } = new URL(address);
    const ca = [...rootCertificates, ...this.#settings.ca];
    const proxy =
      protocol === "https:"
        ? connectSecurely({ host, port: Number(port || 443), ca })
        : connect(Number(port || 80), host);
    this.#tunnels.add(socket).add(proxy);
    proxy.write(
      `CONNECT ${request.url} HTTP/1.1\r\nHost: ${request.url}\r\nProxy-Authorization: ${authorization}\r\n\r\n`,
    );
    // Both sides notice a closed connection themselves.
    pipeline(socket, proxy, socket).catch(() => {});
  }
}
