// Runs in the sandbox, so it imports only Node's modules and the files of this folder. It reads a job on standard input
// and prints a report. Its child processes end with it.
import { json } from "node:stream/consumers";
import type { Job, Report } from "../probe.js";
import { serveFolder } from "./files.mjs";
import { tryServer } from "./server.mjs";
import { visit } from "./visit.mjs";

async function reportOn(job: Job): Promise<Report> {
  if ("start" in job) return tryServer(job);
  return { visit: await visit(await serveFolder(job.root), job.pages, job) };
}

const report = await reportOn((await json(process.stdin)) as Job);
process.stdout.write(JSON.stringify(report), () => process.exit(0));
