import { writeFileSync } from "node:fs";
import { Config } from "troupe";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { write } from "../support/teams.js";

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
