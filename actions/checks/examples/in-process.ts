import { posix } from "node:path";
import type { ProjectFolder } from "../../project/folder.js";
import { createExample, type Example } from "./example.js";
import { maskStrings, splitTopLevel } from "./syntax.js";

/** A command that writes a quoted text to a file. */
const writesFile = /^printf '%s\\n' '((?:[^']|'\\'')*)' > ([\w.-]+)$/;

/*
 * Starting a program takes too long to do it for thousands of variants. So the variant workers have `run_program`, which
 * runs it in their own process. Each step is a shell command, then the program and arguments that get its output as input.
 */
export const pythonProgramRunner = `
import runpy, shutil, subprocess
def run_shell(command):
    # Most commands only write an input file, and starting a shell takes longer than the program does.
    written = re.fullmatch(r"${writesFile.source}", command, re.S)
    if not written:
        return subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    with open(written[2], "w", encoding="utf-8") as file:
        print(written[1].replace("'\\\\''", "'"), file=file)
    return ""

def run_program(steps, check):
    before, home = set(os.listdir(root)), os.path.join(root, ".home")
    os.makedirs(home, exist_ok=True)
    os.environ["HOME"] = home
    try:
        for shell, *argv in steps:
            text = shell and run_shell(shell)
            if not argv:
                continue
            forget_project()
            sys.argv, sys.stdin, output, path = argv, io.StringIO(text), io.StringIO(), list(sys.path)
            with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
                try:
                    if argv[0].endswith(".py"):
                        sys.path.insert(0, os.path.dirname(os.path.abspath(argv[0])))
                        runpy.run_path(argv[0], run_name="__main__")
                    else:
                        runpy.run_module(argv[0], run_name="__main__")
                except SystemExit as stop:
                    if check and stop.code:
                        raise
                    if isinstance(stop.code, str):
                        print(stop.code)
                finally:
                    sys.path[:] = path
        return output.getvalue()
    finally:
        for name in set(os.listdir(root)) - before:
            (shutil.rmtree if os.path.isdir(name) else os.remove)(name)
builtins.run_program = run_program
`;

export const javascriptProgramRunner = String.raw`
class Exit { constructor(code) { this.code = code; } }
globalThis.run_program = async (steps, check) => {
  const before = fs.readdirSync(projectRoot), modules = require("node:module"), { readFileSync } = fs, { log } = console;
  let output = "", input = "";
  fs.mkdirSync((process.env.HOME = projectRoot + "/.home"), { recursive: true });
  fs.readFileSync = (file, ...rest) => (file === 0 || file === "/dev/stdin" ? input : readFileSync(file, ...rest));
  process.stdout.write = process.stderr.write = (text) => Boolean((output += text));
  console.log = (...values) => void (output += util.format(...values) + "\n");
  process.exit = (code) => { throw new Exit(code); };
  modules.syncBuiltinESMExports();
  try {
    for (const [shell, program, ...args] of steps) {
      const written = ${writesFile}.exec(shell);
      if (written) fs.writeFileSync(written[2], written[1].replaceAll("'\\''", "'") + "\n");
      input = written ? "" : shell && require("node:child_process").spawnSync("sh", ["-c", shell], { encoding: "utf8" }).stdout;
      if (!program) continue;
      const file = path.resolve(program);
      [output, process.argv, process.exitCode] = ["", [process.execPath, file, ...args], 0];
      forgetProject();
      try {
        await (/^(import|export)\b/m.test(textOf(file)) ? load(file) : modules._load(file, null, true));
        do await new Promise(setImmediate);
        while (process.getActiveResourcesInfo().some((kind) => /Req/.test(kind)));
      } catch (error) {
        if (!(error instanceof Exit)) throw error;
        process.exitCode = error.code;
      }
    }
    if (check && process.exitCode) throw new Error("It exits with " + process.exitCode);
    return output;
  } finally {
    [fs.readFileSync, console.log] = [readFileSync, log];
    for (const name of fs.readdirSync(projectRoot)) if (!before.includes(name)) fs.rmSync(name, { recursive: true });
  }
};`;

/** The project's files, and the commands of its package.json with their files. */
export interface Programs {
  readonly paths: readonly string[];
  readonly bin: Readonly<Record<string, string>>;
  readonly scripts?: Readonly<Record<string, string>>;
}

export async function programsIn(folder: ProjectFolder): Promise<Programs> {
  const paths = await folder.tracked();
  const manifest = (await folder.read("package.json")) ?? "";
  const [, only, several = ""] = /"bin"\s*:\s*(?:"(.+?)"|\{([^}]*)\})/.exec(manifest) ?? [];
  const name = /"name"\s*:\s*"(?:.*?\/)?(.+?)"/.exec(manifest)?.[1];
  const entries = only ? [[name, only]] : pairsIn(several);
  const main = /"main"\s*:\s*"(.+?)"/.exec(manifest)?.[1] ?? "index.js";
  const scripts = /"scripts"\s*:\s*\{([^}]*)\}/.exec(manifest)?.[1] ?? "";
  return { paths, bin: { ...Object.fromEntries(entries), ".": main }, scripts: Object.fromEntries(pairsIn(scripts)) };
}

function pairsIn(json: string): string[][] {
  return [...json.matchAll(/"(.+?)"\s*:\s*"(.+?)"/g)].map((each) => each.slice(1));
}

/** Undefined unless the command starts a program of the project, with no shell syntax but for its input. */
export function parseProgramCall(command: string, { paths, bin, scripts = {} }: Programs) {
  const npmScript = /\bnpm (?:(?:-s|--silent) )?(?:run )?([\w:-]+)(?: -s\b| --silent)?(?: --(?= ))?/;
  const direct = command.replace(
    npmScript,
    (whole, name: string) => (Object.hasOwn(scripts, name) && scripts[name]) || whole,
  );
  const stages = splitTopLevel(direct, /\|/);
  const [own = "", inputFile] = splitTopLevel(stages.pop() ?? "", /</);
  if (/[;&>*$()]/.test(maskStrings(own))) return undefined;
  const words = (own.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map((word) => word.replace(/(["'])(.*?)\1/g, "$2"));
  const [name = "", ...args] = words.slice(words.findIndex((word) => !/^(python3?|node|-m)$/.test(word)));
  const module = name.replaceAll(".", "/");
  const file = [
    ...(Object.hasOwn(bin, name) ? [bin[name] as string] : []),
    ...[name, `${name}.js`, `${name}.mjs`, `${module}.py`, `src/${module}.py`],
    ...[`${module}/__main__.py`, `src/${module}/__main__.py`],
  ]
    .map((path) => posix.normalize(path))
    .find((path) => /\.(py|[cm]?js)$/.test(path) && paths.includes(path));
  if (!file) return undefined;
  const input = inputFile ? `cat ${inputFile}` : stages.join(" | ");
  return { file, args, inputFile, step: [input, file.endsWith(".py") && !name.endsWith(".py") ? name : file, ...args] };
}

const inlineScript = /^(python3?|node)(?: --input-type=module)? -[ce] (["'])(.+)\2$/s;

/** The tests that `python3 -m unittest` finds, as an example for `runVariants`. */
export const unittestExample = createExample({
  language: "python",
  code: 'run_program([["", "unittest", "--failfast"]], 1)',
  expects: "no error",
});

/** A command's example as one for `runVariants`, with the file that it starts. */
export function inProcess(example: Example, programs: Programs): { example: Example; file?: string } | undefined {
  const { language, setup = [], code, expects, expected } = example;
  const [, program, , script] = (language === "shell" && setup.length === 0 && inlineScript.exec(code)) || [];
  if (script) {
    const statements = splitTopLevel(script.replaceAll('\\"', '"'), /[;\n]/).filter(Boolean);
    const parts = { setup: statements.slice(0, -1), code: statements.at(-1) ?? "", expects, expected };
    return { example: createExample({ language: program === "node" ? "javascript" : "python", ...parts }) };
  }
  const file = language === "shell" && parseProgramCall(code, programs)?.file;
  if (!file) return undefined;
  const steps = [...setup, code].map((command) => parseProgramCall(command, programs)?.step ?? [command]);
  const call = `run_program(${JSON.stringify(steps)}, ${Number(expects === "no error")})`;
  const own = file.endsWith(".py") ? "python" : "javascript";
  return { file, example: { ...createExample({ language: own, code: call, expects, expected }), text: example.text } };
}

export function isInProcess({ code }: Pick<Example, "code">): boolean {
  return code.startsWith("run_program(");
}
