import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { mcpServer } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { useTools } from "../support/tools.js";

const script = fileURLToPath(new URL("../support/raw-mcp-server.mjs", import.meta.url));
const id = "4611686018427387905";

async function settingsFor(transport) {
  if (transport === "stdio") return { command: process.execPath, args: [script] };
  const child = spawn(process.execPath, [script, "http"]);
  onTestFinished(() => void child.kill());
  const [port] = await once(child.stdout, "data");
  return { url: `http://127.0.0.1:${Number(port)}/${transport}` };
}

test.each(["stdio", "json", "events"])("arguments and results arrive whole over %s", async (transport) => {
  const { results, error } = await useTools(
    [mcpServer({ name: "s", ...(await settingsFor(transport)) })],
    [
      ["s__echo", `{"id": ${id}, "label": ${id}}`],
      ["s__echo", { id, label: id, owner: null, team: null, size: null }],
      ["s__summary", {}],
      ["s__twice", {}],
      ["s__locked", {}],
    ],
  );
  expect(error ?? results).toEqual([
    `{"id":${id},"label":"${id}"}`,
    `{"id":${id},"label":"${id}","owner":null,"team":null}`,
    `1 ticket\n{"id":"${id}"}`,
    '{"id": 7}',
    'Error: {"reason":"locked"}',
  ]);
});
