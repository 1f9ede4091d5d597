import { expect, test } from "vitest";
import { delta, event, startServer, startStream } from "../support/server.js";
import { askOnce } from "../support/teams.js";

const done = event("[DONE]");

async function answerTo(stream) {
  const { config } = await startServer((_, response) => void startStream(response).end(stream));
  const { value, error } = await askOnce(config({ max_retries: 0 }));
  return value ?? error.code;
}

test.each([
  ["a line of plain text", event("upstream connect error")],
  ["a line that is no event", "upstream connect error\n\n"],
  ["a page", event("<html>502</html>")],
  ["a JSON string", event('"overloaded"')],
  ["a detail", event({ detail: "Internal Server Error" })],
  ["a message", event({ code: 500, message: "worker died" })],
  ["a type", event({ type: "error" })],
  ["the rest of a torn piece", event('ices":[{"delta":{"content":"not "}}]}') + delta("100", "stop")],
])("a stream that breaks with %s is no answer", async (_, piece) => {
  expect(await answerTo(delta("Pay ") + piece + done)).toBe("MODEL_UNAVAILABLE");
});

test.each([
  ": waiting\n\n",
  event("ping"),
  event(""),
  event({ type: "ping" }),
  "event: status\ndata: queued\n\n",
  "\n",
])("a sign of life such as %j is passed over", async (piece) => {
  expect(await answerTo(delta("Pay ") + piece + delta("100", "stop") + done)).toBe("Pay 100");
});

test.each([
  ["max_output_tokens", "OUTPUT_CUT_OFF"],
  ["incomplete", "OUTPUT_CUT_OFF"],
  ["cancelled", "MODEL_UNAVAILABLE"],
])("the finish reason %s is no answer", async (reason, code) => {
  expect(await answerTo(delta("Pay", reason) + done)).toBe(code);
});

test("noise after the finish reason costs no answer", async () => {
  expect(await answerTo(delta("Pay 100", "stop") + event({ message: "success" }) + event("bye") + done)).toBe(
    "Pay 100",
  );
});
