import { existsSync, statSync } from "node:fs";
import { lazy } from "../util/optional.js";
import { readTextFile } from "./text-file.js";

export type Variables = (name: string) => string | undefined;

/** The environment, then `.env` in the working folder. An empty value counts as unset, unless `keepEmpty`. `process.env` is not changed. */
export function variables({ keepEmpty = false } = {}): Variables {
  let file: NodeJS.Dict<string> | undefined;
  return (name) => {
    const own = (values: NodeJS.Dict<string>): string | undefined =>
      Object.hasOwn(values, name) ? values[name] : undefined;
    if (own(process.env)) return own(process.env);
    // A Python virtual environment is often a folder of this name.
    const isThere = (): boolean => existsSync(".env") && statSync(".env").isFile();
    file ??= isThere() ? parse(readTextFile(".env", "file", "It must be NAME=value lines, saved as UTF-8.")) : {};
    return keepEmpty ? (own(file) ?? own(process.env)) : own(file) || undefined;
  };
}

/** Expands each `${NAME}`. `missing` is the first variable that is not set. */
export function expand(text: string, lookUp: Variables): { text: string; missing?: string } {
  let missing: string | undefined;
  const filled = text.replace(/\$\{(\w+)\}/g, (_, name: string) => {
    const value = lookUp(name);
    if (value === undefined) missing ??= name;
    return value ?? "";
  });
  return { text: filled, missing };
}

// Not util.parseEnv, which on Node 20 loses the variable after an indented comment or a line of spaces.
function parse(text: string): NodeJS.Dict<string> {
  return lazy.dotenv().parse(text);
}
