"""Past each limit in docs/performance.md, cfglint refuses clearly, within a cap on memory and processor time."""

import os
import resource
import struct
import sys
import zlib
from pathlib import Path

import pytest
from oracle import Oracle

MEMORY_CAP, SECONDS_CAP = 1 << 30, 20


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))


def sparse(size):
    return lambda file: (file.touch(), os.truncate(file, size + 1))


def text(*parts):
    return lambda file: file.write_text("".join(part * times for part, times in parts))


def huge_png(file):
    header = b"IHDR" + struct.pack(">II5B", 60_000, 60_000, 8, 0, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(bytes(1 << 20)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(10))
ALIASES += "metainfo: {classes: [*a10]}\ndata_list: [{img_path: a.jpg, gt_label: *a10}]"
COCO, XML, MASK = ("a.json", ["coco", "a.json"]), ("a.xml", ["voc", "."]), ("a.png", ["masks", "."])
SPLIT, LIST = ("a.txt", ["voc", "a.txt", {"xml_folder": "."}]), ("a.txt", ["label_list", "a.txt"])
CVAT = ("a.xml", ["cvat", "a.xml"])
CASES = {
    "JSON size": (*COCO, sparse(32 << 30), "over the limit of 32,768 MB"),
    "JSON record": (*COCO, text(('{"images": [{"id": "', 1), ("x", 65 << 20)), "over the limit of 64 MB"),
    "JSON nesting": (*COCO, text(('{"info": ', 1), ("[", 10**6)), "deeper than the limit of 500 levels"),
    "JSON pipe": (*COCO, os.mkfifo, "no ordinary file"),
    "XML size": (*XML, sparse(16 << 20), "over the limit of 16 MB"),
    "XML nesting": (*XML, text(("<a>", 10**6)), "deeper than the limit of 10,000 levels"),
    "XML entities": (*XML, text((f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', 1)), "refers to another"),
    "XML expansion": (
        *XML,
        text(('<!DOCTYPE a [<!ENTITY e "', 1), ("x", 10**5), ('">]><a>', 1), ("&e;", 10**5), ("</a>", 1)),
        "could expand past 16 MB",
    ),
    "data list nesting": ("a.json", ["data_list", "a.json"], text(("[", 10**6)), "recursion"),
    "YAML aliases": ("a.yaml", ["data_list", "a.yaml"], text((ALIASES, 1)), "which is no whole number"),
    "split size": (*SPLIT, sparse(8 << 30), "over the limit of 8,192 MB"),
    "list size": (*LIST, sparse(8 << 30), "over the limit of 8,192 MB"),
    "DOTA size": ("a.txt", ["dota", "."], sparse(32 << 20), "over the limit of 32 MB"),
    "DOTA lines": ("a.txt", ["dota", "."], text(("\n", 500_001)), "over the limit of 500,000 lines"),
    "CVAT entities": (*CVAT, text((f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', 1)), "XML entity 'e0'"),
    "mask size": (*MASK, sparse(1 << 30), "over the limit of 1,024 MB"),
    "mask pixels": (*MASK, huge_png, "over 178,956,970 pixels"),
}


@pytest.fixture(scope="module")
def capped():
    with Oracle(sys.executable, Path(__file__).with_name("capped_reading.py")) as process:
        yield process


@pytest.mark.sweep
@pytest.mark.parametrize("case", CASES)
def test_data(capped, tmp_path, monkeypatch, case):
    name, (reader, path, *options), write, words = CASES[case]
    monkeypatch.chdir(tmp_path)
    write(tmp_path / name)
    caps = {"memory": MEMORY_CAP, "seconds": SECONDS_CAP}
    defects = capped.ask("defects", reader=reader, path=path, options=dict(*options), **caps)
    (tmp_path / name).unlink()
    assert words in defects


def test_a_file_that_is_larger_than_memory(cli, project):
    sparse(3 << 30)(project / "list.txt")
    done = cli("data", "list.txt", "--num-classes", "3", preexec_fn=cap, timeout=120)
    (project / "list.txt").unlink()
    assert (done.returncode, done.stderr) == (2, "cfglint: there is too little memory to read list.txt\n")


def refusal(cli, *arguments):
    (finding,) = cli(*arguments, "--no-data", "--format", "json", preexec_fn=cap, timeout=120).json["findings"]
    return finding["message"]


@pytest.mark.slow
def test_base_depth(cli, project):
    for depth in range(101):
        (project / f"deep{depth}.py").write_text(f"_base_ = './deep{depth + 1}.py'")
    assert "limit of 100 files" in refusal(cli, "deep0.py")


@pytest.mark.slow
def test_running_time(cli, project):
    (project / "endless.py").write_text("while True: pass")
    assert "still running after 0.5 s" in refusal(cli, "endless.py", "--config-timeout", "0.5")
