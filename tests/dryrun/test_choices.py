"""What the dry run decides before it needs torch."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import cfglint.dryrun.runner
from cfglint.dryrun.attempts import next_request
from cfglint.dryrun.worker import Outcome
from cfglint.guest.dry_run import adapting
from cfglint.guest.dry_run.device import visible_device
from cfglint.guest.dry_run.risk import count_risks, label_risks, riskiest
from cfglint.guest.dry_run.shrinking import shrink
from cfglint.guest.dry_run.weights_names import Names
from cfglint.guest.protocol import Adapted, Crash, Lightened, Stack, Stage
from cfglint.guest.request import Program, Request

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
    assert shrink(config, 4) == (4, "images at 1/4 of their size")
    resize, crop = config["train_dataloader"]["pipeline"]
    assert (resize["scale"], resize["ratio_range"]) == ((512, 128), (0.5, 2.0))
    assert crop["crop_size"] == config["model"]["data_preprocessor"]["size"] == (128, 128)


@pytest.mark.parametrize(("levels", "divisor"), [(4, 2), (5, 4)])
def test_a_model_that_picks_queries_keeps_enough_positions(levels, divisor):
    config = segmenter("ResNet")
    config["model"].update(num_queries=900, num_feature_levels=levels)
    assert shrink(config, 4).divisor == divisor


def test_small_training_images_stay_as_they_are_whatever_the_other_splits_have():
    config = {**segmenter("ResNet"), "train_dataloader": {"pipeline": [{"type": "Resize", "scale": (64, 64)}]}}
    assert shrink(config, 4) == (1, None)


@pytest.mark.parametrize("backbone", ["UNet", "VisionTransformer", "HRNet"])
def test_a_backbone_that_minds_its_size_is_not_shrunk(backbone):
    config = segmenter(backbone)
    assert (shrink(config, 4).words, config) == (None, segmenter(backbone))


def test_a_size_that_fits_no_stride_shrinks_to_one_that_fits_none():
    config = segmenter("ResNet")
    crop = config["train_dataloader"]["pipeline"][1]
    crop["crop_size"] = (513, 642)
    shrink(config, 4)
    assert crop["crop_size"] == (129, 161)


@pytest.mark.parametrize(
    ("steps", "divisor"), [(["Resize", "Pad"], 4), (["Pad", "Resize"], 1), (["Resize", "Pad to 8"], 1), (["Resize"], 1)]
)
def test_a_backbone_with_a_stride_is_shrunk_only_if_its_images_are_padded_to_that(steps, divisor):
    known = {
        "Resize": {"type": "Resize", "img_scale": (1333, 800)},
        "Pad": {"type": "Pad", "size_divisor": 32},
        "Pad to 8": {"type": "Pad", "size_divisor": 8},
    }
    data = {"train": {"pipeline": [known["Resize"], known["Pad"]]}, "val": {"pipeline": [known[one] for one in steps]}}
    assert shrink({"model": {"backbone": {"type": "HRNet"}, "bbox_head": {}}, "data": data}, 4).divisor == divisor


@pytest.mark.parametrize(("adds_true_boxes", "proposals"), [(True, 32), (False, 128)])
def test_fewer_boxes_leave_out_no_true_one_and_mend_no_setting(adds_true_boxes, proposals):
    config = segmenter("ResNet")
    sampler = {"num": 512, "pos_fraction": 0.25, "add_gt_as_proposals": adds_true_boxes}
    rpn, rcnn = {"nms": {}, "nms_pre": 2e3, "max_per_img": 1000}, {"max_per_img": 100}
    config["model"].update(train_cfg={"rpn_proposal": rpn, "rcnn": {"sampler": sampler}}, test_cfg={"rcnn": rcnn})
    assert shrink(config, 2) == (2, "images at 1/2 of their size and fewer candidate boxes")
    assert (sampler["num"], sampler["pos_fraction"]) == (128, 0.75)
    assert (rpn["max_per_img"], rpn["nms_pre"], rcnn["max_per_img"]) == (proposals, 2e3, 100)


@pytest.mark.parametrize(
    ("earlier", "text", "change"),
    [
        (Adapted(shrunk="a quarter", divisor=4), "input image is smaller than kernel", {"largest_divisor": 2}),
        (Adapted(shrunk="a half", divisor=2), "selected index k out of range", {"largest_divisor": 1}),
        (Adapted(shrunk="a quarter", divisor=4), "anything else", {"may_shrink": False}),
        (Lightened("folded"), "selected index k out of range", {"may_shrink": False}),
        (Adapted(), "selected index k out of range", {}),
    ],
)
def test_a_crash_counts_only_once_nothing_is_made_smaller(earlier, text, change):
    request = Request("", "", True, Program(), (), {}, None, None, {})
    crash = Crash(Stage("train"), Stack(), "RuntimeError", text)
    assert next_request(request, Outcome([earlier, crash])) == replace(request, **change)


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
