import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { Action, Role, registerProvider, Team } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { savedText } from "../support/saved-text.js";
import { startServer } from "../support/server.js";
import { askOnce, role, team } from "../support/teams.js";
import { toolOf } from "../support/tools.js";
import { press } from "../support/workshop.js";

function setUp(options = {}, exporter = new InMemorySpanExporter()) {
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  provider.register(options);
  return () => provider.forceFlush().then(() => exporter.getFinishedSpans?.());
}

/** Each span as the names from its root down to it. */
function pathsOf(
  spans,
  idOf = (span) => span.spanContext().spanId,
  parentOf = (span) => span.parentSpanContext?.spanId,
) {
  const pathOf = (span) => (span ? [...pathOf(spans.find((other) => idOf(other) === parentOf(span))), span.name] : []);
  return spans.map((span) => pathOf(span).join(" > ")).sort();
}

function researchers() {
  const look = toolOf("look", () =>
    trace.getTracer("app").startActiveSpan("query", (span) => span.end() ?? "private result"),
  );
  const model = scriptedModel({ Ann: [toolCall("look"), "private reply"], Bob: ["Fine"] }, { model: "m" });
  const actions = [new Action({ name: "Work", instruction: "private prompt", tools: [look] })];
  return team(
    ["Ann", "Bob"].map((name) => new Role({ name, actions })),
    { config: model.config },
  );
}

test("spans arrive at a collector, nested in the program's own and around those of its tools", async () => {
  const collector = await startServer((_, response) => void response.end("{}"));
  const flush = setUp({}, new OTLPTraceExporter({ url: `${collector.url}/v1/traces` }));
  await trace.getTracer("app").startActiveSpan("request", (span) =>
    researchers()
      .run({ idea: "private idea" })
      .finally(() => span.end()),
  );
  await flush();
  const spans = collector.requests.flatMap(({ body }) => body.resourceSpans[0].scopeSpans[0].spans);
  const run = "request > invoke_workflow team";
  expect(
    pathsOf(
      spans,
      ({ spanId }) => spanId,
      ({ parentSpanId }) => parentSpanId,
    ),
  ).toEqual([
    "request",
    run,
    `${run} > invoke_agent Ann`,
    `${run} > invoke_agent Ann > chat m`,
    `${run} > invoke_agent Ann > chat m`,
    `${run} > invoke_agent Ann > execute_tool look`,
    `${run} > invoke_agent Ann > execute_tool look > query`,
    `${run} > invoke_agent Bob`,
    `${run} > invoke_agent Bob > chat m`,
  ]);
  expect(JSON.stringify(spans)).not.toContain("private");
});

test("a team in a graph nests without a context manager too, and a resumed run has no span for a recorded call", async () => {
  const finished = setUp({ contextManager: null });
  const { config } = scriptedModel(() => '{"message": "hi"}', { model: "m" });
  await press().run("Tides", { config, budget: { calls: 2 } });
  await press().run(undefined, { config, recoverPath: "storage/press", budget: { calls: 99 } });
  const spans = await finished();
  const answered = spans.filter(({ attributes }) => attributes["gen_ai.usage.input_tokens"]);
  expect(answered).toHaveLength(6);
  expect(pathsOf(spans)).toContain("invoke_workflow press > invoke_agent desk > invoke_agent Ed > chat m");
  const runs = spans.filter(({ parentSpanContext }) => !parentSpanContext);
  expect(runs.map(({ attributes }) => attributes["troupe.stop_reason"])).toEqual(["budget", "done"]);
  expect(new Set(spans.map(({ attributes }) => attributes["gen_ai.conversation.id"])).size).toBe(1);
  expect(spans.filter(({ status }) => status.code === SpanStatusCode.ERROR)).toEqual([]);
});

test("a call has the attributes of the conventions, and no key even with its content", async () => {
  vi.stubEnv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "True");
  const finished = setUp();
  const server = await startServer(() => "Hello back");
  await askOnce(
    server.config({ api_key: "sk-very-secret", temperature: 0.5 }),
    { system: "Be brief." },
    { prompt: "Use sk-very-secret" },
  );
  const [call] = await finished();
  expect([call.kind, call.attributes]).toMatchObject([
    SpanKind.CLIENT,
    {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "stand-in",
      "gen_ai.request.temperature": 0.5,
      "gen_ai.response.finish_reasons": ["stop"],
      "gen_ai.usage.input_tokens": 10,
      "gen_ai.usage.output_tokens": 5,
      "server.address": "127.0.0.1",
    },
  ]);
  expect(["input", "output"].map((side) => JSON.parse(call.attributes[`gen_ai.${side}.messages`]))).toEqual([
    [
      { role: "system", parts: [{ type: "text", content: "Be brief." }] },
      { role: "user", parts: [{ type: "text", content: "Use [redacted]" }] },
    ],
    [{ role: "assistant", parts: [{ type: "text", content: "Hello back" }], finish_reason: "stop" }],
  ]);
});

test("a failure marks its spans with its code, and keeps its message out", async () => {
  const finished = setUp();
  const failing = new Team({ storage: false }).hire(role("Ann", () => Promise.reject(new Error("private"))));
  await expect(failing.run({ idea: "go" })).rejects.toThrow("private");
  expect((await finished()).map(({ status, attributes }) => [status, attributes["error.type"]])).toEqual(
    Array(2).fill([{ code: SpanStatusCode.ERROR }, "ACTION_FAILED"]),
  );
});

test.each([
  ["without middleware", []],
  ["with middleware", [{ call: (request, next) => next(request) }]],
])("spans have the server's model, ids and token counts, %s", async (_, use) => {
  const flush = setUp();
  const usage = { inputTokens: 9, outputTokens: 5, cacheWriteTokens: 7, reasoningTokens: 3 };
  let calls = 0;
  registerProvider("aliased", {
    takesTools: true,
    async complete(_request, call) {
      if (++calls > 1) call.text("ok");
      const toolCalls = calls > 1 ? [] : [{ id: "call_7", name: "look", arguments: "{}" }];
      return { id: `reply-${calls}`, model: "m-2026", usage, toolCalls };
    },
  });
  const actions = [new Action({ name: "Work", instruction: "?", tools: [toolOf("look")] })];
  const config = { llm: { api_type: "aliased", model: "m" } };
  await team(new Role({ name: "Ann", actions }), { config, use, storage: "run" }).run({ idea: "go" });
  const spans = await flush();
  const attributesOf = (name) => spans.filter((span) => span.name === name).map(({ attributes }) => attributes);
  expect(attributesOf("chat m")).toMatchObject(
    ["reply-1", "reply-2"].map((id) => ({
      "gen_ai.response.id": id,
      "gen_ai.response.model": "m-2026",
      "gen_ai.usage.cache_creation.input_tokens": 7,
      "gen_ai.usage.reasoning.output_tokens": 3,
    })),
  );
  expect(attributesOf("execute_tool look")).toMatchObject([{ "gen_ai.tool.call.id": "call_7" }]);
  expect(savedText("run")).not.toContain("m-2026");
});
