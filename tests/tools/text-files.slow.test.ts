import { chmodSync, existsSync, readFileSync, statSync } from "node:fs";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { inAction } from "../support/sandbox.js";
import { write } from "../support/teams.js";
import { resultsIn } from "../support/tools.js";
import { agent, findingsOf, graph, runWorkflow, useBuiltIn } from "../support/workflows.js";

const read = (path) => readFileSync(`workspace/${path}`, "utf8");
const key = `sk-proj-${"Zq7x".repeat(39)}`;
const keyed = (replies) => scriptedModel(replies, { api_key: key });

/** The results of these calls of the workspace's tools. */
async function use(...calls) {
  const model = keyed([...calls.map((call) => toolCall(...call)), "ok"]);
  const { error } = await inAction((ctx) => ctx.ask("Go.", { tools: ["workspace"] }), { config: model.config });
  if (error) throw error;
  return resultsIn(model);
}

const remembering = (source) =>
  graph([agent("A", "show", { memories: [{ name: "docs" }] })], [], {
    memory: [{ name: "docs", type: "file", config: { file_sources: [source] } }],
  });

describe.each([
  ["Windows-1252", Buffer.from("city\r\nMálaga\r\n", "latin1")],
  ["UTF-16", Buffer.from("\ufeffcity\r\nMálaga\r\n", "utf16le")],
  ["UTF-16 with no byte-order mark", Buffer.from("city\r\nOslo\r\n", "utf16le")],
])("a text file in %s is refused by name", (_, bytes) => {
  const refusal = expect.stringMatching(/a\.csv.*as UTF-8/s);

  test("as an attachment, before anything is saved or paid", async () => {
    const { error, calls } = await runWorkflow(graph([agent("A")]), {
      attachments: [write("a.csv", bytes)],
      storage: "run",
    });
    expect([error.message, calls, existsSync("run")]).toEqual([refusal, [], false]);
  });

  test("by the tools and ctx.files, which leave it as it is", async () => {
    write("workspace/a.csv", bytes);
    const path = "a.csv";
    const results = [
      ...(await use(
        ["read_file", { path }],
        ["edit_file", { path, old_text: "c", new_text: "C" }],
        ["search_files", { text: "c" }],
      )),
      ...(await useBuiltIn([
        ["read_file_segment", { path }],
        ["apply_text_edits", { path, start_line: 1 }],
        ["save_file", { path, content: "é", mode: "append" }],
      ])),
      (await useBuiltIn([["search_in_files", { pattern: "c" }]]))[0].note,
      (await inAction((ctx) => ctx.files.read(path))).error.message,
    ];
    expect([results, readFileSync("workspace/a.csv")]).toEqual([Array(8).fill(refusal), bytes]);
  });

  test("in a file memory, a skill and a workflow", async () => {
    write("docs/a.csv", bytes);
    const { error, calls } = await runWorkflow(remembering({ path: "docs" }));
    expect([error.message, calls]).toEqual([refusal, []]);
    write(".agents/skills/s/SKILL.md", bytes);
    expect(await findingsOf(graph([agent("A", "m", { skills: { enabled: true } })]))).toEqual([
      expect.stringMatching(/error: .*s\/SKILL.md is not UTF-8/),
    ]);
    expect(await findingsOf(bytes.toString("latin1").replace("á", "\0"))).toEqual([
      expect.stringContaining("not UTF-8"),
    ]);
  });
});

test("a binary attachment is copied for code, and the user is told that the model cannot see it", async () => {
  const bytes = Buffer.from([0x50, 0x4b, 0, 0xff]);
  const { reason, warned } = await runWorkflow(graph([agent("A")]), { attachments: [write("a.xlsx", bytes)] });
  expect([reason, readFileSync("workspace/attachments/a.xlsx")]).toEqual(["done", bytes]);
  expect(warned).toContain("attachments/a.xlsx is not UTF-8 text");
});

test("an encoding that is named is read rightly", async () => {
  write("workspace/a.txt", Buffer.from([0x93, 0x80, 0x35, 0x94]));
  const [{ snippet }] = await useBuiltIn([["read_text_file_snippet", { path: "a.txt", encoding: "cp1252" }]]);
  expect(snippet).toBe("“€5”");
});

describe.each([
  ["write_file", (path, content) => use(["write_file", { path, content }])],
  ["save_file", (path, content) => useBuiltIn([["save_file", { path, content }]])],
])("%s keeps", (_, replace) => {
  test.each([
    ["CRLF and a byte-order mark", "\ufeffa\r\nb\r\n", "\ufeffa\r\nc\r\nb\r\n"],
    ["LF", "a\nb\n", "a\nc\nb\n"],
    ["each line's own break", "a\r\nb\n", "a\r\nc\r\nb\n"],
  ])("%s, and the mode", async (_, before, after) => {
    chmodSync(write("workspace/a.bat", before), 0o777);
    await replace("a.bat", "a\nc\nb\n");
    expect([read("a.bat"), statSync("workspace/a.bat").mode & 0o777]).toEqual([after, 0o777]);
  });

  test.each([
    ["CRLF that is written over LF", "a\nb\n", "a\r\nb\r\n"],
    ["LF over a lone CR", "10%\r100%", "a\nb\n"],
    ["LF over bytes that are not text", Buffer.from([0xff, 13, 10, 0]), "a\nb\n"],
  ])("%s", async (_, before, content) => {
    write("workspace/a.bat", before);
    await replace("a.bat", content);
    expect(read("a.bat")).toBe(content);
  });
});

test("what is edited in or added has the line breaks of its place", async () => {
  write("workspace/mixed.txt", "a\r\nb\nc\n");
  await use(
    ["edit_file", { path: "mixed.txt", old_text: "b", new_text: "b\nB" }],
    ["edit_file", { path: "mixed.txt", old_text: "a\n", new_text: "A\n" }],
  );
  write("workspace/log.txt", "a\r\n");
  write("workspace/deep_research/report.md", "\ufeff# One\r\n");
  await useBuiltIn([
    ["save_file", { path: "log.txt", content: "b\n", mode: "append" }],
    ["report_continue_chapter", { title: "One", content: "More." }],
  ]);
  expect(["mixed.txt", "log.txt", "deep_research/report.md"].map(read)).toEqual([
    "A\r\nb\nB\nc\n",
    "a\r\nb\r\n",
    "\ufeff# One\r\n\r\nMore.\r\n",
  ]);
});

test("a search cuts no emoji at either end, and no key", async () => {
  write("workspace/a.txt", `${"🎉".repeat(90)} launch ${"🎉".repeat(90)}\nlaunch ${key}`);
  const [result] = await use(["search_files", { text: "launch" }]);
  expect(result).toBe(`a.txt:1: ${"🎉".repeat(74)} launch ${"🎉".repeat(71)}\na.txt:2: launch [redacted]`);
});

test("a workflow's tools redact a key before they cut, and write none into notes or a report", async () => {
  write("workspace/a.txt", `${"x".repeat(400)} ${key}`);
  const model = keyed([
    toolCall("read_text_file_snippet", { path: "a.txt", offset: 400, limit: 50 }),
    toolCall("search_in_files", { pattern: "^x" }),
    toolCall("search_save_result", { url: "u", title: "t", abs: key, detail: "d" }),
    toolCall("report_create_chapter", { title: "One", level: 1, content: key }),
    "ok",
  ]);
  const tooling = [{ type: "function", config: { tools: ["file:All", "deep_research:All"] } }];
  await runWorkflow(graph([agent("A", "m", { tooling })]), { model });
  const texts = [
    ...resultsIn(model).slice(0, 2),
    read("deep_research/search_results.json"),
    read("deep_research/report.md"),
  ];
  expect(texts.map((text) => [text.includes("[redacted]"), text.includes("Zq7x")])).toEqual(
    Array(4).fill([true, false]),
  );
});

test("a workflow's memory and a long attachment hold no part of a key", async () => {
  const model = keyed(["An answer that is long enough to be kept."]);
  const memory = [{ name: "notes", type: "simple", config: {} }];
  const attachments = [write("a.txt", `${"x".repeat(99_950)}${key}${"x".repeat(150_000)}`)];
  const flow = graph([agent("A", "m", { memories: [{ name: "notes" }] })], [], { memory });
  await runWorkflow(flow, {
    model,
    task: `${key} ${"y".repeat(1900)} ${key} ${"y".repeat(4000)}`,
    attachments,
    storage: "run",
  });
  for (const file of ["journal.jsonl", "team.json", "memory.db"])
    expect(readFileSync(`run/${file}`, "latin1").includes("Zq7x"), file).toBe(false);
});
