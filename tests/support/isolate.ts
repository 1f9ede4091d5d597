import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { context, propagation, trace } from "@opentelemetry/api";
import { afterAll, afterEach, beforeEach, vi } from "vitest";

// Every test gets an empty working folder and home, so no developer's config, key or Ollama is ever reached.
const root = realpathSync(mkdtempSync(join(tmpdir(), "troupe-test-")));
const checkout = process.cwd();

for (const name of Object.keys(process.env)) {
  if (/_API_KEY$|^OPENAI_|^TROUPE_(LOG|CONFIG|STORE)$|^PG[A-Z]+$|^FORCE_COLOR$/.test(name)) delete process.env[name];
}

// An Ollama of our own that has no model, in place of whatever may be running on this machine.
const noOllama = createServer((_, response) => response.end('{"models":[]}'));
await once(noOllama.listen(0, "127.0.0.1"), "listening");
process.env.OLLAMA_HOST = `127.0.0.1:${noOllama.address().port}`;

beforeEach(() => {
  const folder = mkdtempSync(join(root, "case-"));
  for (const name of ["home", "project"]) mkdirSync(join(folder, name));
  vi.stubEnv("HOME", join(folder, "home"));
  vi.stubEnv("USERPROFILE", join(folder, "home"));
  process.chdir(join(folder, "project"));
});

afterEach(() => {
  process.chdir(checkout);
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  // OpenTelemetry keeps the first SDK that a process registers, and ignores later ones.
  for (const api of [trace, context, propagation]) api.disable();
});

afterAll(() => {
  noOllama.close().closeAllConnections();
  rmSync(root, { recursive: true, force: true });
});
