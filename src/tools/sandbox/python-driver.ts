/**
 * The program behind a Python session. It needs only the standard library, and speaks in JSON lines: it is sent
 * a cell, may ask for tools to be called, and then says how the cell ended.
 */
export const pythonDriver = String.raw`
import sys
# Out of the way for a moment, so that a workspace file such as json.py cannot stand in for these.
here = sys.path.pop(0)
import ast, glob, inspect, json, linecache, os, tempfile, threading, traceback, types, warnings
sys.path.insert(0, here)

requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
# By descriptor, so that the output of C libraries and child processes is caught too.
log = tempfile.TemporaryFile("a+b", buffering=0)
os.dup2(log.fileno(), 1)
os.dup2(log.fileno(), 2)
warnings.filterwarnings("ignore", message=".*non-interactive.*|.*non-GUI backend.*")

driver, session = sys.modules["__main__"], types.ModuleType("__main__")
sys.modules["__main__"] = session
home, pid, line = os.getcwd(), os.getpid(), threading.Lock()
KEPT = 10000


class ToolError(Exception):
    pass


def send(message):
    replies.write(json.dumps(message, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v), allow_nan=False) + "\n")
    replies.flush()


def function_for(name, parameters):
    def call(*args, **named):
        if len(args) > len(parameters):
            raise TypeError(f"{name}() takes only these arguments: {', '.join(parameters)}")
        with line:
            send({"tool": name, "arguments": {**dict(zip(parameters, args)), **named}})
            reply = json.loads(requests.readline())
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply.get("value")
    return call


def evaluate(node, name, mode):
    code = compile(node, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    value = eval(code, session.__dict__)
    if not code.co_flags & inspect.CO_COROUTINE:
        return value
    import asyncio
    return asyncio.run(value)


def run(code, name):
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    tree = ast.parse(code, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    evaluate(tree, name, "exec")
    value = last and evaluate(ast.Expression(last.value), name, "eval")
    if inspect.iscoroutine(value):
        raise RuntimeError("The last line makes a coroutine and does not await it.")
    if value is not None and "matplotlib" not in type(value).__module__:
        print(repr(value))


def describe(error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("<cell")]
    text = "".join(traceback.format_list(frames[-5:]) + traceback.format_exception_only(type(error), error))
    return text.rstrip()[:KEPT]


def output():
    size = log.seek(0, os.SEEK_END)
    log.seek(0)
    data = log.read(2 * KEPT)
    if size > 2 * KEPT:
        log.seek(size - KEPT)
        data = data[:KEPT] + b"\n[... %d bytes cut ...]\n" % (size - 2 * KEPT) + log.read(KEPT)
    log.seek(0)
    log.truncate()
    return data.decode("utf-8", "replace")


def pictures():
    paths = [path for depth in ("*", "*/*") for path in glob.glob(os.path.join(glob.escape(home), depth + ".[pjs][npv]g"))]
    return {os.path.relpath(path, home).replace(os.sep, "/"): os.lstat(path).st_mtime_ns for path in paths}


def new_pictures(before, stem):
    pyplot = sys.modules.get("matplotlib.pyplot")
    changed = lambda: sorted(path for path, time in pictures().items() if before.get(path) != time)
    if pyplot:
        figures = [] if changed() or not stem else pyplot.get_fignums()
        try:
            for count, number in enumerate(figures[:20], 1):
                pyplot.figure(number).savefig(os.path.join(home, f"{stem}-{count}.png"), bbox_inches="tight")
        finally:
            pyplot.close("all")
    return changed()[:50]


for count, request in enumerate(map(json.loads, iter(requests.readline, "")), 1):
    for function, tool in request["tools"].items():
        session.__dict__.setdefault(function, function_for(tool["name"], tool["parameters"]))
    before, result = pictures(), {}
    try:
        run(request["code"], f"<cell {count}>")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            result["error"] = describe(error)
    if os.getpid() != pid:
        os._exit(0)
    try:
        result["images"] = new_pictures(before, "error" not in result and request.get("plot"))
    except Exception as error:
        result.setdefault("error", describe(error))
    with line:
        send({"output": output(), "images": [], **result})
`;
