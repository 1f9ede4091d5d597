import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import fc from "fast-check";
import Libsql from "libsql";
import { Action, LongTermMemory, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { splitIntoChunks } from "../../src/memory/long-term-memory.js";
import { node, troupe } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";
import { contents, eventsOf, role, write } from "../support/teams.js";

const reply = new Action({ name: "Reply", instruction: "Reply." });
const ada = (options = {}) => new Role({ name: "Ada", actions: [reply], longTermMemory: true, ...options });
const store = (namespace = "Ada") => new LongTermMemory({ namespace });
const onDisk = () =>
  readdirSync("storage")
    .filter((name) => name.startsWith("memory"))
    .map((name) => readFileSync(`storage/${name}`, "latin1"))
    .join();

async function promptFor(text, who = ada()) {
  const model = scriptedModel(["Noted."]);
  await who.run(text, { config: model.config });
  return model.calls[0].prompt;
}

describe("a role with long-term memory", () => {
  test.each([
    ["My dog is called Biscuit.", "The invoices are due in May.", "What were my dogs' names?"],
    ["我养了一只猫，它叫咪咪。", "明天下午三点开会。", "我的猫叫什么？"],
    ["Le café préféré de Zoé", "Ticket 4411 is closed", "CAFE?"],
  ])("recalls %s in a later run, and not what is unrelated", async (fact, other, question) => {
    expect(await promptFor(fact)).not.toContain("You remember");
    await promptFor(other);
    const prompt = await promptFor(question);
    expect([prompt.includes(`the user said: ${fact}`), prompt.includes(other), prompt.split(question).length]).toEqual([
      true,
      false,
      2,
    ]);
  });

  test("keeps all that it sees, woken or not, and only if it opts in", async () => {
    const model = scriptedModel(["mine"]);
    await new Team({ config: model.config, storage: false })
      .hire([ada(), role("Bob", () => "overheard", { watch: [reply] })])
      .run({ idea: "idea" });
    expect((await store().list()).map(({ sent_from, content }) => `${sent_from}:${content}`)).toEqual([
      "Bob:overheard",
      "Ada:mine",
      ":idea",
    ]);
    expect([await store("Bob").list(), await store("Bob").search("idea")]).toEqual([[], []]);
  });

  test("is given no more than its limit, and nothing that its history already has", async () => {
    await store().add(["tea one", "tea two", "tea three"]);
    const who = ada({ longTermMemory: new LongTermMemory({ namespace: "Ada", limit: 2 }) });
    await promptFor("green tea", who);
    const prompt = await promptFor("more green tea", who);
    expect([prompt.match(/said: tea/g).length, prompt.includes("said: green")]).toEqual([2, false]);
  });

  test("resumes with the prompt that it had, and does not store again what was deleted", async () => {
    await store().add("tea is hot");
    let tries = 0;
    const model = scriptedModel(["once"]);
    const work = async (ctx) => (await ctx.ask("x")) + (++tries === 1 ? undefined.fails : "");
    const make = () =>
      new Team({ config: model.config, storage: "run" }).hire(role("Ada", work, { longTermMemory: true }));
    await expect(make().run({ idea: "tea?" })).rejects.toThrow("fails");
    await store().clear();
    await store().add("tea is cold");
    expect(await make().run({ recoverPath: "run" })).toMatchObject({ output: "once", warnings: [] });
    expect(contents(await store().list())).toEqual(["once", "tea is cold"]);
  });

  test("stores no key", async () => {
    await ada().run("my key is sk-abcdefghijklmnop", {
      config: scriptedModel(["ok"], { api_key: "sk-abcdefghijklmnop" }).config,
    });
    expect([onDisk().includes("my key is [redacted]"), onDisk().includes("abcdefghijklmnop")]).toEqual([true, false]);
  });
});

describe("with embedding: in the config", () => {
  const topics = [/dog|puppy/, /tax|invoice/];
  const vectorOf = (text) =>
    [...topics.map((topic) => Number(topic.test(text))), 0.01, text.length % 2 ? 0.01 : -0.01].map((n, at) =>
      at === 2 && !topics.some((topic) => topic.test(text)) ? 1 : n,
    );
  async function serverFor(fail = () => false) {
    const server = await startServer(({ url, body, number }, response) => {
      if (!/embed/.test(url)) return "Noted.";
      if (fail(number)) return sendJson(response, 429, {}, { "retry-after": "0" });
      if (body.input.some(({ length }) => length > 500))
        return sendJson(response, 400, { error: "maximum context length is 128 tokens" });
      const embeddings = body.input.map(vectorOf);
      const data = embeddings.map((embedding, index) => ({ index, embedding })).reverse();
      return sendJson(response, 200, { embeddings, prompt_eval_count: 7, data, usage: { prompt_tokens: 7 } });
    });
    return { ...server, embedded: () => server.requests.flatMap(({ body }) => (body.input ? [body.input] : [])) };
  }

  test.each(["openai", "ollama"])("recalls by meaning too, and embeds each entry once (%s)", async (api_type) => {
    const server = await serverFor();
    const config = { ...server.config({ api_type }), embedding: { model: "e", embed_batch_size: "2" } };
    await store().add(["Biscuit is a dog", "tax is due", "we met in Oslo"]);
    const team = new Team({ config, storage: false }).hire(ada());
    const recalls = eventsOf(team, "recall");
    const { usage } = await team.run({ idea: "puppy Oslo" });
    expect(recalls[0].memories).toEqual(["Biscuit is a dog", "we met in Oslo"]);
    expect(server.embedded()).toEqual([
      ["Biscuit is a dog", "tax is due"],
      ["we met in Oslo", "puppy Oslo"],
      ["puppy Oslo"],
    ]);
    expect(usage).toMatchObject({ calls: 4, inputTokens: 31 });

    await store().delete((await store().search("Biscuit"))[0].id);
    await ada().run("dog", { config });
    expect([server.embedded().slice(3).flat(), server.requests.at(-1).prompt.includes("Biscuit")]).toEqual([
      ["Noted.", "dog", "dog"],
      false,
    ]);
  });

  test("its requests are retried and bound by the budget like any other", async () => {
    const server = await serverFor((number) => number === 1);
    const team = new Team({
      config: { ...server.config(), embedding: { model: "e" } },
      storage: false,
      budget: { calls: 1 },
    });
    expect([(await team.hire(ada()).run({ idea: "dog" })).reason, server.requests.length]).toEqual(["budget", 2]);
    expect([(await team.invest({ calls: 2 }).run()).reason, server.requests.length]).toEqual(["done", 3]);
  });

  test("the chat model's key does not go to the embedding's host", async () => {
    const [chat, other] = [await serverFor(), await serverFor()];
    await ada().run("dog", {
      config: { ...chat.config({ api_key: "sk-abcdefghijklmnop" }), embedding: { base_url: other.url, model: "e" } },
    });
    expect([other.requests.length, other.requests[0].headers.authorization]).toEqual([1, undefined]);
  });

  test("an entry that is too long for the model is embedded by its start", async () => {
    const server = await serverFor();
    await store().add(`dog ${"长".repeat(1100)}`);
    await ada().run("puppy", { config: { ...server.config(), embedding: { model: "e" } } });
    expect(server.requests.at(-1).prompt).toContain("长".repeat(1100));
  });

  test("a batch that the server refuses is halved, its size is remembered, and every request is charged", async () => {
    const sizes = [];
    const server = await startServer(({ body: { input } }, response) => {
      if (!input) return "Noted.";
      sizes.push(input.length);
      if (input.length > 10) return sendJson(response, 400, { error: { message: "not so many" } });
      const data = input.map((text, index) => ({ index, embedding: /dog|puppy/.test(text) ? [1, 0] : [0, 1] }));
      sendJson(response, 200, { data, usage: { prompt_tokens: input.length } });
    });
    await store().add(Array.from({ length: 80 }, (_, index) => (index === 37 ? "a dog" : `note ${index}`)));
    const { usage } = await new Team({ config: { ...server.config(), embedding: { model: "e" } }, storage: false })
      .hire(ada())
      .run({ idea: "puppy" });
    const taken = sizes.slice(3);
    expect([sizes.slice(0, 3), Math.max(...taken)]).toEqual([[64, 32, 16], 8]);
    expect(usage).toMatchObject({ calls: taken.length + 1, inputTokens: taken.reduce((a, b) => a + b, 10) });
    expect(server.requests.at(-1).prompt).toContain("a dog");
  });

  test("a refusal that no smaller batch cures is the run's error", async () => {
    const server = await startServer((_, response) => sendJson(response, 400, { error: { message: "bad option" } }));
    await store().add(["a", "b", "c"]);
    const config = { ...server.config(), embedding: { model: "e" } };
    await expect(ada().run("x", { config })).rejects.toThrow("bad option");
    expect(server.requests.at(-1).body.input).toHaveLength(1);
  });

  test("a block with no model is refused before any call", async () => {
    const server = await serverFor();
    await expect(ada().run("x", { config: { ...server.config(), embedding: { api_type: "ollama" } } })).rejects.toThrow(
      /embedding names no model/,
    );
    expect(server.requests).toEqual([]);
  });
});

describe("the store", () => {
  test("lists in pages, and erases from the file", async () => {
    expect([await store().list(), await store().delete(1), existsSync("storage")]).toEqual([[], 0, false]);
    await store().add(["one", "swordfish", "three", "one"]);
    const [three, secret] = await store().list({ limit: 2 });
    expect(contents(await store().list({ before: three.id }))).toEqual(["swordfish", "one"]);
    expect([await store("Bob").delete(secret.id), await store().delete([secret.id, 99])]).toEqual([0, 1]);
    expect([await store().search("swordfish"), onDisk().includes("swordfish")]).toEqual([[], false]);
  });

  test("finds the rare word among common ones, and the newest where all are common", async () => {
    await store().add(["the report on zebras", ...Array.from({ length: 1100 }, (_, n) => `weekly report ${n}`)]);
    expect(contents(await store().search("weekly report zebra", 2))).toEqual([
      "the report on zebras",
      "weekly report 1099",
    ]);
  });

  test("takes any text as an entry or a query, and loses none of a long one", async () => {
    const unit = fc.oneof(
      fc.string({ unit: "binary", maxLength: 3 }),
      fc.constantFrom('"', " OR ", "NEAR(", "*", "space:", "\n\n", "😀".repeat(300), "word ".repeat(90)),
    );
    await fc.assert(
      fc.asyncProperty(fc.string({ unit }), async (text) => {
        const pieces = splitIntoChunks(text);
        expect(pieces.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, "").replaceAll("\0", "\ufffd"));
        await store().add(text);
        expect(contents(await store().list({ limit: 9999 }))).toEqual(expect.arrayContaining(pieces));
        await store().search(text);
      }),
      { seed: 6, numRuns: 50 },
    );
  });

  test("is shared by processes that open and write it at once", async () => {
    write(
      "add.mjs",
      `import { LongTermMemory } from "troupe";
      const memory = new LongTermMemory({ namespace: "Ada" });
      for (let n = 0; n < 100; n++) { await memory.add(process.argv[2] + " " + n); await memory.search("n" + n); }`,
    );
    expect(await Promise.all(["a", "b", "c"].map((name) => node(["add.mjs", name])))).toMatchObject(
      Array(3).fill({ code: 0, stderr: "" }),
    );
    expect(await store().list({ limit: 999 })).toHaveLength(300);
  });

  test("follows a file that was replaced", async () => {
    await store().add("old");
    rmSync("storage", { recursive: true });
    await node([
      "--input-type=module",
      "-e",
      'import { LongTermMemory as M } from "troupe"; await new M({ namespace: "Ada" }).add("other")',
    ]);
    await store().add("new");
    expect(contents(await store().list())).toEqual(["new", "other"]);
  });

  test("refuses another database, a newer one and a file that is none, and changes nothing", async () => {
    const at = (path) => new LongTermMemory({ namespace: "Ada", path }).add("x");
    new Libsql("other.db").exec("create table mine (x)");
    new Libsql("newer.db").exec("create table t (x); pragma application_id = 0x54525045; pragma user_version = 2");
    write("notes.txt", "my notes, which are no database");
    const before = readFileSync("other.db");
    await expect(at("other.db")).rejects.toThrow(/some other database/);
    await expect(at("newer.db")).rejects.toThrow(/newer format 2/);
    await expect(at("notes.txt")).rejects.toThrow(/notes.txt \(file is not a database\)/);
    expect(readFileSync("other.db")).toEqual(before);
  });

  test("troupe memory lists, searches and deletes", async () => {
    await store().add(["tea is hot", "sky is blue"]);
    const runs = await Promise.all(
      [["memory"], ["memory", "Ada", "--search", "tea"], ["memory", "ada"]].map((args) => troupe(args)),
    );
    expect(runs).toMatchObject([
      { stdout: "Ada: 2 entries\n" },
      { stdout: expect.stringMatching(/^1 {2}[\d-]+ {2}User: tea is hot\n$/) },
      { code: 2, stderr: expect.stringContaining('Did you mean "Ada"') },
    ]);
    expect((await troupe(["memory", "Ada", "--delete", "1", "--json"])).stdout).toBe('{"deleted":1}\n');
    expect(contents(await store().list())).toEqual(["sky is blue"]);
  });
});
