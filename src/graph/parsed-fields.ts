import type { z } from "zod";
import { hasTransform, type Parsed } from "../structured/parsed.js";
import type { GraphContext } from "./graph-context.js";
import type { Fields, KeyMap } from "./keys.js";

interface Types {
  readonly ofObjects: WeakMap<object, z.ZodType>;
  readonly ofScalars: Map<unknown, z.ZodType>;
}

/** Which type has transformed the value of each field, so that none does again as the value is handed on. */
export class ParsedFields {
  readonly #byName = new Map<string, Types>();

  static of(context: GraphContext): ParsedFields {
    return context.stateFor(ParsedFields, () => new ParsedFields());
  }

  add(keys: KeyMap, fields: Fields): void {
    for (const [name, { type }] of keys) {
      if (!type || !hasTransform(type)) continue;
      const types = this.#byName.get(name) ?? { ofObjects: new WeakMap(), ofScalars: new Map() };
      this.#byName.set(name, types);
      const value = fields[name];
      if (value instanceof Object) types.ofObjects.set(value, type);
      else types.ofScalars.set(value, type);
    }
  }

  typeOf(name: string, value: unknown): z.ZodType | undefined {
    const types = this.#byName.get(name);
    return value instanceof Object ? types?.ofObjects.get(value) : types?.ofScalars.get(value);
  }

  /** Adds what a node was given. The items of a list count too, since a reducer may have gathered them. */
  addTo(parsed: Parsed, fields: Fields): Parsed {
    for (const name of this.#byName.keys()) {
      if (!Object.hasOwn(fields, name)) continue;
      const field = fields[name];
      for (const value of [field, ...(Array.isArray(field) ? field : [])]) parsed.add(this.typeOf(name, value), value);
    }
    return parsed;
  }
}
