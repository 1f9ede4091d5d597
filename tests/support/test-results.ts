import { existsSync, rmSync } from "node:fs";
import { Action, Role } from "troupe";
import { scriptedModel } from "troupe/testing";
import { checkProjectTests } from "../../actions/checks/project-tests.js";
import { ProjectFolder } from "../../actions/project/folder.js";
import { write } from "./teams.js";

export const app = "workspace/app";

/** Writes files into the project. One that is null is removed. */
export function put(files) {
  for (const [path, text] of Object.entries(files)) {
    if (text === null) rmSync(`${app}/${path}`);
    else write(`${app}/${path}`, text);
  }
}

/** What `work` gives for the project's folder. */
export async function inApp(work, sandbox = {}, runOptions = {}) {
  if (!existsSync(app)) throw new Error("Write the project first.");
  let value: unknown;
  class Work extends Action {
    async run(ctx) {
      value = await work(new ProjectFolder(ctx, { root: "app", folder: "" }));
      return "Done";
    }
  }
  const config = { ...scriptedModel(() => "Yes").config, sandbox };
  await new Role({ actions: [Work] }).run("Go", { config, ...runOptions });
  return value;
}

/** Makes a change, and checks it. */
export function checked(change, { ignore = [], sandbox = {} } = {}) {
  put(change);
  return inApp((folder) => checkProjectTests(folder, Object.keys(change), ignore), sandbox);
}

export const statuses = ({ tests }) => Object.fromEntries(tests.map(({ name, status }) => [name, status]));
export const messageOf = ({ tests }, part) => tests.find(({ name }) => name.includes(part)).message;
