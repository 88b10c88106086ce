"""What mmseg's losses need of their head's channels, and of its pixel sampler."""

from __future__ import annotations

from typing import Sequence

from ...config.node import Node
from ...model.conventions.losses import ClassWeightBugs, LossFault, PixelLosses

RAISES = "the loss raises on the first batch"
FIRST_STEP = "the first training step raises"
TWO_CHANNELS = (
    "give the head two channels (num_classes=2, without out_channels), "
    "or use dict(type='CrossEntropyLoss', use_sigmoid=True)"
)


def _is_sigmoid_entropy(loss: Node) -> bool:
    return loss.type == "CrossEntropyLoss" and bool(loss["use_sigmoid"])


def _is_sigmoid_dice(loss: Node) -> bool:
    """Whether it is the DiceLoss of mmseg 1.1 and later, which scores each image as a whole."""
    return loss.type == "DiceLoss" and loss["naive_dice"].value is not None


def _channel_fault(loss: Node, channels: int | None) -> LossFault | None:
    return _single_channel_fault(loss) if channels == 1 else _many_channels_fault(loss, channels)


def _single_channel_fault(loss: Node) -> LossFault | None:
    if loss.type == "CrossEntropyLoss" and loss["use_sigmoid"].value is False:
        return LossFault(
            loss["use_sigmoid"],
            "one output channel (out_channels=1) meets a softmax CrossEntropyLoss",
            otherwise="the loss is 0 on label 0, and raises on label 1",
            help="set use_sigmoid=True",
        )
    if _is_sigmoid_dice(loss):
        return LossFault(
            loss["type"],
            "DiceLoss trains a single output channel (out_channels=1) on the background",
            otherwise="prediction reads it as the foreground, so the masks come out inverted",
            help=TWO_CHANNELS,
        )
    if loss.type in ("DiceLoss", "TverskyLoss") or loss["loss_type"].value == "multi_class":
        return LossFault(
            loss["type"],
            f"{loss.type} takes the softmax of a single output channel (out_channels=1)",
            otherwise=RAISES if loss.type == "LovaszLoss" else "that is always 1, so this loss teaches nothing",
            help=TWO_CHANNELS,
        )
    return None


def _many_channels_fault(loss: Node, channels: int | None) -> LossFault | None:
    alphas = len(loss["alpha"].get(list) or ())
    if loss.type == "FocalLoss" and alphas not in (0, 1, channels):
        summary = f"FocalLoss has {alphas} values of alpha for {channels} output channels"
        return LossFault(loss["alpha"], summary, otherwise=RAISES, help="give one for each class, or a single float")
    if loss.type == "LovaszLoss" and loss["loss_type"].value == "binary":
        summary = "a binary LovaszLoss meets several output channels"
        advice = "set loss_type='multi_class', or out_channels=1"
        return LossFault(loss["loss_type"], summary, otherwise=RAISES, help=advice)
    weights = loss["class_weight"].get(list) or loss["class_weight"].get(tuple) or ()
    is_flat = len(weights) > 1 and all(isinstance(weight, (int, float)) for weight in weights)
    if _is_sigmoid_entropy(loss) and is_flat:
        summary = "with use_sigmoid=True, class_weight is spread along the image's width and not over the channels"
        advice = "set use_sigmoid=False, or write each weight as [[weight]]"
        return LossFault(loss["class_weight"], summary, otherwise=RAISES, help=advice)
    return None


def _sampler_faults(sampler: Node, losses: Sequence[Node], channels: int | None) -> list[LossFault]:
    if sampler.type != "OHEMPixelSampler" or not sampler.is_upstream:
        return []
    faults, has_threshold = [], sampler["thresh"].value is not None
    if has_threshold and channels == 1:
        summary = "OHEMPixelSampler's thresh needs a channel for each class, and the head has out_channels=1"
        faults.append(LossFault(sampler["thresh"], summary, otherwise=FIRST_STEP, help="set thresh=None"))
    for loss in losses:
        if _is_sigmoid_dice(loss) or loss.type == "FocalLoss":
            summary = f"OHEMPixelSampler weights each pixel, which {loss.type} can't take"
            faults.append(LossFault(sampler, summary, otherwise=FIRST_STEP, help="take out the sampler, or that loss"))
        elif _is_sigmoid_entropy(loss) and channels != 1 and not has_threshold:
            summary = "OHEMPixelSampler ranks pixels by their loss, and use_sigmoid=True gives one for each channel"
            advice = "give the sampler a thresh, such as 0.7"
            faults.append(LossFault(sampler, summary, otherwise=FIRST_STEP, help=advice))
    return faults


def _averages_by_weight(loss: Node) -> bool:
    is_softmax = loss.type == "CrossEntropyLoss" and not loss["use_sigmoid"] and not loss["use_mask"]
    return is_softmax and bool(loss["class_weight"]) and loss["reduction"].value == "mean"


LOSSES = PixelLosses(
    package="mmseg",
    query_heads=("MaskFormerHead", "Mask2FormerHead", "SideAdapterCLIPHead"),
    self_calling_heads=("PIDHead", "DDRHead"),
    unweighted=("OhemCrossEntropy", "BoundaryLoss"),
    is_sigmoid_entropy=_is_sigmoid_entropy,
    channel_fault=_channel_fault,
    sampler_faults=_sampler_faults,
)
CLASS_WEIGHT_BUGS = ClassWeightBugs(
    is_exposed=_averages_by_weight,
    indexes_by_every_label="torch.stack([class_weight[cls]forclsinlabel])",
    masks_twice=("class_weight[label[label!=ignore_index]]", "label_weights[label==ignore_index]"),
    advice="remove class_weight, or install a version without the bug: mmseg 1.1.2 or onedl-mmsegmentation",
)
