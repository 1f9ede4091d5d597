// Claims about types. docs.test.ts compiles this file, and nothing runs it.
import { Action, type ActionContext, Role, Team } from "troupe";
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
