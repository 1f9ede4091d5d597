import { existsSync, readFileSync, statSync } from "node:fs";
import { parseEnv } from "node:util";

export type Variables = (name: string) => string | undefined;

/** The environment, then `.env` in the working folder. An empty value counts as unset. `process.env` is not changed. */
export function variables(): Variables {
  let file: NodeJS.Dict<string> | undefined;
  return (name) => {
    if (process.env[name]) return process.env[name];
    // A Python virtual environment is often a folder of this name.
    const isThere = (): boolean => existsSync(".env") && statSync(".env").isFile();
    file ??= isThere() ? parseEnv(new TextDecoder().decode(readFileSync(".env"))) : {};
    return (file as NodeJS.Dict<string>)[name] || undefined;
  };
}

/** Fills in each `${NAME}`, and says which was missing if one was. */
export function expand(text: string, lookUp: Variables): { text: string; missing?: string } {
  let missing: string | undefined;
  const filled = text.replace(/\$\{(\w+)\}/g, (_, name: string) => {
    const value = lookUp(name);
    if (value === undefined) missing ??= name;
    return value ?? "";
  });
  return { text: filled, missing };
}
