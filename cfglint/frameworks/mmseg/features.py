"""What the backbones, necks and heads of mmseg take and give."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.conventions.features import FeatureConventions, Neck
from ...model.features import Features, Intake, Widths
from ..features import (
    MOST_LEVELS,
    PYRAMID,
    mobilenet_v2,
    of_package,
    one_width,
    resnet,
    stage_outputs,
    stage_strides,
    swin,
    takes_each_level,
    whole_numbers,
)

# For each head, whether it has a layer for each level that `in_index` picks. The others take one map.
HEADS = {
    **of_package("mmseg", "FCNHead PSPHead ASPPHead DepthwiseSeparableASPPHead OCRHead APCHead CCHead DAHead", False),
    **of_package("mmseg", "DMHead DNLHead EMAHead GCHead ISAHead NLHead PSAHead", False),
    **of_package("mmseg", "UPerHead SegformerHead FPNHead", True),
}


def _mix_transformer(backbone: Node) -> Features | None:
    """SegFormer's backbone has `embed_dims` channels for each attention head of a stage."""
    width, stages = backbone["embed_dims"].get(int), len(list(backbone["num_layers"]))
    if not width:
        return None
    channels = [width * heads for heads in whole_numbers(backbone["num_heads"])[:stages]]
    settings = ("type", "embed_dims", "num_heads", "out_indices")
    return stage_outputs(backbone, channels, stage_strides(backbone), settings)


def _unet(backbone: Node) -> Features | None:
    """It gives every stage of its decoder, from the widest to `base_channels`."""
    base, stages = backbone["base_channels"], backbone["num_stages"]
    if not base.get(int) or not 0 < (stages.get(int) or 0) <= MOST_LEVELS:
        return None
    channels = tuple(base.value * 2**stage for stage in reversed(range(stages.value)))
    return Features(Widths(backbone, base, channels), levels_key=stages, set_by=(base, stages))


def _erfnet(backbone: Node) -> Features | None:
    """It gives only the last stage of its decoder."""
    key = backbone["dec_non_bottleneck_channels"]
    channels = whole_numbers(key)[-1:]
    return Features(Widths(backbone, key, channels), levels_key=backbone, set_by=(key,)) if channels else None


def _multi_level_gives(neck: Node, given: Features | None) -> Features | None:
    return one_width(neck, neck["scales"], len(list(neck["scales"])))


def _head_intakes(model: Node, given: Features) -> Iterator[Intake]:
    for head in (*model["decode_head"].each(), *model["auxiliary_head"].each()):
        if head.class_name not in HEADS:
            continue
        key, index = head["in_channels"], head["in_index"]
        concatenates = head["input_transform"].value == "resize_concat"
        if concatenates or HEADS[head.class_name]:
            channels, levels = whole_numbers(key), whole_numbers(index)
        elif key.get(int) is not None and index.get(int) is not None:
            channels, levels = (key.value,), (index.value,)
        else:
            continue
        if channels and len(channels) == len(levels):
            yield Intake(Widths(head, key, channels), levels, levels_key=index, concatenates=concatenates)


FEATURES = FeatureConventions(
    models=("EncoderDecoder",),
    backbones={
        **of_package("mmseg", "ResNet ResNetV1c ResNetV1d ResNeXt ResNeSt", resnet),
        "mmseg.MobileNetV2": mobilenet_v2,
        "mmseg.UNet": _unet,
        "mmseg.ERFNet": _erfnet,
        "mmseg.SwinTransformer": swin,
        "mmseg.MixVisionTransformer": _mix_transformer,
    },
    necks={"mmseg.FPN": PYRAMID, "mmseg.MultiLevelNeck": Neck(takes_each_level, _multi_level_gives)},
    head_intakes=_head_intakes,
)
