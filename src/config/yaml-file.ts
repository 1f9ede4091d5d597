import type * as Yaml from "yaml";
import { lazy } from "../util/optional.js";
import { readTextFile } from "./text-file.js";

export interface ParsedYaml {
  readonly yaml: typeof Yaml;
  readonly text: string;
  readonly document: Yaml.Document.Parsed;
  readonly errors: readonly { line: number; message: string }[];
  lineAt(offset: number): number;
}

const noBreakSpaces = "It has non-breaking spaces, as text from a web page does. Replace them with plain ones.";
/** Mistakes that are invisible in an editor, or that come from pasting. */
const commonMistakes = [
  [/^```/, "Take out the ``` lines around it."],
  [/^ *(- *)?([\w-]+:)?\u00a0/m, noBreakSpaces],
] as const;

/** By their text. Every run reads the config files, and a server starts one for each message. */
const parsedConfigs = new Map<string, ParsedYaml>();
const maxParsedConfigs = 8;

/** Parses with every value as text, so that a version or a key made of digits keeps its spelling. `source` replaces the file's text. */
export function parseYamlFile(
  file: string,
  kind: "config" | "workflow",
  source = readTextFile(file, kind, `A ${kind} is a YAML file, saved as UTF-8.`),
): ParsedYaml {
  // YAML counts a lone CR as a line break, but the library does not.
  const text = source.replace(/\r(?!\n)/g, "\n");
  if (kind === "workflow") return parseYaml(text);
  const parsed = parsedConfigs.get(text) ?? parseYaml(text);
  if (parsedConfigs.size === maxParsedConfigs) parsedConfigs.clear();
  parsedConfigs.set(text, parsed);
  return parsed;
}

function parseYaml(text: string): ParsedYaml {
  // Loaded here, since a program that is configured in code never needs it.
  const yaml = lazy.yaml() as typeof Yaml;
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  // The library's own messages would quote the line, which may hold a key.
  const options = { schema: "failsafe", prettyErrors: false, logLevel: "error", lineCounter } as const;
  // The library's check for duplicate keys takes quadratic time, so the callers do their own.
  const document = yaml.parseDocument(text, { ...options, uniqueKeys: false });
  const remedy =
    commonMistakes.find(([sign]) => document.errors.length > 0 && sign.test(text))?.[1] ??
    'Check its indentation, and put a value in quotes if it holds ": " or braces.';
  const errors = document.errors.map(({ pos, code, message }) => ({
    line: lineAt(pos[0]),
    message:
      code === "RESOURCE_EXHAUSTION"
        ? "this is nested too deeply."
        : code === "MULTIPLE_DOCS"
          ? "a second document starts here. Take out the --- line, and keep one."
          : `this is not valid YAML (${message.replace(/: .*$/s, "")}). ${remedy}`,
  }));
  const hidden = errors.length === 0 && text.includes("\u00a0") ? findNoBreakSpace(yaml, document, text) : undefined;
  if (hidden !== undefined) errors.push({ line: lineAt(hidden), message: `this line is misread. ${noBreakSpaces}` });
  return { yaml, text, document, errors, lineAt };
}

/**
 * Finds a non-breaking space in indentation, or after a dash or key. It often gives valid YAML with another meaning.
 */
function findNoBreakSpace(yaml: typeof Yaml, document: Yaml.Document, text: string): number | undefined {
  const suspects = new Set(
    Array.from(
      text.matchAll(/^( *(?:- +)?)(?:-|[\w-]+:)?\u00a0/gm),
      ({ index, 1: indent = "" }) => index + indent.length,
    ),
  );
  let found: number | undefined;
  yaml.visit(document, {
    Scalar(_, { type, range }) {
      if (type === "PLAIN" && range && suspects.has(range[0])) found ??= range[0];
    },
  });
  return found;
}
