"""mmseg before 0.24 renumbers a class subset in place. The stack's 0.30 is taken back to that, line by line."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import Oracle, job_of
from PIL import Image
from segmenters import MMSEG_0, NAMES, encoded, photo, write
from support import rules_of, stock

import cfglint
from cfglint.frameworks.mmseg.releases import _in_place

POTSDAM = ("impervious_surface", "building", "low_vegetation", "tree", "car", "clutter")
AS_IN_0_23 = [
    ("datasets/pipelines/loading.py", "gt_semantic_seg_copy == old_id", "gt_semantic_seg == old_id"),
    ("datasets/custom.py", "label_map=dict(),", "label_map=self.label_map,"),
    ("core/evaluation/metrics.py", "label_copy == old_id", "label == old_id"),
    ("core/evaluation/metrics.py", "label_copy = label.clone()", ""),
    ("datasets/pipelines/loading.py", "gt_semantic_seg_copy = gt_semantic_seg.copy()", ""),
]


def test_a_label_that_moves_up_is_moved_again():
    assert _in_place({0: 3, 1: 2, 2: 1, 3: 0, 4: 255}) == {0: 0, 1: 1, 2: 1, 3: 0, 4: 255}


def write_project(order):
    pixels = np.repeat(np.arange(6, dtype=np.uint8), [1, 2, 3, 4, 5, 17])[None].repeat(32, axis=0)
    for name in NAMES:
        write({f"images/{name}.png": photo((32, 32)), f"masks/{name}.png": encoded(Image.fromarray(pixels))})
    given = {"type": "PotsdamDataset", "classes": tuple(POTSDAM[at] for at in order)}
    heads = f"model['decode_head']['num_classes'] = model['auxiliary_head']['num_classes'] = {len(order)}\n"
    write({"config.py": f"{MMSEG_0}\ntrain.update({given})\nval.update({given})\n{heads}"})


@pytest.fixture
def old_mmseg(tmp_path, monkeypatch, mm2):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    shutil.copytree(stock(mm2, "mmseg").parent, "mmseg", ignore=shutil.ignore_patterns(".mim", "__pycache__"))
    for file, new, old in AS_IN_0_23:
        Path("mmseg", file).write_text(Path("mmseg", file).read_text().replace(new, old))


def test_labels_equal_those_of_the_real_dataset(old_mmseg, mm2):
    with Oracle(mm2, Path(__file__).with_name("real_mmseg.py")) as real:
        for order, is_misread in [((3, 2, 1, 0), True), ((1, 3, 5), True), ((0, 1, 2), False)]:
            write_project(order)
            for dataset in job_of("config.py", mm2).datasets:
                assert dataset.labels.counts() == dict(real.ask("label_counts", split=dataset.split))
            report = cfglint.lint("config.py", python=mm2, dry_run=False, label_tables=True)
            assert ("error masks-renumbered" in rules_of(report)) == is_misread
            assert any("wrong label" in "".join(row.breaks) for row in report.label_tables[0].rows) == is_misread
