import fc from "fast-check";
import { codeBlocks, extractCode } from "troupe";
import { describe, expect, test } from "vitest";
import { endsInBlock, openFences, unfenced } from "../../src/util/markdown/code-blocks.js";

const F = "```";
const inner = `${F}\ntide --now\n${F}`;
const labelled = `${F}sh\ntide --now\n${F}`;

/** Whole statements, most with something in them that looks like a fence. */
const statements = {
  python: [
    "x = 1",
    "def f():\n    return '潮 🎉'",
    `HELP: str = """\nStart it with\n${inner}\n"""`,
    `print("a", f'''\n${labelled}\n''', end="")`,
    `PAGES = {"a": dedent("""\\\n${inner}\n""")}`,
    `MARK = """\n${F}\n"""`,
    `notes = "${F}\\nmake\\n${F}"`,
    `# a block starts with ${F}python`,
    `# and it's ended by ${F}`,
    `s.startswith('"""')`,
    'doc = """\nTitle\n~~~\n"""',
  ],
  javascript: [
    "const x = a / b / c;",
    "const help = `\n\\`\\`\\`sh\nrun\n\\`\\`\\`\n`;",
    `const page = md\`\n${inner}\n\`;`,
    "const t = `\n~~~\nx\n~~~\n`;",
    `/*\n${inner}\n*/`,
    `const marks = /${F}|"/;`,
    "const tick = '`'; // it's a `",
  ],
  bash: ["echo $# it\\'s", `cat > README.md <<'EOF'\n${inner}\nEOF`, `cat <<-END\n${F}\n\tEND`, `echo '\n${inner}\n'`],
  ruby: ["list << item", `TEXT = <<~DOC\n${inner}\nDOC`],
  rust: ["fn f<'a>(x: &'a str) {}", `const A: &str = r#"\n"\n${inner}\n"#;`, `/// ${F}\n/// f();\n/// ${F}`],
  java: ["int a = '\"';", `String s = """\n${inner}\n""";`],
  yaml: ["a: 1", `help: |\n  ${F}\n  run\n  ${F}`],
  markdown: [
    "# Title",
    "Use `x`, or it's lost.",
    `Run:\n\n${labelled}`,
    `Or\n\n${inner}`,
    `- a\n\n  ${F}\n  b\n  ${F}`,
  ],
};
const files = fc
  .constantFrom(...Object.keys(statements))
  .chain((language) =>
    fc
      .array(fc.constantFrom(...statements[language]), { minLength: 1, maxLength: 5 })
      .map((parts) => ({ language, code: `${parts.join("\n\n")}\n` })),
  );
const labels = fc.constantFrom(
  ...[
    "",
    "Here's the file:\n",
    "代码如下：",
    "**tide:** ",
    "यह रहा कोड। ",
    "إليك الكود: ",
    "コードです。",
    "### Code ",
  ],
  ...['It uses """ and `x`.\n\n', "`tide` — ", "👇", `Like ${F}this${F}: `],
);
const endings = fc.constantFrom("", "\n", "\n请查收。", "\nIt's `done`.", `\nThen:\n${F}console\n$ tide --now\n${F}\n`);
const seeded = { seed: 20_310_405, numRuns: 1500 };

describe("code that is fenced comes back unchanged", () => {
  test("whatever its strings hold, and however the reply is laid out", () => {
    const layouts = fc.record({
      marks: fc.constantFrom(F, "````", "~~~"),
      margin: fc.constantFrom("", "", "   ", "\t", "> "),
      lineBreak: fc.constantFrom("\n", "\r\n"),
    });
    const property = fc.property(files, labels, endings, layouts, ({ language, code }, label, ending, layout) => {
      const { marks, margin, lineBreak } = layout;
      const block = `${marks}${language}\n${code}${marks}`.replace(/^/gm, margin);
      const reply = `${label}${margin && "\n"}${block}${ending}`.replaceAll("\n", lineBreak);
      expect(extractCode(reply, language)).toBe(code);
    });
    fc.assert(property, seeded);
  });

  test("any text at all, in a fence that is longer than those in it", () => {
    const pieces = fc.constantFrom(
      F,
      "~~~",
      "`",
      '"""',
      "'",
      '"',
      "\n",
      "\n",
      " ",
      "x",
      "py",
      "#",
      "\\",
      "<<A",
      "/*",
      "🎉",
    );
    const texts = fc.array(pieces, { maxLength: 30 }).map((parts) => parts.join(""));
    const property = fc.property(texts, fc.constantFrom("", ...Object.keys(statements)), (text, language) => {
      const marks = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
      expect(codeBlocks(`Here:\n${marks}${language}\n${text}\n${marks}\nDone.`)).toMatchObject([{ code: text }]);
    });
    fc.assert(property, seeded);
  });

  test("and so does code with no fence around it", () => {
    const property = fc.property(files, ({ language, code }) => {
      fc.pre(language !== "yaml");
      expect(extractCode(code, language)).toBe(code);
    });
    fc.assert(property, seeded);
  });
});

test.each([
  [`${F}python\nx = """never closed\n${F}\nSorry.`, 'x = """never closed\n'],
  [`${F}python\nH = """\n${inner}\n"""\nprint(H)`, `H = """\n${inner}\n"""\nprint(H)\n`],
  [`${F}python\nprint(1)${F}\nIt prints:\n${F}\n1, and nothing else\n${F}`, "print(1)\n"],
  [`${F}python\nprint(1)\n${F} Hope this helps!`, "print(1)\n"],
  [`${F}python\nprint(1)\n  ${F}\nIt prints:\n${F}\n1, and nothing else\n${F}`, "print(1)\n"],
  [`I put it in ${F}python\n${F}python\nprint(1)\n${F}`, "print(1)\n"],
  [`Here: ${F}\nprint(1)\n${F}\nEnjoy it all.`, "print(1)\n"],
  [`${F}python import os\nprint(os)\n${F}`, "import os\nprint(os)\n"],
  [`${F}print(1)\nprint(2)${F}`, "print(1)\nprint(2)\n"],
  [`Run ${F}python print(1)${F} now.`, "print(1)\n"],
  [`1. ${F}py title="a.py"\n   if a:\n       b()\n   ${F}`, "if a:\n    b()\n"],
  [`  ${F}{.python}\nif a:\n    b()\n${F}`, "if a:\n    b()\n"],
  ["**a.py**\n~~~\nprint(1)\n~~~\nEnjoy", "print(1)\n"],
  [`Quote with """ so:\n${F}python\nprint(1)\n${F}\nand end with """ too.`, "print(1)\n"],
])("the code of %j is found", (reply, code) => {
  expect(extractCode(reply, "python")).toBe(code);
});

test.each([
  ["文件：main.py", "main.py"],
  ["下面是main.py的内容：", "main.py"],
  ["【工具.py】", "工具.py"],
  ["Файл «src/игра.py»:", "src/игра.py"],
  ["### 📄 **`pkg/__init__.py`** (changed)", "pkg/__init__.py"],
  ["<b>my\\_lib.py</b>", "my_lib.py"],
  ["__main.py__", "main.py"],
  ["It runs on Node.js:", undefined],
  ["Use a.py and b.py like so:", undefined],
])("the label %j names the file %j", (label, name) => {
  for (const gap of [" ", "\n", "\n\n"]) expect(codeBlocks(`${label}${gap}${F}python\nx\n${F}`)[0].name).toBe(name);
});

test("a Markdown file keeps its own blocks, and not those of the next file", () => {
  const reply = `README.md\n${F}\n# Tide\n${inner}\nEnd\n${F}\nmain.py\n${F}\nx = 1\n${F}\nlib.py\n${F}\ny =`;
  expect(codeBlocks(reply)).toMatchObject([
    { name: "README.md", code: `# Tide\n${inner}\nEnd`, isClosed: true },
    { name: "main.py", code: "x = 1", isClosed: true },
    { name: "lib.py", code: "y =", isClosed: false },
  ]);
});

test.each(["app/\n├── main.py\n└── util.py", "./run.sh", "Usage:", "\nmain.py"])(
  "a Markdown file is not cut at a block of %j",
  (content) => {
    for (const [language, lead] of [
      ["markdown", "## Layout\n\n"],
      ["markdown", "Like so:\n"],
      ["", "Run it.\n\n"],
    ]) {
      const code = `# App\n\n${lead}${F}\n${content}\n${F}\n\nMIT\n`;
      expect(extractCode(`${F}${language}\n${code}${F}\nDone.`, "md")).toBe(code);
    }
  },
);

test.each([
  ["python", "def f():\n    return 1"],
  ["bash", `cat > a.md <<EOF\n${labelled}\nEOF`],
  ["javascript", `/**\n * ${F}js\n * f()\n * ${F}\n */\nf();`],
  ["yaml", `a: |\n  ${F}sh\n  x\n  ${F}\nb: |\n  ${F}\n  y\n  ${F}\nc: 1`],
  ["markdown", `# T\n\n${labelled}\n\n${inner}\n\n1. Go\n   ${F}sh\n   a\n   ${F}\n2. End`],
])("a closing fence may be indented after %s", (language, code) => {
  for (const indent of [" ", "  ", "    ", "\t\t\t\t"])
    for (const ending of ["", "\nDone."])
      expect(codeBlocks(`${F}${language}\n${code}\n${indent}${F}${ending}`)).toMatchObject([{ code, isClosed: true }]);
});

test.each([
  ["powershell", 'Set-Location "C:\\Temp\\"'],
  ["go", "const sep = `\\`"],
  ["jsx", "const A = () => <p>Put files in src/* please</p>;"],
  ["js", `/**\n * ${F}\n * f()\n * ${F}\n */\nif (a) /\`/.test(b);`],
  ["ruby", "x = /'/"],
  ["ruby", "x = %q(')"],
])("a quote that opens no string in %s does not hide the end of %j", (language, code) => {
  for (const ending of ['It\'s run with `go` or "x".', "Use ', ` or \" here.", `Output:\n${F}\n"ok" /* 'a' */\n${F}`])
    expect(extractCode(`Here's it:\n${F}${language}\n${code}\n${F}\n\n${ending}`, language)).toBe(`${code}\n`);
});

test("a Markdown file that lacks one fence keeps its text", () => {
  const open = `# T\n${F}sh\nmake\n`;
  expect(extractCode(`${F}md\n${open}${F}\n\nThat is all.`, "md")).toBe(open);
  for (const code of [`${open}${F}\n`, `${open}${F}\nMIT\n`, `${open}${F}\n## Licence\nIt is free.\n`])
    expect(extractCode(`${F}md\n${code}`, "md")).toBe(code);
});

test("what only looks like a string does not join two blocks", () => {
  const reply = `${F}gitignore\nbuild/*\n${F}\n${F}js\n<p>\`</p>\n${F}\n${F}js\n/* \` */\n${F}`;
  expect(codeBlocks(reply).map(({ code }) => code)).toEqual(["build/*", "<p>`</p>", "/* ` */"]);
});

test("a document's fences are read as a renderer reads them", () => {
  const lines = ["~~~~", "~~~", F, "~~~~", `a ${F}`, `${F}x${F}`, `- ${F}sh`, `  ${F}sh`, `  ${F}`];
  expect(openFences(lines).map((marks) => marks ?? "")).toEqual(["~~~~", "~~~~", "~~~~", "", "", "", F, F, ""]);
});

test("a text ends in a block only if that is still open", () => {
  expect([`${F}\n`, "~~~xml\n<a>", `${inner}\n`, `${F}a${F} b`].map(endsInBlock)).toEqual([true, true, false, false]);
});

test("only a text that is one block is unwrapped", () => {
  const texts = [`${F}json\n"a"\n${F}`, `${F}json "a"${F}`, '~~~\n"a"\n~~~\n', `${F}json\n"a"${F}`];
  expect(texts.map(unfenced)).toEqual(texts.map(() => '"a"'));
  expect(unfenced(`${F}json {"a":\n1}${F}`)).toBe('{"a":\n1}');
  for (const text of [`So:\n${inner}`, `${inner}\nSo.`]) expect(unfenced(text)).toBe(text);
});

test.each([
  `${F}python\n`,
  `${F}python\n"""\n${F}\n`,
  `a: ${F}\n`,
  `a ${F}py\n`,
  `${F}md\n${F}\n`,
  `${F}py\nx\n    ${F}\n`,
  `${F}yaml\n ${F}\n`,
  "T\n~~~\n",
  `${F} `,
  "`",
  " ",
  "\n",
  '\\"',
  "\\",
  "(/",
  "<<A\n",
  "a.",
])("a reply of %j over and over is read in linear time", (piece) => {
  const began = performance.now();
  for (const language of ["python", "js", "bash", "md", ""])
    for (const start of ["", `${F}${language}\n`])
      codeBlocks(`${start}${piece.repeat(30_000 / piece.length)}x`, language);
  expect(performance.now() - began).toBeLessThan(4000);
});
