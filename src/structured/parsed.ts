import { z } from "zod";
import { cloneSchema, collectSchemas, getDef, type Parser, type Schema } from "./zod-tree.js";

interface Source {
  readonly schema: z.ZodType;
  readonly value: unknown;
  /** How many times each part of it may be passed back without being transformed again. */
  readonly times: number;
}

const hasTransformCache = new WeakMap<z.ZodType, boolean>();

/**
 * Remembers values that schemas have produced, so that transforms are not applied twice when code passes them back,
 * whole or in parts.
 */
export class Parsed {
  readonly #sources: Source[] = [];

  add(schema: z.ZodType | undefined, value: unknown, times = Infinity): this {
    if (schema && value !== undefined) this.#sources.push({ schema, value, times });
    return this;
  }

  /** Whether this schema produced this exact value, by identity. */
  has(schema: z.ZodType, value: unknown): boolean {
    return this.#sources.some((source) => source.schema === schema && source.value === value);
  }

  /** A copy of the schema for one parse, in which each transform skips the values that it has already produced. */
  once<T>(schema: z.ZodType<T>): z.ZodType<T> {
    if (this.#sources.length === 0 || !hasTransform(schema)) return schema;
    const produced = this.#produced();
    return cloneSchema(schema, (part, run) => {
      const counts = produced.get(findTransform(part));
      if (!counts) return run;
      const checks = (getDef(part).checks ?? []).filter((check) => !isOverwrite(check));
      const passThrough = z.unknown().check(...checks);
      return (payload, ctx) => {
        const text = toJsonText(payload.value);
        const left = counts.get(text) ?? 0;
        if (left === 0) return run(payload, ctx);
        counts.set(text, left - 1);
        return passThrough._zod.run(payload, ctx);
      };
    });
  }

  /**
   * Counts each transform's outputs by walking the values along their schemas, which also works for restored values.
   */
  #produced(): Map<object | undefined, Map<string, number>> {
    const produced = new Map<object | undefined, Map<string, number>>();
    for (const { schema, value, times } of this.#sources.filter((source) => hasTransform(source.schema))) {
      const walk = (part: Schema, run: Parser): Parser => {
        const transform = findTransform(part);
        if (!transform) return run;
        const counts = produced.get(transform) ?? new Map<string, number>();
        produced.set(transform, counts);
        return (payload, ctx) => {
          const text = toJsonText(payload.value);
          if (text !== "") counts.set(text, (counts.get(text) ?? 0) + times);
          return ["pipe", "transform"].includes(getDef(part).type) ? payload : run(payload, ctx);
        };
      };
      cloneSchema(schema, walk)._zod.run({ value, issues: [] }, { skipChecks: true, jitless: true });
    }
    return produced;
  }
}

export function hasTransform(schema: z.ZodType): boolean {
  if (!hasTransformCache.has(schema)) hasTransformCache.set(schema, [...collectSchemas(schema)].some(findTransform));
  return hasTransformCache.get(schema) as boolean;
}

/**
 * An object that identifies this part's transform. It is the same in copies, such as those that `.describe()` makes.
 */
function findTransform(part: Schema): object | undefined {
  const { transform, in: first, out, checks } = getDef(part);
  return transform ?? (first && (getDef(first).type === "transform" ? first : out)) ?? checks?.findLast(isOverwrite);
}

function isOverwrite(check: z.core.$ZodCheck<never>): boolean {
  return check._zod.def.check === "overwrite";
}

/** Empty for a value that is not JSON, which no message or state can hold. */
function toJsonText(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return "";
  }
}
