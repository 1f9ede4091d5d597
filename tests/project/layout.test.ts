import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout } from "../support/cli.js";

const namesIn = (folder) => readdirSync(join(checkout, folder)).filter((name) => !name.startsWith("."));
const sourceFolders = namesIn("src").filter((name) => name !== "index.ts");
const otherFolders = ["actions", "bench", "cli", "docs", "examples", "roles", "project", "support", "fixtures"];

test("the folders of tests mirror those of the source", () => {
  expect(namesIn("tests").sort()).toEqual([...sourceFolders, ...otherFolders].sort());
});

test("every folder of src has a test file that npm test runs", () => {
  const isQuick = (name) => /(?<!\.slow|\.real)\.test\.ts$/.test(name);
  expect(sourceFolders.filter((folder) => !namesIn(`tests/${folder}`).some(isQuick))).toEqual([]);
});
