import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { apiTypes } from "../../src/config/api-types.js";
import { llmSchema, mcpServerSchema, sandboxSchema } from "../../src/config/schema.js";
import { checkout } from "../support/cli.js";
import { blocksIn, expectToCompile, expectToRun, expectValidYaml } from "../support/doc-blocks.js";

const read = (path) => readFileSync(join(checkout, path), "utf8");
const pages = [
  "README.md",
  "storage/README.md",
  ...readdirSync(join(checkout, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

describe("the code in the docs", () => {
  const programs = blocksIn("ts", pages);

  test("compiles against the built package, with the assertions of tests/project/types.ts", () =>
    expectToCompile([...programs, { name: "types", code: read("tests/project/types.ts") }]));

  // What needs Valkey is run by cluster.slow.test.ts.
  test.for(programs.filter(({ code }) => !code.includes("troupe/cluster")))("runs: $name", (block, context) => {
    symlinkSync(join(checkout, "examples"), "examples", "junction");
    return expectToRun(block, context);
  });

  test.each(blocksIn("yaml", pages))("is a config or a workflow without warnings: $name", expectValidYaml);
});

test("every key, provider and error code is documented", () => {
  const codes = [...read("src/util/errors.ts").matchAll(/\b[A-Z]+(?:_[A-Z]+)+\b/g)].map(([code]) => code);
  const text = pages.map(read).join("\n");
  expect(
    [
      ...[llmSchema, mcpServerSchema, sandboxSchema].flatMap(({ shape }) => Object.keys(shape)),
      ...apiTypes.keys(),
      ...codes,
    ].filter((name) => !text.includes(`\`${name}\``)),
  ).toEqual([]);
});

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each([...pages, "CHANGELOG.md", "CONTRIBUTING.md"])("the links of %s lead to a file and a heading", (page) => {
  const broken = [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(checkout, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the index lists every page", () => {
  const names = pages.filter((page) => page.startsWith("docs/")).map((page) => basename(page));
  expect(names.filter((name) => !read("docs/README.md").includes(`(${name})`))).toEqual(["README.md"]);
});
