import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Graph } from "troupe/graph";
import { expect, test } from "vitest";
import { z } from "zod";
import { flowKey } from "../../src/graph/definition.js";
import { toDetailedSchema } from "../../src/structured/json-schema.js";
import { studioInProcess } from "../support/studio.js";
import { role, team, write } from "../support/teams.js";

const caps = { dollars: 1 };

/** Saves a run whose one role writes these files. */
async function runWithFiles(studio, files, options = {}) {
  const writer = role("Ann", (ctx) => {
    for (const [name, text] of Object.entries(files)) write(join(ctx.workspace, name), text);
    return "Written.";
  });
  await team([writer], { storage: "storage/run", ...options }).run({ idea: "Write." });
  return (await studio.get("runs"))[0].key;
}

test("every route needs the token, the origin and the host", async () => {
  const { url, headers, routes } = await studioInProcess();
  const statusOf = async (route, given) => {
    const [method, path] = route.split(" ");
    const [response] = await once(request(url.origin + path, { method, headers: given }).end(), "response");
    return response.resume().statusCode;
  };
  expect(Object.keys(routes)).toContain("POST /api/studio/start");
  for (const route of Object.keys(routes)) {
    const callers = [{}, { ...headers, origin: "http://localhost:1" }, { ...headers, host: "other.test" }];
    expect(await Promise.all(callers.map((given) => statusOf(route, given))), route).toEqual([401, 403, 403]);
  }
});

test("starts only a loaded file below the folder, with a budget, and takes no consent", async () => {
  for (const path of ["team.mjs", "other.mjs", "../outside.mjs", "flow.yaml"]) write(path, "");
  const studio = await studioInProcess(["team.mjs", "flow.yaml"]);
  const refusal = async (fields) =>
    (await studio.send("POST", "start", { id: "12345678", file: "team.mjs", caps, ...fields })).error;
  expect(await refusal({ file: "other.mjs" })).toContain("is not loaded");
  expect(await refusal({ file: "../outside.mjs" })).toContain("is not a file below");
  expect(await refusal({ file: "flow.yaml", thread: "a" })).toContain("takes runs and no chats");
  expect(await refusal({ caps: {} })).toContain("dollars");
  for (const flag of ["allowNetwork", "allowUnsandboxed", "allowMcpCommands", "config", "functions"])
    expect(await refusal({ [flag]: true })).toContain(flag);
  expect(await refusal({ attachments: [{ name: "../a.txt", data: "" }] })).toContain("with no folder");
  rmSync("flow.yaml");
  renameSync("team.mjs", "../team.mjs");
  symlinkSync("../team.mjs", "team.mjs");
  expect(await refusal({})).toContain("is not a file below");
  expect((await studio.get("studio/targets"))[0].error).toContain("is not a file below");
});

test("sends a workspace's files only as downloads, and nothing from outside it", async () => {
  const studio = await studioInProcess();
  const longName = `${"é".repeat(100)}/a b'.txt`;
  const run = await runWithFiles(studio, { "page.html": "<script></script>", [longName]: "long", empty: "" });
  write("secret.txt", "secret");
  symlinkSync("..", "workspace/up");
  const fetchFile = (route, path) => studio.call(`studio/workspace/${route}?${new URLSearchParams({ run, path })}`);
  const { headers } = await fetchFile("download", "page.html");
  expect(headers.get("content-type")).toBe("application/octet-stream");
  expect(headers.get("content-disposition")).toMatch(/^attachment;/);
  for (const path of ["../secret.txt", "up/secret.txt", join(process.cwd(), "secret.txt"), "up", ""])
    for (const route of ["download", "preview"]) expect((await fetchFile(route, path)).status, path).toBe(400);

  writeFileSync("all.tar.gz", Buffer.from(await (await fetchFile("archive", "")).arrayBuffer()));
  const tar = (...args) => execFileSync("tar", ["-z", "-f", "all.tar.gz", ...args], { encoding: "utf8" });
  expect(tar("-t").trim().split("\n")).toHaveLength(3);
  tar("-x", "-C", "../home");
  expect(readFileSync(`../home/workspace/${longName}`, "utf8")).toBe("long");
});

test("does not show a folder that a saved run only names", async () => {
  const studio = await studioInProcess();
  const run = await runWithFiles(studio, { "a.txt": "a" }, { workspace: "files" });
  expect((await studio.get(`studio/workspace?run=${run}`)).files).toEqual([{ path: "a.txt", size: 1 }]);
  renameSync("files", "moved");
  write("files/private.txt", "private");
  expect((await studio.send("GET", `workspace?run=${run}`)).error).toContain(
    "nothing proves that this run has used it",
  );
});

test("reads no eval outside the folder", async () => {
  const studio = await studioInProcess();
  expect((await studio.send("GET", "eval?folder=../home")).error).toContain("is not a file below");
  expect((await studio.send("POST", "eval-run", { folder: "../home" })).error).toContain("is not a file below");
});

test("a graph's input has the types and descriptions of its edges", () => {
  const schemaOf = (flow) => toDetailedSchema(flow[flowKey].inputSchema);
  const graph = new Graph({ name: "g" });
  graph.edgeFromEntry(
    graph.addNode("a", () => ({})),
    { topic: "What it is about", count: z.number() },
  );
  expect(schemaOf(graph).properties).toEqual({
    topic: { type: "string", description: "What it is about" },
    count: { type: "number" },
  });
});
