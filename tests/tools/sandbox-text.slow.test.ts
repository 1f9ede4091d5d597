import { readFileSync } from "node:fs";
import { DataInterpreter } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { hasSandbox, inAction } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const key = `sk-proj-${"Zq7x".repeat(39)}`;
const keyed = (replies) => scriptedModel(replies, { api_key: key });
const analysis = (code, answer = "Done.") =>
  keyed([{ tasks: [{ id: 1, instruction: "Do it" }] }, `\`\`\`python\n${code}\n\`\`\``, answer]);

describe.skipIf(!hasSandbox)("what code reads and prints", () => {
  test.each(["latin1", "utf16le"])(
    "the DataInterpreter refuses a file in %s that it is asked about",
    async (encoding) => {
      write("workspace/a.csv", Buffer.from("city\nMálaga\n", encoding));
      const model = scriptedModel([]);
      await expect(new DataInterpreter().run("Count a.csv", { config: model.config })).rejects.toThrow(
        /a\.csv .*Save it as UTF-8/,
      );
      expect(model.calls).toEqual([]);
    },
  );

  test("it shows nothing of any other such file, and says why", async () => {
    write("workspace/a.csv", "city\nM\ufffdlaga\n");
    write("workspace/b.csv", Buffer.from("city\nMálaga\n", "latin1"));
    const model = analysis("print(1)");
    await new DataInterpreter().run("Count a.csv", { config: model.config });
    expect(model.calls[0].prompt).toContain("- a.csv\n    city\n    M\ufffdlaga\n- b.csv\n    (Not UTF-8 text.");
  });

  test("its notebook and its journal hold no part of a key", async () => {
    write("workspace/a.json", `{"pad": "${"x".repeat(300)}", "key": "${key}"}`);
    const model = analysis(`key = "${key}"`, `It is ${key}.`);
    await new DataInterpreter().run(`Check ${key}`, { config: model.config, storage: "run" });
    for (const file of ["workspace/analysis.ipynb", "run/journal.jsonl"])
      expect(readFileSync(file, "utf8").match(/.{0,40}Zq7x/g), file).toBeNull();
  });

  test("a rebuilt session has the key that its code held", async () => {
    const { value } = await inAction(
      async (ctx) => {
        const after = [await ctx.runCell(`key = "${key}"`)];
        await ctx.runCell("import os; os._exit(1)", { after });
        return (await ctx.runCell("len(key)", { after })).output;
      },
      { config: keyed([]).config },
    );
    expect(value).toBe(`${key.length}\n`);
  });

  test("a key that arrives in pieces is redacted before output is cut", async () => {
    const code = `import time\nprint("x" * 50000 + "${key.slice(0, 150)}", end=""); time.sleep(0.3); print("${key.slice(150)}")`;
    const { value } = await inAction((ctx) => ctx.exec({ language: "python", code, maxOutput: 100 }), {
      config: keyed([]).config,
    });
    expect(value.stdout).toMatch(/characters cut ...\]\nx+\[redacted\]\n$/);
  });
});
