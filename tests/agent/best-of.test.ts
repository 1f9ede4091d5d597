import { Team } from "troupe";
import { bestOf } from "troupe/patterns";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { role, team } from "../support/teams.js";

describe("bestOf", () => {
  const search = async (candidates, scores) => {
    const [scored, shown] = [[], []];
    const found = await bestOf({
      samples: candidates.length,
      generate({ index, best }) {
        shown.push(best);
        return candidates[index];
      },
      score(candidate) {
        scored.push(candidate);
        return scores[scored.length - 1];
      },
    });
    return { ...found, scored, shown };
  };

  test("keeps the earliest best, and shows it to the next attempt", async () => {
    const found = await search(["a", "b", "c", "d"], [0, 0.5, 0.5, 0.2]);
    expect(found).toMatchObject({ best: "b", result: 0.5, attempts: 4, shown: [undefined, "a", "b", "b"] });
  });

  test("stops at 1, and gives all that the scoring found", async () => {
    const found = await search(["a", "b", "c"], [{ score: 0 }, { score: 1, log: "ok" }]);
    expect(found).toMatchObject({ best: "b", result: { score: 1, log: "ok" }, attempts: 2 });
  });

  test("scores neither an unusable nor a repeated candidate", async () => {
    const found = await search([undefined, { code: "a" }, { code: "a" }, ""], [0, 0]);
    expect(found).toMatchObject({ best: { code: "a" }, scored: [{ code: "a" }, ""], attempts: 4 });
    expect(await search([undefined], [])).toMatchObject({ best: undefined, result: undefined, attempts: 1 });
  });

  test.each([2, -1, Number.NaN, null, true, {}])("refuses the score %o", (score) =>
    expect(search(["a"], [score])).rejects.toMatchObject({ code: "INVALID_ARGUMENT" }),
  );

  const sampler = (ask) =>
    role("Ann", async (ctx) => {
      const generate = ({ config }) => ask(ctx, config);
      return (await bestOf({ samples: 3, generate, score: (text) => text.length / 10 })).best;
    });

  test.each([
    [7, [7, 8, 9]],
    [undefined, [undefined, undefined, undefined]],
  ])("with the seed %s, samples with %j", async (seed, seeds) => {
    const server = await startServer(() => "text");
    const ann = sampler((ctx, config) => ctx.ask("Write", { config: { llm: { ...config?.llm, max_token: 50 } } }));
    await team(ann, { config: server.config({ seed, temperature: 0 }) }).run({ idea: "go" });
    const sent = (key) => server.requests.map(({ body }) => body[key]);
    expect([sent("seed"), sent("temperature"), sent("max_tokens")]).toEqual([seeds, [0, 0.8, 0.8], [50, 50, 50]]);
  });

  test("resumes and replays with each answer at its own sample, also after a failed one", async () => {
    const indexes = [];
    const fresh = (...replies) => {
      const ann = sampler(async (ctx, config) => {
        const text = await ctx.ask("Write", { config }).catch(() => undefined);
        indexes.push(text);
        return text;
      });
      return new Team({ config: scriptedModel(replies).config, storage: "run" }).hire(ann);
    };
    const stopped = await fresh(new Error("down"), "second").run({ idea: "go", budget: { calls: 1 } });
    expect(stopped.reason).toBe("budget");
    indexes.length = 0;
    expect((await fresh("1st", "3rd").run({ recoverPath: "run", budget: { calls: 9 } })).output).toBe("second");
    expect(indexes).toEqual(["1st", "second", "3rd"]);
    expect((await replay(fresh(), "run")).output).toBe("second");
  });
});
