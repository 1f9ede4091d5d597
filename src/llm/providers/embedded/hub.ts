import { type Dispatcher, EnvHttpProxyAgent, fetch, ProxyAgent, type Response } from "undici";
import { z } from "zod";
import { messageOf, TroupeError } from "../../../util/errors.js";
import type { Checksum, HubFile } from "./catalog.js";

const environment = z.object({
  HF_ENDPOINT: z
    .url({ protocol: /^https?$/, error: "an http or https address" })
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "an address without a user name; use HF_TOKEN to sign in")
    .default("https://huggingface.co"),
  // Checked here because fetch would quote a malformed header, token and all, in its error.
  HF_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "a token without spaces or line breaks")
    .optional(),
  HF_HUB_DOWNLOAD_TIMEOUT: z.coerce.number("a number of seconds").positive("more than 0").default(60),
});

function readEnvironment(): z.output<typeof environment> {
  const values = Object.keys(environment.shape).map((name) => [name, process.env[name]?.trim() || undefined]);
  const { data, error } = environment.safeParse(Object.fromEntries(values));
  if (data) return data;
  const problems = error.issues.map((issue) => `${issue.path.join()} must be ${issue.message}.`);
  throw new TroupeError("INVALID_CONFIG", problems.join(" "));
}

/** A file whose headers have arrived. */
export interface Transfer extends Partial<Checksum> {
  /** Where in the file the chunks begin. */
  readonly start: number;
  readonly chunks: AsyncIterable<Uint8Array>;
}

const maxRedirects = 10;
const sha256Tag = z.string().transform((tag) => /^(?:W\/)?"?([0-9a-f]{64})"?$/.exec(tag)?.[1]);
const contentRange = /^bytes (\d+)-\d+\/(\d+|\*)$/;
const byteCount = z.string().transform(Number).pipe(z.int().nonnegative());

/** Downloads from huggingface.co, or from the mirror that HF_ENDPOINT names. */
export class Hub {
  readonly #settings = readEnvironment();
  readonly #endpoint = new URL(this.#settings.HF_ENDPOINT.replace(/\/*$/, "/"));
  readonly #dispatcher: Dispatcher;
  readonly #signal: AbortSignal;

  constructor(proxy: string | undefined, signal: AbortSignal) {
    const patience = Math.ceil(this.#settings.HF_HUB_DOWNLOAD_TIMEOUT * 1000);
    const limits = { headersTimeout: patience, bodyTimeout: patience };
    this.#signal = signal;
    try {
      this.#dispatcher = proxy ? new ProxyAgent({ uri: proxy, ...limits }) : new EnvHttpProxyAgent(limits);
    } catch {
      const setting = proxy ? "llm.proxy" : "HTTPS_PROXY and HTTP_PROXY";
      throw new TroupeError("INVALID_CONFIG", `${setting} must be an address such as http://proxy.example:8080.`);
    }
  }

  get host(): string {
    return this.#endpoint.host;
  }

  /**
   * Asks for a file from the byte `from` on. It comes from its start if the server cannot do that, or if no checksum
   * could show that the parts fit. Without a pinned checksum, the one that the hub reports is given.
   */
  async open(file: HubFile, pinned?: Checksum, from = 0): Promise<Transfer> {
    const path = file.path.split("/").map(encodeURIComponent).join("/");
    let url = new URL(`${file.repo}/resolve/${encodeURIComponent(file.revision)}/${path}`, this.#endpoint);
    let { size, sha256 }: Partial<Checksum> = pinned ?? {};

    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const response = await this.#get(url, from).catch((error: unknown) => this.#lost(file, error));
      const { headers, status } = response;
      size ??= byteCount.safeParse(headers.get("x-linked-size")).data;
      sha256 ??= sha256Tag.safeParse(headers.get("x-linked-etag")).data;
      const isPart = status === 206 && from > 0;
      if (status === 200 || isPart) {
        const [, start, whole] = (isPart && contentRange.exec(headers.get("content-range") ?? "")) || [];
        size ??= byteCount.safeParse(isPart ? whole : headers.get("content-length")).data;
        // The ETag of the hub's storage hosts looks like a SHA-256 of the file, but is not one.
        if (url.origin === this.#endpoint.origin) sha256 ??= sha256Tag.safeParse(headers.get("etag")).data;
        if (!isPart || (Number(start) === from && sha256 !== undefined))
          return { size, sha256, start: isPart ? from : 0, chunks: this.#chunks(file, response) };
      }
      await response.body?.cancel().catch(() => {});
      if (isPart || (status === 416 && from > 0)) return this.open(file, pinned);
      const location = headers.get("location");
      if (status < 300 || status >= 400 || location === null || !URL.canParse(location, url.href)) {
        throw this.failure(file, `the answer was HTTP ${status}`, remedyFor(status, file), { status });
      }
      url = new URL(location, url);
    }
    throw this.failure(file, "it redirects in a circle", "Check HF_ENDPOINT and your proxy.");
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  #get(url: URL, from: number): Promise<Response> {
    const token = url.origin === this.#endpoint.origin ? this.#settings.HF_TOKEN : undefined;
    return fetch(url, {
      headers: {
        "accept-encoding": "identity",
        ...(from > 0 && { range: `bytes=${from}-` }),
        ...(token && { authorization: `Bearer ${token}` }),
      },
      redirect: "manual",
      dispatcher: this.#dispatcher,
      signal: this.#signal,
    });
  }

  async *#chunks(file: HubFile, response: Response): AsyncGenerator<Uint8Array> {
    try {
      yield* response.body ?? [];
    } catch (error) {
      this.#lost(file, error);
    }
  }

  #lost(file: HubFile, error: unknown): never {
    this.#signal.throwIfAborted();
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    const code = cause instanceof Error && "code" in cause ? String(cause.code) : "";
    const problem = /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(code)
      ? `nothing arrived for ${this.#settings.HF_HUB_DOWNLOAD_TIMEOUT} s`
      : `the connection failed (${messageOf(cause) || code})`;
    const remedy = "Check the network and run again, or set llm.model to the path of a GGUF file.";
    throw this.failure(file, problem, remedy, { cause });
  }

  failure(file: HubFile, problem: string, remedy: string, details?: { status?: number; cause?: unknown }): TroupeError {
    const message = `Could not download ${file.repo}/${file.path} from ${this.host}: ${problem}. ${remedy}`;
    return new TroupeError("DOWNLOAD_FAILED", message, details);
  }
}

function remedyFor(status: number, { repo }: HubFile): string {
  if (status === 401 || status === 403) {
    return `Check the name. If ${repo} is private or gated, set HF_TOKEN to a token that may read it.`;
  }
  return status === 404 ? "Check the name in llm.model, including its letter case." : "Try again later.";
}
