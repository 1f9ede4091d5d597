import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";
import { z } from "zod";
import { decodeText } from "../src/util/decode.js";
import { messageOf } from "../src/util/errors.js";
import { tryJson } from "../src/util/json.js";
import { check } from "../src/util/validate.js";
import { packageFolder } from "./package-folder.js";
import { printResult, usageError } from "./print.js";

const namesSchema = z.record(z.string(), z.string()).default({});
const manifestSchema = z.looseObject({ scripts: namesSchema, dependencies: namesSchema, devDependencies: namesSchema });
type Manifest = z.output<typeof manifestSchema>;

/** What `git init`, a code host and `npm install` leave in a folder that has no code yet. */
const notCode = /^(\..*|node_modules|package(-lock)?\.json|.*\.(md|tgz)|licen[cs]e.*|config2\.yaml)$/i;
const ignored = ["node_modules/", "storage/", "workspace*/", ".env"];
const tsconfig = {
  compilerOptions: {
    target: "es2023",
    module: "nodenext",
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    types: ["node"],
  },
};

/** `troupe init`. It adds to a package.json or .gitignore that is there, and replaces no other file. */
export function initProject(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw usageError(`Cannot make the folder ${folder} (${messageOf(error)}).`);
  }
  const root = realpathSync(folder);
  const code = readdirSync(root).find((name) => !notCode.test(name));
  if (code) throw usageError(`${root} is not empty: it has ${code}. Name a new folder, as in "troupe init my-team".`);

  const packaged = (...path: string[]): string => readFileSync(join(packageFolder, ...path), "utf8");
  const added = Object.entries({
    "team.ts": packaged("examples/starter/team.ts"),
    "team.test.ts": packaged("examples/starter/team.test.ts"),
    "README.md": packaged("examples/starter/README.md"),
    "config2.yaml": packaged("config2.yaml"),
    "tsconfig.json": toJson(tsconfig),
  }).filter(([name]) => !existsSync(join(root, name)));
  const files = new Map([...added, ["package.json", toJson(manifestFor(root))], [".gitignore", gitignoreFor(root)]]);
  for (const [name, text] of files) writeFileSync(join(root, name), text);

  const steps = ["npm install", "npm test", "npm start"].map((step) => `  ${step}`).join("\n");
  printResult(`Wrote ${[...files.keys()].join(", ")}.\nNext, in ${root}:\n${steps}`);
}

function manifestFor(root: string): object {
  const troupe = readManifest(packageFolder);
  const { scripts, dependencies, devDependencies, ...others } = readManifest(root);
  const tools = ["@types/node", "tsx", "typescript"].map((name) => [name, troupe.devDependencies[name]]);
  const ownScripts = Object.entries(scripts).filter(([, line]) => !line.includes("no test specified"));
  const hasTroupe = "troupe" in { ...dependencies, ...devDependencies };
  return {
    name:
      basename(root)
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, "-")
        .replace(/^-|-$/g, "") || "team",
    private: true,
    ...others,
    type: "module",
    scripts: {
      start: "troupe run team.ts",
      test: "tsx --test *.test.ts",
      typecheck: "tsc",
      ...Object.fromEntries(ownScripts),
    },
    dependencies: {
      ...(!hasTroupe && { troupe: sourceOfTroupe(root) }),
      zod: troupe.dependencies.zod,
      ...dependencies,
    },
    devDependencies: { ...Object.fromEntries(tools), ...devDependencies },
  };
}

/** Troupe is on no registry, so a version number would install a stranger's package. The project gets it from where we did. */
function sourceOfTroupe(root: string): string {
  const asFile = (path: string): string => `file:${relative(root, path).replaceAll(sep, "/")}`;
  const [owner = "", installed] = packageFolder.split(`${sep}node_modules${sep}`);
  if (!installed) return asFile(packageFolder);
  const { dependencies, devDependencies } = readManifest(owner);
  const source = dependencies.troupe ?? devDependencies.troupe;
  if (source) return source.startsWith("file:") ? asFile(resolve(owner, source.slice("file:".length))) : source;
  throw usageError(
    `Cannot tell where this Troupe came from. In ${root}, run "npm install" with its .tgz file or git URL, and then "npx troupe init".`,
  );
}

function readManifest(folder: string): Manifest {
  const file = join(folder, "package.json");
  const manifest = existsSync(file) ? tryJson(decodeText(readFileSync(file)) ?? "") : {};
  if (manifest === undefined) throw usageError(`${file}: it is not valid JSON in UTF-8. Correct it, or delete it.`);
  return check(manifestSchema, manifest, file);
}

function gitignoreFor(root: string): string {
  const file = join(root, ".gitignore");
  const own = existsSync(file) ? readFileSync(file, "utf8").trimEnd().split(/\r?\n/) : [];
  return `${[...own, ...ignored.filter((line) => !own.includes(line))].join("\n")}\n`;
}

function toJson(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
