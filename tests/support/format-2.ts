import { Action, Role, Team } from "troupe";
import { StateGraph } from "troupe/graph";

// The code that wrote the runs in fixtures/format-2. Change nothing that it asks, or their answers will not match.

const newItems = () =>
  Array.from({ length: 6 }, (_, n) => ({ title: `Item ${n}: ${"detail ".repeat(20)}`, done: false }));

class Clerk extends Role {
  ticked: number[] = [];
}

class Tick extends Action {
  async run(ctx) {
    const { state, ticked } = ctx.role;
    state.items ??= newItems();
    const index = ticked.length + 1;
    const first = await ctx.ask(`Check item ${index}.`);
    state.items[index] = {
      ...state.items[index],
      done: true,
      note: `${first}, ${await ctx.ask(`Sign item ${index}.`)}`,
    };
    ticked.push(index);
    return `ticked ${index}`;
  }
}

/** A role with a plan, which ticks one item of a list in its state for each task. */
export function checklistTeam(options) {
  return new Team(options).hire(new Clerk({ name: "Cleo", mode: "plan_and_act", actions: [Tick] }));
}

/** A graph that ticks one item of a list in each of three passes. */
export function checklistGraph() {
  return new StateGraph({ name: "checklist" })
    .addNode("fill", () => ({ items: newItems(), next: 1 }))
    .addNode("tick", async ({ items, next }, ctx) => {
      const note = await ctx.ask(`Check item ${next}.`);
      return { items: items.with(next, { ...items[next], done: true, note }), next: next + 1 };
    })
    .setEntry("fill")
    .addEdge("fill", "tick")
    .addEdge("tick", "tick", ({ next }) => next <= 3);
}
