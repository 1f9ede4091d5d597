import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Action, asTool, guard, Role, TroupeError } from "troupe";
import { Agent, Graph } from "troupe/graph";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Draft } from "../../src/server/core/draft.js";
import { write } from "../support/teams.js";
import { call, chunksOf, eventually, gate, role, says, served, shown, textIn } from "./support.js";

async function chatWith(options, text = "hi") {
  const server = served(options);
  const chat = server.chat();
  await chat.sendMessage({ text });
  return { ...server, chat, parts: shown(chat) };
}

const outage = () => new TroupeError("MODEL_UNAVAILABLE", "10.0.0.5 is down", { retryAfter: 1 });
const byRole = (answers) => (request) => answers[request.role];

describe("what the user hears", () => {
  test("text and reasoning arrive while the model writes", async () => {
    const { open, opened } = gate();
    const chat = served({ script: () => [{ reasoning: "Hm." }, "One ", opened, "two"] }).chat();
    const sending = chat.sendMessage({ text: "hi" });
    await eventually(() => expect(shown(chat)).toEqual(["reasoning Hm.", "One"]));
    open();
    await sending;
    expect([shown(chat), chat.lastMessage.metadata]).toEqual([["reasoning Hm.", "One two"], { status: "done" }]);
    expect(chat.lastMessage.parts[1]).toMatchObject({ state: "done", providerMetadata: { troupe: { role: "Bot" } } });
  });

  test("a tool's call has its input and output, and its failure tells nothing", async () => {
    const server = served();
    server.order.mockImplementationOnce(() => Promise.reject(new Error("connect to 10.0.0.5")));
    const chunks = await chunksOf(server.request("/api/chat", { body: says("order 1 and order 2") }));
    const tools = chunks.filter(({ type }) => type.startsWith("tool"));
    expect(tools).toContainEqual(expect.objectContaining({ toolName: "order", input: { id: "2" } }));
    expect(tools).toContainEqual(expect.objectContaining({ output: { parcel: "P2" } }));
    expect(tools).toContainEqual(expect.objectContaining({ errorText: "The tool failed." }));
    expect(server.logs).toMatchObject([{ level: "warn", message: expect.stringContaining("10.0.0.5") }]);
  });

  test("a role that is not chosen is heard nowhere, even if it speaks last", async () => {
    const team = (tools) => [
      role("Writer", { tools }),
      role("Editor", {}, { watch: ["WriterReply"] }),
      role("Auditor", {}, { watch: ["EditorReply"] }),
    ];
    const script = byRole({ Editor: ["Final"], Auditor: [{ reasoning: "secret" }, "secret"] });
    const { parts, history } = await chatWith({ team, script, roles: ["Editor"] }, "order 1");
    expect([parts, shown(await history())]).toEqual([["Final"], ["Final"]]);
  });

  test("reasoning and tool calls can be hidden", async () => {
    const script = ({ number }) => (number === 2 ? [{ reasoning: "Hm." }, "Friday"] : undefined);
    expect((await chatWith({ script, hide: ["reasoning", "tools"] }, "order 1")).parts).toEqual(["Friday"]);
  });

  test("a name in roles that is not in the team is reported", async () => {
    const { request, logs } = served({ roles: ["Bott"] });
    expect((await request("/api/chat", { body: says("hi") })).status).toBe(500);
    expect(logs[0].message).toContain('Did you mean "Bot"?');
  });

  test("a handoff shows only the answer of the role that takes over", async () => {
    const team = () => [role("Triage", {}, { handoffs: ["Billing"] }), role("Billing")];
    const script = byRole({ Triage: [call("transfer_to_Billing")], Billing: ["Paid ", "back"] });
    const { parts, history } = await chatWith({ team, script });
    expect([parts, shown(await history())]).toEqual([["Paid back"], ["Paid back"]]);
  });

  test("an agent inside a tool is only that tool's output", async () => {
    const expert = () => role("Expert", { run: (ctx) => ctx.ask("Think.", { label: "reply" }) });
    const team = () => role("Bot", { tools: [asTool(expert(), { name: "expert", description: "Knows." })] });
    const script = ({ number }) =>
      [["Let me ask.", call("expert", { task: "Why?" })], ["inner"], ["Because."]][number - 1];
    const { parts } = await chatWith({ team, script });
    expect(parts).toEqual(["Let me ask.", "tool-expert output-available", "Because."]);
  });

  const two = () => ["A", "B"].map((name) => new Action({ name, instruction: name }));
  test.each([
    ["choosing an action", {}, ['{"action":"B"}', "Answer"]],
    ["an earlier action of the turn", { mode: "by_order" }, ["notes", "Answer"]],
    [
      "planning",
      { mode: "plan_and_act" },
      ['{"tasks":[{"id":0,"instruction":"Do","needs":[],"action":"A"}]}', "Answer", "Answer"],
    ],
  ])("%s is not shown", async (_, options, answers) => {
    const team = () => new Role({ name: "Bot", actions: two(), ...options });
    expect((await chatWith({ team, script: ({ number }) => [answers[number - 1]] })).parts).toEqual(["Answer"]);
  });

  test("a summary is not shown", async () => {
    const script = ({ messages }) => (messages[0].content.includes("summarise") ? ["SUMMARY"] : undefined);
    const { request, requests } = served({ script, setup: { maxHistory: 4 } });
    for (const text of ["a", "b", "c", "d"])
      expect(textIn(await chunksOf(request("/api/chat", { body: says(text) })))).toBe(`Re: ${text}`);
    expect(requests.length).toBeGreaterThan(4);
  });

  test("text that a guard holds back is not sent", async () => {
    const setup = { use: [guard({ output: (text) => !text.includes("internal") })] };
    const { chat, parts } = await chatWith({ setup, script: () => ["Our ", "internal ", "price"] });
    expect([parts, chat.error.message]).toEqual([[], "This message cannot be answered."]);
  });

  test.each([
    ["with no model", { run: () => "From code" }, "From code"],
    ["that changes the model's text", { run: async (ctx) => (await ctx.ask("Draft.")).toUpperCase() }, "DRAFT"],
    ["with a schema", { output: z.string() }, '"draft"'],
  ])("a reply %s arrives whole", async (_, action, text) => {
    const script = () => [action.output ? '{"value":"draft"}' : "draft"];
    const { chat, parts } = await chatWith({ team: () => role("Bot", action), script });
    expect([parts, chat.error]).toEqual([[text], undefined]);
  });

  test("code streams the ask that it labels, and may add to it", async () => {
    const { open, opened } = gate();
    const run = async (ctx) => `${await ctx.ask(await ctx.ask("Notes."), { label: "reply" })} Regards`;
    const script = ({ number }) => (number === 1 ? ["notes"] : ["Dear ", opened, "Ann."]);
    const chat = served({ team: () => role("Bot", { run }), script }).chat();
    const sending = chat.sendMessage({ text: "hi" });
    await eventually(() => expect(shown(chat)).toEqual(["Dear"]));
    open();
    await sending;
    expect(shown(chat)).toEqual(["Dear Ann. Regards"]);
  });

  test("replies from code and streamed ones keep their order", async () => {
    const team = () => [
      role("First", { run: () => "1" }),
      role("Second", {}, { watch: ["FirstReply"] }),
      role("Third", {}, { watch: ["SecondReply"] }),
      role("Fourth", {}, { watch: ["SecondReply"] }),
    ];
    const script = byRole({ Second: ["2"], Third: ["3", Promise.resolve(), "3"], Fourth: ["4", "4"] });
    expect((await chatWith({ team, script })).parts).toEqual(["1", "2", "33", "44"]);
  });

  test.each([
    [["Let me ", "look.\n<tool", '_call>{"name":"order","arguments":{"id":"1"}}</tool_call>'], ["Let me look."]],
    [["```", 'json\n{"name":"order",', '"arguments":{"id":"1"}}\n```'], []],
  ])("a call that a model writes as text is not shown as text: %j", async (pieces, before) => {
    const script = ({ number }) => (number === 1 ? pieces : ["Friday."]);
    const { parts } = await chatWith({ script, takesTools: false });
    expect(parts).toEqual([...before, "tool-order output-available", "Friday."]);
  });

  test("a message after one that left a finished reply unpublished gets its own answer", async () => {
    const team = (tools) => [
      role("Quick", { run: ({ news }) => `Got ${news.at(-1).content}` }),
      role("Bot", { tools }),
    ];
    const { chat } = await chatWith({ team }, "refund 1");
    await chat.sendMessage({ text: "never mind" });
    expect(shown(chat)).toContain("Got never mind");
    expect(shown(chat)).not.toContain("Got refund 1");
  });
});

describe("what is streamed", () => {
  // Reasoning is shown only of a call that is streamed.
  const script = ({ number }) => [{ reasoning: `Hm ${number}` }, `text ${number}`];
  const bot = (run) => () => new Action({ name: "BotReply", run });
  const teamOf = (action) => () => new Role({ name: "Bot", actions: [action] });
  const graph = (options, keys) =>
    new Graph({
      nodes: [new Agent({ name: "A", plainText: true }), new Agent({ name: "B", plainText: true, ...options })],
      edges: [
        ["entry", "A"],
        ["A", "B"],
        ["B", "exit", keys],
      ],
    });
  async function workflow({ config, edge, last = { type: "passthrough", config: {} }, more = [] } = {}) {
    const agent = (id, own) => ({ id, type: "agent", config: { role: "Write.", ...own } });
    const nodes = [agent("A"), agent("B", config), ...(last ? [{ id: "End", ...last }] : [])];
    const edges = [{ from: "A", to: "B" }, ...(last ? [{ from: "B", to: "End", ...edge }] : []), ...more];
    return loadWorkflow(write("flow.yaml", JSON.stringify({ graph: { id: "flow", start: ["A"], nodes, edges } })));
  }
  const streamed = (number) => [`reasoning Hm ${number}`, `text ${number}`];
  const labelled = (ctx) => ctx.ask("Go.", { label: "reply" });

  test.each([
    ["an ask that run returns", bot((ctx) => ctx.ask("Go.")), streamed(1)],
    ["only the ask that run returns", bot((ctx) => [ctx.ask("Notes."), ctx.ask("Go.")][1]), streamed(2)],
    ["not an ask with more to follow", bot((ctx) => ctx.ask("Go.").then((text) => text.toUpperCase())), ["TEXT 1"]],
    ["not an ask that is parsed", bot((ctx) => ctx.ask("Go.", { parse: (text) => text.slice(1) })), ["ext 1"]],
    [
      "not an inner action's",
      bot(async (ctx) => (await ctx.run(new Action({ name: "Inner", instruction: "Go." }))) && "No"),
      ["No"],
    ],
    [
      "not what an inner role labels",
      bot(async (ctx) => (await ctx.run(role("Spy", { run: labelled }), "hi")) && "No"),
      ["No"],
    ],
    ["a graph's last agent", () => graph(), streamed(2)],
    ["not into a field with a type", () => graph({}, { message: z.string().toUpperCase() }), ["TEXT 2"]],
    ["not of a graph with a message of its own", () => graph().asAction({ message: () => "No" }), ["No"]],
    ["a workflow's last agent", () => workflow({ last: false }), streamed(2)],
    ["the agent before a workflow's passthrough", workflow, streamed(2)],
    [
      "not before a condition",
      () => workflow({ edge: { condition: { type: "keyword", config: { any: ["2"] } } } }),
      ["text 2"],
    ],
    [
      "not before a processor",
      () => workflow({ edge: { process: { type: "regex_extract", config: { pattern: "\\d" } } } }),
      ["2"],
    ],
    ["not one of two senders", () => workflow({ more: [{ from: "A", to: "End" }] }), ["text 2"]],
    [
      "not a draft",
      () => workflow({ config: { thinking: { type: "reflection", config: { reflection_prompt: "Mend." } } } }),
      ["text 3"],
    ],
  ])("%s", async (_, make, expected) => {
    const { chat, parts } = await chatWith({ team: teamOf(await make()), script });
    expect([parts, chat.error]).toEqual([expected, undefined]);
  });

  test("the operator is told once how to stream an async run, and not if it changes the text", async () => {
    const make = bot(async (ctx) => `${await ctx.ask("Go.")}${ctx.news[0].content === "hi" ? "!" : ""}`);
    const { chat, logs } = await chatWith({ team: teamOf(make()), script });
    expect(logs).toEqual([]);
    for (const text of ["a", "b"]) await chat.sendMessage({ text });
    expect(shown(chat)).toEqual(["text 3"]);
    expect(logs).toMatchObject([{ level: "info", message: expect.stringMatching(/BotReply.*label: "reply"/) }]);
  });
});

describe("text that is taken back", () => {
  test("ends the stream with an error, and is in no replay or history", async () => {
    const [seen, last] = [gate(), gate()];
    const script = ({ number }) => (number === 1 ? ["Wrong", seen.opened, outage()] : ["Right", last.opened]);
    const { chat: newChat, history, requests } = served({ script });
    const chat = newChat();
    const sending = chat.sendMessage({ text: "hi" });
    await eventually(() => expect(shown(chat)).toEqual(["Wrong"]));
    seen.open();
    await sending;
    expect(chat.error.message).toContain("withdrawn");

    const retrying = chat.regenerate();
    await eventually(() => expect(shown(chat)).toEqual(["Right"]));
    last.open();
    await retrying;
    expect([chat.error, shown(await history()), requests.length]).toEqual([undefined, ["Right"], 2]);
  });

  test("is no error if the retry says the same", async () => {
    const { open, opened } = gate();
    const chat = served({
      script: ({ number }) => (number === 1 ? ["It is", opened, outage()] : ["It ", "is here"]),
    }).chat();
    const sending = chat.sendMessage({ text: "hi" });
    await eventually(() => expect(shown(chat)).toEqual(["It is"]));
    open();
    await sending;
    expect([shown(chat), chat.error]).toEqual([["It is here"], undefined]);
  });

  test("is never sent with stream: false", async () => {
    const script = ({ number }) => (number === 1 ? ["Wrong", sleep(20), outage()] : ["Right"]);
    const { chat, parts } = await chatWith({ script, stream: false });
    expect([parts, chat.error]).toEqual([["Right"], undefined]);
  });

  test("includes a labelled ask that the code does not publish", async () => {
    const { open, opened } = gate();
    const run = async (ctx) => (await ctx.ask("Go.", { label: "reply" })) && "Something else";
    const { chat: newChat, history } = served({ team: () => role("Bot", { run }), script: () => ["Draft", opened] });
    const chat = newChat();
    const sending = chat.sendMessage({ text: "hi" });
    await eventually(() => expect(shown(chat)).toEqual(["Draft"]));
    open();
    await sending;
    expect([chat.status, shown(await history())]).toEqual(["error", ["Something else"]]);
  });

  test("what is left standing always begins the last attempt, and holds no tool call", () => {
    const attempt = fc.array(fc.constantFrom("a", "b", " ", "\n", "<", "tool_call>", "{", "`", "["), { maxLength: 8 });
    fc.assert(
      fc.property(fc.array(attempt, { minLength: 1, maxLength: 3 }), (attempts) => {
        const parts = [];
        const draft = new Draft("call", "Bot", parts);
        const standing = () => parts.flatMap(({ state, pieces }) => (state === "retracted" ? [] : pieces)).join("");
        for (const [index, tokens] of attempts.entries()) {
          if (index > 0) draft.reset();
          for (const token of tokens) draft.addText(token);
          expect(standing()).not.toContain("<tool_call>");
        }
        const text = attempts.at(-1).join("");
        const isConfirmed = draft.confirm(text);
        if (!isConfirmed) draft.retract();
        expect(standing()).toBe(isConfirmed ? text.trimStart() : "");
        if (attempts.length === 1) expect(parts.map(({ state }) => state)).not.toContain("retracted");
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
