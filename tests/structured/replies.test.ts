import { Role, Team } from "troupe";
import { Agent, Graph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { startServer } from "../support/server.js";
import { action, askOnce, role } from "../support/teams.js";
import { toolOf, useTools } from "../support/tools.js";

const { raw } = String;
const askedAgain = Symbol("asked again");

/** What one reply comes to as a typed answer. */
async function answer(schema, reply) {
  const { value, error } = await askOnce(scriptedModel([reply]).config, { schema });
  return error?.code === "UNEXPECTED_CALL" ? askedAgain : (error ?? value);
}

/** What one call comes to as the arguments of a tool. */
async function received(input, written) {
  let got: unknown = askedAgain;
  const run = (args) => {
    got = args;
  };
  await useTools([toolOf("t", run, { input })], [["t", written]]);
  return got;
}

describe.each([
  ["an answer", answer],
  ["a tool call", received],
])("in %s", (_, read) => {
  const field = async (type, json) => {
    const value = await read(z.object({ v: type, n: z.int() }), `{"v": ${json}, "n": 1}`);
    return value === askedAgain || value instanceof Error ? value : value.v;
  };
  const open = z.object({ kind: z.literal("open"), owner: z.string().optional() });
  const assign = z.object({ kind: z.literal("assign"), owner: z.string().nullish() });
  const named = z.string().meta({ id: "Name" });

  test.each([
    [z.discriminatedUnion("kind", [open, assign]), '{"kind":"assign","owner":null}', { kind: "assign", owner: null }],
    [z.discriminatedUnion("kind", [assign, open]), '{"kind":"open","owner":null}', { kind: "open" }],
    [
      z.record(z.string(), z.array(z.union([assign, open]))),
      '{"a":[{"kind":"open","owner":null}]}',
      { a: [{ kind: "open" }] },
    ],
    [z.union([z.array(assign), z.array(open)]), '[{"kind":"open","owner":null}]', [{ kind: "open" }]],
    [z.union([z.object({ a: z.int().optional() }), z.object({ a: z.null(), b: z.int() })]), '{"a":null}', {}],
    [z.object({ a: z.int().optional() }).and(z.object({ b: z.int().optional() })), '{"a":null,"b":null}', {}],
    [named.optional(), "null", undefined],
    [z.literal(["a", 1]).optional(), "null", undefined],
    [z.unknown().optional(), "null", null],
    [z.coerce.date().optional(), "null", undefined],
    [z.coerce.date().nullable(), "null", null],
    [z.coerce.bigint().default(5n), "null", 5n],
    [z.union([z.coerce.number(), z.null()]), "null", null],
    [z.preprocess((text) => new Date(text), z.date()).optional(), "null", undefined],
    [z.preprocess((text) => text ?? "none", z.string()), "null", "none"],
    [z.preprocess((text) => new Date(text), z.date()), "null", askedAgain],
    [z.array(z.coerce.number()), "[1, null]", askedAgain],
    ...["number", "string", "boolean", "date"].map((type) => [z.coerce[type](), "null", askedAgain]),
  ])("null is read as it is meant (%#)", async (type, json, expected) => {
    expect(await field(type, json)).toEqual(expected);
  });

  const id = "4611686018427387905";
  test.each([
    [z.coerce.bigint(), id, BigInt(id)],
    [z.coerce.bigint(), `-${id}.0`, -BigInt(id)],
    [z.coerce.bigint(), "4611686018427388000", 4611686018427388000n],
    [z.coerce.bigint(), "4.611686018427387905e18", askedAgain],
    [z.array(z.string()), `[${id}, "a ${id}",]`, [id, `a ${id}`]],
    [z.union([z.number(), z.string()]), id, id],
    [z.unknown(), `{"id": ${id}}`, { id }],
    [z.unknown(), '{"mass": 5972000000000000000000000}', { mass: 5.972e24 }],
    [z.union([z.int(), z.string()]), "5972000000000000000000000", "5972000000000000000000000"],
    [z.number(), id, askedAgain],
    [z.coerce.number(), `"${id}"`, askedAgain],
    [z.number(), "602200000000000000000000", 6.022e23],
    [z.number(), "0.12345678901234567", 0.12345678901234566],
    [z.int(), "9007199254740991", Number.MAX_SAFE_INTEGER],
  ])("a big integer becomes no other (%#)", async (type, json, expected) => {
    expect(await field(type, json)).toEqual(expected);
  });

  test.each([
    raw`2\times3`,
    raw`a \neq b`,
    raw`x \to 0`,
    raw`So $\nu$ is small`,
    raw`5 \text{m}`,
    raw`\frac{h\nu}{2}`,
    raw`C:\temp`,
    raw`cd C:\temp && dir`,
    raw`cd C:\temp\ndir`,
    raw`C:\new\table.txt`,
    raw`Open D:\reports\notes.txt and read it`,
    raw`.\tests\run.bat`,
  ])("%s can be read in two ways, and is asked for again", async (text) => {
    expect(await field(z.string(), `"${text}"`)).toBe(askedAgain);
    expect(await field(z.string(), JSON.stringify(text))).toBe(text);
  });

  test.each([
    raw`\frac{b \times h}{2}`,
    raw`\beta + \rho`,
    raw`\alpha \theta \nabla \text{m} \tan x`,
    raw`\bword\b`,
    raw`C:\Users\nick\My Documents`,
    raw`C:\Program Files\nodejs\bin`,
    raw`src\files\test.py`,
  ])("the backslashes of %s stay", async (text) => {
    expect(await field(z.string(), `"${text}"`)).toBe(text);
    expect(await field(z.string(), JSON.stringify(text))).toBe(text);
  });

  test.each([
    "if x:\n\treturn times\n\ttheta = 1\n",
    "x = 1\nu = 2\ne = 3",
    "\top = ext",
    "\ttext = 1",
    "a\ne\ni\no\nu",
    "name\tan\r\nid\tto\r\n",
    "Plan C:\nthe last one",
    "for x in X:\n\tpass",
    "X:\t10\nY:\t20",
    "B:\ttwo words\nC:\tthree words",
    ".\nsrc\nmain.py",
    "with open(p) as f:\nf.read()",
    "a=$x\ne=$y",
    "C:\\temp\nnext",
    "page\f\nnext \u001b[0m",
    "👍\ttabs",
    "low: 5\nmid: 10",
    "import os\nexists = os.path.exists('a')",
    "Use a list, \ne.g. an array",
    "# setup \ni = 0",
    "cost $5\nu pay$ 3",
    "buildscript {\n\text{",
    "Saved under D:\\data\nnext",
  ])("the line breaks and tabs of %j stay", async (text) => {
    expect(await field(z.string(), JSON.stringify(text))).toBe(text);
  });

  test("a text may have both", async () => {
    expect(await field(z.string(), raw`"So $\nu$ is\nsmall.\n\nSee C:\Temp\nThanks"`)).toBe(
      "So $\\nu$ is\nsmall.\n\nSee C:\\Temp\nThanks",
    );
    expect(await field(z.string(), raw`"import re\ni = re.compile('\d+')"`)).toBe("import re\ni = re.compile('\\d+')");
  });

  test.each([
    [z.preprocess((text) => new Date(text), z.date()), '"2031-04-05"', new Date("2031-04-05")],
    [z.preprocess((list) => new Set(list), z.set(z.int())), "[1]", new Set([1])],
    [z.union([z.date(), z.iso.date()]), '"2031-04-05"', "2031-04-05"],
    [z.string(), '"<string>"', "<string>"],
    [z.array(z.string()), '["a"，"b"]', ["a", "b"]],
    [z.array(z.int()), "[1，2]", [1, 2]],
    [z.object({ p: z.string() }), "{p: 你好，世界}", { p: "你好，世界" }],
    [z.object({ p: z.string(), q: z.string() }), "{p：你好，q：世界}", { p: "你好", q: "世界" }],
    [z.object({ p: z.string(), q: z.string() }), "{p: 你好，q: 世界}", { p: "你好", q: "世界" }],
    [z.object({ p: z.string() }), "{p: 你好，注意：世界}", { p: "你好，注意：世界" }],
    [z.array(z.string()), "[苹果，香蕉]", ["苹果", "香蕉"]],
    [z.unknown(), '{"a": true，\n"b": null，}', { a: true, b: null }],
    [z.enum(["café"]), JSON.stringify("café".normalize("NFD")), "café"],
    [z.object({ año: z.int() }), `{"${"Año".normalize("NFD")}": 1}`, { año: 1 }],
  ])("a sound value is taken (%#)", async (type, json, expected) => {
    expect(await field(type, json)).toEqual(expected);
  });

  test("a schema may have an id", async () => {
    expect(await read(z.object({ a: z.int() }).meta({ id: "Thing" }), '{"a": 1}')).toEqual({ a: 1 });
  });
});

describe("big integers", () => {
  const args = '{"id":4611686018427387905}';
  const echo = toolOf("echo", ({ id }) => `got ${id}`, { input: z.object({ id: z.coerce.bigint() }) });

  test("go back to the model as it wrote them, and calls that differ in them are no repeats", async () => {
    const same = toolOf("same", null, { input: echo.input });
    const { model, results } = await useTools(
      [same],
      [
        ["same", args],
        ["same", args.replace("905", "906")],
      ],
    );
    expect(model.calls[1].messages.at(-1).toolCalls[0].arguments).toBe(args);
    expect(results).toEqual(["done", "done"]);
  });

  test("are kept in a call that is written as text", async () => {
    const model = scriptedModel([`<tool_call>{"name":"echo","arguments":${args}}</tool_call>`, "ok"], {
      native_tools: false,
    });
    await askOnce(model.config, { tools: [echo] });
    expect(model.calls[1].prompt).toContain("got 4611686018427387905");
  });

  test.each([
    ["ollama", `{"message":{"tool_calls":[{"function":{"name":"echo","arguments":${args}}}]},"done":true}\n`],
    ["openai", `{"choices":[{"message":{"tool_calls":[{"function":{"name":"echo","arguments":${args}}}]}}]}`],
  ])("are kept where %s sends the arguments as an object", async (api_type, body) => {
    const server = await startServer(({ number }, response) => (number === 1 ? void response.end(body) : "ok"));
    await askOnce(server.config({ api_type }), { tools: [echo] });
    expect(server.requests[1].body.messages.at(-1).content).toBe("got 4611686018427387905");
  });

  test("that a number would round are refused with the reason", async () => {
    const { results } = await useTools([toolOf("t", null, { input: z.object({ id: z.number() }) })], [["t", args]]);
    expect(results[0]).toContain("id: 4611686018427387905 is too large");
  });
});

describe("text in any script", () => {
  const days = z.object({ days: z.int() });

  test.each([
    ['初稿：\n{"days": 1}\n更正后：{"days": 2}', { days: 2 }],
    ['初稿：{"days": 1}。\n**最终：**　{"days": 2}。', { days: 2 }],
    ['{"days": 1}\n正しくは{"days": 2}です。', askedAgain],
    ['मसौदा:\n{"days": 1}\nसही उत्तर {"days": 2} है।', askedAgain],
    ['Draft:\n```json\n{"days": 1}\n```\nOn reflection it is {"days": 2}.', askedAgain],
    ['{"days": 1}\nИсправлено — {"days": 2}', askedAgain],
    ['答案：{"days"：2}', { days: 2 }],
  ])("a draft is not taken in %j", async (reply, expected) => {
    expect(await answer(days, reply)).toEqual(expected);
  });

  test.each(["विषय", "หัวข้อ", "نام\u200cها"])("%s names a placeholder and a node", async (name) => {
    const model = scriptedModel([{ message: "ok" }]);
    const nodes = [new Agent({ name, promptTemplate: `About {${name}}.` })];
    const graph = new Graph({
      nodes,
      edges: [
        ["entry", name, [name]],
        [name, "exit"],
      ],
    });
    await graph.run({ [name]: "tea" }, { storage: false, config: model.config });
    expect(model.calls[0].prompt).toContain("About tea.");
  });

  test.each(["मैं लिखें चुनता हूँ", '{"कारण": "ज़रूरी", "क्रिया": "लिखें"}', "１"])("%s chooses an action", async (reply) => {
    const actions = ["पढ़ें", "लिखें"].map((name) => action(name, () => name));
    const chooser = new Role({ actions });
    expect((await chooser.run("go", { config: scriptedModel([reply]).config })).content).toBe("लिखें");
  });

  test.each(["Уберите тег </think> из текста.", "请去掉 </think> 标签。", "「</think>」を消す"])(
    "the tag in %s stays",
    async (reply) => {
      expect((await askOnce(scriptedModel([reply]).config)).value).toBe(reply);
    },
  );

  test("no piece of reasoning ends in half a character", async () => {
    const server = await startServer(() => `<think>${"🎉".repeat(9)}`);
    const pieces = (await askOnce(server.config())).of("reasoning").map(({ text }) => text);
    expect(pieces.join("")).toContain("🎉".repeat(9));
    expect(pieces.filter((piece) => !piece.isWellFormed())).toEqual([]);
  });
});

test.each([
  [z.object({ a: z.string(), n: z.int() }).describe("A"), { a: "<integer>", n: 1 }, true],
  [z.object({ a: z.enum(["<string>", "file"]) }), { a: "<string>" }, true],
  [z.enum(["yes", "no"]).meta({ examples: ["yes"] }), "yes", true],
  [z.object({ a: z.string(), b: z.string() }), { a: "<string>", b: "<string>" }, false],
  [z.object({ a: z.string().describe("a title"), n: z.int() }), { a: "<string, a title>", n: 1 }, false],
  [z.object({ a: z.string(), ok: z.boolean() }), { a: "<string>", ok: true }, false],
  [z.object({ a: z.string(), kind: z.enum(["x", "y"]) }), { a: "<string>", kind: "x" }, false],
  [z.object({ a: z.string(), n: z.int(), b: z.string().nullable() }), { a: "<string>", n: 0, b: null }, false],
])("only a copy of the shape is refused as one (%#)", async (schema, reply, isTaken) => {
  expect(await answer(schema, reply)).toEqual(isTaken ? reply : askedAgain);
});

test.each([
  ['Here it is:\n```json\n{"days": 2}\n```\nAn empty one would look like {"days": 0}.', { days: 2 }],
  ['Answer:\n{"days": 2}\nIf it were a holiday it would be {"days": 3}, but it is not.', { days: 2 }],
  ['{"days": 2}\n\n(Compare {"days": 0})', { days: 2 }],
  ["The primes:\n[2,3,5]\nSee [1] for more.", [2, 3, 5]],
  ['Keys:\n["a","b"]\n\nUse row["a"] to read one.', ["a", "b"]],
  ["Draft:\n[2,3]\nOn reflection it is [2,3,5].", askedAgain],
])("a remark is told from a second answer in %j", async (reply, expected) => {
  const schema = z.union([z.object({ days: z.int() }), z.array(z.int()), z.array(z.string())]);
  expect(await answer(schema, reply)).toEqual(expected);
});

test("the model is told the form of each argument, in words that no server compiles", async () => {
  const input = z.object({
    from: z.iso.datetime().describe("The start"),
    codes: z.array(z.string().regex(/^[A-Z]{3}$/)),
    until: z.coerce.date(),
    note: z.string().startsWith("Re").max(500),
  });
  const server = await startServer(() => "ok");
  await askOnce(server.config(), { tools: [toolOf("book", null, { input })] });
  expect(server.requests[0].body.tools[0].function.parameters.properties).toEqual({
    from: { type: "string", description: "The start (date-time as YYYY-MM-DDThh:mm:ssZ)" },
    codes: { type: "array", items: { type: "string", description: "matching ^[A-Z]{3}$" } },
    until: { type: "string", description: "date-time as YYYY-MM-DDThh:mm:ssZ" },
    note: { type: "string", description: "at most 500 characters, starts_with, matching ^Re.*" },
  });
});

describe("the reason for a failure", () => {
  const refused = (address) => new Error(`connect ECONNREFUSED ${address}`);
  const circular = new Error("round");
  circular.cause = circular;

  test.each([
    [
      { code: "23505", message: "that name is taken", headers: { authorization: "Bearer x" } },
      "23505: that name is taken",
    ],
    [{ status: 404, error: { message: "no such user" } }, "404 (no such user)"],
    [{ errors: [{ message: "a" }, "b"] }, "a (b)"],
    [{ token: "x" }, "an object with no message, and the fields: token"],
    [Object.create(null), "an object with no message, and the fields: none"],
    [
      new TypeError("fetch failed", { cause: new AggregateError([refused("a"), refused("b")]) }),
      "fetch failed (connect ECONNREFUSED a) (connect ECONNREFUSED b)",
    ],
    [new Error("Cannot save: disk full", { cause: new Error("disk full") }), "Cannot save: disk full"],
    [new RangeError(), "RangeError"],
    [circular, "round"],
    ["plain", "plain"],
  ])("reaches the model and the user (%#)", async (thrown, reason) => {
    const fail = () => Promise.reject(thrown);
    const { results, warnings } = await useTools([toolOf("t", fail)], [["t", {}]]);
    expect([results[0], warnings[0].message]).toEqual([`Error: ${reason}`, expect.stringContaining(reason)]);
    await expect(role("Ann", fail).run("go")).rejects.toThrow(reason);
  });

  test("is cut between characters", async () => {
    const { warnings } = await useTools(
      [toolOf("t", () => Promise.reject(new Error(`a${"🎉".repeat(200)}`)))],
      [["t", {}]],
    );
    expect(warnings[0].message).toMatch(/🎉$/u);
  });

  test("that an action has caught reads the same in a resumed run", async () => {
    const seen = [];
    const work = async (ctx) => {
      const fetching = () => Promise.reject(new TypeError("fetch failed", { cause: refused("a") }));
      await ctx.step("get", fetching).catch(({ message }) => seen.push(message));
      await ctx.step("get", () => 1);
      if (seen.length === 1) throw new Error("down");
    };
    const fresh = () => new Team({ config: scriptedModel([]).config }).hire(role("Ann", work));
    await expect(fresh().run({ idea: "go", storage: "saved" })).rejects.toThrow("down");
    await fresh().run({ recoverPath: "saved" });
    expect(seen).toEqual(["fetch failed", "fetch failed"]);
  });
});
