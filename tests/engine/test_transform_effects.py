"""The trace as a plugin sees it, and what a plugin's `Effect` adds to it."""

import json
import re

import pytest
from frameworks.detection.bases import YOLO
from support import REPOSITORY, only, rules_of

from cfglint import CfglintError

GUIDE = (REPOSITORY / "docs/plugins.md").read_text()
EFFECTS = next(block for block in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL) if "AddDepth" in block)
LAB = """
from mmengine.registry import TRANSFORMS
from elsewhere import anything

@TRANSFORMS.register_module()
class AddDepth:
    def __call__(self, results):
        results['img'] = anything(results['img'])

@TRANSFORMS.register_module()
class Tile:
    def __init__(self, side): ...
    def __call__(self, results):
        results['img'] = anything(results['img'])

@TRANSFORMS.register_module()
class DropSmall:
    def __call__(self, results):
        results['gt_bboxes'] = anything(results['gt_bboxes'])

@TRANSFORMS.register_module()
class Opaque:
    def __call__(self, results):
        return anything(results)
"""
# Reports the last state of the last pipeline that trains.
SHOW = """
import json
from cfglint.plugin import Problem, rule, traces

@rule("show")
def show(job):
    '''Shows a state.'''
    trace = [trace for trace in traces(job) if trace.is_training][-1]
    end = trace.end
    state = dict(
        size=end.size, channels=end.channels, dtype=end.dtype, labels=end.labels, lacks_masks=end.lacks("gt_masks"),
        sizes=end.shapes and end.shapes.image.tolist(), pipeline=trace.node.key)
    yield Problem("warning", json.dumps(state))
"""
IMPORT = "custom_imports = dict(imports=['lab'])\n"
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n" + IMPORT
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n" + IMPORT
TRAIN, VAL = (f"_base_.{split}_dataloader.dataset.pipeline" for split in ("train", "val"))
KNOWN = {"channels": 3, "dtype": "uint8", "labels": {}, "lacks_masks": True, "sizes": [[64, 48]]}
NO_IMAGE = {"channels": None, "dtype": None, "sizes": None}


@pytest.fixture
def plugged(check):
    return lambda config, plugin, **options: check(
        config, {"lab.py": LAB, "plugin.py": plugin}, plugins=["plugin.py"], **options
    )


def described(name, effect):
    return f"from cfglint.plugin import Effect, transform\nown = transform({name!r})(lambda step: {effect})\n"


@pytest.mark.parametrize(
    ("step", "plugin", "changes"),
    [
        ("type='RandomFlip', prob=0.5", "", {}),
        ("type='Pad', size=(96, 80)", "", {"size": [96, 80], "sizes": [[96, 80]]}),
        ("type='RandomApply', transforms=[dict(type='Pad', size=(96, 80))]", "", {"sizes": None}),
        ("type='Pad', size=(10**30, 80)", "", {"sizes": None}),
        ("type='DropSmall'", "", {}),
        ("type='AddDepth'", "", NO_IMAGE),
        ("type='Opaque'", "", {**NO_IMAGE, "lacks_masks": False}),
        ("type='AddDepth'", EFFECTS, {"channels": 4}),
        ("type='Tile', side=32", EFFECTS, {"size": [32, 32], "sizes": [[32, 32]]}),
        ("type='AddDepth'", described("AddDepth", "{1: 2}"), {**NO_IMAGE, "labels": {"1": 2}}),
        ("type='Opaque'", described("Opaque", "Effect(sets=('gt_masks',))"), {"lacks_masks": False}),
        ("type='Opaque'", described("Opaque", "Effect(unknown=('labels',))"), {"labels": None}),
    ],
)
def test_a_step_changes_only_what_it_may_touch(plugged, step, plugin, changes):
    report = plugged(f"{CASCADE}{TRAIN}.insert(3, dict({step}))", plugin + SHOW, select=["show"])
    expected = {"size": None, "pipeline": "train_dataloader.dataset.pipeline", **KNOWN, **changes}
    assert json.loads(only(report).message) == expected


def test_the_pipeline_of_a_hook_is_traced(plugged):
    steps = f"[*{TRAIN}[:2], dict(type='LetterResize', scale=(96, 96))]"
    hook = f"custom_hooks = [dict(type='mmdet.PipelineSwitchHook', switch_epoch=0, switch_pipeline={steps})]"
    state = json.loads(only(plugged(YOLO + hook, SHOW, select=["show"])).message)
    assert (state["pipeline"], state["size"]) == ("custom_hooks.0.switch_pipeline", [96, 96])


def test_declared_channels_reach_the_backbone(plugged):
    config = SEGMENTER + "".join(f"{steps}.insert(1, dict(type='AddDepth'))\n" for steps in (TRAIN, VAL))
    config += "model = dict(data_preprocessor=dict(mean=[0] * 4, std=[255] * 4))\n"
    assert rules_of(plugged(config, "")) == []
    finding = only(plugged(config, EFFECTS))
    assert (finding.rule, finding.key) == ("input-channels-mismatch", "model.backbone.in_channels")
    assert rules_of(plugged(config + "model['backbone'] = dict(in_channels=4)", EFFECTS)) == []


def test_a_declared_size_reaches_the_neck(plugged):
    config = f"{YOLO}{IMPORT}{TRAIN}.insert(3, dict(type='Tile', side=80))"
    assert rules_of(plugged(config, "")) == []
    finding = only(plugged(config, EFFECTS))
    assert (finding.rule, finding.key) == ("image-size-indivisible", "train_dataloader.dataset.pipeline.3")


def test_declared_labels_are_followed(plugged):
    config = f"{SEGMENTER}{TRAIN}.insert(2, dict(type='Opaque'))"
    assert rules_of(plugged(config, described("Opaque", "Effect(labels={255: 9})"))) == ["error label-out-of-range"]


@pytest.mark.parametrize("effect", ["Effect(needs='img')", "Effect(unknown=('colour',))", "Effect(size=512)", "None"])
def test_a_faulty_description_is_blamed_on_its_plugin(plugged, effect):
    with pytest.raises(CfglintError, match=r"the transform .* of plugin\.py failed on train_dataloader"):
        plugged(f"{CASCADE}{TRAIN}.insert(3, dict(type='Opaque'))", described("Opaque", effect))


def test_a_key_that_a_described_step_needs_must_be_set_before_it(plugged):
    config = f"{CASCADE}{TRAIN}.insert(3, dict(type='AddDepth'))"
    finding = only(plugged(config, described("AddDepth", "Effect(needs=('img', 'depth'))")))
    assert (finding.rule, "gives AddDepth no 'depth'" in finding.summary) == ("pipeline-incomplete", True)
    assert plugged(config, described("AddDepth", "Effect(needs=('img', 'gt_bboxes'))")).findings == []


def test_channels_that_come_later_are_not_held_against_an_earlier_step(plugged):
    steps = "[dict(type=name) for name in ('Opaque', 'PhotoMetricDistortion', 'AddDepth')]"
    config = f"{SEGMENTER}{TRAIN}[3:3] = {steps}\n{VAL}.insert(1, dict(type='AddDepth'))\n"
    config += "model = dict(backbone=dict(in_channels=4), data_preprocessor=dict(mean=[0] * 4, std=[255] * 4))"
    assert plugged(config, EFFECTS).exit_code == 0


@pytest.mark.parametrize("field", ["channels='4'", "role='Resize'", "dtype='float32'"])
def test_a_value_that_an_effect_can_not_hold_is_the_plugins_fault(plugged, field):
    with pytest.raises(CfglintError, match=f"plugin.py failed.*`{field.partition('=')[0]}`"):
        plugged(f"{CASCADE}{TRAIN}.insert(3, dict(type='AddDepth'))", described("AddDepth", f"Effect({field})"))
