import type { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { describeIssues, nearest, normalizeName } from "../util/validate.js";
import { llmSchema } from "./schema.js";
import type { KeyPath, Source } from "./source.js";
import { expand, type Variables } from "./variables.js";

/** A config value and its key path. */
export type ValueWithPath = [value: unknown, path: KeyPath];

export function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "string" && /^(|~|null|none)$/i.test(value.trim()));
}

/** Reads the maps of one config leniently: keys may be in any case, and empty values count as absent. */
export class ConfigReader {
  readonly warnings: string[] = [];
  readonly locate: Source["locate"];
  readonly typed: NonNullable<Source["typed"]>;
  readonly lookUp: Variables;

  constructor({ locate, typed = (text) => text }: Source, lookUp: Variables) {
    this.locate = locate;
    this.typed = typed;
    this.lookUp = lookUp;
  }

  invalid(path: KeyPath, message: string): TroupeError {
    return new TroupeError("INVALID_CONFIG", `${this.locate(path)}: ${message}`);
  }

  warnOfUnfilledVariable(text: string, name: string, path: KeyPath): void {
    if (!/^\$[A-Z_]+$|\$\{/.test(text)) return;
    this.warnings.push(
      `${this.locate(path)}: ${name} looks like a variable, but is used as it stands. Only \${NAME} is filled in.`,
    );
  }

  entries(value: unknown, path: KeyPath): [string, unknown][] {
    if (isEmpty(value)) return [];
    if (isRecord(value)) return Object.entries(value);
    throw this.invalid(
      path,
      `${path.join(".") || "a config"} must be a map of "key: value" lines, such as "llm:" with "model: NAME" indented under it.`,
    );
  }

  /** The known keys of a map, in their canonical spelling, each with its value and path. */
  knownKeys<Key extends string>(value: unknown, path: KeyPath, keys: readonly Key[], unused: string[] = []) {
    const found = new Map<Key, ValueWithPath>();
    for (const [written, item] of this.entries(value, path)) {
      const here = [...path, written];
      const key =
        keys.find((name) => name === written) ?? keys.find((name) => normalizeName(name) === normalizeName(written));
      if (key && found.has(key)) throw this.invalid(here, `${key} is set twice. Keep one.`);
      if (key && !isEmpty(item)) found.set(key, [item, here]);
      if (key || unused.includes(written.toLowerCase())) continue;
      const suggestion = nearest(written, keys) ?? keys.find((name) => name.startsWith(`${written.toLowerCase()}_`));
      const belongsInLlm = path.length === 0 && nearest(written.replace(/^openai_/i, ""), Object.keys(llmSchema.shape));
      const hint = suggestion
        ? ` Did you mean "${suggestion}"?`
        : belongsInLlm
          ? ` Did you mean "${belongsInLlm}", indented under "llm:"?`
          : "";
      // Without its space, "api_key:sk-1" parses as one key, and the secret in it must not be printed.
      this.warnings.push(
        `${this.locate(here)}: the key "${written.replace(/[:=].*/s, "…")}" is unknown and was ignored.${hint}`,
      );
    }
    return found;
  }

  /** Reads a map of plain settings and expands its variables. The first error is returned for the caller to throw. */
  section<Schema extends z.ZodObject>(schema: Schema, ...[value, path]: ValueWithPath) {
    const settings: Record<string, unknown> = {};
    const warned = this.warnings.length;
    const knownKeys = this.knownKeys(value, path, Object.keys(schema.shape));
    // An unknown key is an error here, since a typo could silently turn off a safety setting.
    const [unknown] = this.warnings.splice(warned);
    let error =
      unknown === undefined
        ? undefined
        : new TroupeError("INVALID_CONFIG", unknown.replace(" and was ignored", ` in ${path.join(".")}`));
    for (const [key, [written, at]] of knownKeys) {
      const fill = (item: unknown): unknown => {
        if (Array.isArray(item)) return item.map(fill);
        if (isRecord(item)) return Object.fromEntries(Object.entries(item).map(([name, part]) => [name, fill(part)]));
        if (typeof item !== "string") return item;
        const { text, missing } = expand(item, this.lookUp);
        if (missing)
          error ??= this.invalid(at, `the variable ${missing} is not set. Set it in the environment or in .env.`);
        return text;
      };
      const parsed = (schema.shape[key] as z.ZodType).safeParse(fill(written));
      if (parsed.success) settings[key] = parsed.data;
      else error ??= this.invalid(at, `${[...path, key].join(".")}: ${describeIssues(parsed.error)}.`);
    }
    return { settings: settings as z.output<Schema>, error };
  }
}
