import os
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfglint.model.sources import LabelListSource
from cfglint.readers.defects import Defects
from cfglint.readers.lines import indexed, read_lines
from cfglint.readers.lists import label_list
from cfglint.system.names import Names, part
from cfglint.system.optional import kernel

needs_kernel = pytest.mark.skipif(kernel is None, reason="the C kernel is not built")
NAMES = ["a.jpg", "b", "cats/a b.JPEG", "0/é猫.png", "a long folder/with a long name.jpg", "n01/n01_1.JPEG"]
ODDITIES = [
    *(bytes([byte]) for byte in b"a1 \n\r\t-_.\x1c\0\xff"),
    b"",
    *(mark.encode() for mark in "é\xa0\ufeff\u3000٣"),
]


def plain(facts):
    arrays = {name: getattr(facts, name).tolist() for name in ("sample", "value", "ids")}
    return {**vars(facts), **arrays, "images": list(facts.images)}


def fuzz(rounds, folder):
    """The kernel declines a list, or reads what Python does. Returns how many it served."""
    rng, served, file = random.Random(0), 0, os.path.join(folder, "fuzzed.txt")
    for _ in range(rounds):
        end = rng.choice(["\n", "\r\n"])
        lines = [f"{rng.choice(NAMES)} {rng.randrange(10 ** rng.randrange(10))}" for _ in range(rng.randrange(1, 5))]
        data, edits = bytearray((end.join(lines) + rng.choice([end, ""])).encode()), rng.randrange(3)
        for _ in range(edits):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randrange(2)] = rng.choice(ODDITIES)
        with open(file, "wb") as stream:
            stream.write(data)
        quick, defects = label_list._read_plain(file), Defects()
        if quick:
            careful = label_list._read_labelled(read_lines(file, defects), file, defects)
            assert plain(quick) == plain(careful), bytes(data)
            served += 1
        else:
            assert edits, bytes(data)
        os.unlink(file)
    return served


@needs_kernel
def test_the_kernel_reads_a_list_as_python_does(tmp_path):
    assert 500 < fuzz(1500, tmp_path) < 1500


@pytest.mark.parametrize(("last", "may_repeat"), [("new.jpg 7", False), ("0/0.jpg 7", True), ("new.jpg\t7", False)])
def test_a_list_of_many_blocks(scan, tmp_path, last, may_repeat):
    names = [f"{at % 7}/{at}.jpg" for at in range(20_000)]
    (tmp_path / "list.txt").write_text("".join(f"{name} {name[0]}\n" for name in names) + last)
    facts = scan().facts(LabelListSource(str(tmp_path / "list.txt")))
    assert list(facts.images) == [*names, last[:-2]]
    assert [facts.values[at] for at in facts.value] == [*(at % 7 for at in range(20_000)), 7]
    assert facts.may_repeat is may_repeat


@needs_kernel
@given(st.lists(st.text("aé猫", max_size=3), max_size=5), st.data())
def test_names_behave_as_their_list(texts, data):
    texts = [f"a{text}.jpg" for text in texts]
    text, ends, _ = kernel.split_labels("".join(f"{name} 0\n" for name in texts).encode(), 0)
    names = Names(bytearray(text), memoryview(bytes(8) + ends).cast("q"))
    cut = data.draw(st.slices(len(texts) + 1))
    assert (list(names), names[cut]) == (texts, texts[cut])
    assert [names[at] for at in range(-len(texts), len(texts))] == texts * 2
    with pytest.raises(IndexError):
        names[len(texts)]


@pytest.mark.parametrize("labels", [[], [0], [5, 0, 5, 2], [3, -1, 3], [2**40, 1]])
def test_labels_become_rows(labels):
    values, value = indexed(labels)
    assert values == sorted(set(labels))
    assert [values[at] for at in value] == labels


def test_a_part_is_pickled_without_the_other_names(scan, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"{at}.jpg 0\n" for at in range(5000)))
    pickled = pickle.dumps(part(scan().facts(LabelListSource(str(tmp_path / "list.txt"))).images, 70, 72))
    assert list(pickle.loads(pickled)) == ["70.jpg", "71.jpg"]
    assert len(pickled) < 1000


def test_a_line_longer_than_a_block_is_one_line(scan, tmp_path):
    name = "a" * (2 * label_list._BLOCK - 2)
    (tmp_path / "list.txt").write_text(f"{name} 1x.jpg 2\n")
    assert list(scan().facts(LabelListSource(str(tmp_path / "list.txt"))).images) == [f"{name} 1x.jpg"]


@pytest.mark.parametrize(
    ("encoding", "first", "defects"),
    [
        ("utf-8", "é.jpg 0", []),
        ("utf-8-sig", "é.jpg 0", ["list-byte-order-mark"]),
        ("utf-16", "é.jpg 0", ["list-encoding"]),
        ("cp1252", "\udce9.jpg 0", ["list-encoding"]),
    ],
)
def test_a_list_is_read_as_meant_and_its_encoding_is_noted(tmp_path, encoding, first, defects):
    (tmp_path / "list.txt").write_bytes("é.jpg 0\r\nb.jpg 1\rc.jpg 2\n".encode(encoding))
    noted = Defects()
    assert read_lines(str(tmp_path / "list.txt"), noted) == [first, "b.jpg 1", "c.jpg 2"]
    assert list(noted.found()) == defects
