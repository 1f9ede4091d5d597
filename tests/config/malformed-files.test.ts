import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Config } from "troupe";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { writeManifest } from "../../actions/project/manifest.js";
import { readSnapshot } from "../../src/history/saved.js";
import { grammarFor } from "../../src/llm/providers/embedded/grammar.js";
import { callsInText } from "../../src/llm/tool-form.js";
import { newsroom } from "../support/newsroom.js";
import { write } from "../support/teams.js";

const fixture = (name) => cpSync(join(import.meta.dirname, "../fixtures/format-1", name), "run", { recursive: true });
const rewrite = (file, change) => writeFileSync(file, change(readFileSync(file, "utf8")));
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

function llmOf(text) {
  write("c.yaml", text);
  return Config.fromFile("c.yaml").llm;
}

describe("YAML and .env", () => {
  test("lines may end in CR alone, also after a comment", async () => {
    expect(llmOf("# mine\rllm:\r  model: m\r")).toEqual({ model: "m" });
    write("flow.yaml", "# mine\rgraph:\r  start: A\r  nodes:\r    - id: A\r      type: passthrough\r");
    expect((await loadWorkflow("flow.yaml")).toMermaid()).toContain("A");
  });

  test("a non-breaking space within a text is kept", () => {
    expect(llmOf("llm:\n  stop: |-\n    Note:\u00a0a\n  model: a\u00a0b\n").model).toBe("a\u00a0b");
  });

  const doubling = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`).join("");
  test.each([
    ["llm:\n\u00a0\u00a0model: m\n", /c.yaml:2: .*non-breaking spaces/],
    ["llm:\n  model:\u00a0m\n", /c.yaml:2: .*non-breaking spaces/],
    ["llm:\n  model: m\n  model: n\n", /c.yaml:3: this key is set at .*c.yaml:2 too/],
    ["mcp_servers:\n  a:\n    args: &x [*x]\n", /c.yaml:3: .*inside its anchor/],
    [`a0: &a0 x\n${doubling}`, /over the limit of 5 million characters/],
  ])("config %# is refused with its cause", (text, cause) => {
    expect(() => llmOf(text)).toThrow(cause);
  });

  test.each(["latin1", "utf16le"])("a .env in %s is refused", (encoding) => {
    writeFileSync(".env", `${encoding === "latin1" ? "" : "\ufeff"}MY_MODEL=modèle\n`, encoding);
    expect(() => llmOf(`llm:\n  model: \${MY_MODEL}\n`)).toThrow(/\.env .*saved as UTF-8/);
  });
});

describe("a saved run", () => {
  test.each(["stopped", "graph"])("%s names a field whose number is in quotes", (name) => {
    fixture(name);
    const snapshot = readFileSync("run/team.json", "utf8").replace(/("entries": ?)(\d+)/, '$1"$2"');
    expect(() => readSnapshot({ snapshot: [snapshot] })).toThrow(/run.entries: .*expected number/);
  });

  test("may give its start with an offset", async () => {
    fixture("stopped");
    rewrite("run/team.json", (text) => text.replace(/("started": "[^"]+)Z/, "$1+00:00"));
    await expect(newsroom().deserialize("run")).resolves.toBeDefined();
  });

  test.each([
    ["team.json", /team.json is not UTF-8/, (text) => Buffer.from(text.replace("tides", "marées"), "latin1")],
    ["team.json", /nested over 500 levels/, (text) => text.replace("{", `{"a": ${nested(50_000)},`)],
    ["team.json", /a list reads "1-4, 7"/, (text) => text.replace(/"memory": "[^"]*"/, '"memory": "1 2"')],
    ["journal.jsonl", /end in CR alone/, (text) => text.replaceAll("\n", "\r")],
  ])("whose %s is corrupt is refused: %s", async (file, cause, change) => {
    fixture("stopped");
    rewrite(`run/${file}`, change);
    await expect(newsroom().deserialize("run")).rejects.toThrow(cause);
  });
});

test.each(['{"name": "a",}', "null"])("the package.json %s is refused by name", async (text) => {
  const project = { name: "a", origin: "theirs" };
  await expect(writeManifest({ read: async () => text }, project, "javascript", [])).rejects.toThrow(
    /package.json cannot be read/,
  );
});

test("JSON that would overflow the stack is not a tool call", () => {
  expect(callsInText(`{"name": "a", "arguments": ${nested(50_000)}}`, [{ name: "a" }], true)).toBeUndefined();
});

test("a schema that includes itself, or is very deep, still has a grammar", () => {
  const own = { properties: { a: { type: "null" } } };
  expect(grammarFor({ ...own, allOf: [{ $ref: "#" }] })).toBe(grammarFor(own));
  const deep = Array.from({ length: 5000 }).reduce((items) => ({ type: "array", items }), {});
  expect(grammarFor(deep)).toMatch(/^root ::= /);
});
