"""Each fault in the widths of features, tried on every task. The tests marked `stack` run the same configs."""

import sys
from typing import NamedTuple

import pytest
from oracle import FrameworkError, Oracle, job_of
from support import REPOSITORY

from cfglint.plugin import network_of

SHAPE, LINEAR = "feature-shape-mismatch", "head-input-mismatch"
CHANNELS, PRODUCT = "channels", "cannot be multiplied"
OWN_PARTS = """
from mmengine.registry import MODELS
from torch.nn import Module

@MODELS.register_module()
class OwnPart(Module):
    def __init__(self):
        super().__init__()
"""
OWN = "dict(_delete_=True, type='OwnPart')"


def config(base, parts):
    return f"_base_ = 'sample_configs/{base}.py'\nmodel = dict({parts})\n"


def detector(parts):
    return config("voc_retinanet", parts)


def segmenter(parts):
    return config("segmenter", f"auxiliary_head=None, {parts}")


def classifier(parts):
    return config("classifier", parts)


def pyramid(channels=(8, 16, 32, 64), width=64):
    return f"neck=dict(type='FPN', in_channels={list(channels)}, out_channels={width}, num_outs=4)"


def linear_neck(channels=64, width=64):
    return f"neck=dict(type='LinearNeck', gap_dim=2, in_channels={channels}, out_channels={width}, norm_cfg=None)"


def decoder(kind, channels, more=""):
    levels = list(range(len(channels)))
    return f"decode_head=dict(type='{kind}', in_channels={channels}, in_index={levels}, {more})"


def borrowed(package, depth, stages):
    sizes = f"depth={depth}, stem_channels=8, base_channels=8, out_indices={stages}"
    return f"backbone=dict(_delete_=True, type='{package}.ResNet', {sizes})"


ONE_LEVEL = "backbone=dict(out_indices=(1,)), neck=None, bbox_head=dict(anchor_generator=dict(strides=[8]), {})"
CONCATENATES = "input_transform='resize_concat'"
MULTI_LEVEL = "neck=dict(type='MultiLevelNeck', in_channels={}, out_channels={}, scales=[1, 1, 1, 1])"
MIT = "backbone=dict(_delete_=True, type='MixVisionTransformer', embed_dims=8, num_layers=[1, 1, 1, 1]), "
FUSED = (
    "backbone=dict(out_indices=(0, 1, 2, 3)), "
    "neck=[dict(type='HRFuseScales', in_channels={}, out_channels={}), dict(type='GlobalAveragePooling')]"
)
TWO_NECKS = (
    "neck=[dict(type='FPN', in_channels=[16, 32], out_channels=8, num_outs=2), "
    "dict(type='ChannelMapper', in_channels={}, out_channels=16)]"
)


class Fault(NamedTuple):
    """A config, the rule and key of its one finding, the value that mends it, and what the framework raises."""

    config: str
    rule: str
    key: str
    right: object
    crash: str = CHANNELS


FAULTS = {
    "a deeper backbone under a neck": {
        "detector": Fault(detector("backbone=dict(depth=50)"), SHAPE, "neck.in_channels", [64, 128]),
        "segmenter": Fault(
            segmenter(f"backbone=dict(depth=50), {pyramid()}"), SHAPE, "neck.in_channels", [32, 64, 128, 256]
        ),
        "classifier": Fault(
            classifier(f"backbone=dict(depth=50), {linear_neck()}"), SHAPE, "neck.in_channels", 256, PRODUCT
        ),
    },
    "a head that doesn't fit the backbone": {
        "detector": Fault(detector(ONE_LEVEL.format("in_channels=32")), SHAPE, "bbox_head.in_channels", 16),
        "segmenter": Fault(segmenter("decode_head=dict(in_channels=32)"), SHAPE, "decode_head.in_channels", 64),
        "classifier": Fault(classifier("head=dict(in_channels=32)"), LINEAR, "head.in_channels", 64, PRODUCT),
    },
    "a head that doesn't fit the neck": {
        "detector": Fault(detector("neck=dict(out_channels=8)"), SHAPE, "bbox_head.in_channels", 8),
        "segmenter": Fault(segmenter(pyramid(width=8)), SHAPE, "decode_head.in_channels", 8),
        "classifier": Fault(classifier(linear_neck(width=8)), LINEAR, "head.in_channels", 8, PRODUCT),
    },
    "a neck for other levels": {
        "detector": Fault(
            detector("backbone=dict(out_indices=(1, 2, 3))"), SHAPE, "neck.in_channels", [16, 32, 64], "Assertion"
        ),
        "segmenter": Fault(
            segmenter(MULTI_LEVEL.format([16, 32, 64], 64)), SHAPE, "neck.in_channels", [8, 16, 32, 64], "Assertion"
        ),
        "classifier": Fault(
            classifier(FUSED.format([16, 32, 64], 64)), SHAPE, "neck.0.in_channels", [8, 16, 32, 64], "Assert"
        ),
    },
    "another framework's backbone": {
        "detector": Fault(detector(borrowed("mmpretrain", 50, (1, 2))), SHAPE, "neck.in_channels", [64, 128]),
        "segmenter": Fault(segmenter(borrowed("mmpretrain", 50, (0, 1, 2, 3))), SHAPE, "decode_head.in_channels", 256),
        "classifier": Fault(classifier(borrowed("mmdet", 50, (3,))), LINEAR, "head.in_channels", 256, PRODUCT),
    },
    "a list of necks": {
        "detector": Fault(detector(TWO_NECKS.format([16, 16])), SHAPE, "neck.1.in_channels", [8, 8]),
        "segmenter": Fault(
            segmenter(pyramid(width=8).replace("neck=", "neck=[") + "]"), SHAPE, "decode_head.in_channels", 8
        ),
        "classifier": Fault(classifier(FUSED.format([8, 16, 32, 64], 8)), LINEAR, "head.in_channels", 8, PRODUCT),
    },
    "another kind of head": {
        "two-stage detector": Fault(
            config(
                "cascade_rcnn",
                "backbone=dict(out_indices=(2,)), neck=None, "
                "rpn_head=dict(in_channels=32, anchor_generator=dict(strides=[16])), "
                "roi_head=dict(bbox_roi_extractor=dict(featmap_strides=[16]))",
            ),
            *(SHAPE, "roi_head.bbox_head.0.in_channels", 32, PRODUCT),
        ),
        "UPerNet": Fault(segmenter(decoder("UPerHead", [8, 32])), SHAPE, "decode_head.in_channels", [8, 16]),
        "SegFormer": Fault(
            segmenter(MIT + decoder("SegformerHead", [8, 16, 40])), SHAPE, "decode_head.in_channels", [8, 16, 32]
        ),
        "concatenating": Fault(
            segmenter(decoder("FCNHead", [8, 32], CONCATENATES)), SHAPE, "decode_head.in_channels", [8, 16]
        ),
        "stacked": Fault(
            classifier("head=dict(type='StackedLinearClsHead', in_channels=32, mid_channels=[8])"),
            *(LINEAR, "head.in_channels", 64, PRODUCT),
        ),
    },
    "a level that isn't there": {
        "detector": Fault(
            detector("backbone=dict(out_indices=(1,)), neck=None"),
            *(SHAPE, "bbox_head.anchor_generator.strides", None, "Assertion"),
        ),
        "segmenter": Fault(
            segmenter(f"{pyramid()}, decode_head=dict(in_index=4)"), SHAPE, "decode_head.in_index", None, "IndexError"
        ),
    },
}
CASES = {f"{name}: {task}": fault for name, tasks in FAULTS.items() for task, fault in tasks.items()}
SOUND = {
    "a detector without a neck": detector(ONE_LEVEL.format("in_channels=16")),
    "two necks": detector(TWO_NECKS.format([8, 8])),
    "a level that the pyramid skips": detector(
        "backbone=dict(out_indices=(0, 1, 2)), neck=dict(in_channels=[999, 16, 32], start_level=1)"
    ),
    "an extractor of one level, which ignores its out_channels": config(
        "cascade_rcnn", "roi_head=dict(bbox_roi_extractor=dict(featmap_strides=[4], out_channels=999))"
    ),
    "a segmenter with a neck": segmenter(pyramid()),
    "widths that add up to the right sum": segmenter(decoder("FCNHead", [12, 12], CONCATENATES)),
    "a classifier with a linear neck": classifier(linear_neck()),
    "a flattened map": classifier(linear_neck(channels=256).replace("gap_dim=2", "gap_dim=0")),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_found(check, name):
    fault = CASES[name]
    findings = check(fault.config, data=False).findings
    assert [(found.severity, found.rule, found.key) for found in findings] == [
        ("error", fault.rule, f"model.{fault.key}")
    ]
    fix = findings[0].fix
    assert (list(fix.assign.values()) if fix else [None]) == [fault.right]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_gets_no_finding(check, name):
    assert check(SOUND[name], data=False).findings == []


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (detector(f"backbone={OWN}, neck=dict(out_channels=8)"), ["model.bbox_head.in_channels"]),
        (segmenter(f"backbone={OWN}, {pyramid(width=8)}"), ["model.decode_head.in_channels"]),
        (classifier(f"backbone={OWN}, {linear_neck(width=8)}"), ["model.head.in_channels"]),
        (detector(f"neck={OWN}, bbox_head=dict(in_channels=5)"), []),
        (segmenter("neck=dict(type='OwnPart'), decode_head=dict(in_channels=5)"), []),
        (classifier(f"neck={OWN}, head=dict(in_channels=5)"), []),
    ],
    ids=[f"{part} of a {task}" for part in ("backbone", "neck") for task in ("detector", "segmenter", "classifier")],
)
def test_an_unknown_part_hides_only_its_own_output(check, model, keys):
    report = check(model + "custom_imports = dict(imports=['own'])", {"own.py": OWN_PARTS}, data=False)
    assert [finding.key for finding in report.findings] == keys


def test_an_absurd_number_of_levels_is_not_followed(project, warm_loader):
    (project / "config.py").write_text(detector("neck=dict(num_outs=1000)"))
    assert network_of(job_of("config.py", sys.executable)).features is None


def test_a_plugin_sees_the_features(project, warm_loader):
    (project / "config.py").write_text(detector("neck=dict(num_outs=4)"))
    network = network_of(job_of("config.py", sys.executable))
    assert (network.features.widths.channels(), network.features.strides) == ([16] * 4, (8, 16, 32, 64))
    assert [(joint.taken.widths.part.type, joint.arriving()) for joint in network.joints] == [
        ("FPN", [16, 32]),
        ("RetinaHead", [16] * 4),
    ]


@pytest.fixture(scope="module")
def real(mm3):
    with Oracle(mm3, next(REPOSITORY.glob("tests/**/real_mmdet.py"))) as oracle:
        yield oracle


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_a_real_crash(project, real, name):
    (project / "config.py").write_text(CASES[name].config)
    with pytest.raises(FrameworkError) as raised:
        real.ask("train")
    assert CASES[name].crash in str(raised.value).strip().splitlines()[-1]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_trains(project, real, name):
    (project / "config.py").write_text(SOUND[name])
    real.ask("train")
