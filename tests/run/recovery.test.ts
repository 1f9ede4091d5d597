import fs, { cpSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import fsPromises from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, Role, Team, UserRequirement } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { startServer } from "../support/server.js";
import { action, contents, eventsOf, role, write } from "../support/teams.js";

const folder = "storage/team";
const read = (path) => readFileSync(path, "utf8");
const saved = (at = folder) => JSON.parse(read(join(at, "team.json")));
const echo = () => scriptedModel(({ messages }) => `re: ${messages.at(-1).content}`);
const failingOnce = () => vi.fn().mockRejectedValueOnce(new Error("boom"));

test.each(["the journal", "team.json alone"])(
  "after an exception, %s resumes at the action that failed",
  async (source) => {
    const [pass, ok] = [vi.fn(() => "pass"), vi.fn(() => "ok")];
    const model = echo();
    const fail = failingOnce();
    const boom = async (ctx) => [await ctx.ask("1"), await fail(), await ctx.ask("2"), contents(ctx.history)].join("|");
    const fresh = () =>
      new Team({ config: model.config }).hire([
        role("A", pass),
        new Role({ name: "B", watch: ["AWork"], mode: "by_order", actions: [action("Ok", ok), action("Boom", boom)] }),
      ]);
    await expect(fresh().run({ idea: "go", n_round: 4 })).rejects.toThrow("B (Boom): boom");
    if (source !== "the journal") rmSync(join(folder, "journal.jsonl"));

    const { history, storage, usage } = await (await fresh().deserialize(join(folder, "team.json"))).run({
      idea: "go",
    });
    expect(contents(history)).toEqual(["go", "pass", "re: 1||re: 2|go,pass,ok"]);
    expect([pass.mock.calls.length, ok.mock.calls.length, model.calls.length, usage.calls, storage]).toEqual([
      1,
      1,
      2,
      2,
      realpathSync(folder),
    ]);
  },
);

test("the round, the rounds left, the state, the spending and the budget come back", async () => {
  const { config } = scriptedModel(() => "ok", { input_price: 0, output_price: 1e6 });
  const count = async (ctx) => {
    ctx.role.state.turns = [...(ctx.role.state.turns ?? []), ctx.round];
    ctx.publish({ content: "again", send_to: "<self>" });
    return `${await ctx.ask("?")} ${ctx.role.state.turns}`;
  };
  const fresh = () => new Team({ config }).hire(role("A", count));
  expect((await fresh().invest(2).run({ idea: "go", n_round: 4 })).reason).toBe("budget");
  expect(await fresh().run({ recoverPath: folder })).toMatchObject({ reason: "budget", usage: { cost: 2 } });
  expect(await fresh().invest(10).run({ recoverPath: folder })).toMatchObject({
    reason: "limit",
    output: "ok 1,2,3,4",
    usage: { cost: 4 },
  });
});

test("a team stopped at a person runs nothing before it again", async () => {
  const [first, inner] = [vi.fn(() => "a"), vi.fn((ctx) => ctx.publish("aside") ?? "b")];
  const nested = async (ctx) => `${(await ctx.run(action("Inner", inner))).content} ${await ctx.ask("Well?")}`;
  const fresh = (human) =>
    new Team({ human }).hire([
      role("A", first),
      role("B", nested, { is_human: true, watch: ["AWork"] }),
      role("C", (ctx) => `c ${ctx.latest(UserRequirement).content}`, { watch: ["BWork"] }),
    ]);
  expect((await fresh(() => undefined).run({ idea: "go" })).reason).toBe("waiting");
  expect(saved().questions).toMatchObject([{ role: "B", prompt: "Well?" }]);
  expect(contents((await fresh(() => "yes").run({ recoverPath: folder })).history)).toEqual([
    "go",
    "a",
    "aside",
    "b yes",
    "c go",
  ]);
  expect([first.mock.calls.length, inner.mock.calls.length]).toEqual([1, 1]);
});

describe("an action that runs again on a resume", () => {
  async function twice(work, config = echo().config) {
    const fail = failingOnce();
    const seen = [];
    const fresh = () =>
      new Team({ config }).hire(
        role("A", async (ctx) => {
          seen.push(await work(ctx, seen.length));
          await fail();
        }),
      );
    await expect(fresh().run({ idea: "go" })).rejects.toThrow("boom");
    await sleep(3);
    const resumed = fresh();
    return { seen, resumed, ...(await resumed.run({ recoverPath: folder })) };
  }

  test("ctx.step, ctx.now and ctx.random give the same again, also when nested", async () => {
    const effect = vi.fn();
    const { seen, warnings } = await twice(async (ctx) => {
      const inside = await ctx.step("charge", ({ key }) => effect(key) ?? { luck: ctx.random(), list: [] });
      inside.list.push("changed");
      return [inside, await ctx.step("charge", ({ key }) => void effect(key)), ctx.now(), ctx.random()];
    });
    expect(seen[1]).toEqual(seen[0]);
    expect([new Set(effect.mock.calls.flat()).size, effect.mock.calls.length, warnings]).toEqual([2, 2, []]);
  });

  test("a step that was cut short gets the same key again", async () => {
    const { seen } = await twice((ctx) => ctx.step("pay", ({ key }) => Promise.reject(key)).catch((key) => key));
    expect(seen).toEqual([expect.stringMatching(/^\w{32}$/), seen[0]]);
  });

  test("calls are matched by their request, never by position", async () => {
    const { seen, usage } = await twice((ctx, life) =>
      Promise.all((life === 0 ? ["a", "b"] : ["b", "a"]).map((text) => ctx.ask(text))),
    );
    expect([seen[1], usage.calls]).toEqual([["re: b", "re: a"], 2]);
  });

  test("a request that differs is sent, with a warning", async () => {
    const { usage, warnings } = await twice((ctx) => ctx.ask(`It is ${Date.now()}`));
    expect([usage.calls, warnings]).toEqual([
      2,
      [{ code: "REQUEST_CHANGED", message: expect.stringContaining("ctx.now()") }],
    ]);
  });

  test("an inner action that changed the role changes it again, without a new call", async () => {
    const inner = action("Inner", async (ctx) => void Object.assign(ctx.role.state, { said: await ctx.ask("?") }));
    const { resumed, usage } = await twice((ctx) => ctx.run(inner));
    expect([resumed.roles[0].state, usage.calls]).toEqual([{ said: "re: ?" }, 1]);
  });

  test("a call beside one that failed is kept, and a corrected key and URL change nothing", async () => {
    const [first, second] = [await startServer(() => sleep(30, "paid")), await startServer(() => "paid twice")];
    const fail = failingOnce();
    const fresh = (config) =>
      new Team({ config }).hire(role("A", async (ctx) => (await Promise.all([ctx.ask("?"), fail()]))[0]));
    await expect(fresh(first.config({ api_key: "old" })).run({ idea: "go" })).rejects.toThrow("boom");
    expect((await fresh(second.config({ api_key: "new" })).run({ recoverPath: folder })).output).toBe("paid");
  });
});

describe("state that JSON cannot hold", () => {
  const cycle = {};
  cycle.self = cycle;

  test.each([
    [new Date(0), "notes[1] is a Date"],
    [new Map(), "notes[1] is a Map"],
    [1n, "notes[1] is a bigint"],
    [Role, "notes[1] is a function"],
    [Number.NaN, "notes[1] is NaN"],
    [cycle, "notes[1].self is a circular reference"],
  ])("%s is named, and the last good state is kept with the answer that was paid for", async (bad, problem) => {
    const model = echo();
    const fresh = (value) =>
      new Team({ config: model.config }).hire(
        role("A", async (ctx) => void Object.assign(ctx.role.state, { notes: [await ctx.ask("?"), value] })),
      );
    await expect(fresh(bad).run({ idea: "go" })).rejects.toMatchObject({
      code: "NOT_JSON",
      message: expect.stringContaining(`A's state.${problem}`),
    });
    await fresh("good").run({ recoverPath: folder });
    expect([saved().roles[0].state, model.calls.length]).toEqual([{ notes: ["re: ?", "good"] }, 1]);
  });

  test("does not hide the error of a call that then fails", async () => {
    const broken = new Team({ config: scriptedModel([new Error("down")]).config }).hire(
      role("A", (ctx) => Object.assign(ctx.role.state, { at: new Date() }) && ctx.ask("?")),
    );
    const warnings = eventsOf(broken, "warning");
    await expect(broken.run({ idea: "go" })).rejects.toThrow("down");
    expect([warnings[0].message, saved().run.status]).toEqual([
      expect.stringContaining("state.at is a Date"),
      "failed",
    ]);
  });
});

describe("the folder", () => {
  const simple = (text, options) => new Team(options).hire(role("A", (ctx) => `${text} ${ctx.round}`));

  test("a new run moves the old one aside, and leaves other files where they are", async () => {
    const folder = "storage/mine";
    const first = simple("first", { storage: folder });
    await first.run({ idea: "go" });
    write(join(folder, "notes.txt"), "mine");
    await simple("second", { storage: folder }).run({ idea: "go" });
    const [, aside] = readdirSync("storage").sort();
    expect(aside).toMatch(/^mine-\d{4}-\d\d-\d\dT/);
    expect([readdirSync(folder).sort(), saved(folder).messages[1].content]).toEqual([
      ["journal.jsonl", "notes.txt", "team.json"],
      "second 1",
    ]);

    // The first team follows its run to where it now is.
    expect((await first.run({ idea: "more" })).storage).toBe(resolve("storage", aside));
    expect(contents(saved(join("storage", aside)).messages)).toEqual(["go", "first 1", "more", "first 2"]);
  });

  test("runs at the same time each get a folder", async () => {
    let started = 0;
    const whenAllRun = (text) => ++started && vi.waitUntil(() => started === 3, { timeout: 20_000 }).then(() => text);
    const results = await Promise.all(
      ["a", "b", "c"].map((text) => new Team().hire(role("A", () => whenAllRun(text))).run({ idea: "go" })),
    );
    expect(results.map(({ storage }) => saved(storage).messages[1].content)).toEqual(["a", "b", "c"]);
  });

  test("a run that another has resumed meanwhile is refused", async () => {
    await simple("x").run({ idea: "go", n_round: 0 });
    const [one, two] = [await simple("x").deserialize(folder), await simple("x").deserialize(folder)];
    await one.run();
    await expect(two.run()).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
  });

  test("a rename that is busy for a moment is tried again", async () => {
    const busy = Object.assign(new Error("busy"), { code: "EBUSY" });
    vi.spyOn(fsPromises, "rename").mockRejectedValueOnce(busy).mockRejectedValueOnce(busy);
    expect((await simple("x").run({ idea: "go" })).reason).toBe("done");
  });

  test("team.json is there from the start, and a result is in the journal before user code sees it", async () => {
    const look = async (ctx) =>
      `${saved().run.status} ${await ctx.ask("?")} ${read(join(folder, "journal.jsonl")).includes("re: ?")}`;
    expect((await new Team({ config: echo().config }).hire(role("A", look)).run({ idea: "go" })).output).toBe(
      "running re: ? true",
    );
  });

  test("the journal is synced in batches, and at the stop", async () => {
    const synced = vi.spyOn(fs, "fdatasync");
    const slow = (ctx) =>
      ctx.round < 50
        ? ctx.publish({ content: "on", send_to: "<self>" })
        : vi.waitUntil(() => synced.mock.calls.length > 0).then(() => {});
    await new Team().hire(role("A", slow)).run({ idea: "go" });
    expect(synced.mock.calls.length).toBeGreaterThanOrEqual(2);
    expect(synced.mock.calls.length).toBeLessThan(25);
  });

  test("a full disk stops the run before another call, and what was saved can be resumed", async () => {
    const model = echo();
    const fresh = () =>
      new Team({ config: model.config }).hire(
        role(
          "A",
          async (ctx) =>
            (await Promise.all([ctx.ask("1")])) + (await ctx.ask("2").catch(() => "")) + (await ctx.ask("3")),
        ),
      );
    const full = Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
    const { writeSync } = fs;
    vi.spyOn(fs, "writeSync").mockImplementation((descriptor, line, offset, length, position) => {
      if (!String(line.subarray(offset, offset + length)).includes("re: 2"))
        return writeSync(descriptor, line, offset, length, position);
      if (offset === 0) return writeSync(descriptor, line, 0, 20, position);
      vi.spyOn(fsPromises, "open").mockRejectedValue(full);
      throw full;
    });
    const stopped = fresh();
    await expect(stopped.run({ idea: "go" })).rejects.toMatchObject({
      code: "STORAGE_FAILED",
      message: expect.stringContaining("disk is full"),
    });
    expect(model.calls).toHaveLength(2);

    vi.restoreAllMocks();
    cpSync(realpathSync(folder), "copy", { recursive: true });
    expect([(await fresh().run({ recoverPath: "copy" })).output, model.calls.length]).toEqual(["re: 1re: 2re: 3", 4]);
    // The process that was stopped still holds the answer that it could not write.
    expect([(await stopped.run()).output, model.calls.length]).toEqual(["re: 1re: 2re: 3", 5]);
    expect((await fresh().deserialize(folder)).usage.calls).toBe(3);
  });

  test("a folder that cannot be made is an error before any call", async () => {
    writeFileSync("file", "");
    const work = vi.fn();
    await expect(new Team({ storage: "file/team" }).hire(role("A", work)).run({ idea: "go" })).rejects.toMatchObject({
      code: "STORAGE_FAILED",
    });
    expect(work).not.toHaveBeenCalled();
  });
});

test("a role hired in the middle of a run comes back from the journal", async () => {
  const late = new Role({
    name: "Late",
    watch: ["AWork"],
    actions: [new Action({ name: "Join", instruction: "Join in." })],
  });
  const copyNow = () =>
    cpSync(realpathSync(folder), "killed", { recursive: true, filter: (file) => !file.endsWith(".lock") }) ?? "joined";
  const growing = new Team({ config: scriptedModel(copyNow).config });
  await growing.hire(role("A", () => growing.hire(late) && "hired")).run({ idea: "go" });
  const resumed = new Team({ config: scriptedModel(["again"]).config }).hire(role("A", () => {}));
  expect(contents((await resumed.run({ recoverPath: "killed" })).history)).toEqual(["go", "hired", "again"]);
});

describe("an action that has failed changes nothing more", () => {
  test("through branches whose calls were still running", async () => {
    const model = scriptedModel(({ prompt }) => sleep(10, prompt.at(-1)));
    const fan = async ({ ask, role: self, history }) => {
      self.state.done ??= [];
      const branch = async (item) => {
        await ask([...history, `item ${item}`]);
        self.memory.add(`note ${item}`);
        self.state.done.push(item);
      };
      await Promise.all([1, 2, 3].map(branch));
    };
    const fresh = () => new Team({ config: model.config }).hire(role("A", fan));
    await fresh().run({ idea: "go", budget: { calls: 2 } });
    expect(contents(saved().messages)).toEqual(["go"]);
    const resumed = fresh().invest(1);
    await resumed.run({ recoverPath: folder });
    expect([resumed.roles[0].state.done, model.calls.length]).toEqual([[1, 2, 3], 3]);
  });

  test("through code that ignored a cancel", async () => {
    const late = async (ctx) => {
      await sleep(40);
      ctx.role.state.count = (ctx.role.state.count ?? 0) + 1;
      ctx.role.memory.add("note");
    };
    const deaf = new Team({ storage: false }).hire(role("A", late));
    await deaf.run({ idea: "go", signal: AbortSignal.timeout(10) });
    await deaf.run();
    expect([deaf.roles[0].state.count, contents(deaf.roles[0].memory.get())]).toEqual([1, ["go", "note"]]);
  });
});

test("a retry of the user's own that succeeded is not repeated on resume", async () => {
  const [pay, fail] = [failingOnce(), failingOnce()];
  const model = scriptedModel([new Error("down"), "paid"]);
  const retrying = async (ctx) => {
    await ctx.step("pay", ({ key }) => pay(key)).catch(() => ctx.step("pay", ({ key }) => pay(key)));
    const answer = await ctx.ask("?").catch(() => ctx.ask("?"));
    await fail();
    return answer;
  };
  const fresh = () => new Team({ config: model.config }).hire(role("A", retrying));
  await expect(fresh().run({ idea: "go" })).rejects.toThrow("boom");
  expect((await fresh().run({ recoverPath: folder })).output).toBe("paid");
  expect(pay).toHaveBeenCalledTimes(2);
});

test("serialize in the middle of a run never touches another run's folder", async () => {
  let release: (text: string) => void;
  const busy = new Team().hire(role("A", () => new Promise((resolve) => (release = resolve))));
  const running = busy.run({ idea: "first" });
  await vi.waitUntil(() => release, { timeout: 20_000 });
  const busyFolder = realpathSync(folder);
  const saves = [];
  const other = new Team().hire(role("B", () => "b"));
  other.messages$.subscribe(() => saves.push(other.serialize()));
  other.events$.subscribe(({ type }) => type === "runEnd" && saves.push(other.serialize()));
  await other.run({ idea: "second" });
  await Promise.all(saves);
  expect(saved(busyFolder).idea).toBe("first");
  release("a");
  expect([saved().idea, (await other.run()).reason, (await running).reason]).toEqual(["second", "done", "done"]);
});

test("after a caught failure, each step of one name still gets its own result", async () => {
  const fail = failingOnce();
  const upload = vi.fn((file) =>
    file === "a" ? Promise.reject(Object.assign(new Error("gone"), { code: "ENOENT" })) : `url-${file}`,
  );
  const each = async (ctx) => {
    const urls = [];
    for (const file of "abc") urls.push(await ctx.step("upload", () => upload(file)).catch(({ code }) => code));
    await fail();
    return urls.join();
  };
  await expect(new Team().hire(role("A", each)).run({ idea: "go" })).rejects.toThrow("boom");
  expect((await new Team().hire(role("A", each)).run({ recoverPath: folder })).output).toBe("ENOENT,url-b,url-c");
  expect(upload).toHaveBeenCalledTimes(3);
});

test("of parallel steps of one name, the one that failed is tried again", async () => {
  const fail = failingOnce();
  const all = async (ctx) =>
    (await Promise.all([() => fail(), () => "b"].map((effect) => ctx.step("upload", effect)))).join();
  await expect(new Team().hire(role("A", all)).run({ idea: "go" })).rejects.toThrow("boom");
  expect((await new Team().hire(role("A", all)).run({ recoverPath: folder })).output).toBe(",b");
});

test("a role hired during a run with a key in its state still comes back after a kill", async () => {
  const key = "sk-a-key-that-is-longer-than-its-stand-in";
  const { config } = await startServer(() => "unused");
  const late = () =>
    Object.assign(
      role("Late", (ctx) => void ctx.role.state.count++, { watch: ["AWork"] }),
      { state: { key, count: 0 } },
    );
  const growing = new Team({ config: config({ api_key: key }) });
  await growing.hire(role("A", () => growing.hire(late()) && "hired")).run({ idea: "go", n_round: 0 });
  cpSync(join(folder, "team.json"), "killed/team.json");
  await growing.run();
  cpSync(join(folder, "journal.jsonl"), "killed/journal.jsonl");
  const resumed = new Team().hire([role("A", () => {}), late()]);
  await resumed.run({ recoverPath: "killed", config: config({ api_key: key }) });
  expect(resumed.roles[1].state).toEqual({ key, count: 1 });
});

test.each(["rounds", "eager"])("a spent budget and then a waiting person are both resumed (%s)", async (schedule) => {
  const model = echo();
  const human = vi.fn().mockReturnValueOnce(undefined).mockReturnValue("yes");
  const fresh = () =>
    new Team({ config: model.config, schedule, human }).hire([
      role("A", async (ctx) => `${await ctx.ask("1")} ${await ctx.ask("2")}`),
      role("B", (ctx) => ctx.ask("Well?"), { watch: ["AWork"], is_human: true }),
    ]);
  expect((await fresh().run({ idea: "go", budget: { calls: 1 } })).reason).toBe("budget");
  expect((await fresh().run({ recoverPath: folder, budget: { calls: 2 } })).reason).toBe("waiting");
  expect(contents((await fresh().run({ recoverPath: folder })).history)).toEqual(["go", "re: 1 re: 2", "yes"]);
  expect([model.calls.length, human.mock.calls.length]).toEqual([2, 2]);
});
