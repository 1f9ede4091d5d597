// Each drops the workspace from the path first, where a model's random.py would stand in for the real one.

/** Prints, one a line, those of its arguments that are not installed. */
export const findMissing = `
import sys
del sys.path[0]
import re
from importlib import metadata, util

def is_there(text):
    if text in getattr(sys, "stdlib_module_names", ()) and util.find_spec(text):
        return True
    try:
        if re.fullmatch(r"[\\w.-]+", text):
            return bool(metadata.version(text))
        from pip._vendor.packaging.requirements import Requirement
        wanted = Requirement(text)
        needs = map(Requirement, metadata.requires(wanted.name) or []) if wanted.extras else []
        return not wanted.url and wanted.specifier.contains(metadata.version(wanted.name), True) and all(
            is_there(str(need).split(";")[0].strip())
            for need in needs
            if need.marker and any(need.marker.evaluate({"extra": extra}) for extra in wanted.extras)
        )
    except Exception:
        return False

for text in sys.argv[1:]:
    if not is_there(text):
        print(text)
`;

/**
 * Moves the packages of one folder into another, in place of their earlier versions. pip's own --target --upgrade
 * leaves the old version's metadata, and wipes a folder that several packages share, such as google/.
 */
export const mergePackages = `
import sys
del sys.path[0]
import os, re
from importlib import metadata
from pathlib import Path

incoming, home = (Path(path).resolve() for path in sys.argv[1:])
found_in = lambda folder: metadata.distributions(path=[str(folder)])
name_of = lambda package: re.sub(r"[-_.]+", "-", package.metadata["Name"] or "").lower()
names = set(map(name_of, found_in(incoming)))
for old in [package for package in found_in(home) if name_of(package) in names]:
    for path in [(home / file).resolve() for file in old.files or []]:
        if home in path.parents and path.is_file():
            path.unlink()
            if not os.listdir(path.parent):
                os.removedirs(path.parent)
for path in [path for path in incoming.rglob("*") if path.is_file()]:
    target = home / path.relative_to(incoming)
    target.parent.mkdir(parents=True, exist_ok=True)
    path.replace(target)
`;
