import { z } from "zod";
import { isLocal } from "../../../config/api-types.js";
import { variables } from "../../../config/variables.js";
import type { Tool } from "../../../tools/tool.js";
import { causeChain, messageOf } from "../../../util/errors.js";
import { tryJson } from "../../../util/json.js";
import {
  maxTextLength,
  maxTextOutput,
  type NodeToolContext,
  nodeTool,
  toolError,
  toolErrorWithWarning,
} from "./context.js";
import { sliceCodePoints } from "./text.js";

const maxBytes = 2 * 1024 ** 2;
const timeoutSeconds = 90;

const text = z.string().optional().catch(undefined);
const foundSchema = z.object({ title: text, link: text, snippet: text, date: text });
const resultsSchema = z.object({
  answerBox: foundSchema.extend({ answer: text }).optional(),
  knowledgeGraph: z
    .object({ title: text, description: text, attributes: z.record(z.string(), z.unknown()).optional() })
    .optional(),
  organic: z.array(foundSchema).default([]),
  relatedSearches: z.array(z.object({ query: text })).default([]),
});

export const webTools = (): Tool[] => [
  nodeTool({
    name: "web_search",
    description: "Searches the web with Google, and gives the titles, addresses and excerpts of the results.",
    input: z.object({
      query: z.string().trim().min(1),
      page: z.int().min(1).default(1),
      language: z.string().default("en"),
      country: z.string().default("us"),
    }),
    async run({ query, page, language, country }, ctx) {
      const key = readApiKey(ctx, "SERPER_DEV_API_KEY");
      if (!key)
        throw toolErrorWithWarning(ctx, "web_search cannot work until SERPER_DEV_API_KEY is set to a serper.dev key.");
      const address = `${readBaseUrl(ctx, "SERPER_BASE_URL", "https://google.serper.dev")}/search`;
      const headers = { "x-api-key": key, "content-type": "application/json" };
      const body = JSON.stringify({ q: query, page, hl: language, gl: country });
      const { data } = resultsSchema.safeParse(tryJson(await fetchText(ctx, "Serper", address, headers, body)));
      if (!data) throw toolErrorWithWarning(ctx, "What Serper answered is not search results.");
      return formatResults(data) || "Nothing was found. Try other words.";
    },
  }),
  nodeTool({
    name: "read_webpage_content",
    description: "Reads a public web page or PDF, and gives its text as Markdown.",
    input: z.object({ url: z.string().trim().min(1) }),
    maxOutput: maxTextOutput + 1000,
    async run({ url }, ctx) {
      const page = URL.parse(url.includes("://") ? url : `https://${url}`);
      if (!page || !/^https?:$/.test(page.protocol)) throw toolError("url must be an http or https address.");
      const key = readApiKey(ctx, "JINA_API_KEY");
      const address = `${readBaseUrl(ctx, "JINA_BASE_URL", "https://r.jina.ai")}/${page.href}`;
      const whole = await fetchText(ctx, "Jina Reader", address, key ? { authorization: `Bearer ${key}` } : {});
      const start = sliceCodePoints(whole, 0, maxTextLength);
      return start.length === whole.length ? whole : `${start}\n[Cut after ${maxTextLength} characters.]`;
    },
  }),
];

function readApiKey(ctx: NodeToolContext, name: string): string | undefined {
  const key = variables()(name)?.trim();
  ctx.run.secrets.add(key);
  return key;
}

function readBaseUrl(ctx: NodeToolContext, name: string, fallback: string): string {
  const base = variables()(name) ?? fallback;
  ctx.run.secrets.addFrom(base);
  if (!URL.canParse(base)) throw toolErrorWithWarning(ctx, `${name} is not a URL.`);
  return base.replace(/\/+$/, "");
}

/** The start of a service's response, with keys redacted before truncation could leave half of one. */
async function fetchText(
  ctx: NodeToolContext,
  service: string,
  address: string,
  headers: Record<string, string>,
  body?: string,
): Promise<string> {
  const { Agent, EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = isLocal(new URL(address)) ? new Agent() : new EnvHttpProxyAgent();
  const timeouts = { headersTimeout: timeoutSeconds * 1000, bodyTimeout: timeoutSeconds * 1000 };
  const chunks: Buffer[] = [];
  let [status, size] = [0, 0];
  try {
    // It follows no redirect, so a key goes to no other host.
    const method = body ? "POST" : "GET";
    const response = await request(address, { method, headers, body, dispatcher, signal: ctx.signal, ...timeouts });
    status = response.statusCode;
    for await (const chunk of response.body) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
  } catch (error) {
    ctx.signal.throwIfAborted();
    throw toolErrorWithWarning(ctx, `${service} could not be reached (${messageOf(causeChain(error).at(-1))}).`);
  } finally {
    await dispatcher.destroy();
  }
  const answer = ctx.run.secrets.scrub(new TextDecoder().decode(Buffer.concat(chunks)));
  if (status < 300) return answer;
  throw toolErrorWithWarning(ctx, `${service} answered with status ${status}: ${sliceCodePoints(answer, 0, 300)}`);
}

function formatResults({
  answerBox,
  knowledgeGraph,
  organic,
  relatedSearches,
}: z.output<typeof resultsSchema>): string {
  const section = (title: string, lines: (string | undefined)[]): string[] =>
    lines.some(Boolean) ? [[`## ${title}`, ...lines.filter(Boolean)].join("\n")] : [];
  const facts = Object.entries(knowledgeGraph?.attributes ?? {}).map(([name, value]) => `- ${name}: ${value}`);
  const results = organic.map(({ title, link, snippet, date }, index) =>
    [`${index + 1}. [${title ?? link}](${link})`, date, snippet].filter(Boolean).join("\n   "),
  );
  return [
    ...section("Answer", [answerBox?.title, answerBox?.answer ?? answerBox?.snippet, answerBox?.link]),
    ...section(knowledgeGraph?.title ?? "Facts", [knowledgeGraph?.description, ...facts]),
    ...section("Results", results),
    ...section(
      "Related searches",
      relatedSearches.map(({ query }) => query && `- ${query}`),
    ),
  ].join("\n\n");
}
