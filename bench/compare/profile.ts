// Where Troupe's time goes in the workloads that have a turn or a node as their unit. docs/benchmarks.md reads it.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import type { Profiler, Runtime } from "node:inspector";
import { SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installPeers } from "./install.js";
import { sample } from "./sample.js";
import { markdownTable } from "./table.js";

const jobs = {
  "Team, in memory": "troupe/team-turns memory",
  "Team, durable": "troupe/team-turns durable",
  "Graph, in memory": "troupe/graph-turns memory",
  "Graph, durable": "troupe/graph-turns durable",
  "Fan-out": "troupe/fan-out durable",
};
const samples = 9;

/** A sample belongs to the first part that matches any frame of its stack, so native code counts for its caller. */
const parts: [string, RegExp][] = [
  ["Garbage collection", /^\(garbage collector\)/],
  ["Waiting for the disk", /^\(idle\)/],
  ["Snapshots, at the start and the end", /^#save .*run\/saver\.js|store\/(atomic-write|snapshot-text)\.js/],
  ["Journal: checksum and `write`", /store\/journal-file\.js/],
  ["Journal: JSON, and scrubbing keys", /^#write .*run\/journal\.js/],
  ["Checking the graph before it runs", /^#check .*graph\/execution\.js/],
  [
    "Copying, comparing and checking results",
    /graph\/node-patches\.js|util\/(json|json-patch|json-match)\.js|\/zod\/|^structuredClone /,
  ],
  ["The workload's own code", /^(say|textFor) /],
  ["Scheduling, steps and `ctx`", /dist\/src\//],
  ["Node and V8: promises, timers and the rest", /^/],
];

const sourceMaps = new Map<string, SourceMap>();

/** The module that a frame's code was in before the build merged it. */
function moduleOf({ url, lineNumber, columnNumber }: Runtime.CallFrame): string {
  if (!url.startsWith("file:") || url.includes("/node_modules/") || !existsSync(new URL(`${url}.map`))) return url;
  const map = sourceMaps.get(url) ?? new SourceMap(JSON.parse(readFileSync(new URL(`${url}.map`), "utf8")));
  sourceMaps.set(url, map);
  const entry = map.findEntry(lineNumber, columnNumber);
  return "originalSource" in entry ? new URL(entry.originalSource, url).href : url;
}

function addTimes({ nodes, samples = [], timeDeltas = [] }: Profiler.Profile, times: number[]): void {
  const partByNode = new Map<number, number>();
  // A profile lists each node after its parent.
  for (const { id, callFrame, children = [] } of nodes) {
    const frame = `${callFrame.functionName} ${moduleOf(callFrame)}`;
    const own = /node:inspector/.test(frame) ? -1 : parts.findIndex(([, pattern]) => pattern.test(frame));
    const part = Math.min(own, partByNode.get(id) ?? own);
    for (const each of [id, ...children]) partByNode.set(each, part);
  }
  samples.forEach((id, at) => {
    const part = partByNode.get(id) ?? -1;
    if (part >= 0) times[part] = (times[part] ?? 0) + (timeDeltas[at + 1] ?? 0);
  });
}

function timeShares(node: string, job: string, file: string): string[] {
  const times = parts.map(() => 0);
  for (let round = 0; round < samples; round++) {
    sample(node, job, { PROFILE_TO: file });
    addTimes(JSON.parse(readFileSync(file, "utf8")), times);
  }
  const total = times.reduce((sum, time) => sum + time);
  return times.map((time) => Math.round((100 * time) / total)).map((share) => (share > 0 ? `${share}%` : ""));
}

const node = installPeers();
const folder = mkdtempSync(join(tmpdir(), "troupe-profile-"));
try {
  const columns = Object.values(jobs).map((job) => timeShares(node, job, join(folder, "last.cpuprofile")));
  const rows = parts.map(([name], at) => [name, ...columns.map((shares) => shares[at] ?? "")]);
  console.log(markdownTable(["Share of the main thread's time", ...Object.keys(jobs)], rows));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
