"""The pipeline conventions of mmpretrain and mmcls, with what their transforms need and do."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping

from ...config.node import Node
from ...model.conventions.pipeline import BatchAugments, Declaration, ModelInputs, Switch
from ...model.effect import Effect
from .. import resizing
from ..effects import names_labels
from ..generations import transforms as shared
from ..generations.pipeline import MMCV, MMENGINE
from ..generations.transforms import IMAGE, always

LABEL_KEYS = ("gt_label", "gt_score")


def _may_relabel(step: Node) -> bool:
    return step.is_a("KeyMapper", "PackMultiTaskInputs") or names_labels(LABEL_KEYS, step)


def _switches(config: Node) -> Iterator[Switch]:
    for hook in config["custom_hooks"].each():
        if hook.is_a("SwitchRecipeHook"):
            pipelines = [recipe["train_pipeline"] for recipe in hook["schedule"].each()]
            yield from (Switch(hook, pipeline=pipeline) for pipeline in pipelines if pipeline.value)


def _resize_edge(step: Node) -> Effect:
    return shared.resize_effect(resizing.to_edge(step["scale"].value, step["edge"].value))


def _mmcls_resize(step: Node) -> Effect:
    """Its `size` is a height and a width, or one edge and -1."""
    size = step["size"]
    if size[1].value == -1:
        return shared.resize_effect(resizing.to_edge(size[0].value, step["adaptive_side"].get(str) or "short"))
    sides = resizing.sides(size)
    if sides is None:
        return shared.resize_effect()
    return Effect("resize", needs=IMAGE, size=(sides[1], sides[0]), size_key=size)


_TRANSFORMS: Mapping[str, Declaration] = {
    **always(Effect("resize", unknown=("size",), needs=IMAGE), "RandomResizedCrop"),
    **always(Effect(unknown=("dtype",)), "ColorJitter", "RandomErasing", "Lighting", "RandAugment", "AutoAugment"),
}
_INPUTS = ModelInputs(plain_models=("ImageClassifier",))

MMPRETRAIN_1 = replace(
    MMENGINE,
    transforms={
        **shared.MMENGINE,
        **_TRANSFORMS,
        "ResizeEdge": _resize_edge,
        **always(Effect("pack"), "Collect"),
    },
    may_relabel=_may_relabel,
    path_datasets=("CustomDataset", "ImageNet"),
    switches=_switches,
    packer="PackInputs",
    inputs=replace(_INPUTS, plain_preprocessors=("ClsDataPreprocessor",)),
    batch_augments=BatchAugments(
        keys=("augments", "probs"),
        ignores_other_keys=False,
        example="Mixup",
        mixers=("Mixup",),
        float_arguments=("alpha",),
        shares_key="probs",
    ),
)
MMCLS_0 = replace(
    MMCV,
    transforms={**shared.MMCV, **_TRANSFORMS, "Resize": _mmcls_resize},
    may_relabel=_may_relabel,
    path_datasets=("CustomDataset", "ImageNet"),
    inputs=replace(_INPUTS, label_tolerant_heads=("CSRAClsHead",)),
    batch_augments=BatchAugments(
        keys=("augments",),
        ignores_other_keys=True,
        example="BatchMixup",
        mixers=("BaseMixupLayer", "BaseCutMixLayer"),
        float_arguments=("alpha", "prob"),
    ),
)
