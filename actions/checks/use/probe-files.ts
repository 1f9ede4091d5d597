import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/**
 * The text of the probe's modules, by name. They are the built ones, since Node 20 runs no TypeScript.
 * The build replaces this function with its result, so that a bundle has them too.
 */
export function probeFiles(): Record<string, string> {
  const top = dirname(createRequire(import.meta.url).resolve("troupe/package.json"));
  const built = join(top, "dist/actions/checks/use/probe");
  const names = readdirSync(built).filter((name) => name.endsWith(".mjs"));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(built, name), "utf8")]));
}
