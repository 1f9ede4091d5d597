// Each reporter appends events, as lines of JSON, to the file that TROUPE_TEST_EVENTS names. relay.ts lists them.

const emit = String.raw`
import json, os
# Taken out of the environment, so that a test which starts a test runner adds nothing.
_events = open(os.environ.pop("TROUPE_TEST_EVENTS", os.devnull), "a", encoding="utf-8")
def emit(**event):
    _events.write(json.dumps(event) + "\n")
    _events.flush()
`;

/** Runs the files that it is given. Unlike "unittest discover", it goes on after an import that ends the program. */
export const unittestReporter = String.raw`${emit}
import importlib, inspect, sys, traceback, unittest

def described(error):
    frames = [f for f in traceback.extract_tb(error.__traceback__)
              if f.filename != __file__ and "importlib" not in f.filename and os.sep + "unittest" + os.sep not in f.filename]
    return cause(error) + "\n" + "".join(traceback.format_list(frames))

def cause(error):
    return type(error).__name__ + ": " + str(error)

class Result(unittest.TestResult):
    def __init__(self, file, module):
        super().__init__()
        self.file, self.module, self.outcome = file, module, None
    def name(self, test):
        # As pytest would name it, since a change may move a project from one to the other.
        return self.file + "::" + test.id().replace(self.module + ".", "", 1).replace(".", "::")
    def startTest(self, test):
        super().startTest(test)
        self.outcome = {"status": "passed"}
        emit(start=self.name(test))
        method = getattr(test, getattr(test, "_testMethodName", ""), None)
        if inspect.iscoroutinefunction(method) and not isinstance(test, unittest.IsolatedAsyncioTestCase):
            self.note(test, "skipped", "It is async, and only an IsolatedAsyncioTestCase would run it.")
    def stopTest(self, test):
        super().stopTest(test)
        if self.outcome: emit(name=self.name(test), **self.outcome)
        self.outcome = None
    def note(self, test, status, message):
        # The set-up of a class or module fails outside any test.
        if self.outcome is None: emit(name=self.name(test), status=status, message=message)
        elif self.outcome["status"] != "failed": self.outcome = {"status": status, "message": message}
    def addError(self, test, error): self.note(test, "failed", described(error[1]))
    addFailure = addError
    def addSubTest(self, test, subtest, error):
        if error: self.note(test, "failed", described(error[1]) + "In " + str(subtest))
    def addSkip(self, test, reason): self.note(test, "skipped", reason)
    def addExpectedFailure(self, test, error): self.note(test, "skipped", "It is expected to fail.")
    def addUnexpectedSuccess(self, test): self.note(test, "failed", "It passed, but is marked as expected to fail.")

def load(file):
    top, name = os.path.split(os.path.abspath(file)[:-3])
    while top != os.getcwd() and os.path.exists(os.path.join(top, "__init__.py")):
        top, package = os.path.split(top)
        name = package + "." + name
    sys.path.insert(0, top)
    # Two folders may each have a module or package of this name.
    first = name.split(".")[0]
    if not (getattr(sys.modules.get(first), "__file__", None) or "").startswith(os.path.join(top, first)):
        for known in [each for each in sys.modules if each.split(".")[0] == first]: del sys.modules[known]
    return name, unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))

if __name__ == "__main__":
    files, sys.argv[1:] = sys.argv[1:], []
    sys.path[0] = os.getcwd()
    for file in files:
        emit(start=file)
        try:
            module, suite = load(file)
            suite.run(Result(file, module))
        except unittest.SkipTest as skip:
            emit(name=file, status="skipped", message=str(skip))
        except BaseException as error:
            emit(name=file, status="failed", message=described(error), broken=True)
        emit(stop=file)
    emit(end=True)
`;

/** A plugin for pytest. */
export const pytestReporter = String.raw`${emit}
import importlib.util, pytest
outcomes, unloaded, state = {}, set(), {"root": ".", "interrupted": False}

def name_of(nodeid):
    file, mark, rest = nodeid.partition("::")
    return os.path.relpath(os.path.join(state["root"], file)) + mark + rest

def described(report):
    text = report.longreprtext
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E  ")]
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    return (crash or "".join(errors[-1:])).split("\n")[0] + "\n" + text

def pytest_load_initial_conftests(args):
    # Settings often ask for coverage, which the tests do not need.
    if importlib.util.find_spec("pytest_cov"): return
    takes_value = ("--cov", "--cov-report", "--cov-config", "--cov-fail-under", "--cov-context")
    args[:] = [arg for last, arg in zip([""] + args, args)
               if not arg.startswith(("--cov", "--no-cov")) and (last not in takes_value or arg.startswith("-"))]

def pytest_configure(config):
    state["root"] = str(getattr(config, "rootpath", None) or config.rootdir)

@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    if not isinstance(collector, pytest.Module):
        yield
        return
    collect = collector.collect
    def guarded():
        try: return list(collect())
        except SystemExit as error: raise RuntimeError("Importing it ended the program.") from error
    collector.collect = guarded
    emit(start=name_of(collector.nodeid))
    yield
    emit(stop=name_of(collector.nodeid))

def pytest_collectreport(report):
    # With --doctest-modules, each file is collected twice.
    if report.passed or report.nodeid in unloaded: return
    unloaded.add(report.nodeid)
    if report.failed: emit(name=name_of(report.nodeid), status="failed", message=described(report), broken=True)
    else: emit(name=name_of(report.nodeid), status="skipped")

def pytest_runtest_logstart(nodeid):
    emit(start=name_of(nodeid))

def pytest_runtest_logreport(report):
    known = outcomes.get(report.nodeid, {}).get("status")
    if known == "failed": return
    if report.failed: outcomes[report.nodeid] = {"status": "failed", "message": described(report)}
    elif report.skipped or hasattr(report, "wasxfail"): outcomes[report.nodeid] = {"status": "skipped"}
    elif report.when == "call" and report.passed and not known: outcomes[report.nodeid] = {"status": "passed"}

def pytest_runtest_logfinish(nodeid):
    emit(name=name_of(nodeid), **outcomes.pop(nodeid, {"status": "skipped"}))

def pytest_keyboard_interrupt():
    state["interrupted"] = True

def pytest_sessionfinish(exitstatus):
    if exitstatus in (0, 1, 5) and not state["interrupted"]: emit(end=True)
`;
