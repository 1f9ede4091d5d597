import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { embedded } from "../../src/llm/providers/embedded/index.js";

/** Calls the provider as a run does, and collects all that it hands back. */
export async function askEmbedded(settings, prompt = "Hello", { role, schema, signal, onText, onNotice } = {}) {
  const llm = { api_type: "embedded", threads: 1, ...settings };
  const messages = typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
  const pieces = [];
  const notices = [];
  const call = {
    role,
    alive() {},
    signal: signal ?? new AbortController().signal,
    text(piece) {
      pieces.push(piece);
      onText?.(piece);
    },
    warn(message) {
      notices.push({ message });
    },
    notice(message, progress) {
      notices.push({ message, progress });
      onNotice?.(message, progress);
    },
  };
  await embedded.prepare(llm, call);
  const reply = await embedded.complete({ llm, messages, schema }, call);
  return { ...reply, text: pieces.join(""), pieces, notices };
}

/** Runs a script in a new process, with `askEmbedded` in scope. The promise has the process as `child`. */
export function inNewProcess(script) {
  const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
  const source = `const { askEmbedded } = await import(${JSON.stringify(import.meta.url)});\n${script}`;
  return promisify(execFile)(process.execPath, ["--import", tsx, "--input-type=module", "-e", source]);
}
