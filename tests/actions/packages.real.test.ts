import { userInfo } from "node:os";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { installPackages } from "../../actions/packages/install.js";
import { inProject } from "../support/project.js";
import { hasSandbox } from "../support/sandbox.js";

const online = { sandbox: { allow_network: true } };

describe.runIf(hasSandbox)("from the registries that this machine uses", () => {
  beforeEach(() => vi.stubEnv("HOME", userInfo().homedir));

  test("better-sqlite3 is compiled in the sandbox", { timeout: 1_500_000 }, async () => {
    await inProject(async (folder) => {
      // Or it would download a binary. A debug build compiles much faster.
      await folder.files.write(".npmrc", "build_from_source=true\ndebug=true\n");
      const { evidence } = await installPackages(folder, { add: ["better-sqlite3@11"], language: "javascript" });
      expect(evidence).toEqual({
        check: "packages",
        status: "passed",
        summary: expect.stringMatching(/@11\.\d+\.\d+/),
      });
      const query = "require('better-sqlite3')(':memory:').prepare('select 6 * 7').pluck().get()";
      expect((await folder.exec(["node", "-p", query])).stdout).toBe("42\n");
    }, online);
  });

  test("a wheel and a source distribution are installed with pip", async () => {
    await inProject(async (folder) => {
      const { evidence } = await installPackages(folder, { add: ["tabulate<0.9", "docopt"], language: "python" });
      expect(evidence).toEqual({ check: "packages", status: "passed", summary: expect.stringContaining("docopt") });
      expect(await folder.read("requirements.txt")).toMatch(/^tabulate==0\.8\.\d+\ndocopt==[\d.]+\n$/);
      expect((await folder.exec(["python3", "-c", "import tabulate, docopt"])).exitCode).toBe(0);
    }, online);
  });
});
