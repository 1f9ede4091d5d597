import { existsSync, readdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Action, asTool, guard, LongTermMemory, Role, Team, Threads, TroupeError } from "troupe";
import { sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { listNamespaces } from "../../src/memory/long-term-memory.js";
import { contents, role, write } from "../support/teams.js";
import { asked, hanging, support } from "../support/threads.js";

const historyOf = async (threads, id = "t") => contents((await threads.get(id)).history);
const inMemory = () => ({ store: sqliteStore(":memory:") });

describe("a thread", () => {
  test("goes on in another process, with the usage of each exchange, by default in storage/", async () => {
    const { threads, another, lastPrompt } = support({ store: undefined });
    expect([await threads.get("t"), await threads.list()]).toEqual([undefined, []]);
    await threads.send("t", "hi");
    await threads.send("other", "secret");
    expect(await another().send("t", "hi")).toMatchObject({
      reason: "done",
      reply: { content: "Re: hi", sent_from: "Bot" },
      usage: { calls: 1 },
      questions: [],
      warnings: [],
    });
    expect(lastPrompt()).toBe("You are Bot.\n\nUser:\nhi\n\nReply.\n\nRe: hi\n\nUser:\nhi\n\nReply.");
    expect(await threads.get("t")).toMatchObject({ reason: "done", usage: { calls: 2 }, history: { length: 4 } });
    expect((await threads.get("t", { exchanges: 1 })).history.length).toBe(2);
    expect([(await threads.list()).map(({ id }) => id).sort(), existsSync("storage/threads.db")]).toEqual([
      ["other", "t"],
      true,
    ]);
    await sqliteStore("storage/threads.db").close();
  });

  test("has a long-term memory of its own, which goes with it", async () => {
    const model = scriptedModel(() => "Noted.");
    const actions = [new Action({ name: "Reply", instruction: "Reply." })];
    const threads = new Threads(new Role({ name: "Bot", actions, longTermMemory: true }), {
      ...inMemory(),
      config: model.config,
    });
    await threads.send("one", "My locker code is tangerine.");
    await threads.send("two", "What is my locker code?");
    expect(JSON.stringify(model.calls.at(-1).messages)).not.toContain("tangerine");
    const stored = () => listNamespaces("storage/memory.db").length;
    expect([stored(), await threads.delete("one"), stored()]).toEqual([2, true, 1]);
  });

  test("keeps the long-term memory of an agent inside a tool to itself too", async () => {
    const model = scriptedModel((request) =>
      request.role === "Boss" && asked(request) ? toolCall("clerk", { task: asked(request) }) : "Noted.",
    );
    const agent = (name, tools, more = {}) =>
      new Role({ name, actions: [new Action({ name: "Reply", instruction: "Reply.", tools })], ...more });
    const input = z.object({ task: z.string() });
    const longTermMemory = new LongTermMemory({ namespace: "Clerk", path: "clerk.db" });
    const clerk = asTool(agent("Clerk", [], { longTermMemory }), { name: "clerk", description: "Asks.", input });
    const threads = new Threads(agent("Boss", [clerk]), { ...inMemory(), config: model.config });
    const recalls = async (id) => {
      await threads.send(id, "What is my locker code?");
      return model.calls.findLast(({ role }) => role === "Clerk").prompt.includes("tangerine");
    };
    await threads.send("one", "My locker code is tangerine.");
    expect([await recalls("two"), await recalls("one")]).toEqual([false, true]);
    for (const id of ["one", "two"]) await threads.delete(id);
    expect(listNamespaces("clerk.db")).toEqual([]);
  });

  test("is not made by a message that could not be taken", async () => {
    const { store } = inMemory();
    const threads = new Threads(() => new Team(), { store });
    await expect(threads.send("t", "hi", { key: "k" })).rejects.toThrow("no roles");
    expect([await threads.list(), await store.list()]).toEqual([[], []]);
  });

  test("takes messages in the order of the calls", async () => {
    const { threads, another } = support();
    const texts = ["a", "b", "c", "d"];
    const results = await Promise.all(texts.map((text) => threads.send("t", text)));
    expect(results.map(({ reply }) => reply.content)).toEqual(texts.map((text) => `Re: ${text}`));
    expect(await historyOf(another())).toEqual(texts.flatMap((text) => [text, `Re: ${text}`]));
  });

  test("gives the saved outcome for a key that it has seen", async () => {
    const { threads, model } = support({
      script: (request) => (asked(request) === "bad" ? new TroupeError("MODEL_REFUSED", "No.") : undefined),
    });
    const [first, twin] = await Promise.all([1, 2].map(() => threads.send("t", "a", { key: "k" })));
    await expect(threads.send("t", "bad", { key: "b" })).rejects.toMatchObject({ code: "MODEL_REFUSED" });
    await threads.send("t", "c");
    expect([twin, await threads.send("t", "a", { key: "k" })]).toEqual([first, first]);
    await expect(threads.send("t", "bad", { key: "b" })).rejects.toMatchObject({ code: "MODEL_REFUSED" });
    expect(model.calls.length).toBe(3);
    expect((await threads.send("u", "d", { key: "k" })).reply.content).toBe("Re: d");
  });

  test("has a budget for each exchange, and resumes with a larger one", async () => {
    const { threads, order } = support({ budget: { calls: 1 } });
    for (const text of ["a", "b"]) expect((await threads.send("t", text)).reason).toBe("done");
    expect(await threads.send("t", "order 1")).toMatchObject({ reason: "budget", reply: undefined });
    const resumed = await threads.resume("t", { budget: { calls: 2 } });
    expect([resumed.reply.content, resumed.usage.calls, order.mock.calls.length]).toEqual(["Result: parcel P1", 2, 1]);
    expect(await threads.resume("t")).toEqual(resumed);
    expect((await threads.send("t", "order 2")).reason).toBe("budget");
  });

  test("keeps a message's context for its answers, and not for the next message", async () => {
    const { threads, refund, order } = support({ services: { db: "the db" } });
    const { questions } = await threads.send("t", "refund 1", { context: { userId: "u1" } });
    await threads.answer("t", questions[0].id, "yes");
    await threads.send("t", "order 1");
    expect(refund.mock.calls[0][1]).toMatchObject({ context: { userId: "u1" }, services: { db: "the db" } });
    expect(order.mock.calls[0][1].context).toEqual({});
  });

  test("keeps the state of its roles, and shares none with another thread", async () => {
    const counter = role("Count", ({ role: { state }, history }) => {
      state.n = (state.n ?? 0) + 1;
      return `${state.n} ${history.length}`;
    });
    for (const source of [() => new Team().hire(counter), new Team().hire(counter), counter]) {
      const threads = new Threads(source, inMemory());
      const replies = [];
      for (const id of ["a", "b", "a"]) replies.push((await threads.send(id, "go")).reply.content);
      expect(replies).toEqual(["1 1", "1 1", "2 3"]);
    }
  });

  test("has a workspace of its own, whatever its id, which is deleted with it", async () => {
    const { store } = inMemory();
    const threads = new Threads(() => role("Ann", (ctx) => ctx.workspace), { store });
    const ids = ["a", "A", "../../x", "/", ".", "\0", "\ud800", "\ud801", "x".repeat(5000)];
    const folders = [];
    for (const id of ids) folders.push((await threads.send(id, "go", { key: id })).reply.content);
    expect([new Set(folders).size, [...new Set(folders.map(dirname))]]).toEqual([
      ids.length,
      [resolve("workspace/threads")],
    ]);
    expect((await threads.send("a", "again")).reply.content).toBe(folders[0]);
    expect((await threads.list()).map(({ id }) => id).sort()).toEqual(ids.toSorted());
    for (const id of ids) expect(await threads.delete(id)).toBe(true);
    expect([await store.list(), readdirSync("workspace/threads"), await threads.delete("a")]).toEqual([[], [], false]);
  });

  test("takes images and files, and never reads a path or lets a client speak as a role", async () => {
    const { threads, model } = support();
    const image = "data:image/png;base64,iVBORw0KGgo=";
    await threads.send("t", {
      content: "look",
      images: [image],
      files: [{ name: "a.txt", data: Buffer.from("FILE TEXT") }],
    });
    const { questions } = await threads.send("t", "refund 1");
    expect(model.calls.at(-1).messages[1]).toMatchObject({
      images: [image],
      content: expect.stringContaining("FILE TEXT"),
    });
    const path = write("private.txt", "PRIVATE");
    const bad = [
      { content: "x", files: [path] },
      { images: [path] },
      { content: "x", sent_from: "Bot" },
      { content: "x", cause_by: "Reply" },
      " ",
      null,
    ];
    for (const message of bad)
      await expect(threads.send("t", message)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    expect((await threads.get("t")).questions).toEqual(questions);
  });

  test("gives its next message to the role that was handed the conversation", async () => {
    const model = scriptedModel(({ role }) => (role === "Triage" ? toolCall("transfer_to_Billing") : `${role} here`));
    const agent = (name, handoffs?) =>
      new Role({ name, handoffs, actions: [new Action({ name: `${name}Reply`, instruction: "Help." })] });
    const makeTeam = () =>
      new Team({ config: model.config }).hire([agent("Triage", ["Billing", "Tech"]), agent("Billing"), agent("Tech")]);
    const threads = new Threads(makeTeam, inMemory());
    for (const [id, text] of ["ta", "tb", "tc", "ud"])
      expect(await threads.send(id, text)).toMatchObject({ reply: { content: "Billing here" }, warnings: [] });
    expect(model.calls.map(({ role }) => role).join()).toBe("Triage,Billing,Billing,Billing,Triage,Billing");
  });

  test("follows a migration, and can give a new role the earlier exchanges", async () => {
    const { threads, store, model, lastPrompt } = support();
    for (const text of ["first", "order 1"]) await threads.send("t", text);
    const migrate = { roles: { Bot: "Assistant" }, history: ["Audit"] };
    const makeTeam = () =>
      new Team({ config: model.config, migrate }).hire([
        new Role({ name: "Assistant", actions: [new Action({ name: "Reply", instruction: "Reply." })] }),
        role("Audit", (ctx) => ctx.history[0].content, { watch: ["Reply"] }),
      ]);
    for (const text of ["third", "fourth"]) {
      expect((await new Threads(makeTeam, { store }).send("t", text)).reply.content).toBe("first");
      expect(lastPrompt()).toMatch(/^You are Assistant.*Re: first.*Result of order.*parcel P1/s);
    }
  });

  test("that does not exist cannot be answered or resumed", async () => {
    const { threads, store } = support();
    for (const call of [threads.resume("t"), threads.answer("t", "q", "yes")])
      await expect(call).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
    await threads.cancel("t");
    expect(await store.list()).toEqual([]);
  });
});

describe("an approval", () => {
  test("runs once, however often it is answered", async () => {
    const { threads, another, refund } = support();
    const { reason, questions } = await threads.send("t", "refund 7");
    expect([reason, (await another().get("t")).questions]).toEqual(["waiting", questions]);
    const answer = (key?) => another().answer("t", questions[0].id, "yes", { key });
    const result = await answer("click");
    expect(result).toMatchObject({ reply: { content: "Result: refunded 7" }, usage: { calls: 2 }, questions: [] });
    expect(await answer("click")).toEqual(result);
    await expect(answer()).rejects.toThrow("No question");
    expect(refund).toHaveBeenCalledOnce();
  });

  test("is withdrawn by a new message, even one that asks for the same", async () => {
    const { threads, refund, lastPrompt, makeTeam, store } = support();
    const old = await threads.send("t", "order 1 and refund 7");
    expect((await threads.send("t", "Actually no")).reply.content).toBe("Re: Actually no");
    expect(lastPrompt()).toMatch(/parcel P1\n\nThis call was not made/);
    expect((await threads.send("t", "order 1 and refund 7")).questions[0].id).not.toBe(old.questions[0].id);
    await expect(threads.answer("t", old.questions[0].id, "yes")).rejects.toThrow("No question");
    // Nor by way of the exchange's own run.
    const saved = { store, recoverPath: old.storage };
    await expect(makeTeam().run({ ...saved, answers: { [old.questions[0].id]: "yes" } })).rejects.toThrow(
      "No question",
    );
    expect(await makeTeam().run({ ...saved, human: () => "yes" })).toMatchObject({ reason: "done", usage: old.usage });
    expect(refund).not.toHaveBeenCalled();
  });

  test("inside another agent is answered or withdrawn in the same way", async () => {
    const { makeTeam, store, model, refund, lastPrompt } = support({
      script: (request) =>
        request.role === "Boss" && asked(request) === "delegate" ? toolCall("clerk", { task: "refund 7" }) : undefined,
    });
    const tools = [
      asTool(makeTeam().roles[0], {
        name: "clerk",
        description: "Does a task.",
        input: z.object({ task: z.string() }),
      }),
    ];
    const boss = new Role({ name: "Boss", actions: [new Action({ name: "Lead", instruction: "Lead.", tools })] });
    const threads = new Threads(boss, { store, config: model.config });
    const old = await threads.send("t", "delegate");
    const { questions } = await threads.send("t", "delegate");
    await expect(threads.answer("t", old.questions[0].id, "yes")).rejects.toThrow("No question");
    expect((await threads.answer("t", questions[0].id, "yes")).reply.content).toContain("refunded 7");
    await threads.send("t", "thanks");
    const remembered = model.calls.at(-1).messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ name }) => name));
    expect([refund.mock.calls.length, remembered, lastPrompt()]).toEqual([
      1,
      ["clerk", "clerk"],
      expect.stringContaining("may or may not"),
    ]);
  });

  test("is withdrawn by a cancel, and asked again by a resume", async () => {
    const { threads, refund, model } = support();
    const { questions } = await threads.send("t", "refund 7");
    await threads.cancel("t");
    expect(await threads.get("t")).toMatchObject({ reason: "aborted", questions: [] });
    await expect(threads.answer("t", questions[0].id, "yes")).rejects.toThrow("No question");
    expect(await threads.resume("t")).toMatchObject({ reason: "waiting", questions: { length: 1 } });
    expect([refund.mock.calls.length, model.calls.length]).toEqual([0, 1]);
  });
});

describe("what is unfinished", () => {
  test("is cancelled from elsewhere, and then resumed or superseded", async () => {
    for (const next of ["resume", "send"]) {
      const { script, arrived } = hanging("slow");
      const { threads, another } = support({ script });
      const sending = threads.send("t", "slow");
      await arrived;
      expect((await threads.get("t")).reason).toBe("running");
      await another().cancel("t");
      expect(await sending).toMatchObject({ reason: "aborted", reply: undefined });
      await (next === "resume" ? threads.resume("t") : threads.send("t", "new"));
      expect(await historyOf(threads)).toEqual(next === "resume" ? ["slow", "Re: slow"] : ["slow", "new", "Re: new"]);
    }
  });

  test("a cancel stops the messages before it, and not those after it", async () => {
    const { threads } = support();
    const calls = [threads.send("t", "a"), threads.send("t", "b"), threads.cancel("t"), threads.send("t", "c")];
    expect((await Promise.all(calls)).map((result) => result?.reason)).toEqual([
      "aborted",
      "aborted",
      undefined,
      "done",
    ]);
  });

  test("a message whose signal fires before its turn is not taken", async () => {
    const { script, arrived } = hanging("slow");
    const { threads } = support({ script });
    const [first, second] = [new AbortController(), new AbortController()];
    const calls = [
      threads.send("t", "slow", { signal: first.signal }),
      threads.send("t", "b", { signal: second.signal }),
    ];
    await arrived;
    second.abort();
    expect(await calls[1]).toMatchObject({ reason: "aborted", storage: false });
    first.abort();
    expect([(await calls[0]).reason, await historyOf(threads)]).toEqual(["aborted", ["slow"]]);
  });

  test.each([
    ["BLOCKED", { use: [guard({ input: (text) => !text.includes("poison") })] }],
    ["BLOCKED", { use: [guard({ output: (text) => !text.includes("poison") })] }],
    [
      "MODEL_REFUSED",
      { script: ({ prompt }) => (prompt.includes("poison") ? new TroupeError("MODEL_REFUSED", "No.") : undefined) },
    ],
    ["CONTEXT_OVERFLOW", { llm: { context_length: 1000 } }],
  ])("a message that fails with %s does not block its thread", async (code, options) => {
    const { threads, lastPrompt } = support(options);
    await expect(threads.send("t", "poison ".repeat(1000))).rejects.toMatchObject({ code });
    expect((await threads.get("t")).reason).toBe("failed");
    expect(await threads.send("t", "hello")).toMatchObject({ reply: { content: "Re: hello" }, warnings: [] });
    expect([lastPrompt().includes("poison"), (await historyOf(threads)).length]).toEqual([false, 3]);
  });

  test.each([
    ["message", "poison", "poison"],
    ["tool result", "order 5", "P5"],
  ])("a refused %s that was first cut short by an outage does not block its thread", async (_, text, poison) => {
    const codes = ["MODEL_UNAVAILABLE"];
    const script = ({ prompt }) =>
      prompt.includes(poison) ? new TroupeError(codes.pop() ?? "MODEL_REFUSED", "No.") : undefined;
    const { threads, lastPrompt } = support({ script });
    await threads.send("t", "first");
    for (const each of [text, "hello", "hello?"]) await expect(threads.send("t", each)).rejects.toThrow("No.");
    expect(await threads.send("t", "again")).toMatchObject({ reason: "done", warnings: [{ code: "HISTORY_TRIMMED" }] });
    expect(lastPrompt()).toContain("Re: first");
  });

  test("a message that met an outage is remembered, with the tools that had run", async () => {
    const script = (request) =>
      asked(request) === undefined ? new TroupeError("MODEL_UNAVAILABLE", "Down.") : undefined;
    const { threads, lastPrompt, order } = support({ script });
    await expect(threads.send("t", "order 5")).rejects.toMatchObject({ code: "MODEL_UNAVAILABLE" });
    await threads.send("t", "hello?");
    expect([lastPrompt(), order.mock.calls.length]).toEqual([expect.stringMatching(/order 5.*parcel P5.*hello\?/s), 1]);
  });

  test("a tool's result that a guard blocks does not block its thread", async () => {
    const use = [guard({ input: (text, { context }) => context.isStaff === true || !text.includes("P5") })];
    const { threads, lastPrompt } = support({ use, script: (request) => (asked(request) ? undefined : "Found.") });
    await expect(threads.send("t", "order 5")).rejects.toMatchObject({ code: "BLOCKED" });
    await threads.send("t", "order 5", { context: { isStaff: true } });
    expect(await threads.send("t", "hello")).toMatchObject({ reason: "done", warnings: [{ code: "BLOCKED" }] });
    expect(lastPrompt()).not.toContain("P5");
  });
});
