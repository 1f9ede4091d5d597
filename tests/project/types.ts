// Type assertions. tests/docs/docs.test.ts compiles this file, and nothing runs it.
import { pino } from "pino";
import {
  Action,
  type ActionContext,
  type ActionRef,
  type ActionResult,
  isCausedBy,
  type MessageInput,
  Role,
  type RunOptions,
  type RunResult,
  Team,
  tool,
  UserRequirement,
} from "troupe";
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

// docs/middleware.md declares these too. All the files are compiled together, so the types must agree.
declare module "troupe" {
  interface RunContext {
    userId?: string;
    isStaff: boolean;
  }
  interface RunServices {
    orders: Map<string, string>;
  }
}

export const withOwnCode = new Action({
  name: "Track",
  async run(ctx) {
    ctx.context.isStaff satisfies boolean;
    // @ts-expect-error the context has no such field
    ctx.context.isAdmin;
    // @ts-expect-error nor have the services
    ctx.services.db;
    return ctx.services.orders.get(await ctx.ask(`${ctx.history}`));
  },
});
tool({ name: "order", description: "", run: (_, { context, services }) => services.orders.get(context.userId ?? "") });
new Team({
  use: [{ tool: (call, next, ctx) => ((ctx.context.isStaff satisfies boolean) ? next(call.arguments) : "No.") }],
});
new StateGraph<{ staff: boolean }>().addNode("read", (_, ctx) => ({ staff: ctx.context.isStaff }));
// @ts-expect-error a wrong type in the context
void new Team().run({ context: { isStaff: "yes" } });
// @ts-expect-error a wrong type in the services
void new Team().run({ services: { orders: [] } });

const verdict = z.object({ kind: z.enum(["pass", "fail"]) });
const judge = new Action({ name: "Judge", output: verdict, run: async () => ({ data: { kind: "pass" } }) });
new Action({ output: verdict, run: async (ctx) => ({ data: await ctx.ask("?", { schema: verdict }) }) });
new Action({ output: verdict, run: (ctx) => ctx.ask("?") });
new Action({ output: verdict, run: (ctx) => ctx.run(judge) });
// @ts-expect-error no such kind
new Action({ output: verdict, run: () => ({ data: { kind: "maybe" } }) });
// @ts-expect-error the data of another schema
new Action({ output: verdict, run: async (ctx) => ({ data: await ctx.ask("?", { schema: plan }) }) });
// @ts-expect-error a value is sent as { data }
new Action({ run: () => 1 });

type Steps = z.infer<typeof plan>;
export class RightData extends Action<Steps> {
  output = plan;
  run() {
    return { data: { steps: ["boil"] } };
  }
}
export class WrongData extends Action<Steps> {
  output = plan;
  // @ts-expect-error steps is a list
  async run() {
    return { data: { steps: "boil" } };
  }
}
export class WrongByAnnotation extends Action {
  output = plan;
  run(): ActionResult<Steps> {
    // @ts-expect-error steps is a list
    return { data: { steps: "boil" } };
  }
}
export class UntypedResult extends Action<Steps> {
  async run(ctx: ActionContext): Promise<ActionResult> {
    return ctx.news[0] satisfies MessageInput | undefined;
  }
}
export class LiteralInField extends Action {
  output = verdict;
  run() {
    return { data: { kind: "pass" } };
  }
}
export class WrongByField extends Action {
  output = plan;
  // @ts-expect-error steps is a list
  run() {
    return { data: { steps: "boil" } };
  }
}
export class MissingByField extends Action {
  output = plan;
  // @ts-expect-error the data of another schema, in one branch
  async run(ctx: ActionContext) {
    return ctx.round > 1 ? "Done." : { content: "?", data: await ctx.ask("?", { schema: verdict }) };
  }
}
export class RightByField extends Action {
  output = z.object({
    at: z.tuple([z.number(), z.number()]),
    size: z.string().transform(Number),
    more: z.json().default(0),
  });
  async run(ctx: ActionContext) {
    if (ctx.round === 1) return { data: await ctx.ask("?", { schema: this.output }) };
    if (ctx.round === 2) return { data: { at: [1, 2], size: "3" } };
    return ctx.round === 3 ? ctx.news[0] : undefined;
  }
}
export class UnknownByField extends Action {
  output = plan;
  run(ctx: ActionContext) {
    return { data: ctx.round > 1 ? { steps: ctx.role.state.steps } : ctx.role.state };
  }
}
export class CallsSuper extends ByField {
  async run(ctx: ActionContext) {
    const result = await super.run(ctx);
    return typeof result === "string" ? result.trim() : result;
  }
}
export class OwnFields extends Role {
  handoffs = 0;
  compact(text: string) {
    return text.trim();
  }
}
new Team().hire(new OwnFields({ actions: [RightByField, UnknownByField, CallsSuper], compact: false }));

export async function dataOfReplies(role: Role, team: Team) {
  const reply = await role.run("Judge it");
  if (isCausedBy(reply, judge)) reply.data.kind satisfies "pass" | "fail";
  // @ts-expect-error the schema has no such field
  if (isCausedBy(reply, ByField)) reply.data.kind;
  const { history } = await team.run();
  history.filter((message) => isCausedBy(message, ByField)).map(({ data }) => data.steps satisfies string[]);
}

export class WithFields extends Role {
  actions = [ByField, judge, withOwnCode];
  watch = [UserRequirement, judge, "Other"];
}
export class WithGraphField extends Role {
  actions = [machine.asAction(), ByConstructor];
}
new Team().hire([new WithFields(), new WithGraphField()]);
new Role().actions[0]?.instruction satisfies string | undefined;
export class WrongActions extends Role {
  // @ts-expect-error a name is no action
  actions = ["Judge"];
}
export class WrongWatch extends Role {
  // @ts-expect-error a number is no name
  watch = [1];
}

void new Team({ migrate: { history: ["Auditor"] } }).run({ migrate: { roles: { Bot: "Assistant", Upsell: null } } });
// @ts-expect-error only a role can be retired
void new Team().run({ migrate: { actions: { Draft: null } } });

// @ts-expect-error MetaGPT's
Team.deserialize("storage/team");
// @ts-expect-error MetaGPT's
new Role()._watch([judge]);
// @ts-expect-error run takes a ctx
judge.run(new Team().history);
