import type { ConfigScope } from "../../config/precedence.js";
import { isMiddleware, type Middleware, useSchema } from "../../llm/middleware/types.js";
import { check } from "../../util/validate.js";

/** Holds the `use` option of a role or action. A symbol, since a subclass may have a `use` member of its own. */
export const useKey = Symbol.for("troupe.use");

/** A `ConfigScope` that adds middleware after that of its role, and before that of its action. */
export interface MiddlewareScope extends ConfigScope {
  readonly use?: readonly Middleware[];
}

/** A subclass's option or field named `use` is middleware only if it holds some. */
function holdsMiddleware(use: unknown): boolean {
  return Array.isArray(use) ? use.some(isMiddleware) : isMiddleware(use);
}

/** Keeps the `use` option of a role or action. */
export function setMiddleware(owner: object, use: unknown, what: string, isSubclass: boolean): void {
  if (use === undefined || (isSubclass && !holdsMiddleware(use))) return;
  Reflect.set(owner, useKey, check(useSchema, use, `${what}: use`));
}

/** The middleware of a role or action: that of its option, and then that of a subclass's field. */
export function ownMiddleware(owner: { readonly name: string } | undefined): readonly Middleware[] {
  const { [useKey]: option = [], use }: { [useKey]?: readonly Middleware[]; use?: unknown } = Object(owner);
  return holdsMiddleware(use) ? [...option, ...check(useSchema, use, `The field use of ${owner?.name}`)] : option;
}

/** The middleware of a scope and of all around it, the outermost first. */
export function middlewareIn({ outer, role, use = [], action }: MiddlewareScope): Middleware[] {
  return [...(outer ? middlewareIn(outer) : []), ...ownMiddleware(role), ...use, ...ownMiddleware(action)];
}
