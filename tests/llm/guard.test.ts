import { setTimeout as sleep } from "node:timers/promises";
import { Action, guard, Role, registerProvider, TroupeError } from "troupe";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { savedEntries, savedText, streamedText } from "../support/saved-text.js";
import { askOnce, contents, team } from "../support/teams.js";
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

test.each([["no"], [{ ok: false }], [1], [undefined]])("a check that gives %j is an error", async (result) => {
  for (const side of ["input", "output"]) {
    const { error } = await askOnce(scriptedModel(["ok"]).config, {}, { use: [guard({ [side]: () => result })] });
    expect(error).toMatchObject({ code: "MIDDLEWARE_FAILED", message: expect.stringContaining("Return true") });
  }
});

const escaped = JSON.stringify({ a: "Notes:\ninternal" });
test.each([
  ["JSON", say(escaped)],
  ["JSON in a fence", say('Here:\n```json\n{"a":"\\u0069nternal"}\n```')],
  ["JSON that is repaired", say('{"a": "inter" + "nal"}')],
  ["tool arguments", () => ({ toolCalls: [{ ...note, arguments: escaped }] })],
  ["tool arguments that are encoded twice", () => ({ toolCalls: [{ ...note, arguments: JSON.stringify(escaped) }] })],
])("output sees the decoded strings of %s", async (_, reply) => {
  expect((await askGuarded([reply], (text) => !/\binternal\b/.test(text))).error?.code).toBe("BLOCKED");
});

test("of several answers inside a guard, those that pass are saved for a resume, and no other", async () => {
  const model = scriptedModel(["internal plans", "fine", "better", "best"]);
  const call = async (request, next) => {
    const drafts = [await next(request), await next(request)].map(({ text }) => text);
    return next({ ...request, messages: [{ role: "user", content: `Improve ${drafts}` }] });
  };
  const use = [guard({ output: passes }), { call }];
  await askOnce(model.config, {}, { use, storage: "run", budget: { calls: 2 } });
  expect(savedText("run")).not.toContain("internal plans");
  const { value } = await askOnce(model.config, {}, { use, recoverPath: "run", budget: { calls: 9 } });
  expect([value, model.calls.at(-1).prompt]).toEqual(["best", expect.stringContaining("Improve better,fine")]);
  // This prompt could have quoted a draft that did not pass.
  expect(savedText("run")).not.toContain("Improve");
});

test("an answer that a slow check passes is checked once and stored once", async () => {
  const output = vi.fn(() => sleep(5, true));
  await askGuarded([say("fine")], output);
  expect([output.mock.calls.length, savedEntries("run").some(({ kind }) => kind === "next")]).toEqual([1, false]);
});

describe("in a conversation", () => {
  const chat = (config, input, options = {}) =>
    team(
      [
        new Role({ name: "Ann", actions: [new Action({ name: "Reply", instruction: "Reply." })] }),
        new Role({ name: "Bob", watch: ["Reply"], actions: [new Action({ name: "Check", instruction: "Check." })] }),
      ],
      { config, use: [guard({ input })], ...options },
    );

  test.each([
    ["in one process", false],
    ["after a resume", true],
  ])("a message after a blocked one is answered %s, and no model gets the blocked one", async (_, resumes) => {
    const model = scriptedModel(() => "ok");
    const first = chat(model.config, passes, { storage: "run" });
    const send = (idea) =>
      resumes ? chat(model.config, passes).run({ idea, recoverPath: "run" }) : first.run({ idea });
    await first.run({ idea: "hi" });
    for (const idea of ["internal plans", "internal plans", "more internal plans"])
      await expect(send(idea)).rejects.toThrow(/blocked the message \w+ from the user.*a new message/);
    const { reason, history, warnings } = await send("hello");
    expect([reason, contents(history).slice(-3), model.calls.length]).toEqual(["done", ["hello", "ok", "ok"], 4]);
    expect(model.calls[2].prompt).toContain("hello");
    expect(JSON.stringify(model.calls)).not.toContain("internal");
    expect(warnings.map(({ code }) => code)).toContain("BLOCKED");
    expect((await replay(chat(model.config, passes), "run")).reason).toBe("done");
  });

  test("input checks each text once, however often the team is run", async () => {
    const input = vi.fn((_) => true);
    const chatting = chat(scriptedModel(() => "ok").config, input);
    for (let count = 0; count < 5; count++) await chatting.run({ idea: `m${count}`, context: { id: 1 } });
    const texts = input.mock.calls.map(([text]) => text);
    expect(texts).toEqual([...new Set(texts)]);
    await chatting.run({ idea: "other", context: { id: 2 } });
    expect(input.mock.calls.filter(([text]) => text === texts[0])).toHaveLength(2);
  });
});
