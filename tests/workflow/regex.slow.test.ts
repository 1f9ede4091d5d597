import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PythonPattern } from "../../src/workflow/chatdev/regex/pattern.js";

const r = String.raw;
const failure = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) });

// Random patterns, with what Python 3.11 answered: for each text the first offset and each group's values.
// A pattern without answers is one that it refused.
const recorded = readFileSync(new URL("../fixtures/python-regex.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

test("answers as Python did", () => {
  for (const { pattern, flags, answers } of recorded) {
    const options = { ignoreCase: flags.includes("i"), multiline: flags.includes("m"), dotAll: flags.includes("s") };
    if (!answers) {
      expect(() => new PythonPattern(pattern, options), pattern).toThrow(failure("INVALID_ARGUMENT", "at position"));
      continue;
    }
    const ours = new PythonPattern(pattern, options);
    for (const [text, index, values] of answers) {
      const found = [ours.indexIn([text])[0], values.map((_, group) => ours.values(text, group))];
      expect(found, JSON.stringify({ pattern, flags, text })).toEqual([index, values]);
    }
  }
});

test.each([
  [r`(?s).{1,4}(?:\s|$)`, "ab\ncd ef", ["ab\n", "cd ", "ef"]],
  [r`<Query>:\s*(.*)`, "<Query>: a\r\n<Query>:\nb", ["<Query>: a\r", "<Query>:\nb"]],
  [r`\b\w+\b`, "中文, café_1", ["中文", "café_1"]],
  [r`(?a)\w+`, "中文, café_1", ["caf", "_1"]],
  [r`[^\W\d]+`, "é1_٣中", ["é", "_", "中"]],
  [r`\w$`, "a\nb\n", ["b"]],
  [r`\A\w|\w\Z|\n\z`, "a\nb\n", ["a", "\n"]],
  ["(?m)^.", "a\rb\nc", ["a", "c"]],
  ["(?i:a)b", "Ab AB", ["Ab"]],
  ["(?i)i", "iIİı", ["i", "I", "İ", "ı"]],
  ["(?x) a + # some\n [ ] b", "aa b", ["aa b"]],
  [r`{a}\_\#\101x{,2}`, "{a}_#Axxx", ["{a}_#Axx"]],
  ["[]a]+", "[a]", ["a]"]],
  [".{2}", "😀😀😀", ["😀😀"]],
  [r`\B`, "😀", ["", ""]],
  ["|a", "a", ["", "a", ""]],
  ["a++a|(?>b|bc)d", "aaa bcd bd", ["bd"]],
  [r`(?>a)(b)\1`, "aba abb", ["abb"]],
  [r`(")?\w\1`, 'a "b"', ['"b"']],
  [r`(?i)(?P<字>\w)(?P=字)`, "ab éÉ", ["éÉ"]],
])("%j in %j", (pattern, text, values) => {
  expect(new PythonPattern(pattern).values(text)).toEqual(values);
});

test("groups by number, digit string and name", () => {
  const pattern = new PythonPattern(r`(?P<key>\w)(?:=(?<value>\d*+))?`);
  expect([0, "2", "key", "value"].filter((group) => !pattern.hasGroup(group))).toEqual([]);
  expect([3, -1, 1.5, "", "g1", "constructor"].filter((group) => pattern.hasGroup(group))).toEqual([]);
  expect(pattern.values("a b=1 c= d=2", "value")).toEqual(["1", "", "2"]);
  expect(pattern.values("a b=1 c= d=2", "2", 1)).toEqual(["1"]);
  expect(pattern.values("a", "other")).toEqual([]);
  expect(pattern.indexIn(["a", "😀 a", "?"])).toEqual([0, 2, -1]);
});

test.each([
  ["ab(c", "a ( that is never closed at position 2. Add )"],
  ["😀[z-a]", "a bad range at position 2"],
  ["a**", "nothing to repeat at position 2"],
  ["a(?i)", "global flags after its start"],
  [r`\p{L}`, r`a bad escape \p`],
  ["(?<=a+)", "a lookbehind whose length varies"],
  [r`(a\1)`, "unknown or unfinished group"],
  ["(a)?(?(1)b|c)", "an unsupported conditional"],
  [r`\N{DASH}`, "Write the character itself"],
  [r`(a)(?i:\1)`, "Ignore case in the whole pattern"],
])("refuses %j", (pattern, words) => {
  expect(() => new PythonPattern(pattern)).toThrow(failure("INVALID_ARGUMENT", words));
});

test("limits what V8 has to compile", () => {
  const search = (pattern) => () => new PythonPattern(pattern).indexIn(["a"]);
  expect(search("a".repeat(5001))).toThrow(failure("INVALID_ARGUMENT", "more than 5000 characters"));
  expect(search("(".repeat(51) + ")".repeat(51))).toThrow(failure("INVALID_ARGUMENT", "more than 50 deep"));
  expect(search(r`\w`.repeat(201))).toThrow(failure("INVALID_ARGUMENT", "more than 200 uses"));
});

test("stops a pattern that would run for ever, and can use it again", () => {
  // Handed to V8 as it stands, this one cannot be interrupted.
  const pattern = new PythonPattern(`${"(?:a?|b?)".repeat(40)}x`);
  expect(() => pattern.values("c".repeat(50))).toThrow(failure("PATTERN_TIMEOUT", "The pattern `(?:a?|b?)(?:"));
  expect(pattern.indexIn(["aax"])).toEqual([0]);
});

test("reports a search that runs out of stack", () => {
  const search = () => new PythonPattern("(?:(a)|(b))*c").values("ab".repeat(5_000_000));
  expect(search).toThrow(failure("PATTERN_TIMEOUT", "ran out of room"));
});
