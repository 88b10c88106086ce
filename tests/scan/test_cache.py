import errno
import importlib
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import REPOSITORY

from cfglint.model.facts import Facts
from cfglint.model.sources import CocoSource, LabelListSource
from cfglint.readers.coco import reader as coco
from cfglint.readers.scanning import Failure, File
from cfglint.scan.packing import pack, unpack
from cfglint.system import stamps, store
from cfglint.system.store import Store

reads = []


def text_of(file):
    reads.append(file.path)
    try:
        return file.read(1000).decode()
    except FileNotFoundError:
        return "absent"


def failing(file):
    reads.append(file.path)
    return Failure.of(OSError(errno.EIO, os.strerror(errno.EIO)))


def of_one_file(source, scanner):
    return Facts(images=[text_of(File(source.path))])


def with_listed_file(source, scanner):
    return Facts(images=scanner.map_files(text_of, [Path(source.path).read_text()], str))


@pytest.fixture
def files(tmp_path):
    reads.clear()
    for number in range(40):
        (tmp_path / f"{number}.txt").write_text(f"{number:02}")
    return [str(tmp_path / f"{number}.txt") for number in range(40)]


def rewrite(file, text):
    """Keep the size, the inode and the modification time. Only the change time moves, by a tick of the clock."""
    before = os.stat(file)
    while os.stat(file).st_ctime_ns == before.st_ctime_ns:
        Path(file).write_text(text)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("kernel", [stamps.kernel, None], ids=["kernel", "python"])
def test_only_the_batch_of_a_changed_file_is_read_again(scan, settled, files, monkeypatch, kernel):
    monkeypatch.setattr(stamps, "kernel", kernel)
    first = scan().map_files(text_of, files, str)
    assert scan().map_files(text_of, files, str) == first == [f"{number:02}" for number in range(40)]
    assert reads == files
    rewrite(files[-1], "xx")
    assert scan().map_files(text_of, files, str) == [*first[:-1], "xx"]
    assert reads[40:] == files[-4:]


def test_a_file_that_goes_or_comes_is_seen(scan, settled, files):
    scan().map_files(text_of, files, str)
    os.rename(files[0], files[0] + ".away")
    assert scan().map_files(text_of, files, str)[0] == "absent"
    os.symlink(files[1], files[0])
    assert scan().map_files(text_of, files, str)[0] == "01"


def test_kernel_and_python_stamp_alike(files, tmp_path, monkeypatch):
    names = ["0.txt", files[1], "absent", "0.txt/under a file", ".", "\udcff"]
    digest = stamps.Survey(str(tmp_path), names).digest
    monkeypatch.setattr(stamps, "kernel", None)
    assert stamps.Survey(str(tmp_path), names).digest == digest


def test_a_file_that_could_still_change_within_its_clock_tick_is_not_cached(scan, files, cache, monkeypatch):
    monkeypatch.setattr(store, "SETTLING_NS", 3600 * 10**9)
    monkeypatch.setattr(coco, "read", of_one_file)
    scan().map_files(text_of, files, str)
    scan().facts(CocoSource(files[0]))
    assert not cache.exists()


@pytest.mark.parametrize("read_one", [failing, lambda file: text_of(file)], ids=["an error", "a nameless reader"])
def test_what_may_differ_next_time_is_not_cached(scan, settled, files, read_one):
    assert scan().map_files(read_one, files, str) == scan().map_files(read_one, files, str)
    assert reads == files * 2


def test_a_change_to_a_readers_code_is_seen(scan, settled, files, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_reader.py").write_text("from own_helper import ANSWER\ndef read(file): return ANSWER")
    for answer in (1, 2):
        (tmp_path / "own_helper.py").write_text(f"ANSWER = {answer}")
        importlib.invalidate_caches()
        assert scan().map_files(importlib.import_module("own_reader").read, files[:1], int) == [answer]
        del sys.modules["own_reader"], sys.modules["own_helper"]


def test_facts_are_cached_until_their_file_changes(scan, settled, files, monkeypatch):
    monkeypatch.setattr(coco, "read", of_one_file)
    source = CocoSource(files[0])
    assert scan().facts(source).images == scan().facts(source).images == ["00"]
    assert len(reads) == 1
    rewrite(files[0], "xx")
    assert scan().facts(source).images == ["xx"]


def test_a_reader_of_many_files_need_declare_none(scan, settled, files, monkeypatch):
    monkeypatch.setattr(coco, "read", with_listed_file)
    Path(files[0]).write_text(files[1])
    assert scan().facts(CocoSource(files[0])).images == ["01"]
    rewrite(files[1], "xx")
    assert scan().facts(CocoSource(files[0])).images == ["xx"]


def test_cached_facts_equal_fresh_ones(scan, settled, tmp_path, cache):
    text = (REPOSITORY / "sample_configs/data/coco/train.json").read_text()
    (tmp_path / "a.json").write_text(text.replace('"bbox"', '"box"', 1))
    source = CocoSource(str(tmp_path / "a.json"))
    fresh = scan().facts(source)
    (entry,) = cache.iterdir()
    written = entry.stat().st_ino
    cached = scan().facts(source)
    assert fresh.defects and entry.stat().st_ino == written
    assert repr(cached) == repr(fresh)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-3] + b"7" + data[-2:], lambda data: data + b"\n"],
    ids=["emptied", "truncated", "altered", "extended"],
)
def test_a_damaged_cache_changes_no_result(scan, settled, files, cache, damage):
    expected = scan().map_files(text_of, files, str)
    for entry in cache.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert scan().map_files(text_of, files, str) == expected


def test_an_entry_under_another_key_is_refused(cache):
    Store().put("one", b"1")
    (cache / "one").rename(cache / "two")
    assert Store().get("two") is None


def test_a_cache_that_cant_be_written_changes_no_result(scan, settled, files, cache):
    cache.parent.write_text("a file, so that not even root can write under it")
    assert scan().map_files(text_of, files[:2], str) == ["00", "01"]


def test_a_full_disk_keeps_the_old_entry_and_leaves_no_draft(cache):
    Store().put("key", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        Store().put("key", bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (Store().get("key"), os.listdir(cache)) == (b"old", ["key"])


def test_the_least_recently_used_entries_go_first(cache, monkeypatch):
    monkeypatch.setenv("CFGLINT_CACHE_LIMIT_MB", "1")
    for days, key in enumerate(["newer", "older", "oldest", "draft-abandoned"], 1):
        Store().put(key, bytes(400_000))
        os.utime(cache / key, (time.time() - days * 86400,) * 2)
    Store().put("too-large", bytes(1_000_001))
    Store().get("oldest")
    Store().trim()
    assert sorted(os.listdir(cache)) == ["newer", "oldest"]


def test_the_command_shows_and_clears_only_cfglints_entries(cli, cache):
    Store().put("key", bytes(300_000))
    (cache.parent / "notes.txt").write_text("the user's")
    assert cli("cache").stdout == f"{cache.parent}: 1 entry, 0.3 MB of at most 2,000 MB\n"
    assert cli("cache", "clear").stdout == f"{cache.parent}: removed 1 entry, 0.3 MB\n"
    assert [path.name for path in cache.parent.rglob("*") if path.is_file()] == ["notes.txt"]
    refused = cli("cache", env={"CFGLINT_CACHE_LIMIT_MB": "2G"})
    assert (refused.returncode, "whole number of megabytes" in refused.stderr) == (2, True)


def test_a_name_that_is_not_utf8_is_read_afresh(scan, settled, tmp_path):
    (tmp_path / "list.txt").write_bytes(b"caf\xe9.jpg 0\n")
    source = LabelListSource(str(tmp_path / "list.txt"))
    assert scan().facts(source).images == scan().facts(source).images == ["caf\udce9.jpg"]


@pytest.mark.parametrize("run", ["first", "cached"])
def test_facts_and_images_are_read_only(scan, settled, run):
    source = CocoSource(str(REPOSITORY / "sample_configs/data/coco/train.json"))
    if run == "cached":
        scan().facts(source)
    facts = scan().facts(source)
    (images,) = scan().compared_images([(facts, str(REPOSITORY / "sample_configs/data/coco/images"))])
    for record, field in (facts, "boxes"), (facts, "image_ids"), (images, "sizes"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(record, field)[0] = 0
        with pytest.raises(AttributeError):
            setattr(record, field, None)


def test_packing_keeps_values_and_arrays():
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4), np.float32), np.array([True])]
    plain = ["é\n\0", 2**63, float("inf"), None, {"key": [True]}]
    restored_arrays, restored_plain = unpack(pack([arrays, plain]))
    assert (repr(restored_arrays), restored_plain) == (repr(arrays), plain)
    with pytest.raises(TypeError, match="plain values or arrays"):
        pack(np.array([object()]))


def test_the_cache_serves_every_folder_that_leads_to_the_same_files(scan, settled, files, tmp_path, monkeypatch):
    for folder in ("first", "second", "other/data"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "first/data").symlink_to(tmp_path)
    (tmp_path / "second/data").symlink_to(tmp_path)
    (tmp_path / "other/data/0.txt").write_text("xx")
    for folder, text in ("first", "00"), ("other", "xx"), ("second", "00"):
        monkeypatch.chdir(tmp_path / folder)
        assert scan().map_files(text_of, ["data/0.txt"], str) + scan().map_files(text_of, files[1:2], str) == [
            text,
            "01",
        ]
    assert reads == ["data/0.txt", files[1], "data/0.txt"]


def test_an_abandoned_job_array_is_removed(cache):
    old, queued = (cache.parent / store.ARRAYS / name for name in ("old", "queued"))
    for folder in (old / "logs", queued):
        folder.mkdir(parents=True)
    os.utime(old, (0, 0))
    Store().put("entry", b"")
    Store().trim()
    assert (old.exists(), queued.exists()) == (False, True)
