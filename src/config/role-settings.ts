/** The options of a role that are not its fields, so that a subclass may have fields of these names. */
export interface RoleSettings {
  readonly handoffs: readonly string[];
  readonly compact: boolean;
}

// Registered, so that a role from another copy of this package works too.
export const settingsKey = Symbol.for("troupe.roleSettings");

const defaults: RoleSettings = { handoffs: [], compact: true };

/** A graph's node has the defaults. */
export function settingsOf(role: object): RoleSettings {
  return (role as { [settingsKey]?: RoleSettings })[settingsKey] ?? defaults;
}
