from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.detectors import whole_numbers
from .pipelines import Pipeline, pipelines

DOUBLING_NECKS = ("YOLOXPAFPN", "CSPNeXtPAFPN", "BaseYOLONeck")


@rule("image-size-indivisible")
def image_size_indivisible(job: Job) -> Iterator[Problem]:
    """A YOLO or RTMDet neck is given images whose sides aren't multiples of its largest stride.

    ## Why it matters

    The neck doubles a coarse feature map and joins it to the next finer one. If halving had to round, the two differ
    by a pixel, and the batch raises "Sizes of tensors must match".

    ## Given

    ```python base.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(
        data_preprocessor=dict(pad_size_divisor=1),
        backbone=dict(out_indices=(1, 2, 3)),
        neck=dict(_delete_=True, type='YOLOXPAFPN', in_channels=[16, 32, 64], out_channels=16),
        bbox_head=dict(anchor_generator=dict(strides=[8, 16, 32])))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='Pad', size=(100, 100)))
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='Pad', size=(128, 128)))
    ```
    """
    neck, preprocessor = job.config["model"]["neck"], job.config["model"]["data_preprocessor"]
    levels = len(list(neck["in_channels"])) if neck.is_stock and neck.is_a(*DOUBLING_NECKS) else 0
    divisor, stride = preprocessor["pad_size_divisor"].get(int), 4 * 2**levels
    for pipeline in pipelines(job) if levels >= 3 and divisor and preprocessor.is_stock else ():
        is_resized_later = (
            preprocessor["batch_augments"] if pipeline.is_training else pipeline.dataset.node["batch_shapes_cfg"]
        )
        made = _final_size(pipeline) if pipeline.is_stock and not is_resized_later else None
        if made is None or not divisor:
            continue
        size, sides = made
        padded = [-(-side // divisor) * divisor for side in sides]
        if any(-(-side // 8) % (stride // 8) for side in padded):
            yield Problem(
                "error",
                f"{pipeline.name} makes images of {tuple(sides)}, which {neck.type} can't halve to stride {stride}",
                at=size,
                otherwise='its first batch raises "Sizes of tensors must match"',
                help=f"use multiples of {stride}",
            )


def _final_size(pipeline: Pipeline) -> tuple[Node, list[int]] | None:
    """The key that sets every image's size, and that size. A mosaic is twice its scale, less an affine's border."""
    *earlier, last = pipeline.sizing_steps or [pipeline.node]
    if last.is_a("RandomAffine", "YOLOv5RandomAffine") and earlier and earlier[-1].is_a("Mosaic"):
        scale, border = earlier[-1]["img_scale"], whole_numbers(last["border"]) or ()
        sides = [2 * (side + margin) for side, margin in zip(whole_numbers(scale) or (), border)]
        is_square = len(set(sides)) == 1 and len(set(border)) == 1  # Releases differ on which side comes first.
        return (scale, sides) if is_square and sides[0] > 0 and earlier[-1]["prob"].value == 1 else None
    if not last.is_a("Pad", "LetterResize") or last["use_mini_pad"]:
        return None
    size = last["size" if last.is_a("Pad") else "scale"]
    return size, whole_numbers(size) or []
