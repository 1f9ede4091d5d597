import { setTimeout as sleep } from "node:timers/promises";
import { Team } from "troupe";
import { Graph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { action, role } from "../support/teams.js";

const items = ["a", "b", "c"];
const right = "a=id-a,b=id-b,c=id-c";

/**
 * Runs `body`, fails after it, and resumes. `io(item)` is work outside ctx, whose order is reversed on the resume.
 * `upload(item)` is a step that takes `duration` milliseconds.
 */
async function resumed(body, { duration = 60, failing = "" } = {}) {
  const uploads = [];
  const { config } = scriptedModel(({ prompt }) => sleep(prompt.endsWith("a") ? 30 : 1, "ok"));
  const fresh = (isFirst) => {
    const work = async (ctx) => {
      const io = (item) => sleep(15 * (isFirst ? items.indexOf(item) + 1 : 3 - items.indexOf(item)));
      const effect = async (item, key) => {
        uploads.push({ item, key });
        if (duration) await sleep(duration);
        if (isFirst && item === failing) throw new Error("boom");
        return `id-${item}`;
      };
      const upload = async (item) => `${item}=${await ctx.step("upload", ({ key }) => effect(item, key))}`;
      const result = await body({ ctx, io, upload, isFirst });
      if (isFirst) throw new Error("boom");
      return String(result);
    };
    // One more role in the first round, so that the team's own waiting differs on the resume.
    return new Team({ config, storage: "run" }).hire([role("Early", () => {}), role("Ann", work)]);
  };
  const first = fresh(true);
  const warned = [];
  await expect(first.run({ idea: "go", onEvent: ({ code }) => code && warned.push(code) })).rejects.toThrow("boom");
  const outcome = await fresh(false)
    .run({ recoverPath: "run" })
    .catch((error) => ({ error }));
  return { ...outcome, uploads, warned };
}

describe("each step gets its own result on a resume", () => {
  const loop = async (each) => {
    const results = [];
    for (const item of items) results.push(await each(item));
    return results;
  };
  const pool = async (each) => {
    const [queue, results] = [[...items], []];
    const worker = async () => {
      while (queue.length > 0) results.push(await each(queue.shift()));
    };
    await Promise.all([worker(), worker()]);
    return results.sort();
  };

  test.each([
    ["in a loop with I/O", ({ io, upload }) => loop((item) => io(item).then(() => upload(item)))],
    ["started in one pass", ({ upload }) => Promise.all(items.map(upload))],
    ["started in one pass after I/O", ({ io, upload }) => io("a").then(() => Promise.all(items.map(upload)))],
    ["in a pool of workers", ({ upload }) => pool(upload)],
    [
      "after model calls",
      ({ ctx, upload }) => Promise.all(items.map((item) => ctx.ask(item).then(() => upload(item)))),
    ],
    [
      "in chains that are awaited one by one",
      ({ ctx, upload }) => {
        const chains = new Map(items.map((item) => [item, ctx.ask(item).then(() => upload(item))]));
        return loop((item) => chains.get(item));
      },
    ],
    [
      "in chains that repeat the name",
      ({ ctx, upload }) =>
        Promise.all(
          items.map(async (item) => {
            await ctx.ask(item);
            await ctx.step("upload", () => sleep(5));
            return upload(item);
          }),
        ),
    ],
  ])("%s", async (_, body) => {
    expect(await resumed(body)).toMatchObject({ output: right, uploads: { length: 3 }, warned: [], warnings: [] });
  });

  const racing = ({ io, upload }) =>
    Promise.all(
      items.map(async (item) => {
        await io(item);
        return upload(item);
      }),
    );

  test.each([60, 0])("in branches that race, with steps of %i ms", async (duration) => {
    expect(await resumed(racing, { duration })).toMatchObject({ output: right, uploads: { length: 3 }, warnings: [] });
  });

  test("in nested branches, and after a race for a model call", async () => {
    const body = ({ ctx, io, upload }) => {
      const chain = async (item) => {
        await io(item);
        await ctx.ask(item);
        return upload(item);
      };
      return Promise.all([Promise.all(["a", "b"].map(chain)), Promise.allSettled([chain("c")]).then(([c]) => c.value)]);
    };
    expect(await resumed(body)).toMatchObject({ output: right, uploads: { length: 3 } });
  });

  test("and its own key, if it had not finished or not begun", async () => {
    const { output, uploads } = await resumed(racing, { duration: 0, failing: "b" });
    expect([output, uploads.map(({ item }) => item)]).toEqual([right, ["a", "b", "c", "b"]]);
    expect([uploads[3].key, new Set(uploads.map(({ key }) => key)).size]).toEqual([uploads[1].key, 3]);
  });

  test("in a node of a graph", async () => {
    const graph = (isFirst) => {
      const send = async (_, ctx) => {
        const io = (item) => sleep((item === "a") === isFirst ? 1 : 30);
        const output = String(
          await racing({ io, upload: async (item) => `${item}=${await ctx.step("up", () => `id-${item}`)}` }),
        );
        if (isFirst) throw new Error("boom");
        return { message: output };
      };
      return new Graph({
        name: "g",
        nodes: { send },
        edges: [
          ["entry", "send"],
          ["send", "exit"],
        ],
      });
    };
    await expect(graph(true).run("go", { storage: "run" })).rejects.toThrow("boom");
    expect((await graph(false).run(undefined, { recoverPath: "run" })).output).toEqual({ message: right });
  });
});

test.each([
  [
    "branches that cannot be told apart",
    async ({ io, upload }) => {
      const uploads = items.map((item) => io(item).then(() => upload(item).catch(() => "skipped")));
      await sleep(150);
      return Promise.all(uploads);
    },
  ],
  [
    "workers that take from a queue after I/O",
    ({ io, upload }) => {
      const queue = [...items];
      const worker = async (name) => {
        await io(name);
        while (queue.length > 0) await upload(queue.shift());
      };
      return Promise.all(["a", "b"].map(worker));
    },
  ],
])("a resume of %s is refused before any effect, and the first run warns of it", async (_, body) => {
  const { error, uploads, warned } = await resumed(body);
  expect(error.message).toMatch(/ctx\.step\("upload"\).*into the name/);
  expect([uploads.length, warned]).toEqual([3, ["RECOVERY"]]);
});

test("two instances of one action each get their own result", async () => {
  const summary = (ctx, item) => ctx.run(action("Summarise", () => `${item}=id-${item}`));
  const awaited = ({ ctx, io }) =>
    Promise.all(
      items.map(async (item) => {
        await io(item);
        return (await summary(ctx, item)).content;
      }),
    );
  expect((await resumed(awaited)).output).toBe(right);
});

test("steps that began together, and on the resume after I/O, are refused", async () => {
  const body = ({ io, upload, isFirst }) =>
    Promise.all(
      items.map(async (item) => {
        if (!isFirst) await io(item);
        return upload(item);
      }),
    );
  expect((await resumed(body)).error.message).toContain('ctx.step("upload")');
});
