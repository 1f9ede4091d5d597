import { Action, Role } from "troupe";
import { scriptedModel } from "troupe/testing";
import { ProjectFolder } from "../../actions/project/folder.js";
import { openProject } from "../../actions/project/open.js";

/** A role that opens a project as the company does, and gives its folder to `work`. */
export function working(work, { settings = {}, sandbox = {} } = {}) {
  class Work extends Action {
    async run(ctx) {
      const project = await openProject(ctx, "app");
      return JSON.stringify((await work(new ProjectFolder(ctx, project), project, ctx)) ?? null);
    }
  }
  const role = new Role({ actions: [Work], config: { ...scriptedModel(() => "Yes").config, sandbox } });
  role.state.settings = settings;
  return role;
}

/** What `work` gives. */
export async function inProject(work, options = {}) {
  return JSON.parse((await working(work, options).run("Go")).content);
}
