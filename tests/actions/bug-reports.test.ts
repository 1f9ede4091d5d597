// How a bug's example is read from loose words, and which changes are tried on its code.
import { describe, expect, test } from "vitest";
import { inProcess, parseProgramCall } from "../../actions/checks/examples/in-process.js";
import { examplesByRule } from "../../actions/checks/examples/index.js";
import { casesIn } from "../../actions/engineer/cases.js";
import { fitCosts, ReportedResult } from "../../actions/engineer/fit.js";
import { argumentsIn, guessesFrom } from "../../actions/engineer/guesses.js";
import { mutationsOf } from "../../actions/engineer/mutations.js";
import { scriptIn } from "../../actions/engineer/report-script.js";
import { closestTo, guessedCase, narrowed, reportedCase } from "../../actions/engineer/reported.js";
import { callsIn, commandsIn } from "../../actions/engineer/written.js";
import { definitionsIn } from "../../actions/project/definitions.js";

const texts = (code, language = "python") => casesIn(code, language).map(({ text }) => text);
const ran = (code, actual, language = "python") => {
  const [example] = casesIn(code, language);
  return { example, actual, status: actual === `gives ${example.expected}` ? "passed" : "failed" };
};

describe("the cases of a test file", () => {
  test("have their variables filled in, and nothing of another test", () => {
    const code = `from log import *
LOG = parse("a 2h")
class T(unittest.TestCase):
    def test_one(self):
        rate = 3
        self.assertEqual(
            pay(LOG, rate=rate), 6)
    def test_two(self):
        self.assertFalse(is_late(LOG, rate))`;
    expect(texts(code)).toEqual(['pay(parse("a 2h"), rate=3) == 6', 'is_late(parse("a 2h"), rate) == False']);
  });

  test("share the set-up of their class", () => {
    const code =
      "class T:\n  def setUp(self):\n    self.q = Queue(2)\n  def test_a(self):\n    assert self.q.size() == 0";
    expect(texts(code)).toEqual(["Queue(2).size() == 0"]);
  });

  test("keep the calls that change an object", () => {
    const code =
      'test("a", () => {\n  const cart = new Cart();\n  const other = 1;\n  cart.add("tea");\n  expect(cart.count).toBe(1);\n});';
    expect(texts(code, "javascript")).toEqual(['const cart = new Cart()\ncart.add("tea")\ncart.count == 1']);
  });
});

describe("a model's call", () => {
  const taxed = "One mug is taxed 240 cents, and it should be 216.";

  test.each([
    ["as it stands", taxed, 'tax("mug") == 216', "gives 240", 'tax("mug") == 216'],
    ["if it expects the wrong value", taxed, 'tax("mug") == 240', "gives 240", 'tax("mug") == 216'],
    ["by one field", taxed, 'bill("mug") == 216', "gives {'tax': 240, 'sum': 1440}", "bill(\"mug\")['tax'] == 216"],
    ["by an attribute", taxed, 'bill("mug") == 9', "gives Bill(tax=240, sum=1440)", 'bill("mug").tax == 216'],
    ["by its length", "I find 2 teas, not 3.", 'find("tea") == 3', "gives ['a', 'b']", 'len(find("tea")) == 3'],
    [
      "by how many records it wants",
      'In "a 1h", day 7 has no entry.',
      'on("a 1h", 7) == ["a 1h"]',
      "gives []",
      'len(on("a 1h", 7)) == 1',
    ],
    [
      "with the value beside the wrong one",
      "Of 5 items it makes 2 pages. There are 3.",
      "pages([1, 2, 3, 4, 5]) == 2",
      "gives 2",
      "pages([1, 2, 3, 4, 5]) == 3",
    ],
    [
      "if it expects today's yes or no",
      'It accepts "((".',
      'valid("((") == True',
      "gives True",
      'valid("((") == False',
    ],
    ["for a yes or no", 'It accepts "((".', 'valid("((") == False', "gives True", 'valid("((") == False'],
    [
      "for a crash",
      "It crashes on 12.",
      "f(12) == 99",
      "raises KeyError: 1 (a.py, line 2)",
      "f(12) should run without an error",
    ],
  ])("is the report's case %s", (_, report, code, actual, wanted) => {
    expect(reportedCase(ran(code, actual), report)?.text).toBe(wanted);
  });

  test.each([
    ["gives the wanted value already", taxed, 'tax("mug") == 240', "gives 216"],
    ["gives a value that the report does not have", taxed, "tax(1) == 216", "gives 20"],
    ["crashes, and the report's does not", taxed, 'tax("mug") == 216', "raises KeyError: 1 (a.py, line 2)"],
    ["crashes outside the project", "It crashes on 12.", "f(12) == 12", "raises TypeError: f() takes 2 arguments"],
    ["gives a common value for other input", "Of 5 items it makes 2 pages. There are 3.", "pages(4) == 2", "gives 2"],
    ["has other arguments", 'It accepts "((".', 'valid("[[") == False', "gives True"],
  ])("is not the report's case if it %s", (_, report, code, actual) => {
    expect(reportedCase(ran(code, actual), report)).toBeUndefined();
  });
});

describe("a guessed call", () => {
  test.each([
    [
      "The line 2025-03-03 site 1h30m adds up to 0.5.",
      ['hours(parse("2024-01-01 a 2h"))'],
      'hours(parse("2025-03-03 site 1h30m"))',
    ],
    ["Ten at 2.50 cost 2500, not 2400.", ["cost(1, 2)"], "cost(250, 10)"],
    ["It is wrong on 3rd March 2025.", ['due("2024-01-01")'], 'due("2025-03-03")'],
    ["With\n\n    a 1\n    b 2\n\nit is wrong.", ['parse("x 3")'], 'parse("a 1\\nb 2")'],
    ["The median of 9, 1 and 5 is wrong.", ["median([1, 2])"], "median([9, 1, 5])"],
    [
      "Two mugs with TEN, to the UK, cost too much.",
      ['bill("tea", 1, { coupon: "X" }).sum', 'bill("tea", 1, { country: "Y" })'],
      'bill("mug", 2, { coupon: "TEN", country: "UK" })',
    ],
  ])("has the form of a test and the values of %j", (report, codes, wanted) => {
    const values = argumentsIn(report, "javascript", ["mug", "tea", "TEN", "UK"]);
    const guesses = guessesFrom(
      codes.map((code) => ({ code })),
      values,
      "javascript",
    );
    expect(guesses.map(({ code }) => code)).toContain(wanted);
  });

  test("that gives a common value counts only if the report names its function", () => {
    const [run, report] = [ran("f(5, 4) == 99", "gives 2"), "With 5 and 4 it says 2, and should say 3."];
    expect([true, false].map((isNamed) => guessedCase(run, report, isNamed)?.text)).toEqual([
      "f(5, 4) == 3",
      undefined,
    ]);
  });

  test("that gives back its argument is not the report's case", () => {
    const run = ran("merge([[1, 10]]) == 99", "gives [[1, 10]]");
    expect(guessedCase(run, "Merging [1, 10] and [2, 3] is wrong.", true)).toBeUndefined();
  });

  test("is taken if it has most of the report's values, and it is a tie if another has as many", () => {
    const [one, other, both] = casesIn("f(3, 0) == 9\nf(4, 0) == 9\nf(3, 4) == 9", "python");
    expect([closestTo("3 and 4", [one, other, both]), closestTo("3 and 4", [one, other])]).toEqual([
      { best: both, isTie: false },
      { best: one, isTie: true },
    ]);
  });
});

test.each([
  ["bill(2) gives 240 instead of 216", "{ tax: 240 }", "bill(2).tax == 216"],
  ["bill(2) gives { net: 9, tax: 240 }, and tax should be 216", "{ net: 9, tax: 240 }", "bill(2).tax == 216"],
  ["bill(2) gives [216] instead of 216", "[ 216 ]", undefined],
])("the report's own call in %j is about one field, unless the result's form is the bug", (report, result, wanted) => {
  expect(narrowed(ran("bill(2) == 216", `gives ${result}`, "javascript"), report)?.text).toBe(wanted);
});

test.each([
  ["an operator", "return a < b", "return a <= b"],
  ["an offset", "return a[:b]", "return a[:b + 1]"],
  ["an order", "return f(a % b, b)", "return f(b, a % b)"],
  ["a variable", "return a * a", "return a * b"],
  ["a method", "return a.lstrip(b)", "return a.strip(b)"],
  ["a missing call", "return a.split(b)", "return a.lower().split(b)"],
  ["a sum", "a[b] = 1", "a[b] = a.get(b, 0) + 1"],
  ["a missing return", "f(a, b)", "return f(a, b)"],
  ["a constant", 'return a * 10 + b + "10 < 2"', 'return a * 100 + b + "10 < 2"'],
  ["a repeated name", "return a[0] + a[1]", "return b[0] + b[1]"],
  ["two exchanged names", "return a[b:] + [b]", "return b[a:] + [a]"],
  ["a guard", "if a[0] > b:", "if a and a[0] > b:"],
  ["a condition", "while True:", "while a:"],
  ["a choice of item", "return a[b[0]]", "return a[max(b)]"],
  ["a missing bound", "return a - b", "return abs(a - b)"],
  ["a range", "return range(a)", "return range(1, a)"],
  ["a generator", "yield f(a, b)", "yield from f(a, b)"],
  ["a missing statement", "a.pop()", "a.append(b)"],
  ["a quantifier", 're.sub(r"<.+>", a, b)', 're.sub(r"<.+?>", a, b)'],
  ["an anchor", 're.sub("x+", a, b)', 're.sub("x+$", a, b)'],
  ["a class", 're.sub(r"[a-z]", a, b)', 're.sub(r"[a-z0-9]", a, b)'],
  ["the code of a template", `return f"{a.split(' ')}!"`, `return f"{a.split()}!"`],
  ["a flag", 're.findall(r"x", a)', 're.findall(r"x", a, flags=re.IGNORECASE)'],
])("the changes to a line undo a mistake in %s", (_, line, fixed) => {
  const file = `def f(a, b):\n    ${line}\n`;
  const changes = mutationsOf({ ...definitionsIn(file)[0], path: "a.py" }, file, "", () => true);
  expect(changes.map(({ lines }) => lines.join().trim())).toContain(fixed);
});

describe("what a report writes out", () => {
  const programs = {
    paths: ["app/__main__.py", "cli.js"],
    bin: { tool: "./cli.js", ".": "cli.js" },
    scripts: { start: "node cli.js" },
  };

  test.each([
    ["python3 -m app 'a b'", ["", "app", "a b"]],
    ["echo 1 | tool --sum", ["echo 1", "cli.js", "--sum"]],
    ["node cli.js < in.txt", ["cat in.txt", "cli.js"]],
    ["node . a.csv", ["", "cli.js", "a.csv"]],
    ["npm start --silent -- --by=2", ["", "cli.js", "--by=2"]],
    ["node cli.js > out.txt", undefined],
    ["python3 -m unittest", undefined],
  ])("the command %j is run as %j", (command, step) => {
    expect(parseProgramCall(command, programs)?.step).toEqual(step);
  });

  test.each([
    ["echo a > in.txt", "echo a > in.txt"],
    ["cat > in.txt <<'END'\na\nb\nEND", "printf '%s\\n' 'a\nb' > in.txt"],
  ])("a script's line %j makes the input of its command", (line, step) => {
    const [first] = commandsIn(`It fails:\n\n\`\`\`sh\n${line}\npython3 -m app in.txt\n\`\`\``, programs);
    expect(first).toMatchObject({ setup: [step], code: "python3 -m app in.txt" });
  });

  test("a script in a command is searched as code", () => {
    const command = {
      language: "shell",
      code: "python3 -c 'from m import f; print(f(2))'",
      expects: "output",
      expected: "4",
    };
    expect(inProcess(command, programs).example).toMatchObject({ setup: ["from m import f"], code: "print(f(2))" });
  });

  test("a block becomes the file that a command reads", () => {
    const [first] = commandsIn("I have\n\n    a 1\n    b 2\n\nand `python3 -m app in.txt` fails.", programs);
    expect(first).toMatchObject({ setup: ["printf '%s\\n' 'a 1\nb 2' > in.txt"], code: "python3 -m app in.txt" });
  });

  test.each([
    ["After q = Queue(2) and q.push(1), q.size() is 0.", ["q = Queue(2)", "q.push(1)", "q.size()"]],
    ["On a Queue(2) I call push(1), and size() is 0.", ["it = Queue(2)", "it.push(1)", "it.size()"]],
    ["I call push(1), and size() is 0.", ["own = Queue(9)", "own.push(1)", "own.size()"]],
  ])("the steps of %j are a set-up", (report, steps) => {
    const { setup, code } = callsIn(report, "python", ["push", "size"], "own = Queue(9)").at(-1);
    expect([...setup, code]).toEqual(steps);
  });

  test.each([
    ["a transcript", "It is wrong:\n\n    $ cat in.txt\n    a 1\n    $ python3 -m app in.txt\n    2"],
    ["a sentence", "My file is just\n\na 1\n\nand when I run python3 -m app in.txt all I get is 2."],
  ])("a command and its file are found in %s", (_, report) => {
    expect(commandsIn(report, programs)).toContainEqual(
      expect.objectContaining({ setup: ["printf '%s\\n' 'a 1' > in.txt"], code: "python3 -m app in.txt" }),
    );
  });

  test.each([
    [
      "a session",
      "python",
      "```\n>>> q = Queue()\n>>> q.push(1)\n>>> q.size()\n0\n```",
      "q = Queue()\nq.push(1)\nq.size()",
    ],
    [
      "bare lines",
      "python",
      "Sorry, it fails (again).\n\nq = Queue()\nprint(q.size())  # 0, not 1\n\nThanks!",
      "q = Queue()\nq.size()",
    ],
    [
      "a loop",
      "python",
      "    a = []\n    for n in range(2):\n        a.append(f(n))\n    print(a)",
      "a = []\nfor n in range(2):\n    a.append(f(n))\na",
    ],
    [
      "a test",
      "python",
      "def test_it():\n    q = Queue()\n    assert q.size() == 1\n\ntest_it()",
      "q = Queue()\nq.size()",
    ],
    ["a command", "python", 'See python3 -c "from m import f; print(f(2))" for it.', "from m import f\nf(2)"],
    [
      "steps",
      "javascript",
      "1. `const q = new Queue()`\n2. `q.push(1)`\n3. `q.size()`",
      "const q = new Queue()\nq.push(1)\nq.size()",
    ],
    [
      "one line",
      "javascript",
      "const q = new Queue(); q.push(1); q.size()\n\n-> NaN",
      "const q = new Queue()\nq.push(1)\nq.size()",
    ],
  ])("the script in %s is found", (_, language, report, script) => {
    const [{ setup, code }] = scriptIn(report, language);
    expect([...setup, code].join("\n")).toBe(script);
  });

  test("prose is no script", () => {
    expect(scriptIn("undo() takes back the wrong one.\nTotal = 5 euros too much.\nSee `undo()`.", "python")).toEqual(
      [],
    );
  });

  test("a comprehension is one example", () => {
    const [{ text }] = examplesByRule("[x.n for x in top(2)] should be [2, 1], but it is not.", "python");
    expect(text).toBe("[x.n for x in top(2)] == [2, 1]");
  });
});

test.each([
  ["It shows 1 for Ash, and should be -2.", "Ash  +1 Elm 1", "Ash -2 Elm 1", fitCosts.exact],
  ["It shows 1 for Ash, and should be -2.", "Ash 1 Elm 5", "Ash -2 Elm 7", fitCosts.hasWanted],
  ["It shows 1 for Ash, and should be -2.", "Ash 1 Elm 5", "Ash 2 Elm 5", undefined],
  ["The tax is 1.99 instead of 2.00.", "{ tax: 199 }", "{ tax: 200 }", fitCosts.exact],
  ["It says Sunday instead of Monday.", "'Due on Sunday'", "'Due on Monday'", fitCosts.exact],
  ["| ours | 1,2,9 |\n| theirs | 1,2,3 |", "'1,2,9'", "'1,2,3'", fitCosts.exact],
  ["It prints 15:30 for Ann, so 3:30.", "'Ann 15:30'", "'Ann 3:30'", fitCosts.isQuoted],
  ["It warns, and should print nothing.", "'Overlap'", "''", fitCosts.exact],
  ["Eggs are on the list.", "['ham', 'eggs']", "['ham']", fitCosts.hasNothingNew],
  ["Eggs are on the list.", "['ham', 'eggs']", "['ham', 'eggs']", undefined],
])("for %j, a change from %j to %j costs %j", (report, before, after, cost) => {
  expect(new ReportedResult(report, "python").cost(before, after)).toBe(cost);
});
