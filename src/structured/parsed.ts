import { z } from "zod";
import { ParseCache } from "./parse-cache.js";
import { defOf, partsOf, type Run, rebuilt, type Schema } from "./zod-tree.js";

interface Source {
  readonly schema: z.ZodType;
  readonly value: unknown;
  /** How often each part of it may come back. */
  readonly times: number;
}

/** A value that a transform gave, as JSON. */
interface Product {
  readonly transform: object;
  readonly text: string;
}
type Counts = Map<object, Map<string, number>>;

const transforming = new WeakMap<z.ZodType, boolean>();
const incrementals = new WeakMap<z.ZodType, z.ZodType>();
const plainParses = new ParseCache<never>();
/** Undefined stands for a transform that was applied, which only a new parse can repeat. */
const parses = new ParseCache<Product | undefined>();
const walks = new ParseCache<Product>();

/** Values that schemas have produced. Code may hand them back, whole or in parts, and no transform is then applied again. */
export class Parsed {
  readonly #sources: Source[] = [];

  add(schema: z.ZodType | undefined, value: unknown, times = Infinity): this {
    if (schema && value !== undefined) this.#sources.push({ schema, value, times });
    return this;
  }

  /** Whether this very value came out of this schema. */
  has(schema: z.ZodType, value: unknown): boolean {
    return this.#sources.some((source) => source.schema === schema && source.value === value);
  }

  /** The schema for one parse, in which each transform passes over what it has produced. */
  once<T>(schema: z.ZodType<T>): z.ZodType<T> {
    return this.#sources.length === 0 || !hasTransform(schema) ? schema : this.#once(schema);
  }

  /** Like `once`, but a frozen object that has passed before is not parsed again, and is returned as it is. */
  incremental<T>(schema: z.ZodType<T>): z.ZodType<T> {
    if (hasTransform(schema)) return this.#once(schema, parses);
    const cached = incrementals.get(schema) ?? rebuilt(schema, (part, run) => plainParses.wrap(part, run));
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
    return rebuilt(schema, (part, own) => {
      const transform = transformOf(part);
      if (!transform) return cache?.wrap(part, own, { log, repeat }) ?? own;
      const checks = (defOf(part).checks ?? []).filter((check) => !isOverwrite(check));
      const asItIs = z.unknown().check(...checks);
      return (payload, ctx) => {
        if (produced.has(transform) && take({ transform, text: textOf(payload.value) }))
          return asItIs._zod.run(payload, ctx);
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
      const walk = (part: Schema, run: Run): Run => {
        const transform = transformOf(part);
        if (!transform) return walks.wrap(part, run, { log, repeat });
        return (payload, ctx) => {
          const text = textOf(payload.value);
          if (text !== "") log.push({ transform, text });
          return ["pipe", "transform"].includes(defOf(part).type) ? payload : run(payload, ctx);
        };
      };
      rebuilt(schema, walk)._zod.run({ value, issues: [] }, { skipChecks: true, jitless: true });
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
  if (!transforming.has(schema)) transforming.set(schema, [...partsOf(schema)].some(transformOf));
  return transforming.get(schema) as boolean;
}

/** What stands for the transform of this part, in its copies too, such as those that `.describe()` makes. */
function transformOf(part: Schema): object | undefined {
  const { transform, in: first, out, checks } = defOf(part);
  return transform ?? (first && (defOf(first).type === "transform" ? first : out)) ?? checks?.findLast(isOverwrite);
}

function isOverwrite(check: z.core.$ZodCheck<never>): boolean {
  return check._zod.def.check === "overwrite";
}

/** Empty for what is not JSON, which no message or state can hold. */
function textOf(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return "";
  }
}
