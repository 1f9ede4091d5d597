// The memory of `troupe serve` with 1,000 open streams, and the time that it adds before the first token.
// docs/serving.md holds the figures. The model is a stand-in on loopback, in this process.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { report } from "./report.js";

const [streams, tokens, warmUp, samples] = [1000, 100, 100, 200];
const checkout = fileURLToPath(new URL("..", import.meta.url));
const team = `
import { Action, Role } from "troupe";
export default () => new Role({ name: "Sam", actions: [new Action({ name: "Reply", instruction: "Help the customer." })] });
export const serveOptions = { authenticate: ({ headers }) => ({ user: headers.get("x-user") }) };
`;

const token = (finish_reason: string | null = null): string =>
  `data: ${JSON.stringify({ choices: [{ delta: { content: "word " }, finish_reason }] })}\n\n`;
const lastToken = `${token("stop")}data: [DONE]\n\n`;
/** If it is set, the model leaves its answers open after their first token. */
let held: ServerResponse[] | undefined;
const model = createServer(async (incoming, response) => {
  await incoming.toArray();
  response.writeHead(200, { "content-type": "text/event-stream" }).write(token());
  if (held) held.push(response);
  else setTimeout(() => response.end(lastToken), 10);
});
await once(model.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
const modelUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;

/** Reads a whole stream. Gives the milliseconds until its first token, and how many it had. */
async function post(url: string, user: string, body: object): Promise<{ first: number; count: number }> {
  const began = performance.now();
  const sent = request(url, { method: "POST", headers: { "content-type": "application/json", "x-user": user } });
  const [response] = (await once(sent.end(JSON.stringify(body)), "response")) as [IncomingMessage];
  let [text, first] = ["", Number.NaN];
  for await (const chunk of response) {
    text += chunk;
    if (Number.isNaN(first) && text.includes("word")) first = performance.now() - began;
  }
  if (Number.isNaN(first) || text.includes('"error"')) throw new Error(`A stream failed: ${text.slice(-300)}`);
  return { first, count: text.split("word").length - 1 };
}

async function medianFirstToken(send: (index: number) => ReturnType<typeof post>): Promise<number> {
  const times: number[] = [];
  for (let index = 0; index < warmUp + samples; index++) {
    times.push((await send(index)).first);
    await sleep(5);
  }
  return times.slice(warmUp).sort((a, b) => a - b)[samples / 2] as number;
}

/** The highest resident memory so far. Without /proc, the present one. */
function megabytesOf(pid: number): number {
  const status = `/proc/${pid}/status`;
  const kilobytes = existsSync(status)
    ? /VmHWM:\s*(\d+)/.exec(readFileSync(status, "utf8"))?.[1]
    : execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" });
  return (Number(kilobytes) * 1024) / 1e6;
}

const folder = mkdtempSync(join(tmpdir(), "troupe-bench-"));
mkdirSync(join(folder, "node_modules"));
symlinkSync(checkout, join(folder, "node_modules/troupe"), "junction");
writeFileSync(join(folder, "team.mjs"), team);
const llm = {
  api_type: "openai",
  base_url: modelUrl,
  model: "stand-in",
  api_key: "none",
  input_price: 1,
  output_price: 5,
};
const config = join(folder, "config2.yaml");
writeFileSync(config, JSON.stringify({ llm }));
const server = spawn(process.execPath, [join(checkout, "dist/cli/main.js"), "serve", "team.mjs", "--port", "0"], {
  cwd: folder,
  env: { ...process.env, TROUPE_CONFIG: config, TROUPE_STORE: "", TROUPE_TOKEN: undefined },
  stdio: ["ignore", "pipe", "inherit"],
});

try {
  const url = `${String((await once(server.stdout, "data"))[0]).trim()}/api/chat`;
  const say = (id: string, index: number): ReturnType<typeof post> =>
    post(url, id, {
      id,
      messages: [{ id: `m${index}`, role: "user", parts: [{ type: "text", text: "Where is my order?" }] }],
    });

  const direct = await medianFirstToken(() => post(`${modelUrl}/chat/completions`, "", {}));
  const fresh = await medianFirstToken((index) => say(`new-${index}`, 0));
  const continued = await medianFirstToken((index) => say(`new-${index % 50}`, index + 1));
  report("added before the first token, in a new thread", fresh - direct, " ms", 10);
  report("added before the first token, in a continued thread", continued - direct, " ms", 10);

  const answers: ServerResponse[] = [];
  held = answers;
  const all = Promise.all(Array.from({ length: streams }, (_, index) => say(`user-${index}`, 0)));
  while (answers.length < streams) await Promise.race([all, sleep(50)]);
  for (let sent = 2; sent < tokens; sent++) {
    for (const answer of answers) answer.write(token());
    await sleep(50);
  }
  for (const answer of answers) answer.end(lastToken);
  if ((await all).some(({ count }) => count !== tokens)) throw new Error("A stream has lost tokens.");
  report(`peak memory with ${streams} streams at once`, megabytesOf(server.pid as number), " MB", 400);
} finally {
  server.kill("SIGKILL");
  model.close().closeAllConnections();
  await once(server, "close");
  rmSync(folder, { recursive: true, force: true });
}
