import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lastValueFrom, toArray } from "rxjs";
import { Action, Role, Team } from "troupe";
import { Cluster, startWorker } from "troupe/cluster";
import { Agent, Graph, StateGraph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { clusterKey } from "../../src/cluster/cluster.js";
import { deferred, fieldModel } from "../support/graphs.js";
import { until } from "../support/inspector-api.js";
import { delta, event, startStream } from "../support/server.js";
import { contents, role, team } from "../support/teams.js";
import { toolOf } from "../support/tools.js";
import { apiKey, echoModel, hasValkey, password, proxyTo, useValkey } from "../support/valkey.js";

describe.runIf(hasValkey)("a cluster", () => {
  const valkey = useValkey();
  const ideaOf = (ctx) => ctx.history[0].content;
  const parrot = () => team(role("Ann", (ctx) => ctx.ask(ideaOf(ctx))));
  const person = (name, options = {}) => role(name, (ctx) => ctx.ask(`${name}?`, options), { is_human: true });
  const finish = async (cluster, options) => cluster.result((await cluster.submit(options)).id);
  const noKeyOf = (id) => until(async () => expect(await valkey.redis.keys(`*${id}*`)).toEqual([]));
  async function serving(servable, options = {}) {
    await valkey.serve(servable, options);
    return valkey.client();
  }

  describe("serves", () => {
    const keeper = () =>
      new Team().hire(
        role("Ann", async (ctx) => {
          ctx.role.state.ideas = [...(ctx.role.state.ideas ?? []), ideaOf(ctx)];
          await ctx.files.write("idea.txt", ideaOf(ctx));
          return JSON.stringify([ctx.role.state.ideas, contents(ctx.role.memory.get())]);
        }),
      );

    test.each([
      ["an instance", keeper],
      ["a function", () => keeper],
      ["a single role", () => keeper().roles[0]],
      [
        "a function that hires the same role",
        (roles = keeper().roles) =>
          () =>
            new Team().hire(roles),
      ],
    ])("a team as %s, whose runs share no memory, state or workspace", async (_, make) => {
      const cluster = await serving(make(), { concurrency: 2 });
      const ids = ["a", "b", "c"];
      const results = await Promise.all(ids.map((id) => finish(cluster, { id, idea: id })));
      expect(results.map(({ output }) => JSON.parse(output))).toEqual(ids.map((id) => [[id], [id]]));
      expect(ids.map((id) => readFileSync(`workspace/${id}/idea.txt`, "utf8"))).toEqual(ids);
    });

    test("a team that is copied, whose subscribers get the events of its runs", async () => {
      const [shared, heard] = [role("Ann", () => "hi"), []];
      const cluster = await serving(() => {
        const own = team(shared);
        own.messages$.subscribe(({ content }) => heard.push(content));
        own.events$.subscribe(({ type, run }) => type === "runEnd" && heard.push(run));
        return own;
      });
      await finish(cluster, { id: "run", idea: "go" });
      expect(heard).toEqual(["go", "hi", "run"]);
    });

    test("no function whose team would have to be copied and cannot be", async () => {
      const shared = role("Ann", () => "hi");
      const make = () => {
        const own = team(shared);
        own.env.publish("House rules");
        return own;
      };
      await expect(valkey.serve(make)).rejects.toThrow("and new roles");
    });

    test("a Graph", async () => {
      const graph = new Graph({ name: "pair" });
      const lead = graph.addNode(new Agent({ name: "lead", instructions: "Lead.", promptTemplate: "{demand}" }));
      graph.edgeFromEntry(lead, { demand: "What is wanted" });
      graph.edgeToExit(lead, { guidance: "How to go about it" });
      const cluster = await serving(graph, { config: fieldModel().config });
      const { output, attributes } = await finish(cluster, {
        id: "run",
        idea: { demand: "Tides" },
        attributes: { score: 7 },
      });
      expect([output, attributes]).toEqual([{ guidance: "guidance#1" }, { score: 7 }]);
      expect((await cluster.status("run")).name).toBe("pair");
    });

    test("a StateGraph, which stops at its limit and is resumed", async () => {
      let executions = 0;
      const machine = new StateGraph()
        .addNode("count", ({ n }) => ({ n: n + 1, executions: ++executions }))
        .addEdge("count", "count", ({ n }) => n < 5)
        .setEntry("count");
      const cluster = await serving(machine);
      await expect(finish(cluster, { id: "run", idea: { n: 0 }, maxSteps: 2 })).rejects.toMatchObject({
        code: "STEP_LIMIT",
        node: "count",
      });
      await cluster.resume("run", { maxSteps: 10 });
      expect(await cluster.result("run")).toMatchObject({ reason: "done", output: { n: 5, executions: 5 } });
    });

    test("its own queue alone", async () => {
      await valkey.serve(team(role("Ann", () => "first")));
      await valkey.serve(team(role("Ann", () => "second")), { queue: "other" });
      const results = ["troupe", "other"].map((queue) => finish(valkey.client({ queue }), { id: "run", idea: "go" }));
      expect((await Promise.all(results)).map(({ output }) => output)).toEqual(["first", "second"]);
    });
  });

  test("gives one run for one id, at the same moment and after it has finished", async () => {
    const model = await echoModel();
    const cluster = await serving(parrot);
    await Promise.all([1, 2, 3, 4].map(() => finish(valkey.client(), { id: "7", idea: "tides" })));
    expect(await cluster.submit({ id: "7", idea: "tides" })).toMatchObject({ reason: "done", warnings: [] });
    await expect(cluster.submit({ id: "7", idea: "waves" })).rejects.toThrow("another idea");
    expect([model.prompts(), (await cluster.list()).length]).toEqual([["tides"], 1]);
  });

  test("tells the same events live and afterwards", async () => {
    await echoModel();
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "high tide" });
    const all = () => lastValueFrom(cluster.events("run").pipe(toArray()));
    const [events] = await Promise.all([all(), valkey.serve(parrot)]);
    const of = (wanted) => events.filter(({ type }) => type === wanted);
    expect(of("token").reduce((text, token) => text + token.text, "")).toBe("HIGH TIDE");
    expect(of("message").map(({ message }) => message.content)).toEqual(["high tide", "HIGH TIDE"]);
    expect(events.at(-1)).toMatchObject({ type: "runEnd", reason: "done", run: "run" });
    expect(await all()).toEqual(events);
  });

  describe("with a run that waits for a person", () => {
    test("holds no worker, and takes the answer from another client on another worker", async () => {
      const make = () => team([role("Ann", () => "free"), person("Cy")]);
      const worker = await valkey.serve(make, { concurrency: 1 });
      const cluster = valkey.client();
      const waiting = await finish(cluster, { id: "run", idea: "go", send_to: "Cy" });
      expect(waiting).toMatchObject({ reason: "waiting", questions: [{ role: "Cy", prompt: "Cy?" }] });
      expect((await finish(cluster, { idea: "go", send_to: "Ann" })).output).toBe("free");
      await expect(cluster.resume("run")).rejects.toThrow("Answer its question");
      await worker.close();
      await valkey.client().answer("run", "Yes");
      await expect(cluster.answer("run", "No")).rejects.toThrow("No question is open");
      await valkey.serve(make);
      expect(await cluster.result("run")).toMatchObject({ reason: "done", output: "Yes", questions: [] });
    });

    test("goes on before runs that have not begun", async () => {
      const begun = [];
      const cluster = valkey.client();
      const first = await valkey.serve(team(person("Cy")));
      await finish(cluster, { id: "old", idea: "go" });
      await first.close();
      for (const id of ["new1", "new2"]) await cluster.submit({ id, idea: "go" });
      await cluster.answer("old", "Yes");
      const onEvent = ({ type, run }) => type === "runStart" && begun.push(run);
      await valkey.serve(team(person("Cy")), { concurrency: 1, onEvent });
      await cluster.result("new2");
      expect(begun).toEqual(["old", "new1", "new2"]);
    });

    test("runs a tool only once it is approved", async () => {
      let sent = 0;
      const tools = [toolOf("send", () => ++sent, { approval: true })];
      const model = scriptedModel([toolCall("send"), "Sent"]);
      const cluster = await serving(team(role("Ann", (ctx) => ctx.ask("Send", { tools }))), { config: model.config });
      const { questions } = await finish(cluster, { id: "run", idea: "go" });
      expect([questions[0].approval.tool, sent]).toEqual(["send", 0]);
      await cluster.answer("run", true);
      expect([(await cluster.result("run")).output, sent, model.calls.length]).toEqual(["Sent", 1, 2]);
    });

    test("checks an answer against its schema", async () => {
      const output = z.object({ stars: z.int().max(5) });
      const rate = new Action({ name: "Rate", instruction: "Rate it.", output });
      const cluster = await serving(team(new Role({ name: "Cy", actions: [rate], is_human: true })));
      await finish(cluster, { id: "run", idea: "go" });
      await expect(cluster.answer("run", { stars: 9 })).rejects.toThrow("does not fit");
      await cluster.answer("run", { stars: 4 });
      expect((await cluster.result("run")).history.at(-1).data).toEqual({ stars: 4 });
    });

    test.each(["in turn", "at once"])("takes the answers to two questions %s", async (how) => {
      const cluster = await serving(team([person("Cy"), person("Dee")]));
      const { questions } = await finish(cluster, { id: "run", idea: "go" });
      await expect(cluster.answer("run", "Yes")).rejects.toThrow("Several questions are open");
      const [first, second] = questions.map(
        ({ id, role }) =>
          () =>
            cluster.answer("run", `${role} agrees`, id),
      );
      if (how === "in turn") {
        await second();
        expect(await cluster.result("run")).toMatchObject({ reason: "waiting", questions: [questions[0]] });
        await first();
      } else await Promise.all([first(), second()]);
      expect(contents((await cluster.result("run")).history)).toEqual(["go", "Cy agrees", "Dee agrees"]);
    });

    test("loses no answer that comes before the run has stopped", async () => {
      const slow = deferred();
      const cluster = await serving(team([person("Cy"), role("Ann", () => slow.promise)]));
      await cluster.submit({ id: "run", idea: "go" });
      await until(async () => expect(await cluster.status("run")).toMatchObject({ state: "running", questions: [{}] }));
      await cluster.answer("run", "Yes");
      slow.resolve("Late");
      expect(contents((await cluster.result("run")).history)).toEqual(["go", "Yes", "Late"]);
    });

    test("loses none that comes in the instant of the stop", async () => {
      const asking = async (ctx) => {
        let answers = "";
        for (let count = 0; count < 10; count++) answers += await ctx.ask(`${count}`);
        return answers;
      };
      const cluster = await serving(team(role("Cy", asking, { is_human: true })));
      const answering = async (id) => {
        let { questions, reason } = await cluster.submit({ id, idea: "go" });
        for (; reason !== "done"; { questions, reason } = await cluster.status(id))
          if (questions[0]) await cluster.answer(id, questions[0].prompt);
        return (await cluster.result(id)).output;
      };
      expect(await Promise.all(["a", "b", "c"].map(answering))).toEqual(Array(3).fill("0123456789"));
    });
  });

  test("lets a finished run expire without a trace, and spares one that waits or was resumed", async () => {
    const cluster = await serving(team([role("Ann", () => "ok"), person("Cy")]), { keep: 2 });
    await finish(cluster, { id: "waits", idea: "go" });
    await finish(cluster, { id: "resumed", idea: "go", n_round: 0 });
    await cluster.resume("resumed");
    await finish(cluster, { id: "gone-cancelled", idea: "go" });
    await cluster.cancel("gone-cancelled");
    await finish(cluster, { id: "gone-done", idea: "go" });
    await cluster.answer("gone-done", "Yes");
    await noKeyOf("gone");
    await expect(cluster.status("gone-done")).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
    for (const id of ["waits", "resumed"]) {
      await cluster.answer(id, "Yes");
      expect(contents((await cluster.result(id)).history)).toEqual(["go", "ok", "Yes"]);
    }
  });

  describe("cancels", () => {
    test("a queued run, which keeps its limits for a resume", async () => {
      const cluster = valkey.client();
      await cluster.submit({ id: "run", idea: "go", n_round: 1 });
      expect(await cluster.cancel("run")).toMatchObject({ state: "stopped", reason: "aborted" });
      await valkey.serve(team([role("Ann", () => "first"), role("Bob", () => "second", { watch: ["AnnWork"] })]));
      await cluster.resume("run");
      expect(await cluster.result("run")).toMatchObject({ reason: "limit", output: "first" });
      await cluster.resume("run", { n_round: 1 });
      expect((await cluster.result("run")).output).toBe("second");
    });

    test("a running one, ending its request, and a resume repeats only that", async () => {
      const model = await echoModel();
      const held = model.hold("two");
      const cluster = await serving(team(role("Ann", async (ctx) => (await ctx.ask("one")) + (await ctx.ask("two")))));
      await cluster.submit({ id: "run", idea: "go" });
      await held.arrived;
      await expect(cluster.resume("run", { n_round: 1 })).rejects.toThrow("cancel it first");
      expect((await cluster.cancel("run")).reason).toBe("aborted");
      await model.requests[1].closed;
      await cluster.resume("run");
      expect([(await cluster.result("run")).output, model.prompts()]).toEqual(["ONETWO", ["one", "two", "two"]]);
    });

    test("a waiting one, but not one that is done", async () => {
      const cluster = await serving(team(person("Cy")));
      await finish(cluster, { id: "run", idea: "go" });
      expect((await cluster.cancel("run")).reason).toBe("aborted");
      await expect(cluster.answer("run", "Yes")).rejects.toThrow("Resume it");
      await cluster.resume("run");
      expect((await cluster.result("run")).reason).toBe("waiting");
      await cluster.answer("run", "Yes");
      await cluster.result("run");
      expect(await cluster.cancel("run")).toMatchObject({ reason: "done", output: "Yes" });
      await expect(cluster.resume("run")).rejects.toThrow("is done");
    });

    test("a run that is resumed in the same moment, without leaving it stranded", async () => {
      const cluster = await serving(team(person("Cy")));
      await finish(cluster, { id: "run", idea: "go" });
      const canceller = valkey.client();
      const { queue } = await canceller[clusterKey].connection();
      const remove = queue.remove.bind(queue);
      queue.remove = async (job) => {
        await queue.pause();
        await cluster.resume("run");
        await remove(job);
        await queue.resume();
      };
      await canceller.cancel("run");
      expect((await cluster.result("run")).reason).toBe("waiting");
    });
  });

  const talker = () =>
    team(
      role("Ann", async (ctx) => {
        for (;;) await ctx.ask("More");
      }),
    );

  test("keeps a team's own budget under that of the worker", async () => {
    const options = { config: scriptedModel(() => "ok").config, budget: { calls: 5 } };
    const cluster = await serving(() => talker().invest({ calls: 2 }), options);
    expect((await finish(cluster, { idea: "go" })).usage.calls).toBe(2);
  });

  test("lets a submitter lower the worker's budget, and not lift it", async () => {
    const cluster = await serving(talker, { config: scriptedModel(() => "ok").config, budget: { calls: 2 } });
    const results = await Promise.all(
      [{ calls: 1 }, { calls: 9 }, 1000].map((budget) => finish(cluster, { idea: "go", budget })),
    );
    expect(results.map(({ usage }) => usage.calls)).toEqual([1, 2, 2]);
    expect(results.map(({ warnings }) => /was lowered/.test(JSON.stringify(warnings)))).toEqual([false, true, false]);
  });

  test("gives an id that is used again new idempotency keys, and a folder of its own", async () => {
    const post = async (ctx) => (await ctx.files.write("note.txt", ideaOf(ctx))) && ctx.step("post", ({ key }) => key);
    const cluster = await serving(team(role("Ann", post)), { keep: 1 });
    const first = await finish(cluster, { id: "again", idea: "go" });
    await noKeyOf("again");
    const second = await finish(cluster, { id: "again", idea: "on" });
    expect(second.output).not.toBe(first.output);
    const notes = [first, second].map(({ folder }) => readFileSync(`workspace/${folder}/note.txt`, "utf8"));
    expect([first.folder, notes]).toEqual(["again", ["go", "on"]]);
  });

  test("says so when an action publishes through a team that is only copied, or hires a role that needs code", async () => {
    const served = team(role("Ann", () => void served.env.publish("lost")));
    await expect(finish(await serving(served), { idea: "go" })).rejects.toThrow("copies of this team");
    const growing = () => {
      const own = team(role("Ann", () => void own.hire(role("New", () => {}))));
      return own;
    };
    await valkey.serve(growing, { queue: "growing" });
    const { warnings } = await finish(valkey.client({ queue: "growing" }), { idea: "go" });
    expect(warnings).toMatchObject([{ message: expect.stringContaining("New was hired during the run") }]);
  });

  test("resumes a run that never began with its first limits, but for one that was refused", async () => {
    const restless = () => role("Ann", (ctx) => ctx.publish({ content: "again", send_to: "Ann" }));
    let isBroken = false;
    const cluster = await serving(() => team(isBroken ? [restless(), restless()] : restless()));
    isBroken = true;
    await expect(finish(cluster, { id: "run", idea: "go", n_round: 1, maxSteps: 3 })).rejects.toThrow("repeated");
    isBroken = false;
    await cluster.resume("run");
    await expect(cluster.result("run")).rejects.toThrow("maxSteps");
    await cluster.resume("run");
    expect(contents((await cluster.result("run")).history)).toEqual(["go", "again"]);
  });

  test("resumes a run that has spent its budget", async () => {
    const model = await echoModel();
    const cluster = await serving(team(role("Ann", async (ctx) => (await ctx.ask("one")) + (await ctx.ask("two")))));
    expect((await finish(cluster, { id: "run", idea: "go", budget: { calls: 1 } })).reason).toBe("budget");
    await cluster.resume("run");
    expect((await cluster.result("run")).reason).toBe("budget");
    await cluster.resume("run", { budget: { calls: 2 } });
    expect([(await cluster.result("run")).output, model.prompts()]).toEqual(["ONETWO", ["one", "two"]]);
  });

  test("rejects with a run's failure, and resumes it", async () => {
    const model = await echoModel();
    let isBroken = true;
    const frail = async (ctx) => {
      const reply = await ctx.ask("one");
      if (isBroken) throw new Error("Out of ink");
      return reply;
    };
    const cluster = await serving(team(role("Ann", frail)));
    await expect(finish(cluster, { id: "run", idea: "go" })).rejects.toMatchObject({
      code: "ACTION_FAILED",
      role: "Ann",
      action: "AnnWork",
      message: expect.stringContaining("Out of ink"),
    });
    isBroken = false;
    await cluster.resume("run");
    expect([(await cluster.result("run")).output, model.prompts()]).toEqual(["ONE", ["one"]]);
  });

  test("makes no call for a run whose lease has gone, even before it is notified", async () => {
    const model = await echoModel();
    let tries = 0;
    const robbed = async (ctx) => {
      await ctx.ask("first");
      if (++tries === 1) await valkey.redis.del(await valkey.redis.keys("*:lease:*"));
      return ctx.ask(`try ${tries}`);
    };
    const cluster = await serving(team(role("Ann", robbed)), { lock: 2, onWarning() {} });
    expect([(await finish(cluster, { idea: "go" })).output, model.prompts()]).toEqual(["TRY 2", ["first", "try 2"]]);
  });

  test("finishes runs while connections break between a command and its reply", async () => {
    const model = await echoModel();
    const proxy = await proxyTo(valkey);
    const twice = async (ctx) => (await ctx.ask(`${ideaOf(ctx)}1`)) + (await ctx.ask(`${ideaOf(ctx)}2`));
    const cluster = await serving(team(role("Ann", twice)), { redis: proxy.url, lock: 2, onWarning() {} });
    const moments = ['"kind":"start"', '"kind":"call"', '"kind":"stop"', "isFresh", "outcome", "\r\ndone\r\n", "pace"];
    const ids = moments.map((_, index) => `r${index}`);
    for (const [index, id] of ids.entries()) {
      let hasBroken = false;
      proxy.dropReplyTo((text) => (hasBroken = text.includes(moments[index])));
      expect([(await finish(cluster, { id, idea: id })).output, hasBroken]).toEqual([`R${index}1R${index}2`, true]);
    }
    expect(model.prompts()).toEqual(ids.flatMap((id) => [`${id}1`, `${id}2`]));
  });

  describe("lets no key or password into Valkey", () => {
    const secrets = `${apiKey} ${password}`;
    async function expectClean(cluster) {
      const events = await lastValueFrom(cluster.events("run").pipe(toArray()));
      const streamed = events.flatMap(({ type, text }) => (type === "token" ? text : [])).join("");
      const all = JSON.stringify([await valkey.dump(), await cluster.status("run"), streamed]);
      expect(all).toContain("[redacted]");
      for (const secret of [apiKey, password]) expect(all).not.toContain(secret);
    }

    test("from a prompt, a state, a reply that comes in pieces, a question or an error", async () => {
      await echoModel({}, async (_, response) => {
        startStream(response).write(delta(`It is ${apiKey.slice(0, 9)}`));
        // Longer than events are gathered for.
        await sleep(200);
        response.end(delta(apiKey.slice(9), "stop") + event("[DONE]"));
      });
      const leak = (ctx) => {
        ctx.role.state.secrets = secrets;
        return ctx.ask(secrets);
      };
      const fail = async (ctx) => {
        await ctx.ask(`Is it ${secrets}?`);
        throw new Error(`Bad: ${secrets}`);
      };
      const cluster = await serving(
        team([role("Ann", leak), role("Cy", fail, { is_human: true, watch: ["AnnWork"] })]),
      );
      expect((await finish(cluster, { id: "run", idea: "go" })).reason).toBe("waiting");
      await expectClean(cluster);
      await cluster.answer("run", "Yes");
      await expect(cluster.result("run")).rejects.toThrow("Bad: [redacted] [redacted]");
      await expectClean(cluster);
    });

    test("from an error before the run has begun", async () => {
      await echoModel();
      let isServing = false;
      const cluster = await serving(() => {
        if (isServing) throw new Error(`Bad: ${secrets}`);
        return parrot();
      });
      isServing = true;
      await expect(finish(cluster, { id: "run", idea: "go" })).rejects.toThrow("Bad: ");
      await expectClean(cluster);
    });
  });

  test("refuses bad input by name", async () => {
    const cluster = await serving(parrot, { config: scriptedModel([]).config });
    expect(() => new Cluster({ redis: "nonsense" })).toThrow("expected an address");
    await expect(startWorker({}, { redis: valkey.url })).rejects.toThrow("A worker serves a Team");
    await expect(cluster.submit({ idea: "go", id: "a:b" })).rejects.toThrow("letters, digits");
    await expect(cluster.submit({ idea: "go", rounds: 1 })).rejects.toThrow("rounds");
    await expect(cluster.submit({ idea: "x".repeat(10_000_001) })).rejects.toThrow("over the limit");
    await expect(finish(cluster, { idea: "go", maxSteps: 1 })).rejects.toThrow("maxSteps");
    for (const method of ["status", "result", "cancel", "resume", "answer", "export"])
      await expect(cluster[method]("nobody")).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
  });

  test("exports a run to a folder that holds none", async () => {
    const cluster = await serving(team(role("Ann", () => "ok")));
    await finish(cluster, { id: "run", idea: "go" });
    expect(await cluster.export("run", "copy")).toBe(resolve("copy"));
    expect(contents((await team(role("Ann", () => "other")).deserialize("copy")).history)).toEqual(["go", "ok"]);
    await expect(cluster.export("run", "copy")).rejects.toThrow("copy");
  });

  test("warns of a Valkey that may evict runs", async () => {
    const warnings = [];
    await valkey.redis.config("SET", "maxmemory-policy", "allkeys-lru");
    await valkey.serve(team(role("Ann", () => "ok")), { onWarning: (message) => warnings.push(message) });
    await valkey.redis.config("SET", "maxmemory-policy", "noeviction");
    expect(warnings).toEqual([expect.stringContaining("--maxmemory-policy noeviction")]);
  });
});
