// Runs in the sandbox, and so imports nothing but Node's own modules and its neighbours.
// It reads a job on standard input and prints a report. What it has started ends with it.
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
