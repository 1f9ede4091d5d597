import { spawn } from "node:child_process";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import type { Job, Report, Served } from "../probe.js";
import type { TrialRequest } from "../trial.js";
import { freePort, type Listener, listeners } from "./ports.mjs";
import { visit } from "./visit.mjs";

const timeToListen = 45_000;
const timeToAnswer = 15_000;
/** How long to wait for an error after the start or after a response. */
const timeToFail = 400;
const maxOutputChars = 6000;
const maxBodyChars = 400;

type Answer = Served["answers"][number] & { readonly isPage?: boolean };

/** Starts a server, sends it the requests, and opens the pages that it answers with. */
export async function tryServer(job: Extract<Job, { start: string }>): Promise<Report> {
  const served: Served = { taken: listeners().map(({ port }) => port), stdout: "", stderr: "", answers: [] };
  const PORT = String(await freePort());
  const env = { ...process.env, ...(job.setsPort && { PORT }) };
  // Its standard input stays open, since some servers stop at the end of it.
  const child = spawn(job.start, { shell: true, env });
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      served[name] = stripVTControlCharacters(served[name] + text).slice(-maxOutputChars);
    });
  }
  child.once("close", (code) => {
    served.exitCode = code ?? 128;
  });

  let own: Listener[] = [];
  for (const end = Date.now() + timeToListen; own.length === 0 && served.exitCode === undefined && Date.now() < end; ) {
    await sleep(100);
    own = listeners().filter(({ isOurs }) => isOurs);
  }
  if (own.length === 0) return { served };
  await sleep(timeToFail);
  own = listeners().filter(({ isOurs }) => isOurs);
  // If it listens on several ports, use the one that it prints.
  const listener = own.find(({ port }) => (served.stdout + served.stderr).includes(String(port))) ?? own[0];
  served.port = listener?.port;

  const pages = new Set<string>();
  for (const each of job.requests) {
    if (!listener || served.exitCode !== undefined) break;
    const { isPage, ...answer } = await send(listener, each);
    served.answers.push(answer);
    if (isPage) pages.add(each.path);
    if (answer.status === undefined) break;
  }
  const origin = `http://${listener?.host === "::1" ? "[::1]" : "127.0.0.1"}:${listener?.port}`;
  const seen = pages.size > 0 && served.exitCode === undefined ? await visit(origin, [...pages], job) : undefined;
  await sleep(timeToFail);
  return { served, visit: seen };
}

function send({ host, port }: Listener, { method, path, body }: TrialRequest): Promise<Answer> {
  const type = /^\s*[[{]/.test(body)
    ? "application/json"
    : /^\w+=/.test(body)
      ? "application/x-www-form-urlencoded"
      : "text/plain";
  const headers = body ? { "content-type": type, "content-length": Buffer.byteLength(body) } : {};
  const sent = `${method} ${path} ${body}`.trim();
  return new Promise((resolve) => {
    const outgoing = request({ host, port, method, path, headers, agent: false, timeout: timeToAnswer }, (response) => {
      const status = response.statusCode ?? 0;
      const isHtml = method === "GET" && status === 200 && /html/.test(response.headers["content-type"] ?? "");
      let text = "";
      // Express labels any text as HTML.
      const end = (): void => resolve({ request: sent, status, text, isPage: isHtml && /<[a-z!]/i.test(text) });
      response.setEncoding("utf8").on("data", (piece: string) => {
        text = (text + piece).slice(0, maxBodyChars);
      });
      response.on("end", end).on("error", ({ message }) => resolve({ request: sent, text: message }));
      // An event stream never ends.
      setTimeout(end, 2000);
    });
    outgoing.on("timeout", () => outgoing.destroy(new Error(`no answer in ${timeToAnswer / 1000} s`)));
    outgoing.on("error", ({ message }) => resolve({ request: sent, text: message })).end(body);
  });
}
