import { isSameJson, maxJsonDepth } from "../util/json.js";
import { getDef, type Parser, type Schema } from "./zod-tree.js";

const containers = new Set(["object", "array", "record", "tuple"]);
const deepFrozen = new WeakSet<object>();

/** What a parse does besides checking, so that it can be done again without the parse. */
export interface Effects<Effect> {
  /** The parts of the schema append to it. */
  readonly log: Effect[];
  /** False if they cannot be repeated. The value is then parsed again. */
  repeat(effects: readonly Effect[]): boolean;
}

/** Lets each part of a schema parse a frozen object only once. It returns that very object, so a diff can skip it too. */
export class ParseCache<Effect> {
  readonly #byPart = new WeakMap<Schema, WeakMap<object, readonly Effect[]>>();

  wrap(part: Schema, run: Parser, effects?: Effects<Effect>): Parser {
    if (!containers.has(getDef(part).type)) return run;
    const valid = this.#byPart.get(part) ?? new WeakMap<object, readonly Effect[]>();
    this.#byPart.set(part, valid);
    const log = effects?.log ?? [];
    return (payload, ctx) => {
      const { value } = payload;
      if (typeof value !== "object" || value === null) return run(payload, ctx);
      const known = valid.get(value);
      if (known && (!effects || effects.repeat(known))) return payload;
      const start = log.length;
      const result = run(payload, ctx);
      if (result instanceof Promise || result.issues.length > 0) return result;
      // A default or a stripped key makes the output differ, and then it is the output that counts.
      if (isDeepFrozen(value) && isSameJson(value, result.value)) {
        valid.set(value, log.slice(start));
        result.value = value;
      }
      return result;
    };
  }
}

function isDeepFrozen(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null || deepFrozen.has(value)) return true;
  if (depth > maxJsonDepth || !Object.isFrozen(value)) return false;
  if (!Object.values(value).every((part) => isDeepFrozen(part, depth + 1))) return false;
  deepFrozen.add(value);
  return true;
}
