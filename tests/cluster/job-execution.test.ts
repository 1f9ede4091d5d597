import { existsSync } from "node:fs";
import { StateGraph } from "troupe/graph";
import { describe, expect, test } from "vitest";
import { JobExecution } from "../../src/cluster/job-execution.js";
import { Secrets } from "../../src/util/secrets.js";
import { startServer } from "../support/server.js";
import { role, team } from "../support/teams.js";

/** A connection that grants every script and records it. The scripts themselves are tested on a real Valkey. */
function recordingConnection(input, settings, limiterReply) {
  const calls = [];
  const hash = {
    state: "running",
    submitted: "1000",
    input: JSON.stringify(input),
    settings: JSON.stringify(settings),
  };
  const replies = {
    claim: () => Object.entries(hash).flat(),
    open: () => 1,
    release: ([, reason]) => (reason ? "stopped" : "queued"),
  };
  return {
    argsOf: (name) => calls.flatMap(([script, args]) => (script === name ? [args] : [])),
    queue: { name: "troupe" },
    redis: { exists: async () => 0, hgetall: async () => ({}) },
    key: (kind, id) => `${kind}:${id}`,
    send: (command) => command(),
    async runScript(script, _id, args) {
      calls.push([script, args]);
      return replies[script]?.(args) ?? null;
    },
    async runLimiterScript(script, _endpoint, args) {
      calls.push([script, args]);
      return limiterReply;
    },
  };
}

async function executeJob(servable, { idea = "go", settings = {}, budget, limiterReply = 0 } = {}) {
  const server = await startServer(() => "a reply");
  const connection = recordingConnection({ idea }, settings, limiterReply);
  const options = { config: server.config({ max_concurrency: 1 }), budget };
  const { signal: closing } = new AbortController();
  const worker = { connection, lockDuration: 8000, secrets: new Secrets(), servable, options, keep: 0, closing };
  const result = await new JobExecution(worker, "job-1").execute();
  const lastReport = connection.argsOf("report").at(-1);
  const outcome = lastReport.includes("outcome")
    ? JSON.parse(lastReport[lastReport.indexOf("outcome") + 1])
    : undefined;
  return { result, outcome, reason: connection.argsOf("release")[0][1], requests: server.requests, ...connection };
}

const makeTeam = () => team(role("Ann", async (ctx) => `${await ctx.ask("One?")}, ${await ctx.ask("Two?")}`));
const makeGraph = () =>
  new StateGraph().addNode("ask", async (_, ctx) => ({ text: await ctx.ask("One?") })).setEntry("ask");

describe.each([
  ["a team", makeTeam, "go", "a reply, a reply"],
  ["a graph", makeGraph, {}, { text: "a reply" }],
])("a job for %s", (_, servable, idea, output) => {
  test("saves the run in Valkey under its id, and sends each call through the shared rate limiter", async () => {
    const { result, reason, outcome, requests, argsOf } = await executeJob(servable, { idea });
    expect([result, reason, outcome.output]).toEqual(["stopped", "done", output]);
    const snapshot = JSON.parse(argsOf("saveSnapshot").at(-1)[1]);
    expect([snapshot.run.id, snapshot.run.status, existsSync("storage")]).toEqual(["job-1", "done", false]);
    expect(argsOf("append").flatMap((args) => args.slice(2))).toHaveLength(snapshot.run.entries);
    expect([argsOf("enter").length, argsOf("leave").length]).toEqual([requests.length, requests.length]);
  });

  test("makes no call once its lease is lost", async () => {
    const { requests, outcome } = await executeJob(servable, { idea, limiterReply: "lost" });
    expect([requests, outcome]).toEqual([[], undefined]);
  });
});

test("a submitted budget is lowered to the worker's, with a warning", async () => {
  const { reason, outcome, requests } = await executeJob(makeTeam, {
    settings: { budget: { calls: 5 } },
    budget: { calls: 1 },
  });
  expect([reason, requests.length, outcome.warnings[0].code]).toEqual(["budget", 1, "CONFIG"]);
});

test("a limit that a team does not take fails the run, and is named", async () => {
  const { reason, outcome } = await executeJob(makeTeam, { settings: { maxSteps: 3 } });
  expect([reason, outcome.refused, outcome.error.code]).toEqual(["failed", ["maxSteps"], "INVALID_ARGUMENT"]);
});
