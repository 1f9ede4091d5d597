import { describe, expect, test } from "vitest";
import { definitionsIn } from "../../actions/project/definitions.js";
import { splice } from "../../actions/project/splice.js";
import { completeStub, stubIn } from "../../actions/project/stub.js";

const spliced = (code, reply) => splice(code, reply, definitionsIn(code));

describe("a function from a reply takes the old one's place", () => {
  const box =
    "class Box:\n    @property\n    def x(self):\n        return self._x\n\n    @x.setter\n    def x(self, value):\n        self._x = -value\n";

  test.each([
    ["a setter, and not its getter", box, "def x(self, value):\n    self._x = value", box.replace("-value", "value")],
    [
      "with its docstring, and the import that it needs",
      '"""Tools\nfrom a kit."""\ndef root(n):\n    """Of n."""\n    return n\n',
      "import math  # for sqrt\nimport os\ndef root(n):\n  return math.sqrt(n)\nprint(root(4))",
      '"""Tools\nfrom a kit."""\nimport math  # for sqrt\n\n\ndef root(n):\n  """Of n."""\n  return math.sqrt(n)\n',
    ],
    [
      "without the values of a demo",
      "items = load()\ndef first():\n    return items[1]\n",
      "def first():\n    return items[0]\nitems = [1, 2]\nprint(first(), items)",
      "items = load()\ndef first():\n    return items[0]\n",
    ],
    [
      "with a new helper",
      "# Doubles.\ndef f(n):\n    return n\n",
      "def twice(n):\n    return 2 * n\ndef f(n):\n    return twice(n)",
      "def twice(n):\n    return 2 * n\n\n\n# Doubles.\ndef f(n):\n    return twice(n)\n",
    ],
    [
      "as a method of an object",
      "const o = {\n  add(a, b) {\n    return a - b;\n  },\n};\n".replace("const o =", "export default"),
      "function add(a, b) {\n  return a + b;\n}",
      "export default {\n  add(a, b) {\n    return a + b;\n  },\n};\n",
    ],
    [
      "exported, and with a template of several lines",
      "export function hi(n) {\n  return `Hi,\nyou` + 1;\n}\n",
      "function hi(n) {\n  return `Hi,\nyou` + n;\n}",
      "export function hi(n) {\n  return `Hi,\nyou` + n;\n}\n",
    ],
  ])("%s", (_, code, reply, wanted) => {
    expect(spliced(code, reply)).toBe(wanted);
  });
});

test("a stub keeps its helper and docstring, and the reply its classes, decorators and tables", () => {
  const stub = stubIn('Finish:\n```python\ndef odd(n):\n    return n % 2\n\ndef f(n):\n    """Counts."""\n```');
  const own = [
    "class Node:\n    def size(self):\n        return 1",
    "def build():\n    return [Node()]",
    "TABLE = build()",
  ];
  const reply = `from functools import cache\n${own.join("\n")}\n@cache\ndef g():\n    return TABLE\ndef f(n):\n    return odd(len(g()))\ncase = 3\nassert f(case) == 9`;
  expect(completeStub(stub, reply).split("\n\n\n")).toEqual([
    "from functools import cache",
    "def odd(n):\n    return n % 2",
    ...own,
    "@cache\ndef g():\n    return TABLE",
    'def f(n):\n    """Counts."""\n    return odd(len(g()))\n',
  ]);
  expect(() => completeStub(stub, "def other(): pass")).toThrow("does not define f");
});
