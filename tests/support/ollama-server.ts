import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts the `ollama` on PATH, on a free loopback port and with a home and models folder of its own. */
export async function startOllama() {
  const home = mkdtempSync(join(tmpdir(), "troupe-ollama-"));
  const host = `127.0.0.1:${await freePort()}`;
  const url = `http://${host}`;
  const env = {
    ...process.env,
    HOME: home,
    OLLAMA_HOST: host,
    OLLAMA_MODELS: join(home, "models"),
    OLLAMA_NO_CLOUD: "1",
  };
  // Its own process group, because the runners outlive a server that crashes.
  const server = spawn("ollama", ["serve"], { env, cwd: home, detached: true, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  server.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  server.on("error", (error) => {
    log = `${error.message}. Is ollama on PATH?`;
  });
  const closed = new Promise((resolve) => server.once("close", resolve));

  function kill() {
    try {
      if (server.pid !== undefined) process.kill(-server.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
  process.once("exit", kill);

  async function stop() {
    process.off("exit", kill);
    kill();
    await closed;
    rmSync(home, { recursive: true, force: true });
  }

  const deadline = Date.now() + 60_000;
  while (
    !(await fetch(`${url}/api/version`).then(
      ({ ok }) => ok,
      () => false,
    ))
  ) {
    if (server.exitCode !== null || server.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`ollama serve did not start: ${log}`);
    }
    await sleep(100);
  }

  return {
    url,
    stop,
    /**
     * Imports a GGUF file or a safetensors folder under `name`, set to run on one thread, and returns the path of
     * Ollama's GGUF file for it. `modelfile` holds further lines, such as a TEMPLATE.
     */
    async create(name, from, { modelfile = "", quantize } = {}) {
      const file = join(home, "Modelfile");
      const ollama = (...args) => promisify(execFile)("ollama", args, { env, cwd: home, maxBuffer: 1 << 26 });
      writeFileSync(file, `FROM ${from}\nPARAMETER num_thread 1\n${modelfile}\n`);
      await ollama("create", name, "-f", file, ...(quantize ? ["--quantize", quantize] : []));
      return /^FROM (.+)$/m.exec((await ollama("show", name, "--modelfile")).stdout)[1];
    },
  };
}
