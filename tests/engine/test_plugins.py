import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import REPOSITORY, only, rules_of

from cfglint import CfglintError
from cfglint.plugin import Facts, Labels
from cfglint.system import store

EXAMPLE = REPOSITORY / "examples/csv_plugin"
GUIDE = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/plugins.md").read_text(), re.DOTALL)
READER, DESCRIPTIONS, _, RULE, _ = GUIDE
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\ncustom_imports = dict(imports=['lab'])\n"
LAB = """
from mmdet.datasets import BaseDetDataset
from mmengine.registry import DATASETS, MODELS, TRANSFORMS
from mmseg.datasets import BaseSegDataset
from mmseg.models import FCNHead

@DATASETS.register_module()
class TabbedDataset(BaseDetDataset):
    def load_data_list(self): ...

@DATASETS.register_module()
class PairDataset(BaseSegDataset):
    def load_data_list(self): ...

@TRANSFORMS.register_module()
class Binarise:
    def __init__(self, foreground=1): ...
    def __call__(self, results):
        results['gt_seg_map']

@MODELS.register_module()
class EdgeHead(FCNHead): ...

@MODELS.register_module()
class PrototypeHead:
    def __init__(self, n_prototypes): ...
"""
TABBED = CASCADE + "custom_imports = dict(imports=['lab'])\n"
TABBED += "train_dataloader = dict(dataset=dict(type='TabbedDataset', ann_file='train.tsv'))\n"
ROWS = "001.jpg\t0\n002.jpg\t1\n003.jpg\t2\n"
TSV = "sample_configs/data/coco/train.tsv"


@pytest.fixture
def plugged(check):
    def run(config, plugin, files=None, **options):
        return check(config, {"lab.py": LAB, "plugin.py": plugin, **(files or {})}, plugins=["plugin.py"], **options)

    return run


def test_without_a_reader_the_dataset_is_skipped(check):
    report = check(TABBED, {"lab.py": LAB, TSV: ROWS + "004.jpg\t7\n"})
    assert rules_of(report) == []
    assert "the data of train_dataloader.dataset" in [skipped.what for skipped in report.skipped]


def test_a_reader_may_yield_numpy_values(plugged):
    reader = "import numpy\n" + READER.replace("int(label)", "numpy.int8(label), box=numpy.array([0, 0, 9, 9])")
    assert rules_of(plugged(TABBED, reader, {TSV: ROWS + "004.jpg\t7\n"})) == ["error label-out-of-range"]


def test_a_reader_that_yields_a_fraction_is_shown_its_row(plugged):
    with pytest.raises(CfglintError, match=r"001\.jpg.*neither a whole number nor a name"):
        plugged(TABBED, READER.replace("int(label)", "float(label)"), {TSV: ROWS})


def test_a_clean_file_is_counted(plugged):
    report = plugged(TABBED, READER, {TSV: ROWS})
    assert (rules_of(report), [skipped.what for skipped in report.skipped]) == ([], ["dry run"])
    assert (report.checked[0].splits[0].images, report.checked[0].splits[0].annotations) == (3, 3)


@pytest.mark.parametrize(
    ("row", "rule", "words"),
    [
        ("004.jpg\t7\n", "label-out-of-range", "004.jpg (line 4)"),
        ("nowhere.jpg\t1\n", "image-missing", "images/nowhere.jpg"),
        ("004.jpg 1\n", "file-unreadable", "a tab"),
    ],
)
def test_a_reader_gets_the_built_in_rules(plugged, row, rule, words):
    finding = only(plugged(TABBED, READER, {TSV: ROWS + row}))
    assert (finding.severity, finding.rule) == ("error", rule)
    assert words in finding.message


def test_a_readers_labels_that_start_at_one_are_named(plugged):
    finding = only(plugged(TABBED, READER, {TSV: ROWS.replace("\t0", "\t3")}))
    assert (finding.severity, finding.rule) == ("error", "labels-start-at-one")


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ("30, 20, 50, 40", []),
        ("30, 20, 20, 18", ["error box-convention"]),
        ("0.2, 0.2, 0.5, 0.5", ["error box-convention"]),
        ("50 if number == 1 else 5, 20, 30, 40", ["error box-degenerate"]),
    ],
)
def test_a_readers_boxes_get_the_box_rules(plugged, box, expected):
    report = plugged(TABBED, READER.replace("line=number", f"line=number, box=({box})"), {TSV: ROWS})
    assert rules_of(report) == expected
    assert all("line 1 (001.jpg) has [" in finding.message for finding in report.findings)


def test_a_readers_facts_are_cached_until_its_file_or_its_code_changes(plugged, project, monkeypatch):
    monkeypatch.setattr(store, "SETTLING_NS", -1)
    counting = READER.replace("    with open", "    open('calls', 'a').write('x')\n    with open")
    (project / TSV).write_text(ROWS)
    calls = []
    for plugin in counting, counting, counting + "# edited":
        plugged(TABBED, plugin)
        calls.append(len((project / "calls").read_text()))
    assert calls == [1, 1, 2]
    assert only(plugged(TABBED, counting, {TSV: ROWS.replace("\t2", "\t7") + ROWS})).rule == "label-out-of-range"


PAIRS = """
from cfglint.plugin import Annotation, reader

@reader('PairDataset', file='ann_file', arguments=['img_suffix'])
def read(path, img_suffix):
    return [Annotation(name + img_suffix, mask=name + '.png') for name in open(path).read().split()]
"""


def paint(project, value):
    file = project / "sample_configs/data/masks/labels/train/002.png"
    pixels = np.array(Image.open(file))
    pixels[0, 0] = value
    Image.fromarray(pixels).save(file)


def test_a_reader_of_masks(plugged, project):
    paint(project, 9)
    config = SEGMENTER + "train_dataloader = dict(dataset=dict(type='PairDataset', ann_file='pairs.txt'))"
    finding = only(plugged(config, PAIRS, {"sample_configs/data/masks/pairs.txt": "001 002"}))
    assert (finding.severity, finding.rule) == ("error", "label-out-of-range")
    assert "1 of 2 training masks" in finding.message


@pytest.mark.parametrize(("foreground", "expected"), [(1, []), (9, ["error label-out-of-range"])])
def test_labels_are_followed_through_a_described_transform(plugged, foreground, expected):
    config = (
        SEGMENTER
        + f"_base_.train_dataloader.dataset.pipeline.insert(2, dict(type='Binarise', foreground={foreground}))"
    )
    assert rules_of(plugged(config, "")) == []
    assert rules_of(plugged(config, DESCRIPTIONS)) == expected


def test_described_heads(plugged):
    edges = SEGMENTER + "model = dict(auxiliary_head=dict(type='EdgeHead', num_classes=2))"
    assert [finding.rule for finding in plugged(edges, "").findings] == ["num-classes-mismatch"]
    assert rules_of(plugged(edges, DESCRIPTIONS)) == []
    prototypes = SEGMENTER + "model = dict(auxiliary_head=dict(_delete_=True, type='PrototypeHead', n_prototypes=2))"
    assert only(plugged(prototypes, DESCRIPTIONS)).key == "model.auxiliary_head.n_prototypes"


def test_a_plugins_rule_is_located_selected_and_suppressed_like_ours(plugged):
    config = CASCADE + "train_dataloader = dict(batch_size=16)"
    finding = only(plugged(config, RULE))
    assert (finding.rule, finding.file, finding.line) == ("lab-batch-size", "config.py", 2)
    assert rules_of(plugged(config, RULE, ignore=["lab"])) == []
    assert rules_of(plugged(config + "  # cfglint: ignore[lab-batch-size]", RULE)) == []


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        ("import no_such_module", "plugin.py failed to load: ModuleNotFoundError"),
        ("raise SystemExit(0)", "plugin.py failed to load"),
        (RULE.replace("lab-batch-size", "split-empty"), "already has a rule named split-empty"),
        (RULE.replace('job.split("train")', "1 / 0"), "the rule lab-batch-size of plugin.py failed"),
        (READER.replace("int(label)", "1 / 0"), "the reader read of plugin.py failed .* ZeroDivisionError"),
        (READER.replace("int(label)", "0.5"), "the reader read of plugin.py failed .* TypeError"),
        (READER.replace('("TabbedDataset")', ""), "name the class"),
    ],
)
def test_a_broken_plugin_is_named_and_never_passes(plugged, plugin, words):
    with pytest.raises(CfglintError, match=words):
        plugged(TABBED, plugin, {TSV: ROWS})


def test_a_plugin_cannot_print_into_the_report(cli, project):
    (project / "noisy.py").write_text("print('hello')")
    done = cli("sample_configs/segmenter.py", "--plugin", "noisy.py", "--format", "json", "--no-data")
    assert (done.json["findings"], done.stderr) == ([], "hello\n")


def test_a_readers_labels_choose_the_dry_runs_batch(cli, project, mm3):
    shutil.copytree(EXAMPLE / "project", project, dirs_exist_ok=True)
    with open("train.csv", "a") as rows:
        rows.write("006.jpg,10,10,30,30,7\n")
    done = cli("config.py", "--plugin", EXAMPLE / "cfglint_csv.py", "--python", mm3, "--no-static", "--format", "json")
    assert "006.jpg" in done.json["findings"][0]["message"]


@pytest.mark.install
def test_the_example_package_loads_through_its_entry_point(tmp_path, monkeypatch):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", EXAMPLE], capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


def test_a_slice_of_the_images_is_a_list(check):
    file = "plugin.py"
    plugin = """
import json
from cfglint.plugin import Problem, rule

@rule("first-images")
def first_images(job):
    yield Problem("info", json.dumps(job.datasets[0].facts.images[:2]))
"""
    files = {"sample_configs/data/lists/train.txt": "001.jpg 0\n002.jpg 1\n003.jpg 2\n"}
    report = check(
        "_base_ = 'sample_configs/classifier.py'", {**files, file: plugin}, plugins=[file], select=["first-images"]
    )
    assert only(report).summary == '["001.jpg", "002.jpg"]'


def test_an_unknown_severity_is_blamed_on_its_rule(plugged):
    plugin = "from cfglint.plugin import Problem, rule\nloud = rule('loud')(lambda job: [Problem('fatal', 'no')])"
    with pytest.raises(CfglintError, match=r"(?s)the rule loud .*one of error, warning, info, not 'fatal'"):
        plugged(CASCADE, plugin)


@pytest.mark.parametrize("rows", [np.array([False, True, True]), np.array([1, 2])], ids=["a mask", "indices"])
def test_labels_are_counted_among_some_rows(rows):
    labels = Labels(Facts(values=[0, 1], value=np.array([0, 1, 1])), [0, 1])
    assert (labels.counts(np.ones(3, bool)), labels.counts(rows)) == ({0: 1, 1: 2}, {1: 2})
