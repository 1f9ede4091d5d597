import { z } from "zod";
import { isRecord } from "../util/json.js";
import { findHeaderProblem, withoutScheme } from "./headers.js";
import type { ConfigReader } from "./reader.js";
import { llmSchema } from "./schema.js";
import { isPlaceholder, mapSetting, type Setting } from "./setting.js";
import type { KeyPath } from "./source.js";
import { expand } from "./variables.js";

/** The fields of a request that Troupe must control, each with what to do instead. */
const reservedParams = new Map([
  ["model", 'Write "model:" beside params.'],
  ["messages", "Put the text in a role's or an action's prompt."],
  ["input", "Put the text in a role's or an action's prompt."],
  ["tools", "Give the tools to an action."],
  ["stream", 'Write "stream:" beside params.'],
]);
const mapSchema = z.record(z.string(), z.unknown());
const jsonSchema = z.json();

function entriesOf(reader: ConfigReader, written: unknown, path: KeyPath, form: string): [string, unknown][] {
  if (!mapSchema.safeParse(written).success) throw reader.invalid(path, form);
  return Object.entries(written as object).filter(([, value]) => value !== undefined);
}

/** Reads `headers`. Names are put in lower case, since HTTP ignores their case. */
export function readHeaders(reader: ConfigReader, written: unknown, path: KeyPath): Setting {
  const parts = new Map<string, Setting>();
  for (const [given, item] of entriesOf(reader, written, path, 'headers must be a map of "NAME: value" lines.')) {
    const at = [...path, given];
    const name = given.trim().toLowerCase();
    const raw = llmSchema.shape.headers.safeParse({ value: item ?? "" }).data?.value;
    const { text, missing } = expand(raw ?? "", reader.lookUp);
    const value = text.trim();
    const problem = findHeaderProblem(name, value);
    if (problem) throw reader.invalid(at, `headers: ${problem}`);
    if (raw === undefined) throw reader.invalid(at, `headers: ${name} must be text. Put it in quotes.`);
    if (parts.has(name)) throw reader.invalid(at, `headers: ${name} is set twice. Keep one.`);
    const origin = reader.locate(at);
    reader.warnOfUnfilledVariable(withoutScheme(value), `headers.${name}`, at);
    if (missing) parts.set(name, { origin, missing });
    else if (isPlaceholder(withoutScheme(value))) parts.set(name, { origin, placeholder: value });
    else if (value !== "") parts.set(name, { origin, value });
  }
  return mapSetting(reader.locate(path), parts);
}

/** Reads `params`. No schema says what type a server wants, so each value has the type that YAML gives it. */
export function readParams(reader: ConfigReader, written: unknown, path: KeyPath): Setting {
  function readField(name: string, field: unknown): Setting {
    const origin = reader.locate([...path, name]);
    let missing: string | undefined;

    function read(item: unknown, at: KeyPath): unknown {
      const invalid = (problem: string): Error =>
        reader.invalid(at, `params.${at.slice(path.length).join(".")} ${problem}`);
      if (Array.isArray(item)) return item.map((part, index) => read(part, [...at, index]));
      if (isRecord(item) && mapSchema.safeParse(item).success) {
        const entries = Object.entries(item).filter(([, part]) => part !== undefined);
        return Object.fromEntries(entries.map(([key, part]) => [key, read(part, [...at, key])]));
      }
      if (typeof item !== "string") {
        if (jsonSchema.safeParse(item).success) return item;
        throw invalid("cannot be sent as JSON. Give text, a number, true, false, null, a list or a map.");
      }
      const filled = expand(item, reader.lookUp);
      missing ??= filled.missing;
      const value = reader.typed(filled.text, at);
      if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
      throw invalid("is a number that cannot be sent exactly. Put it in quotes to send it as text.");
    }

    const value = read(field, [...path, name]);
    return missing ? { origin, missing } : { origin, value };
  }

  const parts = new Map<string, Setting>();
  for (const [name, field] of entriesOf(reader, written, path, 'params must be a map of "name: value" lines.')) {
    const remedy = reservedParams.get(name.toLowerCase());
    if (remedy) throw reader.invalid([...path, name], `params cannot set ${name}, which Troupe controls. ${remedy}`);
    // Without its space, "top_k:5" in braces parses as one key with no value.
    if (/[:=]/.test(name) && (field === null || field === ""))
      throw reader.invalid([...path, name], 'params: write "name: value", with a space after the colon.');
    parts.set(name, readField(name, field));
  }
  return mapSetting(reader.locate(path), parts);
}
