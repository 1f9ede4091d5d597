import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { connect as connectSecurely, rootCertificates } from "node:tls";
import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch } from "undici";
import { causesOf } from "../../../run/errors.js";
import { decodeOrigin, direct, encodeOrigin } from "./addresses.js";
import { basic, type InstallerSettings, type Login, splitLogin } from "./settings.js";

/**
 * Adds the user's credentials to an installer's downloads, from outside the sandbox. So nothing in there has them to lose:
 * not a package's setup.py, and not a project's .npmrc. It only reads, and only from the hosts that the credentials are for.
 */
export class Relay {
  readonly #settings: InstallerSettings;
  /** Keeps other users of this machine out. */
  readonly #pass = `relay-${randomBytes(16).toString("hex")}`;
  readonly #agents = new Map<Login | undefined, Dispatcher>();
  readonly #tunnels = new Set<Duplex>();
  readonly #server = createServer((request, response) => {
    this.#answer(request, response).catch((error) => {
      const code = causesOf(error).flatMap((cause) => Object(cause).code ?? [])[0] ?? "Bad Gateway";
      if (response.headersSent) response.destroy();
      // Installers show this status as it is, and try a 502 again without showing its text.
      else response.writeHead(421, `Cannot connect (${String(code).replace(/[^\w ]/g, "")})`).end();
    });
  }).on("connect", (request, socket) => this.#tunnel(request, socket));

  private constructor(settings: InstallerSettings) {
    this.#settings = settings;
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
    return proxy && splitLogin(proxy).authorization ? `http://troupe:${this.#pass}@${this.#host}` : proxy;
  }

  /** A text in which each address that needs credentials leads here. */
  readonly through = (text: string): string =>
    direct(text).replace(/\b(https?):\/\/([\w.-]+|\[[\da-f:]+\])(:\d+)?/gi, (origin) =>
      this.#loginFor(URL.parse(origin)) ? `http://${this.#host}/${this.#pass}/${encodeOrigin(origin)}` : origin,
    );

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    for (const tunnel of this.#tunnels) tunnel.destroy();
    await Promise.all([...this.#agents.values()].map((agent) => agent.destroy()));
  }

  /** As npm and pip choose: the one with the longest path that fits, or else any for the same host. */
  #loginFor(url: URL | null): Login | undefined {
    const logins = this.#settings.logins.filter((login) => login.url.origin === url?.origin);
    const fitting = logins.filter((login) => url?.pathname.startsWith(login.url.pathname));
    return fitting.sort((a, b) => b.url.pathname.length - a.url.pathname.length)[0] ?? logins[0];
  }

  #mayUseProxy({ headers }: IncomingMessage): boolean {
    return this.#settings.proxy !== undefined && headers["proxy-authorization"] === basic("troupe", this.#pass);
  }

  #agentFor(url: URL, login: Login | undefined): Dispatcher {
    const { ca, proxy, noProxy = "", isVerified } = this.#settings;
    const tls = {
      ...(ca.length > 0 && { ca: [...rootCertificates, ...ca] }),
      cert: login?.cert,
      key: login?.key,
      rejectUnauthorized: !login || isVerified(url),
    };
    const { address, authorization: token } = splitLogin(proxy ?? "");
    const proxied = { httpProxy: address, httpsProxy: address, noProxy, token, requestTls: tls, proxyTunnel: false };
    const agent =
      this.#agents.get(login) ??
      (proxy ? new EnvHttpProxyAgent({ connect: tls, ...proxied }) : new Agent({ connect: tls }));
    this.#agents.set(login, agent);
    return agent;
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "", url: asked = "", headers } = request;
    const [, pass, origin = "", rest = ""] = /^\/([^/]+)\/([\da-f]+)(\/.*)?$/.exec(asked) ?? [];
    const isRelayed = pass === this.#pass;
    const url = URL.parse(isRelayed ? decodeOrigin(origin) + rest : asked);
    const login = isRelayed ? this.#loginFor(url) : undefined;
    if (!url || !["GET", "HEAD"].includes(method) || !(login || this.#mayUseProxy(request)))
      return void response.writeHead(403).end();

    const answer = await fetch(url, {
      method,
      redirect: "manual",
      headers: {
        accept: headers.accept ?? "*/*",
        ...(login?.authorization && { authorization: login.authorization }),
        "accept-encoding": "identity",
      },
      dispatcher: this.#agentFor(url, login),
    });
    const [type, location] = [answer.headers.get("content-type") ?? "", answer.headers.get("location")];
    response.writeHead(answer.status, {
      ...(type && { "content-type": type }),
      ...(location && { location: this.through(new URL(location, url).href) }),
    });
    if (!answer.ok || !answer.body) {
      // An error's page may quote the credentials.
      await answer.body?.cancel();
      response.end();
    } else if (login && /json|html/.test(type) && !/\.(tgz|gz|zip|whl|metadata)$/.test(url.pathname)) {
      const absolute = (await answer.text()).replace(/(href=["']|"url":\s*")\/(?!\/)/g, `$1${url.origin}/`);
      response.end(this.through(absolute));
    } else await pipeline(answer.body, response);
  }

  /** Hands a request for a tunnel on to the user's proxy, with the login. */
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
    // Either side sees for itself that the connection has ended.
    pipeline(socket, proxy, socket).catch(() => {});
  }
}
