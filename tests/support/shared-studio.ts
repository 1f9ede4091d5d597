import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll } from "vitest";
import { checkout } from "./cli.js";
import { connect, until } from "./inspector-api.js";
import { write } from "./teams.js";

/** One `troupe studio` and one stand-in model for all tests of a file. `files` are written first, and all but `_*` are loaded. */
export function sharedStudio(files, answer) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "troupe-studio-")));
  const folder = join(root, "project");
  const studio = { root, folder, prompts: [], write: (path, text) => write(join(folder, path), text) };
  const model = createServer(async (request, response) => {
    const body = await json(request);
    const prompt = body.messages.map(({ content }) => content).join("\n");
    studio.prompts.push(prompt);
    answer({ body, prompt }, response);
  });
  let child: ChildProcess;
  beforeAll(async () => {
    await once(model.listen(0, "127.0.0.1"), "listening");
    const llm = { api_type: "openai", base_url: `http://127.0.0.1:${model.address().port}/v1`, model: "stand-in" };
    for (const [path, text] of Object.entries({ ...files, "config2.yaml": JSON.stringify({ llm }) }))
      studio.write(path, text);
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(checkout, join(folder, "node_modules/troupe"), "junction");
    symlinkSync(join(checkout, "node_modules/zod"), join(folder, "node_modules/zod"), "junction");
    const loaded = Object.keys(files).filter((path) => !path.startsWith("_"));
    child = spawn(process.execPath, [join(checkout, "dist/cli/main.js"), "studio", ...loaded, "--no-open"], {
      cwd: folder,
      env: { ...process.env, HOME: root, USERPROFILE: root, npm_command: "" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let said = "";
    child.stderr.on("data", (text) => {
      said += text;
    });
    Object.assign(studio, connect(await until(() => new URL(/Studio: (\S+)\n/.exec(said)?.[1] ?? said))));
  }, 60_000);
  afterAll(async () => {
    if (child.kill()) await once(child, "exit");
    model.close().closeAllConnections();
    rmSync(root, { recursive: true, force: true });
  }, 30_000);
  return studio;
}
