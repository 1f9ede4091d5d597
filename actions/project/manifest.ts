import { builtinModules } from "node:module";
import { TroupeError } from "../../src/index.js";
import type { Project } from "../documents.js";
import type { ProjectFolder } from "./folder.js";
import { slugOf } from "./open.js";

// Models list these among the packages, and on PyPI such a name may be anybody's.
const pythonOwn = new Set(
  `abc argparse array ast asyncio base64 bisect calendar cmd collections configparser contextlib copy csv curses dataclasses
  datetime decimal difflib enum fractions functools getpass glob hashlib heapq html http io itertools json logging math numbers operator
  os pathlib pickle pprint queue random re secrets shutil socket sqlite3 statistics string struct subprocess sys tempfile textwrap
  threading time tkinter turtle typing unicodedata unittest urllib uuid xml zipfile`.split(/\s+/),
);
const ignored = ["node_modules/", ".packages/", "__pycache__/", "target/"];
/** The loader that lets Node 20 run TypeScript. */
const loader = { jiti: "^2.7.0" };

export function shadowsPython(path: string): boolean {
  return path.endsWith(".py") && pythonOwn.has(path.slice(0, -3));
}

/** The names that are packages to install: no flag, address or part of the language itself. */
export function realPackages(names: readonly string[], language: string | undefined): string[] {
  const isOwn = (name: string): boolean =>
    language === "python" ? pythonOwn.has(name) : builtinModules.includes(name);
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
      !isOwn(name) &&
      !/^(none|null|python3?|node(js)?|npm|pip|(java|type)script|std\w*)$/.test(name),
  );
}

/** Writes the files that say what a project needs, or adds to them. Gives those that changed. */
export async function writeManifest(
  folder: ProjectFolder,
  { name, origin }: Project,
  language: string | undefined,
  packages: readonly string[],
): Promise<string[]> {
  const written = origin ? [] : [await folder.files.write(".gitignore", `${ignored.join("\n")}\n`)];
  const read = (path: string) => (packages.length > 0 ? folder.readWhole(path) : folder.read(path));
  const put = async (path: string, before: string | undefined, text: string): Promise<void> => {
    await (before === undefined ? folder.files.write(path, text) : folder.files.rewrite(path, text));
    written.push(path);
  };
  if (language === "python") {
    const before = await read("requirements.txt");
    const listed = (before ?? "")
      .toLowerCase()
      .split("\n")
      .map((line) => /^[\w.-]+/.exec(line)?.[0]);
    const added = packages.filter((each) => !listed.includes(each));
    if (added.length > 0)
      await put("requirements.txt", before, `${before?.replace(/(?<=[^\n])$/, "\n") ?? ""}${added.join("\n")}\n`);
  } else if (language === "javascript" || language === "typescript") {
    const before = await read("package.json");
    const own = {
      name: slugOf(name, "-"),
      private: true,
      ...(!origin && { type: "module" }),
      ...(language === "typescript" && { devDependencies: loader }),
    };
    const manifest: { dependencies?: object; devDependencies?: object } =
      before === undefined ? own : manifestIn(before);
    const added = packages.filter(
      (each) => !Object.hasOwn({ ...manifest.dependencies, ...manifest.devDependencies }, each),
    );
    if (added.length > 0)
      manifest.dependencies = { ...manifest.dependencies, ...Object.fromEntries(added.map((each) => [each, "*"])) };
    const indent = /^[ \t]+/m.exec(before ?? "")?.[0] ?? 2;
    if (added.length > 0 || (!origin && before === undefined))
      await put("package.json", before, `${JSON.stringify(manifest, null, indent)}\n`);
  }
  return written;
}

function manifestIn(text: string): object {
  try {
    const manifest: unknown = JSON.parse(text);
    if (typeof manifest === "object" && manifest !== null && !Array.isArray(manifest)) return manifest;
    throw new Error("it is not an object");
  } catch (cause) {
    const message = `The project's package.json cannot be read (${(cause as Error).message}). Correct it, and resume.`;
    throw new TroupeError("INVALID_ARGUMENT", message, { cause });
  }
}
