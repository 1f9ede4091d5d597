import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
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

test.each([...pages, "CHANGELOG.md"])("the links of %s lead somewhere", (page) => {
  const links = [...read(page).matchAll(/\]\((?!http|#)([^)#]+)/g)].map(([, link]) => link);
  expect(links.filter((link) => !existsSync(join(checkout, dirname(page), link)))).toEqual([]);
});
