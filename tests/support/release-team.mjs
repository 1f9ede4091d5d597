import { Action, Role, Team } from "troupe";

/** Ann asks the model twice, Lead is a person who is not there, and then Bo asks once. */
export function releaseTeam(options = {}) {
  const draft = Object.assign(new Action({ name: "Draft" }), {
    run: async (ctx) => ctx.ask(`Improve: ${await ctx.ask(`Draft: ${ctx.news[0].content}`)}`),
  });
  const approve = new Action({ name: "Approve", instruction: "May we ship it?" });
  return new Team({ human: () => undefined, ...options }).hire([
    new Role({ name: "Ann", actions: [draft] }),
    new Role({ name: "Lead", is_human: true, watch: [draft], actions: [approve] }),
    new Role({
      name: "Bo",
      watch: [approve],
      actions: [new Action({ name: "Announce", instruction: "Announce it." })],
    }),
  ]);
}

export default () => releaseTeam();
