import type { Action } from "../../agent/action.js";
import { actionName, addressesOf, isMinifiedCause, refuseAsAddress } from "../../agent/messages/names.js";
import type { AgentRun } from "../../agent/services.js";
import { settingsOf } from "../../config/role-settings.js";
import { hasMinifiedName, isMinified, nameRemedy, refuseMinifiedName } from "../../util/class-names.js";
import { TroupeError } from "../../util/errors.js";
import type { Member } from "../member.js";

/** The names that a role has from minified classes: its own, its actions' and those that it watches. */
export function minifiedNamesOf(role: Member): string[] {
  const own = [role, ...role.actions].filter(hasMinifiedName).map(({ name }) => name);
  return [...new Set([...own, ...role.watch.map(actionName).filter(isMinifiedCause)])];
}

/** Refuses the minified names that are ambiguous in this build, and reports the others. */
export function checkMinifiedNames(run: AgentRun, roles: readonly Member[]): void {
  for (const role of roles) if (isMinified(role.constructor)) checkClassAddress(role, roles);
  const names = new Set(roles.flatMap(minifiedNamesOf));
  if (names.size === 0) return;
  const owners = new Map<string, Action>();
  const places = new Map(Array.from(names, (name) => [name, `the action "${name}"`]));
  for (const role of roles) {
    if (hasMinifiedName(role)) {
      places.set(role.name, `the role "${role.name}"`);
      if (role.name === "") refuse(role, "A minifier has left the class of a role without a name.");
      if (role.longTermMemory?.namespace.split("/")[0] === role.name)
        refuse(role, `The role "${role.name}" keeps long-term memory under the name of its minified class.`);
    }
    for (const action of role.actions.filter(({ name }) => names.has(name))) {
      const { name } = action;
      if (name === "") refuse(role, `A minifier has left the class of an action of ${role.name} without a name.`);
      if ((owners.get(name) ?? action).constructor !== action.constructor)
        refuse(role, `A minifier has named two classes "${name}", and one is an action of ${role.name}.`);
      owners.set(name, action);
      places.set(name, `the action "${name}" of ${role.name}`);
    }
  }
  const what = `These have the names of minified classes: ${[...places.values()].join(", ")}.`;
  const message = `${what} Models see those names, and a build with others cannot resume a saved run or thread. ${nameRemedy}.`;
  run.reporter.warn({}, "CONFIG", message);
  // A server seldom reads the warnings, and this one must be seen before the next deploy.
  if (!run.reporter.listening) run.reporter.notice({}, message);
}

/** The same for the roles of a team inside a step, which `migrate` cannot rename. */
export function checkNestedNames(run: AgentRun, roles: readonly Member[]): void {
  for (const role of run.store ? roles : []) {
    refuseMinifiedName(role, "A role that works inside another");
    for (const action of role.actions) refuseMinifiedName(action, `An action of ${role.name}`);
  }
  checkMinifiedNames(run, roles);
}

/** A role answers to the name of its class. That may be ambiguous as long as nobody uses it. */
function checkClassAddress(role: Member, roles: readonly Member[]): void {
  const { constructor: Class } = role;
  const other = roles.find(
    (each) => each.constructor !== Class && [each.name, each.constructor.name, ...each.addresses].includes(Class.name),
  );
  if (!other) return;
  const what = `${role.name} and ${other.name} both answer to "${Class.name}", the name of a minified class.`;
  const message = `${what} Give each a name, and address them by those.`;
  const used = roles.flatMap((each) => [settingsOf(each).handoffs, ...each.actions.map(({ send_to }) => send_to)]);
  if (hasMinifiedName(role) || used.flatMap(addressesOf).includes(Class.name))
    throw new TroupeError("INVALID_ARGUMENT", message, { role: role.name });
  refuseAsAddress(Class, message);
}

function refuse({ name }: Member, what: string): never {
  throw new TroupeError("INVALID_ARGUMENT", `${what} ${nameRemedy}.`, { role: name });
}
