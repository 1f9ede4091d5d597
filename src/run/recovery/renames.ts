import { z } from "zod";

const name = z.string().min(1);

/** From old names to new ones. A role that maps to null is retired. */
export const renamesSchema = z.object({
  roles: z.record(name, name.nullable()),
  actions: z.record(name, name),
});
export type Renames = z.infer<typeof renamesSchema>;
type NameMap = Readonly<Record<string, string | null>>;

/** Finds the steps that were saved before a role or an action was renamed. */
export interface RenamedSteps {
  /** What has been renamed since the step at this path began, if anything has. */
  renamesAt(path: string): Renames | undefined;
  /** The name under which a child of this step was saved, or else `name`. */
  savedName(parent: { readonly path: string }, name: string): string;
}

/** A retired role keeps its name, as in the messages that it sent. */
export function newName(names: NameMap, name: string): string {
  return (Object.hasOwn(names, name) && names[name]) || name;
}

export function isRetired({ roles }: Renames, role: string): boolean {
  return roles[role] === null;
}

/** Each old name of a role or an action, with its new one. */
export function renamedPairs({ roles, actions }: Renames): [from: string, to: string][] {
  return [...Object.entries(roles), ...Object.entries(actions)].flatMap(([from, to]): [string, string][] =>
    to === null || to === from ? [] : [[from, to]],
  );
}

/** The result of several migrations, oldest first. */
export function combineRenames(all: readonly Renames[]): Renames {
  function combine<To extends string | null>(first: Record<string, To>, then: Record<string, To>): Record<string, To> {
    const followed = Object.entries(first).map(([from, to]) => [from, to === null ? to : newName(then, to)]);
    return { ...Object.fromEntries(followed), ...then };
  }
  return all.reduce(
    (first, then) => ({ roles: combine(first.roles, then.roles), actions: combine(first.actions, then.actions) }),
    { roles: {}, actions: {} },
  );
}
