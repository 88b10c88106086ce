"""Each fault of a pipeline that can happen in more than one task, tried on every task of both generations."""

from pathlib import Path
from typing import NamedTuple

import pytest
import segmenters
from frameworks.classification.conftest import MMCLS
from frameworks.detection.bases import MMDET2_TEXT
from oracle import FrameworkError, Oracle
from support import REPOSITORY, rules_of

ORACLES = Path(__file__).parents[1] / "frameworks"


def sample(name):
    """The config's own text, since a list that is inherited can't be edited in every generation."""
    text = (REPOSITORY / "sample_configs" / name).read_text()
    return text + "train_dataloader['dataset']['pipeline'] = list(train_dataloader['dataset']['pipeline'])\n"


# Each base names its training pipeline `steps`. The loader is its first step.
MMENGINE_STEPS = "steps = train_dataloader['dataset']['pipeline']\n"
MMCV_STEPS = "steps = data['train']['pipeline'] = [dict(step) for step in data['train']['pipeline']]\n"
BASES = {
    "mmdet 3": sample("cascade_rcnn.py") + MMENGINE_STEPS,
    "mmseg 1": sample("segmenter.py") + MMENGINE_STEPS,
    "mmpretrain": sample("classifier.py") + MMENGINE_STEPS,
    "mmdet 2": MMDET2_TEXT + MMCV_STEPS,
    "mmseg 0": segmenters.MMSEG_0 + MMCV_STEPS,
    "mmcls": MMCLS + MMCV_STEPS,
}
MMENGINE, MMCV = list(BASES)[:3], list(BASES)[3:]


class Fault(NamedTuple):
    """`rules` gives the error in each framework where the edit means something; None where it does no harm."""

    edit: str
    rules: dict
    crash: str = ""


def everywhere(rule, frameworks=BASES, **exceptions):
    return {**dict.fromkeys(frameworks, rule), **{name.replace("_", " "): own for name, own in exceptions.items()}}


TO_TENSOR = "('DefaultFormatBundle', 'ImageToTensor')"
NORMALIZE = "dict(type='Normalize', mean=[128] * 3, std=[64] * 3)"
FAULTS = {
    "no fault": Fault("", everywhere(None)),
    "four input channels": Fault(
        "model['backbone']['in_channels'] = 4", everywhere("input-channels-mismatch"), "to have 4 channels"
    ),
    "one input channel": Fault(
        "model['backbone']['in_channels'] = 1", everywhere("input-channels-mismatch"), "to have 1 channels"
    ),
    "a mean of four": Fault(
        "model.get('data_preprocessor', locals().get('data_preprocessor')).update(mean=[9] * 4, std=[9] * 4)",
        everywhere("input-channels-mismatch", MMENGINE),
        "must match|1 or 3 values",
    ),
    "no loader": Fault("del steps[0]", everywhere("pipeline-incomplete")),
    "no packer": Fault("del steps[-1]", everywhere("pipeline-incomplete")),
    "no steps": Fault("steps.clear()", everywhere("pipeline-incomplete")),
    "a step before the loader": Fault("steps.insert(0, dict(type='Pad', size=(64, 64)))", everywhere("pipeline-order")),
    "a step after the packer": Fault(
        "steps.append(dict(type='Pad', size=(64, 64)))", everywhere("pipeline-order", [*MMENGINE, *MMCV[:2]])
    ),
    "normalized only in training": Fault(
        f"steps.insert(-1, {NORMALIZE})", everywhere("normalization-mismatch", MMENGINE)
    ),
    "a step after the tensor": Fault(
        "steps.insert(-1, dict(type='Pad', size=(64, 64)))",
        everywhere("pipeline-order", MMCV, mmcls="collected-input-invalid"),
        "DataContainer|copyMakeBorder",
    ),
    "a flip after the tensor": Fault(
        "steps.insert(-1, dict(type='RandomFlip', **{'flip_prob' if 'head' in model else 'flip_ratio': 1.0}))",
        everywhere("pipeline-order", MMCV, mmcls="collected-input-invalid"),
        "DataContainer|step must be|axis",
    ),
    "no tensor": Fault(
        f"steps[:] = [step for step in steps if step['type'] not in {TO_TENSOR}]",
        everywhere("pipeline-incomplete", MMCV, mmcls="collected-input-invalid"),
        "channels",
    ),
    "bytes for the backbone": Fault(
        "steps[0]['to_float32'] = False",
        {"mmdet 2": None, "mmseg 0": "pipeline-incomplete", "mmcls": "collected-input-invalid"},
        "Byte|unsigned char",
    ),
    "bytes in validation": Fault(
        "tested = data['val']['pipeline'][1]['transforms']; tested.remove(normalize); steps.remove(normalize)\n"
        "tested[-1]['meta_keys'] = ('ori_shape', 'img_shape', 'pad_shape', 'scale_factor')",
        {"mmdet 2": "pipeline-incomplete"},
        "Byte|unsigned char",
    ),
    "a flip before the annotations": Fault(
        "steps.insert(1, dict(type='RandomFlip', prob=0.5))",
        {"mmdet 3": "pipeline-order", "mmseg 1": "mask-misaligned", "mmpretrain": None, "mmseg 0": "mask-misaligned"},
    ),
    "random sizes in a batch": Fault(
        "steps.insert(-1, dict(type='RandomResize', scale=(64, 64), ratio_range=(1.0, 2.0)))",
        {"mmdet 3": None, "mmseg 1": "batch-sizes-differ", "mmpretrain": "images-not-one-size"},
        "equal size",
    ),
}
CASES = [(name, framework) for name, fault in FAULTS.items() for framework in fault.rules]


def files_of(framework):
    return segmenters.dataset({}) if framework == "mmseg 0" else {}


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "framework"), CASES)
def test_a_fault_is_found_in_every_task(check, name, framework):
    fault = FAULTS[name]
    report = check(BASES[framework] + fault.edit, files_of(framework))
    errors = {rule for rule in rules_of(report) if rule.startswith("error")}
    assert errors == ({f"error {fault.rules[framework]}"} if fault.rules[framework] else set())


@pytest.mark.parametrize("framework", BASES)
def test_the_frameworks_agree(project, mm2, mm3, framework):
    """One test for each framework, which is slow to import."""
    folder, script, arguments = {
        "mmdet": ("detection", "real_mmdet.py", {}),
        "mmseg": ("segmentation", "real_mmseg.py", {}),
    }.get(framework.split()[0], ("classification", "real_classifier.py", {"config": "config.py"}))
    with Oracle(mm3 if framework in MMENGINE else mm2, ORACLES / folder / script) as real:
        for name, fault in FAULTS.items():
            if not fault.crash or not fault.rules.get(framework):
                continue
            segmenters.write({"config.py": BASES[framework] + fault.edit, **files_of(framework)})
            with pytest.raises(FrameworkError, match=fault.crash):
                real.ask("train", **arguments)
                pytest.fail(f"it trains with {name}")
