import { posix } from "node:path";
import { z } from "zod";
import { fileLanguage } from "../../project/source.js";
import { findToolchain, shellQuote } from "../toolchains.js";
import type { Sources } from "./sources.js";

/** A way to start a program. */
export interface StartCommand {
  readonly start: string;
  /** The file that it runs, if that is the project's own. */
  readonly file?: string;
  /** What the manifest calls it. */
  readonly name?: string;
  /** Set if the command alone shows the kind of program. */
  readonly is?: "server" | "window";
}

const manifestSchema = z.object({
  name: z.string().catch(""),
  main: z.string().catch("index.js"),
  scripts: z.record(z.string(), z.string()).catch({}),
  bin: z.union([z.string(), z.record(z.string(), z.string())]).catch({}),
});
const devServer = /\b(vite|next|nuxt|astro|parcel|react-scripts|webpack(-dev-server| serve)|ng serve|nest start)\b/;
const fileServer = /\b(http-server|live-server|serve|http\.server|open|xdg-open)( |$)/;
const pythonGuard = /^if\s*\(?\s*__name__\s*==\s*["']__main__["']/m;
const scriptGuard = /require\.main\s*===?\s*module|import\.meta\.main|process\.argv\[1\]/;
const topLevelCall =
  /^(?!Object\.|(module\.)?exports|(if|for|while|switch|function|import|require|export|async)\b)(await |void |new )?[\w$.]+\(|^\(async|^(for await|try) |^(export )?(const|let|var) .*\.listen\(/m;
const pythonTopLevel =
  /^(?!def |class |\s|@).*(\binput\(|sys\.argv|sys\.stdin|parse_args\(|serve_forever\(|mainloop\()|^(main\(\)|while |print\()/m;

/** For other languages: how to recognize an entry file, and how to run it. */
const otherLanguages: Record<string, { readonly main: RegExp; start(file: string, sources: Sources): string }> = {
  go: {
    main: /^func main\(/m,
    start: (file, sources) => `go run ${shellQuote(sources.has("go.mod") ? `./${posix.dirname(file)}` : file)}`,
  },
  rust: { main: /^(async )?fn main\(/m, start: () => "cargo run --quiet --offline --" },
  java: {
    main: /static void main\(/,
    start: (file, sources) =>
      `javac -d out ${allIn(sources, ".java")} && java -cp out ${shellQuote(className(file, sources))}`,
  },
  c: { main: /^int main\s*\(/m, start: (_, sources) => `cc -o main ${allIn(sources, ".c")} -lm && ./main` },
  cpp: {
    main: /^int main\s*\(/m,
    start: (file, sources) => `c++ -o main ${allIn(sources, posix.extname(file))} && ./main`,
  },
  ruby: { main: /\bARGV\b|__FILE__ ==/, start: (file) => `ruby ${shellQuote(file)}` },
  php: { main: /\$argv\b/, start: (file) => `php ${shellQuote(file)}` },
  bash: { main: /^#!/, start: (file) => `bash ${shellQuote(file)}` },
};

function allIn({ paths }: Sources, suffix: string): string {
  return paths
    .filter((path) => path.endsWith(suffix) && !/(^|\/)tests?[/_]|Test\.|_test\./.test(path))
    .map(shellQuote)
    .join(" ");
}

function className(file: string, sources: Sources): string {
  return [/^package ([\w.]+)/m.exec(sources.code(file))?.[1], posix.parse(file).name].filter(Boolean).join(".");
}

/** The programs that the manifests declare. */
export function declaredCommands(sources: Sources): StartCommand[] {
  return [...packageJsonCommands(sources), ...pyprojectCommands(sources)];
}

function packageJsonCommands(sources: Sources): StartCommand[] {
  let manifest: z.infer<typeof manifestSchema>;
  try {
    manifest = manifestSchema.parse(JSON.parse(sources.text("package.json")));
  } catch {
    // There is no package.json, or it is invalid, which the installer reports.
    return [];
  }
  const { name, main, scripts, bin } = manifest;
  const built = (target: string, line: string): string =>
    scripts.build && !sources.has(posix.normalize(target)) ? `npm run build && ${line}` : line;
  const starts: StartCommand[] = [];
  const line = scripts.start ?? scripts.dev;
  if (line) {
    const start = scripts.start ? "npm start" : "npm run dev";
    const last = line.split("&&").at(-1) as string;
    const words = last.split(/\s+/).map((word) => (word === "." ? main : word.replace(/["']/g, "")));
    const target = words.findLast((word) => fileLanguage(sources.script(word) ?? word) && !/config\./.test(word));
    if (/\belectron\b/.test(last)) starts.push({ start, is: "window" });
    else if (target && !devServer.test(last.replace(target, "")))
      starts.push({
        start: line === last && !scripts.prestart ? built(target, start) : start,
        file: sources.script(target),
      });
    else if (devServer.test(last)) starts.push({ start: scripts.dev ? "npm run dev" : start, is: "server" });
    else if (scripts.start && !fileServer.test(last)) starts.push({ start });
  }
  for (const [command, target] of Object.entries(typeof bin === "string" ? { [name]: bin } : bin)) {
    const file = sources.script(target);
    const start = findToolchain(fileLanguage(target) ?? "javascript")?.start(target) ?? shellQuote(`./${target}`);
    starts.push({ start: built(target, start), file, name: command });
  }
  return starts;
}

function pyprojectCommands(sources: Sources): StartCommand[] {
  const table =
    /^\[(?:project|tool\.poetry)\.scripts\]\n((?:(?!\[).*\n?)*)/m.exec(sources.text("pyproject.toml"))?.[1] ?? "";
  return [...table.matchAll(/^"?([\w.-]+)"?\s*=\s*["']([\w.]+):(\w+)["']/gm)].map(([, name, module = "", main]) => {
    const file = sources.module(module).at(-1);
    const path = file?.startsWith("src/") ? "PYTHONPATH=src " : "";
    return { start: `${path}python3 -c 'import sys; from ${module} import ${main}; sys.exit(${main}())'`, file, name };
  });
}

/** The command that runs a file, if running it does anything. */
export function startCommandFor(file: string, sources: Sources): StartCommand | undefined {
  const [code, language = ""] = [sources.code(file), fileLanguage(file)];
  if (language === "python") return pythonStartCommand(file, sources);
  const toolchain = findToolchain(language);
  if (toolchain) {
    const runs = scriptGuard.test(code) || code.startsWith("#!") || topLevelCall.test(code);
    return runs && !/x$/.test(file) ? { start: toolchain.start(file), file } : undefined;
  }
  const other = otherLanguages[language];
  return other?.main.test(code) ? { start: other.start(file, sources), file } : undefined;
}

function pythonStartCommand(file: string, sources: Sources): StartCommand | undefined {
  if (posix.basename(file) === "__init__.py") return undefined;
  const code = sources.code(file);
  const { root, module } = pythonModule(file, sources);
  // The sandbox imports modules in src by their bare names, so the user's command must too.
  const imported = sources
    .reach([file])
    .flatMap((path) => [...sources.code(path).matchAll(/^\s*(?:from|import) (\w+)/gm)]);
  const usesSource = root !== "src" && imported.some(([, name = ""]) => sources.module(name, ["src"]).length > 0);
  const roots = [...(root === "." ? [] : [shellQuote(root)]), ...(usesSource ? ["src"] : [])];
  const path = roots.length > 0 ? `PYTHONPATH=${roots.join(":")} ` : "";
  const python = `${path}python3 -m`;
  if (code.includes("execute_from_command_line"))
    return { start: `python3 ${shellQuote(file)} runserver`, file, is: "server" };
  if (posix.basename(file) === "__main__.py" && module.includes("."))
    return { start: `${python} ${shellQuote(module.replace(/\.__main__$/, ""))}`, file };
  if (pythonGuard.test(code) || pythonTopLevel.test(code) || /^(app|uvicorn)\.run\(/m.test(code))
    return {
      start: module.includes(".")
        ? `${python} ${shellQuote(module)}`
        : `${usesSource ? "PYTHONPATH=src " : ""}python3 ${shellQuote(file)}`,
      file,
    };
  const [, app, framework] = /^(\w+)(?:: \w+)? = (?:\w+\.)?(Flask|FastAPI|Starlette)\(/m.exec(code) ?? [];
  if (!app) return undefined;
  const target = `${shellQuote(module)}:${app}`;
  return {
    start: `${python} ${framework === "Flask" ? `flask --app ${target} run` : `uvicorn ${target}`}`,
    file,
    is: "server",
  };
}

/** The name by which a Python file is imported, and the folder that must be on the path for it. */
export function pythonModule(file: string, sources: Pick<Sources, "has" | "code">): { root: string; module: string } {
  let root = posix.dirname(file);
  while (root !== "." && sources.has(`${root}/__init__.py`)) root = posix.dirname(root);
  // A package needs no __init__.py, and then only its imports show that it is one.
  const name = posix.basename(root).replace(/\W/g, "");
  const isPackage = new RegExp(`^\\s*(from \\.|(from|import) ${name}\\.)`, "m").test(sources.code(file));
  if (root !== "." && root === posix.dirname(file) && (isPackage || file.endsWith("/__main__.py")))
    root = posix.dirname(root);
  return {
    root,
    module: posix
      .relative(root, file)
      .replace(/(\/__init__)?\.py$/, "")
      .replaceAll("/", "."),
  };
}
