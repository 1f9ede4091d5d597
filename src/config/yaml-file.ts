import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { messageOf, TroupeError } from "../run/errors.js";

export type KeyPath = readonly (string | number)[];

/** Data, and the way to tell its author where a part of it stands. */
export interface Source {
  readonly data: unknown;
  placeOf(path: KeyPath): string;
}

export interface ParsedYaml {
  readonly yaml: typeof Yaml;
  readonly text: string;
  readonly document: Yaml.Document.Parsed;
  readonly faults: readonly { line: number; message: string }[];
  lineAt(offset: number): number;
}

const maxBytes = 1024 * 1024;
/** What cannot be seen in an editor, or comes with a paste. */
const usualSlips = [
  [/^```/, "Take out the ``` lines around it."],
  [/^[^\n]*\r[^\n]/, "Its lines end in CR alone. Save it with LF or CRLF."],
  [
    /^ *(- *)?([\w-]+:)?\u00a0/m,
    "It has non-breaking spaces, as text from a web page does. Replace them with plain ones.",
  ],
] as const;

/** Parses with every value as text, so that a version or a key made of digits keeps its spelling. */
export function parseYamlFile(file: string, kind: "config" | "workflow"): ParsedYaml {
  // Loaded here, since a program that is configured in code never needs it.
  const yaml: typeof Yaml = createRequire(import.meta.url)("yaml");
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  // The library's own messages would quote the line, which may hold a key.
  const options = { schema: "failsafe", merge: true, prettyErrors: false, logLevel: "error", lineCounter } as const;
  const text = readText(file, kind);
  const document = yaml.parseDocument(text, { ...options, uniqueKeys: kind === "config" });
  const remedy =
    usualSlips.find(([sign]) => document.errors.length > 0 && sign.test(text))?.[1] ??
    'Check its indentation, and put a value in quotes if it holds ": " or braces.';
  const faults = document.errors.map(({ pos, code, message }) => ({
    line: lineAt(pos[0]),
    message:
      code === "RESOURCE_EXHAUSTION"
        ? "this is nested too deeply."
        : code === "MULTIPLE_DOCS"
          ? "a second document starts here. Take out the --- line, and keep one."
          : `this is not valid YAML (${message.replace(/: .*$/s, "")}). ${remedy}`,
  }));
  return { yaml, text, document, faults, lineAt };
}

export function readYamlFile(file: string): Source {
  const { yaml, document, faults, lineAt } = parseYamlFile(file, "config");
  if (faults[0]) throw new TroupeError("INVALID_CONFIG", `${file}:${faults[0].line}: ${faults[0].message}`);

  function placeOf(path: KeyPath): string {
    const parent = document.getIn(path.slice(0, -1), true);
    const pair = yaml.isMap(parent) ? parent.items.find(({ key }) => String(key) === path.at(-1)) : undefined;
    const node = pair?.key ?? document.getIn(path, true);
    if (yaml.isNode(node) && node.range) return `${file}:${lineAt(node.range[0])}`;
    return path.length > 1 ? placeOf(path.slice(0, -1)) : file;
  }

  try {
    return { data: document.toJS(), placeOf };
  } catch {
    throw new TroupeError(
      "INVALID_CONFIG",
      `${file} has a YAML alias (*name) that is undefined or used too often. Quote a value that starts with *.`,
    );
  }
}

function readText(file: string, kind: string): string {
  try {
    const stats = statSync(file);
    // A device or a pipe has no size, and may have no end.
    if (kind === "workflow" && !stats.isFile()) throw new Error("it is not a file");
    if (stats.size > maxBytes) throw new Error("it is over the limit of 1 MB");
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    const remedy = `A ${kind} is a YAML file, saved as UTF-8.`;
    throw new TroupeError("INVALID_CONFIG", `Cannot read the ${kind} ${file} (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}
