// These run in the sandbox, in the project's folder.

/** So that a project's random.py cannot shadow the standard module. */
const ownPathOnly = `
import sys
del sys.path[0]
import importlib, json, os, re, shutil
from importlib import metadata
from pathlib import Path

canonical = lambda name: re.sub(r"[-_.]+", "-", name or "").lower()
`;

/** Prints what the manifests list, with the version that is installed. Its input has their texts in the base commit. */
export const survey = String.raw`${ownPathOnly}
def load(*names):
    for name in names:
        try:
            return importlib.import_module(name)
        except ImportError:
            pass

class Unparsed:
    """With neither pip nor packaging, only names can be compared."""
    url = marker = None
    extras = ()
    def __init__(self, text):
        self.name, self.specifier = re.match(r"[\w.-]+", text)[0], None

given = json.load(sys.stdin)
Requirement = getattr(load("pip._vendor.packaging.requirements", "packaging.requirements"), "Requirement", Unparsed)
now = lambda file: Path(file).read_text("utf-8-sig", "replace") if os.path.isfile(file) else ""
before = lambda file: (given["base"][file] or "") if file in given["base"] else now(file)
tests = "\n".join(map(now, given["tests"]))
options, flaws = [], []

def from_lines(file, read, seen):
    if file in seen:
        return
    seen.add(file)
    for line in re.sub(r"\\\r?\n", " ", read(file)).splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        option = re.match(r"(--[\w-]+|-\w)[ =]*(.*)", line)
        if option and option[1] in ("-r", "--requirement"):
            yield from from_lines(os.path.normpath(os.path.join(os.path.dirname(file), option[2])), read, seen)
        elif option and option[1] in ("-c", "--constraint"):
            options.append("--constraint=" + os.path.join(os.path.dirname(file), option[2]))
        elif option and re.fullmatch(r"-[if]|--((extra-)?index-url|find-links|no-index|pre|(no|only|prefer)-binary|trusted-host)", option[1]):
            options.append({"-i": "--index-url", "-f": "--find-links"}.get(option[1], option[1]) + (option[2] and "=" + option[2]))
        elif re.search(r"#egg=[\w.-]+", line) and "://" in line:
            address = option[2] if option else line
            yield {"file": file, "spec": re.search(r"#egg=([\w.-]+)", line)[1] + " @ " + address, "text": line}
        elif line and not option and not line.startswith("."):
            text = re.split(r"\s+--", line)[0].strip()
            yield {"file": file, "spec": text, "text": text, "isHashed": "--hash" in line}

def from_poetry(name, value):
    value = value[-1] if isinstance(value, list) else value
    value = value if isinstance(value, dict) else {"version": value}
    if name == "python" or value.get("optional") or "version" not in value:
        return []
    def translated(part):
        mark, version = re.match(r"\s*(\^|~(?!=)|)\s*(.*?)\s*$", part).groups()
        if not mark:
            return "" if version == "*" else "==" + version if version[:1].isdigit() else version
        numbers = [int(number) for number in re.match(r"[\d.]*\d", version)[0].split(".")]
        last = len(numbers) - 1
        at = min(1, last) if mark == "~" else next((at for at, number in enumerate(numbers) if number), last)
        return f">={version},<" + ".".join(map(str, numbers[:at] + [numbers[at] + 1]))
    extras = "[" + ",".join(value["extras"]) + "]" if value.get("extras") else ""
    versions = ",".join(map(translated, value["version"].split("|")[-1].split(",")))
    python = re.fullmatch(r"([<>]=?) *([\d.]+)", value.get("python", ""))
    marker = value.get("markers") or python and f"python_version {python[1]} '{python[2]}'"
    return [{"spec": name + extras + versions + (f"; {marker}" if marker else "")}]

def from_pyproject(text):
    toml = load("tomllib", "pip._vendor.tomli", "tomli")
    data = toml.loads(text) if toml else {}
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    groups = {}
    for name, items in [*project.get("optional-dependencies", {}).items(), *data.get("dependency-groups", {}).items()]:
        groups.setdefault(name, []).extend(items)
    def listed(items, seen=()):
        for item in items:
            own = isinstance(item, str) and re.match(r"([\w.-]+)\[(.*?)\]", item)
            is_own = own and canonical(own[1]) == canonical(project.get("name"))
            if isinstance(item, str) and not is_own:
                yield {"spec": item, "text": item}
                continue
            for name in map(str.strip, own[2].split(",") if is_own else [item.get("include-group", "")]):
                if name not in seen:
                    yield from listed(groups.get(name, []), (*seen, name))
    table = lambda entries: [entry for item in entries.items() for entry in from_poetry(*item)]
    group = lambda name: [*listed(groups.get(name, [])), *table(poetry.get("group", {}).get(name, {}).get("dependencies", {}))]
    needed = [*listed(project.get("dependencies", [])), *table(poetry.get("dependencies", {})), *group("test"), *group("tests"), *group("testing")]
    tools = [{**entry, "isTool": True} for entry in group("dev") + table(poetry.get("dev-dependencies", {}))]
    return [{**entry, "file": "pyproject.toml"} for entry in needed + tools]

def entries_of(read):
    entries, seen = [], set()
    for file in given["manifests"]:
        try:
            entries += from_pyproject(read(file)) if file == "pyproject.toml" else from_lines(file, read, seen)
        except Exception as error:
            if read is now:
                flaws.append({"summary": f"{file} cannot be read ({error}). Correct it.", "isNew": now(file).split() != before(file).split()})
    return entries

def installed(name):
    return next(iter(metadata.distributions(name=name, path=[".packages", *sys.path])), None)

def is_there(wanted, seen=()):
    found = installed(wanted.name)
    if not found or wanted.specifier and not wanted.specifier.contains(found.version, True):
        return False
    needs = map(Requirement, found.requires or []) if wanted.extras and wanted.name not in seen else []
    return all(
        is_there(need, (*seen, wanted.name))
        for need in needs
        if need.marker and any(need.marker.evaluate({"extra": extra}) for extra in wanted.extras)
    )

def is_for_tests(name):
    """A group for developers also holds linters and documentation tools, which no test needs."""
    modules = {name, re.sub(r"^py(thon)?-?", "", name)}
    return name.startswith("pytest") or any(re.search(rf"(?mi)^\s*(import|from) {each.replace('-', '_')}\b", tests) for each in modules)

old = {entry["spec"] for entry in entries_of(before)}
options.clear()
entries = entries_of(now)
# unittest would pass over tests that are plain functions or classes.
if given["hasPytestFiles"] or re.search(r"(?m)^(async )?def test|^class Test\w*(\(\))?:|^\s*(import|from) pytest\b", tests):
    entries.append({"spec": "pytest"})
listed = []
for entry in entries:
    is_new = "file" in entry and entry["spec"] not in old
    try:
        wanted = Requirement(entry["spec"])
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
    except Exception:
        if is_new:
            flaws.append({"summary": f"{entry['file']} lists {entry['spec']!r}, which is not a requirement. Correct it.", "isNew": True})
        continue
    found = installed(wanted.name)
    is_needed = is_new or not entry.get("isTool") or is_for_tests(canonical(wanted.name))
    listed.append({
        **entry, "name": wanted.name, "isNew": is_new, "isNeeded": is_needed, "isThere": is_there(wanted),
        "range": "@" if wanted.url else str(wanted.specifier or ""), "version": found and found.version,
    })
print(json.dumps({"listed": listed, "options": options, "flaws": flaws}))
`;

/**
 * Replaces the earlier versions with what pip has staged. pip's own --target --upgrade leaves the old version's
 * metadata, and deletes folders that several packages share. It copies, so that it can run again after a kill.
 */
export const merge = `${ownPathOnly}
home = Path(".packages").resolve()
incoming = home / ".staging/new"
found_in = lambda folder: metadata.distributions(path=[str(folder)])
names = {canonical(package.metadata["Name"]) for package in found_in(incoming)}
for old in [package for package in found_in(home) if canonical(package.metadata["Name"]) in names]:
    for path in [(home / file).resolve() for file in old.files or []]:
        if home in path.parents and path.is_file():
            path.unlink()
            if not os.listdir(path.parent):
                os.removedirs(path.parent)
shutil.copytree(incoming, home, dirs_exist_ok=True)
`;

/** Empties the staging folder, and prints why pip could not read an index, which it says only in its log. */
export const clear = String.raw`${ownPathOnly}
log = Path(".packages/.staging/log")
refusals = re.findall(r"Could not fetch URL \S+ (.*)", log.read_text("utf-8", "replace") if log.is_file() else "")
shutil.rmtree(log.parent, ignore_errors=True)
os.makedirs(log.parent / "tmp")
reasons = [re.sub(r" for url: .*| - skipping|/relay-\w+/\w+", "", reason) for reason in refusals]
print(json.dumps([reason for reason in reasons if not reason.startswith("404")]))
`;
