"""Fixes of very many datasets or names."""

import sys

from cfglint.config.loader import Loader
from cfglint.fixing.combining import combined
from cfglint.fixing.files import fix_files
from cfglint.linter import Linter
from cfglint.options import Options

CONCATENATION = """_base_ = 'sample_configs/voc_retinanet.py'
part = _base_.train_dataloader.dataset
train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets=[
{}]))
"""
PART = "    dict(part, metainfo=dict({})),\n"


def test_one_key_of_many_datasets_is_set_in_a_few_loads(fix, monkeypatch):
    load, loads = Loader.load, []
    monkeypatch.setattr(Loader, "load", lambda *arguments: loads.append(arguments) or load(*arguments))
    names = "('disc', 'square', 'wedge')"
    text, notes = fix(CONCATENATION.format(PART.format(f"CLASSES={names}") * 20), select=["classes-not-applied"])
    assert text == CONCATENATION.format(PART.format(f"classes={names}") * 20), notes
    assert len(loads) < 10


def test_edits_are_combined_unless_they_overlap():
    assert combined("one two three", ["1 two three", "one two 3", "one two three!", "o three"]) == "1 two 3!"


def test_a_long_list_in_a_new_order_is_one_change_in_the_diff(project, warm_loader):
    names = [f"kind_{number:03d}" for number in range(300)]
    (project / "train.txt").write_text("".join(f"{name}/a.jpg {label}\n" for label, name in enumerate(names)))
    start = ["_base_ = 'sample_configs/classifier.py'", "val_dataloader = val_cfg = val_evaluator = None", "", "a = 1"]
    end = [")", "train_dataloader = dict(dataset=dict(ann_file='../../train.txt', metainfo=dict(classes=classes)))"]
    old, new = ([f"    {name!r}," for name in order] for order in (names[::-1], names))
    (project / "config.py").write_text("\n".join([*start, "classes = (", *old, *end, ""]))
    with Linter(Options(python=sys.executable, dry_run=False, select=["class-names-misordered"])) as linter:
        diff, notes = fix_files(linter, ["config.py"], unsafe=True, write=False)
    assert diff.splitlines() == [
        *("--- config.py", "+++ config.py", "@@ -3,305 +3,305 @@", " ", " a = 1", " classes = ("),
        *(f"-{line}" for line in old),
        *(f"+{line}" for line in new),
        *(f" {line}" for line in end),
    ], notes
