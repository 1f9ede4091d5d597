/**
 * The part of the Python driver that switches a rebuilt session from the workspace copy to the real workspace. It
 * reopens files and database connections, and prints a line for each thing that it could not move.
 */
export const pythonSwitch = String.raw`
def relative_to(folder, path):
    inside = path is not None and (path + os.sep).startswith(folder + os.sep)
    return os.path.relpath(path, folder) if inside else None


def path_of(descriptor):
    try:
        if sys.platform == "linux":
            return os.readlink(f"/proc/self/fd/{descriptor}")
        return os.fsdecode(fcntl.fcntl(descriptor, 50, bytes(1024)).rstrip(b"\0"))  # F_GETPATH, on macOS
    except OSError:
        return None


@functools.lru_cache(None)
def record_connection_setup():
    """SQLite cannot list a connection's functions and callbacks, so the calls that add them are kept, to be repeated."""
    try:
        import _sqlite3
    except ImportError:
        return
    base, base_connect = _sqlite3.Connection, _sqlite3.connect

    def recording(method):
        @functools.wraps(method)
        def call(connection, *args, **named):
            result = method(connection, *args, **named)
            if request.get("again"):
                vars(connection).setdefault("_setup", []).append((method, args, named))
            return result
        return call

    names = [name for name in vars(base) if re.match("create_|set|(enable_)?load_extension", name)]
    Connection = type("Connection", (base,), {"__module__": "sqlite3", **{name: recording(getattr(base, name)) for name in names}})

    @functools.wraps(base_connect)
    def connect(*args, **named):
        return base_connect(*args, **(named if len(args) > 5 else {"factory": Connection, **named}))

    for module in filter(None, map(sys.modules.get, ("_sqlite3", "sqlite3", "sqlite3.dbapi2"))):
        module.Connection, module.connect = Connection, connect


def close_databases():
    """SQLite refuses to write to a file that was swapped under it, so each connection is closed and opened again."""
    sqlite3 = sys.modules.get("_sqlite3")
    for connection in [each for each in gc.get_objects() if sqlite3 and issubclass(type(each), sqlite3.Connection)]:
        try:
            cursor = sqlite3.Connection.cursor(connection)
            cursor.row_factory = None
            files = {os.fsdecode(name): os.fsdecode(file) for _, name, file in cursor.execute("PRAGMA database_list")}
            paths = {name: relative_to(home, file) for name, file in files.items()}
            if not any(paths.values()):
                continue
            if connection.in_transaction or len(files) > 1:
                print(f"its connection to {next(filter(None, paths.values()))} was opened again, without its uncommitted changes, temporary tables and attached databases.")
            keys = cursor.execute("PRAGMA foreign_keys").fetchone()[0]
            settings = {name: getattr(connection, name) for name in ("isolation_level", "row_factory", "text_factory", "autocommit") if hasattr(connection, name)}
            settings.update(getattr(connection, "__dict__", {}))  # Opening it again clears these too.
            connection.close()
            yield connection, files["main"] or ":memory:", keys, settings
        except sqlite3.Error:
            pass  # It is closed, or belongs to another thread. Then a write to it fails.


def leave():
    global left
    gc.collect()
    try:
        folder = os.getcwd()
    except OSError:
        folder = home
    left = folder, list(close_databases())
    os.chdir(os.path.dirname(home))


def reopen(descriptor, path):
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR | os.O_APPEND)
    real = os.open(path, flags)
    os.lseek(real, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(real, descriptor, os.get_inheritable(descriptor))
    os.close(real)


def enter(old):
    global home
    folder, databases = left
    home = os.path.realpath(home)
    os.chdir(folder if os.path.isdir(folder) else home)
    sys.path_importer_cache.clear()
    for descriptor in map(int, os.listdir("/dev/fd") if fcntl else []):
        path = relative_to(old, path_of(descriptor))
        try:
            if path and os.fstat(descriptor).st_nlink > 0:
                reopen(descriptor, os.path.join(home, path))
        except OSError as error:
            print(f"{path} could not be opened again ({error.strerror}), so what is written to it is lost.")
    for connection, file, keys, settings in databases:
        if file != ":memory:" and not os.path.exists(file):
            continue
        sys.modules["_sqlite3"].Connection.__init__(connection, file, check_same_thread=False)
        connection.execute(f"PRAGMA foreign_keys = {keys}")
        for name, value in settings.items():
            setattr(connection, name, value)
        for method, args, named in getattr(connection, "_setup", []):
            method(connection, *args, **named)

    missing = {path for path in rewritten | made if os.path.exists(os.path.join(old, path)) and not os.path.exists(os.path.join(home, path))}
    outermost = sorted(path for path in missing if os.path.dirname(path) not in missing)
    if outermost:
        print(f"its cells made {', '.join(outermost[:20])} only in a copy of the workspace, as happens with a random name. Variables that hold these paths lead nowhere.")
    pairs = [(path, os.path.join(old, path), os.path.join(home, path)) for path in sorted(rewritten)]
    differing = [path for path, *both in pairs if all(map(os.path.isfile, both)) and not filecmp.cmp(*both, shallow=False)]
    if differing:
        print(f"its cells wrote {', '.join(differing[:20])} differently. No file was changed, but variables that came from them may differ.")
    if sys.platform == "linux":
        with open("/proc/self/maps", errors="replace") as maps:
            shared = [line.rstrip("\n").split(None, 5)[-1] for line in maps if re.match(r"\S+ .w.s", line)]
        for path in sorted(set(filter(None, (relative_to(old, each) for each in shared)))):
            print(f"{path} is mapped into memory from a copy. Map it again, or what is written to it is lost.")
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) or print("the processes that its cells left running work in a copy of the workspace. Start them again.")
    except (ChildProcessError, AttributeError):
        pass
`;
