import { mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Action, Role } from "troupe";
import { scriptedModel } from "troupe/testing";
import { planTrial, runTrial, startOf, trialSchema } from "../../actions/checks/usage.js";
import { ProjectFolder } from "../../actions/project/folder.js";
import { openProject } from "../../actions/project/open.js";
import { repository } from "./company.js";

const installed = fileURLToPath(new URL("../../node_modules", import.meta.url));
let projects = 0;

/**
 * Writes `files` into a new project, or into one that has `base`, and plans and runs their trial. `answer` is the model's.
 * With `typescript`, this checkout's compiler and loader are the project's own.
 */
export async function runTrialOn(files, { base, answer = "No.", typescript, sandbox = {}, planOnly } = {}) {
  const model = scriptedModel(() => answer);
  let result: object;
  class Try extends Action {
    async run(ctx) {
      const project = await openProject(ctx, "app");
      const folder = new ProjectFolder(ctx, project);
      for (const [path, text] of Object.entries(files)) await folder.files.write(path, text);
      if (typescript) {
        const home = join(ctx.workspace, project.root, "node_modules");
        for (const name of [".bin", "@types"]) mkdirSync(join(home, name), { recursive: true });
        for (const name of [".bin/tsc", "jiti", "@types/node"])
          symlinkSync(realpathSync(join(installed, name)), join(home, name));
      }
      const [changed, isNew] = [Object.keys(files), !base];
      const planned = await planTrial(ctx, folder, { request: "Make it", changed, isNew });
      const trial = trialSchema.parse(JSON.parse(JSON.stringify(planned)));
      const evidence = planOnly ? [] : await runTrial(folder, changed, trial, isNew);
      result = {
        trial,
        evidence,
        start: startOf(trial),
        verdicts: evidence.map(({ check, status }) => `${check} ${status}`),
      };
      return "Done";
    }
  }
  const readable = typescript ? [realpathSync(installed)] : [];
  const role = new Role({ actions: [Try] });
  role.state.settings = base ? { projectPath: repository(`project-${++projects}`, base) } : {};
  // Not a copy of the config: the scripted model is known by that very object.
  await role.run("Go", { config: Object.assign(model.config, { sandbox: { readable, ...sandbox } }) });
  return { ...result, calls: model.calls };
}
