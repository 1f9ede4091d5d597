import { pythonSwitch } from "./python-switch.js";

/**
 * The Python program behind a session. It needs only the standard library, and uses JSON lines: it receives a cell, may
 * request tool calls, and then reports the cell's result. All other output goes to standard error.
 */
export const pythonDriver = String.raw`
import sys
# Out of the way for a moment, so that a workspace file such as json.py cannot stand in for these.
here = sys.path.pop(0)
import ast, builtins, filecmp, functools, gc, importlib.machinery, inspect, json, linecache, os, re
import threading, traceback, types
fcntl = None if os.name == "nt" else __import__("fcntl")
if sys.version_info >= (3, 14) and sys.platform == "linux":
    # The newer default starts workers that know none of a cell's functions.
    import multiprocessing
    multiprocessing.set_start_method("fork")
sys.path.insert(0, here)

requests, replies, log = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w"), os.dup(2)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
driver, session = sys.modules["__main__"], types.ModuleType("__main__")
sys.modules["__main__"] = session
builtins.display = print
home, pid, line = os.getcwd(), os.getpid(), threading.Lock()
request, written, rewritten, made = {}, [], set(), set()


class ToolError(Exception):
    pass


def plain(value):
    if hasattr(value, "columns") and hasattr(value, "to_json"):
        return json.loads(value.to_json(orient="records", date_format="iso"))
    for method in ("tolist", "isoformat", "__fspath__", "__float__"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, (set, frozenset, range)):
        return list(value)
    raise TypeError(f"A tool takes JSON values, and no {type(value).__name__}.")


def send(message):
    replies.write(json.dumps(message, default=plain, allow_nan=False) + "\n")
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


@functools.lru_cache(None)
def event_loop():
    import asyncio
    return asyncio.new_event_loop()


def run(source, name):
    source = re.sub(r"(?m)^%matplotlib\b.*", "", source)
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    tree = ast.parse(source, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    parts = [(tree, "exec")] + ([(ast.Expression(last.value), "eval")] if last else [])
    codes = [compile(node, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) for node, mode in parts]

    async def awaiting():
        for code in codes:
            value = eval(code, session.__dict__)
            value = await value if code.co_flags & inspect.CO_COROUTINE else value
        return value

    if any(code.co_flags & inspect.CO_COROUTINE for code in codes):
        value = event_loop().run_until_complete(awaiting())
    else:
        value = [eval(code, session.__dict__) for code in codes][-1]
    if inspect.iscoroutine(value):
        raise RuntimeError("The last line makes a coroutine and does not await it.")
    if value is not None and "matplotlib" not in type(value[0] if type(value) is list and value else value).__module__:
        print(repr(value))


def describe(error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("<cell")]
    return "".join(traceback.format_list(frames[-5:]) + traceback.format_exception_only(type(error), error)).rstrip()


def on_event(event, args):
    """Notes each file and folder of the workspace that is written."""
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) or event in ("sqlite3.connect", "os.mkdir")
    target = args[0] if writes else args[1] if event == "os.rename" else None
    if not isinstance(target, (str, bytes, os.PathLike)):
        return
    path = os.path.realpath(os.fsdecode(target))
    if not path.startswith(home + os.sep):
        return
    path = os.path.relpath(path, home).replace(os.sep, "/")
    if event != "os.mkdir":
        written.append(path)
    if request.get("again"):
        (rewritten if event in ("open", "os.rename") else made).add(path)


def mkdir(path, *args, make=os.mkdir, **named):
    """A cell that runs again finds the folder that it made the first time."""
    if not (request.get("again") and os.path.isdir(path)):
        make(path, *args, **named)


def show(*_, **__):
    """Saves the open figures that the cell has not saved itself, and closes them all."""
    pyplot = sys.modules["matplotlib.pyplot"]
    try:
        for figure in map(pyplot.figure, pyplot.get_fignums() if request.get("plot") else []):
            if figure.axes and not getattr(figure, "was_saved", False) and len(written) < 1000:
                count = sum(path.startswith(request["plot"]) for path in set(written)) + 1
                figure.savefig(os.path.join(home, f"{request['plot']}-{count}.png"), bbox_inches="tight")
    finally:
        pyplot.close("all")


class OnPyplot:
    def find_spec(self, name, path=None, target=None):
        spec = name == "matplotlib.pyplot" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        load = spec.loader.exec_module

        def exec_module(pyplot):
            load(pyplot)
            save = pyplot.Figure.savefig

            @functools.wraps(save)
            def savefig(figure, *args, **named):
                figure.was_saved = True
                return save(figure, *args, **named)
            pyplot.show, pyplot.Figure.show, pyplot.Figure.savefig = show, show, savefig
        spec.loader.exec_module = exec_module
        return spec

${pythonSwitch}

sys.addaudithook(on_event)
sys.meta_path.insert(0, OnPyplot())
os.mkdir = mkdir

for request in map(json.loads, iter(requests.readline, "")):
    for function, tool in request["tools"].items():
        session.__dict__.setdefault(function, function_for(tool["name"], tool["parameters"]))
    written.clear()
    result = {}
    try:
        if request.get("leave"):
            leave()
        elif request.get("enter"):
            enter(request["enter"])
        else:
            if request.get("again"):
                record_connection_setup()
            run(request["code"], f"<cell {request['number']}>")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            result["error"] = describe(error)
            request["plot"] = None
    if os.getpid() != pid:
        os._exit(0)
    try:
        if "matplotlib.pyplot" in sys.modules:
            show()
        sys.stdout.flush()
        sys.stderr.flush()
    except Exception as error:
        result.setdefault("error", describe(error))
    pictures = [path for path in dict.fromkeys(written) if re.search(r"(?i)\.(png|jpe?g|svg|gif|webp)$", path)]
    with line:
        os.write(log, request["mark"].encode())
        send({"images": pictures[:50], **result})
`;
