import { basename } from "node:path";
import { type ActionContext, TroupeError } from "../../src/index.js";

// Its text is hashed into the name of a step, so a saved run finds its survey only if it stays as it is.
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

/** Prints those of the paths on its input that are not UTF-8 text. */
const findMisencoded = `
import sys
for path in sys.stdin.read().splitlines():
    try:
        with open(path, encoding="utf-8") as file:
            if "\\0" in file.read(4000): print(path)
    except UnicodeDecodeError:
        print(path)
`;

/** Lists the available libraries and files. It also checks, before any model call, that code can run. */
export async function survey(ctx: ActionContext, requirement: string): Promise<string> {
  const { exitCode, stdout, stderr } = await ctx.exec({ language: "python", code: program, input: requirement });
  if (exitCode === 0) return withoutGarbled(ctx, stdout.trim(), requirement);
  throw new TroupeError(
    "MISSING_DEPENDENCY",
    `Python does not work in the sandbox. Check sandbox.python in the config. It said: ${stderr.trim()}`,
  );
}

/** Refuses a file that is not UTF-8 if the request names it. For any other such file, the model gets only a note. */
async function withoutGarbled(ctx: ActionContext, listing: string, requirement: string): Promise<string> {
  const entries = listing.split(/\n(?=- )/);
  const pathOf = (entry: string): string => /^- (.*)/.exec(entry)?.[1] ?? "";
  const suspects = entries.filter((entry) => entry.includes("\ufffd") || entry.includes("\0")).map(pathOf);
  if (suspects.length === 0) return listing;
  // A file may hold the replacement character as text.
  const { stdout } = await ctx.exec({ language: "python", code: findMisencoded, input: suspects.join("\n") });
  const misencoded = stdout.split(/\r?\n/).filter(Boolean);
  const named = misencoded.filter((path) => requirement.includes(basename(path)));
  if (named.length > 0)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${named.join(", ")} in the workspace is not UTF-8 text. Save it as UTF-8, which Excel calls "CSV UTF-8", and start a new run.`,
    );
  const note = "(Not UTF-8 text. Do not guess its encoding: if you need it, say that it must be saved as UTF-8.)";
  return entries
    .map((entry) => (misencoded.includes(pathOf(entry)) ? `- ${pathOf(entry)}\n    ${note}` : entry))
    .join("\n");
}
