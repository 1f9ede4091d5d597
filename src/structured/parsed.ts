import { z } from "zod";
import { ParseCache } from "./parse-cache.js";
import { cloneSchema, collectSchemas, getDef, type Parser, type Schema } from "./zod-tree.js";

interface Source {
  readonly schema: z.ZodType;
  readonly value: unknown;
  /** How many times each part of it may be passed back without being transformed again. */
  readonly times: number;
}

/** A value that a transform gave, as JSON. */
interface Product {
  readonly transform: object;
  readonly text: string;
}
type Counts = Map<object, Map<string, number>>;

const hasTransformCache = new WeakMap<z.ZodType, boolean>();
const incrementals = new WeakMap<z.ZodType, z.ZodType>();
const plainParses = new ParseCache<never>();
/** Undefined stands for a transform that was applied, which only a new parse can repeat. */
const parses = new ParseCache<Product | undefined>();
const walks = new ParseCache<Product>();

/**
 * Remembers values that schemas have produced, so that transforms are not applied twice when code passes them back,
 * whole or in parts.
 */
export class ParsedValues {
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
    return this.#sources.length === 0 || !hasTransform(schema) ? schema : this.#once(schema);
  }

  /** Like `once`, but a frozen object that has passed before is not parsed again, and is returned as it is. */
  incremental<T>(schema: z.ZodType<T>): z.ZodType<T> {
    if (hasTransform(schema)) return this.#once(schema, parses);
    const cached = incrementals.get(schema) ?? cloneSchema(schema, (part, run) => plainParses.wrap(part, run));
    incrementals.set(schema, cached);
    return cached as z.ZodType<T>;
  }

  #once<T>(schema: z.ZodType<T>, cache?: typeof parses): z.ZodType<T> {
    const produced = this.#produced();
    const log: (Product | undefined)[] = [];
    const take = (product: Product | undefined): boolean => {
      const counts = product && produced.get(product.transform);
      const left = (product && counts?.get(product.text)) ?? 0;
      if (left === 0 || !product) return false;
      counts?.set(product.text, left - 1);
      log.push(product);
      return true;
    };
    const repeat = (products: readonly (Product | undefined)[]): boolean => {
      const start = log.length;
      if (products.every(take)) return true;
      for (const product of log.splice(start)) count(produced, product as Product, 1);
      return false;
    };
    return cloneSchema(schema, (part, own) => {
      const transform = findTransform(part);
      if (!transform) return cache?.wrap(part, own, { log, repeat }) ?? own;
      const checks = (getDef(part).checks ?? []).filter((check) => !isOverwrite(check));
      const passThrough = z.unknown().check(...checks);
      return (payload, ctx) => {
        if (produced.has(transform) && take({ transform, text: toJsonText(payload.value) }))
          return passThrough._zod.run(payload, ctx);
        log.push(undefined);
        return own(payload, ctx);
      };
    });
  }

  /** What each transform gave, found by walking the values along their schemas. So it is the same for saved values. */
  #produced(): Counts {
    const produced: Counts = new Map();
    for (const { schema, value, times } of this.#sources.filter((source) => hasTransform(source.schema))) {
      const log: Product[] = [];
      const repeat = (products: readonly Product[]): boolean => {
        for (const product of products) log.push(product);
        return true;
      };
      const walk = (part: Schema, run: Parser): Parser => {
        const transform = findTransform(part);
        if (!transform) return walks.wrap(part, run, { log, repeat });
        return (payload, ctx) => {
          const text = toJsonText(payload.value);
          if (text !== "") log.push({ transform, text });
          return ["pipe", "transform"].includes(getDef(part).type) ? payload : run(payload, ctx);
        };
      };
      cloneSchema(schema, walk)._zod.run({ value, issues: [] }, { skipChecks: true, jitless: true });
      for (const product of log) count(produced, product, times);
    }
    return produced;
  }
}

function count(produced: Counts, { transform, text }: Product, times: number): void {
  const counts = produced.get(transform) ?? new Map<string, number>();
  produced.set(transform, counts.set(text, (counts.get(text) ?? 0) + times));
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
