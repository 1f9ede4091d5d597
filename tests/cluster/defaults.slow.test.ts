import { mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { lastValueFrom, toArray } from "rxjs";
import { Action, Role } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readAnswers, takeAnswer } from "../../src/cluster/answers.js";
import { clusterKey } from "../../src/cluster/cluster.js";
import { deferred } from "../support/graphs.js";
import { until } from "../support/inspector-api.js";
import { delta, event, startStream } from "../support/server.js";
import { role, team, write } from "../support/teams.js";
import { apiKey, echoModel, hasValkey, useValkey } from "../support/valkey.js";

describe.runIf(hasValkey)("on workers", () => {
  const valkey = useValkey();
  const ideaOf = (ctx) => ctx.history[0].content;
  const finish = async (cluster, options) => cluster.result((await cluster.submit(options)).id);
  const person = (ask = (ctx) => ctx.ask("Good?"), options = {}) => role("Cy", ask, { is_human: true, ...options });

  describe("a known id", () => {
    test("goes to one of several ideas that come at once, and the others are refused", async () => {
      const ideas = ["a", "b", "c", "d"];
      const tries = await Promise.allSettled(ideas.map((idea) => valkey.client().submit({ id: "run", idea })));
      const { idea } = await valkey.client().status("run");
      expect(tries.map(({ value, reason }) => value?.idea ?? reason.code)).toEqual(
        ideas.map((each) => (each === idea ? idea : "INVALID_ARGUMENT")),
      );
    });

    test("is refused with another input, and not with the same one in another order", async () => {
      const cluster = valkey.client();
      const first = { id: "run", idea: { a: 1, b: 2 }, send_to: ["Ann", "Bob"], attributes: { c: 3 } };
      await cluster.submit(first);
      const again = await cluster.submit({ ...first, idea: { b: 2, a: 1 }, send_to: ["Bob", "Ann"] });
      expect(again).toMatchObject({ state: "queued", warnings: [] });
      await expect(cluster.submit({ ...first, idea: { a: 1, b: "2" } })).rejects.toThrow("another idea");
      await expect(cluster.submit({ ...first, send_to: "Ann" })).rejects.toThrow("another send_to");
      await expect(cluster.submit({ ...first, attributes: {} })).rejects.toThrow("other attributes");
      expect((await cluster.submit({ ...first, budget: 1 })).warnings[0].message).toContain("keeps the limits");
    });
  });

  describe("a run's folder", () => {
    const scribe = () =>
      team([
        role("Ann", async (ctx) => {
          const found = readdirSync(ctx.workspace);
          await ctx.files.write("note.txt", ideaOf(ctx));
          return `found ${found.length}`;
        }),
        person(undefined, { watch: ["AnnWork"] }),
        role("Bob", (ctx) => ctx.files.read("note.txt"), { watch: ["CyWork"] }),
      ]);

    test("is not shared with the same id in another queue, or with a folder that was there", async () => {
      write("workspace/old/secret.txt", "x");
      const runs = [
        ["one", "run"],
        ["two", "run"],
        ["three", "old"],
      ].map(async ([queue, id]) => {
        await valkey.serve(scribe, { queue });
        const cluster = valkey.client({ queue });
        return { cluster, id, found: (await finish(cluster, { id, idea: queue })).output };
      });
      const seen = [];
      for (const { cluster, id, found } of await Promise.all(runs)) {
        await cluster.answer(id, "Yes");
        const { output, folder } = await cluster.result(id);
        seen.push([found, output, readFileSync(`workspace/${folder}/note.txt`, "utf8")]);
      }
      expect(seen).toEqual(["one", "two", "three"].map((idea) => ["found 0", idea, idea]));
    });

    test("must be there on the worker that carries the run on", async () => {
      const cluster = valkey.client();
      const first = await valkey.serve(scribe, { workspace: "here" });
      await finish(cluster, { id: "run", idea: "tides" });
      await first.close();
      await valkey.serve(scribe, { workspace: "there" });
      await cluster.answer("run", "Yes");
      await expect(cluster.result("run")).rejects.toThrow("does not have their folder");
      mkdirSync("there", { recursive: true });
      renameSync("here/run", "there/run");
      await cluster.resume("run");
      expect(await cluster.result("run")).toMatchObject({ reason: "done", output: "tides" });
    });

    test("leaves nothing behind if it was never made", async () => {
      await valkey.serve(team(role("Ann", () => "ok")));
      await finish(valkey.client(), { idea: "go" });
      await until(() => expect(readdirSync("workspace")).toEqual([]));
    });
  });

  test("runs share no fields of a role or of its actions", async () => {
    class Note extends Action {
      seen = { ideas: [] };
      run(ctx) {
        for (const { ideas } of [this.seen, ctx.role.seen]) ideas.push(ideaOf(ctx));
        return [...this.seen.ideas, ...ctx.role.seen.ideas].join();
      }
    }
    class Keeper extends Role {
      seen = { ideas: [] };
    }
    await valkey.serve(team(new Keeper({ actions: [Note] })));
    for (const idea of ["a", "b"]) expect((await finish(valkey.client(), { idea })).output).toBe(`${idea},${idea}`);
  });

  describe("an answer", () => {
    test("keeps its type on its way through Valkey", async () => {
      const answers = [true, "true", false, "false", 7, "7", "", "null", { approved: false }, '{"approved":false}'];
      const cluster = valkey.client();
      const worker = await valkey.serve(team(person()));
      const waiting = await Promise.all(answers.map(() => finish(cluster, { idea: "go" })));
      await worker.close();
      const connection = await cluster[clusterKey].connection();
      for (const [index, { id, questions }] of waiting.entries()) {
        await expect(cluster.answer(id, null)).rejects.toThrow("The answer is missing");
        await cluster.answer(id, answers[index]);
        await valkey.redis.set(connection.key("lease", id), "token");
        expect(await takeAnswer(connection, id, "token", questions[0].id)).toEqual(answers[index]);
        expect([...(await readAnswers(connection, id)).values()]).toEqual([answers[index]]);
      }
    });

    test("is refused if its question goes in the same moment", async () => {
      const cluster = valkey.client();
      await valkey.serve(team(person(async (ctx) => (await ctx.ask("One?")) + (await ctx.ask("Two?")))));
      const before = await cluster.status((await finish(cluster, { id: "run", idea: "go" })).id);
      await cluster.answer("run", "Yes");
      await cluster.result("run");
      const late = Object.assign(valkey.client(), { status: async () => before });
      await expect(late.answer("run", "No")).rejects.toThrow("no longer asks");
    });

    test("that comes after the team's own human has answered is said to be unused", async () => {
      const [asked, own] = [deferred(), deferred()];
      const human = () => {
        asked.resolve();
        return own.promise;
      };
      await valkey.serve(team(person()), { human });
      const cluster = valkey.client();
      await cluster.submit({ id: "run", idea: "go" });
      await asked.promise;
      await until(() => cluster.answer("run", "Late"));
      own.resolve("First");
      expect(await cluster.result("run")).toMatchObject({
        output: "First",
        warnings: [{ message: expect.stringContaining("was not used") }],
      });
    });

    test("to a question that today's code does not ask is said to be unused", async () => {
      let isChanged = false;
      await valkey.serve(team(person((ctx) => (isChanged ? "No need" : ctx.ask("Good?")))));
      const cluster = valkey.client();
      await finish(cluster, { id: "run", idea: "go" });
      isChanged = true;
      await cluster.answer("run", "Yes");
      const { output, warnings } = await cluster.result("run");
      expect([output, JSON.stringify(warnings)]).toEqual(["No need", expect.stringMatching(/unused|not used/)]);
    });
  });

  test("listeners that throw or reject harm no run and no worker", async () => {
    const printed = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    onTestFinished(() => printed.mockRestore());
    const fail = (what) => () => {
      throw new Error(what);
    };
    const onEvent = async () => fail(`Bad event ${apiKey}`)();
    await echoModel();
    await valkey.serve(team(role("Ann", (ctx) => ctx.ask(ideaOf(ctx)))), { onEvent, onWarning: fail("Bad warning") });
    await valkey.serve(team(role("Ann", () => "ok")), { queue: "other", onEvent });
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "tides" });
    const ended = deferred();
    cluster.events("run").subscribe({ next: fail("Bad subscriber"), complete: ended.resolve });
    await ended.promise;
    await finish(valkey.client({ queue: "other" }), { idea: "go" });
    expect([(await cluster.result("run")).output, (await finish(cluster, { idea: "on" })).output]).toEqual([
      "TIDES",
      "ON",
    ]);
    for (const text of ["Bad warning", "Bad subscriber", "Bad event [redacted]"])
      expect(printed.mock.calls.filter(([line]) => line.includes(text))).toHaveLength(1);
  });

  test("no part of a key is among the events of a reply that breaks off, or that reasoning interrupts", async () => {
    const [start, end] = [apiKey.slice(0, 18), apiKey.slice(18)];
    await echoModel({}, async ({ number }, response) => {
      startStream(response).write(delta(`It is ${start}`));
      await sleep(100);
      if (number === 1) return void response.destroy();
      response.write(event(JSON.stringify({ choices: [{ delta: { reasoning_content: "Hm " } }] })));
      response.end(delta(end, "stop") + event("[DONE]"));
    });
    await valkey.serve(team(role("Ann", (ctx) => ctx.ask("Tell"))));
    const cluster = valkey.client();
    await finish(cluster, { id: "run", idea: "go" });
    const events = await lastValueFrom(cluster.events("run").pipe(toArray()));
    expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["reset", "reasoning"]));
    expect(JSON.stringify(await valkey.dump())).not.toContain(start);
  });

  describe("a budget", () => {
    const { config } = scriptedModel(() => "ok");
    const talker = () =>
      team(
        role("Ann", async (ctx) => {
          for (let count = 0; count < 10; count++) await ctx.ask("More");
        }),
      );
    const callsAfter = async (cluster, options) => {
      await cluster.resume("run", options);
      return (await cluster.result("run")).usage.calls;
    };

    test("keeps the caps that a submit or a resume leaves out, until Infinity lifts them", async () => {
      await valkey.serve(() => talker().invest({ calls: 2 }), { config });
      const cluster = valkey.client();
      expect((await finish(cluster, { id: "run", idea: "go", budget: 100 })).usage.calls).toBe(2);
      expect(await callsAfter(cluster, { budget: { calls: 4 } })).toBe(4);
      expect(await callsAfter(cluster, { budget: { tokens: 1e9, calls: undefined } })).toBe(4);
      expect(await callsAfter(cluster, {})).toBe(4);
      expect(await callsAfter(cluster, { budget: { calls: Infinity } })).toBe(10);
    });

    test.each([undefined, { calls: 8 }, { dollars: 5 }])(
      "stays as it was on a worker that allows %o",
      async (budget) => {
        const cluster = valkey.client();
        const first = await valkey.serve(talker, { config, budget: { calls: 2 } });
        await finish(cluster, { id: "run", idea: "go", budget: { calls: 6 } });
        await first.close();
        await valkey.serve(talker, { config, budget });
        expect(await callsAfter(cluster, {})).toBe(2);
        expect(await callsAfter(cluster, { budget: { calls: 3 } })).toBe(3);
      },
    );

    test("stays as it was under the same invest(), and follows a changed one", async () => {
      let calls = 2;
      await valkey.serve(() => talker().invest({ calls }), { config });
      const cluster = valkey.client();
      await finish(cluster, { id: "run", idea: "go", budget: { calls: 3 } });
      expect(await callsAfter(cluster, {})).toBe(3);
      calls = 5;
      expect(await callsAfter(cluster, {})).toBe(5);
    });

    test("of a graph stays as it was when the run changes hands", async () => {
      const model = await echoModel();
      const held = model.hold("call 1");
      const machine = new StateGraph()
        .addNode("talk", async ({ n }, ctx) => (await ctx.ask(`call ${n}`)) && { n: n + 1 })
        .addEdge("talk", "talk", ({ n }) => n < 9)
        .setEntry("talk");
      const cluster = valkey.client();
      const first = await valkey.serve(machine, { budget: { calls: 3 } });
      await cluster.submit({ id: "run", idea: { n: 0 }, budget: 100 });
      await held.arrived;
      await first.close();
      await valkey.serve(machine);
      expect(await cluster.result("run")).toMatchObject({ reason: "budget", usage: { calls: 3 } });
    });
  });
});
