import type { ConfigScope } from "../../config/precedence.js";
import { isMiddleware, type Middleware, useSchema } from "../../llm/middleware/types.js";
import { isTool } from "../../tools/tool.js";
import { check } from "../../util/validate.js";

/** Holds the `use` option of a role or action. A symbol, since a subclass may have a `use` member of its own. */
const useKey = Symbol.for("troupe.use");

/** A `ConfigScope` that adds middleware after that of its role, and before that of its action. */
export interface MiddlewareScope extends ConfigScope {
  readonly use?: readonly Middleware[];
}

/** Whether a subclass's option or field named `use` is meant as middleware. It may be something of its own. */
function isMeantAsMiddleware(use: unknown): boolean {
  return Array.isArray(use) ? use.length === 0 || use.flat().some(looksLikeMiddleware) : isMiddleware(use);
}

/** Also true of `guard` uncalled, a bare hook, a misspelt hook and a missing `await`. False for data, tools and runnables. */
function looksLikeMiddleware(item: unknown): boolean {
  if (typeof item === "function") return !item.prototype?.run;
  if (isMiddleware(item) || item instanceof Promise) return true;
  const isLiteral = typeof item === "object" && item !== null && Object.getPrototypeOf(item) === Object.prototype;
  return isLiteral && !isTool(item) && Object.values(item).some((value) => typeof value === "function");
}

/** Keeps the `use` option of a role or action. */
export function setMiddleware(owner: object, use: unknown, what: string, isSubclass: boolean): void {
  if (use === undefined || (isSubclass && !isMeantAsMiddleware(use))) return;
  Reflect.set(owner, useKey, check(useSchema, use, `${what}: use`));
}

/** The middleware in a subclass's field `use`. Undefined if it has no such field, or one that holds something else. */
export function fieldMiddleware(owner: object | undefined): readonly Middleware[] | undefined {
  const { use, name }: { use?: unknown; name?: unknown } = owner ?? {};
  if (!isMeantAsMiddleware(use)) return undefined;
  return check(useSchema, use, `The field use of ${name ?? owner?.constructor.name}`);
}

/** The middleware of a role or action: that of its option, and then that of a subclass's field. */
export function ownMiddleware(owner: { readonly name: string } | undefined): readonly Middleware[] {
  const { [useKey]: option = [] }: { [useKey]?: readonly Middleware[] } = Object(owner);
  const field = fieldMiddleware(owner);
  return field ? [...option, ...field] : option;
}

/** As `ownMiddleware`, but undefined if there is no `use`, not even an empty one. */
export function givenMiddleware(owner: { readonly name: string } | undefined): readonly Middleware[] | undefined {
  return useKey in Object(owner) ? ownMiddleware(owner) : fieldMiddleware(owner);
}

/** The middleware of a scope and of all around it, the outermost first. */
export function middlewareIn({ outer, role, use = [], action }: MiddlewareScope): Middleware[] {
  return [...(outer ? middlewareIn(outer) : []), ...ownMiddleware(role), ...use, ...ownMiddleware(action)];
}
