import { isRecord, tryJson } from "../util/json.js";
import type { FanOut, Loading } from "./chart.js";
import { Typed } from "./file/item.js";
import type { EdgeSpec } from "./file/schema.js";
import { matcherOf } from "./matcher.js";
import { type Note, textOf } from "./note.js";

type Dynamic = NonNullable<EdgeSpec["dynamic"]>;

export function fanOutOf(dynamic: Dynamic, loading: Loading): FanOut {
  const groupSize = dynamic.type === "tree" ? dynamic.config.group_size : undefined;
  return { maxParallel: dynamic.config.max_parallel, groupSize, split: splitOf(dynamic.split, loading) };
}

/** What the dynamic edges into one node must have in common. */
export function essenceOf({ type, config, split }: Dynamic): string {
  const { pattern, json_path } = Object(split?.config);
  return JSON.stringify([type, config, split?.type ?? "message", pattern, json_path]);
}

function unitOf({ role, source }: Note, text: string): Note {
  return { role, source, text, dynamic: true };
}

function splitOf(split: Dynamic["split"], loading: Loading): FanOut["split"] {
  if (split?.type === "regex") {
    const find = matcherOf(split.config, loading);
    return (note) => {
      const found = find(textOf(note));
      if (found.length > 0) return found.map((text) => unitOf(note, text));
      return [split.config.on_no_match === "pass" ? note : unitOf(note, "")];
    };
  }
  if (split?.type !== "json_path") return (note) => [note];
  const { json_path } = split.config;
  // ChatDev's guide writes JSONPath, so its simplest forms are taken too.
  const keys = json_path
    .replace(/^\$(?=[.[]|$)|(\[\*\]|\.\*)$/g, "")
    .replace(/\[(\d+)\]/g, ".$1")
    .split(".")
    .filter(Boolean);
  if (keys.some((key) => /^\*$|\[[*?]/.test(key))) {
    const problem = 'json_path takes keys and indexes, such as "plan.0.steps", and no wildcard or filter within.';
    loading.report.error(loading.report.at(split.config, "json_path"), "INVALID_VALUE", problem);
  }
  return (note, warn) => {
    const text = textOf(note);
    if (tryJson(text) === undefined) {
      warn("a message was not JSON alone, so it became one unit. Ask for JSON with no fence or words around it.");
      return [note];
    }
    const found = keys.reduce(childOf, JSON.parse(tagged(text)));
    if (found === undefined) warn(`a message had nothing at "${json_path}".`);
    return (Array.isArray(found) ? found : found === undefined ? [] : [found]).map((value) =>
      unitOf(note, printed(value)),
    );
  };
}

/** JSON with each string marked "s" and each number turned into a string marked "n". Parsing it loses no digit, and reorders no key. */
function tagged(json: string): string {
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, (token) =>
    token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`,
  );
}

function childOf(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
  return isRecord(value) ? value[`s${key}`] : undefined;
}

/** A tagged value as Python prints it: a scalar by itself, and anything else as JSON. */
function printed(value: unknown, isWithin = false): string {
  const inner = (part: unknown): string => printed(part, true);
  if (Array.isArray(value)) return `[${value.map(inner).join(", ")}]`;
  if (isRecord(value))
    return `{${Object.entries(value)
      .map((entry) => entry.map(inner).join(": "))
      .join(", ")}}`;
  if (typeof value !== "string") return isWithin ? String(value) : value === null ? "None" : value ? "True" : "False";
  const text = value.slice(1);
  if (value[0] === "n") return new Typed(text, Number(text)).printed;
  return isWithin ? JSON.stringify(text) : text;
}
