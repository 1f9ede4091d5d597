import { Action, Role, Team } from "troupe";
import { z } from "zod";
import { action } from "./teams.js";

/** The team that wrote the runs in fixtures/. Change nothing that it asks, or their answers will not match. */
export function newsroom(options = {}, stamp = () => 0) {
  class Editor extends Role {}
  const draft = new Action({ name: "Draft", instruction: "Give it a title.", output: z.object({ title: z.string() }) });
  const check = action("Check", (ctx) => {
    ctx.role.state.checked = (ctx.role.state.checked ?? 0) + 1;
    return "facts hold";
  });
  const polish = action("Polish", async (ctx) => {
    const stamped = await ctx.step("stamp", stamp);
    const first = await ctx.ask([...ctx.history, `Polish it by ${ctx.now()}, with luck ${ctx.random()}.`]);
    return `${first}, ${await ctx.ask("Once more.")}, ${ctx.role.state.checked} checked, stamp ${stamped}`;
  });
  return new Team(options).hire([
    new Role({ name: "Wen", profile: "Writer", actions: [draft] }),
    new Editor({ name: "Ed", watch: [draft], mode: "by_order", actions: [check, polish] }),
    new Role({
      name: "Pub",
      is_human: true,
      watch: [polish],
      actions: [new Action({ name: "Approve", instruction: "Shall we print it?" })],
    }),
  ]);
}
