import { guard, registerProvider, TroupeError } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { savedText, streamedText } from "../support/saved-text.js";
import { askOnce } from "../support/teams.js";
import { adder, toolOf } from "../support/tools.js";

const passes = async (text) => !text.includes("internal");

/** One ask under an output guard, with all that the run showed or saved. Each reply is a provider's `complete`. */
async function askGuarded(replies, output = passes) {
  registerProvider("guarded", { takesTools: true, complete: async (_, call) => replies.shift()(call) ?? {} });
  const logged = [];
  const log = (fields) => logged.push(fields);
  const result = await askOnce(
    { llm: { api_type: "guarded", model: "m" } },
    { tools: [toolOf("note")] },
    { use: [guard({ output })], storage: "run", logger: { trace: log, debug: log, info: log, warn: log } },
  );
  return { ...result, shown: JSON.stringify([result.events, logged, result.error?.stack]) + savedText("run") };
}

const say = (text) => (call) => void call.text(text);
const fail = (error) => (call) => {
  call.text("internal plans");
  throw error;
};
const note = { id: "1", name: "note", arguments: "{}" };

test.each([
  ["text", (call) => void [call.text("inter"), call.text("nal plans")]],
  ["a refusal", () => ({ refusal: "internal plans" })],
  ["tool arguments", () => ({ toolCalls: [{ ...note, arguments: '{"a":"internal plans"}' }] })],
  ["escaped tool arguments", () => ({ toolCalls: [{ ...note, arguments: '{"a":"\\u0069nternal plans"}' }] })],
  ["a tool call written as text", say('<tool_call>{"name":"note","arguments":{"a":"internal plans"}}</tool_call>')],
])("output blocks %s, shows none of it, and records its cost", async (_, reply) => {
  const { error, shown, usage } = await askGuarded([reply]);
  expect([error.code, usage.calls]).toEqual(["BLOCKED", 1]);
  expect(shown).not.toMatch(/nal plans|"inter"/);
});

test.each([
  ["reasoning", [(call) => void [call.reasoning("internal plans"), call.text("fine")]]],
  ["reasoning in tags", [say("<think>internal plans</think>fine")]],
  [
    "extra fields",
    [() => ({ toolCalls: [{ ...note, extra: { a: "internal" } }], extra: { b: ["internal"] } }), say("fine")],
  ],
  [
    "an attempt that is retried",
    [fail(new TroupeError("MODEL_UNAVAILABLE", "internal", { retryAfter: 0 })), say("fine")],
  ],
])("output keeps %s from being shown", async (_, replies) => {
  const { value, shown, events } = await askGuarded(replies);
  expect([value, streamedText(events)]).toEqual(["fine", "fine"]);
  expect(shown).not.toContain("internal");
});

test("extra fields that pass are kept", async () => {
  const { shown } = await askGuarded([() => ({ toolCalls: [note], extra: { signature: "abc123" } }), say("fine")]);
  expect(shown).toContain("abc123");
});

test("an error keeps its code, and keeps its message only if that passes", async () => {
  const quoting = await askGuarded([fail(new Error("Cannot parse: internal plans"))]);
  expect(quoting.error.code).toBe("MODEL_REFUSED");
  expect(quoting.shown).not.toContain("internal plans");
  expect((await askGuarded([fail(new Error("Out of paper"))])).error.message).toContain("Out of paper");
});

test("a check that throws fails the call, and its message is shown unless it quotes the answer", async () => {
  const quoting = await askGuarded([say("internal plans")], (text) => JSON.parse(text));
  expect(quoting.error.code).toBe("MIDDLEWARE_FAILED");
  expect(quoting.shown).not.toContain("internal p");
  const broken = await askGuarded([say("internal plans")], () => Promise.reject(new Error("Moderation is down")));
  expect(broken.error.message).toContain("Moderation is down");
});

test("input blocks a prompt before it is sent", async () => {
  const model = scriptedModel([]);
  const { error } = await askOnce(model.config, {}, { prompt: "internal", use: [guard({ input: passes })] });
  expect([error.code, model.calls.length]).toEqual(["BLOCKED", 0]);
});

test("input blocks a tool's result before it is sent", async () => {
  const model = scriptedModel([toolCall("read")]);
  const { error } = await askOnce(
    model.config,
    { tools: [toolOf("read", () => "internal")] },
    { use: [guard({ input: passes })] },
  );
  expect([error.code, model.calls.length]).toEqual(["BLOCKED", 1]);
});

test("input sees each text once in a run, with the run's context", async () => {
  const input = vi.fn(() => true);
  const use = [guard({ input })];
  for (const id of [1, 2]) {
    input.mockClear();
    const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), toolCall("add", { a: 3, b: 4 }), "done"]);
    await askOnce(model.config, { tools: [adder] }, { use, context: { id } });
    expect(input.mock.calls.map(([text, ctx]) => [text, ctx.context.id])).toEqual(
      ["Hello", "3", "7"].map((text) => [text, id]),
    );
  }
});

test("a guard needs a check, and refuses a mistyped one", () => {
  expect(() => guard({})).toThrow("expected an input or an output check");
  expect(() => guard({ input: passes, ouput: passes })).toThrow('Did you mean "output"?');
});
