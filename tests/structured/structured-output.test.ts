import fc from "fast-check";
import { extractCode, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { sendJson, sendOllama, sendStream, startServer } from "../support/server.js";
import { askOnce, role } from "../support/teams.js";

const fence = "```";
async function answering(replies, schema, llm) {
  const server = await startServer(({ number }, response) =>
    sendStream(response, replies[Math.min(number, replies.length) - 1]),
  );
  return { ...(await askOnce(server.config(llm), { schema })), requests: server.requests };
}
const joined = (events) => events.map(({ text }) => text).join("");

describe("missing and renamed fields", () => {
  const schema = z.object({
    Goals: z.array(z.string()),
    "Open questions": z.string(),
    minor: z.string().default("none"),
  });

  test("are asked for again with the exact errors, three times at most", async () => {
    const { error, requests, usage } = await answering(['{"Goals":["a"]}'], schema);
    expect(error).toMatchObject({
      code: "INVALID_ANSWER",
      message: expect.stringMatching(/Ann.*3 tries.*Open questions/),
    });
    expect(requests[1].body.messages.slice(-2)).toMatchObject([
      { role: "assistant", content: '{"Goals":["a"]}' },
      { role: "user", content: expect.stringContaining("Open questions: Invalid input: expected string") },
    ]);
    expect([requests.length, usage.calls]).toEqual([3, 3]);
  });

  test("match whatever their case and separators, at any depth", async () => {
    const nested = z.object({ plans: z.array(schema.nullable()), by_name: z.record(z.string(), z.int()) });
    const { value } = await answering(
      ['{"Plans":[{"goals":["a"],"open_questions":"b","extra":1}],"byName":{"Keep Me":1}}'],
      nested,
    );
    expect(value).toEqual({
      plans: [{ Goals: ["a"], "Open questions": "b", minor: "none" }],
      by_name: { "Keep Me": 1 },
    });
  });

  test("are asked for again when a run that failed on them is resumed", async () => {
    const model = scriptedModel(["fine", "{}", "{}", "{}", { Goals: [], "Open questions": "" }]);
    const fresh = () =>
      new Team({ config: model.config }).hire(
        role("A", async (ctx) => `${await ctx.ask("1")} ${(await ctx.ask("2", { schema })).minor}`),
      );
    await expect(fresh().run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    expect((await fresh().run({ recoverPath: "storage/team" })).output).toBe("fine none");
    model.assertDone();
  });
});

describe("finding the JSON", () => {
  const readme = `Run:\n${fence}sh\necho "}{" \\\n${fence}\n`;
  const json = JSON.stringify({ readme });

  test.each([
    `${fence}json\n${json}\n${fence}\nI hope that helps!`,
    `${fence}json\n${json}`,
    `Here's what I've got [1], as {asked}: ${json} That's all :-]`,
    `[CONTENT]\n${json}\n[/CONTENT]`,
    `For instance {"readme": "..."} is the shape.\n${json}\nUnlike {"readme": "that"}.`,
    `A draft:\n{"readme": "draft"}\nBetter:\n${json}`,
    `An open { brace, then\n${json}`,
  ])("in %j", async (reply) => {
    const { value, requests, warnings } = await answering([reply], z.object({ readme: z.string() }));
    expect([value, requests.length, warnings]).toEqual([{ readme }, 1, []]);
  });

  test("any JSON survives prose and fences around it", async () => {
    const schema = z.object({ payload: z.json() });
    const wrappers = fc.constantFrom(
      "%",
      `Sure!\n${fence}json\n%\n${fence}\nDone [1].`,
      "It's % and no more.",
      '<think>{"payload":0}</think>%',
    );
    const property = fc.asyncProperty(
      fc.jsonValue({ maxDepth: 3 }),
      wrappers,
      fc.constantFrom(0, 2),
      async (payload, wrapper, indent) => {
        const text = JSON.stringify({ payload }, null, indent);
        fc.pre(!text.includes("__proto__"));
        expect((await askOnce(scriptedModel([wrapper.replace("%", () => text)]).config, { schema })).value).toEqual(
          JSON.parse(text),
        );
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 150 });
  });

  test.each([
    [z.array(z.string()), '{"value":["a"]}', ["a"]],
    [z.array(z.string()), `${fence}json\n["a"]\n${fence}`, ["a"]],
    [z.enum(["yes", "no"]), "yes\n", "yes"],
    [z.number(), "42", 42],
    [z.boolean(), '{"value": false}', false],
    [z.union([z.object({ a: z.int() }), z.object({ b: z.int() })]), '{"value":{"B":1}}', { b: 1 }],
  ])("a schema that is no object is asked for inside one (%#)", async (schema, reply, expected) => {
    const { value, requests } = await answering([reply], schema);
    expect([value, requests[0].body.response_format.json_schema.schema.type]).toEqual([expected, "object"]);
  });

  test("a long reply of brackets is turned down", async () => {
    for (const reply of ["{".repeat(200_000), "[".repeat(200_000), '{"a":'.repeat(50_000), "{} ".repeat(100_000)]) {
      expect((await askOnce(scriptedModel(() => reply).config, { schema: z.object({ a: z.int() }) })).error.code).toBe(
        "INVALID_ANSWER",
      );
    }
  });
});

test.each([
  ['{"url":"http://a/#b", // note\n"n":[1,2,],}', { url: "http://a/#b", n: [1, 2] }],
  ["Here: {'url': 'it\\'s } here', n: [1] /* a } */}", { url: "it's } here", n: [1] }],
  ['{"url":"a\\_b"\n"n":[1 2]}', { url: "a_b", n: [1, 2] }],
  ['{"url":"two\nlines", "n":[]}', { url: "two\nlines", n: [] }],
])("%j is repaired, and that is reported", async (reply, expected) => {
  const { value, warnings, requests } = await answering([reply], z.object({ url: z.string(), n: z.array(z.int()) }));
  expect([value, warnings.map(({ code }) => code), requests.length]).toEqual([expected, ["JSON_REPAIRED"], 1]);
});

describe("an answer that was cut off", () => {
  const schema = z.object({ files: z.array(z.string()) });

  test.each([
    ['{"files":["a.ts","b.', "length", "OUTPUT_CUT_OFF"],
    ['{"files":["a.ts"]} and also', "length", "OUTPUT_CUT_OFF"],
    ['{"files":["a.ts","b.', "stop", "INVALID_ANSWER"],
    ['{"old":{"files":["x"]},"files":["a.ts",', "stop", "INVALID_ANSWER"],
  ])("%j with the finish reason %s is never accepted", async (text, finish, code) => {
    const server = await startServer((_, response) => sendStream(response, text, { finish }));
    expect((await askOnce(server.config(), { schema })).error.code).toBe(code);
  });

  test("plain text is returned only on request, with a warning", async () => {
    const server = await startServer((_, response) => sendStream(response, "Once upon a", { finish: "length" }));
    expect(await askOnce(server.config(), { partial: true })).toMatchObject({
      value: "Once upon a",
      warnings: [{ code: "OUTPUT_CUT_OFF" }],
    });
  });
});

describe("reasoning", () => {
  test.each([
    [['maybe {"x":0}</think>{"x":1}']],
    [['maybe {"x":0}\n</th', 'ink>\n\n{"x":1}']],
    [['<think>maybe {"x":0}</think>{"x":1}']],
    [["\n<th", 'ink>maybe {"x":0}</', "thin", 'k>\n{"x"', ":1}"]],
  ])("%j is kept apart from the answer", async (pieces) => {
    const { value, events } = await answering([pieces], z.object({ x: z.int() }));
    const kept = events.slice(events.findLastIndex(({ type }) => type === "reset") + 1);
    expect(value).toEqual({ x: 1 });
    expect(joined(kept.filter(({ type }) => type === "token"))).toBe('{"x":1}');
    expect(joined(kept.filter(({ type }) => type === "reasoning")).trim()).toBe('maybe {"x":0}');
  });

  test("that is never closed is no answer", async () => {
    expect((await answering(['<think>maybe {"x":0}'], z.object({ x: z.int() }))).error.code).toBe("EMPTY_ANSWER");
  });

  test.each([
    `${fence}py\nEND = </think>\n${fence}`,
    'parts = text.split("</think>")',
    "parts = text.split('</think>')",
    "Use <think>this</think> form.",
    "Strip the </think> tag.",
    "<thin line> of text",
  ])("a tag in %j stays", async (reply) => {
    expect((await answering([reply])).value).toBe(reply);
  });
});

test("an answer that thinking left empty is a named error with its cause", async () => {
  const server = await startServer((_, response) =>
    sendOllama(response, "", { message: { content: "", thinking: "Hmm" }, done_reason: "length" }),
  );
  const { error, of } = await askOnce(server.config({ api_type: "ollama", think: true, max_token: 9 }));
  expect(error).toMatchObject({
    code: "EMPTY_ANSWER",
    message: expect.stringMatching(/thinking used up the output limit.*max_token.*think: false/),
  });
  expect(server.requests).toMatchObject([{ body: { think: true, options: { num_predict: 9 } } }]);
  expect(joined(of("reasoning"))).toBe("Hmm");
});

test("the prompt has a schema and no sample, and an answer that copies it or its example is refused", async () => {
  const schema = z.object({ name: z.string().optional() }).meta({ examples: [{ name: "snake game" }] });
  const server = await startServer(
    ({ number, prompt }) =>
      [/.*\(optional\)}/.exec(prompt)[0], '{"name":"snake game"}', '{"name":"invoices"}'][number - 1],
  );
  expect((await askOnce(server.config(), { schema })).value).toEqual({ name: "invoices" });
  expect(server.requests.map(({ prompt }) => /That is the (shape|example)/.exec(prompt)?.[1])).toEqual([
    undefined,
    "shape",
    "example",
  ]);
});

describe("schema mode", () => {
  const risky = z.object({
    pattern: z.email(),
    code: z.string().regex(/^\d{3}$/),
    bio: z.string().max(5000),
    tag: z.string().max(6),
    n: z.int(),
  });
  const good = { pattern: "a@b.co", code: "123", bio: "", tag: "", n: 1 };

  test.each(["openai", "ollama"])(
    "%s is sent nothing that crashes local servers, and the rest is checked here",
    async (api_type) => {
      const server = await startServer(({ number }) => JSON.stringify(number === 1 ? { ...good, code: "12" } : good));
      expect((await askOnce(server.config({ api_type }), { schema: risky })).value).toEqual(good);
      const { format, response_format } = server.requests[0].body;
      const text = { type: "string" };
      expect((format ?? response_format.json_schema.schema).properties).toEqual({
        pattern: text,
        code: text,
        bio: text,
        tag: { ...text, maxLength: 6 },
        n: { type: "integer" },
      });
      expect(server.requests).toHaveLength(2);
    },
  );

  test.each([
    [z.object({ a: z.array(z.object({ b: z.string().nullable() })) }), true],
    [z.object({ a: z.array(z.object({ b: z.string().optional() })) }), false],
    [z.object({ a: z.record(z.string(), z.int()) }), false],
  ])("is strict only for a schema that OpenAI takes as strict (%#)", async (schema, strict) => {
    expect((await answering(["{}"], schema)).requests[0].body.response_format.json_schema.strict).toBe(strict);
  });

  test("gives way to the prompt where the server has none, or the config says so", async () => {
    const server = await startServer(({ body }, response) =>
      body.response_format
        ? sendJson(response, 400, { error: { message: "This response_format type is unavailable now" } })
        : JSON.stringify(good),
    );
    for (const llm of [{}, {}, { model: "other", schema_mode: false }])
      expect((await askOnce(server.config(llm), { schema: risky })).value).toEqual(good);
    expect(server.requests.map(({ body }) => "response_format" in body)).toEqual([true, false, false, false]);
    expect(server.requests[1].prompt).toContain('"pattern": <string, email>');
  });
});

describe("extractCode", () => {
  const markdown = `# Tool\n\n${fence}sh\nrun\n${fence}\n\nThen:\n\n${fence}\nplain\n${fence}\n\nEnd.\n`;
  const python = `doc = """\n${fence}json\n{}\n${fence}\n"""\n`;

  test.each([
    [`Sure:\n${fence}python\nx = 1\n${fence}\nRun it:\n${fence}sh\npython long_name.py\n${fence}`, "py", "x = 1\n"],
    [`${fence}Python\r\nx = 1\r\n${fence}\r\n`, "python", "x = 1\n"],
    [`${fence}\nx = 1\n${fence}\nOutput:\n${fence}\n1\n${fence}`, "python", "x = 1\n"],
    [`1. Save this:\n   ${fence}js\n   if (a)\n     b();\n   ${fence}`, undefined, "if (a)\n  b();\n"],
    [`${fence}python\nx = 1`, "python", "x = 1\n"],
    ["x = 1", "python", "x = 1\n"],
    [`${fence}python\n${python}${fence}\nDone.`, "python", python],
    [`Here:\n${fence}markdown\n${markdown}${fence}\nEnjoy.`, "md", markdown],
    [`\`${fence}\n${markdown}\`${fence}`, "md", markdown],
    [markdown, "markdown", markdown],
  ])("takes the file out of %j", (reply, language, file) => {
    expect(extractCode(reply, language)).toBe(file);
  });

  test.each(["", `${fence}python\n${fence}`, `${fence}sh\nls\n${fence}`])(
    "refuses %j rather than give an empty file",
    (reply) => {
      expect(() => extractCode(reply, "python")).toThrow("holds no python code");
    },
  );
});

describe("which JSON is the answer", () => {
  const x = z.object({ x: z.int() });
  const issues = z.object({ issues: z.array(z.string()).default([]) });
  const text = z.object({ s: z.string() });
  const once = (reply, schema) => askOnce(scriptedModel([reply]).config, { schema });

  test.each([
    [x, 'Draft:\n{"x":0}\nThat is wrong. Final answer: {"x":7}', { x: 7 }],
    [x, `Scores lie in [0, 1). Result:\n${fence}json\n{"x":7}\n${fence}`, { x: 7 }],
    [x, `It starts \`{"x":\` like so.\n${fence}json\n{"x":7}\n${fence}`, { x: 7 }],
    [x, '{\n  "x": 7 # a "note" }\n}', { x: 7 }],
    [issues, '{"review":{"issues":["leak"]}}', { issues: ["leak"] }],
    [issues, '{"type":"object","properties":{"issues":["leak"]}}', { issues: ["leak"] }],
    [issues, "{}", { issues: [] }],
    [x, 'Draft:\n{"x":0}\nFinal answer: {"x":7} Hope this helps!', { x: 7 }],
    [x, `${fence}json\n{"x":7}\n${fence}\nOpen issues: []\n{}\nRange: [0, 1)`, { x: 7 }],
    [z.array(z.string()), '["a"]\n\nSources: [1]', ["a"]],
    [z.array(z.string()), "The list is [].", []],
    [z.string(), "42", "42"],
    [x, 'Range: [0, 1)\n{"x":7}', { x: 7 }],
    [text, '{"s":"use "#fff" here"}', { s: 'use "#fff" here' }],
    [text, String.raw`{"s":"C:\new\dir"}`, { s: String.raw`C:\new\dir` }],
    [z.string(), `${fence}json\n"hello"\n${fence}`, "hello"],
    [z.record(z.string(), z.int()), '{"a b":1}\nNote: {}', { "a b": 1 }],
    [z.object({ value: z.int() }).nullable(), '{"value":1}', { value: 1 }],
    [z.object({ value: z.int() }).nullable(), '{"value":null}', null],
    [text, "{“s”: “a # 1”}", { s: "a # 1" }],
    [z.object({ a: z.int().optional(), b: z.int().nullish() }), '{"a":null,"b":null}', { b: null }],
    [z.record(z.string(), z.int()), `${fence}json\n{"a":1}\n${fence}\nAn empty one is {}.`, { a: 1 }],
    [z.union([x, text]), `${fence}json\n{"x":1}\n${fence}\nOr I might say {"s":"no"} instead.`, { x: 1 }],
    [text, String.raw`{"s":"match('\d+\.\w')"}`, { s: String.raw`match('\d+\.\w')` }],
    [text, String.raw`{"s":"C:\Program Files\bin"}`, { s: String.raw`C:\Program Files\bin` }],
  ])("is plain in case %#", async (schema, reply, expected) => {
    expect((await once(reply, schema)).value).toEqual(expected);
  });

  test.each([
    [x, '{"x":0}\nCorrected:\n{"x":"seven"}'],
    [x, '{"x":0}\nCorrected:\n{"x":7'],
    [z.array(z.string()), "- [ ] write code\n- [ ] write tests"],
    [z.array(z.int()), "The primes are [2,3,5], see [1]."],
    [z.array(z.string()), '["a.ts", "b.ts", ...]'],
    [issues, "There is a bug: function f() {} is empty."],
    [issues, '{"problems":["leak"]}'],
    [z.string(), '{"value": "half an ans'],
    [text, '{"s":"""def f():\n  return 1\n"""}'],
  ])("is not guessed in case %#, but asked for again", async (schema, reply) => {
    expect((await once(reply, schema)).error.code).toBe("UNEXPECTED_CALL");
  });

  test("a schema that no JSON can match is refused before any call", async () => {
    expect((await once("{}", z.object({ at: z.date() }))).error.message).toContain("z.iso.date()");
    expect((await once('{"at":"2026-01-02"}', z.object({ at: z.coerce.date() }))).value).toEqual({
      at: new Date("2026-01-02"),
    });
  });
});

test.each([
  ["def strip(s):\n    # drop all before </think>\n    return s", undefined],
  ['So the 5" nail is it.</think>{"x":"y"}', '{"x":"y"}'],
  ["Hmm. </think> Answer", "Answer"],
])("a lone closing tag in %j", async (reply, answer = reply) => {
  expect((await askOnce(scriptedModel([reply]).config)).value).toBe(answer);
});

describe("extractCode, on untidy replies", () => {
  const docstring = `def f():\n    """\n    Use\n    ~~~\n${fence}\nf()\n${fence}\n    """\n`;

  test.each([
    [`Here it is: ${fence}python\nprint(1)\n${fence}\nEnjoy it.`, "python", "print(1)\n"],
    [`${fence}python\nprint(1)${fence}\nEnjoy it.`, "python", "print(1)\n"],
    [`${fence}python\n${docstring}${fence}`, "python", docstring],
    [docstring, "python", docstring],
    [`${fence}sh\nnpm i\n${fence}\n\n# Title\n`, "md", `${fence}sh\nnpm i\n${fence}\n\n# Title\n`],
    [
      `I use \`"""\` here.\n${fence}python\ns.startswith('"""')\n${fence}\nThen:\n${fence}sh\nrun it now, please, with flags\n${fence}`,
      "python",
      `s.startswith('"""')\n`,
    ],
    ["Here:\n~~~\nprint(1)\n~~~\nEnjoy", "python", "print(1)\n"],
    ["Title\n~~~~~\ntext\n", "rst", "Title\n~~~~~\ntext\n"],
    [`${fence}tsx\n<A />\n${fence}`, "typescript", "<A />\n"],
    [`${fence}C++\nint a;\n${fence}`, "cpp", "int a;\n"],
  ])("takes the file out of %j", (reply, language, file) => {
    expect(extractCode(reply, language)).toBe(file);
  });
});

test("parse reads a free answer, and what it throws goes back to the model", async () => {
  const model = scriptedModel(["many", "12"]);
  const parse = (text) => (/^\d+$/.test(text) ? Number(text) : Promise.reject(new Error("Give digits")));
  expect((await askOnce(model.config, { parse })).value).toBe(12);
  expect([model.calls[0].schema, model.calls[1].prompt]).toEqual([undefined, expect.stringContaining("Give digits")]);
});
