import { isDeepStrictEqual } from "node:util";
import type { Message } from "../../agent/message.js";
import { type Fields, fieldsToText } from "../../graph/keys.js";
import { isRecord, tryJson } from "../../util/json.js";
import { clip } from "../../util/text.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { refusal } from "./refusal.js";

function describeType(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  return { string: "text", number: "a number", boolean: "true or false" }[typeof value as string] ?? "an object";
}

/** The schemas are in the user's code, so a new value can only be checked against the old one. */
function assertSameType(old: unknown, value: unknown, what: string): void {
  if (old === null || old === undefined || value === null) return;
  if (describeType(old) !== describeType(value))
    throw refusal(`${what} takes ${describeType(old)}, and was given ${describeType(value)}.`);
  if (!Array.isArray(old) || !Array.isArray(value) || new Set(old.map(describeType)).size !== 1) return;
  for (const item of value) assertSameType(old[0], item, `Each item of ${what}`);
}

function needsJson(old: unknown, what: string): Error {
  return refusal(`${what} takes JSON: ${describeType(old)}. It is now ${clip(JSON.stringify(old), 300)}`);
}

/** The fields of `old` that the text gives as JSON. If `old` has only one field, and that is text, plain text works too. */
export function parseFields(old: Fields, text: string, what: string): Fields {
  const keys = Object.keys(old);
  const json = tryJson(text);
  const [only = ""] = keys;
  const isJson = isRecord(json) && Object.keys(json).join() === only;
  if (keys.length === 1 && typeof old[only] === "string" && !isJson) return { [only]: text };
  if (keys.length === 0) throw refusal(`${what} has no fields, so there is nothing to edit.`);
  if (!isRecord(json)) throw needsJson(old, what);
  for (const [key, value] of Object.entries(json)) {
    if (!keys.includes(key))
      throw refusal(`${what} has no field "${key}".${didYouMean(key, keys)} Its fields: ${listOf(keys)}.`);
    assertSameType(old[key], value, `The field ${key}`);
  }
  return json;
}

/** A value as the text that an edit would give for it. */
export function toEditText(value: unknown): string {
  const [only, ...others] = isRecord(value) ? Object.values(value) : [value];
  return typeof only === "string" && others.length === 0 ? only : JSON.stringify(value, null, 2);
}

export function editFields(old: Fields, text: string, what: string): Fields {
  return { ...old, ...parseFields(old, text, what) };
}

export function editValue(old: unknown, text: string, what: string): unknown {
  if (typeof old === "string") return text;
  if (isRecord(old)) return editFields(old, text, what);
  const json = tryJson(text);
  if (json === undefined || json === null) throw needsJson(old, what);
  assertSameType(old, json, what);
  return json;
}

/** It keeps its id, its sender and its addresses. */
export function editMessage(message: Message, text: string, what: string, warn: (text: string) => void): Message {
  const { content, data: old } = message;
  if (text.trim() === "") throw refusal(`${what} cannot be empty. Give it a text.`);
  if (old === undefined) return { ...message, content: text };
  const json = tryJson(text);
  const isWhole = isRecord(json) && typeof json.content === "string" && !(isRecord(old) && "content" in old);
  if (isWhole && Object.keys(json).every((key) => key === "content" || key === "data")) {
    const given = typeof old === "string" ? String(json.data) : JSON.stringify(json.data);
    return { ...message, content: json.content as string, data: "data" in json ? editValue(old, given, what) : old };
  }
  const data = editValue(old, text, what);
  if (isRecord(old) && content === fieldsToText(old))
    return { ...message, data, content: fieldsToText(data as Fields) };
  if (!isDeepStrictEqual(tryJson(content), old))
    warn(`${what} had a text besides its data, and now has the data as JSON. To set both, give {"content", "data"}.`);
  return { ...message, data, content: JSON.stringify(data) };
}
