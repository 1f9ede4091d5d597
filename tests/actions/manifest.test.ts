import { expect, test } from "vitest";
import { writeManifest } from "../../actions/project/manifest.js";

test.each(['{"name": "a",}', "null"])("the package.json %s is refused by name", async (text) => {
  const project = { name: "a", origin: "theirs" };
  await expect(writeManifest({ read: async () => text }, project, "javascript", [])).rejects.toThrow(
    /package.json cannot be read/,
  );
});
