import { Action, Role, Team, tool } from "troupe";
import { Agent, Loop } from "troupe/graph";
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

/** The graph of the fixture format-1/graph. */
export function press() {
  const role = (name, watch) => new Role({ name, watch, actions: [new Action({ name, instruction: "Go." })] });
  return new Loop({
    name: "press",
    maxIterations: 2,
    attributes: { log: ["start"] },
    nodes: {
      idea: new Agent({ name: "idea" }),
      desk: new Team().hire([role("Wen"), role("Ed", ["Wen"])]),
      note: ({ message }, { attributes }) => ({ message, log: [...attributes.log, message] }),
    },
    edges: [
      ["controller", "idea"],
      ["idea", "desk"],
      ["desk", "note"],
      ["note", "controller"],
    ],
  });
}
