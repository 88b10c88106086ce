"""Faults in the config alone. Each is an error on the real stack, where training is shown to stop on it."""

from pathlib import Path

import pytest
from oracle import FrameworkError, Oracle
from support import only, rules_of

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
PIPELINE = "_base_.train_dataloader.dataset.pipeline"
DATASET = "train_dataloader.dataset"

# The line that breaks the sample, then cfglint's rule and key, words of its finding, and words of the real crash.
FAULTS = [
    ("model = dict(neck=dict(type='Fpn'))", "type-unknown", "model.neck.type", "did you mean 'FPN'", "Fpn is not in"),
    (
        "model = dict(backbone=dict(type='ConvNeXt'))",
        *("type-unknown", "model.backbone.type", "type='mmpretrain.ConvNeXt'", "ConvNeXt is not in"),
    ),
    (
        f"{PIPELINE}.insert(2, dict(type='DefaultFormatBundle'))",
        *("type-unknown", f"{DATASET}.pipeline.2.type", "no type", "DefaultFormatBundle is not in"),
    ),
    (
        f"{PIPELINE}[2] = dict(type='Resize', img_scale=(64, 64))",
        *("argument-unknown", f"{DATASET}.pipeline.2.img_scale", "write scale", "img_scale"),
    ),
    (
        "model = dict(num_classes=3)",
        *("argument-unknown", "model.num_classes", "model.roi_head.bbox_head.0.num_classes", "num_classes"),
    ),
    (
        "train_cfg = dict(type='IterBasedTrainLoop', max_iters=2)",
        *("argument-unknown", "train_cfg.max_epochs", "_delete_=True", "max_epochs"),
    ),
    (
        "model = dict(neck=dict(_delete_=True, type='FPN', out_channels=16, num_outs=3))",
        *("argument-missing", "model.neck", "in_channels", "in_channels"),
    ),
    (
        "train_dataloader = dict(dataset=dict(data_root=('sample_configs/data/coco/',)))",
        *("value-mistyped", f"{DATASET}.data_root", "comma", "is_filepath"),
    ),
    (
        "model = dict(roi_head=dict(mask_head=dict(num_classes=3)))",
        *("argument-missing", "model.roi_head.mask_head", "no base has this head", 'the key "type"'),
    ),
    (
        f"{PIPELINE}.insert(2, dict(prob=0.5))",
        *("argument-missing", f"{DATASET}.pipeline.2", "has no type", 'the key "type"'),
    ),
    ("del _base_.model.data_preprocessor", "argument-missing", "model", "DetDataPreprocessor", "invalid combination"),
    (
        "optim_wrapper = dict(_delete_=True, type='OptimWrapper')",
        *("argument-missing", "optim_wrapper", "no optimizer", "optimizer object"),
    ),
    (
        "optim_wrapper = dict(optimizer=dict(type='SGD', betas=(0.9, 0.99)))",
        *("argument-unknown", "optim_wrapper.optimizer.betas", "SGD takes no", "betas"),
    ),
    (
        f"{PIPELINE} = []",  # A batch is only collated if its images have equally many objects.
        *("pipeline-incomplete", f"{DATASET}.pipeline", "has no pipeline", "in pseudo_collate|KeyError: 'inputs'"),
    ),
    (
        "train_dataloader = dict(batch_size='2')",
        "value-mistyped",
        "train_dataloader.batch_size",
        "write 2",
        "batch_size",
    ),
    ("custom_imports = dict(imports=['no_such'])", "import-missing", "custom_imports.imports.0", "no_such", "no_such"),
    (
        "val_dataloader = dict(persistent_workers=True)",
        *("dataloader-invalid", "val_dataloader.persistent_workers", "needs workers", "persistent_workers"),
    ),
    (
        "train_dataloader = dict(samples_per_gpu=2)",
        *("dataloader-invalid", "train_dataloader.samples_per_gpu", "'batch_size'", "samples_per_gpu"),
    ),
    ("train_dataloader = dict(shuffle=True)", "dataloader-invalid", "train_dataloader.shuffle", "sampler", "exclusive"),
    (
        "train_dataloader = dict(drop_last=True, batch_sampler=dict(type='AspectRatioBatchSampler'))",
        *("dataloader-invalid", "train_dataloader.drop_last", "batch_sampler", "exclusive"),
    ),
    ("test_cfg = dict(type='TestLoop')", "loop-invalid", "test_cfg", "test_dataloader", "all None"),
    ("train_cfg = dict(by_epoch=True)", "loop-invalid", "train_cfg.by_epoch", "both", "Only one of"),
    (
        "param_scheduler = [dict(type='LinearLR', begin=2, end=2)]",
        *("loop-invalid", "param_scheduler.0.end", "end=2", "end should be larger"),
    ),
    ("load_from = 'last.pth'", "checkpoint-missing", "load_from", "does not exist", "can not be found"),
    (
        "model = dict(backbone=dict(init_cfg=dict(type='Pretrained', checkpoint='r18.pth')))",
        *("checkpoint-missing", "model.backbone.init_cfg.checkpoint", "r18.pth", "can not be found"),
    ),
    ("work_dir = 'config.py/run'", "work-dir-unwritable", "work_dir", "is a file", "NotADirectoryError"),
    (
        "train_dataloader = dict(dataset=dict(metainfo=None, classes=('disc', 'square', 'wedge')))",
        *("classes-not-applied", f"{DATASET}.classes", "metainfo=dict(classes=...)", "argument 'classes'"),
    ),
]


@pytest.fixture(scope="module")
def real(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_runs.py")) as oracle:
        yield oracle


@pytest.mark.parametrize(("line", "rule", "key", "words", "crash"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_an_error_is_a_real_crash(check, mm3, real, line, rule, key, words, crash):
    finding = only(check(CASCADE + line, python=mm3))
    assert (finding.severity, finding.rule, finding.key) == ("error", rule, key)
    assert words in f"{finding.message} {finding.help}"
    with pytest.raises(FrameworkError, match=crash):
        real.ask("train")


@pytest.mark.parametrize("work_dir", ["runs", "runs/first"])
def test_a_work_directory_behind_a_link_to_nothing(check, project, work_dir):
    (project / "runs").symlink_to("purged")
    finding = only(check(CASCADE + f"work_dir = {work_dir!r}", select=["work-dir-unwritable"]))
    assert finding.severity == "warning"
    assert "runs is a link to purged, which doesn't exist" in finding.message


def test_the_catalogue_cannot_prove_a_type_or_argument_wrong(check):
    report = check(CASCADE + "model = dict(neck=dict(type='OwnNeck'), backbone=dict(own=1))")
    assert sorted(rules_of(report)) == ["warning argument-unknown", "warning type-unknown"]


NECK = "from mmdet.models import FPN\nfrom mmdet.registry import MODELS\n{}\nclass OwnNeck(FPN): ...\n"
USES_NECK = CASCADE + "custom_imports = dict(imports=['lab'])\nmodel = dict(neck=dict(type='OwnNeck'))"


@pytest.mark.parametrize(
    ("listed", "decorator", "expected"),
    [
        ("from .necks import OwnNeck", "@MODELS.register_module()", []),
        ("", "@MODELS.register_module()", ["error type-unknown"]),
        ("from . import necks", "", ["error type-unknown"]),
    ],
)
def test_a_projects_class_must_be_registered_and_imported(check, mm3, listed, decorator, expected):
    files = {"lab/__init__.py": listed, "lab/necks.py": NECK.format(decorator)}
    assert rules_of(check(USES_NECK, files, python=mm3)) == expected


def test_names_that_are_registered_in_a_loop_are_skipped(check, mm3):
    source = NECK.format("") + "for kind in [OwnNeck]:\n    MODELS.register_module(module=kind)\n"
    report = check(USES_NECK, {"lab.py": source}, python=mm3)
    assert rules_of(report) == []
    assert "the class OwnNeck" in [skipped.what for skipped in report.skipped]


def test_a_type_that_another_framework_adds_to_this_ones_registry(check):
    config = CASCADE + "model = dict(roi_head=dict(shared_head=dict(type='ResLayerExtraNorm', depth=50)))"
    assert rules_of(check(config, select=["type-unknown"])) == []


def test_a_config_of_the_other_generation(check, mm2):
    finding = only(check(CASCADE, python=mm2))
    assert (finding.severity, finding.rule) == ("error", "version-mismatch")
    assert "mmdet 2.28.2" in finding.message


@pytest.mark.parametrize(
    ("mmcv", "rejected"), [("2.0.0rc3", True), ("2.0.0", False), ("2.1.0", False), ("2.2.0", True)]
)
def test_packages_that_reject_each_other(check, mmcv, rejected):
    bounds = "mmcv_minimum_version = '2.0.0rc4'\nmmcv_maximum_version = '2.2.0'\nassert (mmcv_version)\n"
    files = {"mmdet/__init__.py": bounds, "mmdet/version.py": "__version__ = '3.3.0'"}
    files.update({"mmcv/__init__.py": "", "mmcv/version.py": f"__version__ = '{mmcv}'"})
    found = [finding.summary for finding in check(CASCADE, files, select=["version-mismatch"]).findings]
    assert found == [f"mmdet 3.3.0 rejects the installed mmcv {mmcv}"] * rejected


@pytest.mark.parametrize(
    ("line", "overrides", "advice"),
    [
        ("data_root = 'mine/'", [], "train_dataloader.dataset.data_root"),
        ("", ["width=32"], "model.neck.out_channels"),
        ("lr_config = dict(policy='step')", [], "`param_scheduler`"),
        ("optimizer = dict(type='SGD', lr=0.1)", [], "`optim_wrapper.optimizer`"),
        ("train_dataloder = dict(batch_size=4)", [], "`train_dataloader`"),
    ],
)
def test_a_setting_without_effect(check, line, overrides, advice):
    finding = only(check(CASCADE + line, cfg_options=overrides))
    assert (finding.severity, finding.rule) == ("warning", "setting-unused")
    assert advice in finding.help


@pytest.mark.parametrize(
    "line", ["width = 16", "note = 'second try'", "size = 4\ntrain_dataloader = dict(batch_size=size)"]
)
def test_a_variable_that_misleads_nobody(check, line):
    assert rules_of(check(CASCADE + line)) == []


def test_a_stale_variable_is_named_in_the_error_that_it_causes(check):
    files = {"base.py": CASCADE + "root = 'gone/'\ntrain_dataloader = dict(dataset=dict(data_root=root))"}
    finding = only(check("_base_ = 'base.py'\nroot = 'sample_configs/data/coco/'", files))
    assert finding.rule == "file-missing"
    assert "`root` is set again at config.py:2" in finding.message


@pytest.mark.parametrize(
    ("content", "flaw"), [(b"", "no weights"), (b"version https://git-lfs", "no weights"), (b"PK\x03\x04 half", "cut")]
)
def test_a_checkpoint_that_did_not_arrive_whole(check, content, flaw):
    assert flaw in only(check(CASCADE + "load_from = 'a.pth'", {"a.pth": content})).message


def test_checkpoints_that_are_remote_or_staged_are_not_missing(check):
    assert rules_of(check(CASCADE + "load_from = 'torchvision://resnet18'")) == []
    staged = check(CASCADE + "load_from = '/scratch/a.pth'", {"w/a.pth": b"\x80\x02"}, path_map={"/scratch": "w"})
    assert rules_of(staged) == []


SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"


@pytest.mark.parametrize(
    ("backbone", "key", "crash"),
    [("out_indices=(0, 1, 2)", "in_index", "out of range"), ("depth=50", "in_channels", "but got 256 channels")],
)
def test_a_decoder_that_does_not_fit_its_backbone(check, mm3, real, backbone, key, crash):
    finding = only(check(SEGMENTER + f"model = dict(backbone=dict({backbone}), auxiliary_head=None)", python=mm3))
    assert (finding.severity, finding.rule) == ("error", "feature-shape-mismatch")
    assert finding.key == f"model.decode_head.{key}"
    with pytest.raises(FrameworkError, match=crash):
        real.ask("train")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (SEGMENTER + "param_scheduler = dict(type='PolyLR', end=6)", ["warning schedule-mismatch"]),
        (SEGMENTER + "param_scheduler = dict(type='PolyLR', end=6, by_epoch=False)", []),
        (SEGMENTER + "param_scheduler = dict(type='PolyLR', end=2, convert_to_iter_based=True)", []),
        (CASCADE + "param_scheduler = dict(type='LinearLR', end=5, by_epoch=True)", []),
        (CASCADE + "param_scheduler = dict(type='LinearLR')", []),
        (CASCADE + "default_hooks = dict(param_scheduler=dict(type='mmyolo.YOLOv5ParamSchedulerHook'))", []),
        (
            CASCADE + "train_cfg = dict(max_epochs=500)\n"
            "default_hooks = dict(param_scheduler=dict(type='mmyolo.YOLOv5ParamSchedulerHook'))",
            ["warning schedule-mismatch"],
        ),
    ],
)
def test_a_schedule_against_its_loop(check, config, expected):
    assert rules_of(check(config)) == expected


@pytest.mark.parametrize(
    ("mean", "std", "expected"), [(0.5, 0.25, ["warning normalization-mismatch"]), (0, 1, []), (0, 255, [])]
)
def test_a_normalization_for_another_range(check, mean, std, expected):
    line = f"model = dict(data_preprocessor=dict(mean=[{mean}] * 3, std=[{std}] * 3))"
    assert rules_of(check(CASCADE + line)) == expected


@pytest.mark.parametrize(
    ("wrapper", "harm"),
    [
        ("type='MultiImageMixDataset', pipeline=[]", "the job stops with an unexpected keyword argument 'classes'"),
        ("type='RepeatDataset', times=2", "annotations are dropped or renumbered"),
    ],
)
def test_mmdet_2_ignores_classes_only_on_the_wrappers_that_it_builds_by_hand(check, wrapper, harm):
    config = (Path(__file__).parents[1] / "frameworks/detection/configs/mmdet2.py").read_text()
    config += "data['train']['type'] = 'CocoDataset'\n"
    config += f"data['train'] = dict({wrapper}, classes=data['train'].pop('classes'), dataset=data['train'])"
    assert only(check(config, select=["classes-not-applied"], data=False)).otherwise == harm
