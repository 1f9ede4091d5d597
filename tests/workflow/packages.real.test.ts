import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { hasSandbox } from "../support/sandbox.js";
import { serve } from "../support/server.js";
import { write } from "../support/teams.js";
import { useBuiltIn } from "../support/workflows.js";

/** A wheel that adds one module to the folder `shared`, which its kin share. */
function wheel(name, version, needs = "") {
  const [folder, info] = [`${name}-${version}`, `${name}-${version}.dist-info`];
  const files = {
    [`shared/${name}.py`]: `version = "${version}"`,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${needs}`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
  };
  files[`${info}/RECORD`] = [...Object.keys(files), `${info}/RECORD`].map((path) => `${path},,\n`).join("");
  for (const [path, content] of Object.entries(files)) write(`${folder}/${path}`, content);
  const file = `${folder}-py3-none-any.whl`;
  execFileSync("python3", ["-m", "zipfile", "-c", file, `${folder}/shared`, `${folder}/${info}`]);
  return file;
}

test.skipIf(!hasSandbox)("pip installs and upgrades packages in the sandbox, and code imports them", async () => {
  const wheels = [wheel("tea", "1.0", "Requires-Dist: cup\n"), wheel("tea", "2.0"), wheel("cup", "1.0")];
  const requests = [];
  const { url } = await serve((request, response) => {
    requests.push(request);
    const name = request.url.slice(1);
    if (wheels.includes(name)) return response.end(readFileSync(name));
    const links = wheels.map((file) => `<a href="/${file}">${file}</a>`);
    response.writeHead(200, { "content-type": "text/html" }).end(`<!DOCTYPE html>${links.join("")}`);
  });
  vi.stubEnv("PIP_INDEX_URL", `${url.replace("//", "//me:password@")}/simple`);
  write("workspace/random.py", "raise Exception('a file of the workspace stood in for a module')");

  const install = (packages, upgrade) => ["install_python_packages", { packages, upgrade }];
  const show = ["execute_code", { code: "from shared import tea, cup; print(tea.version, cup.version)" }];
  const calls = [install(["tea<2"]), show, install(["tea>=1", "cup"]), install(["tea"], true), show, install(["pot"])];
  const results = await useBuiltIn(calls, { sandbox: { allow_network: true } });

  expect(results).toMatchObject([
    { returncode: 0, stdout: expect.stringContaining("Successfully installed cup-1.0 tea-1.0") },
    "1.0 1.0",
    { returncode: 0, stdout: "Already installed: tea>=1, cup." },
    { returncode: 0 },
    "2.0 1.0",
    { returncode: 1, stderr: expect.stringContaining("No matching distribution found for pot") },
  ]);
  expect(readdirSync("workspace/.packages")).toEqual(["cup-1.0.dist-info", "shared", "tea-2.0.dist-info"]);
  expect(requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});
