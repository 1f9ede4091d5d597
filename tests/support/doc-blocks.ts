import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadWorkflow } from "troupe/workflow";
import { expect, vi } from "vitest";
import { Config, toLayer } from "../../src/config/config.js";
import { checkout, install, node } from "./cli.js";
import { hasSandbox } from "./sandbox.js";
import { sampleOf, startServer } from "./server.js";
import { write } from "./teams.js";

/** The code blocks of one language in these Markdown pages, each named for its page and place. */
export const blocksIn = (language, pages, folder = checkout) =>
  pages.flatMap((page) => {
    const blocks = readFileSync(join(folder, page), "utf8").matchAll(
      new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"),
    );
    return [...blocks].map(([, code], index) => ({ name: `${page.replace(/\W/g, "-")}-${index + 1}`, code }));
  });

/** Compiles the blocks, and any other TypeScript in the test's folder, against the built package. */
export async function expectToCompile(blocks) {
  for (const { name, code } of blocks) write(`${name}.mts`, code);
  write(
    "tsconfig.json",
    JSON.stringify({ compilerOptions: { strict: true, noEmit: true, module: "nodenext", types: ["node"] } }),
  );
  expect(await node([join(checkout, "node_modules/typescript/bin/tsc")])).toMatchObject({ code: 0, stdout: "" });
}

/** Runs a block in this process, against a stand-in model. It must print something, and nothing undefined. */
export async function expectToRun({ name, code }, { skip }) {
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
  const printed = vi.spyOn(console, "log").mockReturnValue();
  await import(write(`${name}.mts`, code));
  expect(printed.mock.calls.flat()).not.toContain(undefined);
  expect(printed).toHaveBeenCalled();
}

/** A YAML block must be a config or a workflow that gives no warning. */
export async function expectValidYaml({ code }) {
  const file = write("c.yaml", code);
  expect(
    code.startsWith("graph:") ? (await loadWorkflow(file)).validate() : toLayer(Config.fromFile(file), "").warnings,
  ).toEqual([]);
}
