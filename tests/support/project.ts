import { scriptedModel } from "troupe/testing";
import { ProjectFolder } from "../../actions/project/folder.js";
import { openProject } from "../../actions/project/open.js";
import { role, team } from "./teams.js";

/** A team that opens a project as the company does, and gives its folder to `work`. */
export function working(work, { settings = {}, sandbox = {}, ...options } = {}) {
  const one = role("Ann", async (ctx) => {
    const project = await openProject(ctx, "app");
    return JSON.stringify((await work(new ProjectFolder(ctx, project), project, ctx)) ?? null);
  });
  one.state.settings = settings;
  return team(one, { config: { ...scriptedModel(() => "Yes").config, sandbox }, storage: "storage/run", ...options });
}

/** What `work` gives. */
export async function inProject(work, options = {}) {
  return JSON.parse((await working(work, options).run({ idea: "Go" })).output);
}
