import { Action } from "../../agent/action.js";
import { userRequirement } from "../../agent/message.js";
import { Role } from "../role.js";
import { addressesOfSaved, type SavedRole, savedRoleSchema } from "./saved-role.js";

/** Makes a role from a saved one that is plain data. */
export function rebuildRole(saved: SavedRole): Role {
  // Parsed again, to leave out what it has done.
  const { needs: _, class: __, minified: _minified, actions, watchGiven, ...options } = savedRoleSchema.parse(saved);
  const watch = watchGiven || options.watch.join() !== userRequirement ? options.watch : undefined;
  return new Role({ ...options, watch, actions: actions.map(({ tools: _, ...action }) => new Action(action)) });
}

/** A role that hears and remembers as the saved one did, but has none of its code. */
export function placeholderRole(saved: SavedRole): Role {
  return rebuildRole({ ...saved, addresses: addressesOfSaved(saved) });
}
