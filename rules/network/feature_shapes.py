"""The feature maps that pass from a backbone through the neck to the heads."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, count, listing, rule

from ..shared.detectors import PYRAMIDS, RESNETS, dense_heads, is_exactly, whole_numbers
from .widths import Width, backbone_output, head_input, is_rounded_apart, neck_input, neck_output

ONE_LEVEL_DECODERS = ("FCNHead", "PSPHead", "ASPPHead", "DepthwiseSeparableASPPHead")
LEVEL_BY_LEVEL = ("YOLOv5HeadModule", "YOLOv6HeadModule", "YOLOv8HeadModule", "PPYOLOEHeadModule")


def _mismatch(at: Node, right: object, reason: str, other: Node) -> Problem:
    return Problem(
        "error",
        f"{at.key} is {at.value!r}{'' if at.written else ' by default'}, but {reason}",
        at=at,
        otherwise="the job stops when it builds the model, or at its first batch",
        help=f"set {at.path[-1]}={right!r}" if right is not None else "make the two agree",
        related=[(other.key, other)],
        fix=None if right is None else Fix({at.path: right}),
    )


@rule("feature-shape-mismatch")
def feature_shape_mismatch(job: Job) -> Iterator[Problem]:
    """A part of a detector or segmenter expects other channels, levels or sizes than the part before it gives.

    ## Why it matters

    These numbers are repeated by hand: a ResNet's depth decides the neck's `in_channels`, the neck's outputs decide
    the heads' channels and strides, and the RoI layer decides what the box and mask heads get. In mmyolo the
    backbone, the neck and the head each have a `widen_factor`. Changing one alone stops the job with a shape error from
    deep inside torch.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(backbone=dict(depth=50))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(backbone=dict(depth=50), neck=dict(in_channels=[64, 128]))
    ```
    """
    model = job.config["model"]
    if job.task == "detection" and model.is_stock:
        for check in (_neck_inputs, _widths, _head_inputs, _levels, _anchors, _roi_sizes, _queries):
            yield from list(check(model))[:1]
    elif job.task == "segmentation" and model.type == "EncoderDecoder" and model.is_stock:
        yield from _decoder_inputs(model)


def _backbone_channels(backbone: Node) -> list[int] | None:
    stages, depth = whole_numbers(backbone["out_indices"]), backbone["depth"].get(int)
    if is_exactly(backbone, *RESNETS) and depth:
        width = (backbone["base_channels"].get(int) or 64) * (4 if depth >= 50 else 1)
    else:
        width = backbone["embed_dims"].get(int) or 0 if is_exactly(backbone, "SwinTransformer") else 0
    return [width * 2**stage for stage in sorted(stages)] if width and stages else None


def _neck_inputs(model: Node) -> Iterator[Problem]:
    backbone, neck = model["backbone"], model["neck"]
    given, taken = _backbone_channels(backbone), whole_numbers(neck["in_channels"])
    if given and taken and is_exactly(neck, *PYRAMIDS, "ChannelMapper"):
        end = neck["end_level"].get(int)
        used = slice(neck["start_level"].get(int), None if end is None or end < 0 else end + 1)
        if len(given) != len(taken) or given[used] != taken[used]:
            yield _mismatch(neck["in_channels"], given, f"this {backbone.type} gives {given} channels", backbone)


def _widths(model: Node) -> Iterator[Problem]:
    backbone, neck = model["backbone"], model["neck"]
    plain = _backbone_channels(backbone)
    given = neck_output(neck)
    levels, module = len(given.unscaled) if given else 0, model["bbox_head"]["head_module"]
    joints = [
        (Width(backbone, backbone, plain) if plain else backbone_output(backbone), neck_input(neck)),
        (given, head_input(model["bbox_head"], levels)),
    ]
    known = [(giver, taker) for giver, taker in joints if giver and taker]
    for giver, taker in known:
        if giver.scaled() != taker.scaled():
            reason = f"{giver.part.type} gives {giver.scaled()} channels and {taker.part.type} takes {taker.scaled()}"
            yield _other_factor(known, reason) or _mismatch(taker.key, _fitting(giver, taker), reason, giver.key)
    strides = module["featmap_strides"]
    if levels and module.is_stock and module.is_a(*LEVEL_BY_LEVEL) and len(list(strides)) not in (0, levels):
        yield _mismatch(strides, None, f"the neck gives {count(levels, 'level')}", neck["in_channels"])
    taken = neck_input(neck)
    if taken and is_rounded_apart(taken):
        problem = _mismatch(taken.factor, None, f"{neck.type} can't join maps rounded to {taken.scaled()}", taken.key)
        yield replace(problem, help="use a factor that scales each of in_channels to a multiple of 8")


def _other_factor(joints: list[tuple[Width, Width]], reason: str) -> Problem | None:
    """If one `widen_factor` for all parts mends it. The one that was set last is meant, or else the commonest."""
    factors = list(dict.fromkeys(width.factor for joint in joints for width in joint if width.factor))
    values = [factor.value for factor in factors]
    for meant in sorted(factors, key=lambda factor: (factor.inheritance_depth, -values.count(factor.value))):
        if all(giver.scaled(meant.value) == taker.scaled(meant.value) for giver, taker in joints):
            wrong = [factor for factor in factors if factor.value != meant.value]
            return replace(
                _mismatch(wrong[0], meant.value, f"{meant.key} is {meant.value}", meant),
                details=[reason],
                help=f"set {listing([f'{factor.key}={meant.value}' for factor in wrong])}",
                fix=Fix({factor.path: meant.value for factor in wrong}),
            )
    return None


def _fitting(giver: Width, taker: Width) -> list[int] | int | None:
    """The `in_channels` that the taker scales to what it is given."""
    channels = [round(number / (taker.factor.value or 1)) for number in giver.scaled()]
    if taker._replace(unscaled=channels).scaled() != giver.scaled():
        return None
    return channels[0] if taker.key.get(int) and len(set(channels)) == 1 else channels


def _decoder_inputs(model: Node) -> Iterator[Problem]:
    backbone = model["backbone"]
    given = _backbone_channels(backbone) if model["neck"].value is None else None
    for head in (*model["decode_head"].each(), *model["auxiliary_head"].each()):
        level, taken = head["in_index"].get(int), head["in_channels"].get(int)
        if not given or level is None or not is_exactly(head, *ONE_LEVEL_DECODERS):
            continue
        if not -len(given) <= level < len(given):
            reason = f"the backbone gives {count(len(given), 'level')}"
            yield _mismatch(head["in_index"], None, reason, backbone["out_indices"])
        elif taken not in (None, given[level]):
            reason = f"this {backbone.type} gives {given[level]} channels at in_index={level}"
            yield _mismatch(head["in_channels"], given[level], reason, backbone)


def _head_inputs(model: Node) -> Iterator[Problem]:
    neck, roi_head = model["neck"], model["roi_head"]
    given = neck["out_channels"].get(int) if is_exactly(neck, *PYRAMIDS, "ChannelMapper") else None
    heads = dense_heads(model)
    if roi_head.is_stock and not roi_head["shared_head"]:
        heads += [
            head
            for name in ("bbox", "mask")
            for head in roi_head[f"{name}_head"].each()
            if head.is_stock
            and all(node.type == "SingleRoIExtractor" for node in roi_head[f"{name}_roi_extractor"].each())
        ]
    taken = [head["in_channels"] for head in heads if not head.is_a("DETRHead", "SABLHead")]
    extractors = [node for name in ("bbox", "mask") for node in roi_head[f"{name}_roi_extractor"].each()]
    taken += [
        node["out_channels"] for node in extractors if roi_head.is_stock and is_exactly(node, "SingleRoIExtractor")
    ]
    for channels in taken if given else ():
        if channels.get(int) not in (None, given):
            yield _mismatch(channels, given, f"the neck gives {given} channels", neck["out_channels"])


def _levels(model: Node) -> Iterator[Problem]:
    """A head with a layer for each stride ignores surplus levels. One that shares its layers doesn't."""
    neck = model["neck"]
    levels = neck["num_outs"].get(int) if is_exactly(neck, *PYRAMIDS) else None
    for head in dense_heads(model):
        if not head.is_a("AnchorHead", "FCOSHead") or head.is_a("GuidedAnchorHead", "SSDHead") or not head.definition:
            continue
        strides = head["strides"] if head.is_a("FCOSHead") else head["anchor_generator"]["strides"]
        if not isinstance(strides.value, (list, tuple)):
            continue
        wanted, runner = len(strides.value), head.definition.owner("forward")
        if levels and (levels < wanted or (levels > wanted and runner and runner.name == "AnchorHead")):
            yield _mismatch(strides, None, f"the neck gives {count(levels, 'level')}", neck["num_outs"])
        ranges = head["regress_ranges"]
        if head.type == "FCOSHead" and isinstance(ranges.value, (list, tuple)) and len(ranges.value) != wanted:
            yield _mismatch(strides, None, f"regress_ranges has {count(len(ranges.value), 'entry')}", ranges)


def _anchors(model: Node) -> Iterator[Problem]:
    head = model["bbox_head"]
    generator = head["prior_generator"] if head["prior_generator"].type else head["anchor_generator"]
    sizes, strides = generator["base_sizes"], generator["strides"]
    if not head.is_stock or generator.type != "YOLOAnchorGenerator" or not all(map(list, (sizes, strides))):
        return
    if len(sizes.value) != len(strides.value):
        yield _mismatch(strides, None, f"there are anchors for {count(len(sizes.value), 'level')}", sizes)
    priors, each = head["head_module"]["num_base_priors"], {len(list(level)) for level in sizes}
    if priors.get(int) and each != {priors.value}:
        right = min(each) if len(each) == 1 else None
        yield _mismatch(priors, right, f"a level has {count(max(each - {priors.value}), 'anchor')}", sizes)


def _roi_sizes(model: Node) -> Iterator[Problem]:
    roi_head = model["roi_head"]
    if not roi_head.is_stock or roi_head["shared_head"]:
        return
    size = roi_head["bbox_roi_extractor"]["roi_layer"]["output_size"]
    for head in roi_head["bbox_head"].each() if size.get(int) else ():
        is_flattened = head.is_stock and head.is_a("ConvFCBBoxHead") and not head["with_avg_pool"]
        if is_flattened and head["roi_feat_size"].get(int) not in (None, size.value):
            yield _mismatch(head["roi_feat_size"], size.value, f"the RoI layer gives {size.value} pixels a side", size)
    size = roi_head["mask_roi_extractor"]["roi_layer"]["output_size"]
    heads = [head for head in roi_head["mask_head"].each() if is_exactly(head, "FCNMaskHead", "HTCMaskHead")]
    factor = heads[0]["upsample_cfg"]["scale_factor"].get(int) if heads and heads[0]["upsample_cfg"].type else None
    for settings in model["train_cfg"]["rcnn"].each() if size.get(int) and factor else ():
        side = size.value * factor
        if settings["mask_size"].get(int) not in (None, side):
            yield _mismatch(settings["mask_size"], side, f"the mask head predicts {side} pixels a side", size)


def _queries(model: Node) -> Iterator[Problem]:
    """A query-based head takes its best predictions with `topk`, which raises if there are too few."""
    head, fusion = model["bbox_head"], model["panoptic_fusion_head"]
    if head.is_stock and head.is_a("DETRHead") and not head.is_a("GroundingDINOHead"):
        queries = model["num_queries"] if model["num_queries"].get(int) else head["num_query"]
        each = head["num_classes"].get(int) if head["loss_cls"]["use_sigmoid"] else 1
        limit = model["test_cfg"]["max_per_img"]
    elif is_exactly(fusion, "MaskFormerFusionHead") and model["test_cfg"]["instance_on"]:
        queries, limit = model["panoptic_head"]["num_queries"], model["test_cfg"]["max_per_image"]
        each = sum(fusion[key].get(int) or 0 for key in ("num_things_classes", "num_stuff_classes"))
    else:
        return
    most = (queries.get(int) or 0) * (each or 0)
    if 0 < most < (limit.get(int) or 0):
        problem = _mismatch(limit, most, f"{queries.value} queries give only {most} predictions", queries)
        yield replace(problem, otherwise='the first validation stops with "selected index k out of range"')
