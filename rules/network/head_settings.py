"""What a detector's heads read from its `train_cfg` and `test_cfg`, with no default."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Job, Node, Problem, near_match, quoted, rule

from ..shared.detectors import class_of, has_stock_heads


class Needs(NamedTuple):
    """The keys of each dict. None if the head does without the dict."""

    training: tuple[str, ...] | None
    prediction: tuple[str, ...] = ("nms", "max_per_img")


ASSIGNER = ("assigner",)
ANCHORS = (*ASSIGNER, "allowed_border", "pos_weight")
ROIS = Needs((*ASSIGNER, "sampler", "pos_weight"), ("score_thr", "nms", "max_per_img"))
YOLO = ("multi_label", "nms", "max_per_img")
NEEDS = {
    **{f"mmdet.{name}Head": Needs(ANCHORS) for name in ("RPN", "Retina", "ATSS", "RTMDetSepBN")},
    **{f"mmdet.{name}Head": Needs(ASSIGNER, ()) for name in ("DETR", "DeformableDETR", "DINO")},
    "mmdet.GFLHead": Needs(ANCHORS, ("score_thr", "nms", "max_per_img")),
    "mmdet.SSDHead": Needs((*ANCHORS, "neg_pos_ratio", "smoothl1_beta")),
    "mmdet.FCOSHead": Needs(None),
    "mmdet.YOLOV3Head": Needs(ASSIGNER),
    "mmdet.YOLOXHead": Needs(ASSIGNER, ("score_thr", "nms")),
    "mmdet.StandardRoIHead": ROIS,
    "mmdet.CascadeRoIHead": ROIS,
    **{f"mmyolo.{name}Head": Needs(None, YOLO) for name in ("YOLOv5", "YOLOv7")},
    **{f"mmyolo.{name}Head": Needs(ASSIGNER, YOLO) for name in ("YOLOv8", "YOLOX", "RTMDet")},
    **{
        f"mmyolo.{name}Head": Needs((*ASSIGNER, "initial_assigner", "initial_epoch"), YOLO)
        for name in ("YOLOv6", "PPYOLOE")
    },
}
ONE_STAGE = ("SingleStageDetector", "DetectionTransformer")
TWO_STAGES = {"rpn_head": "rpn", "roi_head": "rcnn"}
OLDER_NAMES = {"max_per_img": ("max_num", "nms_post"), "nms": ("nms_thr",)}


class Demand(NamedTuple):
    head: Node
    settings: Node
    keys: tuple[str, ...]
    otherwise: str


@rule("head-setting-missing", follows=["version-mismatch", "stage-count-mismatch", "argument-unknown"])
def head_setting_missing(job: Job) -> Iterator[Problem]:
    """A detector's `train_cfg` or `test_cfg` is absent, or lacks a key that one of its heads reads.

    ## Why it matters

    The detector hands these two dicts to its heads, in place of any that the heads were given. No constructor checks
    them, so a gap in `test_cfg` shows only at the first validation. A head that is added or replaced may need keys
    that the base doesn't have: a mask head reads `mask_size` and `mask_thr_binary`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(test_cfg=dict(_delete_=True, score_thr=0.3))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(test_cfg=dict(score_thr=0.3))
    ```
    """
    if job.task != "detection" or job.framework.era == 1 or not has_stock_heads(job):
        return
    for name in ("train_cfg", "test_cfg"):
        problems = [problem for demand in _demands(job, name) for problem in _unmet(demand, name)]
        yield from problems[:1]


def _demands(job: Job, name: str) -> Iterator[Demand]:
    model, is_training = job.config["model"], name == "train_cfg"
    is_outside = job.framework.era == 2 and job.config[name].value is not None
    settings = job.config[name] if is_outside else model[name]
    is_run = any(split.needed and (split.name == "train") == is_training for split in job.splits)
    stops = "training stops at its first batch" if is_training else "evaluation stops at its first detection"
    for head, own in _heads(model, settings):
        needs = NEEDS.get(class_of(head))
        keys = None if needs is None else needs.training if is_training else needs.prediction
        if own != settings and job.splits and not is_training and not own.written:
            yield Demand(head, own, (), "the job stops when it builds the model")
        for stage in (own.each() or [own]) if keys is not None and is_run else ():
            yield Demand(head, stage, _adjusted(job, head, stage, keys or (), is_training), stops)
        if needs and is_run and is_training and head.is_a("RPNHead") and settings["rpn_proposal"]:
            proposals = settings["rpn_proposal"]
            yield Demand(head, proposals, _adjusted(job, head, proposals, needs.prediction, False), stops)


def _heads(model: Node, settings: Node) -> Iterator[tuple[Node, Node]]:
    """Each head with its part of the settings."""
    if model.is_a(*ONE_STAGE):
        yield model["bbox_head"], settings
    elif model.is_a("TwoStageDetector"):
        yield from ((model[head], settings[part]) for head, part in TWO_STAGES.items() if model[head].type)


def _adjusted(job: Job, head: Node, settings: Node, keys: tuple[str, ...], is_training: bool) -> tuple[str, ...]:
    if head["mask_head"].each() and all(part.type == "FCNMaskHead" for part in head["mask_head"].each()):
        return (*keys, "mask_size" if is_training else "mask_thr_binary")
    if is_training:
        return keys
    if settings["yolox_style"]:
        return tuple(key for key in keys if key != "max_per_img")
    if job.framework.era == 2 and head.is_a("AnchorHead", "FCOSHead", "YOLOV3Head"):
        return tuple(dict.fromkeys([*keys, "min_bbox_size" if head.is_a("RPNHead") else "score_thr"]))
    return keys


def _unmet(demand: Demand, name: str) -> Iterator[Problem]:
    head, settings, keys, otherwise = demand
    if settings.value is None:
        at = settings.parent if settings.parent is not None and settings.parent.value is None else settings
        advice = f"add it to the model{f', with {quoted(keys, limit=6)}' if keys and at == settings else ''}"
        if head[name].written:
            advice = f"move {head[name].key} there: the detector overwrites a head's own"
        yield Problem("error", f"{head.type} needs {at.key}, which isn't set", at, (), otherwise, advice)
    elif isinstance(settings.value, dict):
        absent = [key for key in keys if key not in settings.value]
        if absent:
            summary = f"{head.type} needs {quoted(absent, limit=6)} in {settings.key}"
            yield Problem("error", summary, settings, (), otherwise, _advice(settings, absent[0], keys))


def _advice(settings: Node, key: str, needed: tuple[str, ...]) -> str:
    others = [str(other) for other in settings.value if other not in needed]
    older = next((other for other in OLDER_NAMES.get(key, ()) if other in others), None)
    if older:
        return f"{older!r} is an older release's spelling; write {key!r}"
    meant = near_match(key, others)
    return f"did you mean {key!r} for {meant!r}?" if meant else "add what is missing, as in a stock config of this head"
