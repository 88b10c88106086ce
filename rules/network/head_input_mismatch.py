"""Whether the backbone's features fit the head."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, rule

from ..common import is_left_over
from ..shared.classifiers import scorer

RESNETS = ("ResNet", "ResNetV1c", "ResNetV1d", "ResNet_CIFAR", "ResNeXt", "SEResNet", "SEResNeXt")
POOLINGS = ("GlobalAveragePooling", "GeneralizedMeanPooling")
SET_THE_WIDTH = ("type", "depth", "base_channels", "num_stages", "out_indices", "expansion")


@rule("head-input-mismatch")
def head_input_mismatch(job: Job) -> Iterator[Problem]:
    """A classifier's linear head doesn't fit what its ResNet gives: another width, or a map that nothing pools.

    ## Why it matters

    Changing `depth` from 18 to 50 makes the features four times as wide, and the head's `in_channels` doesn't follow.
    The first batch stops with "mat1 and mat2 shapes cannot be multiplied".

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(backbone=dict(depth=50), head=dict(in_channels=256))
    ```
    """
    model = job.config["model"]
    head, neck, width = model["head"], model["neck"], _width(model["backbone"]) if scorer(job) else None
    is_linear = model.is_a("ImageClassifier") and head.is_a("LinearClsHead", "MultiLabelLinearClsHead")
    if not (width and is_linear and model.is_stock and head.is_stock):
        return
    given, otherwise = head["in_channels"], "the first batch raises in the head's linear layer"
    if neck.value is None:
        summary = f"{head.type} takes a vector, but {model['backbone'].type} gives a feature map and there is no neck"
        yield Problem("error", summary, neck, (), otherwise, "set neck=dict(type='GlobalAveragePooling')")
    elif neck.is_stock and neck.is_a(*POOLINGS) and given.get(int) not in (width, None):
        summary = f"{head.type} has in_channels={given.value}, but {model['backbone'].type} gives {width} channels"
        is_stale = is_left_over(given, *(model["backbone"][key] for key in SET_THE_WIDTH))
        advice = f"set in_channels={width}" + ("" if is_stale else f", or give the backbone {given.value} channels")
        yield Problem("error", summary, given, (), otherwise, advice, fix=Fix({given.path: width}, safe=is_stale))


def _width(backbone: Node) -> int | None:
    """The channels of a classifier ResNet's last output."""
    is_own = backbone.definition is not None and backbone.definition.package in ("mmpretrain", "mmcls")
    stages = [stage.get(int) for stage in backbone["out_indices"]]
    depth, base = backbone["depth"].get(int), backbone["base_channels"].get(int)
    if not is_own or backbone.type not in RESNETS or not depth or not base or not stages or None in stages:
        return None
    expansion = backbone["expansion"].get(int) or (1 if depth < 50 else 4)
    last = max(stage for stage in stages if stage is not None)
    return base * expansion << last if 0 <= last < (backbone["num_stages"].get(int) or 0) else None
