import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { expect, test } from "vitest";
import { checkout } from "./support/cli.js";

// What each folder may import, types included. Biome finds cycles between files.
const allowed = {
  run: [],
  store: ["run"],
  config: ["run"],
  llm: ["config", "run"],
  human: ["llm", "run"],
  tools: ["human", "llm", "config", "run"],
  memory: ["run"],
  agent: ["tools", "memory", "human", "llm", "config", "store", "run"],
  team: ["agent", "tools", "memory", "llm", "human", "config", "store", "run"],
  graph: ["team", "agent", "tools", "human", "llm", "config", "store", "run"],
  patterns: ["graph", "agent", "tools", "config", "run"],
  workflow: ["graph", "agent", "tools", "memory", "human", "llm", "config", "run"],
  record: ["graph", "team", "agent", "human", "llm", "config", "store", "run"],
  cluster: ["record", "graph", "team", "agent", "human", "run"],
  inspector: ["cluster", "record", "graph", "team", "agent", "tools", "human", "llm", "store", "run"],
  testing: ["record", "graph", "team", "agent", "tools", "llm", "config", "store", "run"],
};

function importsUnder(folder) {
  const files = readdirSync(join(checkout, folder), { recursive: true }).filter((name) => name.endsWith(".ts"));
  expect(files).not.toEqual([]);
  return files.flatMap((name) =>
    [...readFileSync(join(checkout, folder, name), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)].map(
      ([, target]) => ({
        file: name,
        target: target.startsWith(".") ? normalize(join(folder, dirname(name), target)).replaceAll("\\", "/") : target,
      }),
    ),
  );
}

test("every folder of src has its place", () => {
  expect(readdirSync(join(checkout, "src")).sort()).toEqual([...Object.keys(allowed), "index.ts"].sort());
});

test.each(Object.entries(allowed))("src/%s imports only from %j", (folder, below) => {
  const ours = importsUnder(`src/${folder}`).filter(({ target }) =>
    /^(src|roles|cli|examples|tests)\/|^troupe/.test(target),
  );
  expect(ours.filter(({ target }) => ![folder, ...below].some((name) => target.startsWith(`src/${name}/`)))).toEqual(
    [],
  );
});

test("examples import only what a user can", () => {
  expect(
    importsUnder("examples").filter(({ target }) => !/^(troupe(\/\w+)?$|zod$|node:|examples\/)/.test(target)),
  ).toEqual([]);
});

test.each([
  ["actions", "actions"],
  ["roles", "roles|actions"],
])("ready-made %s import only what a user can", (folder, own) => {
  const isPublic = new RegExp(`^(src/(\\w+/)?index\\.js$|zod$|diff$|node:|(${own})/)`);
  expect(importsUnder(folder).filter(({ target }) => !isPublic.test(target))).toEqual([]);
});
