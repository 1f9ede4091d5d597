import type { z } from "zod";
import { hasTransform, type ParsedValues } from "../structured/parsed.js";
import type { GraphContext } from "./graph-context.js";
import type { Fields, KeyMap } from "./keys.js";

interface Types {
  readonly ofObjects: WeakMap<object, z.ZodType>;
  readonly ofScalars: Map<unknown, z.ZodType>;
}

/** Tracks which type has transformed each field's value, so that it is not transformed again downstream. */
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

  /** Adds a node's input. The items of a list count too, since a reducer may have collected them. */
  addTo(parsed: ParsedValues, fields: Fields): ParsedValues {
    for (const name of this.#byName.keys()) {
      if (!Object.hasOwn(fields, name)) continue;
      const field = fields[name];
      for (const value of [field, ...(Array.isArray(field) ? field : [])]) parsed.add(this.typeOf(name, value), value);
    }
    return parsed;
  }
}
