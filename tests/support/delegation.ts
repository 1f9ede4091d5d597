import { Action, Role } from "troupe";

/** A role that answers with its model, and may call these tools. */
export const agent = (name, tools = undefined, options = {}) =>
  new Role({ name, actions: [new Action({ name: `${name}Work`, instruction: `Work, ${name}.`, tools })], ...options });

export const nobody = () => undefined;
export const rolesOf = (model) => model.calls.map(({ role }) => role);
