import { expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

test.each([200, 400])("the command exports its last spans, and warns if that fails: status %i", async (status) => {
  const collector = await startServer((_, response) => sendJson(response, status, {}));
  write(
    "traced.mjs",
    `import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
    import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
    import { Action, Role } from "troupe";
    const exporter = new OTLPTraceExporter({ url: "${collector.url}/v1/traces" });
    new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 60000 })] }).register();
    export default new Role({ name: "Ann", actions: [new Action({ name: "Greet", run: () => "Hello" })] });`,
  );
  write("config2.yaml", JSON.stringify(collector.config()));
  const { code, stderr } = await troupe(["run", "traced.mjs", "go"]);
  expect([code, stderr.includes("spans were not exported")]).toEqual([0, status !== 200]);
  expect(JSON.stringify(collector.requests.map(({ body }) => body))).toContain("invoke_agent Ann");
});
