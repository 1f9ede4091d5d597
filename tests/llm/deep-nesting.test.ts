import { expect, test } from "vitest";
import { grammarFor } from "../../src/llm/providers/embedded/grammar.js";
import { callsInText } from "../../src/llm/tool-form.js";

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

test("JSON that would overflow the stack is not a tool call", () => {
  expect(callsInText(`{"name": "a", "arguments": ${nested(50_000)}}`, [{ name: "a" }], true)).toBeUndefined();
});

test("a schema that includes itself, or is very deep, still has a grammar", () => {
  const own = { properties: { a: { type: "null" } } };
  expect(grammarFor({ ...own, allOf: [{ $ref: "#" }] })).toBe(grammarFor(own));
  const deep = Array.from({ length: 5000 }).reduce((items) => ({ type: "array", items }), {});
  expect(grammarFor(deep)).toMatch(/^root ::= /);
});
