import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { role, team } from "../support/teams.js";
import { hasValkey, useValkey } from "../support/valkey.js";

describe.runIf(hasValkey)("on workers", () => {
  const valkey = useValkey();
  async function waiting(makeTeam) {
    await valkey.serve(makeTeam);
    const cluster = valkey.client();
    await cluster.submit({ id: "run", idea: "go" });
    return { cluster, question: (await cluster.result("run")).questions[0] };
  }

  test("a refusal stays one, whatever its reason", async () => {
    const run = vi.fn();
    const tools = [tool({ name: "pay", description: "Pays.", approval: true, run })];
    const { config } = scriptedModel([toolCall("pay"), ({ prompt }) => prompt]);
    const payer = () => role("Ann", (ctx) => ctx.ask("Pay.", { tools }));
    const { cluster } = await waiting(() => team(payer(), { config }));
    await cluster.answer("run", { approved: false, reason: "OK thanks" });
    expect((await cluster.result("run")).output).toMatch(/They said: OK thanks$/);
    expect(run).not.toHaveBeenCalled();
  });

  test("changed arguments are checked before they are taken", async () => {
    const input = z.object({ sum: z.number().max(100) });
    const tools = [tool({ name: "pay", description: "Pays.", input, approval: true, run: ({ sum }) => `Paid ${sum}` })];
    const { config } = scriptedModel([toolCall("pay", { sum: 90 }), ({ prompt }) => prompt]);
    const payer = () => role("Ann", (ctx) => ctx.ask("Pay.", { tools }));
    const { cluster } = await waiting(() => team(payer(), { config }));
    await expect(cluster.answer("run", { approved: true, arguments: { sum: 500 } })).rejects.toThrow("still open");
    await cluster.answer("run", { approved: true, arguments: { sum: 20 } });
    expect((await cluster.result("run")).output).toMatch(/sum is now 20.*Paid 20$/s);
  });

  test("an answer is kept if another branch stops the run before it is used", async () => {
    let delays = [0, 200];
    const both = (ctx) => Promise.all(delays.map((delay, n) => sleep(delay).then(() => ctx.ask(`Part ${n}?`))));
    const { cluster } = await waiting(() => team(role("Cy", (ctx) => both(ctx).then(String), { is_human: true })));
    delays = [200, 0];
    await cluster.answer("run", "a");
    expect((await cluster.result("run")).questions).toMatchObject([{ prompt: "Part 1?" }]);
    await cluster.answer("run", "b");
    expect((await cluster.result("run")).output).toBe("a,b");
  });

  test("an answer whose question has gone is reported", async () => {
    let prompt = "Ship v1?";
    const { cluster, question } = await waiting(() => team(role("Cy", (ctx) => ctx.ask(prompt), { is_human: true })));
    prompt = "Ship v2?";
    await cluster.answer("run", "Never");
    expect(await cluster.result("run")).toMatchObject({
      questions: [{ prompt }],
      warnings: [{ code: "REQUEST_CHANGED", message: expect.stringContaining(question.id) }],
    });
  });
});
