import type { Project } from "../documents.js";
import { installBundledTools, typeScriptTools } from "../packages/bundled-tools.js";
import { Edits } from "../packages/edits.js";
import { isBuiltIn } from "../packages/names.js";
import { addTo, jsonLike, parsePackageJson } from "../packages/package-json.js";
import { addRequirement, canonical } from "../packages/requirements.js";
import type { ProjectFolder } from "./folder.js";
import { slugify } from "./open.js";

const ignored = ["node_modules/", ".packages/", "__pycache__/", "target/"];
/** For code that the loader runs directly, and whose imports include the file extension. */
const compilerOptions = {
  target: "es2022",
  module: "preserve",
  moduleResolution: "bundler",
  strict: true,
  noEmit: true,
  allowImportingTsExtensions: true,
  skipLibCheck: true,
  types: ["node"],
};

export function shadowsPython(path: string): boolean {
  return path.endsWith(".py") && isBuiltIn(path.slice(0, -3), "python");
}

/** The names that are installable packages: not flags, URLs or built-in modules. */
export function realPackages(names: readonly string[], language: string | undefined): string[] {
  const bare = names.map((name) =>
    name
      .trim()
      .toLowerCase()
      .replace(/(?<=.)[@<>=~].*/, ""),
  );
  const isName = /^(@\w[\w.-]*\/)?[a-z\d][\w.-]*$/;
  return [...new Set(bare)].filter(
    (name) =>
      isName.test(name) &&
      !isBuiltIn(name, language) &&
      !/^(none|null|python3?|node(js)?|npm|pip|(java|type)script|std\w*)$/.test(name),
  );
}

/**
 * Writes the initial files of a new project, and lists its packages. It runs nothing: `installPackages` sets their
 * versions. Returns the files that it wrote.
 */
export async function writeManifest(
  folder: ProjectFolder,
  { name, origin }: Project,
  language: string | undefined,
  packages: readonly string[] = [],
): Promise<string[]> {
  const edits = new Edits(folder);
  if (!origin) {
    edits.keep(".gitignore");
    const lines = (await edits.read(".gitignore"))?.trimEnd().split("\n") ?? [];
    await edits.write(".gitignore", `${[...lines, ...ignored.filter((line) => !lines.includes(line))].join("\n")}\n`);
  }
  if (language === "python") {
    for (const each of packages) {
      const texts = [await edits.read("requirements.txt"), await edits.read("pyproject.toml")];
      const listed = texts.join("\n").match(/(?<=^|["'])[\w.-]+/gm) ?? [];
      if (!listed.map(canonical).includes(canonical(each))) await addRequirement(edits, each, false);
    }
  } else if (language === "javascript" || language === "typescript") {
    const before = await (origin && packages.length === 0 ? folder.read("package.json") : edits.read("package.json"));
    const own = { name: slugify(name, "-"), private: true, ...(!origin && { type: "module" }) };
    const manifest = parsePackageJson(before ?? JSON.stringify(own));
    const isNewTypeScript = !origin && language === "typescript";
    const listed = { ...manifest.dependencies, ...manifest.devDependencies };
    const tools = Object.entries(isNewTypeScript ? typeScriptTools() : {}).flatMap(([name, version]) =>
      listed[name] === undefined ? { name, version } : [],
    );
    const wanted = packages.map((name) => ({ name, version: "" }));
    const changes = [addTo(manifest, tools, true), addTo(manifest, wanted, false), !origin && before === undefined];
    if (changes.includes(true)) await edits.write("package.json", jsonLike(before, manifest));
    if (!origin) edits.keep("package.json");
    if (isNewTypeScript && !(await folder.files.exists("tsconfig.json")))
      await edits.write("tsconfig.json", jsonLike(undefined, { compilerOptions }));
    if (isNewTypeScript) await installBundledTools(folder, manifest, true);
  }
  return edits.written;
}
