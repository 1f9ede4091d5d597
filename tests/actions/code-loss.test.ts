import { expect, test } from "vitest";
import { lossOf } from "../../actions/project/loss.js";

const add = "    def add(self, item):\n        self.items.append(item)\n        self.log(item)\n";
const basket = `import os\n\nLIMIT = 3\n\nclass Basket:\n    def __init__(self):\n        self.items = []\n\n${add}`;
const count = "\n    def count(self):\n        return len(self.items)\n";
const cart =
  "export class Cart {\n  add(item) {\n    this.items.push(item);\n  }\n}\nexport const twice = (n) => n * 2;\n";
const sums = "def total(values):\n    return sum(values)\n\ndef half(n):\n    return n / 2\n";
const script = "import sys\nfor line in sys.stdin:\n    print(line.upper())\n";
const body = (text) => basket.replace(add, `    def add(self, item):\n        ${text}\n`) + count;

test.each([
  ["a method, with no comment", basket, basket.replace(add, "") + count],
  ["a method, in Chinese", basket, basket.replace(add, "    # 其余方法不变\n") + count],
  ["a method that a comment names", basket, basket.replace(add, "    # add bleibt gleich\n") + count],
  ["a body, for a comment", basket, body("# как раньше")],
  ["a body, for dots", basket, body("...")],
  ["a body, for pass", basket, body("pass")],
  ["a body, for a docstring", basket, body('"""Same."""')],
  ["one line of a body", basket, body("self.items.append(item)")],
  ["a body, beside a new line", sums, sums.replace("return sum(values)", "check()\n    # as before")],
  ["an import", basket, basket.replace("import os\n", "") + count],
  ["a constant", basket, basket.replace("LIMIT = 3", "OTHER = 3") + count],
  ["one of two methods of a name", `${basket}class Box:\n${add}`, `${basket}class Box:\n${count}`],
  ["a JavaScript method", cart, cart.replace(/add.*?;/s, "size() {\n    return 0;")],
  ["a JavaScript body", cart, cart.replace(/\{\n {4}this.*?\}/s, "{ /* inchangé */ }")],
  ["an arrow function", cart, cart.replace(/export const.*/, "export const half = (n) => n / 2;")],
  [
    "a Go function",
    "package a\nfunc (b *B) Add(n int) {\n\tb.n += n\n}\n",
    "package a\nfunc Size() int {\n\treturn 0\n}\n",
  ],
  [
    "a Java method",
    "class A {\n  public int one() {\n    return 1;\n  }\n}",
    "class A {\n  public int two() {\n    return 2;\n  }\n}",
  ],
  ["a function in Greek", "def σύνολο(τ):\n    return sum(τ)\n", "def μέσος(τ):\n    return sum(τ) / 2\n"],
  ["a script", script, "import os\nos.chdir('a')\nos.mkdir('b')\nos.rmdir('c')\n"],
  ["the items of a list", "DAYS = [1, 2, 3]\n", "DAYS = [..., 4]\n"],
  ["settings", "host: a\nport: 80\nuser: me\n", "# 他の設定はそのまま\ndebug: true\n"],
  ["prose", "# Tide\n\nIt tells the tide.\n\nRun it daily.\n", "# Tide\n\n(igual que antes)\n\n## Licence\n"],
  ["a licence", `# Copyright Ann\n# Free to use\n# No warranty\n${sums}`, `${sums}x = 1\n`],
])("leaving out %s is a loss that no request for something else excuses", (_, before, after) => {
  expect(lossOf(before, after, "Replace nothing, and give it one more feature", true)).toMatchObject({
    isNamed: false,
  });
});

test.each([
  ["an addition", basket, basket + count],
  ["a changed operator, with a comment", sums, sums.replace("return n / 2", "# whole numbers\n    return n // 2")],
  ["a new body", sums, sums.replace("return sum(values)", "t = 0\n    for v in values:\n        t += v\n    return t")],
  ["a changed constant", basket, basket.replace("= 3", "= 40")],
  [
    "another order, indentation and line break",
    sums,
    sums.split("\n\n").reverse().join("\n").replaceAll("\n    ", "\r\n\t"),
  ],
  ["a stub that is filled in", "def f(x):\n    # TODO\n    pass\n", "def f(x):\n    # doubled\n    return x * 2\n"],
  ["a spread and a message with dots", cart, cart.replace("push(item);", 'push(...item);\n    log("Adding...");')],
  ["a line that is wrapped", sums, sums.replace("sum(values)", "sum(\n        values,\n    )")],
])("%s is no loss", (_, before, after) => {
  expect(lossOf(before, after, "Improve it", true)).toBeUndefined();
});

test.each([
  ["Remove half", sums.replace(/def half.*/s, ""), true],
  ["删除half函数", sums.replace(/def half.*/s, ""), true],
  ["Rename half to halve", sums.replace("half", "halve"), true],
  ["Remove half", "x = 1\n", false],
  ["Add third, like half and total", "def third(n):\n    return n / 3\n", false],
  ["Let total use half", "def total(values):\n    return half(sum(values))\n", false],
  ["Speed total up, and keep half", sums.replace(/def half.*/s, "# half: no change"), false],
])("%j names all that %j lacks: %s", (request, after, isNamed) => {
  expect(lossOf(sums, after, request, false)).toMatchObject({ isNamed });
  expect(lossOf(sums, after, request, true)).toMatchObject({ isNamed: false });
});

test.each([
  ["name: str", "name: str = Field(..., min_length=1)"],
  ["name: str", "name: str = Field(\n        ...,\n        min_length=1,\n    )"],
  ["run: Callable", "run: Callable[..., int]"],
  ["y = x[:, 0]", "y = x[..., 0]"],
  ["print('Busy')", "log('Loading ... please wait')"],
  ["print('Busy')", 'log("# ... {...} … ")'],
  ["Log(args []string)", "Log(args ...string)"],
  ["g();", "try { g(); } catch { /* ignore */ }"],
  ["wait(1)", "wait(1)  # ... and then go on"],
  ["wait(1)", "# ... and then go on\n    wait(2)"],
])("changing %j to %j is no loss", (line, changed) => {
  const file = (text) => `def f(x):\n    ${text}\n    return x\n`;
  for (const isUsers of [true, false]) expect(lossOf(file(line), file(changed), "Improve it", isUsers)).toBeUndefined();
});

test.each([
  [sums, sums.replace("return n / 2", "...")],
  [sums, sums.replace("\n    return n / 2", " ...")],
  [sums, sums.replace("return n / 2", "check()  # ... as before")],
  [sums, sums.replace("return n / 2", "# ... as before\n    check()")],
  ["function f(a) { return a; }\n", "function f(a) { /* same */ }\n"],
  [cart, cart.replace("n * 2", "{ ... }")],
  ["# Tide\n\nIt tells the tide.\n", "# Tide\n\n[...]\n\nMIT\n"],
])("in the place of code of %j, %j has dots", (before, after) => {
  expect(lossOf(before, after, "Improve it", true)).toMatchObject({ isElided: true });
});

test("a model's own file may get shorter code, but not lose its start", () => {
  const own = "def main():\n    n = 0\n    n += 1\n    print(n)\nmain()\n";
  expect(lossOf(own, "def main():\n    print(1)\nmain()\n", "Count", false)).toBeUndefined();
  expect(lossOf(own, "def main():\n    print(1)\n", "Count", false).lines).toEqual(["main()"]);
});

test("a long file is compared in linear time", () => {
  const file = (name) => Array.from({ length: 5000 }, (_, n) => `def ${name}${n}(a):\n    return a\n`).join("");
  const began = performance.now();
  expect(lossOf(file("f"), `${file("g")}${"a ".repeat(50_000)}`, "x", true).definitions).toHaveLength(5000);
  expect(performance.now() - began).toBeLessThan(4000);
});
