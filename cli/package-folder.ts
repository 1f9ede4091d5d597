import { createRequire } from "node:module";
import { dirname } from "node:path";

/** Where the running Troupe is: a clone, or a folder in some project's node_modules. */
export const packageFolder: string = dirname(createRequire(import.meta.url).resolve("troupe/package.json"));
