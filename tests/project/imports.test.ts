import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { expect, test } from "vitest";
import { checkout } from "../support/cli.js";

// From the bottom up. A folder may import only from those before it, types included.
const layers = [
  ["util"],
  ["diagram", "structured", "config", "store"],
  ["run", "stores"],
  ["llm", "memory"],
  ["human"],
  ["tools"],
  ["agent"],
  ["team"],
  ["graph"],
  ["patterns", "workflow", "history", "delegation"],
  ["threads"],
  ["cluster", "testing"],
  ["server", "evals"],
  ["inspector", "deploy"],
  ["studio"],
];
const allowed = Object.fromEntries(
  layers.flatMap((folders, level) => folders.map((folder) => [folder, layers.slice(0, level).flat()])),
);

function importsUnder(folder) {
  const files = readdirSync(join(checkout, folder), { recursive: true }).filter((name) => /\.tsx?$/.test(name));
  expect(files).not.toEqual([]);
  return files.flatMap((name) =>
    [...readFileSync(join(checkout, folder, name), "utf8").matchAll(/(?:from |import\()"([\w@./:-]+)"/g)].map(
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

test.each(["src", "cli", "actions", "roles"])(
  "no file of %s imports itself through others, types included",
  (folder) => {
    const withoutEnding = (path) => path.replaceAll("\\", "/").replace(/\.[jt]sx?$/, "");
    const graph = new Map();
    for (const { file, target } of importsUnder(folder)) {
      const from = withoutEnding(join(folder, file));
      graph.set(from, [...(graph.get(from) ?? []), withoutEnding(target)]);
    }
    const [cycles, visited] = [[], new Set()];
    function visit(file, path) {
      if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
      if (visited.has(file)) return;
      visited.add(file);
      for (const next of graph.get(file) ?? []) visit(next, [...path, file]);
    }
    for (const file of graph.keys()) visit(file, []);
    expect(cycles).toEqual([]);
  },
);

test("examples import only what a user can", () => {
  const isAllowed = ({ file, target }) =>
    /^(troupe(\/\w+)?$|zod$|node:|examples\/)/.test(target) ||
    (/^support.web/.test(file) && /^(@|ai$|esbuild$|hono$|react)/.test(target));
  expect(importsUnder("examples").filter((each) => !isAllowed(each))).toEqual([]);
});

test.each([
  ["actions", "actions"],
  ["roles", "roles|actions"],
])("ready-made %s import only what a user can", (folder, own) => {
  const isPublic = new RegExp(`^(src/(\\w+/)?index\\.js$|zod$|diff$|node:|(${own})/)`);
  expect(importsUnder(folder).filter(({ target }) => !isPublic.test(target))).toEqual([]);
});
