import { isRecord, tryJson } from "../util/json.js";
import type { FanOut, LoadContext } from "./compiled-workflow.js";
import { TypedScalar } from "./file/item.js";
import type { EdgeSpec } from "./file/schema.js";
import { compileMatcher } from "./matcher.js";
import { messageText, type WorkflowMessage } from "./message.js";

type Dynamic = NonNullable<EdgeSpec["dynamic"]>;

export function compileFanOut(dynamic: Dynamic, loadContext: LoadContext): FanOut {
  const groupSize = dynamic.type === "tree" ? dynamic.config.group_size : undefined;
  return { maxParallel: dynamic.config.max_parallel, groupSize, split: compileSplit(dynamic.split, loadContext) };
}

/** What the dynamic edges into one node must have in common. */
export function fanOutSignature({ type, config, split }: Dynamic): string {
  const { pattern, json_path } = Object(split?.config);
  return JSON.stringify([type, config, split?.type ?? "message", pattern, json_path]);
}

function toUnit({ role, source }: WorkflowMessage, text: string): WorkflowMessage {
  return { role, source, text, dynamic: true };
}

function compileSplit(split: Dynamic["split"], loadContext: LoadContext): FanOut["split"] {
  if (split?.type === "regex") {
    const find = compileMatcher(split.config, loadContext);
    return (message) => {
      const found = find(messageText(message));
      if (found.length > 0) return found.map((text) => toUnit(message, text));
      return [split.config.on_no_match === "pass" ? message : toUnit(message, "")];
    };
  }
  if (split?.type !== "json_path") return (message) => [message];
  const { json_path } = split.config;
  // ChatDev's guide writes JSONPath, so its simplest forms are taken too.
  const keys = json_path
    .replace(/^\$(?=[.[]|$)|(\[\*\]|\.\*)$/g, "")
    .replace(/\[(\d+)\]/g, ".$1")
    .split(".")
    .filter(Boolean);
  if (keys.some((key) => /^\*$|\[[*?]/.test(key))) {
    const problem = 'json_path takes keys and indexes, such as "plan.0.steps", and no wildcard or filter within.';
    loadContext.report.error(loadContext.report.at(split.config, "json_path"), "INVALID_VALUE", problem);
  }
  return (message, warn) => {
    const text = messageText(message);
    if (tryJson(text) === undefined) {
      warn("a message was not JSON alone, so it became one unit. Ask for JSON with no fence or words around it.");
      return [message];
    }
    const found = keys.reduce(childOf, JSON.parse(tagLiterals(text)));
    if (found === undefined) warn(`a message had nothing at "${json_path}".`);
    return (Array.isArray(found) ? found : found === undefined ? [] : [found]).map((value) =>
      toUnit(message, printed(value)),
    );
  };
}

/** JSON with each string marked "s" and each number turned into a string marked "n". Parsing it loses no digit, and reorders no key. */
function tagLiterals(json: string): string {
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
  if (value[0] === "n") return new TypedScalar(text, Number(text)).printed;
  return isWithin ? JSON.stringify(text) : text;
}
