import { Action, Role, Team, tool } from "troupe";
import { z } from "zod";

/** The team of the fixture format-1/planned. Changing its prompts changes what the saved calls are matched by. */
export function workshop(options, run) {
  const order = tool({
    name: "order",
    description: "Orders a part.",
    input: z.object({ part: z.string() }),
    approval: true,
    run,
  });
  const work = new Action({ name: "Work", instruction: "Do it.", tools: [order] });
  return new Team(options).hire(new Role({ name: "Pam", mode: "plan_and_act", actions: [work] }));
}
