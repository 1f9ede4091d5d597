import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { importOptional, loadOptional } from "../../src/util/optional.js";
import { checkout } from "../support/cli.js";

const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const optional = Object.keys({ ...manifest.optionalDependencies, ...manifest.peerDependencies });

/** The code that a user's bundle can have. The command and the inspector always run from the installed package. */
const sources = ["src", "actions", "roles"]
  .flatMap((folder) =>
    readdirSync(join(checkout, folder), { recursive: true }).map((name) => `${folder}/${name}`.replaceAll("\\", "/")),
  )
  .filter((file) => file.endsWith(".ts") && !file.startsWith("src/inspector/"))
  .map((file) => ({ file, code: readFileSync(join(checkout, file), "utf8") }));

test("an optional package is loaded only through src/util/optional.ts", () => {
  // Even `import { type A }` loads the package.
  const imports = /^(?:import|export) (?!type )(?:[^;"]*?from )?"([^"]+)"|(?<!typeof )\bimport\(\s*"([^"]+)"/gm;
  const found = sources.flatMap(({ file, code }) =>
    Array.from(code.matchAll(imports), ([, fixed, lazy]) => ({ file, name: fixed ?? lazy })),
  );
  expect(found.map(({ name }) => name)).toEqual(expect.arrayContaining(["zod", "minisearch"]));
  expect(found.filter(({ name }) => optional.some((each) => `${name}/`.startsWith(`${each}/`)))).toEqual([]);
});

test("no other module depends on where its file is", () => {
  // Scripts for the sandbox, which are text in actions/, do this freely. They take createRequire in another way.
  const usesPlace = ({ file, code }) =>
    file.startsWith("src/")
      ? /import\.meta|createRequire|__filename/.test(code)
      : /^import \{[^}]*createRequire/m.test(code.replace(/`[^`]*`/g, ""));
  expect(
    sources
      .filter(usesPlace)
      .map(({ file }) => file)
      .sort(),
  ).toEqual(
    [
      // It looks for packages beside the bundle.
      "actions/packages/bundled-tools.ts",
      // The build replaces it with its result.
      "actions/checks/use/probe-files.ts",
      "src/util/optional.ts",
    ].sort(),
  );
});

test("a package that is missing gives an error with the feature and the command", async () => {
  const error = expect.objectContaining({
    code: "MISSING_DEPENDENCY",
    message: expect.stringMatching(/^Export needs @troupe-test\/absent, which .*npm install @troupe-test\/absent$/),
  });
  expect(() => loadOptional("@troupe-test/absent/part", "Export")).toThrow(error);
  await expect(importOptional("@troupe-test/absent", "Export")).rejects.toEqual(error);
});
