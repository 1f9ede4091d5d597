import { z } from "zod";

// Helpers for zod's internals, through the interface that it offers to libraries.

export type Schema = z.core.$ZodType;
export type Parser = Schema["_zod"]["run"];

interface Def extends z.core.$ZodTypeDef {
  readonly checks?: z.core.$ZodCheck<unknown>[];
  readonly coerce?: boolean;
  readonly in?: Schema;
  readonly out?: Schema;
  readonly options?: Schema[];
  readonly shape?: Record<string, Schema>;
  readonly getter?: () => Schema;
  readonly transform?: object;
}

/** A lazy schema may create new parts forever. */
const maxParts = 10_000;

export function getDef(schema: Schema): Def {
  return schema._zod.def as Def;
}

function isSchema(value: unknown): value is Schema {
  return typeof (value as Schema | undefined)?._zod?.run === "function";
}

/** The fields of a definition that hold schemas. No getter is read, since it may make a default value. */
function schemaFields(schema: Schema): [string, Schema | Schema[]][] {
  return Object.entries(Object.getOwnPropertyDescriptors(getDef(schema))).flatMap(([key, { value }]) =>
    !/^(checks$|_)/.test(key) && [value].flat().some(isSchema) ? [[key, value]] : [],
  );
}

export function childSchemas(schema: Schema): Schema[] {
  if (getDef(schema).type === "lazy") return [(schema as z.core.$ZodLazy)._zod.innerType];
  return [...Object.values(getDef(schema).shape ?? {}), ...schemaFields(schema).flatMap(([, child]) => child)];
}

/** A schema and all schemas nested in it. */
export function collectSchemas(schema: Schema, children = childSchemas): Set<Schema> {
  const parts = new Set([schema]);
  for (const part of parts) if (parts.size < maxParts) for (const child of children(part)) parts.add(child);
  return parts;
}

/** A copy of one schema, with some fields of its definition replaced. */
export function withDef(schema: Schema, changes: object): Schema {
  return z.core.clone(schema, z.core.util.mergeDefs(getDef(schema), changes));
}

/** A deep copy of a schema. `wrapParser` gets each part and the parser of its copy, and returns the parser to use. */
export function cloneSchema<T>(schema: z.ZodType<T>, wrapParser: (part: Schema, run: Parser) => Parser): z.ZodType<T> {
  const copies = new Map<Schema, Schema>();

  function clone(part: Schema): Schema {
    const known = copies.get(part);
    if (known) return known;
    const copy = getDef(part).type === "lazy" ? cloneLazy(part) : withDef(part, cloneChildren(part));
    copy._zod.run = wrapParser(part, copy._zod.run);
    copies.set(part, copy);
    return copy;
  }

  function cloneLazy(part: Schema): Schema {
    return z.lazy(() => clone(childSchemas(part)[0] as Schema)).check(...(getDef(part).checks ?? []));
  }

  function cloneChildren(part: Schema): object {
    const fields = schemaFields(part).map(([key, child]) => [
      key,
      Array.isArray(child) ? child.map(clone) : clone(child),
    ]);
    const { shape } = getDef(part);
    // Use getters, since an object schema may be recursive.
    const getters = Object.entries(shape ?? {}).map(([key, field]) => [
      key,
      { enumerable: true, configurable: true, get: () => clone(field) },
    ]);
    return {
      ...Object.fromEntries(fields),
      ...(shape && { shape: Object.defineProperties({}, Object.fromEntries(getters)) }),
    };
  }

  return clone(schema) as z.ZodType<T>;
}
