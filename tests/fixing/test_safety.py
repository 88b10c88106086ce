"""A fix is safe only where the evidence agrees, and a report offers just what `--fix` then does."""

import shutil
import sys
from pathlib import Path

import pytest
from support import REPOSITORY, only, stock, train

import cfglint
from cfglint.engine.plugins import load_built_in

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
RETINA = "_base_ = 'sample_configs/voc_retinanet.py'\n"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
CLASSIFIER = "_base_ = 'sample_configs/classifier.py'\n"
INHERITS = "_base_ = 'base.py'\n"
COCO = "sample_configs/data/coco/"
NAMES = ("disc", "square", "wedge")
STALE = RETINA + "model = dict(bbox_head=dict(num_classes=80))\n"
COUNT, EVALUATOR = "num-classes-mismatch", "evaluator-other-file"


def datasets(arguments):
    return "".join(f"{split}_dataloader = dict(dataset=dict({arguments}))\n" for split in ("train", "val"))


def classes(*names):
    return datasets(f"metainfo=dict(classes={names})")


def heads(count):
    return f"model = dict(decode_head=dict(num_classes={count}), auxiliary_head=dict(num_classes={count}))\n"


@pytest.fixture
def offer(check, fix):
    """How a rule's finding is offered, and its help. `--fix` must do as the offer says."""

    def run(rule, config, base="", **options):
        files = {"base.py": base}
        before = check(config, files, try_fixes=True, **options)
        finding = next(found for found in before.findings if found.rule == rule)
        kind = finding.fix and ("safe" if finding.fix.safe else "unsafe")
        text, _ = fix(config, files, **options)
        after = before if text == config else check(text, files, **options)
        assert (rule not in [found.rule for found in after.findings]) == (kind == "safe")
        return kind, finding.help

    return run


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("config", "options", "doubt"),
    [
        (RETINA + classes("disc", "square"), {}, "the data also has 'wedge'"),
        (RETINA + classes("disc", "square"), {"select": [COUNT]}, "the data also has 'wedge'"),
        (CASCADE + classes("disc", "square"), {}, "the data also has 'wedge'"),
        (RETINA + classes(*NAMES, "star"), {}, "the data shows only 3 classes"),
        (CLASSIFIER + classes(*NAMES, "star"), {}, "the data shows only 3 classes"),
        (SEGMENTER + classes("background", *NAMES, "star"), {}, "the data shows only 4 classes"),
        (SEGMENTER + datasets(f"metainfo=dict(classes={NAMES}), reduce_zero_label=True"), {}, "hold 4 values"),
        (RETINA + classes("disc", "square"), {"data": False}, "hasn't read"),
        (STALE, {"data": False}, "hasn't read"),
    ],
)
def test_a_count_is_not_changed_to_suit_a_doubtful_list(offer, config, options, doubt):
    kind, advice = offer(COUNT, config, **options)
    assert kind == "unsafe"
    assert "set num_classes=" in advice
    assert "correct the class list" in advice
    assert doubt in advice


def test_a_subset_of_built_in_classes_may_lack_a_name(offer):
    subset = "type='ADE20KDataset', reduce_zero_label=False, metainfo=dict(classes=('wall', 'building', 'sky'))"
    assert offer(COUNT, SEGMENTER + datasets(subset))[0] == "unsafe"


@pytest.mark.sweep
@pytest.mark.parametrize("config", [STALE, STALE + classes(*NAMES[::-1]), SEGMENTER + heads(19), SEGMENTER + heads(2)])
def test_a_count_follows_a_list_that_the_data_confirms(offer, config):
    assert offer(COUNT, config)[0] == "safe"


@pytest.mark.parametrize("options", [{}, {"ignore": ["splits-disagree"]}])
def test_a_finding_against_the_list_holds_the_fix_back_even_if_it_is_ignored(offer, options):
    other_order = f"val_dataloader = dict(dataset=dict(metainfo=dict(classes={NAMES[::-1]})))"
    kind, advice = offer(COUNT, STALE + other_order, **options)
    assert kind == "unsafe"
    assert "[splits-disagree]" in advice


def test_the_rules_that_contest_a_fix_exist():
    rules = load_built_in().rules
    assert {name for rule in rules.values() for name in rule.contested_by} <= set(rules)


@pytest.mark.parametrize("file", ["train.json", "copy.json"])
@pytest.mark.parametrize("data", [True, False])
def test_the_evaluator_is_not_pointed_at_the_training_set(offer, file, data):
    shutil.copy(f"{COCO}train.json", f"{COCO}copy.json")
    kind, advice = offer(EVALUATOR, CASCADE + f"val_dataloader = dict(dataset=dict(ann_file={file!r}))", data=data)
    assert kind == (None if data or file == "train.json" else "unsafe")
    assert f"point val_dataloader.dataset at {COCO}val.json" in advice


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("config", "base", "kind"),
    [
        (CASCADE + f"val_evaluator = dict(ann_file='{COCO}train.json')", "", "safe"),
        (CASCADE + "val_evaluator = dict(ann_file='sample_configs/other.json')", "", "unsafe"),
        (CASCADE + "val_evaluator = dict(ann_file='new/holdout.json')", "", "unsafe"),
        (CASCADE + "val_evaluator = dict(ann_file='val.json')", "", "safe"),
        (
            INHERITS + "val_dataloader = dict(dataset=dict(ann_file='val.json'))",
            CASCADE + "val_evaluator = dict(ann_file='sample_configs/other.json')",
            "safe",
        ),
    ],
)
def test_the_evaluator_is_changed_only_if_it_was_left_behind(offer, config, base, kind):
    shutil.copy(f"{COCO}train.json", "sample_configs/other.json")
    assert offer(EVALUATOR, config, base)[0] == kind


ADE = SEGMENTER + datasets("type='ADE20KDataset', reduce_zero_label=False")
NO_NAMES = CASCADE + datasets("metainfo=None")
SOFTMAX = "model = dict(bbox_head=dict(loss_cls=dict(type='CrossEntropyLoss', use_sigmoid=False)))"
IOU_LOSS = "model = dict(bbox_head=dict(loss_bbox=dict(type='GIoULoss'){}))"
WORKERS = "train_dataloader = dict({})"
OUT_CHANNELS = "model = dict(decode_head=dict(out_channels=1))"
# Each rule, a config in which one side is plainly stale, and one in which either side may be: base, config, options.
TWO_SIDES = {
    "head-input-mismatch": [
        (CLASSIFIER, "model = dict(backbone=dict(depth=50))", {}),
        (CLASSIFIER, "model = dict(head=dict(in_channels=256))", {}),
    ],
    "loss-activation-unsupported": [
        (RETINA + SOFTMAX, "model = dict(bbox_head=dict(loss_cls=dict(type='FocalLoss')))", {}),
        (RETINA, "model = dict(bbox_head=dict(loss_cls=dict(use_sigmoid=False)))", {}),
    ],
    "overlap-loss-on-offsets": [
        (RETINA, IOU_LOSS.format(""), {}),
        (RETINA + IOU_LOSS.format(""), "model = dict(bbox_head=dict(reg_decoded_bbox=False))", {}),
    ],
    "dataloader-invalid": [
        (RETINA + WORKERS.format("persistent_workers=True"), WORKERS.format("num_workers=0"), {}),
        (RETINA + WORKERS.format("num_workers=0"), WORKERS.format("persistent_workers=True"), {}),
    ],
    "loss-channels-mismatch": [(SEGMENTER, OUT_CHANNELS, {}), (SEGMENTER, OUT_CHANNELS, {"data": False})],
    "box-filter-in-test-mode": [
        (RETINA, "val_dataloader = dict(dataset=dict(filter_cfg=dict(bbox_min_size=4)))", {}),
        (RETINA, "train_dataloader = dict(dataset=dict(filter_cfg=dict(bbox_min_size=4), test_mode=True))", {}),
    ],
    "iou-metric-unknown": [
        (SEGMENTER, "val_evaluator = dict(iou_metrics=['IoU'])", {}),
        (SEGMENTER, "val_evaluator = dict(iou_metrics=['mScore'])", {}),
    ],
    "preprocessor-size-invalid": [
        (SEGMENTER, "model = dict(data_preprocessor=dict(size=48))", {}),
        (SEGMENTER, "model = dict(data_preprocessor=dict(size=64))", {}),
    ],
    "argument-unknown": [
        (RETINA, "model = dict(backbone=dict(Norm_eval=True))", {}),
        (RETINA, "model = dict(backbone=dict(Norm_eval=True, norm_eval=False))", {}),
    ],
    "classes-not-applied": [
        (NO_NAMES, f"metainfo = dict(classes={NAMES})", {"data": False}),
        (NO_NAMES, "class_names = ('a', 'b', 'c')", {"data": False}),
    ],
    "classes-string": [
        (SEGMENTER, datasets("metainfo=dict(classes='background, disc, square, wedge')"), {"data": False}),
        (SEGMENTER, datasets("metainfo=dict(classes='background disc, square, wedge')"), {"data": False}),
    ],
    "classes-not-subset": [
        (ADE, classes("background", *NAMES), {}),
        (ADE, classes("background", *NAMES), {"data": False}),
    ],
}


@pytest.mark.sweep
@pytest.mark.parametrize("rule", TWO_SIDES)
def test_a_setting_is_changed_only_if_the_other_side_is_plainly_right(offer, rule):
    kinds = [offer(rule, INHERITS + config, base, **options)[0] for base, config, options in TWO_SIDES[rule]]
    assert kinds == ["safe", "unsafe"]


def test_a_misspelt_subset_keeps_its_dataset_type(offer):
    assert offer("classes-not-subset", INHERITS + classes("wall", "bilding", "sky", "floor"), ADE)[0] is None


@pytest.mark.sweep
@pytest.mark.parametrize(("is_moved", "rule"), [(True, "file-missing"), (False, "setting-unused")])
@pytest.mark.parametrize("root", ["sample_configs/new/", "sample_configs/new"])
def test_a_data_root_set_after_its_use_is_passed_on(offer, is_moved, rule, root):
    (shutil.move if is_moved else shutil.copytree)(COCO, root)
    config = CASCADE + f"data_root = {root!r}\n"
    assert offer(rule, config)[0] == "safe"
    ann_file = "data_root + 'val.json'" if root.endswith("/") else "'sample_configs/new/val.json'"
    evaluator = f"val_evaluator = dict(ann_file={ann_file})\n"
    assert Path("config.py").read_text() == config + datasets("data_root=data_root") + evaluator


@pytest.mark.sweep
@pytest.mark.parametrize("root", ["nowhere/", "sample_configs/data/voc/"])
@pytest.mark.parametrize(("is_moved", "rule"), [(True, "file-missing"), (False, "setting-unused")])
def test_a_data_root_without_the_data_is_not_passed_on(offer, root, is_moved, rule):
    if is_moved:
        shutil.rmtree(COCO)
    assert offer(rule, CASCADE + f"data_root = {root!r}\n")[0] is None


def test_no_fix_is_offered_where_none_would_be_made(check, project):
    assert only(check(STALE, try_fixes=True)).fix.safe
    assert only(check(RETINA, try_fixes=True, cfg_options=["model.bbox_head.num_classes=5"])).fix is None
    (project / "child.py").write_text("_base_ = 'sample_configs/broken/cascade_rcnn.py'")
    for paths in (["sample_configs/broken"], ["sample_configs/broken/cascade_rcnn.py", "child.py"]):
        findings = cfglint.lint(paths, python=sys.executable, dry_run=False, select=[COUNT]).findings
        assert [finding.config for finding in findings if finding.fix] == paths[1:]
        assert "sample_configs/broken/cascade_rcnn.py" in [finding.config for finding in findings]


SEGFORMER = """_base_ = 'mmseg::segformer/segformer_mit-b0_{}.py'
own = dict(data_root='sample_configs/data/masks/', metainfo=dict(classes=('background', 'disc', 'square', 'wedge')))
train_dataloader = dict(dataset=dict(data_prefix=dict(img_path='images/train', seg_map_path='labels/train'), **own))
val_dataloader = dict(dataset=dict(data_prefix=dict(img_path='images/val', seg_map_path='labels/val'), **own))
test_dataloader = val_dataloader
"""
SHORT_SEGFORMER = (
    "model.backbone.init_cfg=None train_cfg.max_iters=1 train_cfg.val_interval=1 model.data_preprocessor.size=(64,64) "
    "train_dataloader.dataset.pipeline.3.crop_size=(64,64) val_dataloader.dataset.pipeline.1.scale=(64,64) "
    "train_dataloader.batch_size=2 model.test_cfg.mode=whole"
)
# A first attempt at each, its package, and the overrides that make its training short.
ATTEMPTS = {
    "yolox": (
        f"""_base_ = 'mmdet::yolox/yolox_nano_8xb8-300e_coco.py'
own = dict(data_root='{COCO}', data_prefix=dict(img='images/'))
metainfo = dict(classes={NAMES})
train_dataloader = dict(batch_size=2, dataset=dict(ann_file='train.json', metainfo=metainfo, **own))
val_dataloader = test_dataloader = dict(dataset=dict(ann_file='val.json', metainfo=metainfo, **own))
""",
        "mmdet",
        "train_cfg.max_epochs=1 train_cfg.val_interval=1 train_dataloader.dataset.dataset.indices=2",
    ),
    "data_root": (
        f"_base_ = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'\ndata_root = 'mine/'\nclasses = {NAMES}\n",
        "mmdet",
        "model.backbone.init_cfg=None train_cfg.max_epochs=1 train_dataloader.dataset.indices=2 "
        "train_dataloader.dataset.pipeline.2.scale=(64,64) val_dataloader.dataset.pipeline.1.scale=(64,64)",
    ),
    "cityscapes": (SEGFORMER.format("8xb1-160k_cityscapes-1024x1024"), "mmseg", SHORT_SEGFORMER),
    "ade20k": (SEGFORMER.format("8xb2-160k_ade20k-512x512"), "mmseg", SHORT_SEGFORMER),
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_a_first_attempt_on_a_stock_config_trains_after_one_fix(cli, project, mm3, name):
    text, package, shortened = ATTEMPTS[name]
    (project / "config.py").write_text(text)
    (project / "mine/annotations").mkdir(parents=True)
    for split in ("train", "val"):
        shutil.copy(REPOSITORY / COCO / f"{split}.json", f"mine/annotations/instances_{split}2017.json")
        shutil.copytree(f"{COCO}images", f"mine/{split}2017")
    done = cli("config.py", "--fix", "--python", mm3, "--no-dry-run")
    assert done.returncode == 0, done.stderr + done.stdout
    trained = train(mm3, package, "config.py", "--cfg-options", *shortened.split())
    assert trained.returncode == 0, trained.stdout
    assert "(val)" in trained.stdout


def test_yolox_of_mmdet_2_gets_its_data_inside_the_wrapper(cli, project, mm2):
    splits = {"train": "train", "val": "val", "test": "val"}
    own = {
        name: {"classes": NAMES, "ann_file": f"{COCO}{file}.json", "img_prefix": f"{COCO}images/"}
        for name, file in splits.items()
    }
    base = stock(mm2, "mmdet") / "configs/yolox/yolox_nano_8x8_300e_coco.py"
    (project / "config.py").write_text(f"_base_ = '{base}'\ndata = {own}\n")
    done = cli("config.py", "--fix", "--python", mm2, "--format", "json")
    assert (done.json["findings"], [run["status"] for run in done.json["dry_runs"]]) == ([], ["passed"])
