import { type ActionContext, TroupeError } from "../../src/index.js";

const program = `
import importlib.util, os, sys
sys.path.pop(0)
usual = "pandas numpy matplotlib scipy sklearn statsmodels seaborn openpyxl polars pyarrow sympy PIL".split()
found = [name for name in usual if importlib.util.find_spec(name)]
print("Installed besides Python's standard library: " + (", ".join(found) or "no data library") + ".")
absent = [name for name in usual[:3] if name not in found]
if absent: print("Not installed, so do without: " + ", ".join(absent) + ".")

paths = []
for folder, folders, names in os.walk("."):
    folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__") and folder.count(os.sep) < 2)
    paths += [os.path.join(folder, name)[2:] for name in sorted(names) if name[0] != "." and not name.startswith("plot-") and not name.endswith(".ipynb")]
request = sys.stdin.read()
paths = sorted(filter(os.path.isfile, paths), key=lambda path: os.path.basename(path) not in request)
print("Files in the working folder:" if paths else "The working folder is empty.")
for count, path in enumerate(paths[:30]):
    print(f"- {path}")
    if count < 5 and path.lower().endswith((".csv", ".tsv", ".txt", ".json", ".jsonl")):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for line in file.read(4000).splitlines()[:3]:
                print("    " + line[:400])
if len(paths) > 30:
    print(f"- and {len(paths) - 30} more")
`;

/** The libraries and files that code will find. It is also the proof, before any model is paid, that code can run. */
export async function survey(ctx: ActionContext, requirement: string): Promise<string> {
  const { exitCode, stdout, stderr } = await ctx.exec({ language: "python", code: program, input: requirement });
  if (exitCode === 0) return stdout.trim();
  throw new TroupeError(
    "MISSING_DEPENDENCY",
    `Python does not work in the sandbox. Check sandbox.python in the config. It said: ${stderr.trim()}`,
  );
}
