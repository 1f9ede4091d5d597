import assert from "node:assert/strict";
import type { ChatFile, ChatMessage, ModelReply, ToolSpec } from "../../llm/provider.js";
import { tryJson } from "../../util/json.js";
import { answer, type Case, usage } from "./case.js";
import type { Exchange } from "./exchange.js";

const pieces = ["  Grüße,", " ", '"世界" 🙂', "\n\n", "data: a\\b\n"];
const question: ChatMessage = { role: "user", content: "How warm is it?" };
const schema = {
  type: "object",
  properties: { degrees_celsius: { type: "number" } },
  required: ["degrees_celsius"],
  additionalProperties: false,
};
const tool: ToolSpec = {
  name: "get_weather",
  description: "Gives the weather of today",
  parameters: { type: "object", properties: { city_name: { type: "string" } }, required: ["city_name"] },
};
const toolCalls = [
  { id: "call_first", name: tool.name, arguments: '{"city_name":"Oslo"}' },
  { id: "call_second", name: tool.name, arguments: '{"city_name":"Lima"}' },
];
const signature = "c2lnbmF0dXJlIG9mIGEgcmVwbHkx";
/** One transparent pixel. */
const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
const pdf: ChatFile = { name: "report.pdf", mediaType: "application/pdf", data: btoa("%PDF-1.4\n% a report\n%%EOF\n") };

/** Asks twice: for the calls, and then with their results. The reply goes through JSON, as it does in the journal. */
async function sendResults(exchange: Exchange): Promise<ModelReply> {
  const reply = await exchange.ask({ messages: [question], tools: [tool] });
  const saved: ModelReply = JSON.parse(JSON.stringify(reply));
  const results = saved.toolCalls?.map((call, index) => ({
    ...call,
    id: call.id || `made${index}`,
    result: `result number ${index}`,
  }));
  const called: ChatMessage = { role: "assistant", content: exchange.text, toolCalls: results, extra: saved.extra };
  await exchange.ask({ messages: [question, called], tools: [tool] });
  return reply;
}

/** A field that is undefined is the same as one that is left out. */
function isJson(value: unknown): boolean {
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (value === null) return true;
  if (Array.isArray(value)) return value.every(isJson);
  const isPlain = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return isPlain && Object.values(value).every((field) => field === undefined || isJson(field));
}

export const answerCases: Case[] = [
  {
    name: "the pieces of text add up to the reply",
    reply: answer({ text: pieces }),
    async check(exchange) {
      const { cutOff, refusal, toolCalls = [] } = await exchange.ask();
      assert.equal(exchange.text, pieces.join(""));
      assert.ok(!cutOff && !refusal && toolCalls.length === 0, "A plain answer has no cutOff, refusal or toolCalls.");
    },
  },
  {
    name: "every message is sent, in order",
    reply: answer(),
    async check(exchange) {
      const turns = ["first question", "first answer", "second question"];
      const messages = turns.map(
        (content, index): ChatMessage => ({ role: index % 2 ? "assistant" : "user", content }),
      );
      await exchange.ask({ messages: [{ role: "system", content: "system prompt" }, ...messages] });
      exchange.assertSent("the system message", "system prompt");
      exchange.assertSent("every message", ...turns);
    },
  },
  {
    name: "reasoning is kept apart from the reply",
    needs: ["reasoning"],
    reply: answer({ reasoning: "A greeting will do.", text: ["Hello."], signature }),
    async check(exchange) {
      await exchange.ask();
      const { text, reasoning } = exchange;
      assert.deepEqual({ text, reasoning }, { text: "Hello.", reasoning: "A greeting will do." });
    },
  },
  {
    name: "usage counts all input and all output",
    needs: ["usage"],
    reply: answer(),
    async check(exchange) {
      await exchange.ask();
      const { inputTokens, outputTokens, reasoningTokens } = exchange.usage ?? {};
      // Not every API counts the reasoning apart.
      assert.deepEqual(
        { inputTokens, outputTokens, reasoningTokens: reasoningTokens ?? usage.reasoningTokens },
        { inputTokens: usage.inputTokens, outputTokens: usage.outputTokens, reasoningTokens: usage.reasoningTokens },
      );
    },
  },
  {
    name: "usage says how much of the input was cached",
    needs: ["usage", "cache"],
    reply: answer(),
    async check(exchange) {
      await exchange.ask();
      const { cachedInputTokens, cacheWriteTokens } = exchange.usage ?? {};
      // Not every API counts cache writes.
      assert.deepEqual(
        { cachedInputTokens, cacheWriteTokens: cacheWriteTokens ?? usage.cacheWriteTokens },
        { cachedInputTokens: usage.cachedInputTokens, cacheWriteTokens: usage.cacheWriteTokens },
      );
    },
  },
  {
    name: "a reply that reaches the output limit is marked as cut off",
    reply: answer({ text: ["Once upon"], end: "cutOff" }),
    async check(exchange) {
      const { cutOff } = await exchange.ask();
      assert.deepEqual({ cutOff, text: exchange.text }, { cutOff: true, text: "Once upon" });
    },
  },
  {
    name: "a refusal is reported",
    needs: ["refusals"],
    reply: answer({ text: [], end: "refusal" }),
    async check(exchange) {
      assert.ok((await exchange.ask()).refusal, "The reply must have a refusal.");
    },
  },
  {
    name: "tools are offered, and their calls are read",
    needs: ["tools"],
    reply: answer({ text: ["I will look."], toolCalls }),
    async check(exchange) {
      const reply = await exchange.ask({ messages: [question], tools: [tool] });
      for (const text of [tool.name, tool.description, "city_name"]) exchange.assertSent("the tool", text);
      const read = (calls: ModelReply["toolCalls"]) => calls?.map((call) => [call.name, tryJson(call.arguments)]);
      assert.deepEqual(read(reply.toolCalls), read(toolCalls));
      assert.equal(exchange.text, "I will look.");
    },
  },
  {
    name: "tool calls go back with their results",
    needs: ["tools"],
    reply: answer({ text: ["I will look."], toolCalls }),
    async check(exchange) {
      await sendResults(exchange);
      exchange.assertSent("the text before the calls", question.content, "I will look.");
      exchange.assertSent("the calls", "Oslo", "Lima");
      exchange.assertSent("each result after its call", "Oslo", "result number 0");
      exchange.assertSent("each result after its call", "Lima", "result number 1");
    },
  },
  {
    name: "extra fields are JSON, and go back with the results",
    needs: ["tools", "signatures"],
    reply: answer({ text: [], reasoning: "The tool knows.", toolCalls, signature }),
    async check(exchange) {
      const reply = await sendResults(exchange);
      for (const { extra } of [reply, ...(reply.toolCalls ?? [])])
        assert.ok(extra === undefined || isJson(extra), "extra must be JSON, since it is saved in the journal.");
      exchange.assertSent("the signature", signature);
    },
  },
  {
    name: "a schema is sent",
    needs: ["schemas"],
    reply: answer({ text: ['{"degrees_celsius"', ":21}"] }),
    async check(exchange) {
      await exchange.ask({ messages: [question], schema });
      exchange.assertSent("the schema", "degrees_celsius");
      assert.deepEqual(tryJson(exchange.text), { degrees_celsius: 21 });
    },
  },
  {
    name: "an image is sent",
    needs: ["images"],
    reply: answer(),
    async check(exchange) {
      await exchange.ask({ messages: [{ ...question, images: [`data:image/png;base64,${png}`] }] });
      for (const text of [png, question.content]) exchange.assertSent("the image and the text", text);
    },
  },
  {
    name: "a PDF is sent",
    needs: ["files"],
    reply: answer(),
    async check(exchange) {
      await exchange.ask({ messages: [{ ...question, files: [pdf] }] });
      for (const text of [pdf.data, question.content]) exchange.assertSent("the file and the text", text);
    },
  },
  ...[false, true].map(
    (hasTools): Case => ({
      name: `a request with ${hasTools ? "tools" : "a schema"} is not changed`,
      needs: hasTools ? ["tools"] : [],
      reply: answer(),
      async check(exchange) {
        const results = toolCalls.map((call) => ({ ...call, result: "warm" }));
        const start: ChatMessage[] = [{ role: "system", content: "Be brief." }, question];
        const request = structuredClone(
          hasTools
            ? { messages: [...start, { role: "assistant", content: "", toolCalls: results } as const], tools: [tool] }
            : { messages: start, schema },
        );
        const before = structuredClone({ llm: exchange.llm, ...request });
        await exchange.ask(request);
        assert.deepEqual({ llm: exchange.llm, ...request }, before);
      },
    }),
  ),
];
