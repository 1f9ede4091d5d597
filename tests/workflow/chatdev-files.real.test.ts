import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Ajv from "ajv";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { checkout } from "../support/cli.js";

// ChatDev's own workflows, which are not ours to ship. These checks run where a copy lies beside the checkout.
const folder = join(process.env.TROUPE_PEERS ?? join(checkout, "../shared/peers"), "chatdev-workflows");
const files = existsSync(folder)
  ? readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".yaml"))
  : [];

const code = "main.py\n```python\nprint('DRAW')\n```";
/** What a node says on its first calls, to lead a flow along its main path. After those it says code. */
const lines = {
  "Code Reviewer": ["Needs work", "<INFO> Finished"],
  "Content Getter": ["A page"],
  Searcher: ["<url>: a\n<url>: b", "Found"],
  "Quality Reviewer": ["ROUTE: Planner"],
  Planner: ["<Query>: a\n<Query>: b", "FINISHED"],
  manager: ["core developer"],
  Instructor: [`<API>compile()</API>\n${code}`],
  "Data Analyst": ["CLEAN", "VISUALIZE"],
  "ReAct Brain": ["Think", "FINAL"],
  "Reflexion Evaluator": ["Verdict: CONTINUE", "Verdict: STOP"],
  Paginator: ["one <!-- PAGEBREAK --> two <!-- PAGEBREAK -->"],
};

describe.runIf(files.length > 0)("ChatDev's own workflows", () => {
  beforeEach(() => {
    for (const [name, value] of Object.entries({
      API_KEY: "k",
      MEM0_API_KEY: "k",
      MODEL_NAME: "m",
      BASE_URL: "http://127.0.0.1:1/v1",
    }))
      vi.stubEnv(name, value);
  });

  test("are 45, and all fit the JSON Schema", () => {
    const fits = new Ajv({ allowUnionTypes: true }).compile(
      JSON.parse(readFileSync(join(checkout, "workflow.schema.json"), "utf8")),
    );
    expect([files.length, files.filter((name) => !fits(parse(readFileSync(join(folder, name), "utf8"))))]).toEqual([
      45,
      [],
    ]);
  });

  test.each(files)("%s loads, and runs to its end or says what it needs", async (name) => {
    const workflow = await loadWorkflow(join(folder, name));
    // That server's address is not ours to call.
    if (name === "demo_mcp.yaml") return expect(workflow.validate()).toEqual([]);
    const counts = {};
    const model = scriptedModel(async ({ role }) => {
      if (name === "demo_loop_timer.yaml") await sleep(500);
      counts[role] ??= 0;
      return lines[role]?.[counts[role]++] ?? code;
    });
    let answers = 0;
    const human = () => (answers++ === 0 ? code : "ACCEPT");
    const { reason, output, error } = await workflow
      .run("A task", { config: model.config, human })
      .catch((error) => ({ error }));
    if (name.startsWith("blender_")) expect(error.code).toBe("NO_CONSENT");
    else if (name === "demo_mem0_memory.yaml") expect(error.message).toContain("Mem0");
    else expect([error, reason, output.trim()]).toEqual([undefined, "done", expect.stringMatching(/./)]);
  });
});
