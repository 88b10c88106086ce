"""cfglint finds the images and the label counts that the real dataset classes do."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FrameworkError

from cfglint.linter import Linter
from cfglint.options import Options

pytestmark = pytest.mark.stack
frameworks = pytest.mark.parametrize("framework", ["mmpretrain", "mmcls"])
quick = settings(max_examples=30)

stems = st.sampled_from(["a", "B", "10", "2", "my photo", "x 1", "猫", "v1.2", "a,b", ".hidden", "é"])
names = st.builds("{}{}".format, stems, st.sampled_from([".jpg", ".JPEG", ".png", ".tif", ".tiff", ".jp2", ".txt"]))
labels = st.sampled_from(["0", "1", "2", "17", "-1", "03", "+2"])
ends = st.sampled_from(["\n", "\r\n", " \n", "\r"])
plain_lines = st.builds("{} {}{}".format, names, labels, ends)
odd_lines = st.one_of(
    st.builds("{}{}{}\n".format, names, st.sampled_from(["\t", ",", ", ", "  ", " 1 ", ";", " \t"]), labels),
    st.builds("{} {}\n".format, names, st.sampled_from(["1.0", "cat", ""])),
    st.just(" \n"),
)


@pytest.fixture(scope="module")
def compare(real, tmp_path_factory):
    """Gives cfglint's reading of a dataset, and the framework's or None if it raises. `ROOT` is a new folder."""

    def both(framework, dataset, files):
        root = tmp_path_factory.mktemp("dataset")
        spelled = repr({"type": "CustomDataset", "pipeline": [], **dataset}).replace("ROOT", str(root))
        new = f"default_scope = 'mmpretrain'\ntrain_dataloader = dict(dataset={spelled})"
        config = new if framework == "mmpretrain" else f"data = dict(train={spelled})"
        for name, content in {**files, "config.py": config}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode())
        jobs = []
        linter.check([str(root / "config.py")], on_job=jobs.append)
        try:
            return jobs[0].datasets[0], real[framework].ask("contents", config=str(root / "config.py"))
        except FrameworkError:
            return jobs[0].datasets[0], None

    with Linter(Options(python=sys.executable, dry_run=False, select=["list-malformed"])) as linter:
        yield both


def assert_same(ours, theirs):
    assert [ours.image_path(sample) for sample in range(len(ours.facts.images))] == theirs["images"]
    assert [list(item) for item in ours.labels.counts().items()] == theirs["counts"]


@frameworks
@quick
@given(st.lists(plain_lines, min_size=1, max_size=8), st.lists(odd_lines, max_size=1))
def test_lists(compare, framework, plain, odd):
    text = "".join(odd + plain)
    ours, theirs = compare(framework, {"ann_file": "ROOT/list.txt", "data_prefix": "images"}, {"list.txt": text})
    if ours.facts.defects:
        assert odd
        assert theirs is None or theirs["images"][0] != ours.image_path(0)
    else:
        assert_same(ours, theirs)


@frameworks
@quick
@given(
    st.dictionaries(stems, st.lists(st.builds("{}{}".format, st.sampled_from(["", "in/", ".in/"]), names), max_size=3))
)
def test_folders(compare, framework, classes):
    files = {f"root/{folder}/{name}": "" for folder, inside in classes.items() for name in [*inside, ".keep"]}
    ours, theirs = compare(framework, {"data_prefix": "ROOT/root"}, {**files, "root/loose.png": ""})
    if theirs is None:
        assert not ours.facts.images
    else:
        assert_same(ours, theirs)
        assert list(ours.labels.names) == theirs["names"]


@quick
@given(st.lists(st.tuples(names, st.lists(st.integers(0, 5), max_size=3, unique=True)), min_size=1, max_size=6))
def test_multi_label_files(compare, entries):
    document = {"metainfo": {}, "data_list": [{"img_path": name, "gt_label": tags} for name, tags in entries]}
    dataset = {"type": "MultiLabelDataset", "data_root": "ROOT/root", "ann_file": "tags.json", "data_prefix": "images"}
    assert_same(*compare("mmpretrain", dataset, {"root/tags.json": json.dumps(document)}))


@pytest.mark.parametrize("listed", [{}, {"root/meta/train.txt": "b/2.JPEG 0\n"}])
def test_imagenet_finds_its_files_by_split(compare, listed):
    dataset = {"type": "ImageNet", "data_root": "ROOT/root", "split": "train", "classes": ["a", "b"]}
    ours, theirs = compare("mmpretrain", dataset, {"root/train/a/1.JPEG": "", "root/train/b/2.JPEG": "", **listed})
    assert_same(ours, theirs)
    assert list(ours.classes.names) == theirs["names"]
