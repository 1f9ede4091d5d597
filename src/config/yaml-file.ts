import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { messageOf, TroupeError } from "../run/errors.js";

export type KeyPath = readonly (string | number)[];

/** Data, and the way to tell its author where a part of it stands. */
export interface Source {
  readonly data: unknown;
  placeOf(path: KeyPath): string;
}

const maxBytes = 1024 * 1024;

/** Reads YAML with every value as text, so that a version or a key made of digits keeps its spelling. */
export function readYamlFile(file: string): Source {
  // Loaded here, since a program that is configured in code never needs it.
  const yaml: typeof import("yaml") = createRequire(import.meta.url)("yaml");
  const lineCounter = new yaml.LineCounter();
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  // The library's own messages would quote the line, which may hold a key.
  const options = { schema: "failsafe", merge: true, prettyErrors: false, logLevel: "error", lineCounter } as const;
  const document = yaml.parseDocument(readText(file), options);
  const [fault] = document.errors;
  if (fault) {
    const reason = fault.message.replace(/: .*$/s, "");
    throw new TroupeError(
      "INVALID_CONFIG",
      `${at(fault.pos[0])}: this is not valid YAML (${reason}). Check its indentation and quotes.`,
    );
  }

  function placeOf(path: KeyPath): string {
    const parent = document.getIn(path.slice(0, -1), true);
    const pair = yaml.isMap(parent) ? parent.items.find(({ key }) => String(key) === path.at(-1)) : undefined;
    const node = pair?.key ?? document.getIn(path, true);
    if (yaml.isNode(node) && node.range) return at(node.range[0]);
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

function readText(file: string): string {
  try {
    if (statSync(file).size > maxBytes) throw new Error("it is over the limit of 1 MB");
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    const remedy = "A config is a YAML file, saved as UTF-8.";
    throw new TroupeError("INVALID_CONFIG", `Cannot read the config ${file} (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}
