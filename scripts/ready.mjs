// Lets `npm start` and `npm test` work straight after `git clone`: installs and builds, as far as that is needed.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// Folders count too, since removing a file changes only its folder.
const sources = ["src", "actions", "roles", "cli", "scripts"]
  .flatMap((folder) => [folder, ...readdirSync(folder, { recursive: true }).map((file) => join(folder, file))])
  .concat("package.json", "package-lock.json", "tsconfig.json");
// What a build writes first and last, so one that was interrupted does not count.
const builtAt = Math.min(changedAt("dist/src/index.d.ts"), changedAt("dist/src/inspector/page/index.html"));

function run(command) {
  // Standard output is left to the program.
  process.exitCode = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] }).status ?? 1;
}

// With --no-install it is the script `prepare`, which npm runs in an install, and before `npx troupe` in a clone.
const mayInstall = !process.argv.includes("--no-install");
if (mayInstall && changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  console.error("Installing dependencies. This happens once.");
  // `npm ci` builds too.
  run("npm ci --include=dev --no-audit --loglevel=error");
} else if (sources.some((file) => changedAt(file) >= builtAt)) {
  run("npm run --silent build");
}
