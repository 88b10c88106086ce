"""A sandboxed process sees what a free one would, and leaves every file as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from dryrun.jobs import statuses, why_skipped, with_hook
from support import REPOSITORY, only

ASK_FOR_LANDLOCK = "import ctypes; exit(ctypes.CDLL(None).syscall(444, None, ctypes.c_long(0), 1) < 3)"
needs_landlock = pytest.mark.skipif(
    sys.platform != "linux" or subprocess.call([sys.executable, "-c", ASK_FOR_LANDLOCK]), reason="no Landlock"
)


def plant(folder):
    for name in ("a", "b", "dir/c", "dir/sub/d"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "empty").mkdir()
    os.mkfifo(folder / "dir/sub/pipe")
    for name, target in {"link": "a", "dead": "nowhere", "into": "dir"}.items():
        (folder / name).symlink_to(target)


def snapshot(folder):
    statuses = {path: path.lstat() for path in [folder, *folder.rglob("*")]}
    return {path: (status.st_size, status.st_ctime_ns, status.st_mode) for path, status in statuses.items()}


@pytest.fixture
def run(tmp_path_factory):
    def run_code(mode, code, python=sys.executable, trees=("",)):
        folder, scratch = tmp_path_factory.mktemp("files").resolve(), tmp_path_factory.mktemp("scratch")
        for tree in trees:
            plant(folder / tree)
        before = snapshot(folder)
        script = Path(__file__).with_name("sandbox_cases.py")
        command = [python, script, REPOSITORY / "cfglint/guest", mode, scratch, code]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if mode != "free":
            assert snapshot(folder) == before
            assert not scratch.exists()
        return json.loads(done.stdout.replace(f"{folder}/", ""))

    return run_code


def random_changes_agree(run, mode, python):
    code = "value = []\nfor seed in range(20):\n    os.chdir(str(seed)); value += wander(seed); os.chdir('..')"
    free, boxed = (run(how, code, python, list(map(str, range(20)))) for how in ("free", mode))
    assert free["error"] is boxed["error"] is None
    assert sum(step[2] == "done" for step in free["value"]) > 150
    for real, seen in zip(free["value"], boxed["value"]):
        assert seen[:3] == real[:3]
        assert dict(seen[3]) == dict(real[3]), real[:3]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["overlay", pytest.param("confined", marks=needs_landlock)])
def test_random_changes_look_the_same_and_reach_no_file(run, mode):
    random_changes_agree(run, mode, sys.executable)


def test_the_same_holds_on_python_3_10(run, mm2):
    random_changes_agree(run, "confined", mm2)


@pytest.mark.parametrize(
    ("code", "value", "files"),
    [
        ("os.chmod('a', 0); os.utime('dir', (0, 0)); os.fchmod(os.open('b', 0), 0)", None, ["a", "b", "dir"]),
        ("os.link('a', 'hard'); write('hard', 'a'); value = open('hard').read()", "aa", ["hard"]),
        ("os.symlink(os.path.abspath('a'), scratch + '/s'); write(scratch + '/s', 'w')", None, ["a"]),
        ("os.unlink('c', dir_fd=os.open('dir', 0)); value = os.listdir('dir')", ["sub"], ["dir/c"]),
        ("os.mkdir('out'); os.chdir('out'); write('x', 'w'); value = open('../a').read()", "a", ["out"]),
        ("os.fork() or (write('a', 'w'), os._exit(0)); os.wait(); value = open('a').read()", "w", ["a"]),
        ("import gzip; gzip.open('z', 'wt').write('t'); value = gzip.open('z', 'rt').read()", "t", ["z"]),
        ("import tarfile; tarfile.open('a', 'w').close()", None, ["a"]),
        ("import logging; logging.FileHandler('a', 'w')", None, ["a"]),
        ("import sqlite3; sqlite3.connect('db').execute('create table t(x)')", None, ["db"]),
        ("import numpy; numpy.ones(2).tofile('a'); value = numpy.fromfile('a').tolist()", [1, 1], ["a"]),
        ("write('dir/sub/pipe', 'w')", None, ["dir/sub/pipe"]),
        ("import multiprocessing as m; m.get_context('fork').Pool(1).map(os.remove, ['a'])", None, ["a"]),
        ("write(os.devnull, 'w'); write('/dev/stderr', 'w')", None, []),
    ],
)
def test_other_ways_to_change_a_file(run, code, value, files):
    result = run("overlay", code)
    assert (result["error"], result["value"], result["files"]) == (None, value, files)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("mode", "code", "is_excused"),
    [
        ("overlay", "open('absent/file', 'w')", False),
        ("overlay", "write('new', 'w'); open('dir/new')", False),
        ("overlay", "write('new', 'w'); 1 / 0", False),
        ("overlay", "os.rename('dir', 'moved')", True),
        ("overlay", "os.mkdir('out'); import io; io.FileIO('out/file', 'w')", True),
        ("overlay", "import subprocess; subprocess.run(['rm', 'a'], check=True)", True),
        pytest.param("confined", "import io; io.FileIO('a', 'w')", True, marks=needs_landlock),
        pytest.param("confined", "os.system('mkdir out'); write('out/x', 'w')", True, marks=needs_landlock),
        ("overlay", "os.mkdir('cache'); import numpy; numpy.loadtxt('cache/absent.txt')", False),
        pytest.param("confined", "os.system('true'); open('absent')", False, marks=needs_landlock),
    ],
)
def test_the_job_is_blamed_only_for_its_own_errors(run, mode, code, is_excused):
    result = run(mode, code)
    assert (result["error"] is not None, result["excused"]) == (True, is_excused)


@pytest.mark.parametrize(
    ("mode", "listed"), [("overlay", "withheld"), pytest.param("confined", "started", marks=needs_landlock)]
)
def test_a_program_changes_nothing_either(run, mode, listed):
    assert run(mode, "os.system('rm -r dir a; echo > b')")[listed] == ["rm"]


@needs_landlock
def test_a_program_that_may_do_more_than_write_is_not_run(run):
    assert run("confined", "os.system('cp a c 2>&1 && sleep 60'); os.system('git push')")["withheld"] == [
        "git",
        "sleep",
    ]


def test_a_dry_run_lists_the_writes_of_compiled_libraries_and_makes_none(dry_run, project):
    for name in ("mine.png", "mine.pth", "mine.txt"):
        Path(name).write_text("mine")
    body = (
        "import cv2, numpy, shutil; image = numpy.ones((2, 2, 3), 'uint8'); cv2.imwrite('mine.png', image); "
        "assert cv2.imread('mine.png').shape == image.shape; torch.save(1, 'mine.pth'); "
        "assert torch.load('mine.pth') == 1; os.path.exists('mine.txt') and os.remove('mine.txt'); "
        "open('work_dirs/config/own.log', 'a').write('step'); open('/dev/stdout', 'w').write('step'); "
        "torch.jit.save(torch.jit.script(torch.nn.Linear(1, 1)), 'work_dirs/config/model.pt')"
    )
    report = dry_run(*with_hook(body))
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "its changes to mine.png, mine.pth and mine.txt were kept from the disk" in report.dry_runs[0].notes
    assert {path.read_text() for path in project.glob("mine.*")} == {"mine"}
    assert not list(project.rglob("__pycache__")) and not Path("work_dirs").exists()


def test_a_write_that_is_refused_leaves_the_check_incomplete_and_a_wrong_one_fails_it(dry_run):
    report = dry_run(*with_hook("os.rename('sample_configs', 'moved')"))
    assert (report.exit_code, report.findings) == (2, [])
    assert "doesn't move a folder: 'sample_configs'" in why_skipped(report)
    assert "No such file or directory: 'absent/log'" in only(dry_run(*with_hook("open('absent/log', 'w')"))).summary


def test_a_work_directory_that_exists_is_read_and_left_as_it_was(dry_run):
    Path("work").mkdir()
    Path("work/config.py").write_text("an earlier run's")
    Path("work/weights.txt").write_text("1")
    config, files = with_hook("open(runner.work_dir + '/weights.txt')")
    before = snapshot(Path("work"))
    report = dry_run(config + "work_dir = 'work'\n", files)
    assert (report.findings, statuses(report), snapshot(Path("work"))) == ([], ["passed"], before)
