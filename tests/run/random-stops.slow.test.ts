import { cpSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { action, contents } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");

test("random teams, stopped at random points, end as if undisturbed", async () => {
  const names = ["A", "B", "C", "D"];
  const roles = fc.array(
    fc.record({
      steps: fc.integer({ min: 1, max: 2 }),
      watch: fc.subarray(["UserRequirement", ...names.map((name) => `${name}0`)], { minLength: 1 }),
      to: fc.constantFrom("<all>", "<all>", ...names),
      is_human: fc.boolean(),
    }),
    { minLength: 2, maxLength: 4 },
  );
  const stops = fc.array(fc.record({ after: fc.nat(8), how: fc.constantFrom("throw", "abort", "kill", "export") }), {
    minLength: 1,
    maxLength: 3,
  });
  let trials = 0;

  const property = fc.asyncProperty(
    roles,
    stops,
    fc.constantFrom("rounds", "eager"),
    async (shapes, plan, schedule) => {
      let beforeAnswer = () => {};
      let answered = 0;
      const answer = async (text) => {
        await sleep(0);
        beforeAnswer();
        answered++;
        return `${text.length}${text.slice(0, 9)}`;
      };
      const work = (name, to) => async (ctx) => {
        ctx.role.state.done = (ctx.role.state.done ?? 0) + 1;
        ctx.role.memory.add(`note ${ctx.round}`);
        const replies = await Promise.all(
          ["same", "same", `${name} ${contents(ctx.history)}`].map((text) => ctx.ask(text)),
        );
        return { content: `${name}:${ctx.role.state.done}:${replies}`, send_to: to };
      };
      const fresh = (storage) =>
        new Team({
          storage,
          schedule,
          config: scriptedModel(({ messages }) => answer(messages.at(-1).content)).config,
          human: ({ prompt }) => answer(prompt),
        }).hire(
          shapes.map(({ steps, watch, to, is_human }, index) => {
            const actions = [1, 0]
              .slice(-steps)
              .map((step) => action(`${names[index]}${step}`, work(names[index] + step, to)));
            return new Role({ name: names[index], watch, is_human, mode: "by_order", actions });
          }),
        );
      const stateOf = (done) => [done.history, ...done.roles.map(({ memory }) => memory.get())].map(contents);
      const undisturbed = fresh(false);
      const expected = await undisturbed.run({ idea: "go", n_round: 3 });

      let at = `run-${trials++}`;
      let options = { idea: "go", n_round: 3 };
      let last = fresh(at);
      for (const { after, how } of [...plan, { after: -1 }]) {
        const controller = new AbortController();
        const copy = `${at}-copy`;
        let calls = 0;
        let isStopped = false;
        beforeAnswer = () => {
          if (calls++ !== after) return;
          isStopped = true;
          if (how === "throw") throw new Error("boom");
          // The files as they stand are what a kill at this moment would leave.
          if (how === "kill") cpSync(at, copy, { recursive: true, filter: (file) => !file.endsWith(".lock") });
          controller.abort();
        };
        await last
          .run({ ...options, signal: controller.signal })
          .catch((error) => expect(error.message).toContain("boom"));
        await sleep(3);
        if (!isStopped) break;
        if (how === "export") await last.serialize(copy);
        if (how === "export" || how === "kill") at = copy;

        options = {};
        last = await fresh(false).deserialize(at);
        await last.serialize(`${at}-again`);
        await (await fresh(false).deserialize(`${at}-again`)).serialize(`${at}-thrice`);
        // Loading a lone team.json adds a warning that names it.
        const fileIn = (folder) => read(`${folder}/team.json`).replace(/,\n {4}"warnings": .*?\n {4}\]/s, "");
        expect(fileIn(`${at}-thrice`)).toBe(fileIn(`${at}-again`));
        if (how !== "kill") expect(fileIn(`${at}-again`)).toBe(fileIn(at));
      }

      // Every action that finished made three calls, and each of those was bought once.
      const actionsOf = (done, which) =>
        done.roles.filter(which).reduce((sum, { state }) => sum + (state.done ?? 0), 0);
      expect(last.usage.calls).toBe(3 * actionsOf(last, ({ is_human }) => !is_human));
      expect(answered).toBeGreaterThanOrEqual(3 * actionsOf(last, () => true));
      expect(last.questions).toEqual([]);
      // In an eager team, who hears what first depends on timing even with no stop.
      if (schedule === "rounds") expect([stateOf(last), last.usage]).toEqual([stateOf(undisturbed), expected.usage]);
      else expect(new Set(contents(last.history)).size).toBe(last.history.length);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 60 });
});
