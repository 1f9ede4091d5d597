import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { assertsIn, exampleSchema, examplesIn } from "../../actions/checks/examples/index.js";
import { inAction } from "../support/sandbox.js";

async function read(request, language = "python", reply = "none") {
  let asked = 0;
  const model = scriptedModel(() => {
    asked++;
    return reply;
  });
  const { value, error } = await inAction((ctx) => examplesIn(ctx, request, language), { config: model.config });
  if (error) throw error;
  expect(exampleSchema.array().parse(JSON.parse(JSON.stringify(value)))).toEqual(value);
  return { examples: value, texts: value.map(({ text }) => text), asked };
}

const fenced = (code, language = "") => `\`\`\`${language}\n${code}\n\`\`\``;
const documented = (doc, head = "tally(items)") =>
  `Complete this function.\n\n${fenced(`def ${head}:\n    """Counts, and returns None for wrong input.\n${doc.replace(/^/gm, "    ")}\n    """`, "python")}`;
const traceback = `Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    print(f(1))\n  File "b.py", line 9, in f\n    return g(0)\nKeyError: 1`;

describe("a specification", () => {
  test.each([
    ...[
      "==",
      "=",
      "=>",
      "->",
      "-->",
      "➞",
      "→",
      "==>",
      "# returns",
      "# =>",
      "#",
      "returns",
      "should return",
      "gives",
      "should be",
      "is",
      "must return",
      "will return",
      "would return",
      "should equal",
      "has to give",
      "=> returns",
      "-> Output:",
      ", which returns",
      ":",
    ].map((sign) => `tally([1, 2]) ${sign} 3`),
    "tally([1, 2])=3",
    "tally ([1, 2]) => 3",
    "If items = [1, 2] then return 3",
    "* tally([1, 2]) => 3",
    "- `tally([1, 2])` returns `3`.",
    "1. tally([1, 2]) == 3,",
    "For example, tally([1, 2]) is 3, since 1 + 2 = 3.",
    "tally([1, 2]) == 3  # not 4",
    "tally([1, 2]) => 3 (1 + 2)",
    "tally([1, 2]) = 1 + 2 = 3",
    "tally([1, 2])\n# returns 3",
    "tally([1, 2])\n=> 3",
    "tally([1, 2])\n3",
    "tally([1, 2]) => 3\nFor an empty list, it should return 0.",
    "assert tally([1, 2]) == 3",
    "assert 3 == tally([1, 2]), 'sum'",
    ">>> tally([1, 2])\n3",
    ">>> tally([1, 2])  # two items\n3\nNote that order does not matter.",
    ">>> tally([1, 2]) == 3",
    ">>> tally([1, 2]) == 3\nTrue",
    ">>> tally([1, 2]) => 3",
    ">>> tally([1, 2]) # returns 3",
    "old_tally([1, 2]) => 3",
    "T(0) = 1, and T(n) = T(n - 1) + 1\ntally([1, 2]) = 3",
    "Input: [1, 2]\nOutput: 3\nExplanation: 1 + 2",
    "Input: items = [1, 2]\nOutput: 3",
    "Input:\n    items : [1, 2]\nOutput: 3",
    "Input: [1, 2] -> Output: 3",
    "For items = [1, 2] the output should be 3",
    "For lst = [1, 2], the output should be 3.",
    "For items = [1, 2] ==> 3",
    "Examples:\n[1, 2] -> 3",
    "Examples:\nitems = [1, 2] => 3",
  ])("has one example in %j", async (doc) => {
    expect(await read(documented(doc))).toMatchObject({ texts: ["tally([1, 2]) == 3"], asked: 0 });
  });

  test.each([
    ["Write f. f(1) == 2 and f(2) == 3.", ["f(1) == 2", "f(2) == 3"]],
    ["Write f: f(1) returns 2, f(2) returns 3", ["f(1) == 2", "f(2) == 3"]],
    ["Write ok(text). ok(“a”) => true; ok('null') => null", ['ok("a") == True', "ok('null') == None"]],
    ["Write div. div(1, 0) should raise a ZeroDivisionError.", ["div(1, 0) should raise ZeroDivisionError"]],
    ["Write f. f('') returns an empty list.", ["f('') == []"]],
    ["Change f so that f(1) returns 4 instead of 3.", ["f(1) == 4"]],
    ["Add an option. Currently f(1) returns 3. After the change, f(1, up=True) returns 4.", ["f(1, up=True) == 4"]],
    ["slug('A b') -> 'a-b'", ["slug('A b') == 'a-b'"]],
    ["Write f.\n\n| Call | Result |\n|---|---|\n| `f(1)` | `2` |", ["f(1) == 2"]],
    ["\uFEFFWrite f.\r\n>>> f(1)\r\n2\r\n", ["f(1) == 2"]],
    [documented(">>> tally([])\n\n>>> tally([1])\n1"), ["tally([]) == None", "tally([1]) == 1"]],
    [
      documented(`>>> tally(1)\nTraceback (most recent call last):\n  ...\nTypeError: no list`),
      ["tally(1) should raise TypeError"],
    ],
    [documented("tally([\n  1,\n]) => [\n  2]"), ["tally([\n      1,\n    ]) == [\n      2]"]],
    [documented("Input: k = 2, xs = [1]\nOutput: [1]", "top(xs, k)"), ["top([1], 2) == [1]"]],
    [
      "Write a stack.\n>>> s = Stack()\n>>> s.push(1)\n>>> s.pop()\n1\n>>> len(s)\n0",
      ["s = Stack()\ns.push(1)\ns.pop() == 1", "s = Stack()\ns.push(1)\ns.pop()\nlen(s) == 0"],
    ],
    ["Write show.\n>>> show(2)\n*\n**", ['show(2) should show "*\\n**"']],
    ["Write f.\nxs = [1, 2]\nf(xs) == 3", ["xs = [1, 2]\nf(xs) == 3"]],
    [
      `Write a to-do list.\n${fenced("$ pip install .\n$ python todo.py add milk\n$ python todo.py list\n1. milk")}`,
      ["$ python todo.py add milk\n$ python todo.py list\n1. milk"],
    ],
  ])("%j", async (request, texts) => {
    expect(await read(request)).toMatchObject({ texts, asked: 0 });
  });

  test.each([
    ["Write sum. sum([1]) === 1", ["sum([1]) == 1"]],
    ["Write f.\nf({ a: 1 }); // => { b: True }", ["f({ a: 1 }) == { b: true }"]],
    ["Write f.\nconsole.log(f('a')); // 'b'", ["f('a') == 'b'"]],
    [
      "Write f.\nexpect(f(1)).toEqual([1]);\nassert.throws(() => f(-1), RangeError);",
      ["f(1) == [1]", "f(-1) should raise RangeError"],
    ],
    ["/**\n * Doubles.\n * > twice(2)\n * 4\n */\nexport function twice(n: number): number {", ["twice(2) == 4"]],
    ["/* Doubles.\n  >>> twice(2)\n  4\n  */\nconst twice = (n) => {", ["twice(2) == 4"]],
  ])("in TypeScript, %j", async (request, texts) => {
    expect(await read(request, "typescript")).toMatchObject({ texts, asked: 0 });
  });

  test.each([
    "Write area(width, height) -> float, and now() -> int, and close(force=False) -> None.",
    "Write a game of 2048 for the browser, on a board of 4 by 4.",
    "Write fib, where fib(n) = fib(n - 1) + fib(n - 2).",
    "Write median. `median()` returns 0 when it has no data.",
    "Write roll. roll(2) returns 2 dice, and roll(1) returns 1 or 2.",
    "Write f. f(3) returns [1, 2] in any order, and 2 * f(1) == 4.",
    "Write f. f([1, 2, ...]) == 3",
    "Write f, which rounds as Python does: round(2.5) gives 2.",
    "Write f, which is called as in\n>>> f(3)",
    "Write a tool.\n$ python tool.py <file>\nsome lines",
    "Write a parser. It should accept 2 or 3 fields, and costs $ 5.",
  ])("has none, and no model is asked, in %j", async (request) => {
    expect(await read(request)).toMatchObject({ texts: [], asked: 0 });
  });
});

describe("a bug report", () => {
  test.each([
    "f(1) returns 3, but should return 4",
    "f(1) returns 3 but it should be 4.",
    "f(1) returns 3. It should return 4.",
    "f(1) returns 3 when it should return 4",
    "f(1) returns 3 on my machine; I expected 4",
    "f(1) returns 3 (expected 4)",
    "f(1) returns 3, should be 4",
    "f(1) returns 3 where 4 is expected",
    "f(1) returns 3, but the correct answer is 4.",
    "f(1) returns 3, but it ought to return 4. Please fix it.",
    "f(1) gives 3 instead of 4",
    "f(1) gives 3 instead of the expected 4",
    "`f(1)` gives `3` rather than `4`",
    "Bug: f(1) is 3, not 4",
    "f(1): expected 4, got 3",
    "f(1) comes out as 3 when it should be 4.",
    "With f(1) we get 3 where we expect 4.",
    "Bug: f(1) returns 3.\n\nExpected behavior\nIt returns 4.",
    `This fails:\n${fenced("from a import g\ndef test_f():\n    assert f(1) == 4", "python")}`,
    "f(1) should return 4, not 3",
    "f(1) should return 4 instead of 3",
    "f(1) should return 4 but returns 3",
    "f(1) should be 4, but I get 3",
    "I expected f(1) to return 4, but it returned 3.",
    "When I call f(1), I get 3. I would expect 4.",
    "Calling f(1) currently returns 3; the expected result is 4.",
    "f(1) returns 3. That is wrong: f(1) should return 4.",
    "f(1) == 3, which is wrong. It must be 4.",
    "f(1) -> 3 (should be 4)",
    "f(1) returns the wrong value. It should be 4.",
    "f(1) returns a number that is too low, it should return 4",
    "f(1) raises KeyError, but should return 4",
    "f(1) never returns. It should give 4.",
    "f(1) fails with RecursionError instead of returning 4",
    "f(1) crashes with KeyError: 'a'. Expected: 4",
    "Expected 4 from f(1), but got 3",
    "f(1)\nActual: 3\nExpected: 4",
    "Call: f(1)\n**Expected:** `4`\n**Actual:** `3`",
    "Actual: f(1) == 3\nExpected: f(1) == 4",
    "Before:\nf(1) -> 3\nAfter:\nf(1) -> 4",
    ">>> f(1)\n3\nExpected: 4",
    ">>> f(1)\n3  # should be 4",
    ">>> f(1)  # should be 4\n3",
    ">>> f(1)\n3\n\nI would have expected 4 here.",
    `${fenced(">>> f(1)\n3")}\n\nExpected output:\n\n${fenced("4")}`,
    `${fenced(`>>> f(1)\n${traceback}`)}\nIt should return 4.`,
    `### Actual behaviour\n${fenced(">>> f(1)\n3")}\n### Expected behaviour\n${fenced(">>> f(1)\n4")}`,
    `There is a bug.\n${fenced(">>> f(1)\n3")}\nIt should be:\n${fenced(">>> f(1)\n4")}`,
    `This fails:\n${fenced("assert f(1) == 4", "python")}`,
    `${fenced("f(1)  # returns 3, expected 4", "python")}`,
  ])("wants 4 in %j", async (request) => {
    expect(await read(request)).toMatchObject({ texts: ["f(1) == 4"], asked: 0 });
  });

  test.each([
    "f(1) crashes with KeyError",
    "Bug: f(1) raises a KeyError.",
    "f(1) hangs.",
    "f(1) should not raise.",
    `This crashes:\n${fenced("f(1)", "python")}\n${fenced(traceback)}`,
    `${fenced(`>>> f(1)\n${traceback}`)}\nPlease fix this.`,
  ])("wants no error in %j", async (request) => {
    expect((await read(request)).texts).toEqual(["f(1) should run without an error"]);
  });

  test.each([
    "f(1) returns 3",
    "f(1) returns 3, which is wrong.",
    "Bug: f(1) -> 3",
    "f(1) == 3, which makes no sense",
    "Why is f(1) = 3?",
    "Add hours, since f(1) returns 3.",
    "Add hours. f(1) returns 3 at present.",
    "f(1) should be greater than 3",
    "f(1) spits out 3, and it should be more.",
    "Bug:\nxs = [1]\nxs.append(2)\nf(xs) should be 3",
    "f(1) should not return 3",
    "Make f right again. f(1) returns 3, which is too low.",
    "I need help: f(1) returns 3.",
    "f should round up, but f(1) returns 3.",
    "f(1) returns 3. For an empty list it should return 0.",
    "f(1) returns 3 and g should return 5.",
    "f is odd:\n>>> f(1)\n3",
    "f(1) crashes with KeyError. It should give a helpful error message.",
    `Fix this:\n${fenced("def f(n):\n    return n + 2\n\nprint(f(1))  # 3", "python")}`,
  ])("takes nothing for wanted, even if a model does, in %j", async (request) => {
    expect((await read(request, "python", "assert f(1) == 3")).texts).toEqual([]);
  });

  test.each([
    ["f(-1) returns 3, but should raise ValueError", ["f(-1) should raise ValueError"]],
    ["f(-1) raises KeyError instead of ValueError", ["f(-1) should raise ValueError"]],
    ["With xs = load('a') and n = 2, f(xs, n) gives 3 where I expect 4.", ["xs = load('a')\nn = 2\nf(xs, n) == 4"]],
    ["f(1) returns 3 instead of 4, and f(2) returns 5 instead of 6", ["f(1) == 4", "f(2) == 6"]],
    [
      `${fenced("from shop import Cart\ncart = Cart()\ncart.add('a', 2)\nprint(cart.total())", "python")}\nThis prints 3, but it should print 4.`,
      ["from shop import Cart\ncart = Cart()\ncart.add('a', 2)\nprint(cart.total()) should show \"4\""],
    ],
    [`Bug:\n${fenced("$ python n.py 1\nTotal: 3")}\nExpected:\n${fenced("Total: 4")}`, ["$ python n.py 1\nTotal: 4"]],
    [`Bug:\n${fenced(`$ python n.py 1\n${traceback}`)}`, ["$ python n.py 1\n(It should not fail.)"]],
    [`The total is wrong:\n${fenced("$ python n.py 1\nTotal: 3")}\nIt should be 4.`, []],
  ])("%j", async (request, texts) => {
    expect((await read(request)).texts).toEqual(texts);
  });

  test("allows no tolerance that would hide the bug", async () => {
    const tolerance = async (request) => (await read(request)).examples[0].tolerance;
    expect(await tolerance("add(0.1, 0.2) returns 0.30000000000000004 instead of 0.3")).toBe(0);
    expect(await tolerance("price(2) returns 2.678 instead of 2.68")).toBeUndefined();
    expect(await tolerance("Write price, which rounds. price(2) => 2.68")).toBeUndefined();
    expect(await tolerance("Write third. third(1) => 0.33")).toBe(0.005);
  });
});

test("a model copies examples of another form once, and only what is in the request is kept", async () => {
  const request = documented('For example, the list [1, 2] has a tally of 3, while for ["a"] we get 1.');
  const reply = [
    "tally([1, 2]) == 3",
    "tally(['a']) == 1",
    "tally([5]) == 5",
    "other([1, 2]) == 3",
    "tally([2, 1]) == 3",
  ];
  const answer = reply.map((line) => `assert ${line}`).join("\n");
  expect(await read(request, "python", answer)).toMatchObject({ texts: reply.slice(0, 2), asked: 1 });
  expect((await read(request, "python", "assert tally([1, 2]) == 2")).texts).toEqual([]);
});

test.each(["f(", "f(1) should be [", "f(\n", ">>> f(\n", "assert (\n", '"', " ", "\n", "def f("])(
  "a request of 1 MB that repeats %j is read",
  async (piece) => {
    const request = `Write g.\n${piece.repeat(1_000_000 / piece.length)}\n\ng(1) should return 2`;
    expect((await read(request)).texts.slice(-1)).toEqual(["g(1) == 2"]);
  },
);

test("the asserts of a reply lose duplicates, a cut-off line and those that test nothing", () => {
  const texts = (reply, language) => assertsIn(reply, language).map(({ text }) => text);
  const python = [
    "f(1) == 2  # one",
    "f( 1 )==2",
    "f(2) == f(2)",
    "1 == 1",
    "len([]) == 0",
    "f(x) == 1",
    "not f(0)",
    "f([\n  1]) == 'a == b'",
    "f(3) == [1,",
  ];
  expect(texts(python.map((line) => `    assert ${line}`).join("\n"), "python")).toEqual([
    "f(1) == 2",
    "not f(0) should be true",
    "f([ 1]) == 'a == b'",
  ]);
  expect(texts("```python\nassert f(1) == 2\nassert f(20) == 1", "python")).toEqual(["f(1) == 2"]);
  expect(
    texts(
      "assert.strictEqual(f(1), 2);\nconsole.assert(f(2) === 3);\nexpect(f(3)).toBe(4)\nassert.equal(f(4), 'a",
      "javascript",
    ),
  ).toEqual(["f(1) == 2", "f(2) == 3", "f(3) == 4"]);
});
