import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { Config, extractCode, TroupeError } from "troupe";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { readYamlFile } from "../../src/config/source.js";
import { Template } from "../../src/graph/nodes/template.js";
import { Prompts } from "../../src/history/prompts.js";
import { readSnapshot } from "../../src/history/saved.js";
import { isGguf } from "../../src/llm/providers/embedded/gguf.js";
import { grammarFor } from "../../src/llm/providers/embedded/grammar.js";
import { listTensors } from "../../src/llm/providers/embedded/safetensors.js";
import { ChatReader } from "../../src/llm/providers/http/chat/reply.js";
import { readEvents } from "../../src/llm/providers/http/events.js";
import { StreamedCalls } from "../../src/llm/providers/http/chat/streamed-calls.js";
import { ReplyText } from "../../src/llm/thinking.js";
import { callsInText } from "../../src/llm/tool-form.js";
import { readJournal } from "../../src/store/journal-file.js";
import { stringifyExactJson } from "../../src/structured/big-integers.js";
import { findJson } from "../../src/structured/find-json.js";
import { pickMessages } from "../../src/team/persistence/restore.js";
import { matchText } from "../../src/util/json-match.js";
import { PythonPattern } from "../../src/workflow/chatdev/regex/pattern.js";
import { compileFanOut } from "../../src/workflow/split.js";
import { newsroom } from "../support/newsroom.js";
import { write } from "../support/teams.js";

const numRuns = Number(process.env.TROUPE_FUZZ ?? 150);
const sample = (path) => readFileSync(join(import.meta.dirname, "../..", path), "utf8");
const saved = (path) => sample(`tests/fixtures/format-1/${path}`);

function fuzz(name, arbitraries, check) {
  const property = fc.asyncProperty(...arbitraries, async (...values) => void (await check(...values)));
  test(name, () => fc.assert(property, { seed: 12, numRuns }), 60_000 + numRuns * 50);
}

/** The result, or undefined after a TroupeError. Any other error fails the test. */
async function resultOf(read) {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof TroupeError)) throw error;
  }
}

const marks = [..."{}[]()\"'`:,-#*&!|>?\\/$ \t\n\r\0“”\u00a0\ufeff😀", "\ud83d", "\n  ", ": ", "- ", "```", "~~~"];
const words = ["null", "0", "-1", "1e999", "__proto__", "constructor", "&a ", "*a", "<<: ", "${", `\${A}`, "!!set "];
const piece = fc.constantFrom(...marks, ...words);
const soup = (...more) =>
  fc.array(fc.oneof(piece, fc.constantFrom("a", ...more)), { maxLength: 30, size: "max" }).map((all) => all.join(""));
const few = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 4 });
// fc.nat() favours small numbers, which would crowd the changes at the start.
const place = fc.noBias(fc.nat());

/** One of the samples with pieces put in and cut out, or else only such pieces. */
function mutated(...samples) {
  const change = (text, [at, cut, added]) =>
    text.slice(0, at % (text.length + 1)) + added + text.slice((at % (text.length + 1)) + cut);
  const changed = fc
    .tuple(fc.constantFrom(...samples), few(fc.tuple(place, fc.nat(6), piece)))
    .map(([text, changes]) => changes.reduce(change, text));
  return fc.oneof({ arbitrary: changed, weight: 5 }, { arbitrary: soup(), weight: 1 });
}

function fieldsOf(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...fieldsOf(value[key])]);
}

/** One of the samples with values replaced, by odd ones or by others of its own. These get past the syntax. */
function reshaped(...samples) {
  const odd = fc.oneof(fc.constantFrom(undefined, null, "", 0, -1, 1e15, true, [], {}), piece, fc.jsonValue());
  return fc.tuple(fc.constantFrom(...samples), few(fc.tuple(place, odd, place))).map(([original, changes]) => {
    const copy = structuredClone(original);
    const fields = fieldsOf(copy);
    for (const [at, value, from] of changes) {
      const [[parent, key], [other, its]] = [fields[at % fields.length], fields[from % fields.length]];
      parent[key] = structuredClone(from % 3 === 0 ? other[its] : value);
    }
    return JSON.parse(JSON.stringify(copy));
  });
}
const damagedYaml = (...texts) =>
  fc.oneof(
    mutated(...texts),
    reshaped(...texts.map((text) => parse(text))).map((data) => stringify(data)),
  );
const damagedJson = (...texts) =>
  fc.oneof(
    mutated(...texts),
    reshaped(...texts.map((text) => JSON.parse(text))).map((data) => JSON.stringify(data)),
  );

const sizes = few(fc.integer({ min: 1, max: 12 }));
function chunked(whole, lengths) {
  const chunks = [];
  for (let at = 0; at < whole.length; at += chunks.at(-1).length)
    chunks.push(whole.slice(at, at + lengths[chunks.length % lengths.length]));
  return chunks;
}
const objects = fc.dictionary(fc.string(), fc.oneof(soup(), fc.jsonValue())).map((value) => JSON.stringify(value));

describe("files that people write", () => {
  const config = `llm: &a
  base_url: http://127.0.0.1:1/v1
  model: m
  api_key: \${A}
  temperature: 0.5
  stop: [x, y]
models:
  other: { <<: *a, model: n }
roles:
  - { role: Ann, llm: other }
mcp_servers:
  files: { command: npx, args: [-y, "\${A}"], env: { B: c } }
sandbox: { timeout: 30 }
workspace: { path: out }
`;
  fuzz("a config is read or refused", [damagedYaml(config), mutated('A="b"\n# c\n')], (text, env) => {
    write("config2.yaml", text);
    write(".env", env);
    return resultOf(Config.default);
  });

  fuzz("a config's data is what the YAML library makes of it", [mutated(config)], async (text) => {
    write("c.yaml", text);
    const source = await resultOf(() => readYamlFile("c.yaml"));
    // Tags, and keys that are not text, mean nothing in a config.
    if (!source || /[!\r]/.test(text) || JSON.stringify(source.data).includes('"?":')) return;
    const plain = readFileSync("c.yaml", "utf8").replace(/^\ufeff/, "");
    expect(source.data).toEqual(parse(plain, { schema: "failsafe", merge: true, logLevel: "error" }));
  });

  const workflows = ["research", "review-loop"].map((name) => sample(`examples/workflows/${name}.yaml`));
  const outer = `graph:
  start: [S]
  nodes:
    - { id: S, type: subgraph, config: { type: file, config: { path: inner.yaml } } }
`;
  fuzz("a workflow is read or refused", [damagedYaml(...workflows, outer)], (text) => {
    write("flow.yaml", text);
    write("inner.yaml", workflows[0]);
    return resultOf(() => loadWorkflow("flow.yaml", { vars: { A: "b" } }));
  });

  const regexParts =
    "( ) (?: (?P<n> (?P=n) (?<= (?! (?> (?i) (?x) [a-z] [^ \\1 \\b \\d \\x4 \\N{ {2} {1,99999999999} + . ^";
  const pattern = fc.array(fc.constantFrom(...regexParts.split(" "), ..."ab|*?]"), { maxLength: 8 });
  const patterns = fc.oneof(
    pattern.map((parts) => parts.join("")),
    mutated("(?m)^\\s*(?P<n>\\d+)[.)]\\s*(.+?)(?=\\n|$)"),
  );
  fuzz("a Python regex finds parts of the text, or is refused", [patterns, soup("1. b")], async (source, text) => {
    for (const found of (await resultOf(() => new PythonPattern(source).values(text))) ?? [])
      expect(text).toContain(found);
  });

  fuzz("a template leaves the braces in a value alone", [soup("{a}", "{{a}}"), soup("{a}", "$&")], (text, a) => {
    const template = new Template(text);
    expect(template.render({ a })).toBe(template.render({ a: "§" }).replaceAll("§", () => a));
  });
});

describe("what models write", () => {
  const replies = mutated(
    "Here:\n```json\n{a: 'b', \"c\": [1, 2,], // d\n}\n```",
    '<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>',
    'So:\n```python\nx = """\n```\n"""\n```\n',
  );
  fuzz("any reply can be searched for JSON, calls and code", [replies], async (text) => {
    for (const { source } of findJson(text)) expect(text).toContain(source);
    expect(text).toContain(callsInText(text, [], true)?.text ?? "");
    expect((await resultOf(() => extractCode(text, "python")))?.trim()).not.toBe("");
  });

  fuzz("JSON, calls and code come out as they went in", [objects], (json) => {
    expect(stringifyExactJson(findJson(`Here it is:\n${json}\nDone.`)[0].value)).toBe(json);
    const tagged = `<tool_call>{"name": "add", "arguments": ${json}}</tool_call>\n\n`;
    const { toolCalls } = callsInText(tagged.repeat(2), [], true);
    expect(toolCalls.map((call) => call.arguments)).toEqual([json, json]);
    expect(extractCode(`So:\n\`\`\`json\n${json}\n\`\`\`\nDone.`, "json")).toBe(`${json}\n`);
  });

  const thoughts = mutated("<think>a b</think>\n\nc", " <Thinking>a</Thinking>b", "a\n</think>\nb");
  fuzz("thinking is kept apart wherever the chunks end", [thoughts, sizes], (text, lengths) => {
    const read = (chunks) => {
      let reasoning = "";
      const reply = new ReplyText((event) => (reasoning += event.type === "reasoning" ? event.text : ""));
      for (const chunk of chunks) reply.add(chunk);
      return [reply.finish(), reasoning];
    };
    expect(read(chunked(text, lengths))).toEqual(read([text]));
  });

  fuzz(
    "streamed calls are put together, with an index or none",
    [few(objects), sizes, fc.boolean()],
    (all, lengths, has) => {
      const calls = new StreamedCalls();
      for (const [index, json] of all.entries())
        for (const part of chunked(json, lengths))
          calls.take({ tool_calls: [{ index: has ? index : null, function: { name: "add", arguments: part } }] });
      expect(calls.finish().toolCalls.map((call) => call.arguments)).toEqual(all);
    },
  );

  const delta = { content: "潮", tool_calls: [{ index: 0, id: "1", function: { name: "add", arguments: "{}" } }] };
  const chunk = { choices: [{ delta, finish_reason: "stop" }], usage: { prompt_tokens: 1, completion_tokens: 2 } };
  fuzz("a stream reads the same wherever its bytes are cut", [reshaped(chunk), sizes], async (data, lengths) => {
    const bytes = new TextEncoder().encode(`data: ${JSON.stringify(data)}\r\n\r\ndata: [DONE]\n\n`);
    const read = async (chunks) => {
      const said = [];
      const call = {
        text: (text) => said.push(text),
        reasoning() {},
        alive() {},
        usage: (usage) => said.push(JSON.stringify(usage)),
        warn() {},
      };
      const response = new Response(ReadableStream.from(chunks));
      const transport = { close() {} };
      const reader = new ChatReader({ llm: {} }, call, transport);
      await readEvents(response, transport, reader);
      return [reader.finish(), said];
    };
    expect(await read(chunked(bytes, lengths))).toEqual(await read([bytes]));
  });

  const dynamic = { type: "map", config: {}, split: { type: "json_path", config: { json_path: "$.items[*]" } } };
  fuzz("a JSON split gives each item", [few(soup()), mutated('{"items": [1.0, {"a": null}]}')], (items, other) => {
    const split = (text) => compileFanOut(dynamic, {}).split({ role: "user", text }, () => {});
    expect(split(JSON.stringify({ items })).map(({ text }) => text)).toEqual(items);
    for (const { text } of split(other)) expect(text).toBeTypeOf("string");
  });
});

describe("saved runs", () => {
  const runs = readdirSync(join(import.meta.dirname, "../fixtures/format-1")).filter((name) => !/memory|\./.test(name));
  const message = { id: "1", content: "a", role: "Human", cause_by: "m.Ask", sent_from: "", send_to: ["<all>"] };
  const role = { name: "Wen", profile: "Writer", __module_class_name: "m.Writer", addresses: ["Wen"] };
  const rc = { memory: { storage: [message] }, state: 0, watch: ["m.Ask"], react_mode: "by_order" };
  const actions = [{ name: "Draft", __module_class_name: "m.Draft" }];
  const env = { history: "\nHuman: a", roles: { Wen: { ...role, actions, rc, latest_observed_msg: message } } };
  const metaGpt = JSON.stringify({ env, idea: "a", investment: 1 });

  fuzz("any team.json is read or refused", [damagedJson(...runs.map((run) => saved(`${run}/team.json`)))], (snapshot) =>
    resultOf(() => readSnapshot({ snapshot: [snapshot], snapshotLocation: "team.json" })),
  );

  const teams = damagedJson(saved("stopped/team.json"), saved("killed/team.json"), metaGpt);
  fuzz("a team is restored or refused, also from MetaGPT's file", [teams, fc.boolean()], (text, hasJournal) => {
    write("run/team.json", text);
    write("run/journal.jsonl", hasJournal ? saved("killed/journal.jsonl") : "");
    return resultOf(() => newsroom().deserialize("run"));
  });

  fuzz("ranges give messages or are refused", [fc.stringMatching(/^[1-4 ,-]{0,7}$/)], async (ranges) => {
    const picked = await resultOf(() => pickMessages(ranges, [1, 2, 3, 4], "team.json"));
    if (picked) expect(picked).toEqual(expect.arrayContaining((ranges.match(/\d+/g) ?? []).map(Number)));
  });

  const journal = saved("killed/journal.jsonl");
  fuzz("a damaged journal gives its first records unchanged, or is refused", [mutated(journal)], async (text) => {
    write("journal.jsonl", text);
    const { records = [] } = (await resultOf(() => readJournal("journal.jsonl"))) ?? {};
    expect(records).toEqual(journal.split("\n").slice(1, records.length + 1));
  });

  const entriesIn = (run) => saved(`${run}/journal.jsonl`).trim().split("\n").slice(1).map(JSON.parse);
  const calls = entriesIn("planned").filter(({ kind }) => kind === "call");
  fuzz("damaged prompts are read as far as they go", [reshaped(calls.map(({ prompt }) => prompt))], (stored) => {
    const prompts = new Prompts(() => undefined);
    const entries = calls.map((call, index) => ({ ...call, prompt: stored[index] }));
    for (const entry of entries) prompts.apply(entry);
    for (const entry of entries)
      for (const { content } of prompts.request(entry)?.messages ?? []) expect(content).toBeTypeOf("string");
  });

  fuzz("the pieces of a text give it back", [mutated("abab abab"), mutated("abab abab")], (before, after) => {
    const pieces = JSON.parse(JSON.stringify(matchText(before, after)));
    expect(pieces.map((piece) => (Array.isArray(piece) ? before.slice(...piece) : piece)).join("")).toBe(after);
  });
});

describe("the embedded model", () => {
  const header = damagedJson('{"w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}');
  fuzz(
    "a file of weights is read or refused",
    [header, fc.option(fc.bigInt(0n, 2n ** 64n - 1n))],
    async (text, length) => {
      const start = BigUint64Array.of(length ?? BigInt(Buffer.byteLength(text)));
      writeFileSync("weights", Buffer.concat([Buffer.from(start.buffer), Buffer.from(text), Buffer.alloc(4)]));
      expect(await isGguf("weights")).toBe(false);
      const file = await open("weights");
      await resultOf(async () => (await listTensors(file))[0]?.read(0, 2)).finally(() => file.close());
    },
  );

  const properties = {
    a: { type: "string", pattern: "^(a|b+){2}[c-e]$", maxLength: 5 },
    b: { type: "array", prefixItems: [{ enum: [1, "x"] }], items: { $ref: "#" }, minItems: 1 },
    c: {
      anyOf: [
        { type: "integer", minimum: -5, exclusiveMaximum: 120 },
        { type: "number", maximum: 2.5 },
      ],
    },
    d: { allOf: [{ $ref: "#/properties/d" }, { required: ["e"] }] },
  };
  fuzz("a grammar defines each rule that it uses", [damagedJson(JSON.stringify({ properties }))], (text) => {
    const grammar = grammarFor(findJson(text)[0]?.value ?? {});
    for (const [name] of grammar.matchAll(/\b(value|part)-\d+/g)) expect(grammar).toContain(`\n${name} ::= `);
  });
});
