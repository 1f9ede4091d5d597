import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { Cluster, startWorker } from "troupe/cluster";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { troupe } from "./cli.js";
import { deferred } from "./graphs.js";
import { until } from "./inspector-api.js";
import { startServer } from "./server.js";
import { write } from "./teams.js";

/** Where it is required, its absence fails the tests instead of skipping them. */
export const hasValkey = Boolean(process.env.TROUPE_REQUIRE_VALKEY) || !spawnSync("valkey-server", ["--version"]).error;
export const password = "open-sesame-4f9c2b71";
export const apiKey = "sk-stand-in-8d1e6a40c3b7";
export const urlAt = (port) => `redis://:${password}@127.0.0.1:${port}`;

export async function freePort() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** A Valkey for the tests of one file, emptied before each. */
export function useValkey() {
  let folder: string;
  let server: ReturnType<typeof spawn> | undefined;
  const valkey = {
    async start(more = {}) {
      const settings = { bind: "127.0.0.1", port: valkey.port, dir: folder, appendonly: "yes", requirepass: password };
      const child = spawn(
        "valkey-server",
        Object.entries({ ...settings, ...more }).flatMap(([name, value]) => [`--${name}`, `${value}`]),
      );
      await once(child, "spawn");
      server = child;
      let log = "";
      child.stdout.on("data", (text) => {
        log += text;
      });
      await until(() => expect(log).toContain("Ready to accept connections"));
    },
    async kill() {
      const dying = server;
      server = undefined;
      if (dying?.kill("SIGKILL")) await once(dying, "exit");
    },
    signal: (name) => server?.kill(name),
    /** Every key, with its type and all that it holds. */
    async dump(pattern = "*") {
      const { redis } = valkey;
      const read = {
        string: (key) => redis.get(key),
        hash: (key) => redis.hgetall(key),
        list: (key) => redis.lrange(key, 0, -1),
        set: (key) => redis.smembers(key),
        zset: (key) => redis.call("ZRANGE", key, 0, -1, "WITHSCORES"),
        stream: (key) => redis.xrange(key, "-", "+"),
      };
      const keys = {};
      for (const key of (await redis.keys(pattern)).sort()) {
        const type = await redis.type(key);
        if (type !== "none") keys[key] = { type, value: await read[type](key) };
      }
      return keys;
    },
    /** Restores what `dump` gave, from a JSON file. */
    async load(file) {
      const { redis } = valkey;
      const restore = {
        string: (key, value) => redis.set(key, value),
        hash: (key, value) => redis.hset(key, value),
        list: (key, value) => redis.rpush(key, value),
        set: (key, value) => redis.sadd(key, value),
        zset: (key, value) => redis.zadd(key, ...value.toReversed()),
        stream: (key, value) => Promise.all(value.map(([id, fields]) => redis.xadd(key, id, ...fields))),
      };
      for (const [key, { type, value }] of Object.entries(JSON.parse(readFileSync(file, "utf8"))))
        await restore[type](key, value);
    },
    client(options = {}) {
      const cluster = new Cluster({ redis: valkey.url, ...options });
      onTestFinished(() => cluster.close());
      return cluster;
    },
    /** A worker in this process. */
    async serve(servable, options = {}) {
      const worker = await startWorker(servable, { redis: valkey.url, ...options });
      onTestFinished(() => worker.close());
      return worker;
    },
    /** A worker in a process of its own. */
    async worker(flags = ["--lock", "2s"], { file = "team.mjs", url = valkey.url } = {}) {
      const worker = troupe(["worker", file, "--redis", url, ...flags]);
      await until(() => expect(worker.seen.stderr).toContain("Serving"));
      // Wrapped, since awaiting the command itself would wait for its exit.
      return { child: worker.child, seen: worker.seen, exit: () => worker };
    },
    command: (...args) => troupe([...args, "--redis", valkey.url]),
  };
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "troupe-valkey-"));
    valkey.port = await freePort();
    valkey.url = urlAt(valkey.port);
    await valkey.start();
    valkey.redis = new Redis(valkey.url, { maxRetriesPerRequest: null, retryStrategy: () => 50 }).on("error", () => {});
  }, 60_000);
  beforeEach(async () => {
    if (!server) await valkey.start();
    await valkey.redis.config("SET", "maxmemory", "0");
    await valkey.redis.flushall();
  });
  afterAll(async () => {
    valkey.redis?.disconnect();
    await valkey.kill();
    rmSync(folder, { recursive: true, force: true });
  });
  return valkey;
}

/** A TCP proxy to Valkey that can be cut. `dropReplyTo` lets one matching command through and breaks before its reply. */
export async function proxyTo({ port }) {
  const sockets = new Set();
  let isCut = false;
  let shouldDropReply: ((text: string) => boolean) | undefined;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(port, "127.0.0.1");
    let dropsReply = false;
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => [near, far].map((each) => sockets.delete(each.destroy())));
    }
    near.on("data", (data) => {
      if (shouldDropReply?.(String(data))) [dropsReply, shouldDropReply] = [true, undefined];
      far.write(data);
    });
    far.on("data", (data) => (dropsReply ? near.destroy() : near.write(data)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: urlAt(server.address().port),
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    restore() {
      isCut = false;
    },
    dropReplyTo(matches) {
      shouldDropReply = matches;
    },
  };
  onTestFinished(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}

/** A model that repeats its prompt in capitals, named in config2.yaml. `hold` keeps back the next reply to a prompt. */
export async function echoModel(llm = {}, handle = undefined) {
  const holds = new Map();
  const lastOf = ({ body }) => body.messages.at(-1).content;
  const server = await startServer(async (request, response) => {
    const prompt = lastOf(request);
    const held = holds.get(prompt);
    holds.delete(prompt);
    held?.arrived.resolve();
    await held?.released.promise;
    return handle ? handle({ ...request, prompt }, response) : prompt.toUpperCase();
  });
  write("config2.yaml", JSON.stringify(server.config({ api_key: apiKey, input_price: 1, output_price: 1, ...llm })));
  return {
    requests: server.requests,
    prompts: () => server.requests.map(lastOf),
    hold(prompt) {
      const held = { arrived: deferred(), released: deferred() };
      holds.set(prompt, held);
      return { arrived: held.arrived.promise, release: held.released.resolve };
    },
  };
}

/** Writes team.mjs: Ann makes two calls and Bob a third. Some words in the idea make them do more. */
export function writeRelay() {
  write(
    "team.mjs",
    `import { Action, Role, Team } from "troupe";
const die = () => process.kill(process.pid, "SIGKILL");
class Draft extends Action {
  async run(ctx) {
    const idea = ctx.history[0].content;
    if (idea === "restless") await ctx.ask("at " + Math.random());
    if (idea === "restless" || idea === "deadly") die();
    return (await ctx.ask("one " + idea)) + ", " + (await ctx.ask("two " + idea));
  }
}
class Check extends Action {
  async run(ctx) {
    const idea = ctx.history[0].content;
    if (idea === "endless") ctx.publish({ content: "again", send_to: "Bob" });
    return ctx.ask("three " + idea + (idea === "endless" ? " " + ctx.round : ""));
  }
}
class Sign extends Action {
  async run(ctx) {
    if (ctx.history[0].content.startsWith("ask")) return ctx.ask("Sign it?");
  }
}
export default new Team().hire([
  new Role({ name: "Ann", actions: [Draft] }),
  new Role({ name: "Bob", actions: [Check], watch: [Draft] }),
  new Role({ name: "Cy", actions: [Sign], watch: [Check], is_human: true }),
]);
`,
  );
}

export const relayed = (idea) => [idea, `ONE ${idea}, TWO ${idea}`.toUpperCase(), `THREE ${idea}`.toUpperCase()];
