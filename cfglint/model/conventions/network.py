"""How the parts of a framework's models fit together. Each default says that the framework has no such part."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Iterable, Mapping

from .features import FeatureConventions
from .losses import BoxLosses, ClassLosses, PixelLosses

if TYPE_CHECKING:
    from ...config.node import Node
    from ..job import Job
    from ..objects import Limit, Matcher


@dataclass(frozen=True)
class Needs:
    """The keys that a head reads, with no default, from `train_cfg` and from `test_cfg`.

    Attributes:
        training: those of `train_cfg`; None if it does without that dict.
        prediction: those of `test_cfg`.
        proposes: whether it also predicts while training, with the settings in `train_cfg.rpn_proposal`.
        optional: the further keys of `train_cfg` that it reads if they are there.
    """

    training: tuple[str, ...] | None
    prediction: tuple[str, ...]
    proposes: bool = False
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class Queries:
    """A head's `number` of queries, which make `predictions_each`, and the `limit` on how many of those it keeps."""

    number: Node
    predictions_each: int
    limit: Node


@dataclass(frozen=True)
class HeadConventions:
    """A name with a package, as in "mmdet.RPNHead", is that class alone. One without includes derived classes.

    Attributes:
        predict_boxes, predict_masks: the heads that predict the boxes and the masks of objects.
        flattening: the box heads that flatten a RoI of `roi_feat_size`.
        upsampling: the mask heads that enlarge a RoI by their `upsample_cfg`.
        listing_anchor_generators: the generators whose `base_sizes` lists each level's anchors.
        queries: a function of the model; it returns None for one that has none.
        matcher: a function of the model and its `train_cfg`; it returns None if no object is known to be missed.
        limits: a function of the model and its `test_cfg`.
        settings_keys: for each kind of model, the keys of its heads, each with its part of `train_cfg` and
            `test_cfg`, or with None if it gets the whole.
        settings_at_top_level: whether those two dicts may stand beside the model.
        needs: what each head reads from them.
        mask_needs: what a RoI head reads besides, for each mask head.
        renamed_settings: the names that older releases had for those keys.
    """

    predict_boxes: tuple[str, ...] = ()
    predict_masks: tuple[str, ...] = ()
    flattening: tuple[str, ...] = ()
    upsampling: tuple[str, ...] = ()
    listing_anchor_generators: tuple[str, ...] = ()
    queries: Callable[[Node], Queries | None] = lambda model: None
    matcher: Callable[[Node, Node], Matcher | None] = lambda model, settings: None
    limits: Callable[[Node, Node], Iterable[Limit]] = lambda model, settings: ()
    settings_keys: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    settings_at_top_level: bool = False
    needs: Mapping[str, Needs] = field(default_factory=dict)
    mask_needs: Mapping[str, Needs] = field(default_factory=dict)
    renamed_settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class StageConventions:
    """The parts that have several stages. Names are as in `HeadConventions`.

    Attributes:
        cascades: for each cascade, its lists that need exactly one entry for each stage. The first match counts.
        one_stage_roi_heads: those that take one dict where a cascade takes a list.
        staged_roi_heads: those that take `train_cfg.rcnn` only as a list.
        segmenters: the models that have a `decode_head` and any number of auxiliary heads.
        staged_segmenter: the one among them whose `decode_head` is a list of stages.
        refining_heads: the decode heads that need the output of an earlier stage.
    """

    cascades: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    one_stage_roi_heads: tuple[str, ...] = ()
    staged_roi_heads: tuple[str, ...] = ()
    segmenters: tuple[str, ...] = ()
    staged_segmenter: str = ""
    refining_heads: tuple[str, ...] = ()


@dataclass(frozen=True)
class AngleSetting:
    """A key that names the convention for the angles of rotated boxes.

    Attributes:
        key: the setting, in the dict of the part that reads it.
        gives_boxes: whether the boxes that the model learns from are sure to be in its convention.
        when_out_of_range: what the part does under `quarter_range` with the boxes of another convention; None if it
            converts or accepts them.
    """

    key: Node
    gives_boxes: bool = False
    when_out_of_range: str | None = None


@dataclass(frozen=True)
class AngleConventions:
    """
    Attributes:
        versions: the names of the conventions.
        quarter_range: the one whose angles span 90 degrees, where the others' span 180.
        settings: returns the keys of a job that name one.
    """

    versions: tuple[str, ...]
    quarter_range: str
    settings: Callable[[Job], Iterable[AngleSetting]]


@dataclass(frozen=True)
class NetworkConventions:
    """
    Attributes:
        features, heads, stages, box_losses: see their classes.
        pixel_losses: None unless the framework's heads give each pixel a class.
        class_losses: None unless they give classes to whole images.
        angles: None unless they predict rotated boxes.
        normalises_one_pixel: whether a stock part has its `norm_cfg` layer after a global pooling.
    """

    features: FeatureConventions = field(default_factory=FeatureConventions)
    heads: HeadConventions = field(default_factory=HeadConventions)
    stages: StageConventions = field(default_factory=StageConventions)
    box_losses: BoxLosses = field(default_factory=BoxLosses)
    pixel_losses: PixelLosses | None = None
    class_losses: ClassLosses | None = None
    angles: AngleConventions | None = None
    normalises_one_pixel: Callable[[Node], bool] = lambda part: False
