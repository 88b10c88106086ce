"""A slow operation sleeps. What is asserted is how many wait at once, and never how long they take."""

import contextlib
import os
import resource
import sys
import threading
import time
from importlib import import_module

import pytest
from support import REPOSITORY

from cfglint.errors import CfglintError
from cfglint.readers.defects import Defects
from cfglint.readers.folders import files_under
from cfglint.scan import batches
from cfglint.system import in_flight, stamps
from cfglint.system.walking import walk


class Disk:
    def __init__(self):
        self.waiting, self.most, self.threads = [], 0, set()

    def wait(self, result=None):
        self.threads.add(threading.current_thread())
        self.waiting.append(None)
        self.most = max(self.most, len(self.waiting))
        time.sleep(0.002)
        self.waiting.pop()
        return result


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setenv("CFGLINT_FILES_IN_FLIGHT", "8")
    monkeypatch.setattr(in_flight, "_process", in_flight._Process())
    return Disk()


def test_slow_operations_wait_together_up_to_the_cap_and_keep_their_order(disk):
    all_eight, first_calls = threading.Barrier(8), set()

    def operation(number):
        if number > 8 and threading.current_thread() not in first_calls:
            first_calls.add(threading.current_thread())
            all_eight.wait(60)
        return disk.wait(-number)

    assert in_flight.each(operation, range(89)) == [-number for number in range(89)]
    assert len(disk.threads) == 8


def test_work_that_does_not_wait_gets_no_thread(disk, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", time.thread_time)  # As on a machine with nothing else to run.
    monkeypatch.setattr(in_flight, "SLOW_SECONDS", 0.001)
    threads = in_flight.each(lambda _: sum(range(100_000)) and threading.current_thread(), range(20))
    assert set(threads) == {threading.current_thread()}


def test_a_disk_that_turns_slow_midway_gets_threads(disk):
    in_flight.each(lambda number: number < 60 or disk.wait(), range(200))
    assert disk.most > 1


def test_processes_share_the_cap(disk):
    with in_flight.shared_among(4):
        in_flight.each(disk.wait, range(40))
    assert disk.most <= 2


def test_few_descriptors_lower_the_cap(disk, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (32 if kind == resource.RLIMIT_NOFILE else -1, -1))
    in_flight.each(disk.wait, range(40))
    assert disk.most <= 2


def test_descriptors_that_are_open_already_lower_the_cap(disk, monkeypatch):
    with contextlib.ExitStack() as held:
        for _ in range(100):
            held.enter_context(open(os.devnull))
        monkeypatch.setattr(resource, "getrlimit", lambda kind: (132 if kind == resource.RLIMIT_NOFILE else -1, -1))
        in_flight.each(disk.wait, range(40))
    assert disk.most <= 2


def test_an_exception_in_a_thread_is_raised(disk):
    with pytest.raises(ZeroDivisionError):
        in_flight.each(lambda number: 1 / disk.wait(30 - number), range(40))


def test_the_work_is_done_when_no_thread_can_start(disk, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert in_flight.each(disk.wait, range(20)) == list(range(20))


@pytest.mark.parametrize("cap", ["0", "many"])
def test_a_bad_cap_is_named(scan, monkeypatch, cap):
    monkeypatch.setenv("CFGLINT_FILES_IN_FLIGHT", cap)
    with pytest.raises(CfglintError, match=f"CFGLINT_FILES_IN_FLIGHT must be a whole number above 0, not '{cap}'"):
        scan()


def test_folders_are_listed_in_flight(disk, tmp_path, monkeypatch):
    names = [f"{number:02}/a.png" for number in range(40)]
    for name in names:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: disk.wait(scandir(folder)))
    assert files_under(str(tmp_path), (".png",), Defects()) == names
    assert disk.most > 1


@pytest.mark.parametrize("kernel", [stamps.kernel, None], ids=["kernel", "python"])
def test_only_small_ordinary_files_are_read_ahead(tmp_path, monkeypatch, kernel):
    monkeypatch.setattr(stamps, "kernel", kernel)
    contents = {"empty": b"", "small": b"a\0b", "large": bytes(batches.MOST_READ_AHEAD + 1)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe")
    paths = [str(tmp_path / name) for name in [*contents, "pipe", ".", "absent"]]
    files, _, _ = batches.read_each(lambda file: file, "", paths)
    assert [file.content for file in files] == [b"", b"a\0b", None, None, None, None]
    assert [file.read(1 << 20) for file in files[:3]] == list(contents.values())
    with pytest.raises(FileNotFoundError):
        files[-1].read(1)


def test_a_list_that_was_read_is_not_visited_again_for_its_stamps(scan, tmp_path):
    files = [str(tmp_path / "a"), str(tmp_path / "b")]
    run, digest = scan(), scan().stamps("", files)
    run.map_files(lambda file: file.path, files, str)
    (tmp_path / "b").touch()
    assert run.stamps("", files) == digest != scan().stamps("", files)


@pytest.mark.install
@pytest.mark.parametrize(("name", "scale"), [("tiles", 0.1), ("voc", 0.1), ("folders", 0.02)])
def test_a_slow_disk_changes_no_report_and_gets_one_trip_a_file_under_the_cap(name, scale, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    monkeypatch.setenv("CFGLINT", f"{sys.executable} -m cfglint --jobs 2")
    monkeypatch.setenv("CFGLINT_FILES_IN_FLIGHT", "12")
    slow_disk, project = import_module("races.slow_disk"), tmp_path / name
    import_module("make_data").make(name, project, scale)
    files = len(list(slow_disk.slowed_files(project)))
    for visit in slow_disk.SlowDisk(tmp_path).first_and_cached(sys.executable, project):
        assert 2 < visit.most_in_flight <= 12
        assert files <= visit.trips < 1.1 * files + 3 * sum(map(os.path.isdir, project.rglob("*")))


def test_a_walk_is_the_standard_librarys(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/file").touch()
    for name, target in {"to a folder": "a", "to a file": "a/b/file", "dead": "absent", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    errors = []
    assert list(walk(str(tmp_path))) == list(os.walk(tmp_path))
    assert list(walk(str(tmp_path / "absent"), errors.append)) == []
    assert list(map(type, errors)) == [FileNotFoundError]
