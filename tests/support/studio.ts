import { expect, onTestFinished } from "vitest";
import { FolderSource } from "../../src/inspector/folder-source.js";
import { Project } from "../../src/studio/project.js";
import { serveStudio } from "../../src/studio/server.js";
import { checkout, troupe } from "./cli.js";
import { connect, until } from "./inspector-api.js";

function connectToStudio(url) {
  const api = connect(url);
  /** Sends JSON, and gives the status with the fields of the answer. */
  async function send(method, path, body) {
    const response = await api.call(`studio/${path}`, { method, body: JSON.stringify(body) });
    return { status: response.status, ...(await response.json()) };
  }
  return { ...api, send };
}

/** The studio's routes for the test's folder, in this process. Its page is not built. */
export async function studioInProcess(files = [], options = {}) {
  const server = await serveStudio(0, {
    project: new Project(".", files),
    source: new FolderSource(["storage"]),
    commandLine: (words) => ["troupe", ...words].join(" "),
    runner: { script: `${checkout}dist/cli/main.js`, flags: {}, live: new Map() },
    ...options,
  });
  onTestFinished(() => server.close());
  return { ...connectToStudio(new URL(server.url)), routes: server.routes };
}

/** Starts `troupe studio`. */
export async function studioCommand(args = []) {
  const command = troupe(["studio", ...args, "--no-open"]);
  const url = await until(() => {
    expect(command.seen.stderr).toMatch(/Studio: \S+\n/);
    return new URL(/Studio: (\S+)/.exec(command.seen.stderr)[1]);
  });
  return { command, ...connectToStudio(url) };
}
