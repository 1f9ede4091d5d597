import { cpSync, mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { checkout } from "./cli.js";
import { sendJson, startServer } from "./server.js";
import { startAnthropic } from "./stand-ins/anthropic.js";
import { startChat } from "./stand-ins/chat.js";
import { startOllamaChat } from "./stand-ins/ollama.js";
import { startResponses } from "./stand-ins/responses.js";
import { write } from "./teams.js";

export const fixture = join(checkout, "tests/fixtures/bundles");

/** Bundles a program of the fixture with the packages of `app`, and with no setting that a user would not give. */
export async function bundle(app, program, outfile, options) {
  const source = mkdtempSync(join(app, "source-"));
  cpSync(fixture, source, { recursive: true });
  const entryPoints = [join(source, program)];
  const { warnings } = await build({
    entryPoints,
    bundle: true,
    platform: "node",
    outfile: resolve(outfile),
    ...options,
  });
  expect(warnings).toEqual([]);
}

const answer = (text, toolCalls = []) => ({
  type: "answer",
  text: text ? [text] : [],
  toolCalls,
  usage: { inputTokens: 10, outputTokens: 5, cachedInputTokens: 0, cacheWriteTokens: 0, reasoningTokens: 0 },
  end: "stop",
});
const call = (name, args) => answer("", [{ id: name, name, arguments: JSON.stringify(args) }]);

/** It calls each tool that it is offered in turn, and then repeats the last result. */
function useTools(_, { tools = [], messages }) {
  const results = messages.filter(({ role }) => role === "tool");
  const name = tools[results.length]?.function.name;
  if (name)
    return call(name, name === "report_create_chapter" ? { title: "Tides", level: 1, content: "Twice a day." } : {});
  return answer(results.at(-1)?.content ?? "by chat");
}

/** Starts a stand-in for each provider, and writes the files that the fixture reads into `folder`. */
export async function setUpFeatures(folder) {
  const servers = {
    chat: await startChat(useTools),
    responses: await startResponses(answer("by responses")),
    ollama: await startOllamaChat(answer("by ollama")),
    anthropic: await startAnthropic(answer("by anthropic")),
  };
  for (const server of Object.values(servers)) onTestFinished(server.close);
  const embedder = await startServer(({ body }, response) =>
    sendJson(response, 200, { data: body.input.map((_, index) => ({ index, embedding: [1, 0] })) }),
  );
  const models = Object.fromEntries(Object.entries(servers).map(([name, { llm }]) => [name, llm]));
  const config = {
    llm: { ...models.chat, model: `\${MODEL}`, pricing_plan: "gpt-4o" },
    models: {
      ...models,
      anthropic: { ...models.anthropic, api: "messages" },
      responses: { ...models.responses, api: "responses" },
      embedded: { api_type: "embedded", model: write(join(folder, "model.gguf"), "GGUF") },
    },
    embedding: embedder.config().llm,
  };
  write(join(folder, "config2.yaml"), JSON.stringify(config));
  write(join(folder, ".env"), "MODEL=stand-in\n");
  for (const name of ["flow.yaml", "pdf.yaml"]) cpSync(join(fixture, name), join(folder, name));
}

const missing = (name) => expect.stringMatching(new RegExp(`which is not installed.*npm install ${name}`));

/** What the fixture's features give with no optional package. */
export const withNone = {
  team: { output: "by chat", isPriced: true, warnings: [] },
  responses: "by responses",
  ollama: "by ollama",
  graph: "by chat",
  workflow: "by chat",
  evals: 1,
  ownNames: ["RoundTable", "Role", "Architect", "Lead", "WritePRD"],
  tracing: missing("@opentelemetry/api"),
  embedded: missing("node-llama-cpp"),
  anthropic: missing("@anthropic-ai/sdk"),
  mcp: missing("@modelcontextprotocol/client"),
  postgres: missing("pg"),
  sqlite: missing("libsql"),
  server: missing("libsql"),
  serverMcp: missing("@modelcontextprotocol/server"),
  memory: missing("libsql"),
  cluster: missing("bullmq ioredis"),
  pdf: missing("pdfkit fontkit marked"),
};

/** With the optional dependencies at build time alone. */
export const withCopies = {
  ...withNone,
  tracing: "chat stand-in",
  anthropic: "by anthropic",
  mcp: "desk ran look",
  serverMcp: true,
  postgres: "by chat",
};

/** With them beside the bundle. npm does not install node-llama-cpp. */
export const withAll = {
  ...withCopies,
  sqlite: "by chat",
  server: "by chat",
  memory: "by chat",
  cluster: [],
  pdf: expect.stringContaining("Wrote deep_research/report.pdf"),
};
