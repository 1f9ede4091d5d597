// Lets a person, or an agent with a shell, answer in place of a model. docs/eval.md describes it.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { formatId, RelayFolder } from "./relay/folder.js";
import { parseReply } from "./relay/reply.js";
import { estimateNote, serve } from "./relay/server.js";

const usage = `Usage: tsx bench/eval/relay.ts serve DIR [--port N]
       tsx bench/eval/relay.ts next DIR [--wait SECONDS]
       tsx bench/eval/relay.ts reply DIR NUMBER [--wait SECONDS] < REPLY`;
// Under the ten minutes that an agent's shell often gives a command.
const options = { port: { type: "string", default: "0" }, wait: { type: "string", default: "540" } } as const;

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [command = "", path, number, ...more] = positionals;
  const isValid = /^(serve|next|reply)$/.test(command) && (command === "reply") === /^\d+$/.test(number ?? "");
  if (!isValid || path === undefined || more.length > 0 || !(Number(values.wait) >= 0)) throw new Error(usage);
  const folder = new RelayFolder(resolve(path));
  if (command === "serve") {
    const { url, config, stop } = await serve(folder, Number(values.port));
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, stop);
    console.log(`The relay is at ${url}. Run with --config ${config}\n${estimateNote}`);
    return;
  }
  if (!existsSync(folder.path)) throw new Error(`There is no folder ${folder.path}. Start "serve" on it first.`);
  if (command === "reply") reply(folder, formatId(Number(number)), await text(process.stdin));
  console.log(await next(folder, Number(values.wait)));
}

function reply(folder: RelayFolder, id: string, given: string): void {
  if (!folder.open.includes(id))
    throw new Error(`Request ${id} is not waiting for a reply. "next" shows which one is.`);
  try {
    parseReply(given, id);
  } catch (error) {
    throw new Error(`Nothing was sent, so reply to ${id} again. ${(error as Error).message}`);
  }
  folder.write(`${id}.reply.txt`, given);
}

async function next(folder: RelayFolder, seconds: number): Promise<string> {
  for (const end = Date.now() + seconds * 1000; ; await sleep(200)) {
    if (folder.has("stopped")) return "STOPPED. The relay has no more requests.";
    const [id] = folder.open;
    if (id !== undefined) return folder.request(id).trimEnd();
    if (Date.now() >= end) return 'NO REQUEST YET. Run "next" to wait further.';
  }
}

try {
  await main();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 2;
}
