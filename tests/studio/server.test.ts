import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { dirname, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FolderSource } from "../../src/inspector/folder-source.js";
import { serveInspector } from "../../src/inspector/server.js";
import { Project } from "../../src/studio/project.js";
import { connect } from "../support/inspector-api.js";
import { studioInProcess } from "../support/studio.js";

function write(path, text = "graph:\n  nodes: []\n") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

test("with no file named, lists the workflows below the folder, and no other YAML", async () => {
  for (const path of ["b.yaml", "flows/a.YML", "node_modules/x/c.yaml", ".hidden/d.yaml", "../outside.yaml"])
    write(path);
  write("bom.yaml", "\ufeffGraph:\r\n  nodes: [");
  write("config2.yaml", "llm:\n  api_key: secret\n");
  symlinkSync("../outside.yaml", "link.yaml");
  const files = await (await studioInProcess()).get("studio/files");
  expect(files).toEqual(["b.yaml", "bom.yaml", "flows/a.YML"].map((path) => ({ path, kind: "workflow" })));
});

test("lists only the files that are named, and refuses one that it cannot load", () => {
  for (const path of ["a.yaml", "b.yaml", "team.ts", "notes.txt", "../outside.yaml"]) write(path);
  expect(new Project(".", ["./team.ts", resolve("a.yaml")]).files()).toEqual([
    { path: "a.yaml", kind: "workflow" },
    { path: "team.ts", kind: "module" },
  ]);
  expect(() => new Project(".", ["c.yaml"])).toThrow("c.yaml: there is no such file");
  expect(() => new Project(".", ["notes.txt"])).toThrow("expected a .ts or .js module");
  expect(() => new Project(".", ["../outside.yaml"])).toThrow("is not a file below");
});

test("resolves only files below the folder, after links", () => {
  write("flows/a.yaml");
  write("../project-2/a.yaml");
  symlinkSync("flows", "inside");
  symlinkSync("../project-2", "outside");
  symlinkSync("../project-2/missing.yaml", "dangling.yaml");
  const project = new Project(".");
  expect(project.resolve("inside/new/b.yaml")).toBe(resolve("flows/new/b.yaml"));
  for (const path of [
    "../project-2/a.yaml",
    resolve("../home"),
    "outside/a.yaml",
    "outside/new.yaml",
    "dangling.yaml",
    "a\0",
  ])
    expect(() => project.resolve(path), path).toThrow("is not a file below");
});

test("a route of the studio needs the token, the origin and the host, and the inspector lacks it", async () => {
  const { url, headers, call } = await studioInProcess();
  expect((await call("studio/files", { headers: {} })).status).toBe(401);
  expect((await call("studio/files", { headers: { ...headers, origin: "http://localhost:1" } })).status).toBe(403);
  const [response] = await once(
    get(`${url.origin}/api/studio/files`, { headers: { ...headers, host: "other.test" } }),
    "response",
  );
  expect(response.resume().statusCode).toBe(403);

  const inspector = await serveInspector(0, { source: new FolderSource([]), commandLine: String });
  onTestFinished(() => inspector.close());
  expect((await connect(new URL(inspector.url)).call("studio/files")).status).toBe(404);
});
