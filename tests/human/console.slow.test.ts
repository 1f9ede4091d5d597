import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { contents, write } from "../support/teams.js";

describe("the console", () => {
  const run = (body, options, flags = []) => {
    const source = `import { Action, Role, Team } from "troupe"; import { z } from "zod";
      const doing = (name, run, is_human = true) => new Role({ name, is_human, actions: [Object.assign(new Action({ name: name + "Work" }), { run })] });
      export default new Team().hire(${body});`;
    return troupe(["run", write("team.mjs", source), "go", "--json", ...flags], options);
  };
  const two = '["A", "B"].map((name) => doing(name, (ctx) => ctx.ask(name + " says?")))';
  const said = ({ stdout }) => contents(JSON.parse(stdout).history).slice(1);

  test.each([
    ["two answers piped at once", "one\ntwo\n", ["one", "two"]],
    ["a file from Windows, with blank lines and no last line break", "\ufeffone\r\n\r\ntwo", ["one", "two"]],
    ["several lines", 'a \\\nb\n"""\nc\n\nexit\n"""\n', ["a\nb", "c\n\nexit"]],
  ])("takes %s", async (_, input, answers) => {
    const result = await run(two, { input });
    expect([result.code, ...said(result)]).toEqual([0, ...answers]);
    expect(result.stderr).toMatch(/You are A\.\s+A says\?[\s\S]*B says\?/);
  });

  test.each(["one\n", "one\nexit\nunread\n"])(
    "stops as waiting after %j, and does not ask that again",
    async (input) => {
      const first = await run(two, { input });
      expect([first.code, JSON.parse(first.stdout).reason]).toEqual([3, "waiting"]);
      const second = await run(two, { input: "two\n" }, ["--recover-path", "storage/team"]);
      expect(said(second)).toEqual(["one", "two"]);
      expect(second.stderr).not.toContain("A says?");
    },
  );

  test("lets a person edit the arguments of a call", async () => {
    const source = `import { Action, Role, Team, tool } from "troupe"; import { z } from "zod";
      import { scriptedModel, toolCall } from "troupe/testing";
      const input = z.object({ to: z.string(), sum: z.number().max(100) });
      const pay = tool({ name: "pay", description: "Pays.", input, approval: true, run: (args) => args });
      const { config } = scriptedModel([toolCall("pay", { to: "Bob", sum: 90 }), ({ prompt }) => prompt.split("\\n").at(-1)]);
      export default new Team({ config }).hire(new Role({ actions: [new Action({ instruction: "Pay.", tools: [pay] })] }));`;
    const result = await troupe(["run", write("team.mjs", source), "go", "--json"], { input: "edit\n\n500\n20\n" });
    expect(said(result)).toEqual(['{"to":"Bob","sum":20}']);
    expect(result.stderr).toMatch(/"edit" changes the arguments.*sum is 90.*That does not fit/s);
  });

  test("asks for a structured answer field by field", async () => {
    const schema = `z.object({ ok: z.boolean(), score: z.int().max(5).describe("out of five"), level: z.enum(["low", "high"]),
      note: z.string().optional(), owner: z.string().nullable(), tags: z.array(z.string()), files: z.array(z.object({ name: z.string() })) })`;
    const input = "yes\n9\nfour\n4\nHIGH\n\n\na\nb\n\ny\nx.ts\nn\n";
    const result = await run(`doing("A", async (ctx) => ({ data: await ctx.ask("Rate", { schema: ${schema} }) }))`, {
      input,
    });
    expect(JSON.parse(said(result)[0])).toEqual({
      ok: true,
      score: 4,
      level: "high",
      owner: null,
      tags: ["a", "b"],
      files: [{ name: "x.ts" }],
    });
    expect(result.stderr).toContain("score: out of five (a whole number)");
    expect(result.stderr.match(/does not fit/g)).toHaveLength(2);
  });

  test("holds other output until the person has answered, and shows escape codes as text", async () => {
    const noisy = `doing("B", async () => { while (!process.stdin.listenerCount("data")) await new Promise((go) => setTimeout(go, 20)); console.error("NOISE"); process.getBuiltinModule("fs").writeSync(1, " "); }, false)`;
    const running = run(`[doing("A", (ctx) => ctx.ask("Well?\\x1b[2J")), ${noisy}]`, {});
    await vi.waitUntil(() => running.seen.stdout === " " && running.seen.stderr.includes("Well?"), { timeout: 20_000 });
    expect(running.seen.stderr).not.toContain("NOISE");
    // Standard input stays open, and must not keep the process alive.
    running.child.stdin.write("fine\n");
    const { stderr } = await running;
    expect(stderr).toContain("NOISE");
    expect(stderr).not.toContain("\x1b");
  });
});
