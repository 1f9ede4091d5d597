import { scratchScript } from "./command-script.js";
import type { Example } from "./example.js";

/** The assertion helpers, by name. The example runner and the delivered test file share them. */
export const pythonHelpers = {
  assert_same: `
def is_same_value(actual, expected, tolerance):
    """Like ==, but floats may be a little off, and True is not 1. With no tolerance, types must match too."""
    if tolerance == 0 and type(actual) is not type(expected):
        return False
    if hasattr(actual, "tolist") and not hasattr(expected, "tolist"):
        actual = actual.tolist()
    if isinstance(actual, bool) or isinstance(expected, bool) or expected is None:
        return actual is expected
    if isinstance(expected, (int, float)) and isinstance(actual, (int, float)) and float in (type(actual), type(expected)):
        allowed = tolerance if isinstance(expected, float) and abs(expected) > tolerance else min(tolerance, 1e-12)
        return math.isclose(actual, expected, rel_tol=min(tolerance, 1e-9), abs_tol=allowed) or (actual != actual and expected != expected)
    for kind in (list, tuple):
        if isinstance(expected, kind) and isinstance(actual, kind):
            return len(actual) == len(expected) and all(is_same_value(a, e, tolerance) for a, e in zip(actual, expected))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return actual.keys() == expected.keys() and all(is_same_value(actual[key], expected[key], tolerance) for key in expected)
    return (actual == expected and not actual == object()) or repr(actual) == repr(expected)


def assert_same(actual, expected, tolerance=1e-6):
    if inspect.isawaitable(actual):
        import asyncio
        actual = asyncio.run(actual)
    if inspect.isgenerator(actual) and isinstance(expected, list):
        actual = list(actual)
    assert is_same_value(actual, expected, tolerance), f"gives {actual!r}"
    return actual`,
  assert_shows: String.raw`
def assert_shows(call, expected):
    """Compares what a prompt would show. Quotes may be of either kind, and ... stands for anything."""
    def plain(text):
        return re.sub(r"(?m)[ \t]+$|(?<=[,:]) ", "", text.replace('"', "'")).strip()

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        value = call()
    shown = [printed.getvalue() + ("" if value is None else show(value)) for show in (str, repr)]
    pattern = ".*".join(map(re.escape, plain(expected).split("...")))
    assert any(re.fullmatch(pattern, plain(text), re.S) for text in shown), f"shows {shown[0].strip()!r}"
    return shown[0].strip()`,
  assert_raises: `
def assert_raises(call, name):
    try:
        value = call()
    except (Exception, SystemExit) as error:
        if name not in [kind.__name__ for kind in type(error).__mro__]:
            raise
        return error
    raise AssertionError(f"gives {value!r}")`,
  run_commands: `
def run_commands(commands, check=False):
    """The output of the last command, which runs in a copy of the project."""
    script = r"""${scratchScript}"""
    done = subprocess.run(["sh", "-c", script, "sh", *commands], cwd=PROJECT_ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    assert not check or done.returncode == 0, f"exits with {done.returncode}: {done.stdout}"
    return done.stdout`,
};

/** The statement that checks an example, after its set-up. */
export function pythonCheck({ language, setup = [], code: own, expects, expected = "", tolerance }: Example): string {
  const code =
    language === "shell"
      ? `run_commands(${JSON.stringify([...setup, own])}${expects === "no error" ? ", check=True" : ""})`
      : own;
  if (expects === "value")
    return `assert_same(${code}, ${expected}${tolerance === undefined ? "" : `, tolerance=${tolerance}`})`;
  if (expects === "output") return `assert_shows(lambda: ${code}, ${JSON.stringify(expected)})`;
  if (expects === "error") return `assert_raises(lambda: ${code}, ${JSON.stringify(expected || "Exception")})`;
  return expects === "truthy" ? `assert ${code}, "is false"` : code;
}

/** Reads the job in the file of its first argument, and defines `run` for an example and `send` for descriptor 3. */
export const pythonRunner = String.raw`
import sys
sys.path.pop(0)
import ast, builtins, contextlib, functools, inspect, io, json, math, os, re, traceback
report = os.fdopen(os.dup(3), "w")
os.close(3)
with open(sys.argv[1], encoding="utf-8") as file:
    job = json.load(file)
first, root = int(sys.argv[2]), os.getcwd()
del sys.argv[1:]
helpers = dict(contextlib=contextlib, inspect=inspect, io=io, math=math, re=re)
exec(compile(job["helpers"], "<helpers>", "exec"), helpers)
sys.path[:0] = [root, os.path.join(root, "src")]
standard = dict(Decimal="decimal", Fraction="fractions", Path="pathlib", date="datetime", timedelta="datetime", Counter="collections", OrderedDict="collections", defaultdict="collections", deque="collections", inf="math")

class Unverified(Exception): pass
class Missing(Exception): pass

def send(**fields):
    print(json.dumps(fields), file=report, flush=True)

@functools.lru_cache(None)
def text_of(path):
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""

@functools.lru_cache(None)
def project_files():
    found = []
    for folder, folders, names in os.walk("."):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "venv", "build", "dist", "__pycache__")]
        found += [os.path.normpath(os.path.join(folder, name)) for name in names if name.endswith(".py")]
    is_aside = lambda path: bool(re.search(r"(^|/)(docs?|examples?|scripts|benchmarks?)/", path))
    return sorted((path for path in found if not is_test(path)), key=lambda path: (is_aside(path), path.count("/"), path))

def is_test(path):
    return re.search(r"(^|/)(tests?/|test_|conftest|setup\.py)|_test\.py$", path)

def module_of(path):
    parts = [part for part in path[:-3].split("/") if part != "__init__"]
    return ".".join(parts[1:] if parts[0] == "src" and len(parts) > 1 and not os.path.exists("src/__init__.py") else parts)

def import_from(path, name):
    """The lines that import a name from a file, and the folder that they need on the path."""
    folder, module = os.path.dirname(path), module_of(path)
    # Outside a package, a file may import its neighbours by their bare names.
    needs = folder if folder not in ("", "src") and not os.path.exists(folder + "/__init__.py") else None
    if all(part.isidentifier() for part in module.split(".")) and module.split(".")[0] not in sys.stdlib_module_names:
        return dict(line=f"from {module} import {name}", folder=needs)
    return dict(line=f"{name} = __import__('runpy').run_path(os.path.join(PROJECT_ROOT, {path!r}))[{name!r}]", folder=needs)

def resolve(name, is_called, has_member):
    defines = re.compile(rf"^(?:(?:async +)?def +{name}\b|class +{name}\b|{name} *(?::[^=\n]+)?=(?!=))", re.M)
    sources = [path for path in job["sources"] if path.endswith(".py") and not is_test(path)]
    for path in sources:
        if defines.search(text_of(path)):
            return import_from(path, name)
    if hasattr(builtins, name):
        return None
    for path in project_files() if has_member else []:
        *package, last = module_of(path).split(".")
        if last == name:
            return dict(line=f"from {'.'.join(package)} import {name}" if package else f"import {name}")
    if has_member and name in sys.stdlib_module_names:
        return dict(line=f"import {name}")
    for path in project_files():
        if defines.search(text_of(path)):
            return import_from(path, name)
    if name in standard or name == "datetime":
        return dict(line=f"from {standard.get(name, name)} import {name}")
    if not is_called:
        raise Unverified(f"nothing gives {name} a value")
    if any(re.search(rf"^[ \t]+(async +)?def +{name}\(self\b", text_of(path), re.M) for path in project_files() if path not in sources):
        raise Unverified(f"{name} is a method, and the example names no object")
    raise Missing(name)

def imports_for(tree):
    nodes = list(ast.walk(tree))
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {(getattr(node, "asname", None) or node.name).split(".")[0] for node in nodes if isinstance(getattr(node, "name", None), str)}
    called = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    owners = {node.value.id for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)}
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - bound - {"assert_same", "assert_shows", "assert_raises"}
    # Variables come first: with one that is unknown, the example says nothing of the code.
    found = [resolve(name, name in called, name in owners) for name in sorted(names, key=lambda name: (name in called, name))]
    return [one for one in found if one]

def described(error):
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AssertionError) and frames[-1].filename in ("<helpers>", "<example>"):
        return str(error) or "fails an assert of its set-up"
    own = [frame for frame in frames if frame.filename.startswith(root + os.sep) and ".packages" not in frame.filename]
    place = f" ({os.path.relpath(own[-1].filename, root)}, line {own[-1].lineno})" if own else ""
    return f"raises {type(error).__name__}: {error}"[:300].rstrip(": ") + place

def run(example, imports):
    try:
        tree = ast.parse("\n".join(line for line in example["lines"] if not line.endswith("import *")))
    except (SyntaxError, ValueError) as error:
        raise Unverified(f"it is not valid Python ({error.args[0]})")
    imports += imports_for(tree)
    scope = {name: helpers[name] for name in ("assert_same", "assert_shows", "assert_raises")}
    scope.update(__name__="example", os=os, PROJECT_ROOT=root)
    sys.path += [os.path.join(root, one["folder"]) for one in imports if one.get("folder")]
    is_import = lambda node: isinstance(node, (ast.Import, ast.ImportFrom))
    for one in imports:
        exec(one["line"], scope)
    try:
        exec(compile(ast.Module(list(filter(is_import, tree.body)), []), "<example>", "exec"), scope)
    except ModuleNotFoundError as error:
        is_own = any(module_of(path).split(".")[0] == str(error.name).split(".")[0] for path in project_files())
        if is_own or traceback.extract_tb(error.__traceback__)[-1].filename != "<example>":
            raise
        raise Unverified(f"it imports {error.name}, which is neither in the project nor installed")
    send(loaded=True, imports=imports)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<example>", "exec"), scope)
    value = eval(compile(ast.Expression(last.value), "<example>", "eval"), scope) if last else True
    return {"error": "raises", "output": "shows"}.get(example["expects"], "gives") + f" {value!r}"
`;

/** Runs the job's examples, from the one that the second argument names. */
export const pythonWorker = `${pythonRunner}
for example in job["examples"][first:]:
    imports = []
    try:
        status, actual = "passed", run(example, imports)
    except Unverified as error:
        status, actual = "unverified", str(error)
    except Missing as error:
        status, actual = "failed", f"calls {error}, which the project does not define"
        imports = [import_from(path, str(error)) for path in job["sources"] if path.endswith(".py")][:1]
    except BaseException as error:
        status, actual = "failed", described(error)
    send(status=status, actual=actual[:400], imports=imports)
os._exit(0)
`;
