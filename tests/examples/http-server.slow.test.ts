import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout, tsx } from "../support/cli.js";
import { deferred } from "../support/graphs.js";
import { sendJson, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const isRevision = ({ prompt }) => prompt.includes("Write the draft again");
const echo = (request) => `${isRevision(request) ? "final" : "draft"} for ${request.prompt.match(/user-\d+/g)?.[0]}`;

async function startModel(handle = echo) {
  const model = await startServer(handle);
  write("config2.yaml", JSON.stringify(model.config({ input_price: 1, output_price: 1 })));
  return model;
}

async function startExample(env = {}) {
  const running = tsx([join(checkout, "examples/http-server.ts")], { env: { PORT: "0", ...env } });
  await Promise.race([once(running.child.stdout, "data"), running.then(({ stderr }) => Promise.reject(stderr))]);
  const url = running.seen.stdout.trim();
  async function post(path, body = {}, type = "application/json") {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const response = await fetch(url + path, { method: "POST", headers: { "content-type": type }, body: text });
    return { status: response.status, ...(await response.json()) };
  }
  async function follow(id) {
    const { body } = await fetch(`${url}/runs/${id}/events`);
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    const events = [];
    let rest = "";
    /** Reads on to the first event of this name, or with none to the end. */
    async function until(name) {
      while (!events.some((event) => event.name === name)) {
        const { value, done } = await reader.read();
        if (done) break;
        const blocks = (rest + value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(block);
          events.push({ name, ...JSON.parse(data) });
        }
      }
      return name ? events.find((event) => event.name === name) : events.at(-1);
    }
    return { events, until, leave: () => reader.cancel() };
  }
  /** Starts a run, and follows it to its question. */
  async function ask(idea) {
    const { id } = await post("/runs", { idea });
    const stream = await follow(id);
    const { questionId } = await stream.until("question");
    return { id, stream, questionId };
  }
  return { running, url, post, follow, ask };
}

test("users at once each answer their own question, and see only their own events", async () => {
  await startModel();
  const { running, post, follow, ask } = await startExample();
  const users = await Promise.all([0, 1, 2, 3, 4].map((n) => ask(`A poem for user-${n}`)));
  const stray = await post(`/runs/${users[0].id}/answer`, { questionId: users[1].questionId, answer: "x" });
  expect(stray.status).toBe(400);

  await Promise.all(
    users.map(async ({ id, stream, questionId }, n) => {
      await post(`/runs/${id}/answer`, { questionId, answer: `Shorter, says user-${n}` });
      const result = await stream.until();
      expect(result).toMatchObject({
        name: "result",
        reason: "done",
        output: `final for user-${n}`,
        usage: { calls: 2 },
      });
      const named = (name) => stream.events.filter((event) => event.name === name);
      expect(named("message").map(({ content }) => content)).toEqual([
        `A poem for user-${n}`,
        `draft for user-${n}`,
        `Shorter, says user-${n}`,
        `final for user-${n}`,
      ]);
      expect(
        named("token")
          .map(({ text }) => text)
          .join(""),
      ).toContain(`final for user-${n}`);
      const everything = JSON.stringify(stream.events);
      expect([...new Set(everything.match(/user-\d/g))]).toEqual([`user-${n}`]);
      expect(everything).not.toContain(process.cwd());
      expect(await (await follow(id)).until()).toEqual(result);
      expect(existsSync(`storage/runs/${id}/team.json`)).toBe(true);
    }),
  );
  expect([readdirSync("storage/runs").length, running.seen.stderr]).toEqual([5, ""]);
});

test("a run that a restart interrupts is resumed, and only the call in flight is made again", async () => {
  const inFlight = deferred();
  const model = await startModel((request) => (request.number === 2 ? inFlight.resolve() : echo(request)));
  const first = await startExample();
  const { id, stream, questionId } = await first.ask("user-1");
  await stream.leave();
  await first.post(`/runs/${id}/answer`, { questionId, answer: "Shorter" });
  await inFlight.promise;
  first.running.child.kill("SIGKILL");
  await first.running;

  const { url, post, follow } = await startExample();
  expect((await fetch(`${url}/runs/${id}/events`)).status).toBe(409);
  await Promise.all([post(`/runs/${id}/resume`), post(`/runs/${id}/resume`)]);
  expect(await (await follow(id)).until()).toMatchObject({ reason: "done", output: "final for user-1" });
  expect(model.requests.map(isRevision)).toEqual([false, true, true]);
});

test("a run that is cancelled frees its place, and can be resumed", async () => {
  const model = await startModel();
  const { post, follow, ask } = await startExample({ MAX_RUNS: "1" });
  const { id, stream, questionId } = await ask("user-1");
  expect((await post("/runs", { idea: "user-2" })).status).toBe(503);
  await post(`/runs/${id}/cancel`);
  expect(await stream.until()).toMatchObject({ name: "result", reason: "aborted" });
  expect((await post(`/runs/${id}/cancel`)).status).toBe(409);
  expect((await post(`/runs/${id}/answer`, { questionId, answer: "Shorter" })).status).toBe(202);
  expect([(await (await follow(id)).until()).reason, model.requests.length]).toEqual(["done", 2]);
});

test("a user who does not answer frees their place, and may answer later", async () => {
  await startModel();
  const { post, follow } = await startExample({ MAX_RUNS: "1", WAIT_SECONDS: "0" });
  const run = async (path, body) => {
    const { id } = await post(path, body);
    return { id, ...(await (await follow(id)).until()) };
  };
  const { id, reason, questions } = await run("/runs", { idea: "user-1" });
  expect([reason, (await run("/runs", { idea: "user-2" })).reason]).toEqual(["waiting", "waiting"]);
  expect((await run(`/runs/${id}/answer`, { questionId: questions[0].id, answer: "x" })).output).toBe(
    "final for user-1",
  );
});

test("a client that stops reading or leaves holds nobody up, and its tokens do not pile up", async () => {
  const [connected, tokens] = [deferred(), 60_000];
  await startModel(async () => {
    await connected.promise;
    // Far more events than a socket has room for.
    return "a ".repeat(tokens);
  });
  const { running, url, post, follow } = await startExample({ WAIT_SECONDS: "0" });
  const { id } = await post("/runs", { idea: "user-1" });
  const [stalled] = await once(get(`${url}/runs/${id}/events`), "response");
  await (await follow(id)).leave();
  const reader = await follow(id);
  connected.resolve();
  expect(await reader.until()).toMatchObject({ name: "result", reason: "waiting" });
  const late = Buffer.concat(await stalled.toArray()).toString();
  expect(late.match(/^event: token$/gm).length).toBeLessThan(tokens);
  expect(late).toContain('event: result\ndata: {"reason":"waiting"');
  expect(running.seen.stderr).toBe("");
});

test("bad requests are refused, and a failed run tells its user only the code", async () => {
  const model = await startModel((_, response) => sendJson(response, 401, { error: { message: "private detail" } }));
  const { url, post, follow } = await startExample();
  const replies = await Promise.all([
    post("/runs", { idea: " " }),
    post("/runs", { idea: "x", budget: 100 }),
    post("/runs", "{"),
    post("/runs", { idea: "x".repeat(20_000) }),
    post("/runs", { idea: "x" }, "text/plain"),
    post(`/runs/${randomUUID()}/resume`),
    post("/runs/..%2F..%2Fstorage/resume"),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([400, 400, 400, 413, 415, 404, 404]);
  const [misnamed] = await once(get(`${url}/runs`, { headers: { host: "other.invalid" } }), "response");
  expect([misnamed.statusCode, model.requests, existsSync("storage")]).toEqual([403, [], false]);

  const stream = await follow((await post("/runs", { idea: "x" })).id);
  expect(await stream.until()).toMatchObject({ reason: "failed", error: expect.stringMatching(/^[A-Z_]+$/) });
  expect(JSON.stringify(stream.events)).not.toContain("private detail");
});
