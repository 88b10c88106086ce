"""All that a process takes from outside is recorded, so that a change to any of it ends a remembered pass."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY

from cfglint.dryrun import surroundings
from cfglint.dryrun.ledger import ledger_of, renamed
from cfglint.guest import wire
from cfglint.options import Options

FOREVER = 2**62
PLANTED = ["a", "b", "early/other.py", "late/mine.py", "late/space/x.py", "folder/a", "named.bin", "h5py/__init__.py"]
FILES = {
    **dict.fromkeys(PLANTED, ""),
    "late/names.py": "TABLE = 'named.bin'",
    "h5py/h5f.py": "def open(name): pass",
}
# What the job does, a change that it would notice, and one that it wouldn't.
CASES = {
    "read": ("open('a').read()", "echo new >a", "echo new >b"),
    "same times": ("open('a').read()", "sleep 0.02; touch -r a b; touch -r b a", ""),
    "size": ("os.path.getsize('a')", "echo new >a", "touch c"),
    "absent": ("os.path.exists('c')", "touch c", "touch d"),
    "dead link": ("os.makedirs('c/d')", "ln -s gone c", "ln -s gone d"),
    "not opened": ("with suppress(OSError): open('folder/c')", "touch folder/c", "touch folder/d"),
    "folder": ("os.path.isdir('folder')", "rm -r folder; touch folder", "touch folder/b"),
    "written into": ("open('folder/log', 'w').close()", "rm -r folder", "touch folder/log"),
    "own file": ("open('a', 'w').close(); open('a').read(); open('b').read()", "rm b", "echo new >a"),
    "moved": ("os.rename('a', 'c'); open('c').read()", "echo new >a", "echo new >b"),
    "link": ("os.path.realpath('link')", "ln -sfn late link", "touch folder/b"),
    "listed": ("os.listdir('folder')", "touch folder/b", "mkdir folder/__pycache__"),
    "listed file": ("os.listdir('folder')", "echo new >folder/a", "echo new >a"),
    "listed module path": ("os.listdir('late')", "touch late/notes.txt", ""),
    "imported": ("import mine", "echo '# new' >late/mine.py", "echo '# new' >early/other.py"),
    "shadowed": ("import mine", "touch early/mine.py", "touch early/slurm-1.out early/unrelated.py"),
    "not imported": ("with suppress(ImportError): import extra", "touch late/extra.abi3.so", "touch late/more.py"),
    "namespace": ("import space.x", "touch late/space/__init__.py", "touch late/space/y.py"),
    "installed": ("import mine", "mkdir late/new-1.0.dist-info", ""),
    "new module path": ("sys.path[:0] = [os.path.abspath('new')]; import mine; keep = sys.path[:1]", "mkdir new", ""),
    "run": ("runpy.run_path('early/other.py')", "echo '# new' >early/other.py", ""),
    "named in code": ("import names", "echo new >named.bin", ""),
    "named in config": ("saw_config(inputs, dict(data_root='folder', steps=[dict(table='a')]))", "rm folder/a", "rm b"),
    "compiled reader": ("sys.path[:0] = [os.getcwd()]; import h5py.h5f; h5py.h5f.open(b'a')", "echo new >a", "rm b"),
    "held": ("held = posix.open('a', os.O_RDONLY)", "echo new >a", "rm b"),
    "forked": ("child = Process(target=open, args=['a']); child.start(); child.join()", "echo new >a", "rm b"),
}
JOB = """
import importlib.util, json, multiprocessing, os, posix, runpy, subprocess, sys
from contextlib import suppress

spec = importlib.util.spec_from_file_location("guest", sys.argv[1])
sys.modules["guest"] = importlib.util.module_from_spec(spec)
importlib.import_module("guest.stamps").SETTLING_NS = int(sys.argv[3])
from guest.sandbox.sandbox import Sandbox
from guest.sandbox.watching import saw_config
from guest.wire import encode

sandbox, Process = Sandbox(sys.argv[2]), multiprocessing.get_context("fork").Process
inputs, path, modules, keep = sandbox.inputs, list(sys.path), set(sys.modules), []
for folder, code in json.load(sys.stdin):
    os.chdir(folder)
    sys.path[:] = [os.path.abspath("early"), os.path.abspath("late"), *path]
    exec(code)
    for name in {"mine", "space", "space.x"} & set(sys.modules):
        del sys.modules[name]
sys.path += keep
sys.stdout.buffer.write(encode(inputs.used()))
"""


def used_by(root, steps, settling_ns=0):
    """What a process uses that runs each piece of code in its folder."""
    (root / "scratch").mkdir()
    command = [sys.executable, "-c", JOB, REPOSITORY / "cfglint/guest/__init__.py", root / "scratch", str(settling_ns)]
    return wire.decode(subprocess.run(command, input=wire.encode(steps), stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """The folder that holds one for each case, and what the cases used."""
    root = tmp_path_factory.mktemp("cases").resolve()
    for case in CASES:
        for name, text in FILES.items():
            (root / case / name).parent.mkdir(parents=True, exist_ok=True)
            (root / case / name).write_text(text)
        (root / case / "link").symlink_to("folder")
    for folder, _, _ in os.walk(root):
        os.utime(folder, (0, 0))  # Any change then shows, however coarse the clock.
    return root, used_by(root, [[str(root / case), code] for case, (code, _, _) in CASES.items()])


@pytest.mark.parametrize("case", CASES)
def test_a_ledger_holds_until_something_that_was_used_changes(cases, case):
    (root, used), (_, noticed, unnoticed) = cases, CASES[case]
    assert used.is_whole
    own = renamed(used, lambda path: path if f"{path}/".startswith(f"{root / case}/") else None)
    ledger = wire.decode(wire.encode(ledger_of(own, FOREVER)))
    subprocess.check_call(unnoticed, shell=True, cwd=root / case)
    assert ledger.holds()
    subprocess.check_call(noticed, shell=True, cwd=root / case)
    assert not ledger.holds()


def test_there_is_no_ledger_of_a_file_that_changed_during_the_run(tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("a", "folder/a"):
        (tmp_path / name).touch()
    used = used_by(tmp_path, [[str(tmp_path), "open('a').read(); os.listdir('folder')"]])
    assert ledger_of(used, FOREVER)
    assert not ledger_of(used, (tmp_path / "folder/a").stat().st_ctime_ns - 1)
    (tmp_path / "a").write_text("new")
    assert not ledger_of(used, FOREVER)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("code", "is_whole"),
    [
        ("sandbox._programs.are_confined = True; subprocess.call(['cat', os.devnull])", False),
        ("sandbox._programs.are_confined = True; subprocess.call('true')", True),
        ("child = multiprocessing.get_context('spawn').Process(target=int); child.start(); child.join()", False),
        ("import time; time.sleep(0.02); posix.open('late.txt', os.O_CREAT); open('late.txt')", False),
    ],
)
def test_the_record_says_when_it_may_lack_something(tmp_path, code, is_whole):
    assert used_by(tmp_path, [[str(tmp_path), code]]).is_whole == is_whole


def test_a_young_file_is_read_only_once_a_further_change_would_show(tmp_path):
    (tmp_path / "a").touch()
    code = "import time; open('a'); assert time.time_ns() - posix.stat('a').st_ctime_ns >= 3e8"
    assert str(tmp_path / "a") in used_by(tmp_path, [[str(tmp_path), code]], 300_000_000).files


def test_a_variable_counts_if_it_was_read_or_steers_a_library(tmp_path, monkeypatch):
    library = Path(tmp_path, "site-packages/library.py")
    library.parent.mkdir()
    library.write_text(
        "import os\nos.environ.copy(), os.getenv('ITS_OWN'), os.getenv('TERM'), os.getenv('SLURM_JOB_ID')"
    )
    names = [
        "MINE",
        "SLURM_TMPDIR",
        "ITS_OWN",
        "TERM",
        "SLURM_JOB_ID",
        "SLURM_PROCID",
        "OMP_SCHEDULE",
        "CUDA_VISIBLE_DEVICES",
        "UNREAD",
    ]
    for name in names:
        monkeypatch.setenv(name, "static")
    code = f"runpy.run_path('{library}'); 'MINE' in os.environ; os.environ['SLURM_PROCID']"
    code += "; os.path.expandvars('$SLURM_TMPDIR/data')"
    used = used_by(tmp_path, [[str(tmp_path), code]])

    def counted(reads_all=used.reads_every_variable, **options):
        values = dict(surroundings.variables(used.variables, reads_all, Options(**options)))
        return [name for name in names if name in values]

    assert counted() == ["MINE", "SLURM_TMPDIR", "ITS_OWN", "SLURM_PROCID", "OMP_SCHEDULE", "CUDA_VISIBLE_DEVICES"]
    assert counted(queued_as=["--gpus=1"]) == ["MINE", "ITS_OWN", "OMP_SCHEDULE"]
    assert counted(reads_all=True) == [*counted(), "UNREAD"]
