"""`sandbox_cases.py GUEST MODE SCRATCH CODE` runs CODE, in a sandbox unless MODE is `free`, and prints what it saw."""

import importlib
import importlib.util
import json
import os
import pathlib
import random
import shutil
import sys
import tempfile

guest, mode, scratch, code = sys.argv[1:]
sandbox = None
if mode != "free":
    spec = importlib.util.spec_from_file_location("guest", f"{guest}/__init__.py")
    sys.modules["guest"] = importlib.util.module_from_spec(spec)
    importlib.import_module("guest.stamps").SETTLING_NS = 0  # The files have only just been planted.
    module = importlib.import_module("guest.sandbox.sandbox")
    sys.dont_write_bytecode = True
    sandbox = module.Sandbox(scratch)
    if mode == "confined":
        sandbox.confine()

PATHS = ["a", "b", "new", "link", "dead", "dir", "dir/c", "dir/new", "dir/sub", "dir/sub/d", "into/c", "new/e", "empty"]


def write(path, how):
    with open(path, how) as file:
        return file.write(how)


def replace_atomically(path):
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path) or ".", delete=False, prefix="draft") as file:
        file.write("atomic")
    try:
        os.replace(file.name, path)
    finally:
        if os.path.exists(file.name):
            os.remove(file.name)


def move_file(source, target):
    if not os.path.isdir(source):
        os.rename(source, target)


OPERATIONS = [
    *(lambda path, _, how=how: write(path, how) for how in ("w", "a", "x", "r+")),
    lambda path, _: pathlib.Path(path).write_text("by pathlib"),
    lambda path, _: pathlib.Path(path).unlink(),
    lambda path, _: os.makedirs(path),
    lambda path, _: pathlib.Path(path).mkdir(exist_ok=True),
    lambda path, _: os.rmdir(path),
    lambda path, _: os.truncate(path, 1),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: replace_atomically(path),
    lambda path, other: os.symlink(os.path.abspath(other), path),
    lambda path, other: shutil.copy2(path, other),
    move_file,
]


def view():
    found = {}
    for folder, folders, files in os.walk("."):
        for path in (os.path.join(folder, name) for name in folders + files):
            found[path] = [os.path.islink(path), os.path.isfile(path) and pathlib.Path(path).read_text()]
    return sorted(found.items())


def wander(seed):
    """Each of some random operations: whether it failed, and the files as they are then."""
    choose, seen = random.Random(seed).choice, []
    for _ in range(25):
        number, paths = choose(range(len(OPERATIONS))), (choose(PATHS), choose(PATHS))
        try:
            OPERATIONS[number](*paths)
            seen.append([number, paths, "done", view()])
        except OSError:
            seen.append([number, paths, "failed", view()])
    return seen


result = {"value": None, "error": None}
try:
    exec(code)
    result["value"] = globals().get("value")
except Exception as error:
    result.update(error=type(error).__name__, excused=sandbox and sandbox.may_have_caused(error))
if sandbox:
    result.update(vars(sandbox.held_back()))
    sandbox.remove_scratch()
print(json.dumps(result))
