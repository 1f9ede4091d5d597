import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { checkPlan, draftGraph } from "../../src/studio/draft/draft.js";
import { planSchema } from "../../src/studio/draft/plan.js";
import { saveDraft } from "../../src/studio/draft/save.js";

const step = (id, kind = "agent", ...reads) => ({ id, kind, reads, prompt: `Be ${id}.` });
const plan = (...steps) => ({ name: "My flow", steps, max_rounds: 2 });

describe("drafting", () => {
  const draft = (model, input = {}, options = {}) =>
    draftGraph().run({ sentence: "Write ${IT}\nwell", ...input }, { config: model.config, storage: false, ...options });

  test("sends its own mistakes and the validator's back until there are none, and never replaces a file", async () => {
    const model = scriptedModel([
      plan(step("Writer"), step("Editor", "agent", "Writr")),
      plan({ ...step("Writer"), prompt: "Write on ${TOPIC}." }),
      plan(step("Writer")),
    ]);
    const { output } = await draft(model);
    model.assertDone();
    expect(model.calls[1].prompt).toContain('reads "Writr", which is not an earlier step. Did you mean "Writer"?');
    expect(model.calls[2].prompt).toContain("the variable TOPIC is not defined");
    expect([saveDraft(output, "flows"), saveDraft({ ...output, yaml: "other" }, "flows")]).toEqual([
      "flows/my-flow.yaml",
      "flows/my-flow-2.yaml",
    ]);
    expect(readFileSync("flows/my-flow.yaml", "utf8")).toMatch(/^# Write \$\{IT\} well\ngraph:\n/);
    expect((await loadWorkflow("flows/my-flow.yaml")).validate()).toEqual([]);
  });

  test("ends at its max of attempts, or at its budget", async () => {
    const stubborn = () => scriptedModel(() => plan(step("A"), step("a")));
    const model = stubborn();
    await expect(draft(model, { attempts: 3 })).rejects.toThrow(
      'still has mistakes after 3 attempts. Two steps have the id "a"',
    );
    expect(model.calls).toHaveLength(3);
    expect(await draft(stubborn(), {}, { budget: { calls: 2 } })).toMatchObject({
      reason: "budget",
      usage: { calls: 2 },
    });
  });
});

describe("a drafted workflow", () => {
  /** Runs it with these replies. Any other agent says its name. */
  async function run(steps, replies = {}, options = {}) {
    const { yaml, mistakes } = checkPlan(plan(...steps), "Test");
    expect(mistakes).toEqual([]);
    writeFileSync("flow.yaml", yaml);
    const model = scriptedModel(({ role }) => replies[role]?.shift() ?? `from ${role}`);
    const result = await (await loadWorkflow("flow.yaml")).run("the task", {
      config: model.config,
      storage: false,
      ...options,
    });
    return { ...result, order: model.calls.map(({ role }) => role), lastPrompt: model.calls.at(-1)?.prompt };
  }
  const reviewed = [step("Writer"), step("Critic", "review", "Writer"), step("French", "agent", "Writer")];

  test("repeats until a review accepts, or its rounds are used up, and passes on the last text", async () => {
    const accepted = await run(reviewed, { Writer: ["one", "two"], Critic: ["I cannot accept it", "**Accept**"] });
    expect(accepted.order).toEqual(["Writer", "Critic", "Writer", "Critic", "French"]);
    expect(accepted.lastPrompt).toMatch(/Be French.\s+two$/);
    const never = await run(reviewed, { Writer: ["one", "two"] });
    expect([never.reason, never.order, never.lastPrompt]).toEqual(["done", accepted.order, accepted.lastPrompt]);
  });

  test("has a person approve what a review has accepted", async () => {
    const answers = ["Shorter", "accept"];
    const steps = [step("Writer"), step("Critic", "review", "Writer"), step("Boss", "approval", "Critic")];
    const { output, order } = await run(steps, { Critic: ["ACCEPT"] }, { human: () => answers.shift() });
    expect([output, order]).toEqual(["from Boss reviser", ["Writer", "Critic", "Boss reviser"]]);
  });

  test("takes one branch of a choice, which gets the task", async () => {
    const steps = [
      step("Route", "router"),
      step("Billing", "agent", "input", "Route"),
      step("Other", "agent", "Route"),
    ];
    expect(await run(steps, { Route: ["billing"] })).toMatchObject({
      output: "from Billing",
      order: ["Route", "Billing"],
      lastPrompt: expect.stringContaining("the task"),
    });
    expect((await run(steps, { Route: ["No idea"] })).order).toEqual(["Route", "Other"]);
  });

  test("fans out over lines, and loses no result of steps side by side", async () => {
    const { order, lastPrompt } = await run([step("List"), step("Each", "per_item", "List"), step("Beside")], {
      List: ["a\n\nb\n"],
      Each: ["A!", "B!"],
    });
    expect(order.toSorted()).toEqual(["Beside", "Each", "Each", "List", "Result"]);
    for (const text of ["A!", "B!", "from Beside"]) expect(lastPrompt).toContain(text);
  });

  test("takes what the first step reads for the input, and does not cut that into lines", () => {
    const yamlOf = (...steps) => checkPlan(plan(...steps), "Test").yaml;
    const plain = yamlOf(step("Sort"), step("Reply", "agent", "input", "Sort"));
    expect(plain).toContain("from: Task");
    expect(yamlOf(step("Sort", "per_item", "email"), step("Reply", "agent", "Email", "Sort"))).toBe(plain);
  });

  test("sends a review of what code has printed back to the code's author", () => {
    const steps = [step("Coder"), step("Run", "python", "Coder"), step("Critic", "review", "Run")];
    expect(checkPlan(plan(...steps), "Write a script").yaml).toMatch(/from: Critic\n +to: Coder\n/);
  });

  test("runs no text as code unless code is asked for and a step writes it", () => {
    const letter = checkPlan(plan(step("Facts"), step("Letter", "python", "Facts")), "Write a letter");
    expect(letter.yaml).toMatch(/id: Letter\n +type: agent\n/);
    expect(checkPlan(plan(step("Run", "python")), "Run a script").mistakes).toEqual([
      'Step "Run" runs code, but reads no step that writes code. Make it an agent.',
    ]);
  });

  test("is valid, and runs to a result, whatever the steps are", async () => {
    const kinds = planSchema.shape.steps.element.shape.kind.options.filter((kind) => kind !== "python");
    const shapes = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.array(fc.nat(20), { maxLength: 3 })), {
      minLength: 1,
      maxLength: 6,
    });
    const property = fc.asyncProperty(shapes, async (shape) => {
      const steps = shape.map(([kind, reads], index) =>
        step(`S${index + 1}`, kind, ...reads.map((n) => (n % (index + 1) ? `S${n % (index + 1)}` : "input"))),
      );
      const { reason, output } = await run(steps, {}, { human: () => "ACCEPT" });
      expect([reason, output === ""]).toEqual(["done", false]);
    });
    await fc.assert(property, { seed: 24, numRuns: Number(process.env.RUNS ?? 15) });
  });
});
