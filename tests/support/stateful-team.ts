import { Action, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";

/** An action that changes the middle of its role's state, and shows that state to the model. */
class Log extends Action {
  async run(ctx) {
    const { state } = ctx.role;
    state.log = [`round ${ctx.round}`, ...(state.log ?? [])];
    return ctx.ask(`${JSON.stringify(state)} ${ctx.news.at(-1).content}`);
  }
}

function logger(name, watch, state) {
  return Object.assign(new Role({ name, watch, actions: [new Log({ name: `${name}Log` })] }), { state });
}

class Delegate extends Action {
  async run(ctx) {
    const inner = new Team().hire([
      logger("Ivy", ["UserRequirement"], { log: ["first"], mood: "calm" }),
      logger("Ian", ["IvyLog"], {}),
    ]);
    await ctx.run(inner, ctx.news.at(-1).content);
    return "delegated";
  }
}

/** Its reply depends on the request alone. */
export function statefulModel() {
  return scriptedModel(({ role, prompt, schema }) =>
    schema?.properties?.tasks
      ? { tasks: [1, 2].map((id) => ({ id, instruction: `Task ${id}`, needs: [] })) }
      : `${role} read ${prompt.length}`,
  );
}

/** Role state, a plan and a nested team. fixtures/release-0.1.0 has a run of it, so do not change its prompts. */
export function statefulTeam(options = {}) {
  const work = new Action({ name: "Work", instruction: "Do it." });
  return new Team(options).hire([
    logger("Ann", ["UserRequirement", "Delegate"], { log: ["start"], level: 1 }),
    new Role({ name: "Pam", mode: "plan_and_act", actions: [work] }),
    new Role({ name: "Ned", watch: ["Work"], actions: [Delegate] }),
  ]);
}

/** It stops inside the nested team. The user then replaces Ann's state, and resumes. */
export async function runWithStop(storage) {
  const model = statefulModel();
  await statefulTeam({ config: model.config, storage }).invest({ calls: 5 }).run({ idea: "go" });
  const team = await statefulTeam({ config: model.config }).deserialize(storage);
  team.roles[0].state = { log: ["a", "b", "c"], added: { by: "the user" } };
  await team.invest({ calls: 99 }).run();
  return { team, model };
}
