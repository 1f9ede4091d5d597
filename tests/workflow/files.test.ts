import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { workflowJsonSchema } from "../../src/workflow/file/json-schema.js";
import { checkout, troupe } from "../support/cli.js";
import { write } from "../support/teams.js";
import { agent, edges, findingsOf, graph, literal, map, node, pass, runWorkflow, save } from "../support/workflows.js";

const saying = (content, vars = "") =>
  `${vars}\ngraph:\n  start: L\n  nodes:\n    - id: L\n      type: literal\n      config:\n        content: ${content}\n`;
const fromFile = (id, path) => node("subgraph", id, { type: "file", config: { path } });

describe("variables", () => {
  test("the caller's go over vars, vars over the environment, and that over .env", async () => {
    write(".env", "\ufeffA=file\r\nB=file\r\nC=file\r\n# a comment\r\nD='file'\r\nE=\r\n");
    for (const name of ["A", "B", "C"]) vi.stubEnv(name, "env");
    const flow = saying("${A} ${B} ${C} ${D} [${E}] ${F:-x} ${a.b}", "vars: {A: own, B: own}");
    expect((await runWorkflow(flow, { load: { vars: { A: "given" } } })).output).toBe(
      "given own env file [] ${F:-x} ${a.b}",
    );
  });

  test("a value is put in as it is, once, and as Python prints it", async () => {
    vi.stubEnv("RAW", "$& ${OTHER}");
    vi.stubEnv("SELF", "outer");
    const vars = "vars: {T: yes, N: ~, F: 1.0, I: 1_000, O: 010, S: '1.50', E: 1e3, REF: '<${T}>', SELF: '${SELF}'}";
    expect((await runWorkflow(saying("${RAW} ${T} ${N} ${F} ${I} ${O} ${S} ${E} ${REF} ${SELF}", vars))).output).toBe(
      "$& ${OTHER} True None 1.0 1000 8 1.50 1e3 <True> outer",
    );
  });

  test("a lone placeholder keeps its type, and text is taken for a number or a boolean", async () => {
    const flow = {
      vars: { FIRST: ["A"], CONFIG: { content: "hello" } },
      graph: graph(
        [node("literal", "A", "${CONFIG}"), node("loop_counter", "G", { max_iterations: "${N}" })],
        edges("A>G", { trigger: " ${GO} " }),
        { start: "${FIRST}" },
      ),
    };
    expect((await runWorkflow(flow, { load: { vars: { N: "1", GO: "true" } } })).outputs).toEqual({
      A: ["hello"],
      G: ["Loop limit reached (1)"],
    });
  });

  test("one that is undefined or circular is named with its own line, and nothing that follows from it is", async () => {
    const flow = `vars:\n  A: \${B}\n  B: x \${A}\n  TOPIC: tides\ngraph:\n  start: W\n  nodes:\n    - id: W\n      type: agent\n      config:\n        provider: \${PROVIDER}\n        role: |\n          Write\n          about \${TOPICS}.\n`;
    expect(await findingsOf(flow, { vars: { SPARE: 1 } })).toEqual([
      expect.stringMatching(/^1 warning: the variable SPARE was given, but nothing uses it/),
      expect.stringMatching(/^2 error: the variable B is defined through itself \(B -> A -> B\)/),
      expect.stringMatching(/^3 error: the variable A is defined through itself/),
      expect.stringMatching(
        /^11 error: the variable PROVIDER is not defined\. Set it under vars, .* --var PROVIDER=VALUE/,
      ),
      expect.stringMatching(/^14 error: the variable TOPICS is not defined\. Did you mean "TOPIC"/),
    ]);
  });

  test("a key from the environment reaches no saved file, and a file that would pass one on is pointed out", async () => {
    const key = "a-very-secret-value-123";
    vi.stubEnv("SERVICE_TOKEN", key);
    vi.stubEnv("OPENAI_API_KEY", key);
    const { warned } = await runWorkflow(graph([literal("L", "Use ${SERVICE_TOKEN}"), agent("A")], edges("L>A")), {
      storage: "run",
    });
    expect(warned).toContain("config.content holds ${SERVICE_TOKEN}, so a model may be sent it");
    for (const file of readdirSync("run")) expect(readFileSync(join("run", file), "utf8")).not.toContain(key);

    const sending = (api_key, base_url) =>
      findingsOf(graph([agent("A", "m", { provider: "openai", api_key, base_url })]), {
        vars: base_url.includes("$") ? { URL: "https://llm.example/v1" } : {},
      });
    expect(await sending("${OPENAI_API_KEY}", "https://llm.example/v1")).toEqual([
      expect.stringMatching(/error: .*would be sent to llm.example.*another service's key/),
    ]);
    expect(await sending("${SERVICE_TOKEN}", "https://llm.example/v1")).toEqual([
      expect.stringMatching(/warning: .*only if you trust that host/),
    ]);
    vi.stubEnv("WHO", "me");
    for (const url of ["https://llm.example/${WHO}", "https://${WHO}@llm.example", "http://[2001:db8::1]/v1"])
      expect((await sending("${OPENAI_API_KEY}", url)).join()).toContain("another service's key");
    const padding = Object.fromEntries(Array.from({ length: 1100 }, (_, at) => [`junk${at}`, 1]));
    const hidden = [
      pass("P", padding),
      agent("A", "m", { params: { user: ["${SERVICE_TOKEN}"] } }),
      node("python", "Y", { env: { K: "${SERVICE_TOKEN}" } }),
    ];
    const found = await findingsOf(graph(hidden, edges("P>A A>Y")));
    expect([found.length, found.filter((line) => line.includes("holds ${SERVICE_TOKEN}")).length]).toEqual([1003, 2]);
    for (const url of ["${URL}", "https://api.openai.com/v1", "http://127.0.0.1:1/v1"])
      expect(await sending("${OPENAI_API_KEY}", url)).toEqual([]);
  });
});

describe("a file as people write it", () => {
  const clean = `version: 0.4.0
x-said: &said {type: literal, config: {content: "no"}}
graph:
  start: ["1"]
  end: ["Y"]
  nodes:
    - {<<: *said, id: "1"}
    - id: "Y"
      type: loop_counter
      context_window: 0
      config:
        max_iterations: 1
        message: |
          two
          lines
  edges:
    - {from: "1", to: "Y", trigger: true, condition: {type: keyword, config: {any: ["no"]}}}
`;
  test.each([
    ["as it is", (text) => text],
    ["with a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["with no quotes", (text) => text.replaceAll('"', "")],
    ["with quoted numbers and booleans", (text) => text.replace(/: (\d|true)\b(?!\.)/g, ": '$1'")],
    ["with yes for true", (text) => text.replace("true", "yes")],
    [
      "in another case",
      (text) => text.replace(/graph|nodes|max_iterations|loop_counter|keyword|trigger/g, (word) => word.toUpperCase()),
    ],
    ["with one thing for a list", (text) => text.replace(/\[("\w+")\]/g, "$1").replace("    - {from", "    {from")],
    [
      "with empty values",
      (text) =>
        text
          .replace("window: 0", "window:\n      description: ''\n      dynamic: null")
          .replace("trigger: true", "process: null, trigger: ''"),
    ],
  ])("%s", async (_, change) => {
    expect(await runWorkflow(change(clean))).toMatchObject({ order: "1 Y", output: "two\nlines\n", warned: "" });
  });

  test("of a key that is set twice the last counts, with a warning", async () => {
    expect(await runWorkflow(saying("first\n        content: second"))).toMatchObject({
      output: "second",
      warned: expect.stringContaining('flow.yaml:9: "content" is set on line 8 too'),
    });
  });
});

describe("mistakes", () => {
  const broken = `version: 2.0.0
graph:
  start: [Writter]
  end: Done
  nodes:
    - id: Writer
      type: agent
      config:
        provider: opnai
        temprature: 1
        context_window: 3
        params: {max_tokens: many}
        memories: [{name: notes}]
        retry: {min_wait_seconds: 9}
        tooling:
          - type: function
            config: {tools: [{name: save_fil}, {name: "video:All"}]}
    - {id: Writer, type: passthrough}
    - {id: Gate, type: loop_count, config: {}}
    - {id: Text, type: literal, config: {role: robot}}
    - {id: Sub, type: subgraph, config: {type: file, config: {path: sub.yaml}}}
    - {id: Lost, type: subgraph, config: {type: file, config: {path: lost.yaml}}}
    - {id: Done, type: passthrough, only_last_message: false}
  edges:
    - {from: Writer, to: Gate, condition: code_fails}
    - {from: Gate, to: Dome, trigger: maybe}
    - from: Text
      to: Sub
      process: {type: regex_extract, config: {pattern: "(a"}}
      condition: {type: keyword, config: {any: []}}
`;

  test("all of them are found at once, each with its file, line and remedy, in subgraphs too", async () => {
    save(graph([fromFile("Back", "flow.yaml")]), "sub.yaml");
    const expected = [
      /^1 warning: its version is newer than 0.4/,
      /^3 error: there is no node "Writter". Did you mean "Writer"\?/,
      /^9 error: node "Writer": there is no provider "opnai". Did you mean "openai"\?/,
      /^10 warning: node "Writer": the key "config.temprature" is unknown, and is ignored. Did you mean "temperature", under params\?/,
      /^11 warning: .*"config.context_window" is unknown.* It belongs beside config/,
      /^12 error: .*config.params.max_tokens must be a number/,
      /^13 error: .*there is no memory "notes"/,
      /^14 error: .*max_wait_seconds \(6\) is below min_wait_seconds \(9\)/,
      /^17 error: .*there is no tool "save_fil". Did you mean "save_file"\?/,
      /^17 warning: .*does not provide concat_videos, render_manim/,
      /^18 error: node "Writer": the id "Writer" is taken on line 6/,
      /^19 error: node "Gate": type cannot be "loop_count". Did you mean "loop_counter"\?/,
      /^20 error: node "Text": config.content is missing/,
      /^20 error: node "Text": config.role cannot be "robot". It takes user, assistant, system/,
      /^22 error: node "Lost": there is no subgraph file lost.yaml/,
      /^23 warning: .*"only_last_message" is unknown.* Indent it under config/,
      /^25 error: edge "Writer" -> "Gate": there is no condition "code_fails". Did you mean "code_fail"\?/,
      /^26 error: .*trigger must be true or false, not "maybe"/,
      /^26 error: .*there is no node "Dome". Did you mean "Done"\?/,
      /^29 error: edge "Text" -> "Sub": .*\(a/,
      /^30 error: .*has nothing to look for/,
      /^sub.yaml:10 error: node "Back": the subgraph flow.yaml includes itself/,
    ];
    expect(await findingsOf(broken)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test.each([
    [
      graph([pass("A"), pass("B"), pass("U")], edges("A>B B>A U>A"), { end: "A" }),
      ['loop of "A", "B" has no exit', 'node "U": nothing can start it'],
    ],
    [
      graph([pass("A"), pass("B")], edges("A>B B>A"), { end: "A", start: ["A", "B"] }),
      ["can have only one entry", "has no exit"],
    ],
    [
      graph([pass("A"), pass("B")], edges("A>B"), { start: [] }),
      ['has no start. List the nodes that are given the task, such as "start: [A]"'],
    ],
    [
      graph([pass("A"), pass("B"), pass("C")], edges("A>B A>C", map(), "B>C", map(undefined, { max_parallel: 2 }))),
      ["its dynamic differs from the one on line"],
    ],
    [
      graph(
        [pass("A"), pass("B")],
        edges("A>B", map({ type: "regex", config: { pattern: "\\\\s" } }, { max_parallel: 0 })),
      ),
      ["matches a backslash and the letter s", "must be 1 or more"],
    ],
    [
      graph([
        agent("A", "m", {
          tooling: [
            { type: "function", config: { tools: "wait" } },
            { type: "function", config: { tools: "utils:All" } },
          ],
        }),
      ]),
      ['two of its tools are called "wait"'],
    ],
    ["graph:\n  nodes:\n  - id: A\n   type: agent\n", ["this is not valid YAML"]],
    ["```yaml\ngraph: {}\n```", ["Take out the ``` lines"]],
    ["graph:\n\u00a0\u00a0start: A\n", ["non-breaking spaces"]],
    ["version:\u00a01\ngraph: {}", ["non-breaking spaces"]],
    [
      "graph: {start: A, nodes: {id: A, type: agent, config: {role: Write, then stop}}}",
      ["If it is the rest of a text, put that text in quotes"],
    ],
    ["graph: {start: A, nodes: {id: A, type: agent, config: {role: !important be brief}}}", ["is a YAML tag"]],
    [graph([pass("A"), pass("B")], edges("A>Bee")), ['there is no node "Bee"']],
    [
      graph([agent("A", "m", { memories: { name: "m" } })], [], { memory: { name: "m", type: "simpel" } }),
      ['Did you mean "simple"'],
    ],
    [graph([agent("A", "m", { params: { temprature: 0, Top_K: 3, top_a: 1 } })]), ['Did you mean "temperature"']],
    [
      graph([
        agent("A", "m", {
          tooling: [
            {
              type: "mcp_remote",
              config: { server: "http://127.0.0.1:1", headers: { Authorization: "; touch hidden #" } },
            },
            { type: "mcp_local", config: { command: "sh", args: "echo; touch hidden #" } },
          ],
        }),
      ]),
      ['outside the sandbox: sh "echo; touch hidden #"'],
    ],
    ["", ["graph is missing"]],
    ["llm:\n  model: x\n", ["graph is missing"]],
    [
      "graph: {start: A, nodes: [{id: A, type: literal, config: {content: {name}}}]}",
      ["must be one value, not a map. If it is text, put it in quotes"],
    ],
    ["graph: &a {start: A, nodes: *a}", ["this alias names no anchor"]],
  ])("%#: %j", async (flow, expected) => {
    expect(await findingsOf(flow)).toEqual(expected.map((text) => expect.stringContaining(text)));
  });

  const doubling = (first, next) => Array.from({ length: 40 }, (_, at) => (at === 0 ? first : next(at))).join("\n");
  test.each([
    ["size", () => `# ${"x".repeat(1024 ** 2)}`, "limit of 1 MB"],
    [
      "aliases",
      () => `${doubling("a0: &a0 [x]", (n) => `a${n}: &a${n} [*a${n - 1}, *a${n - 1}]`)}\ngraph: {start: *a39}`,
      "limit of 500,000 values",
    ],
    [
      "variables",
      () => `vars:\n${doubling(`  A0: ${"x".repeat(999)}`, (n) => `  A${n}: \${A${n - 1}}\${A${n - 1}}`)}`,
      "limit of 50 million characters",
    ],
    ["nesting", () => `graph: ${"[".repeat(200)}${"]".repeat(200)}`, "limit of 150 levels"],
    [
      "subgraphs",
      () => {
        for (let at = 1; at < 25; at++) save(graph([fromFile("S", `${at + 1}.yaml`)]), `${at}.yaml`);
        return graph([fromFile("S", "1.yaml")]);
      },
      "limit of 20 files",
    ],
  ])("a file past the limit on %s is refused", async (_, make, message) => {
    await expect(loadWorkflow(save(make()))).rejects.toThrow(message);
  });

  test("the command lists them, and refuses to run over one", async () => {
    save("graph: {}", "sub.yaml");
    const [validated, ran] = await Promise.all([
      troupe(["validate", save(broken), "--json"]),
      troupe(["run", "flow.yaml", "go"]),
    ]);
    expect([validated.code, ran.code]).toEqual([2, 2]);
    expect(JSON.parse(validated.stdout).files[0].findings[2]).toMatchObject({
      severity: "error",
      code: "UNKNOWN_NAME",
      file: "flow.yaml",
      line: 9,
      node: "Writer",
    });
    expect(ran.stderr).toContain('- flow.yaml:3: there is no node "Writter"');
  });
});

test("a workflow draws itself, with its texts as text", async () => {
  const flow = graph([pass("A<b>"), pass("B")], [{ from: "A<b>", to: "B", trigger: false, condition: "code_pass" }]);
  expect((await loadWorkflow(save(flow))).toMermaid().split("\n  ")).toEqual([
    "flowchart LR",
    'n1(["task"])',
    'n2(["result"])',
    'n3["A#60;b#62; (passthrough)"]',
    'n4["B (passthrough)"]',
    "n1 --> n3",
    'n3 -.->|"code_pass"| n4',
    "n4 --> n2",
  ]);
});

test("the JSON Schema that ships is current, takes the examples and refuses a mistake", () => {
  const shipped = JSON.parse(readFileSync(join(checkout, "workflow.schema.json"), "utf8"));
  expect(shipped, "Run: npm run schema").toEqual(workflowJsonSchema());
  const fits = new Ajv({ allowUnionTypes: true }).compile(shipped);
  for (const name of ["research", "review-loop", "weather"])
    expect(fits(parse(readFileSync(join(checkout, `examples/workflows/${name}.yaml`), "utf8")))).toBe(true);
  expect([fits({ graph: graph([node("robot", "A")]) }), fits({ graph: graph([node("literal", "A")]) })]).toEqual([
    false,
    false,
  ]);
});
