// Lets `npm start` and `npm test` work straight after `git clone`: installs if it must, then builds.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json");
if (!isInstalled) console.error("Installing dependencies. This happens once.");

// `npm ci` builds too. Standard output is left to the program.
const command = isInstalled ? "npm run --silent build" : "npm ci --include=dev --no-audit --loglevel=error";
process.exitCode = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] }).status ?? 1;
