"""cfglint's labels equal those of the real `DOTADataset`, on generated files and settings, crashes included."""

import math
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from oracle import FrameworkError

from cfglint.linter import Linter
from cfglint.options import Options

NAMES = ["plane", "Plane", "ship", "storage-tank"]
RAISING_RULES = ("dota-line-malformed", "categories-left-out", "class-not-in-annotations")
ODD_LINES = ["", " ", "gsd:0.14", "0 0.5 0.5 0.1 0.1", "1 1 9 1 9 9 1 9", "1 1 9 1 9 9 1 9 ship", "1 1 1 1 1 1 1 1"]
ODD_LINES += ["1 1 9 1 9 9 1 9 ship 0.0", "1,1,9,1,9,9,1,9,ship,0", "1 1 9 1 9 9 1 9 boat 0", "1 1 9 1 9 2 1 2 boat 0"]


@st.composite
def polygons(draw):
    """A parallelogram, which may be turned, thin, flat or sheared."""
    width, height = draw(st.sampled_from([0, 1.5, 2.5, 9, 30])), draw(st.sampled_from([1, 3, 12, 40]))
    shear, turn = draw(st.sampled_from([0, 0, 25])), math.radians(draw(st.sampled_from([0, 20, 90, 135])))
    corners = [complex(0, 0), complex(width, 0), complex(width + shear, height), complex(shear, height)]
    turned = [complex(50, 50) + corner * complex(math.cos(turn), math.sin(turn)) for corner in corners]
    return " ".join(f"{point.real:.2f} {point.imag:.2f}" for point in turned)


@st.composite
def folders(draw):
    classes = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    shapes = polygons() | st.just("3 4 5 4 5 14 3 14")
    lines = st.builds("{} {}\t{}".format, shapes, st.sampled_from(classes), st.sampled_from([0, 0, 1, 2, 101]))
    files = draw(st.lists(st.lists(lines, max_size=5), min_size=2, max_size=5))
    files[0] += draw(st.lists(st.sampled_from(ODD_LINES), max_size=1))
    end = draw(st.sampled_from(["\n", "\r\n"]))
    texts = {f"{number}.txt": "".join(line + end for line in file) for number, file in enumerate(files)}
    return classes, {**texts, "sound.txt": f"1 1 9 1 9 9 1 9 {classes[0]} 0", ".hidden.txt": "?", "upper.TXT": "?"}


def dataset_of_0(draw, classes):
    return {
        "classes": classes,
        "version": draw(st.sampled_from(["oc", "le90", "le135"])),
        "difficulty": draw(st.sampled_from([100, 1, 0])),
        "filter_empty_gt": draw(st.booleans()),
    }


def dataset_of_1(draw, classes):
    return {
        "metainfo": {"classes": classes},
        "diff_thr": draw(st.sampled_from([100, 1, 0])),
        "filter_cfg": draw(st.sampled_from([None, {"filter_empty_gt": True}])),
    }


RELEASES = {
    "0": (dataset_of_0, "data = dict(train={})"),
    "1": (dataset_of_1, "default_scope = 'mmrotate'\ntrain_dataloader = dict(dataset={})"),
}


@pytest.fixture
def linter(warm_loader):
    with Linter(Options(python=sys.executable, dry_run=False, try_fixes=False, jobs=1)) as opened:
        yield opened


@pytest.mark.stack
@pytest.mark.parametrize("release", RELEASES)
def test_labels_are_the_real_datasets(release, request, linter, tmp_path):
    real, (arguments_of, template) = request.getfixturevalue(f"real_rotate{release}"), RELEASES[release]
    outcomes = set()

    @settings(max_examples=60, phases=[Phase.generate])
    @given(folders(), st.data())
    def compare(folder, data):
        (classes, files), root = folder, Path(tempfile.mkdtemp(dir=tmp_path))
        for name, text in files.items():
            (root / name).write_bytes(text.encode())
        dataset = {"type": "DOTADataset", "ann_file": str(root), "pipeline": [], **arguments_of(data.draw, classes)}
        dataset["test_mode"] = data.draw(st.booleans())
        (root / "config.py").write_text(template.format(dataset))
        jobs = []
        findings = linter.check([str(root / "config.py")], on_job=jobs.append).findings
        foreseen = any(one.rule in RAISING_RULES and "raises" in (one.otherwise or "") for one in findings)
        outcomes.add(foreseen)
        if foreseen:
            with pytest.raises(FrameworkError, match=r"ValueError|IndexError|KeyError"):
                real.ask(f"read_{release}", dataset=dataset)
            return
        labels = jobs[0].datasets[0].labels
        ours = {"images": labels.kept_samples.sum(), "objects": [list(item) for item in labels.counts().items()]}
        assert ours == real.ask(f"read_{release}", dataset=dataset)

    compare()
    assert outcomes == {True, False}
