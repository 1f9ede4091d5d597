import { chmodSync, existsSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { Project } from "../../src/studio/project.js";
import { checkWorkflow } from "../../src/studio/workflow-checks.js";
import { studioInProcess } from "../support/studio.js";
import { write } from "../support/teams.js";

async function editor(files = [], options = {}) {
  const { get, send, call } = await studioInProcess(files, options);
  return {
    open: (file) => get(`studio/workflow?${new URLSearchParams({ file })}`),
    save: (file, text, version = "") => send("PUT", "workflow", { file, text, version }),
    check: async (text, file = "flow.yaml") =>
      (await call("studio/workflow/check", { method: "POST", body: JSON.stringify({ file, text }) })).json(),
  };
}
const oneNode = (type, config) =>
  `graph:\n  start: A\n  nodes:\n    - id: A\n      type: ${type}\n      config: ${config}\n`;

test("saves with the file's byte-order mark, line ends and mode, and through a link", async () => {
  writeFileSync("flow.yaml", "\ufeff# Mine\r\ngraph:\r\n  id: a\n  description: ${HOME}\r\n");
  chmodSync("flow.yaml", 0o640);
  symlinkSync("flow.yaml", "link.yaml");
  const { open, save } = await editor();
  const { text, version } = await open("link.yaml");
  expect(text).toBe("# Mine\ngraph:\n  id: a\n  description: ${HOME}\n");
  expect((await save("link.yaml", `${text.replace("id: a", "id: b")}  start: A\n`, version)).status).toBe(200);
  expect(readFileSync("flow.yaml", "utf8")).toBe(
    "\ufeff# Mine\r\ngraph:\r\n  id: b\n  description: ${HOME}\r\n  start: A\r\n",
  );
  expect([statSync("flow.yaml").mode & 0o777, lstatSync("link.yaml").isSymbolicLink()]).toEqual([0o640, true]);
});

test("never writes over a change made elsewhere, or over a file that it did not open", async () => {
  writeFileSync("flow.yaml", "graph: {}\n");
  const { open, save } = await editor();
  const { version } = await open("flow.yaml");
  writeFileSync("flow.yaml", "graph: {} # theirs\n");
  expect(await save("flow.yaml", "graph: {} # mine\n", version)).toMatchObject({
    status: 409,
    error: expect.stringContaining("changed elsewhere"),
  });
  expect(await save("flow.yaml", "graph: {} # new\n")).toMatchObject({
    status: 409,
    error: expect.stringContaining("exists already"),
  });
  expect(readFileSync("flow.yaml", "utf8")).toBe("graph: {} # theirs\n");
});

test("reads and writes only workflows below the folder", async () => {
  writeFileSync("keys.yaml", "llm:\n  api_key: sk-secret\n");
  writeFileSync(".env", "KEY=sk-secret\n");
  writeFileSync("../outside.yaml", oneNode("agent", "{ hidden_key: 1 }"));
  symlinkSync("../outside.yaml", "out.yaml");
  symlinkSync(".env", "env.yaml");
  const { open, save, check } = await editor();
  for (const file of ["keys.yaml", ".env", "env.yaml", "out.yaml", "../outside.yaml"])
    expect(await open(file), file).toEqual({ error: expect.stringMatching(/is not a (workflow|file below)/) });
  for (const file of ["config2.yaml", ".github/ci.yml", "team.ts", "../new.yaml"]) {
    expect((await save(file, "graph: {}")).status, file).toBe(400);
    expect(existsSync(file)).toBe(false);
  }
  expect((await save("big.yaml", "需".repeat(400_000))).error).toContain("over the limit of 1 MB");
  const findings = await check(oneNode("subgraph", "{ type: file, config: { path: out.yaml } }"));
  expect(findings.map(({ message }) => message)).toEqual([expect.stringContaining("is not a file below")]);
});

test("uses no skill from outside the folder", async () => {
  write("../.agents/skills/plan/SKILL.md", "---\nname: plan\ndescription: Plans.\n---\n");
  expect(await (await editor()).check(oneNode("agent", "{ skills: { enabled: true } }"))).toMatchObject([
    { message: expect.stringMatching(/the skill plan is left out.*is not a file below/) },
  ]);
});

test("a subgraph's file needs no graph key, and a workflow that is loaded does", async () => {
  const text = "start: A\nnodes: [{ id: A, type: passthrough }]\n";
  for (const file of ["part.yaml", "flow.yaml"]) write(file, text);
  write("cluster.yaml", "nodes: [{ password: secret }]\n");
  const { open, check } = await editor(["flow.yaml"]);
  expect([(await open("part.yaml")).text, await check(text, "part.yaml")]).toEqual([text, []]);
  expect(await check(text)).toMatchObject([{ message: expect.stringContaining("graph is missing") }]);
  expect((await open("cluster.yaml")).error).toContain("is not a workflow");
});

test("the page cannot choose where a secret of the user goes", () => {
  const vars = { MY_API_KEY: "private-0123456789", HOST: "https://models.test", DB: "postgres://me:private@db.test" };
  const errors = (config, untrusted = []) =>
    checkWorkflow(new Project("."), { file: "flow.yaml", text: oneNode("agent", config), untrusted }, { vars }).map(
      ({ severity, code }) => `${severity} ${code}`,
    );
  const byVariable = '{ base_url: "${HOST}", api_key: "${MY_API_KEY}" }';
  expect(errors(byVariable)).toEqual([]);
  expect(errors(byVariable, ["HOST", "MY_API_KEY"])).toEqual([]);
  expect(errors(byVariable, ["HOST"])).toEqual(["error KEY_EXPOSED"]);
  for (const config of [
    '{ base_url: "https://models.test", api_key: "${MY_API_KEY}" }',
    '{ base_url: "https://models.test", params: { api_key: "${MY_API_KEY}" } }',
    '{ role: "${DB}" }',
  ])
    expect(errors(config), config).toEqual(["error KEY_EXPOSED"]);
});

test("a finding has its line and its field, and checking runs nothing", async () => {
  const { check } = await editor();
  const tooling = "[{ type: mcp_local, config: { command: touch, args: [ran] } }]";
  expect(await check(oneNode("agent", `{ params: { max_tokens: 0 }, tooling: ${tooling} }`))).toMatchObject([
    { code: "INVALID_VALUE", node: "A", line: 6, pointer: "/graph/nodes/0/config/params/max_tokens" },
    { code: "NEEDS_CONSENT", pointer: "/graph/nodes/0/config/tooling/0/config/command" },
  ]);
  expect(await check(oneNode("literal", "{}"))).toMatchObject([{ pointer: "/graph/nodes/0/config/content" }]);
  expect(existsSync("ran")).toBe(false);
});

test("no part of a variable's value is in a finding", async () => {
  vi.stubEnv("FROM_ENV", `Private${"x".repeat(300)}`);
  vi.stubEnv("HOST", "https://private.test");
  vi.stubEnv("MY_API_KEY", "private-0123456789");
  const { check } = await editor([], { vars: { GIVEN: "private too", ROUNDS: "3" } });
  const findings = await check(`graph:
  start: [A, "\${GIVEN}"]
  end: A
  nodes:
    - { id: "\${GIVEN} node", type: "\${FROM_ENV}" }
    - { id: B, type: loop_counter, config: { max_iterations: "\${ROUNDS}" } }
    - id: A
      type: agent
      context_window: \${FROM_ENV}
      colour: red
      config:
        role: Say \${MY_API_KEY} and \${NOWHERE}
        tooling: { type: mcp_local, config: { command: run, args: ["\${HOST}"] } }
  edges: [{ from: A, to: C, condition: { type: keyword, config: { regex: "(\${GIVEN}" } } }]
`);
  expect(JSON.stringify(findings)).not.toMatch(/private/i);
  const at = (pointer) => findings.find((finding) => finding.pointer === pointer)?.message;
  expect(at("/graph/nodes/1/config/max_iterations")).toBeUndefined();
  expect(at("/graph/nodes/2/context_window")).toContain("the value of a variable causes a problem");
  expect(at("/graph/nodes/2/colour")).toContain('the key "colour" is unknown');
  expect(at("/graph/nodes/2/config/role")).toContain("the variable NOWHERE is not defined");
  expect(at("/graph/nodes/2/config/tooling/config/command")).toContain("${HOST}");
});
