import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, describe, expect, test } from "vitest";
import { clusterKey } from "../../src/cluster/cluster.js";
import { node } from "../support/cli.js";
import { until } from "../support/inspector-api.js";
import { sendJson } from "../support/server.js";
import { contents, write } from "../support/teams.js";
import { echoModel, hasValkey, password, proxyTo, relayed, useValkey, writeRelay } from "../support/valkey.js";

describe.runIf(hasValkey)("workers in processes of their own", () => {
  const valkey = useValkey();
  beforeEach(writeRelay);
  const historyOf = async (cluster, id) => contents((await cluster.result(id)).history);
  const says = ({ seen }, text) => until(() => expect(seen.stderr).toContain(text));
  const eachOnce = ["one tides", "two tides", "three tides"];
  const secondTwice = ["one tides", "two tides", "two tides", "three tides"];

  /** A run whose first call is recorded, and whose second is in flight. */
  async function midway(flags = undefined, options = {}) {
    const model = await echoModel();
    const held = model.hold("two tides");
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "tides" });
    const worker = await valkey.worker(flags, options);
    await held.arrived;
    return { model, held, cluster, worker };
  }

  test("after SIGKILL, under the defaults, another carries the run on within 15 seconds", async () => {
    const { model, cluster, worker } = await midway([]);
    await valkey.worker([]);
    worker.child.kill("SIGKILL");
    const { history, usage } = await cluster.result("run", { signal: AbortSignal.timeout(15_000) });
    expect([contents(history), usage.calls, model.prompts()]).toEqual([relayed("tides"), 3, secondTwice]);
  });

  test("SIGTERM hands the run back without waiting for the call or the lock", async () => {
    const { model, cluster, worker } = await midway(["--lock", "1h"]);
    const ends = [];
    const following = cluster.events("run").forEach((event) => {
      if (event.type === "runEnd") ends.push(event.reason);
    });
    worker.child.kill("SIGTERM");
    expect((await worker.exit()).code).toBe(0);
    expect((await cluster.status("run")).state).toBe("queued");
    await valkey.worker();
    await following;
    expect([await historyOf(cluster, "run"), model.prompts(), ends]).toEqual([relayed("tides"), secondTwice, ["done"]]);
  });

  test("one that wakes from SIGSTOP writes nothing and makes no further call", async () => {
    const { model, held, cluster, worker } = await midway();
    worker.child.kill("SIGSTOP");
    const last = model.hold("three tides");
    held.release();
    await valkey.worker(["--lock", "1h"]);
    await last.arrived;
    await until(async () => expect((await cluster.status("run")).usage.calls).toBe(2));
    const written = async () => [await valkey.dump("troupe:*:journal:run"), await valkey.dump("troupe:*:snapshot:run")];
    const before = await written();
    worker.child.kill("SIGCONT");
    await says(worker, "lost its lock on the run run");
    expect([await written(), (await cluster.status("run")).state]).toEqual([before, "running"]);
    last.release();
    expect([await historyOf(cluster, "run"), model.prompts()]).toEqual([relayed("tides"), secondTwice]);
  });

  test("one that wakes from SIGSTOP keeps a run that nobody has taken", async () => {
    const { model, held, cluster, worker } = await midway(["--lock", "1s"]);
    worker.child.kill("SIGSTOP");
    held.release();
    await until(async () => expect((await cluster.status("run")).state).toBe("queued"));
    worker.child.kill("SIGCONT");
    expect([await historyOf(cluster, "run"), model.prompts()]).toEqual([relayed("tides"), eachOnce]);
  });

  test("one that is cut off loses its run, changes nothing when it is back, and serves again", async () => {
    const proxy = await proxyTo(valkey);
    const { model, held, cluster, worker } = await midway(undefined, proxy);
    proxy.cut();
    held.release();
    const other = await valkey.worker();
    expect(await historyOf(cluster, "run")).toEqual(relayed("tides"));
    other.child.kill("SIGTERM");
    await other.exit();
    const before = await valkey.dump("troupe:*:run");
    proxy.restore();
    await says(worker, "lost its lock");
    expect([await valkey.dump("troupe:*:run"), model.prompts()]).toEqual([before, secondTwice]);
    await cluster.submit({ id: "next", idea: "waves" });
    expect(await historyOf(cluster, "next")).toEqual(relayed("waves"));
    expect(worker.seen.stderr).toMatch(/connection to redis:\S+ is lost.*is back/s);
    expect(worker.seen.stderr).not.toContain(password);
  });

  test("a short restart of Valkey costs no call", async () => {
    const { model, held, cluster } = await midway(["--lock", "1m"]);
    const history = historyOf(cluster, "run");
    await valkey.kill();
    held.release();
    await valkey.start();
    expect([await history, model.prompts()]).toEqual([relayed("tides"), eachOnce]);
  });

  test("a restart that outlasts the lock costs no call either, and spares a waiting run", async () => {
    const { model, held, cluster } = await midway();
    await cluster.submit({ id: "waits", idea: "ask Cy" });
    await cluster.result("waits");
    const history = historyOf(cluster, "run");
    await valkey.kill();
    held.release();
    await sleep(2200);
    await valkey.start();
    expect(await history).toEqual(relayed("tides"));
    await cluster.answer("waits", "Signed");
    expect(await historyOf(cluster, "waits")).toEqual([...relayed("ask Cy"), "Signed"]);
    expect(model.prompts().filter((prompt) => prompt.includes("tides"))).toEqual(eachOnce);
  });

  test("a full Valkey refuses new runs with the remedy, and the others go on once there is room", async () => {
    const { model, held, cluster, worker } = await midway();
    await valkey.redis.config("SET", "maxmemory", "1");
    await expect(cluster.submit({ id: "more", idea: "waves" })).rejects.toThrow("Give it more memory");
    held.release();
    // BullMQ may meet the limit before the run does, so its own complaint is not enough.
    await says(worker, "Give it more memory");
    await valkey.redis.config("SET", "maxmemory", "0");
    expect([await historyOf(cluster, "run"), model.prompts()]).toEqual([relayed("tides"), eachOnce]);
    expect((await cluster.list()).map(({ id }) => id)).toEqual(["run"]);
  });

  /** Starts a worker again whenever it dies, until `work` has settled. Gives how often it died. */
  async function deathsDuring(work) {
    const over = work.then(() => "over");
    for (let deaths = 0; ; deaths++) {
      const worker = valkey.command("worker", "team.mjs", "--lock", "1s");
      if ((await Promise.race([worker, over])) === "over") return deaths;
    }
  }

  test("a run that keeps killing workers fails with the reason, and those that died with it four times finish", async () => {
    let isSafe = false;
    const cluster = valkey.client();
    // Until the guilty one has had its last try, the others finish no step and so die with it.
    await echoModel({}, async ({ prompt }) => {
      await until(async () => {
        isSafe ||= Number(await valkey.redis.hget("troupe:troupe:run:deadly", "crashes")) >= 4;
        expect(isSafe).toBe(true);
      });
      return prompt.toUpperCase();
    });
    for (const id of ["tides", "deadly", "waves"]) await cluster.submit({ id, idea: id });
    const ends = Promise.all([
      cluster.result("deadly").catch((error) => error),
      historyOf(cluster, "tides"),
      historyOf(cluster, "waves"),
    ]);
    expect(await deathsDuring(ends)).toBe(5);
    expect(await ends).toMatchObject([
      { code: "WORKER_LOST", message: expect.stringContaining("lost its worker 5 times") },
      relayed("tides"),
      relayed("waves"),
    ]);
  });

  test("so does one that pays for a new call before each crash", async () => {
    const model = await echoModel();
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "restless" });
    // As if most of its tries lay behind it.
    await valkey.redis.hset("troupe:troupe:run:run", "restarts", 8);
    const end = cluster.result("run").catch((error) => error);
    expect(await deathsDuring(end)).toBe(2);
    expect([(await end).code, model.requests.length]).toEqual(["WORKER_LOST", 2]);
    expect((await end).message).toContain("10 times");
  });

  test("the rounds of a resume are counted once, though its worker is killed", async () => {
    const model = await echoModel();
    const cluster = valkey.client();
    const [worker] = await Promise.all([valkey.worker(), cluster.submit({ id: "run", idea: "endless", n_round: 2 })]);
    expect((await cluster.result("run")).reason).toBe("limit");
    const held = model.hold("three endless 4");
    await cluster.resume("run", { n_round: 3 });
    await held.arrived;
    worker.child.kill("SIGKILL");
    await valkey.worker();
    expect((await cluster.result("run")).reason).toBe("limit");
    expect(model.prompts().slice(2)).toEqual([2, 3, 4, 4, 5].map((round) => `three endless ${round}`));
  });

  test("a run whose worker has died can be cancelled with no worker there", async () => {
    const { cluster, worker } = await midway(["--lock", "1s"]);
    worker.child.kill("SIGKILL");
    expect(await cluster.cancel("run")).toMatchObject({ state: "stopped", reason: "aborted" });
  });

  test("a run goes ahead though its submitter is cut off right after saving it", async () => {
    await echoModel();
    const proxy = await proxyTo(valkey);
    await valkey.worker();
    const lost = valkey.client({ redis: proxy.url });
    await lost.list();
    proxy.dropReplyTo((text) => text.includes("tides"));
    const { redis } = await lost[clusterKey].connection();
    redis.once("close", proxy.cut);
    const submitting = lost.submit({ id: "run", idea: "tides" }).catch((error) => error);
    await until(() => expect(redis.status).not.toBe("ready"));
    await lost.close();
    expect((await submitting).code).toBe("ABORTED");
    expect(await historyOf(valkey.client(), "run")).toEqual(relayed("tides"));
  });

  describe("share an endpoint's", () => {
    /** One run on each of two workers. */
    async function twoRuns() {
      const flags = ["--concurrency", "1"];
      const workers = await Promise.all([valkey.worker(flags), valkey.worker(flags)]);
      const cluster = valkey.client();
      for (const id of ["tides", "waves"]) await cluster.submit({ id, idea: id });
      for (const id of ["tides", "waves"]) expect(await historyOf(cluster, id)).toEqual(relayed(id));
      for (const { seen } of workers) expect(seen.stderr).toContain("taken");
    }

    test("requests_per_minute", async () => {
      const { requests } = await echoModel({ requests_per_minute: 120 });
      await twoRuns();
      // Apart, they would need half as long. The slack is for a first request that was slow to arrive.
      expect(requests.at(-1).at - requests[0].at).toBeGreaterThan(1800);
    });

    test("max_concurrency", async () => {
      let [now, most] = [0, 0];
      await echoModel({ max_concurrency: 1 }, async ({ prompt }) => {
        most = Math.max(most, ++now);
        await sleep(200);
        now--;
        return prompt.toUpperCase();
      });
      await twoRuns();
      expect(most).toBe(1);
    });

    test("hold-off after a 429", async () => {
      const { requests } = await echoModel({ max_concurrency: 1 }, ({ number, prompt }, response) =>
        number > 1 ? prompt.toUpperCase() : sendJson(response, 429, { error: "Slow down" }, { "retry-after": "2" }),
      );
      await twoRuns();
      expect(requests[1].at - requests[0].at).toBeGreaterThan(1950);
    });
  });

  test.each(["there", "away", "full"])(
    "a script that closes its Cluster and Worker exits while Valkey is %s",
    async (where) => {
      const model = await echoModel();
      const held = model.hold("two waves");
      const proxy = await proxyTo(valkey);
      write(
        "script.mjs",
        `import { once } from "node:events";
      import { Cluster, startWorker } from "troupe/cluster";
      import team from "./team.mjs";
      const redis = process.argv[2];
      const [cluster, worker] = [new Cluster({ redis }), await startWorker(team, { redis, lock: 2 })];
      console.log((await cluster.result((await cluster.submit({ idea: "tides" })).id)).output);
      const unfinished = cluster.result((await cluster.submit({ idea: "waves" })).id).catch((error) => error.code);
      await once(process.stdin.resume(), "end");
      await Promise.all([worker.close(), cluster.close()]);
      console.log(await unfinished);`,
      );
      const script = node(["script.mjs", proxy.url]);
      await held.arrived;
      if (where === "away") {
        proxy.cut();
        await says(script, "is lost");
      }
      if (where === "full") await valkey.redis.config("SET", "maxmemory", "1");
      script.child.stdin.end();
      expect(await script).toMatchObject({ code: 0, stdout: "THREE TIDES\nABORTED\n" });
    },
  );
});
