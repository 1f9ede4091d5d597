// Type assertions. tests/docs/docs.test.ts compiles this file, and nothing runs it.
import { pino } from "pino";
import { Action, type ActionContext, type ActionRef, Role, type RunOptions, type RunResult, Team } from "troupe";
import { type Flow, Graph, StateGraph } from "troupe/graph";
import { RoundTable } from "troupe/patterns";
import { Engineer } from "troupe/roles";
import type { Workflow, WorkflowResult, WorkflowRunOptions } from "troupe/workflow";
import { z } from "zod";

const plan = z.object({ steps: z.array(z.string()) });
const byOption = new Action({ name: "Plan", output: plan });
class ByField extends Action {
  output = plan;
}
class ByConstructor extends Action<z.infer<typeof plan>> {
  constructor() {
    super({ output: plan });
  }
}

export async function reads(ctx: ActionContext) {
  ctx.latest(byOption)?.data.steps satisfies string[] | undefined;
  ctx.latest(ByField)?.data.steps satisfies string[] | undefined;
  (await ctx.run(ByConstructor))?.data.steps satisfies string[] | undefined;
  (await ctx.ask("?", { schema: plan })).steps satisfies string[];
  (await ctx.ask(ctx.history)) satisfies string;
  (await ctx.step("count", () => 1)) satisfies number;
  // @ts-expect-error the schema has no such field
  ctx.latest(byOption)?.data.stages;
  // @ts-expect-error the history cannot be changed
  ctx.history.push(ctx.news[0]);
}

class Counter extends Role {
  state = { count: 0 };
}
new Counter({ actions: [byOption, ByField], watch: [ByConstructor, "Other"] }).state.count satisfies number;

new Team().events$.subscribe((event) => event.type === "token" && (event.text satisfies string));
// @ts-expect-error the name is n_round
void new Team().run({ nRound: 1 });

const machine = new StateGraph<{ question: string; answer?: string }>()
  .addNode("ask", async ({ question }, ctx) => ({ answer: await ctx.ask(question) }))
  .addNode("rest", () => {})
  .addEdge("ask", "rest", ({ answer }) => answer !== "")
  .setEntry("ask");
// @ts-expect-error there is no such node
machine.addEdge("ask", "rset");
// @ts-expect-error nor this one
machine.setEntry("start");
// @ts-expect-error a wrong key, even beside a right one
machine.addNode("a", () => ({ answer: "", anwser: "" }));
// @ts-expect-error also from an async node
machine.addNode("b", async () => ({ answer: "", anwser: "" }));
// @ts-expect-error a wrong type
machine.addNode("c", () => ({ answer: 1 }));
// @ts-expect-error a wrong key to read
machine.addEdge("ask", "rest", (state) => state.anwser === "");
machine.addNode("d", ({ answer }) => (answer ? { question: answer } : undefined));
machine.addNode("e", ({ answer }) => (answer ? { question: answer } : { answer: "" }));

new StateGraph<{ kind: "a" | "b" }>().addNode("literal", () => ({ kind: "a" }));

const loose = new Graph({ nodes: { up: ({ n }) => ({ n: Number(n) + 1 }), crew: new Team(), machine } });
loose.addNode("typed", ({ n }: { n: number }) => ({ n }));
loose.addNode(machine);
new Role({ actions: [machine, loose, new RoundTable({ members: [] })], watch: [machine] });

export async function typesOfRuns(ctx: ActionContext): Promise<(string | undefined)[]> {
  // @ts-expect-error a wrong key of the input
  await machine.run({ qestion: "" });
  return [
    (await machine.run({ question: "" }, { onNode: (name) => name === "rest" })).output.answer,
    (await ctx.run(machine, { question: "" })).answer,
    (await ctx.run(new Team(), { idea: "", n_round: 2 })).output,
    (await ctx.run(new Role(), ""))?.content,
    (await ctx.run(new RoundTable({ members: [] }), "topic")).summary,
  ];
}

export async function sameOptions(options: RunOptions, workflow: Workflow): Promise<RunResult[]> {
  await new Role().run("", options);
  const forWorkflow: WorkflowRunOptions = { ...options, n_round: 1, logger: pino() };
  return [
    await new Team().run(options),
    await loose.run({}, options),
    await machine.run({}, options),
    await new RoundTable({ members: [] }).run("", options),
    (await workflow.run("", forWorkflow)) satisfies WorkflowResult,
  ];
}

export class CarefulEngineer extends Engineer {
  override async think(ctx: ActionContext, taken: number): Promise<ActionRef | undefined> {
    return (await super.think(ctx, taken)) ?? byOption;
  }
}

export const anyFlows = (workflow: Workflow): Flow[] => [
  workflow,
  new Graph(),
  new StateGraph<{ count: number }>().addNode("add", ({ count }) => ({ count: count + 1 })),
  new RoundTable({ members: [] }),
];
