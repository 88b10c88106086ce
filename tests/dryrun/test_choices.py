"""What the dry run decides before it needs torch."""

import sys

import numpy as np
import pytest

import cfglint.dryrun.runner
from cfglint.guest.dry_run import adapting
from cfglint.guest.dry_run.device import visible_device
from cfglint.guest.dry_run.risk import count_risks, label_risks, riskiest
from cfglint.guest.dry_run.shrinking import shrink
from cfglint.guest.dry_run.weights_names import Names

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"


def test_few_samples_cover_every_risk():
    labels = {0: [1, 1], 1: [0, 1, 1, 1], 2: [255, 1], 3: [19, 255], 4: [], 5: [0, 1], 6: [99]}
    sample, label = np.array([(sample, label) for sample, found in labels.items() for label in found]).T
    among = np.arange(7) != 6
    is_used = among[sample]
    risks = [*label_risks(sample[is_used], label[is_used], 7), *count_risks(np.bincount(sample), among)]
    assert [(sample, risk.label) for sample, risk in riskiest(risks, among)] == [(3, 255), (1, 0), (4, None)]


@pytest.mark.parametrize(
    ("device", "before", "after"),
    [
        ("cpu", "0,1", ""),
        ("auto", None, "0"),
        ("auto", "", ""),
        ("cuda", "GPU-a,GPU-b", "GPU-a"),
        ("cuda:1", "4, 6", "6"),
        ("cuda:2", "4,6", ""),
        ("cuda:3", None, "3"),
    ],
)
def test_the_device_counts_among_the_visible_ones(device, before, after):
    assert visible_device(device, before) == after


def test_only_weights_that_would_be_downloaded_are_dropped():
    local = {"type": "Pretrained", "checkpoint": "weights.pth"}
    remote = {"type": "Pretrained", "checkpoint": "open-mmlab://resnet"}
    config = {
        "model": {"a": {"init_cfg": local}, "b": {"init_cfg": [remote]}, "c": {"type": "TIMM", "pretrained": True}}
    }
    assert len(Names(config).downloads) == 2
    assert config["model"] == {
        "a": {"init_cfg": local},
        "b": {"init_cfg": None},
        "c": {"type": "TIMM", "pretrained": False},
    }


def segmenter(backbone):
    steps = [{"type": "RandomResize", "scale": (2048, 512), "ratio_range": (0.5, 2.0)}, {"crop_size": (512, 512)}]
    model = {"backbone": {"type": backbone}, "decode_head": {}, "data_preprocessor": {"size": (512, 512)}}
    return {"model": model, "train_dataloader": {"pipeline": steps}, "val_dataloader": {"pipeline": steps}}


def test_sizes_shrink_together_and_once():
    config = segmenter("ResNetV1c")
    assert shrink(config) == "images at 1/4 of their size"
    resize, crop = config["train_dataloader"]["pipeline"]
    assert (resize["scale"], resize["ratio_range"]) == ((512, 128), (0.5, 2.0))
    assert crop["crop_size"] == config["model"]["data_preprocessor"]["size"] == (128, 128)


def test_small_training_images_stay_as_they_are_whatever_the_other_splits_have():
    config = {**segmenter("ResNet"), "train_dataloader": {"pipeline": [{"type": "Resize", "scale": (64, 64)}]}}
    assert shrink(config) is None


@pytest.mark.parametrize("backbone", ["UNet", "VisionTransformer"])
def test_a_backbone_that_minds_its_size_is_not_shrunk(backbone):
    config = segmenter(backbone)
    assert (shrink(config), config) == (None, segmenter(backbone))


@pytest.mark.parametrize("options", [{"dry_run": False}, {"data": False}, {"ignore": ["dry-run"]}])
def test_no_worker_starts_when_no_dry_run_will_follow(check, monkeypatch, options):
    monkeypatch.delattr(cfglint.dryrun.runner, "Worker")
    report = check(CASCADE, **{"dry_run": True, "dry_run_prefix": "env", **options})
    assert (report.exit_code, report.dry_runs) == (0, [])


@pytest.mark.parametrize(("device", "status"), [("auto", 0), ("cpu", 2)])
def test_without_the_framework_it_is_skipped(check, device, status):
    report = check(CASCADE, dry_run=True, device=device)
    assert (report.exit_code, report.dry_runs) == (status, [])
    assert [skipped.why for skipped in report.skipped if "--python" in skipped.why and skipped.what == "dry run"]


def test_a_wrapper_that_fails_is_not_blamed_on_the_config(check):
    report = check(CASCADE, dry_run=True, dry_run_prefix=f"{sys.executable} -c \"exit('no such partition')\"")
    assert (report.findings, report.dry_runs) == ([], [])
    assert "no such partition" in report.skipped[-1].why


def test_only_trackers_are_left_out_and_each_is_named():
    own = [{"type": name} for name in ("AdvClsHook", "MemoryProfilerHook", "CometTailHook", "AimlessHook")]
    config = {
        "custom_hooks": [*own, {"type": "MMDetWandbHook"}],
        "visualizer": {"vis_backends": [{"type": "TensorboardVisBackend"}]},
    }
    assert adapting.silence_trackers(config) == ["MMDetWandbHook", "TensorboardVisBackend"]
    assert config == {"custom_hooks": own, "visualizer": {"vis_backends": [{"type": "LocalVisBackend"}]}}
