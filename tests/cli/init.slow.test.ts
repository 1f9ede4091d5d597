import { existsSync, readFileSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { checkout, troupe } from "../support/cli.js";
import { write } from "../support/teams.js";

// tests/docs/tutorial.slow.test.ts runs the project, and tests/project/package.real.test.ts writes it from an installed package.
const read = (path) => readFileSync(path, "utf8");

test("troupe init depends on the Troupe that ran it, and never writes into a folder that has code", async () => {
  expect(await troupe(["init", "My Team"])).toMatchObject({ code: 0, stdout: expect.stringContaining("npm install") });
  const { name, dependencies } = JSON.parse(read("My Team/package.json"));
  expect([name, resolve("My Team", dependencies.troupe.slice("file:".length))]).toEqual([
    "my-team",
    realpathSync(checkout),
  ]);

  write("My Team/team.ts", "mine");
  expect(await troupe(["init", "My Team"])).toMatchObject({ code: 2, stderr: expect.stringContaining("is not empty") });
  expect(read("My Team/team.ts")).toBe("mine");
});

test("it keeps what git and npm have written, and names a package.json that it cannot read", async () => {
  write("package.json", "{ name: ");
  expect(await troupe(["init"])).toMatchObject({ code: 2, stderr: expect.stringContaining("package.json: ") });
  expect(existsSync("team.ts")).toBe(false);

  const scripts = { start: "mine", test: 'echo "Error: no test specified" && exit 1' };
  write(
    "package.json",
    `\ufeff${JSON.stringify({ name: "app", type: "commonjs", scripts, dependencies: { troupe: "file:t.tgz" } })}`,
  );
  write("README.md", "Mine");
  write(".gitignore", "*.log\r\n.env");
  expect((await troupe(["init"])).code).toBe(0);
  expect(JSON.parse(read("package.json"))).toMatchObject({
    name: "app",
    type: "module",
    scripts: { start: "mine", test: "tsx --test *.test.ts" },
    dependencies: { troupe: "file:t.tgz", zod: expect.any(String) },
  });
  expect([read("README.md"), read(".gitignore")]).toEqual([
    "Mine",
    "*.log\n.env\nnode_modules/\nstorage/\nworkspace*/\n",
  ]);
});
