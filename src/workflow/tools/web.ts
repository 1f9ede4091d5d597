import { z } from "zod";
import { isLocal } from "../../config/api-types.js";
import { variables } from "../../config/variables.js";
import type { Tool } from "../../tools/tool.js";
import { causesOf, messageOf } from "../../util/errors.js";
import { tryJson } from "../../util/json.js";
import { failure, failureForUser, longestText, type NodeToolContext, nodeTool, wholeText } from "./context.js";
import { sliceOf } from "./text.js";

const mostBytes = 2 * 1024 ** 2;
/** In seconds. */
const patience = 90;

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
      const key = keyOf(ctx, "SERPER_DEV_API_KEY");
      if (!key)
        throw failureForUser(ctx, "web_search cannot work until SERPER_DEV_API_KEY is set to a serper.dev key.");
      const address = `${baseOf(ctx, "SERPER_BASE_URL", "https://google.serper.dev")}/search`;
      const headers = { "x-api-key": key, "content-type": "application/json" };
      const body = JSON.stringify({ q: query, page, hl: language, gl: country });
      const { data } = resultsSchema.safeParse(tryJson(await ask(ctx, "Serper", address, headers, body)));
      if (!data) throw failureForUser(ctx, "What Serper answered is not search results.");
      return markdownOf(data) || "Nothing was found. Try other words.";
    },
  }),
  nodeTool({
    name: "read_webpage_content",
    description: "Reads a public web page or PDF, and gives its text as Markdown.",
    input: z.object({ url: z.string().trim().min(1) }),
    maxOutput: wholeText + 1000,
    async run({ url }, ctx) {
      const page = URL.parse(url.includes("://") ? url : `https://${url}`);
      if (!page || !/^https?:$/.test(page.protocol)) throw failure("url must be an http or https address.");
      const key = keyOf(ctx, "JINA_API_KEY");
      const address = `${baseOf(ctx, "JINA_BASE_URL", "https://r.jina.ai")}/${page.href}`;
      const whole = await ask(ctx, "Jina Reader", address, key ? { authorization: `Bearer ${key}` } : {});
      const start = sliceOf(whole, 0, longestText);
      return start.length === whole.length ? whole : `${start}\n[Cut after ${longestText} characters.]`;
    },
  }),
];

function keyOf(ctx: NodeToolContext, name: string): string | undefined {
  const key = variables()(name)?.trim();
  ctx.run.secrets.add(key);
  return key;
}

function baseOf(ctx: NodeToolContext, name: string, usual: string): string {
  const base = variables()(name) ?? usual;
  ctx.run.secrets.addFrom(base);
  if (!URL.canParse(base)) throw failureForUser(ctx, `${name} is not a URL.`);
  return base.replace(/\/+$/, "");
}

/** The start of a service's answer, with keys blanked before any cut could leave half of one. */
async function ask(
  ctx: NodeToolContext,
  service: string,
  address: string,
  headers: Record<string, string>,
  body?: string,
): Promise<string> {
  const { Agent, EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = isLocal(new URL(address)) ? new Agent() : new EnvHttpProxyAgent();
  const timeouts = { headersTimeout: patience * 1000, bodyTimeout: patience * 1000 };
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
      if (size > mostBytes) break;
    }
  } catch (error) {
    ctx.signal.throwIfAborted();
    throw failureForUser(ctx, `${service} could not be reached (${messageOf(causesOf(error).at(-1))}).`);
  } finally {
    await dispatcher.destroy();
  }
  const answer = ctx.run.secrets.scrub(new TextDecoder().decode(Buffer.concat(chunks)));
  if (status < 300) return answer;
  throw failureForUser(ctx, `${service} answered with status ${status}: ${sliceOf(answer, 0, 300)}`);
}

function markdownOf({ answerBox, knowledgeGraph, organic, relatedSearches }: z.output<typeof resultsSchema>): string {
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
