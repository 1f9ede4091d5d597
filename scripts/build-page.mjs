// Builds the inspector's page, unless it is newer than all that it is made from.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const root = "src/inspector/page";
const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sources = ["package-lock.json", root, ...readdirSync(root, { recursive: true }).map((file) => join(root, file))];
const builtAt = changedAt(join("dist", root, "index.html"));

if (sources.some((file) => changedAt(file) >= builtAt)) {
  // A test runner sets this too, and React's slow development build would be shipped.
  process.env.NODE_ENV = "production";
  const { build } = await import("vite");
  await build({ root });
}
