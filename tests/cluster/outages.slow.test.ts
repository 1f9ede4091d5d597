import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { until } from "../support/inspector-api.js";
import { role, team } from "../support/teams.js";
import { echoModel, hasValkey, proxyTo, useValkey } from "../support/valkey.js";

describe.runIf(hasValkey)("an outage of Valkey that outlasts the lock", () => {
  const valkey = useValkey();
  const lock = 3;
  const outlast = () => sleep(lock * 1000 + 500);
  const asker = () =>
    team(
      role("Ann", async (ctx) => {
        const first = await ctx.ask("first");
        const [held, flying] = await Promise.all([ctx.ask("held"), ctx.ask("flying")]);
        return [first, held, flying, await ctx.ask("last")].join(" ");
      }),
    );

  /** Each calls `meanwhile` once it has begun. The run's worker is behind `own`, and an idle one behind `other`. */
  const outages = {
    async "a restart"(meanwhile) {
      await valkey.kill();
      await meanwhile();
      await valkey.start();
    },
    async "a restart that its worker hears of last"(meanwhile, { own }) {
      own.cut();
      await outages["a restart"](meanwhile);
      await sleep(500);
      own.restore();
    },
    async "a stall"(meanwhile) {
      valkey.signal("SIGSTOP");
      await meanwhile().finally(() => valkey.signal("SIGCONT"));
    },
    async "dropped connections"(meanwhile, { own, other }) {
      for (const proxy of [own, other]) proxy.cut();
      await meanwhile();
      for (const proxy of [other, own]) proxy.restore();
    },
    async "a slow load after a restart"(meanwhile) {
      const keys = Array.from({ length: 400 }, (_, index) => `ballast:${index}`);
      await Promise.all(keys.map((key) => valkey.redis.set(key, "x")));
      await valkey.kill();
      await Promise.all([valkey.start({ "key-load-delay": 8000 }), meanwhile()]);
    },
    async "a script that keeps it busy"(meanwhile) {
      await valkey.redis.config("SET", "busy-reply-threshold", "50");
      const script = `local till = redis.call("TIME")[1] + ${lock + 2} repeat until redis.call("TIME")[1] + 0 >= till`;
      await Promise.all([valkey.redis.eval(script, 0), sleep(200).then(meanwhile)]);
    },
    async "a lack of memory"(meanwhile) {
      await valkey.redis.config("SET", "maxmemory", "1");
      await meanwhile();
      await valkey.redis.config("SET", "maxmemory", "0");
    },
  };

  test.each(Object.keys(outages))("costs no answer and writes no entry twice: %s", async (outage) => {
    const model = await echoModel();
    const [held, flying] = [model.hold("held"), model.hold("flying")];
    const [own, other] = [await proxyTo(valkey), await proxyTo(valkey)];
    const starts = [];
    const options = { lock, onWarning() {}, onEvent: ({ type }) => type === "runStart" && starts.push(type) };
    const cluster = valkey.client();
    await valkey.serve(asker, { ...options, redis: own.url });
    await cluster.submit({ id: "run", idea: "go" });
    await Promise.all([held.arrived, flying.arrived]);
    await valkey.serve(asker, { ...options, redis: other.url });
    const result = cluster.result("run");

    await outages[outage](() => Promise.all([held.release(), outlast()]), { own, other });
    // Long enough for the idle worker to take the run, if it could.
    await outlast();
    flying.release();

    expect(await result).toMatchObject({ output: "FIRST HELD FLYING LAST", usage: { calls: 4 } });
    expect([model.prompts().sort(), starts.length]).toEqual([["first", "flying", "held", "last"], 1]);
    const numbers = (await valkey.redis.lrange("troupe:troupe:journal:run", 0, -1)).map((entry) => JSON.parse(entry).n);
    expect(numbers).toEqual(numbers.map((_, index) => index + 1));
    await until(async () => expect(await valkey.redis.keys("*run-run*")).toEqual([]));
  });

  test("leaves a run that outlived it able to wait, and to be handed back", async () => {
    const model = await echoModel();
    const [one, two] = [model.hold("one"), model.hold("two")];
    const make = () =>
      team([
        role("Ann", (ctx) => ctx.ask(ctx.history[0].content)),
        role("Cy", (ctx) => ctx.ask("Good?"), { is_human: true, watch: ["AnnWork"] }),
      ]);
    const worker = await valkey.serve(make, { lock: 1, onWarning() {} });
    const cluster = valkey.client();
    for (const id of ["one", "two"]) await cluster.submit({ id, idea: id });
    await Promise.all([one.arrived, two.arrived]);
    await outages["a restart"](() => sleep(1500));
    one.release();
    expect((await cluster.result("one")).reason).toBe("waiting");
    await worker.close();
    await valkey.serve(make);
    expect((await cluster.result("two")).reason).toBe("waiting");
    for (const id of ["one", "two"]) {
      await cluster.answer(id, "Yes");
      expect((await cluster.result(id)).reason).toBe("done");
    }
    expect(model.prompts().sort()).toEqual(["one", "two", "two"]);
  });
});
