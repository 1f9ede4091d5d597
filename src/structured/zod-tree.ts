import { z } from "zod";

// Helpers for zod's internals, through the interface that it offers to libraries.

export type Schema = z.core.$ZodType;
export type Run = Schema["_zod"]["run"];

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
const mostParts = 10_000;

export function defOf(schema: Schema): Def {
  return schema._zod.def as Def;
}

function isSchema(value: unknown): value is Schema {
  return typeof (value as Schema | undefined)?._zod?.run === "function";
}

/** The fields of a definition that hold schemas. No getter is read, since it may make a default value. */
function fieldsOf(schema: Schema): [string, Schema | Schema[]][] {
  return Object.entries(Object.getOwnPropertyDescriptors(defOf(schema))).flatMap(([key, { value }]) =>
    !/^(checks$|_)/.test(key) && [value].flat().some(isSchema) ? [[key, value]] : [],
  );
}

export function childrenOf(schema: Schema): Schema[] {
  if (defOf(schema).type === "lazy") return [(schema as z.core.$ZodLazy)._zod.innerType];
  return [...Object.values(defOf(schema).shape ?? {}), ...fieldsOf(schema).flatMap(([, child]) => child)];
}

/** A schema and all schemas nested in it. */
export function partsOf(schema: Schema, children = childrenOf): Set<Schema> {
  const parts = new Set([schema]);
  for (const part of parts) if (parts.size < mostParts) for (const child of children(part)) parts.add(child);
  return parts;
}

/** A copy of one schema, with some fields of its definition replaced. */
export function withDef(schema: Schema, changes: object): Schema {
  return z.core.clone(schema, z.core.util.mergeDefs(defOf(schema), changes));
}

/** A deep copy of a schema. `wrapParser` gets each part and the parser of its copy, and returns the parser to use. */
export function rebuilt<T>(schema: z.ZodType<T>, runOf: (part: Schema, run: Run) => Run): z.ZodType<T> {
  const copies = new Map<Schema, Schema>();

  function copyOf(part: Schema): Schema {
    const known = copies.get(part);
    if (known) return known;
    const copy = defOf(part).type === "lazy" ? lazyCopyOf(part) : withDef(part, childCopiesOf(part));
    copy._zod.run = runOf(part, copy._zod.run);
    copies.set(part, copy);
    return copy;
  }

  function lazyCopyOf(part: Schema): Schema {
    return z.lazy(() => copyOf(childrenOf(part)[0] as Schema)).check(...(defOf(part).checks ?? []));
  }

  function childCopiesOf(part: Schema): object {
    const fields = fieldsOf(part).map(([key, child]) => [
      key,
      Array.isArray(child) ? child.map(copyOf) : copyOf(child),
    ]);
    const { shape } = defOf(part);
    // Use getters, since an object schema may be recursive.
    const getters = Object.entries(shape ?? {}).map(([key, field]) => [
      key,
      { enumerable: true, configurable: true, get: () => copyOf(field) },
    ]);
    return {
      ...Object.fromEntries(fields),
      ...(shape && { shape: Object.defineProperties({}, Object.fromEntries(getters)) }),
    };
  }

  return copyOf(schema) as z.ZodType<T>;
}
