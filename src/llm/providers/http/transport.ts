import { pipeline, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { Agent, type Dispatcher, EnvHttpProxyAgent, ProxyAgent } from "undici";
import { capabilitiesOf, findVendor, isLocal } from "../../../config/api-types.js";
import type { LlmSettings } from "../../../config/schema.js";
import { causeChain, messageOf, TroupeError } from "../../../util/errors.js";
import { publicUrl } from "../../../util/secrets.js";
import { type HttpError, serverError, withoutKey } from "./server-error.js";

// Node's own fetch gives up after five silent minutes. Only our own timeout applies.
const noTimeouts = { headersTimeout: 0, bodyTimeout: 0 };
const dispatchers = new Map<string, Dispatcher>();
const decoders = new Map<string | undefined, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);
/** The codes of zlib and of brotli. */
const notCompressed = /^(Z_DATA_ERROR$|ERR__ERROR_FORMAT_)/;
const maxErrorBytes = 64 * 1024;
const maxTimerDelay = 2 ** 31 - 1;
const clientHeaders = ["accept", "content-type", "user-agent", "anthropic-version"];

function dispatcherFor(url: URL, proxy: string | undefined): Dispatcher {
  const route = proxy ?? (isLocal(url) ? "direct" : "environment");
  let dispatcher = dispatchers.get(route);
  if (proxy) dispatcher ??= new ProxyAgent({ uri: proxy, proxyTunnel: false, ...noTimeouts });
  dispatcher ??= route === "direct" ? new Agent(noTimeouts) : new EnvHttpProxyAgent(noTimeouts);
  dispatchers.set(route, dispatcher);
  return dispatcher;
}

/**
 * One request of a client library, with our own timeouts, proxy, cancelling and errors.
 * Only the credentials in the config are sent, never any that the library found in the environment.
 */
export class HttpTransport {
  /** The address to give the library: without login and query, which it would mishandle. */
  readonly base: string;
  httpError: HttpError | undefined;
  readonly #llm: LlmSettings;
  readonly #configured: URL;
  readonly #controller = new AbortController();
  readonly #signal: AbortSignal;
  #url: string;
  #status: number | undefined;
  #failure: unknown;

  constructor(llm: LlmSettings, signal: AbortSignal) {
    this.#llm = llm;
    this.#configured = new URL(llm.base_url as string);
    this.base = this.#url = publicUrl(llm.base_url as string);
    this.#signal = signal;
    signal.addEventListener("abort", () => this.close(), { once: true });
  }

  readonly fetch = async (input: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const url = new URL(String(input));
    for (const [name, value] of this.#configured.searchParams) url.searchParams.set(name, value);
    this.#url = publicUrl(url.href);
    try {
      this.#signal.throwIfAborted();
      // Not by `fetch`, which costs more than all the rest of a call. No redirect is followed, so no key goes to another host.
      const {
        statusCode: status,
        headers: received,
        body,
      } = await dispatcherFor(url, this.#llm.proxy).request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: init.method?.toUpperCase() ?? "GET",
        body: init.body as string | undefined,
        headers: this.#headers(new Headers(init.headers), url),
        signal: this.#controller.signal,
      });
      this.#status = status;
      // One that is never read may still be aborted.
      body.on("error", () => {});
      const headers = new Headers(Object.entries(received).map(([name, value]) => [name, String(value)]));
      // Some gateways compress although they were asked not to.
      const decoder = decoders.get(headers.get("content-encoding")?.toLowerCase());
      const plain = decoder ? pipeline(body, decoder(), () => {}) : body;
      if (status >= 200 && status < 300) return new Response(plain, { headers });
      // The status says what is wrong, even if the body cannot be read.
      throw this.serverError({ status, body: await readStart(plain).catch(() => ""), headers });
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  };

  /** For a vendor's client, which must leave keys, retries and timeouts to us. */
  get clientOptions() {
    return {
      apiKey: "set by the transport",
      fetch: this.fetch,
      maxRetries: 0,
      timeout: maxTimerDelay,
      logLevel: "off",
    } as const;
  }

  /** The start of a server's text, for an error. */
  quote(text: string, length: number): string {
    return withoutKey(text, this.#llm).replace(/\s+/g, " ").slice(0, length);
  }

  serverError(httpError: HttpError): TroupeError {
    this.httpError = httpError;
    return serverError(this.#llm, this.#url, httpError);
  }

  /** For an answer that is not the protocol at all, such as a web page. */
  unexpectedResponse(body: string): TroupeError {
    const message = `${this.#llm.model} at ${this.#url} answered ${this.#status}, but not as a chat API does: "${this.quote(body, 200)}" Check base_url and api_type.`;
    return new TroupeError("MODEL_REFUSED", message, { status: this.#status });
  }

  /** What really went wrong, from under whatever the library wrapped it in. */
  explain(thrown: unknown): TroupeError {
    const error = this.#failure ?? thrown;
    if (error instanceof TroupeError) return error;
    const root = causeChain(error).at(-1) ?? error;
    const reason = withoutKey(messageOf(root) || String((root as NodeJS.ErrnoException).code), this.#llm);
    const { model, api_type, proxy } = this.#llm;
    // It would be no better the next time, and paid for again.
    if (notCompressed.test(String((root as NodeJS.ErrnoException).code))) {
      const what = `${model} at ${this.#url} sent a body that does not match its content-encoding (${reason}).`;
      const details = { cause: root, status: this.#status };
      return new TroupeError("MODEL_REFUSED", `${what} Turn compression off in the gateway before it.`, details);
    }
    const { startCommand } = capabilitiesOf(api_type);
    const check = startCommand
      ? `Start it with "${startCommand}", or correct base_url.`
      : "Check base_url, and that the server is running.";
    const advice = "Try again later.";
    const message = this.#status
      ? `${model} at ${this.#url} answered ${this.#status} and broke off before the end (${reason}). ${advice}`
      : `Cannot reach ${model} at ${this.#url}${proxy ? ` through the proxy ${publicUrl(proxy)}` : ""} (${reason}). ${check}`;
    return new TroupeError("MODEL_UNAVAILABLE", message, {
      cause: root,
      status: this.#status,
      ...(this.#status && { advice }),
    });
  }

  /** Releases the socket, if the response has not been read to its end. */
  close(): void {
    this.#controller.abort();
  }

  #headers(given: Headers, url: URL): Record<string, string> {
    const isOpenAi = url.hostname === "api.openai.com";
    const headers = Object.fromEntries(
      [...given].filter(([name]) => clientHeaders.includes(name) || (isOpenAi && name.startsWith("openai-"))),
    );
    headers["accept-encoding"] = "identity";
    const { api_key, api_type } = this.#llm;
    const { username, password } = this.#configured;
    const isMessages = "anthropic-version" in headers;
    const keyHeader = isMessages ? "x-api-key" : capabilitiesOf(api_type).keyHeader;
    if (api_key && keyHeader) headers[keyHeader] = api_key;
    // Other servers that speak the Messages API look for the key in either header.
    if (api_key && (!keyHeader || (isMessages && findVendor(url.href)?.[0] !== "anthropic")))
      headers.authorization = `Bearer ${api_key}`;
    if (username || password) {
      headers.authorization = `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}`;
    }
    for (const [name, value] of Object.entries(this.#llm.headers ?? {})) headers[name.toLowerCase()] = value;
    return headers;
  }
}

async function readStart(body: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const bytes of body) {
    text += decoder.decode(bytes, { stream: true });
    if (text.length > maxErrorBytes) break;
  }
  return text;
}
