import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test, vi } from "vitest";
import { apiTypes } from "../../src/config/api-types.js";
import { Config, toLayer } from "../../src/config/config.js";
import { llmSchema, mcpServerSchema, sandboxSchema } from "../../src/config/schema.js";
import { checkout, install, node } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { sampleOf, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const read = (path) => readFileSync(join(checkout, path), "utf8");
const pages = [
  "README.md",
  "storage/README.md",
  ...readdirSync(join(checkout, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const blocksIn = (language) =>
  pages.flatMap((page) =>
    [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, code], index) => ({
      name: `${page.replace(/\W/g, "-")}-${index + 1}`,
      code,
    })),
  );

describe("the code in the docs", () => {
  test("compiles against the built package, with the assertions of tests/project/types.ts", async () => {
    for (const { name, code } of [...blocksIn("ts"), { name: "types", code: read("tests/project/types.ts") }])
      write(`${name}.mts`, code);
    write(
      "tsconfig.json",
      JSON.stringify({ compilerOptions: { strict: true, noEmit: true, module: "nodenext", types: ["node"] } }),
    );
    expect(await node([join(checkout, "node_modules/typescript/bin/tsc")])).toMatchObject({ code: 0, stdout: "" });
  });

  // What needs Valkey is run by cluster.slow.test.ts.
  test.for(blocksIn("ts").filter(({ code }) => !code.includes("troupe/cluster")))(
    "runs: $name",
    async ({ name, code }, { skip }) => {
      skip(!hasSandbox && /ctx\.exec|DataInterpreter/.test(code));
      const server = await startServer(({ body, prompt }) =>
        body.response_format
          ? JSON.stringify(sampleOf(body.response_format.json_schema.schema))
          : prompt.includes("fenced python")
            ? "print(1)"
            : "a reply",
      );
      write("config2.yaml", JSON.stringify(server.config()));
      install();
      symlinkSync(join(checkout, "examples"), "examples", "junction");
      const printed = vi.spyOn(console, "log").mockReturnValue();
      await import(write(`${name}.mts`, code));
      expect(printed.mock.calls.flat()).not.toContain(undefined);
      expect(printed).toHaveBeenCalled();
    },
  );

  test.each(blocksIn("yaml"))("is a config or a workflow without warnings: $name", async ({ code }) => {
    const file = write("c.yaml", code);
    expect(
      code.startsWith("graph:") ? (await loadWorkflow(file)).validate() : toLayer(Config.fromFile(file), "").warnings,
    ).toEqual([]);
  });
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

test.each(pages)("the links of %s lead somewhere", (page) => {
  const links = [...read(page).matchAll(/\]\((?!http|#)([^)#]+)/g)].map(([, link]) => link);
  expect(links.filter((link) => !existsSync(join(checkout, dirname(page), link)))).toEqual([]);
});
